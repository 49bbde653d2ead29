/* ce_plan_describe and ce_plan_describe_step: report the cost, memory and methods of a plan. */
#include "execute/partition.h"
#include "plan.h"

enum { REAL_MULADD_FLOPS = 2, COMPLEX_MULADD_FLOPS = 8 };

static const char *const route_names[] = {
    [CE_ROUTE_COPY] = "copy",     [CE_ROUTE_ELEMENTWISE] = "elementwise", [CE_ROUTE_DIRECT] = "direct",
    [CE_ROUTE_SKINNY] = "stream", [CE_ROUTE_PACKED] = "packed",           [CE_ROUTE_LANES] = "lanes",
    [CE_ROUTE_DOT] = "dot",
};

ce_plan_info ce_plan_describe(const ce_plan *plan, size_t budget) {
    const ce_executable *executable = &plan->executable;
    size_t output_elements = (size_t)tc_layout_count(ce_get_output_layout(executable));
    size_t output_bytes = output_elements * tc_dtype_size(executable->dtype);
    size_t workspace_bytes = ce_get_workspace_bytes(executable, budget);
    double muladd_flops = tc_dtype_is_complex(executable->dtype) ? COMPLEX_MULADD_FLOPS : REAL_MULADD_FLOPS;
    return (ce_plan_info){
        .steps = plan->slicing ? plan->slicing->step_count : executable->step_count,
        .slices = ce_get_slice_count(plan),
        .muladds = executable->muladds,
        .flops = executable->muladds * muladd_flops,
        .output_bytes = output_bytes,
        .workspace_bytes = workspace_bytes,
        .peak_bytes = output_bytes + workspace_bytes,
        .plan_bytes = executable->self_bytes,
        .isa = executable->isa,
    };
}

static ce_step_info describe_instruction(const ce_executable *executable, size_t index, size_t budget) {
    const ce_instruction *instruction = &executable->instructions[index];
    const ce_pair *pair = executable->copy ? executable->copy : instruction->pair;
    const ce_step *step = &pair->main;
    bool swaps_inputs = step->method.swaps_inputs;
    int64_t read_elements = ce_step_count_elements(step, CE_A);
    if (!step->is_unary) {
        read_elements += ce_step_count_elements(step, CE_B);
    }
    int64_t block_sizes[CE_MAX_AXES];
    ce_step_get_block_sizes(step, block_sizes);
    int64_t chunk_count = instruction->fusion ? instruction->fusion->chunking.chunk_count : 1;
    ce_partition partition = ce_partition_blocks(step, block_sizes, CE_OUTPUT_DIMS, chunk_count * step->k_splits,
                                                 budget ? (int64_t)budget : 1);
    return (ce_step_info){
        .route = route_names[step->route],
        .left = instruction->operands[0],
        .right = instruction->operands[1],
        .batch = step->size[CE_DIM_BATCH],
        .m = step->size[swaps_inputs ? CE_DIM_N : CE_DIM_M],
        .n = step->size[swaps_inputs ? CE_DIM_M : CE_DIM_N],
        .k = step->size[CE_DIM_K],
        .is_gemm = pair->is_gemm,
        .slices = (size_t)chunk_count,
        .is_fused_with_next = instruction->fusion && index + 1 < instruction->fusion->end,
        .muladds = instruction->muladds,
        .estimated_ns = executable->copy ? ce_pair_ns(pair) : instruction->ns,
        .read_bytes = (size_t)read_elements * (size_t)step->element_bytes,
        .result_bytes = (size_t)(ce_step_count_elements(step, CE_D) * step->element_bytes),
        .stages_left = step->method.packs[swaps_inputs],
        .stages_right = step->method.packs[!swaps_inputs] && !step->is_unary,
        .stages_result = step->method.packs[CE_D],
        .partial_sums = (size_t)step->k_splits,
        .tasks = (size_t)partition.task_count,
        .balance = partition.balance,
    };
}

/* Converts a tensor index of a subplan to one of the plan. */
static size_t get_plan_tensor(const ce_plan *plan, const ce_subplan *subplan, size_t tensor) {
    size_t input_count = plan->executable.input_count;
    if (tensor == CE_NO_TENSOR) {
        return tensor;
    }
    if (tensor >= subplan->executable.input_count) {
        return input_count + subplan->first_step + tensor - subplan->executable.input_count;
    }
    size_t source = subplan->sources[tensor];
    if (source < input_count) {
        return source;
    }
    const ce_subplan *producer = &plan->slicing->subplans[source - input_count];
    return input_count + producer->first_step + producer->executable.step_count - 1;
}

ce_step_info ce_plan_describe_step(const ce_plan *plan, size_t step, size_t budget) {
    const ce_slicing *slicing = plan->slicing;
    if (!slicing) {
        return describe_instruction(&plan->executable, step, budget);
    }
    const ce_subplan *subplan = ce_get_slice_subplan(slicing);
    while (subplan->first_step > step) {
        subplan--;
    }
    ce_step_info info = describe_instruction(&subplan->executable, step - subplan->first_step, budget);
    info.left = get_plan_tensor(plan, subplan, info.left);
    info.right = get_plan_tensor(plan, subplan, info.right);
    if (subplan == ce_get_slice_subplan(slicing)) {
        info.slices *= slicing->slice_count;
        info.muladds *= (double)slicing->slice_count;
        info.estimated_ns *= (double)slicing->slice_count;
    }
    return info;
}
