/* Gather and scatter with several index tensors. The loops run over the gathered shape. For a block of positions
 * along one axis, the indices are combined into offsets in the table, and the kernel of the one-dimensional
 * operation then transfers an element or a row for each offset.
 *
 * In a scatter, the axes along which updates can collide are ordered: one task traverses them all, in row-major
 * order. Tasks divide the other axes, and if these are too short, the addresses of the table. */
#include <stdlib.h>
#include <tcontract/loop_nest.h>

#include "ops.h"

enum {
    MAX_BLOCK_LENGTH = 1024, /* its offsets stay in L1 */
    MIN_BLOCK_LENGTH = 16,   /* a shorter axis does not amortize the setup of a block */
    MIN_ROW_LENGTH = 4,      /* shorter rows are transferred element by element */
    ELEMENTS_PER_BLOCK = 4096,
    MAX_CACHED_TABLE_BYTES = 1 << 20,
    STORED_STRIDE_COUNT = 4, /* the strides of further index tensors are looked up for each block */
};

static const double INDEX_CYCLES = 0.5; /* estimated, to convert one index */

/* One axis of the gathered shape, or several that are contiguous in all arrays. */
typedef struct loop_axis {
    int64_t extent;
    int64_t step; /* the length of a block or of a row's segment, and otherwise 1 */
    int64_t rows_stride;
    int64_t table_stride; /* 0 unless the axis is kept */
    size_t gathered_axis; /* the fastest of those that it stands for */
    int64_t index_strides[STORED_STRIDE_COUNT];
    bool is_ordered;
} loop_axis;

typedef struct index_plan {
    const tfr_cpu *cpu;
    const tc_cancellation *cancellation;
    const tfr_multi_index_parameters *parameters;
    tfr_tensor *const *indices;
    size_t index_count;
    tc_view table;
    tc_view rows;
    bool is_scatter;
    tfr_cpu_index_fn *kernel;
    int64_t origin; /* the offset of the table's first element from its lowest address */
    int64_t span;   /* of the table's addresses, in elements */
    bool exceeds_cache;
    int64_t task_count; /* 0 if there is nothing to transfer; then the fields of the loops are not set */
    int64_t partition_count;
    int axis_count;
    int block_axis; /* these two may be axis_count, where there is an axis of extent 1 */
    int row_axis;
    loop_axis axes[TC_MAX_RANK + 1];
    const char *index_data[TC_MAX_RANK];
    tc_dtype index_dtypes[TC_MAX_RANK];
} index_plan;

static int64_t get_index_stride(const index_plan *plan, size_t index, const loop_axis *axis) {
    if (index < STORED_STRIDE_COUNT) {
        return axis->index_strides[index];
    }
    return tfr_get_index_stride(plan->parameters, plan->indices[index], axis->gathered_axis);
}

/* ---- Planning ---- */

/* Sets the fields that describe the table. Returns the minimum stride of an indexed axis. */
static int64_t measure_table(index_plan *plan) {
    const tc_layout *layout = &plan->table.layout;
    int64_t indexed_stride = INT64_MAX;
    int64_t indexed_span = 1;
    plan->origin = 0;
    plan->span = 1;
    for (size_t axis = 0; axis < layout->rank; axis++) {
        int64_t distance = (layout->dims[axis] - 1) * layout->strides[axis];
        plan->origin -= tfr_cpu_min(distance, 0);
        plan->span += llabs(distance);
        if (plan->parameters->indexed_axes >> axis & 1) {
            indexed_stride = tfr_cpu_min(indexed_stride, llabs(layout->strides[axis]));
            indexed_span += llabs(distance);
        }
    }
    plan->exceeds_cache = indexed_span * (int64_t)tc_dtype_size(plan->table.dtype) > MAX_CACHED_TABLE_BYTES;
    return indexed_stride;
}

static int64_t get_sort_key(const index_plan *plan, const loop_axis *axis, int64_t indexed_stride) {
    if (axis->is_ordered) {
        return indexed_stride;
    }
    return llabs(plan->is_scatter ? axis->table_stride : axis->rows_stride);
}

/* Sorts the axes by their stride in the output. The sort is stable, so the ordered axes remain row-major. */
static void collect_axes(index_plan *plan, int64_t indexed_stride) {
    plan->axis_count = 0;
    for (size_t i = plan->parameters->rank; i-- > 0;) {
        if (plan->rows.layout.dims[i] == 1) {
            continue;
        }
        loop_axis axis = {.extent = plan->rows.layout.dims[i],
                          .step = 1,
                          .rows_stride = plan->rows.layout.strides[i],
                          .table_stride = tfr_get_kept_stride(plan->parameters, &plan->table.layout, i),
                          .gathered_axis = i};
        for (size_t index = 0; index < plan->index_count && index < STORED_STRIDE_COUNT; index++) {
            axis.index_strides[index] = tfr_get_index_stride(plan->parameters, plan->indices[index], i);
        }
        axis.is_ordered = plan->is_scatter && axis.table_stride == 0;
        int64_t key = get_sort_key(plan, &axis, indexed_stride);
        int position = plan->axis_count++;
        for (; position > 0 && key < get_sort_key(plan, &plan->axes[position - 1], indexed_stride); position--) {
            plan->axes[position] = plan->axes[position - 1];
        }
        plan->axes[position] = axis;
    }
}

static bool can_merge(const index_plan *plan, const loop_axis *inner, const loop_axis *outer) {
    bool is_contiguous = outer->rows_stride == inner->rows_stride * inner->extent &&
                         outer->table_stride == inner->table_stride * inner->extent;
    for (size_t i = 0; is_contiguous && i < plan->index_count; i++) {
        is_contiguous = get_index_stride(plan, i, outer) == get_index_stride(plan, i, inner) * inner->extent;
    }
    return is_contiguous;
}

static void merge_axes(index_plan *plan) {
    int count = plan->axis_count > 0;
    for (int i = 1; i < plan->axis_count; i++) {
        if (can_merge(plan, &plan->axes[count - 1], &plan->axes[i])) {
            plan->axes[count - 1].extent *= plan->axes[i].extent;
        } else {
            plan->axes[count++] = plan->axes[i];
        }
    }
    plan->axis_count = count;
    plan->axes[count] = (loop_axis){.extent = 1, .step = 1};
}

/* The fastest axis forms the rows if no index varies along it. */
static void choose_row_axis(index_plan *plan) {
    loop_axis *axis = &plan->axes[0];
    bool is_row = !axis->is_ordered && axis->extent >= MIN_ROW_LENGTH;
    for (size_t i = 0; is_row && i < plan->index_count; i++) {
        is_row = get_index_stride(plan, i, axis) == 0;
    }
    plan->row_axis = is_row ? 0 : plan->axis_count;
    if (is_row) {
        axis->step = tfr_cpu_min(axis->extent, ELEMENTS_PER_BLOCK);
    }
}

/* Returns a value that is higher for a better block axis. Among the axes that are long enough, one along which the
 * indices are contiguous is best. */
static int64_t rate_block_axis(const loop_axis *axis) {
    return axis->extent < MIN_BLOCK_LENGTH ? axis->extent : MIN_BLOCK_LENGTH + (axis->index_strides[0] == 1);
}

/* Chooses the fastest of the best axes. Of the ordered axes, only the fastest qualifies. */
static void choose_block_axis(index_plan *plan) {
    plan->block_axis = plan->axis_count;
    bool has_seen_ordered_axis = false;
    for (int i = 0; i < plan->axis_count; i++) {
        const loop_axis *axis = &plan->axes[i];
        if (i != plan->row_axis && !(axis->is_ordered && has_seen_ordered_axis) &&
            rate_block_axis(axis) > rate_block_axis(&plan->axes[plan->block_axis])) {
            plan->block_axis = i;
        }
        has_seen_ordered_axis |= axis->is_ordered;
    }
    loop_axis *block = &plan->axes[plan->block_axis];
    int64_t max_length = tfr_cpu_min(ELEMENTS_PER_BLOCK / plan->axes[plan->row_axis].step, MAX_BLOCK_LENGTH);
    block->step = tfr_cpu_min(block->extent, max_length);
}

static int64_t count_steps(const loop_axis *axis) {
    return axis->step == axis->extent ? 1 : tfr_cpu_ceil_div(axis->extent, axis->step);
}

static double estimate_ns(const index_plan *plan) {
    double access_ns = tfr_cpu_estimate_access_ns(plan->exceeds_cache);
    double offset_ns = (access_ns + tfr_cpu_cycles_to_ns((double)plan->index_count * INDEX_CYCLES)) /
                       (double)plan->axes[plan->row_axis].step;
    double copy_ns = tfr_cpu_estimate_copy_ns((double)tc_dtype_size(plan->table.dtype));
    return (double)tc_layout_count(&plan->rows.layout) * (offset_ns + copy_ns);
}

/* Each partition of a scatter reads all indices, so there are only as many as the threads need. */
static void count_tasks(index_plan *plan, const tc_exec *exec) {
    plan->task_count = 1;
    for (int i = 0; i < plan->axis_count; i++) {
        plan->task_count *= plan->axes[i].is_ordered ? 1 : count_steps(&plan->axes[i]);
    }
    plan->partition_count = 1;
    if (exec && plan->is_scatter && plan->exceeds_cache) {
        tc_work work = {
            .items = (size_t)plan->span, .item_ns = estimate_ns(plan) / (double)plan->span, .item_threads = 1};
        int64_t thread_count = (int64_t)tc_decide(&exec->policy, &work, exec->token).lanes;
        plan->partition_count = tfr_cpu_ceil_div(thread_count, plan->task_count);
        plan->task_count *= plan->partition_count;
    }
}

/* ---- Execution ---- */

/* Returns the address of an element of the index tensor `index`. */
static const void *locate_indices(const index_plan *plan, size_t index, const int64_t *position) {
    int64_t offset = 0;
    for (int axis = 0; axis < plan->axis_count; axis++) {
        offset += position[axis] * get_index_stride(plan, index, &plan->axes[axis]);
    }
    return plan->index_data[index] + offset * (int64_t)tc_dtype_size(plan->index_dtypes[index]);
}

/* Computes the offsets of a block, which start from args->first_offset. Returns false if an index is out of range.
 */
static bool compute_offsets(const index_plan *plan, const int64_t *position, tfr_cpu_offset_args *args) {
    for (int64_t i = 0; plan->index_count == 0 && i < args->count; i++) {
        args->offsets[i] = args->first_offset + i * args->offset_step;
    }
    uint64_t remaining_axes = plan->parameters->indexed_axes;
    for (size_t i = 0; i < plan->index_count; i++) {
        int table_axis = __builtin_ctzll(remaining_axes);
        remaining_axes &= remaining_axes - 1;
        args->indices = locate_indices(plan, i, position);
        args->index_stride = args->count > 1 ? get_index_stride(plan, i, &plan->axes[plan->block_axis]) : 0;
        args->extent = plan->table.layout.dims[table_axis];
        args->table_stride = plan->table.layout.strides[table_axis];
        args->is_first = i == 0;
        if (!plan->cpu->kernels[plan->index_dtypes[i]].add_offsets(args)) {
            return false;
        }
    }
    return true;
}

/* Returns whether a block is a one-dimensional operation on its indices, which then need no conversion to offsets.
 */
static bool has_direct_indices(const index_plan *plan) {
    const loop_axis *block = &plan->axes[plan->block_axis];
    return plan->index_count == 1 && plan->partition_count == 1 && block->table_stride == 0 &&
           (block->extent == 1 || block->index_strides[0] == 1);
}

/* Random accesses defeat the hardware prefetcher, so a contiguous line of the table is first requested in sequence
 * if its `index_count` indices will touch most of it. */
static void prefetch_line(const index_plan *plan, const tfr_cpu_index_args *args, int64_t index_count) {
    int64_t element_bytes = (int64_t)tc_dtype_size(plan->table.dtype);
    int64_t line_bytes = args->table_extent * element_bytes;
    if (args->table_stride != 1 || plan->exceeds_cache || plan->span * element_bytes <= MAX_CACHED_TABLE_BYTES ||
        index_count * TC_ALIGNMENT < line_bytes) {
        return;
    }
    for (int64_t offset = 0; offset < line_bytes; offset += TC_ALIGNMENT) {
        __builtin_prefetch((const char *)args->table + offset, 0, 2);
    }
}

static bool run_block(const index_plan *plan, const int64_t *position, int64_t partition) {
    const loop_axis *block = &plan->axes[plan->block_axis];
    const loop_axis *row = &plan->axes[plan->row_axis];
    int64_t table_offset = 0;
    int64_t rows_offset = 0;
    for (int axis = 0; axis < plan->axis_count; axis++) {
        table_offset += position[axis] * plan->axes[axis].table_stride;
        rows_offset += position[axis] * plan->axes[axis].rows_stride;
    }
    int64_t element_bytes = (int64_t)tc_dtype_size(plan->table.dtype);
    int64_t offsets[MAX_BLOCK_LENGTH];
    int64_t partition_length = plan->partition_count > 1 ? plan->span / plan->partition_count + 1 : plan->span;
    tfr_cpu_index_args args = {.table = (char *)plan->table.data - plan->origin * element_bytes,
                               .rows = (char *)plan->rows.data + rows_offset * element_bytes,
                               .indices = offsets,
                               .has_i64_indices = true,
                               .exceeds_cache = plan->exceeds_cache,
                               .index_count = tfr_cpu_min(block->step, block->extent - position[plan->block_axis]),
                               .row_length = tfr_cpu_min(row->step, row->extent - position[plan->row_axis]),
                               .table_stride = 1,
                               .rows_stride = block->rows_stride,
                               .table_inner_stride = row->table_stride,
                               .rows_inner_stride = row->rows_stride,
                               .table_extent = plan->span,
                               .first_owned_row = partition * partition_length,
                               .owned_row_count = partition_length};
    if (has_direct_indices(plan)) {
        int table_axis = __builtin_ctzll(plan->parameters->indexed_axes);
        args.table = (char *)plan->table.data + table_offset * element_bytes;
        args.indices = locate_indices(plan, 0, position);
        args.has_i64_indices = plan->index_dtypes[0] == TC_I64;
        args.table_stride = plan->table.layout.strides[table_axis];
        args.table_extent = plan->table.layout.dims[table_axis];
        args.owned_row_count = args.table_extent;
        if (position[plan->block_axis] == 0) {
            prefetch_line(plan, &args, block->extent);
        }
        return plan->kernel(&args);
    }
    tfr_cpu_offset_args offset_args = {.offsets = offsets,
                                       .count = args.index_count,
                                       .first_offset = plan->origin + table_offset,
                                       .offset_step = block->table_stride};
    return compute_offsets(plan, position, &offset_args) && plan->kernel(&args);
}

/* Advances the position along the ordered axes, or along the others. Returns false if it has wrapped around. */
static bool advance_position(const index_plan *plan, bool is_ordered, int64_t *position) {
    for (int i = 0; i < plan->axis_count; i++) {
        if (plan->axes[i].is_ordered != is_ordered) {
            continue;
        }
        position[i] += plan->axes[i].step;
        if (position[i] < plan->axes[i].extent) {
            return true;
        }
        position[i] = 0;
    }
    return false;
}

/* Returns nonzero if an index is out of range or the call is cancelled. */
static int run_tasks(void *context, size_t slot, size_t begin, size_t end) {
    (void)slot;
    const index_plan *plan = context;
    int64_t position[TC_MAX_RANK + 1];
    int64_t partition = (int64_t)begin; /* the most significant digit of a task's index */
    for (int i = 0; i <= plan->axis_count; i++) {
        const loop_axis *axis = &plan->axes[i];
        position[i] =
            axis->is_ordered || partition == 0 ? 0 : tc_unravel_axis(&partition, count_steps(axis)) * axis->step;
    }
    for (size_t task = begin; task < end; task++) {
        do {
            if (tc_is_cancelled(plan->cancellation) || !run_block(plan, position, partition)) {
                return 1;
            }
        } while (advance_position(plan, true, position));
        partition += !advance_position(plan, false, position);
    }
    return 0;
}

/* Reports the first index that is out of range, if any. */
static tc_status check_all_indices(const index_plan *plan, tc_error *error) {
    uint64_t remaining_axes = plan->parameters->indexed_axes;
    for (size_t i = 0; i < plan->index_count; i++) {
        size_t axis = (size_t)__builtin_ctzll(remaining_axes);
        remaining_axes &= remaining_axes - 1;
        TC_TRY(tfr_cpu_check_indices(plan->indices[i], axis, plan->table.layout.dims[axis], error));
    }
    return TC_OK;
}

static void init_plan(index_plan *plan, const tfr_cpu *cpu, const tfr_call *call, tc_view table, tc_view rows,
                      const tc_exec *exec) {
    plan->cpu = cpu;
    plan->cancellation = exec ? exec->cancellation : NULL;
    plan->parameters = call->parameters;
    plan->index_count = (size_t)__builtin_popcountll(plan->parameters->indexed_axes);
    plan->indices = call->operands + call->count - plan->index_count;
    for (size_t i = 0; i < plan->index_count; i++) {
        tc_view indices = tfr_stored(plan->indices[i]);
        plan->index_data[i] = indices.data;
        plan->index_dtypes[i] = indices.dtype;
    }
    plan->table = table;
    plan->rows = rows;
    plan->is_scatter = call->primitive == TFR_PRIMITIVE_MULTI_SCATTER;
    plan->task_count = 0;
    if (tc_layout_count(&rows.layout) == 0 || tc_layout_count(&table.layout) == 0) {
        return;
    }
    collect_axes(plan, measure_table(plan));
    merge_axes(plan);
    choose_row_axis(plan);
    choose_block_axis(plan);
    count_tasks(plan, exec);
}

static tc_status run_plan(index_plan *plan, tc_error *error, tc_exec *exec) {
    bool is_complete = false;
    if (plan->task_count > 0 && exec) {
        is_complete = ce_share_blocks(plan->task_count, estimate_ns(plan), run_tasks, plan, exec);
    } else if (plan->task_count > 0) {
        is_complete = run_tasks(plan, 0, 0, (size_t)plan->task_count) == 0;
    }
    TC_TRY(tc_check_cancellation(plan->cancellation, error));
    return is_complete ? TC_OK : check_all_indices(plan, error);
}

tc_status tfr_cpu_run_multi_gather(const tfr_cpu *cpu, const tfr_call *call, tc_view result, tc_error *error,
                                   tc_exec *exec) {
    index_plan plan; /* too large to zero on every call */
    init_plan(&plan, cpu, call, tfr_stored(call->operands[0]), result, exec);
    plan.kernel = cpu->kernels[result.dtype].gather;
    return run_plan(&plan, error, exec);
}

/* A small table that one task updates is copied by that task's thread, so that it is then in the right cache. */
static tc_status copy_table(const index_plan *plan, const tfr_tensor *x, tc_error *error, tc_exec *exec) {
    if (!exec || plan->task_count != 1 ||
        plan->span * (int64_t)tc_dtype_size(plan->table.dtype) > MAX_CACHED_TABLE_BYTES) {
        return tfr_cpu_copy_tensor(plan->cpu, x, plan->table, error, exec);
    }
    tc_policy policy = exec->policy;
    exec->policy = (tc_policy){.strategy = TC_SEQUENTIAL};
    tc_status status = tfr_cpu_copy_tensor(plan->cpu, x, plan->table, error, exec);
    exec->policy = policy;
    return status;
}

tc_status tfr_cpu_run_multi_scatter(const tfr_cpu *cpu, const tfr_call *call, tc_view result, tc_error *error,
                                    tc_exec *exec) {
    index_plan plan; /* too large to zero on every call */
    init_plan(&plan, cpu, call, result, tfr_stored(call->operands[1]), exec);
    const tfr_cpu_kernels *kernels = &cpu->kernels[result.dtype];
    plan.kernel = plan.parameters->accumulates ? kernels->scatter_add : kernels->scatter;
    if (tfr_is_in_place(call)) {
        TC_TRY(check_all_indices(&plan, error));
    } else if (tc_layout_count(&result.layout) > 0) {
        TC_TRY(copy_table(&plan, call->operands[0], error, exec));
    }
    return run_plan(&plan, error, exec);
}
