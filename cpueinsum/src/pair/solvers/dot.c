/* Vectors along a long k, whose lanes are added at the end: for outputs too small for outer products. */
#include "solvers.h"

enum {
    MIN_K = 4,
    /* Enough for runs that the hardware prefetches. More would increase the rounding error. */
    MAX_K_VECTORS = 512,
};

static bool is_applicable(const ce_pair_stats *stats) { return stats->size[CE_DIM_K] >= MIN_K; }

static void estimate_cost(ce_block_model *model, ce_cost *cost) {
    ce_count_tile_events(model, MAX_K_VECTORS, cost);
}

static void choose_blocks(ce_step *step) {
    int64_t kc = MAX_K_VECTORS * step->kernels->vector_bytes / step->element_bytes;
    ce_choose_blocks(step, ce_get_default_limits(step, kc, kc));
}

const ce_solver ce_dot_solver = {
    .name = "dot",
    .kernel = CE_KERNEL_DOT,
    .vector_dim = CE_DIM_K,
    .packable_operands = CE_INPUT_OPERANDS,
    .is_symmetric = true,
    .is_applicable = is_applicable,
    .estimate_cost = estimate_cost,
    .choose_blocks = choose_blocks,
};
