/* AXPY-like passes over contiguous runs along m or the batch. A step that uses each element of its large operands
 * once is as fast as its traffic, and this is the order in which the hardware prefetches best. */
#include "solvers.h"

enum {
    MAX_KC = 256,
    MAX_RUN_BYTES = 16 * CE_STREAM_STRIP_BYTES,
    MAX_REREAD_K = 8, /* if an input is read once per run of D */
};

static bool rereads_input(const int64_t *size, ce_dim vector_dim) {
    return size[CE_DIM_N] > 1 || (vector_dim == CE_DIM_BATCH && size[CE_DIM_M] > 1);
}

static bool is_applicable_along(const ce_pair_stats *stats, ce_dim dim) {
    return stats->size[dim] >= stats->lanes &&
           (!rereads_input(stats->size, dim) || stats->size[CE_DIM_K] <= MAX_REREAD_K);
}

static bool is_applicable_along_m(const ce_pair_stats *stats) { return is_applicable_along(stats, CE_DIM_M); }

static bool is_applicable_along_batch(const ce_pair_stats *stats) {
    return is_applicable_along(stats, CE_DIM_BATCH);
}

static void estimate_cost(ce_block_model *model, ce_cost *cost) {
    const ce_pair_stats *stats = model->stats;
    const int64_t run = ce_get_vector_run(model);
    const double k = (double)stats->size[CE_DIM_K];
    double run_count = model->block_count * stats->elements[CE_D] / (double)run;
    double vector_count = run_count * (double)ce_ceil_div(run, stats->lanes);
    double pass_count = (double)ce_ceil_div(stats->size[CE_DIM_K], CE_STREAM_COUNT);
    double loads_per_product = model->method->vector_dim == CE_DIM_BATCH ? 2 : 1;
    ce_add_events(cost, CE_EVENT_STREAM_PRODUCT, vector_count * (k + pass_count) * stats->parts);
    ce_add_events(cost, CE_EVENT_STREAM_STORE, vector_count * pass_count);
    ce_add_events(cost, CE_EVENT_STREAM_PASS, run_count * k);
    ce_add_events(cost, CE_EVENT_STREAM_RUN, run_count);
    unsigned unaligned = ce_get_in_place_operands(model->method) & stats->unaligned_operands & CE_INPUT_OPERANDS;
    double line_count = vector_count * k * stats->kernels->vector_bytes / CE_LINE_BYTES;
    ce_add_events(cost, CE_EVENT_UNALIGNED_LOAD, line_count * __builtin_popcount(unaligned));
    bool exceeds_l1 = (double)run * k * loads_per_product * stats->element_bytes > (double)ce_get_l1_block_bytes();
    if (exceeds_l1 && rereads_input(stats->size, model->method->vector_dim)) {
        ce_add_events(cost, CE_EVENT_STREAM_REREAD, line_count * loads_per_product);
    }
}

static void choose_blocks(ce_step *step) {
    ce_block_limits limits = ce_get_default_limits(step, MAX_RUN_BYTES / step->element_bytes, MAX_KC);
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        bool is_reused =
            operand == CE_D ? step->size[CE_DIM_K] > MAX_KC : rereads_input(step->size, step->method.vector_dim);
        if (!is_reused && !step->method.packs[operand]) {
            limits.operand[operand] = CE_UNLIMITED_ELEMENTS;
        }
    }
    limits.target_working_set = ce_get_l2_elements(step);
    ce_choose_blocks(step, limits);
}

const ce_solver ce_stream_rows_solver = {
    .name = "stream_rows",
    .kernel = CE_KERNEL_STREAM,
    .vector_dim = CE_DIM_M,
    .packable_operands = CE_OPERAND_BIT(CE_A) | CE_OPERAND_BIT(CE_D),
    .follows_runs = true,
    .is_applicable = is_applicable_along_m,
    .estimate_cost = estimate_cost,
    .choose_blocks = choose_blocks,
};

const ce_solver ce_stream_batch_solver = {
    .name = "stream_batch",
    .kernel = CE_KERNEL_STREAM,
    .vector_dim = CE_DIM_BATCH,
    .packable_operands = CE_ALL_OPERANDS,
    .is_symmetric = true,
    .follows_runs = true,
    .is_applicable = is_applicable_along_batch,
    .estimate_cost = estimate_cost,
    .choose_blocks = choose_blocks,
};
