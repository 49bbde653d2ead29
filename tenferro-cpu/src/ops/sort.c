/* Sorting and searching. The lines that are sorted are contiguous. Tasks sort complete lines, unless there are too
 * few long ones; then rounds of partitioning first divide each line into segments. A sorted line is unique, so the
 * result does not depend on the division. */
#include <math.h>

#include "ops.h"

enum {
    MIN_SPLIT_LENGTH = 1 << 13, /* a shorter segment is sorted by one task */
    SEGMENTS_PER_THREAD = 8,    /* balances the unequal lengths of segments */
    MAX_SEGMENTS = 256,
    /* A longer line is always divided, so that a cancellation is noticed between its segments. */
    MAX_UNDIVIDED_LENGTH = 1 << 20,
    COMPLEX_KEY_LEVELS = 3,
};

/* The estimated cycles per element. */
static const double PARTITION_CYCLES = 0.5;
static const double NETWORK_CYCLES = 1.5;
static const double KEY_CYCLES = 1.5;
static const double SEARCH_STEP_CYCLES = 1;

static double estimate_sort_ns(int64_t length) {
    return tfr_cpu_cycles_to_ns((double)length * (NETWORK_CYCLES + PARTITION_CYCLES * ilogb((double)length)));
}

/* ---- One line ---- */

typedef struct line_sorter {
    const tfr_cpu_kernels *kernels;
    tc_exec *exec; /* NULL if the line is not divided */
} line_sorter;

typedef struct segment_list {
    const tfr_cpu_kernels *kernels;
    int64_t max_length;
    size_t count;
    tfr_cpu_segment segments[MAX_SEGMENTS];
} segment_list;

/* The upper part of segment i, which is empty if that is short enough, becomes segment count + i. */
static int split_segments(void *context, size_t slot, size_t begin, size_t end) {
    (void)slot;
    segment_list *list = context;
    for (size_t i = begin; i < end; i++) {
        tfr_cpu_segment *upper = &list->segments[list->count + i];
        upper->count = 0;
        if (list->segments[i].count > list->max_length) {
            list->kernels->split_segment(&list->segments[i], upper);
        }
    }
    return 0;
}

static int sort_segments(void *context, size_t slot, size_t begin, size_t end) {
    (void)slot;
    const segment_list *list = context;
    for (size_t i = begin; i < end; i++) {
        list->kernels->sort_segment(&list->segments[i]);
    }
    return 0;
}

/* Removes the empty segments after a round, and returns the total length of those that are still too long. */
static int64_t compact_segments(segment_list *list) {
    size_t old_count = 2 * list->count;
    int64_t remaining_length = 0;
    list->count = 0;
    for (size_t i = 0; i < old_count; i++) {
        tfr_cpu_segment segment = list->segments[i];
        if (segment.count > 0) {
            list->segments[list->count++] = segment;
            remaining_length += segment.count > list->max_length ? segment.count : 0;
        }
    }
    return remaining_length;
}

static bool sort_in_segments(const line_sorter *sorter, const tfr_cpu_segment *line) {
    segment_list list; /* too large to zero on every call */
    list.kernels = sorter->kernels;
    list.max_length = line->count / (int64_t)(SEGMENTS_PER_THREAD * tc_exec_budget(sorter->exec));
    list.max_length = tfr_cpu_max(tfr_cpu_min(list.max_length, MAX_UNDIVIDED_LENGTH), MIN_SPLIT_LENGTH);
    list.count = 1;
    list.segments[0] = *line;
    int64_t remaining_length = line->count;
    while (remaining_length > 0 && 2 * list.count <= MAX_SEGMENTS) {
        double ns = tfr_cpu_cycles_to_ns((double)remaining_length * PARTITION_CYCLES);
        if (!ce_share_blocks((int64_t)list.count, ns, split_segments, &list, sorter->exec)) {
            return false;
        }
        remaining_length = compact_segments(&list);
    }
    return list.count == 0 ||
           ce_share_blocks((int64_t)list.count, estimate_sort_ns(line->count), sort_segments, &list, sorter->exec);
}

/* `context` is a line_sorter. Returns false if the call is cancelled. */
static bool sort_line(const void *context, const tfr_cpu_segment *line) {
    const line_sorter *sorter = context;
    if (sorter->exec && line->count > MIN_SPLIT_LENGTH) {
        return sort_in_segments(sorter, line);
    }
    sorter->kernels->sort_segment(line);
    return true;
}

/* ---- All lines ---- */

typedef struct sort_task {
    const tfr_cpu *cpu;
    const tfr_sort_parameters *parameters;
    tc_view x;
    void *result;
    int64_t length; /* of a line of x */
    int64_t line_count;
    int level_count;
    bool divides_lines;
    size_t slot_bytes; /* the scratch of one task */
    char *scratch;
} sort_task;

static void sort_values(const sort_task *task, int64_t line_index, void *scratch, tc_exec *exec) {
    const tfr_cpu_kernels *kernels = &task->cpu->kernels[task->x.dtype];
    size_t offset = (size_t)(line_index * task->length) * tc_dtype_size(task->x.dtype);
    const void *x = (const char *)task->x.data + offset;
    void *result = (char *)task->result + offset;
    bool has_special_values =
        kernels->replace_special_values && kernels->replace_special_values(x, result, task->length);
    tfr_cpu_segment line = {.source = has_special_values ? result : x,
                            .target = scratch,
                            .spare = result,
                            .result = result,
                            .count = task->length};
    if (sort_line(&(line_sorter){.kernels = kernels, .exec = exec}, &line) && has_special_values) {
        kernels->restore_special_values(x, result, task->length);
    }
}

static void sort_indices(const sort_task *task, int64_t line_index, void *scratch, tc_exec *exec) {
    const tfr_cpu_kernels *kernels = task->cpu->kernels;
    size_t offset = (size_t)(line_index * task->length) * tc_dtype_size(task->x.dtype);
    uint64_t *keys = scratch;
    kernels[task->x.dtype].compute_keys((const char *)task->x.data + offset, task->length,
                                        task->parameters->is_descending, keys);
    const tc_cancellation *cancellation = exec ? exec->cancellation : NULL;
    if (tc_is_cancelled(cancellation)) {
        return;
    }
    line_sorter sorter = {.kernels = &kernels[TC_F64], .exec = exec};
    tfr_cpu_argsort_args args = {.keys = keys,
                                 .length = task->length,
                                 .level_count = task->level_count,
                                 .spare = keys + task->level_count * task->length,
                                 .candidates = keys + (task->level_count + 1) * task->length,
                                 .sort_doubles = sort_line,
                                 .context = &sorter,
                                 .cancellation = cancellation};
    int64_t count = task->parameters->count;
    kernels[TC_I64].argsort_keys(&args, count, (int64_t *)task->result + line_index * count);
}

static void run_line(const sort_task *task, int64_t line_index, void *scratch, tc_exec *exec) {
    if (task->parameters->returns_indices) {
        sort_indices(task, line_index, scratch, exec);
    } else {
        sort_values(task, line_index, scratch, exec);
    }
}

static int run_lines(void *context, size_t slot, size_t begin, size_t end) {
    const sort_task *task = context;
    for (size_t line_index = begin; line_index < end; line_index++) {
        run_line(task, (int64_t)line_index, task->scratch + slot * task->slot_bytes, NULL);
    }
    return 0;
}

static double estimate_task_ns(const sort_task *task) {
    double key_ns = task->parameters->returns_indices
                        ? tfr_cpu_cycles_to_ns(KEY_CYCLES * (double)(task->length * task->level_count))
                        : 0;
    return (double)task->line_count * (key_ns + estimate_sort_ns(task->parameters->count));
}

static tc_status run_task(void *context, void *scratch, tc_error *error, tc_exec *exec) {
    sort_task *task = context;
    task->scratch = scratch;
    if (!task->divides_lines) {
        ce_share_blocks(task->line_count, estimate_task_ns(task), run_lines, task, exec);
        return TC_OK;
    }
    for (int64_t line_index = 0; line_index < task->line_count; line_index++) {
        TC_TRY(tc_check_cancellation(exec->cancellation, error));
        run_line(task, line_index, scratch, exec);
    }
    return TC_OK;
}

tc_status tfr_cpu_run_sort(const tfr_cpu *cpu, const tfr_call *call, tc_view result, tc_error *error,
                           tc_exec *exec) {
    const tfr_sort_parameters *parameters = call->parameters;
    tc_view x = tfr_stored(call->operands[0]);
    int64_t length = x.layout.dims[parameters->axis];
    sort_task task = {.cpu = cpu,
                      .parameters = parameters,
                      .x = x,
                      .result = result.data,
                      .length = length,
                      .line_count = tc_layout_count(&x.layout) / length,
                      .level_count = tc_dtype_is_complex(x.dtype) ? COMPLEX_KEY_LEVELS : 1};
    if (call->is_tiny) {
        uint64_t scratch[(COMPLEX_KEY_LEVELS + 2) * TFR_TINY_ELEMENTS];
        task.scratch = (char *)scratch;
        run_lines(&task, 0, 0, (size_t)task.line_count);
        return TC_OK;
    }
    /* An argsort needs the keys, the spare buffer, and for a selection the candidates. */
    size_t word_count = (size_t)task.level_count + 1 + (parameters->count < length);
    size_t element_bytes = parameters->returns_indices ? word_count * sizeof(uint64_t) : tc_dtype_size(x.dtype);
    task.slot_bytes = tc_align((size_t)length * element_bytes);
    int64_t budget = (int64_t)tc_exec_budget(exec);
    task.divides_lines = length > MAX_UNDIVIDED_LENGTH || (length > MIN_SPLIT_LENGTH && task.line_count < budget);
    size_t slot_count = task.divides_lines || task.line_count == 1 ? 1 : (size_t)budget;
    return tc_exec_run(slot_count * task.slot_bytes, run_task, &task, error, exec);
}

/* ---- Searching ---- */

tc_status tfr_cpu_run_search(const tfr_cpu *cpu, const tfr_call *call, tc_view result, tc_error *error,
                             tc_exec *exec) {
    tc_view sorted = tfr_stored(call->operands[0]);
    tc_view values = tfr_stored(call->operands[1]);
    tfr_cpu_search_context search = {.sorted = sorted.data,
                                     .length = sorted.layout.dims[0],
                                     .is_right = *(const tfr_side *)call->parameters == TFR_RIGHT};
    tfr_cpu_map_kernel kernel = {
        .fn = cpu->kernels[sorted.dtype].search_sorted,
        .element_ns = tfr_cpu_cycles_to_ns(SEARCH_STEP_CYCLES * (1 + ilogb((double)search.length + 1)))};
    ce_map map;
    int64_t strides[TC_MAX_RANK];
    tfr_cpu_init_map(&map, result, kernel, &search);
    map.arrays[map.count++] = tfr_cpu_broadcast_view(&values, result.layout.rank, strides);
    return ce_map_run(&map, error, exec);
}
