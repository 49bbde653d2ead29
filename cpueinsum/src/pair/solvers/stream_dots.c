/* Dot products of contiguous runs along k, a few at a time, for n = 1. */
#include "solvers.h"

static bool is_applicable(const ce_pair_stats *stats) {
    return stats->size[CE_DIM_N] == 1 && stats->size[CE_DIM_K] >= stats->lanes;
}

static void estimate_cost(ce_block_model *model, ce_cost *cost) {
    const ce_pair_stats *stats = model->stats;
    const int64_t run = ce_get_vector_run(model);
    /* The kernel repeats dot products to fill its streams. */
    int64_t row_count = stats->size[CE_DIM_M] > 1 ? ce_round_up(stats->size[CE_DIM_M], CE_STREAM_COUNT) : 1;
    double dot_count = model->block_count * (double)(stats->size[CE_DIM_BATCH] * row_count);
    double run_count = dot_count * (double)stats->size[CE_DIM_K] / (double)run;
    double vector_count = run_count * (double)ce_ceil_div(run, stats->lanes);
    ce_add_events(cost, CE_EVENT_STREAM_DOT_VECTOR, vector_count * stats->parts);
    ce_add_events(cost, CE_EVENT_STREAM_DOT_RUN, run_count);
    ce_add_events(cost, CE_EVENT_LANE_SUM, dot_count);
}

static void choose_blocks(ce_step *step) {
    enum { MAX_K_VECTORS = 1024 };
    int64_t kc = MAX_K_VECTORS * step->kernels->vector_bytes / step->element_bytes;
    ce_block_limits limits = ce_get_default_limits(step, kc, kc);
    limits.operand[CE_A] = CE_UNLIMITED_ELEMENTS;
    limits.operand[CE_B] = step->method.packs[CE_B] ? ce_get_l2_elements(step) : CE_UNLIMITED_ELEMENTS;
    limits.target_working_set = INT64_MAX;
    ce_choose_blocks(step, limits);
}

const ce_solver ce_stream_dots_solver = {
    .name = "stream_dots",
    .kernel = CE_KERNEL_STREAM,
    .vector_dim = CE_DIM_K,
    .packable_operands = CE_OPERAND_BIT(CE_B),
    .follows_runs = true,
    .is_applicable = is_applicable,
    .estimate_cost = estimate_cost,
    .choose_blocks = choose_blocks,
};
