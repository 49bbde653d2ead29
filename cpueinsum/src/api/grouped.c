/* The driver of ce_gemm_grouped and ce_copy_grouped. The blocks of a phase form one sequence that is measured in
 * cost, and each chunk of a parallel loop runs an equal interval of it. A chunk ends inside a block only if that is
 * large. Each thread starts on the same chunks in every call, so the output of one call is often in its cache for
 * the next.
 */
#include "grouped.h"

#include <string.h>
#include <tcontract/call_name.h>

#include "pair/cost_model.h"
#include "strided/parallel_blocks.h"

/* More chunks absorb errors of the cost model, but each one repeats the setup of the blocks that it splits. */
enum { MAX_CHUNKS_PER_THREAD = 8 };
#define MIN_CHUNK_NS 4000.0

typedef struct group_task {
    ce_group_worker prototype;
    ce_group_block_fn *run_block;
    size_t worker_bytes;
    size_t declined_bytes; /* for the blocks that a provider declines, before the workers' scratch; 0 without one */
    const tc_output_block *blocks; /* of the current phase */
    size_t block_count;
    size_t chunk_count;
} group_task;

/* A boundary between two chunks. */
typedef struct chunk_boundary {
    size_t block;
    double fraction; /* of that block, which precedes the boundary */
} chunk_boundary;

static double get_phase_cost(const group_task *task) {
    return task->blocks[task->block_count].preceding_cost - task->blocks[0].preceding_cost;
}

static chunk_boundary find_boundary(const group_task *task, size_t chunk) {
    if (chunk == 0 || chunk == task->chunk_count) {
        return (chunk_boundary){.block = chunk == 0 ? 0 : task->block_count};
    }
    const tc_output_block *blocks = task->blocks;
    double chunk_cost = get_phase_cost(task) / (double)task->chunk_count;
    double cost = blocks[0].preceding_cost + chunk_cost * (double)chunk;
    size_t low = 0;
    size_t high = task->block_count;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        if (blocks[middle].preceding_cost <= cost) {
            low = middle;
        } else {
            high = middle;
        }
    }
    double block_cost = blocks[low + 1].preceding_cost - blocks[low].preceding_cost;
    double fraction = (cost - blocks[low].preceding_cost) / block_cost;
    if (block_cost < chunk_cost / 2) {
        return (chunk_boundary){.block = 2 * fraction < 1 ? low : low + 1};
    }
    return (chunk_boundary){.block = low, .fraction = fraction};
}

static void zero_gap(const ce_group_worker *worker, const tc_output_block *gap, ce_block_part part) {
    int64_t begin = ce_get_part_index(gap->gap_size, part.begin, 1);
    int64_t end = ce_get_part_index(gap->gap_size, part.end, 1);
    memset((char *)worker->args->d + (gap->gap_offset + begin) * worker->element_bytes, 0,
           (size_t)((end - begin) * worker->element_bytes));
}

static int run_chunks(void *context, size_t slot, size_t begin, size_t end) {
    const group_task *task = context;
    ce_group_worker worker = task->prototype;
    worker.scratch += slot * task->worker_bytes;
    chunk_boundary first = find_boundary(task, begin);
    chunk_boundary last = find_boundary(task, end);
    for (size_t i = first.block; i <= last.block && !tc_is_cancelled(worker.cancellation); i++) {
        ce_block_part part = {.begin = i == first.block ? first.fraction : 0,
                              .end = i == last.block ? last.fraction : 1};
        if (part.begin >= part.end) {
            continue;
        }
        if (task->blocks[i].term_count == 0) {
            zero_gap(&worker, &task->blocks[i], part);
        } else {
            task->run_block(&worker, &task->blocks[i], part);
        }
    }
    return 0;
}

static void distribute_chunks(void *context, size_t job, tt_exec *token) {
    (void)job;
    group_task *task = context;
    ce_discard_status(tt_for_slots(task->chunk_count, 1, run_chunks, task, NULL, token));
}

static double estimate_phase_ns(const group_task *task) {
    const ce_group_worker *worker = &task->prototype;
    double parts = tc_dtype_is_complex(worker->args->dtype) ? 2 : 1;
    double fma_bytes = get_phase_cost(task) * (double)worker->element_bytes * parts;
    return fma_bytes / (CE_FMA_UNITS * worker->kernels->vector_bytes) * tc_get_machine()->cycle_ns;
}

/* ---- The provider ---- */

static ce_strides get_strides(const tc_block *block) {
    return (ce_strides){.row = block->row_stride, .column = block->column_stride, .batch = block->batch_stride};
}

static bool offer_product(const ce_group_worker *worker, const tc_block_product *product, bool accumulates) {
    const ce_grouped_args *arrays = worker->args;
    const tc_scalar alpha = {.re = product->factor};
    const tc_scalar one = {.re = 1};
    ce_gemm_args args = {.dtype = arrays->dtype,
                         .m = product->m,
                         .n = product->n,
                         .k = product->k,
                         .a = (const char *)arrays->a + product->a.offset * worker->element_bytes,
                         .b = (const char *)arrays->b + product->b.offset * worker->element_bytes,
                         .d = (char *)arrays->d + product->d.offset * worker->element_bytes,
                         .a_strides = get_strides(&product->a),
                         .b_strides = get_strides(&product->b),
                         .d_strides = get_strides(&product->d),
                         .conjugate_a = arrays->conjugate_a,
                         .conjugate_b = arrays->conjugate_b,
                         .alpha = product->factor != 1 ? &alpha : NULL,
                         .beta = accumulates ? &one : NULL};
    return arrays->gemm_provider(arrays->context, product->batch, &args);
}

/* Adds the products with the indices from `begin` to `end` - 1 to their block, with the native kernels. */
static void add_products(ce_group_worker *worker, size_t begin, size_t end) {
    if (begin == end) {
        return;
    }
    bool accumulates = worker->accumulates;
    worker->accumulates = true;
    ce_multiply_group_block(worker, &(tc_output_block){.first_term = begin, .term_count = end - begin},
                            (ce_block_part){.begin = 0, .end = 1});
    worker->accumulates = accumulates;
}

/* Offers the products of `block`. If the provider accepts any, this adds the others and returns true. The first
 * accepted product overwrites the block, so the declined ones before it are added after it. */
static bool offer_block(ce_group_worker *worker, const tc_output_block *block) {
    size_t end = block->first_term + block->term_count;
    size_t first_declined = block->first_term;
    bool is_written = false;
    for (size_t term = block->first_term; term < end && !tc_is_cancelled(worker->cancellation); term++) {
        if (offer_product(worker, &worker->plan->products[term], is_written || worker->accumulates)) {
            add_products(worker, first_declined, term);
            first_declined = term + 1;
            is_written = true;
        }
    }
    if (is_written) {
        add_products(worker, first_declined, end);
    }
    return is_written;
}

/* Offers the blocks of the phase to the provider, and replaces them with a list, in `declined`, of those that
 * remain. */
static void run_provider(group_task *task, tc_output_block *declined) {
    ce_group_worker worker = task->prototype;
    size_t declined_count = 0;
    double cost = 0;
    for (const tc_output_block *block = task->blocks; block < task->blocks + task->block_count; block++) {
        if (!offer_block(&worker, block)) {
            declined[declined_count] = *block;
            declined[declined_count].preceding_cost = cost;
            declined_count++;
            cost += block[1].preceding_cost - block[0].preceding_cost;
        }
    }
    declined[declined_count] = (tc_output_block){.preceding_cost = cost};
    task->blocks = declined;
    task->block_count = declined_count;
}

/* ---- The call ---- */

static tc_status run_phases(void *context, void *scratch, tc_error *error, tc_exec *exec) {
    (void)error;
    group_task *task = context;
    const tc_group_plan *plan = task->prototype.plan;
    task->prototype.scratch = (char *)scratch + task->declined_bytes;
    task->prototype.cancellation = exec->cancellation;
    exec->decision = (tc_decision){.strategy = TC_SEQUENTIAL, .lanes = 1, .threads_per_item = 1};
    for (size_t phase = 0; phase < plan->phase_count; phase++) {
        task->prototype.accumulates = phase > 0;
        task->blocks = plan->blocks + plan->phase_starts[phase];
        task->block_count = plan->phase_starts[phase + 1] - plan->phase_starts[phase];
        if (task->declined_bytes > 0) {
            run_provider(task, scratch);
        }
        if (task->block_count == 0) {
            continue;
        }
        double ns = estimate_phase_ns(task);
        tc_work work = {.items = task->block_count, .item_ns = ns / (double)task->block_count};
        tc_decision decision = tc_decide(&exec->policy, &work, exec->token);
        if (phase == 0) {
            exec->decision = decision;
        }
        size_t thread_count = decision.lanes * decision.threads_per_item;
        if (thread_count == 1) {
            task->chunk_count = 1;
            run_chunks(task, 0, 0, 1);
            continue;
        }
        double chunks_per_thread = 1 + ns / (double)thread_count / MIN_CHUNK_NS;
        task->chunk_count =
            thread_count *
            (size_t)(chunks_per_thread < MAX_CHUNKS_PER_THREAD ? chunks_per_thread : MAX_CHUNKS_PER_THREAD);
        ce_discard_status(tt_narrow(thread_count, distribute_chunks, task, exec->token));
    }
    return TC_OK;
}

static tc_view get_flat_view(const void *data, tc_dtype dtype, const int64_t *size) {
    return (tc_view){.data = (void *)data, .dtype = dtype, .layout = {.rank = 1, .dims = size}};
}

static tc_status check_input(const tc_view *input, const tc_view *output, const char *name, tc_error *error) {
    TC_TRY(tc_view_check_data(input, name, error));
    uintptr_t input_begin = (uintptr_t)input->data;
    uintptr_t output_begin = (uintptr_t)output->data;
    size_t input_bytes = (size_t)input->layout.dims[0] * tc_dtype_size(input->dtype);
    size_t output_bytes = (size_t)output->layout.dims[0] * tc_dtype_size(output->dtype);
    if (input_bytes > 0 && output_bytes > 0 && input_begin < output_begin + output_bytes &&
        output_begin < input_begin + input_bytes) {
        return TC_FAIL(error, TC_OVERLAP, "D overlaps %s", name);
    }
    return TC_OK;
}

static tc_status check_call(const tc_group_plan *plan, const ce_grouped_args *args, bool is_product,
                            tc_error *error) {
    if (!plan || !args) {
        return TC_FAIL(error, TC_INVALID, "%s is NULL", plan ? "args" : "plan");
    }
    if (is_product ? !plan->products : !plan->copies) {
        return TC_FAIL(error, TC_INVALID, "plan is not a result of %s",
                       is_product ? "tc_plan_products" : "tc_plan_copies");
    }
    if (!tc_dtype_is_floating(args->dtype)) {
        return TC_FAIL(error, TC_DTYPE, "dtype is %s, but must be a floating-point one",
                       tc_dtype_name(args->dtype));
    }
    tc_view a = get_flat_view(args->a, args->dtype, &plan->input_sizes[0]);
    tc_view b = get_flat_view(is_product ? args->b : NULL, args->dtype, &plan->input_sizes[1]);
    tc_view d = get_flat_view(args->d, args->dtype, &plan->output_size);
    TC_TRY(tc_view_check_data(&d, "D", error));
    TC_TRY(check_input(&a, &d, "A", error));
    return check_input(&b, &d, "B", error);
}

static tc_status run_group(const tc_group_plan *plan, const ce_grouped_args *args, bool is_product, tc_error *error,
                           tc_exec *exec) {
    TC_TRY(check_call(plan, args, is_product, error));
    tc_isa isa;
    TC_TRY(tc_isa_choose(TC_ISA_AUTO, &isa, error));
    group_task task = {
        .prototype = {.plan = plan,
                      .args = args,
                      .kernels = ce_get_kernels(isa),
                      .combine = ce_get_combine_kernel(isa, args->dtype),
                      .element_bytes = (int64_t)tc_dtype_size(args->dtype)},
        .run_block = is_product ? ce_multiply_group_block : ce_copy_group_block,
        .worker_bytes =
            is_product ? ce_get_group_product_scratch_bytes(plan, args->dtype) : ce_get_group_copy_scratch_bytes(),
    };
    if (is_product && args->gemm_provider && (!exec || exec->policy.strategy <= TC_SEQUENTIAL)) {
        task.declined_bytes = tc_align((plan->block_count + 1) * sizeof *plan->blocks);
    }
    return tc_exec_run(task.declined_bytes + task.worker_bytes * tc_exec_budget(exec), run_phases, &task, error,
                       exec);
}

tc_status ce_gemm_grouped(const tc_group_plan *plan, const ce_grouped_args *args, tc_error *error, tc_exec *exec) {
    return tc_name_failure(__func__, run_group(plan, args, true, error, exec), error);
}

tc_status ce_copy_grouped(const tc_group_plan *plan, const ce_grouped_args *args, tc_error *error, tc_exec *exec) {
    return tc_name_failure(__func__, run_group(plan, args, false, error, exec), error);
}
