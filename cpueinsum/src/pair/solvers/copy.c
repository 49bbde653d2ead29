/* A permutation or other strided copy, in blocks with long contiguous runs on both sides. Each block is transposed
 * in registers directly into D while the next one is prefetched. A large D gets non-temporal stores, which require
 * full cache lines. Unaligned rows are joined either within a block, in a buffer, or by write combining. */
#include "solvers.h"

enum {
    LONG_RUN_BYTES = 32 * CE_LINE_BYTES, /* its partial lines and its latency are negligible */
    PREFETCHED_BLOCK_BYTES = 128 << 10,  /* such a block shares L2 with the next one */
};

/* `run` is contiguous on both sides, and has `bytes`. */
static bool has_unaligned_rows(const ce_pair_stats *stats, const ce_axis_list *run, int64_t bytes) {
    const ce_axis_list *source_axes = &stats->contiguous_axes[CE_A];
    if (run->count < source_axes->count && bytes < CE_LINE_BYTES && ce_is_power_of_two(bytes)) {
        /* The runs are transposed, and the next contiguous axis of A steps through the rows of D. */
        bytes = stats->nest->axes[source_axes->axes[run->count]].stride[CE_D] * stats->element_bytes;
    }
    return run->count < source_axes->count && bytes % CE_LINE_BYTES != 0;
}

static void choose_blocks(ce_step *step) {
    bool is_prefetched = step->exceeds_llc[CE_A] && !step->method.packs[CE_D];
    int64_t elements = is_prefetched ? PREFETCHED_BLOCK_BYTES / step->element_bytes : ce_get_l2_elements(step);
    ce_choose_blocks(step, (ce_block_limits){.dim = {elements, 1, 1, 1},
                                             .operand = {elements, 1, elements},
                                             .target_working_set = INT64_MAX});
    if (step->method.packs[CE_D] && ce_get_block_run(step, CE_A) * step->element_bytes < LONG_RUN_BYTES) {
        step->method.packs[CE_D] = false;
        step->method.combines_writes = true;
        choose_blocks(step);
    }
    /* The hardware prefetches whole pages better. */
    const ce_loop *first = step->loops;
    if (step->rank > 0 && first->stride[CE_A] == 1 && first->block_size * step->element_bytes >= CE_PAGE_BYTES) {
        step->prefetches[CE_A] = false;
        step->prefetches[CE_D] = false;
    }
}

ce_method ce_get_copy_method(const ce_pair_stats *stats) {
    static const ce_solver solver = {.name = "copy", .choose_blocks = choose_blocks};
    ce_axis_list run;
    int64_t run_bytes = ce_find_common_run(stats, CE_DIM_M, CE_OPERAND_BIT(CE_A) | CE_OPERAND_BIT(CE_D), &run) *
                        stats->element_bytes;
    bool joins_rows = ce_has_nontemporal_output(stats) && has_unaligned_rows(stats, &run, run_bytes);
    return (ce_method){
        .solver = &solver,
        .is_copy = true,
        .packs[CE_D] = joins_rows && run_bytes < CE_MIN_COMBINED_BYTES,
        .combines_writes = joins_rows && run_bytes >= CE_MIN_COMBINED_BYTES,
        .prefetches = ce_exceeds_llc(stats, CE_A) || ce_exceeds_llc(stats, CE_D),
        .ns = stats->total_footprint * (tc_get_machine()->l2_byte_ns +
                                        ce_get_byte_cycles(stats->total_footprint) * tc_get_machine()->cycle_ns),
    };
}
