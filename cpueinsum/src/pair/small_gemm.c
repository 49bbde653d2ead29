/* Distributes the columns of a small ce_matrix_gemm among threads. */
#include "small_gemm.h"

#include "cost_model.h"
#include "strided/parallel_blocks.h"

enum { MIN_COLUMNS_PER_TASK = 6 }; /* one register tile */

typedef struct gemm_task {
    const ce_matrix_gemm *gemm;
    const ce_operands *operands;
    char *scratch;
    int64_t task_count;
} gemm_task;

static int64_t get_matrix_bytes(const ce_matrix_gemm *gemm, ce_dim rows, ce_dim columns) {
    return gemm->axes[rows].extent * gemm->axes[columns].extent * (int64_t)tc_dtype_size(gemm->dtype);
}

bool ce_is_small_gemm(const ce_matrix_gemm *gemm) {
    int64_t b_bytes = get_matrix_bytes(gemm, CE_DIM_K, CE_DIM_N);
    int64_t d_bytes = get_matrix_bytes(gemm, CE_DIM_M, CE_DIM_N);
    return get_matrix_bytes(gemm, CE_DIM_M, CE_DIM_K) <= CE_MAX_UNPACKED_A_BYTES &&
           ce_max(b_bytes, d_bytes) <= ce_get_l2_block_bytes() / 2;
}

static int multiply_columns(void *context, size_t slot, size_t begin, size_t end) {
    const gemm_task *task = context;
    ce_matrix_gemm gemm = *task->gemm;
    ce_axis *columns = &gemm.axes[CE_DIM_N];
    int64_t first = ce_get_range_start(columns->extent, (int64_t)begin, task->task_count);
    columns->extent = ce_get_range_start(columns->extent, (int64_t)end, task->task_count) - first;
    first *= (int64_t)tc_dtype_size(gemm.dtype);
    ce_operands operands = *task->operands;
    const void **b = gemm.swaps_inputs ? &operands.a : &operands.b;
    *b = (const char *)*b + first * columns->stride[CE_B];
    operands.d = (char *)operands.d + first * columns->stride[CE_D];
    ce_matrix_gemm_run(&gemm, &operands, task->scratch + slot * ce_matrix_gemm_scratch_bytes(task->gemm), NULL);
    return 0;
}

void ce_small_gemm_run(const ce_matrix_gemm *gemm, const ce_operands *operands, void *scratch, tc_exec *exec) {
    int64_t n = gemm->axes[CE_DIM_N].extent;
    int64_t fma_bytes = get_matrix_bytes(gemm, CE_DIM_M, CE_DIM_K) * n * (tc_dtype_is_complex(gemm->dtype) ? 2 : 1);
    double ns = (double)fma_bytes / (CE_FMA_UNITS * gemm->kernels->vector_bytes) * tc_get_machine()->cycle_ns;
    tc_work work = {1, ns, (size_t)ce_ceil_div(n, MIN_COLUMNS_PER_TASK)};
    exec->decision = tc_decide(&exec->policy, &work, exec->token);
    gemm_task task = {.gemm = gemm,
                      .operands = operands,
                      .scratch = scratch,
                      .task_count = ce_min((int64_t)exec->decision.threads_per_item, n)};
    if (task.task_count == 1) {
        ce_matrix_gemm_run(gemm, operands, scratch, NULL);
    } else {
        ce_discard_status(tt_for_slots((size_t)task.task_count, 1, multiply_columns, &task, NULL, exec->token));
    }
}
