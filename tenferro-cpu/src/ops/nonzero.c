/* Lists the indices of the true elements of a mask. One pass counts them in each chunk of the mask, which tells
 * where the chunk's indices go, and a second one writes these. */
#include <string.h>
#include <tcontract/loop_nest.h>

#include "ops.h"

enum { CHUNK_LENGTH = 1 << 12, WORD_BYTES = sizeof(uint64_t) };

/* The estimated cycles per element of the mask, and per index. */
static const double COUNT_CYCLES = 0.05;
static const double TEST_CYCLES = 0.3;
static const double INDEX_CYCLES = 0.7;

typedef struct nonzero_task {
    const tfr_nonzero_parameters *parameters;
    ce_fold_fn *count_true;
    tc_view mask;
    int64_t element_count;
    int64_t chunk_count;
    int64_t *result;
    int64_t *offsets; /* into a row of the result: one for each chunk, and then the end */
} nonzero_task;

static int64_t get_chunk_length(const nonzero_task *task, int64_t chunk) {
    return tfr_cpu_min(CHUNK_LENGTH, task->element_count - chunk * CHUNK_LENGTH);
}

static int count_chunks(void *context, size_t slot, size_t begin, size_t end) {
    (void)slot;
    const nonzero_task *task = context;
    for (int64_t chunk = (int64_t)begin; chunk < (int64_t)end; chunk++) {
        task->count_true(&(ce_fold){.from = (const char *)task->mask.data + chunk * CHUNK_LENGTH,
                                    .width = get_chunk_length(task, chunk),
                                    .height = 1,
                                    .to = &task->offsets[chunk + 1]});
    }
    return 0;
}

/* Appends the columns in [column, end_column) at which `row` is true, and returns the new cursor. It may write
 * beyond that, but not from `limit` on. */
static int64_t *append_columns(const uint8_t *row, int64_t column, int64_t end_column, int64_t *cursor,
                               const int64_t *limit) {
    for (; column + WORD_BYTES <= end_column && limit - cursor >= WORD_BYTES; column += WORD_BYTES) {
        uint64_t word;
        memcpy(&word, row + column, sizeof word);
        if (word == 0) {
            continue;
        }
#pragma GCC unroll 8
        for (int64_t i = 0; i < WORD_BYTES; i++) {
            *cursor = column + i;
            cursor += row[column + i] != 0;
        }
    }
    for (; column < end_column && cursor < limit; column++) {
        *cursor = column;
        cursor += row[column] != 0;
    }
    return cursor;
}

static void fill_indices(int64_t *indices, int64_t begin, int64_t end, int64_t value) {
    for (int64_t i = begin; i < end; i++) {
        indices[i] = value;
    }
}

static void write_chunk(const nonzero_task *task, int64_t chunk) {
    const int64_t *dims = task->mask.layout.dims;
    size_t last_axis = task->mask.layout.rank - 1;
    int64_t size = task->parameters->size;
    int64_t position = chunk * CHUNK_LENGTH;
    int64_t column = position % dims[last_axis];
    int64_t row_index = position / dims[last_axis];
    const uint8_t *row = (const uint8_t *)task->mask.data + position - column;
    int64_t index[TC_MAX_RANK];
    for (size_t axis = last_axis; axis-- > 0;) {
        index[axis] = tc_unravel_axis(&row_index, dims[axis]);
    }
    int64_t *columns = task->result + (int64_t)last_axis * size;
    int64_t end = task->offsets[chunk + 1];
    for (int64_t offset = task->offsets[chunk]; offset < end; row += dims[last_axis]) {
        int64_t next_offset =
            append_columns(row, column, dims[last_axis], columns + offset, columns + end) - columns;
        bool has_carry = true;
        for (size_t axis = last_axis; axis-- > 0;) {
            fill_indices(task->result + (int64_t)axis * size, offset, next_offset, index[axis]);
            index[axis] += has_carry;
            has_carry = index[axis] == dims[axis];
            index[axis] = has_carry ? 0 : index[axis];
        }
        offset = next_offset;
        column = 0;
    }
}

static int write_chunks(void *context, size_t slot, size_t begin, size_t end) {
    (void)slot;
    for (size_t chunk = begin; chunk < end; chunk++) {
        write_chunk(context, (int64_t)chunk);
    }
    return 0;
}

static tc_status run_passes(void *context, void *scratch, tc_error *error, tc_exec *exec) {
    nonzero_task *task = context;
    task->offsets = scratch;
    task->offsets[0] = 0;
    double element_count = (double)task->element_count;
    if (task->chunk_count > 0 &&
        !ce_share_blocks(task->chunk_count, tfr_cpu_cycles_to_ns(element_count * COUNT_CYCLES), count_chunks, task,
                         exec)) {
        return tc_check_cancellation(exec->cancellation, error);
    }
    for (int64_t chunk = 0; chunk < task->chunk_count; chunk++) {
        task->offsets[chunk + 1] += task->offsets[chunk];
    }
    int64_t nonzero_count = task->offsets[task->chunk_count];
    int64_t size = task->parameters->size;
    if (nonzero_count > size) {
        return tfr_describe_nonzero_failure(size, nonzero_count, error);
    }
    int64_t rank = (int64_t)task->mask.layout.rank;
    if (nonzero_count > 0) {
        double ns =
            tfr_cpu_cycles_to_ns(element_count * TEST_CYCLES + (double)(nonzero_count * rank) * INDEX_CYCLES);
        ce_share_blocks(task->chunk_count, ns, write_chunks, task, exec);
    }
    for (int64_t axis = 0; axis < rank; axis++) {
        fill_indices(task->result + axis * size, nonzero_count, size, task->parameters->fill_value);
    }
    return TC_OK;
}

tc_status tfr_cpu_run_nonzero(const tfr_cpu *cpu, const tfr_call *call, tc_view result, tc_error *error,
                              tc_exec *exec) {
    nonzero_task task = {.parameters = call->parameters,
                         .count_true = cpu->kernels[TC_BOOL].reductions[TFR_REDUCE_SUM].first.rows,
                         .mask = tfr_stored(call->operands[0]),
                         .result = result.data};
    task.element_count = tc_layout_count(&task.mask.layout);
    task.chunk_count = tfr_cpu_ceil_div(task.element_count, CHUNK_LENGTH);
    if (call->is_tiny) {
        int64_t offsets[2];
        return run_passes(&task, offsets, error, &(tc_exec){0});
    }
    return tc_exec_run((size_t)(task.chunk_count + 1) * sizeof(int64_t), run_passes, &task, error, exec);
}
