/* Plans a pair as one step, or as the two steps of split-K. */
#include "execute/partition.h"
#include "pair.h"
#include "plan_step.h"
#include "solvers/solvers.h"

enum {
    MAX_K_SPLITS = 64,
    MAX_PARTIAL_BYTES = 4 << 20,
    MIN_SPLIT_NS = 4000, /* amortizes a task */
    MIN_SPLIT_K = 256,   /* amortizes adding the partial sums */
    /* Balancing shorter splits would cost more, through shorter blocks of k, than it can save. */
    MIN_BALANCED_SPLIT_NS = 20000,
};

static int64_t choose_k_splits(const ce_step *step) {
    double output_bytes = (double)ce_step_count_elements(step, CE_D) * step->element_bytes;
    int64_t min_k = ce_max(MIN_SPLIT_K, ce_max(step->size[CE_DIM_M], step->size[CE_DIM_N]));
    int64_t splits = 1;
    for (int64_t next = 2; next <= MAX_K_SPLITS; next *= 2) {
        if (next * min_k > step->size[CE_DIM_K] || (double)next * MIN_SPLIT_NS > step->method.ns ||
            (double)next * output_bytes > MAX_PARTIAL_BYTES) {
            break;
        }
        splits = next;
    }
    return splits;
}

/* Shrinks the blocks of k so that they can be split max_splits times, and sets step->k_splits. */
static void split_k_blocks(ce_step *step, int64_t max_splits) {
    int64_t block_sizes[CE_MAX_AXES];
    ce_step_get_block_sizes(step, block_sizes);
    int64_t block_count = ce_partition_blocks(step, block_sizes, CE_DIM_BIT(CE_DIM_K), 1, 1).task_count;
    if (block_count < max_splits || step->method.ns > (double)max_splits * MIN_BALANCED_SPLIT_NS) {
        block_count = ce_partition_blocks(step, block_sizes, CE_DIM_BIT(CE_DIM_K), 1, max_splits).task_count;
    }
    step->k_splits = ce_min(max_splits, block_count);
    for (int i = 0; i < step->rank; i++) {
        step->loops[i].block_size = block_sizes[i];
    }
}

/* Redirects the nest's output to dense partial sums, and plans the step that adds them into D. */
static void plan_split_k(ce_pair_storage *storage, ce_nest *nest, int64_t max_splits) {
    ce_pair *pair = &storage->pair;
    ce_nest reduction;
    ce_nest_init(&reduction, nest->kernels, nest->dtype, true);
    reduction.footprint[CE_D] = nest->footprint[CE_D];
    nest->footprint[CE_D] = 0;
    int64_t elements = 1;
    for (ce_axis *axis = nest->axes; axis < nest->axes + nest->rank; axis++) {
        if (axis->stride[CE_D] != 0) {
            ce_nest_add(&reduction, axis->extent, elements, 0, axis->stride[CE_D]);
            axis->stride[CE_D] = elements;
            elements *= axis->extent;
        }
    }
    ce_plan_cheapest_step(&pair->main, storage->loops, nest);
    split_k_blocks(&pair->main, max_splits);
    pair->partial_bytes = tc_align((size_t)(pair->main.k_splits * elements * pair->main.element_bytes));

    ce_nest_add(&reduction, pair->main.k_splits, elements, 0, 0);
    ce_nest_merge(&reduction);
    ce_plan_cheapest_step(&pair->reduction, storage->loops + pair->main.rank, &reduction);
}

/* Merges the nest's axes, and initializes all of the pair except its main step. */
static ce_pair *init_pair(ce_pair_storage *storage, ce_nest *nest) {
    ce_pair *pair = &storage->pair;
    ce_nest_merge(nest);
    pair->reduction.rank = 0;
    pair->partial_bytes = 0;
    pair->is_gemm = !nest->is_unary;
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        pair->gemm[dim] = (ce_axis){.extent = 1};
    }
    for (int i = 0; i < nest->rank; i++) {
        ce_axis *gemm_axis = &pair->gemm[ce_classify_axis(&nest->axes[i])];
        pair->is_gemm &= gemm_axis->extent == 1;
        *gemm_axis = nest->axes[i];
    }
    return pair;
}

ce_pair *ce_pair_plan(ce_pair_storage *storage, ce_nest *nest) {
    ce_pair *pair = init_pair(storage, nest);
    ce_plan_cheapest_step(&pair->main, storage->loops, nest);
    int64_t k_splits = nest->has_sequential_k ? 1 : choose_k_splits(&pair->main);
    if (k_splits > 1) {
        plan_split_k(storage, nest, k_splits);
    }
    return pair;
}

ce_pair *ce_pair_plan_copy(ce_pair_storage *storage, ce_nest *nest) {
    ce_pair *pair = init_pair(storage, nest);
    ce_pair_stats stats;
    ce_compute_stats(&stats, nest, nest->kernels, 0);
    ce_plan_step(&pair->main, storage->loops, &stats, ce_get_copy_method(&stats));
    return pair;
}
