/* Reductions: describes the axes and the kernels to cpueinsum's ce_reduce. */
#include "ops.h"

tc_status tfr_cpu_reduce_view(const tfr_cpu *cpu, const tfr_reduce_parameters *parameters, tc_view x,
                              const ce_map *source, tc_view result, tc_error *error, tc_exec *exec) {
    int64_t output_strides[TC_MAX_RANK];
    int64_t position_weights[TC_MAX_RANK];
    int64_t reduced_count = 1;
    size_t result_axis = 0;
    for (size_t axis = 0; axis < x.layout.rank; axis++) {
        if (parameters->axes >> axis & 1) {
            output_strides[axis] = 0;
            position_weights[axis] = reduced_count;
            reduced_count *= x.layout.dims[axis];
        } else {
            output_strides[axis] = result.layout.strides[result_axis++];
            position_weights[axis] = 0;
        }
    }

    const tfr_cpu_reduce_kernel *kernels = cpu->kernels[x.dtype].reductions;
    const tfr_cpu_reduce_kernel *kernel = &kernels[parameters->reduction];
    bool is_argmax = parameters->reduction == TFR_REDUCE_ARGMAX;
    bool outputs_positions = is_argmax || parameters->reduction == TFR_REDUCE_ARGMIN;
    atomic_bool is_pass_required[TFR_CPU_SCALING_COUNT] = {[TFR_CPU_UNSCALED] = true};
    tfr_cpu_reduce_context context = {
        .reduced_count = (double)reduced_count,
        .ddof = parameters->ddof,
        .scaling = TFR_CPU_UNSCALED,
        .is_pass_required = is_pass_required,
        .find_row_extrema = kernels[is_argmax ? TFR_REDUCE_MAX : TFR_REDUCE_MIN].first.rows,
        .has_one_result = tc_layout_count(&result.layout) == 1,
    };
    ce_reduction reduction = {
        .rank = x.layout.rank,
        .dims = x.layout.dims,
        .input = {.data = x.data, .element_bytes = tc_dtype_size(x.dtype), .strides = x.layout.strides},
        .output = {.data = result.data, .element_bytes = tc_dtype_size(result.dtype), .strides = output_strides},
        .weights = outputs_positions ? position_weights : NULL,
        .partial_bytes = kernel->partial_bytes,
        .first = kernel->first,
        .later = kernel->later,
        .finish = kernel->finish,
        .context = &context,
        .source = source,
    };
    for (; context.scaling < TFR_CPU_SCALING_COUNT; context.scaling++) {
        if (is_pass_required[context.scaling]) {
            TC_TRY(ce_reduce(&reduction, error, exec));
        }
    }
    return TC_OK;
}

tc_status tfr_cpu_run_reduce(const tfr_cpu *cpu, const tfr_call *call, tc_view result, tc_error *error,
                             tc_exec *exec) {
    return tfr_cpu_reduce_view(cpu, call->parameters, tfr_stored(call->operands[0]), NULL, result, error, exec);
}
