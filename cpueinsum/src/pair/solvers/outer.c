/* Outer products in registers: vectors lie along m in A and D, and elements of B are broadcast from any layout.
 * Either input can be A. With large m, n and k, this is Goto's blocking, with A packed in L2 and reused for many
 * columns. Other steps get small blocks that pass through the cache once. */
#include "execute/packing.h"
#include "solvers.h"

enum {
    MAX_SKINNY_N = 48,   /* too few columns to amortize large blocks */
    MIN_LONG_K = 64,     /* from which a step can be compute-bound */
    MAX_USEFUL_KC = 512, /* a longer one hides no more of the time between tiles */
    /* The largest blocks, in units of l2_block_bytes. */
    PACKED_B_BLOCKS = 6,
    PACKED_D_BLOCKS = 4,
    MAX_N_BLOCK_SIZE = 2 * CE_MAX_TABLE_LENGTH,
};

static bool is_applicable(const ce_pair_stats *stats) {
    return stats->size[CE_DIM_M] > 1 || stats->size[CE_DIM_N] == 1;
}

static void estimate_cost(ce_block_model *model, ce_cost *cost) {
    ce_count_tile_events(model, 2 * model->stats->kernels->kc_bytes / model->stats->element_bytes, cost);
}

static void choose_blocks(ce_step *step) {
    const bool *packs = step->method.packs;
    const int64_t l2_elements = ce_get_l2_elements(step);
    int64_t kc = step->kernels->kc_bytes / step->element_bytes;
    /* A longer block of k saves passes over D. It allows fewer rows, which costs passes over B. */
    if (!ce_step_has_low_reuse(step) && !packs[CE_B] && !packs[CE_D]) {
        kc = ce_max(kc, ce_min(2 * kc, MAX_USEFUL_KC));
    }
    ce_block_limits limits = ce_get_default_limits(step, CE_MAX_TABLE_LENGTH, kc);
    bool has_reuse = ce_min(step->size[CE_DIM_M], step->size[CE_DIM_N]) > MAX_SKINNY_N;
    bool has_long_k = step->size[CE_DIM_K] >= MIN_LONG_K;
    if (has_reuse) {
        limits.operand[CE_A] = l2_elements;
        limits.operand[CE_B] = packs[CE_B] ? PACKED_B_BLOCKS * l2_elements : CE_UNLIMITED_ELEMENTS;
    }
    if (has_long_k || !packs[CE_D]) {
        limits.operand[CE_D] = packs[CE_D] ? PACKED_D_BLOCKS * l2_elements : CE_UNLIMITED_ELEMENTS;
    }
    if (has_long_k) {
        limits.dim[CE_DIM_N] = MAX_N_BLOCK_SIZE;
        limits.target_working_set = has_reuse ? INT64_MAX : limits.target_working_set;
    }
    ce_choose_blocks(step, limits);
}

const ce_solver ce_outer_solver = {
    .name = "outer",
    .kernel = CE_KERNEL_OUTER,
    .vector_dim = CE_DIM_M,
    .packable_operands = CE_ALL_OPERANDS,
    .is_applicable = is_applicable,
    .estimate_cost = estimate_cost,
    .choose_blocks = choose_blocks,
};

size_t ce_get_max_gemm_scratch_bytes(size_t operand_bytes) {
    static const int64_t l2_blocks[CE_OPERAND_COUNT] = {1, PACKED_B_BLOCKS, PACKED_D_BLOCKS};
    int64_t bytes = (int64_t)operand_bytes;
    int64_t max_elements = bytes / (int64_t)sizeof(float);
    size_t table_bytes = tc_align((size_t)ce_min(max_elements + 1, MAX_N_BLOCK_SIZE) * sizeof(ce_scatter_entry));
    size_t total = CE_DIM_COUNT * table_bytes + CE_PACKING_COPY_COUNT * ce_copy_plan_bytes(max_elements);
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        total += ce_get_padded_buffer_bytes(ce_min(bytes, l2_blocks[operand] * ce_get_l2_block_bytes()));
    }
    return total + (bytes > ce_get_l2_block_bytes() ? CE_OPERAND_COUNT * CE_PREFETCH_OPERAND_BYTES : 0);
}
