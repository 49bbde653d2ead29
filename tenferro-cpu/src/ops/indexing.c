/* Gather and scatter. The table is the tensor that the indices select from, and `rows` is the other. One of the
 * axes that are not indexed forms the rows that a kernel transfers, and the remaining outer axes are distributed
 * among tasks. A gather's tasks also partition the indices. A scatter's tasks partition the table's rows instead
 * and each read all indices in order, so that one task applies all updates of a row. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <tcontract/loop_nest.h>

#include "ops.h"

enum {
    ELEMENTS_PER_TASK = 4096,
    /* With fewer indices, transferring rows is faster than transferring elements, even if the rows are strided. */
    MIN_ELEMENTWISE_INDICES = 16,
    /* A scatter of rows at least this long is partitioned by table row, even if the table is in the cache. */
    MIN_PARTITIONED_ROW_LENGTH = 16,
    /* Accessing a table up to this size is faster than having several tasks read the same indices. */
    MAX_CACHED_TABLE_BYTES = 1 << 20,
    /* A table up to this size is still in the calling core's cache after the copy that begins a scatter. */
    MAX_CORE_LOCAL_TABLE_BYTES = MAX_CACHED_TABLE_BYTES / 4,
    /* The cost of moving such a table to other cores, in reads of a byte per byte. */
    MIGRATION_COST_FACTOR = 3,
};

enum { TABLE, ROWS, ARRAY_COUNT };

typedef struct outer_axis {
    int64_t extent;
    int64_t stride[ARRAY_COUNT];
} outer_axis;

/* A task index is a mixed-radix number with the digits: segment, partition, then the outer axes. */
typedef struct index_plan {
    tfr_cpu_index_fn *kernel;
    tfr_cpu_index_args args; /* before partitioning */
    bool is_scatter;
    int64_t element_bytes;
    int64_t segment_count;   /* per row */
    int64_t partition_count; /* of a gather's indices, or of a scatter's table rows */
    int axis_count;
    outer_axis axes[TC_MAX_RANK];
} index_plan;

/* ---- Planning ---- */

static int get_output_array(const index_plan *plan) { return plan->is_scatter ? TABLE : ROWS; }

/* Sorts the axes other than `indexed_axis` by their stride in the output, and merges the contiguous ones. */
static void collect_outer_axes(index_plan *plan, tc_layout table, tc_layout rows, size_t indexed_axis) {
    int count = 0;
    for (size_t i = 0; i < table.rank; i++) {
        if (i != indexed_axis && table.dims[i] != 1) {
            plan->axes[count++] = (outer_axis){.extent = table.dims[i],
                                               .stride = {[TABLE] = table.strides[i], [ROWS] = rows.strides[i]}};
        }
    }
    int sort_key = get_output_array(plan);
    const tc_axis_format format = {
        .bytes = sizeof(outer_axis), .stride_count = ARRAY_COUNT, .sort_keys = &sort_key, .sort_key_count = 1};
    plan->axis_count = tc_merge_axes(plan->axes, count, format);
}

/* Moves the first outer axis into the kernel as the row axis, unless rows of one element are faster. */
static void choose_row_axis(index_plan *plan) {
    tfr_cpu_index_args *args = &plan->args;
    args->row_length = 1;
    if (plan->axis_count == 0 ||
        (plan->axes[0].stride[get_output_array(plan)] != 1 && args->index_count >= MIN_ELEMENTWISE_INDICES)) {
        return;
    }
    args->row_length = plan->axes[0].extent;
    args->table_inner_stride = plan->axes[0].stride[TABLE];
    args->rows_inner_stride = plan->axes[0].stride[ROWS];
    plan->axis_count--;
    for (int i = 0; i < plan->axis_count; i++) {
        plan->axes[i] = plan->axes[i + 1];
    }
}

/* Returns the estimated serial time of transferring `element_count` elements, less what parallelism would lose by
 * moving a scatter's table between cores. */
static double estimate_ns(const index_plan *plan, int64_t element_count, const tc_layout *table) {
    double access_ns = tfr_cpu_estimate_access_ns(plan->args.exceeds_cache);
    double read_and_write_ns = tfr_cpu_estimate_copy_ns((double)plan->element_bytes);
    double ns = (double)element_count * (access_ns / (double)plan->args.row_length + read_and_write_ns);
    if (!plan->is_scatter) {
        return ns;
    }
    double table_bytes = (double)(tc_layout_count(table) * plan->element_bytes);
    if (table_bytes > MAX_CORE_LOCAL_TABLE_BYTES) {
        return ns;
    }
    return fmax(ns - MIGRATION_COST_FACTOR * table_bytes * tc_get_machine()->l2_byte_ns, 0);
}

/* `task_count` is the number of tasks per partition. Each partition of a scatter reads all indices, so there are
 * only as many as the threads need. */
static int64_t choose_partition_count(const index_plan *plan, int64_t task_count, double ns, const tc_exec *exec) {
    const tfr_cpu_index_args *args = &plan->args;
    if (!plan->is_scatter) {
        return tfr_cpu_ceil_div(args->index_count,
                                tfr_cpu_ceil_div(ELEMENTS_PER_TASK * plan->segment_count, args->row_length));
    }
    bool is_partitioned = args->exceeds_cache || args->row_length >= MIN_PARTITIONED_ROW_LENGTH;
    tc_work work = {.items = (size_t)(is_partitioned ? args->table_extent : 1),
                    .item_ns = ns / (double)args->table_extent,
                    .item_threads = 1};
    return tfr_cpu_ceil_div((int64_t)tc_decide(&exec->policy, &work, exec->token).lanes, task_count);
}

/* ---- Execution ---- */

/* Returns the first index of part `part_index` when `length` is divided evenly into `part_count` parts. */
static int64_t get_part_begin(int64_t length, int64_t part_count, int64_t part_index) {
    int64_t remainder = length % part_count;
    return length / part_count * part_index + (part_index < remainder ? part_index : remainder);
}

static bool run_task(const index_plan *plan, int64_t task_index) {
    tfr_cpu_index_args args = plan->args;
    ptrdiff_t offsets[ARRAY_COUNT] = {0};
    if (plan->segment_count > 1) {
        int64_t segment = tc_unravel_axis(&task_index, plan->segment_count);
        int64_t begin = get_part_begin(args.row_length, plan->segment_count, segment);
        args.row_length = get_part_begin(args.row_length, plan->segment_count, segment + 1) - begin;
        offsets[TABLE] = begin * args.table_inner_stride;
        offsets[ROWS] = begin * args.rows_inner_stride;
    }
    if (plan->partition_count > 1) {
        int64_t partition = tc_unravel_axis(&task_index, plan->partition_count);
        int64_t total_count = plan->is_scatter ? args.table_extent : args.index_count;
        int64_t begin = get_part_begin(total_count, plan->partition_count, partition);
        int64_t count = get_part_begin(total_count, plan->partition_count, partition + 1) - begin;
        if (plan->is_scatter) {
            args.first_owned_row = begin;
            args.owned_row_count = count;
        } else {
            size_t index_bytes = args.has_i64_indices ? sizeof(int64_t) : sizeof(int32_t);
            args.indices = (const char *)args.indices + (size_t)begin * index_bytes;
            args.index_count = count;
            offsets[ROWS] += begin * args.rows_stride;
        }
    }
    for (const outer_axis *axis = plan->axes; task_index > 0; axis++) {
        tc_seek_block(&task_index, axis->extent, 1, ARRAY_COUNT, axis->stride, offsets);
    }
    args.table = (char *)args.table + offsets[TABLE] * plan->element_bytes;
    args.rows = (char *)args.rows + offsets[ROWS] * plan->element_bytes;
    return plan->kernel(&args);
}

/* Returns nonzero if an index is out of range. */
static int run_tasks(void *context, size_t slot, size_t begin, size_t end) {
    (void)slot;
    for (size_t task_index = begin; task_index < end; task_index++) {
        if (!run_task(context, (int64_t)task_index)) {
            return 1;
        }
    }
    return 0;
}

/* Returns whether an index is out of range within the axes from `first_axis` on, and stores it in *index. */
static bool find_invalid_index(const tc_view *indices, size_t first_axis, int64_t offset, int64_t extent,
                               int64_t *index) {
    if (first_axis == indices->layout.rank) {
        *index = indices->dtype == TC_I64 ? ((const int64_t *)indices->data)[offset]
                                          : ((const int32_t *)indices->data)[offset];
        return *index < -extent || *index >= extent;
    }
    for (int64_t i = 0; i < indices->layout.dims[first_axis]; i++) {
        if (find_invalid_index(indices, first_axis + 1, offset + i * indices->layout.strides[first_axis], extent,
                               index)) {
            return true;
        }
    }
    return false;
}

tc_status tfr_cpu_check_indices(const tfr_tensor *indices, size_t axis, int64_t extent, tc_error *error) {
    tc_view view = tfr_stored(indices);
    int64_t index;
    if (find_invalid_index(&view, 0, 0, extent, &index)) {
        return TC_FAIL(error, TC_SHAPE, "the index %" PRId64 " is out of range for axis %zu, of extent %" PRId64,
                       index, axis, extent);
    }
    return TC_OK;
}

static tc_status run_index_kernel(const tfr_call *call, tfr_cpu_index_fn *kernel, tc_view table, tc_view rows,
                                  tc_error *error, tc_exec *exec) {
    tc_exec serial_exec = {0};
    if (!exec) {
        exec = &serial_exec;
    }
    size_t indexed_axis = ((const tfr_index_parameters *)call->parameters)->axis;
    tc_view indices = tfr_stored(call->operands[1]);
    index_plan plan; /* too large to zero on every call */
    tfr_cpu_index_args *args = &plan.args;
    *args = (tfr_cpu_index_args){.table = table.data,
                                 .rows = rows.data,
                                 .indices = indices.data,
                                 .has_i64_indices = indices.dtype == TC_I64,
                                 .index_count = indices.layout.dims[0],
                                 .table_stride = table.layout.strides[indexed_axis],
                                 .rows_stride = rows.layout.strides[indexed_axis],
                                 .table_extent = table.layout.dims[indexed_axis],
                                 .owned_row_count = table.layout.dims[indexed_axis]};
    int64_t element_count = tc_layout_count(&rows.layout);
    if (element_count == 0 || args->table_extent == 0) {
        return tfr_cpu_check_indices(call->operands[1], indexed_axis, args->table_extent, error);
    }
    plan.kernel = kernel;
    plan.is_scatter = call->primitive == TFR_PRIMITIVE_SCATTER;
    plan.element_bytes = (int64_t)tc_dtype_size(table.dtype);
    collect_outer_axes(&plan, table.layout, rows.layout, indexed_axis);
    choose_row_axis(&plan);
    args->exceeds_cache = args->table_extent * args->row_length * plan.element_bytes > MAX_CACHED_TABLE_BYTES;
    plan.segment_count = tfr_cpu_ceil_div(args->row_length, ELEMENTS_PER_TASK);
    int64_t task_count = element_count / args->index_count / args->row_length * plan.segment_count;
    double ns = estimate_ns(&plan, element_count, &table.layout);
    plan.partition_count = choose_partition_count(&plan, task_count, ns, exec);
    if (ce_share_blocks(task_count * plan.partition_count, ns, run_tasks, &plan, exec)) {
        return TC_OK;
    }
    return tfr_cpu_check_indices(call->operands[1], indexed_axis, args->table_extent, error);
}

tc_status tfr_cpu_run_gather(const tfr_cpu *cpu, const tfr_call *call, tc_view result, tc_error *error,
                             tc_exec *exec) {
    return run_index_kernel(call, cpu->kernels[result.dtype].gather, tfr_stored(call->operands[0]), result, error,
                            exec);
}

/* A core-local table is copied by the calling thread, which usually updates it too. */
static tc_status copy_table(const tfr_cpu *cpu, const tfr_tensor *source, tc_view table, tc_error *error,
                            tc_exec *exec) {
    int64_t bytes = tc_layout_count(&table.layout) * (int64_t)tc_dtype_size(table.dtype);
    if (!exec || exec->policy.strategy != TC_AUTO || bytes > MAX_CORE_LOCAL_TABLE_BYTES) {
        return tfr_cpu_copy_tensor(cpu, source, table, error, exec);
    }
    tc_exec serial_exec = *exec;
    serial_exec.token = NULL;
    return tfr_cpu_copy_tensor(cpu, source, table, error, &serial_exec);
}

tc_status tfr_cpu_run_scatter(const tfr_cpu *cpu, const tfr_call *call, tc_view result, tc_error *error,
                              tc_exec *exec) {
    const tfr_index_parameters *parameters = call->parameters;
    const tfr_cpu_kernels *kernels = &cpu->kernels[result.dtype];
    tfr_cpu_index_fn *kernel = parameters->accumulates ? kernels->scatter_add : kernels->scatter;
    if (tfr_is_in_place(call)) {
        TC_TRY(tfr_cpu_check_indices(call->operands[1], parameters->axis, result.layout.dims[parameters->axis],
                                     error));
    } else {
        TC_TRY(copy_table(cpu, call->operands[0], result, error, exec));
    }
    return run_index_kernel(call, kernel, result, tfr_stored(call->operands[2]), error, exec);
}
