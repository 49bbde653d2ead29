/* Vectors along the batch, with one item per lane: for many items that are too small to fill vectors. */
#include "solvers.h"
#include "strided/block_copy.h"

enum { MAX_BATCH = 16 * CE_MAX_TABLE_LENGTH, MAX_K = 64 };

static bool is_applicable(const ce_pair_stats *stats) { return stats->size[CE_DIM_BATCH] > 1; }

static void estimate_cost(ce_block_model *model, ce_cost *cost) { ce_count_tile_events(model, MAX_K, cost); }

static void choose_blocks(ce_step *step) { ce_choose_blocks(step, ce_get_default_limits(step, MAX_BATCH, MAX_K)); }

const ce_solver ce_lanes_solver = {
    .name = "lanes",
    .kernel = CE_KERNEL_LANES,
    .vector_dim = CE_DIM_BATCH,
    .packable_operands = CE_ALL_OPERANDS,
    .is_symmetric = true,
    .is_applicable = is_applicable,
    .estimate_cost = estimate_cost,
    .choose_blocks = choose_blocks,
};
