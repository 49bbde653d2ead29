/* One pass along a long axis, for operands that interleave it with short axes. The kernel loads and stores full
 * vectors and permutes their lanes in registers, so nothing is packed and every operand is accessed sequentially.
 */
#include "execute/shuffle_pattern.h"
#include "solvers.h"

enum {
    MIN_LONG_EXTENT = 256,
    MAX_REUSING_TILE_SIZE = 32, /* up to which a tile takes further axes, so that an input is read once */
    BLOCK_MULTIPLE = CE_MAX_SHUFFLE_TILE_SIZE, /* whole tiles of the long loop, and never a part of a short one */
};

typedef struct shuffle_tile {
    int long_axis;
    uint64_t short_axes;
    int64_t size[CE_DIM_COUNT]; /* of short_axes */
} shuffle_tile;

/* Returns the product of the extents of the short axes. */
static int64_t count_indices(const shuffle_tile *tile) {
    return ce_count_elements(tile->size, CE_D) * tile->size[CE_DIM_K];
}

/* A row is the part of an operand at one index of the long axis. */
static bool is_in_row(const ce_axis *axis, const ce_axis *long_axis, int operand) {
    return axis->stride[operand] > 0 && axis->stride[operand] < long_axis->stride[operand];
}

/* Axes of k count as shortest. Strides break ties, so that the choice does not depend on the order of the axes. */
static bool is_longer(const ce_axis *x, const ce_axis *y) {
    if (x->stride[CE_D] == 0 || y->stride[CE_D] == 0) {
        return x->stride[CE_D] != 0;
    }
    return x->extent != y->extent ? x->extent > y->extent : x->stride[CE_D] < y->stride[CE_D];
}

/* A tile has k and the axes within the rows of the longest axis of D. D must not be a scalar. */
static shuffle_tile find_tile(const ce_axis *axes, int rank) {
    const ce_axis *long_axis = axes;
    for (const ce_axis *axis = axes; axis < axes + rank; axis++) {
        long_axis = is_longer(axis, long_axis) ? axis : long_axis;
    }
    shuffle_tile tile = {.long_axis = (int)(long_axis - axes), .size = {1, 1, 1, 1}};
    for (int i = 0; i < rank; i++) {
        if (axes[i].stride[CE_D] == 0 || is_in_row(&axes[i], long_axis, CE_A) ||
            is_in_row(&axes[i], long_axis, CE_B) || is_in_row(&axes[i], long_axis, CE_D)) {
            tile.short_axes |= (uint64_t)1 << i;
            tile.size[ce_classify_axis(&axes[i])] *= axes[i].extent;
        }
    }
    for (int i = 0; i < rank; i++) {
        bool reuses_input = (long_axis->stride[CE_A] && !axes[i].stride[CE_A]) ||
                            (long_axis->stride[CE_B] && !axes[i].stride[CE_B]);
        if (reuses_input && !(tile.short_axes >> i & 1) &&
            count_indices(&tile) * axes[i].extent <= MAX_REUSING_TILE_SIZE) {
            tile.short_axes |= (uint64_t)1 << i;
            tile.size[ce_classify_axis(&axes[i])] *= axes[i].extent;
        }
    }
    return tile;
}

/* Each operand with the long axis must be contiguous up to it. Each of its rows is a stream to prefetch. */
static bool is_applicable(const ce_pair_stats *stats) {
    if (!stats->kernels->has_shuffle || stats->size[CE_DIM_K] > CE_MAX_SHUFFLE_TILE_SIZE || stats->free_layouts ||
        stats->elements[CE_D] < MIN_LONG_EXTENT) {
        return false;
    }
    const shuffle_tile tile = find_tile(stats->nest->axes, stats->nest->rank);
    const ce_axis *long_axis = &stats->nest->axes[tile.long_axis];
    int64_t row_count = 0;
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        int64_t row_length = 1;
        for (int i = 0; i < stats->nest->rank; i++) {
            row_length *= is_in_row(&stats->nest->axes[i], long_axis, operand) ? stats->nest->axes[i].extent : 1;
        }
        const ce_axis_list *contiguous = &stats->contiguous_axes[operand];
        if (long_axis->stride[operand] != 0 &&
            (row_length != long_axis->stride[operand] ||
             !memchr(contiguous->axes, tile.long_axis, (size_t)contiguous->count))) {
            return false;
        }
        row_count += long_axis->stride[operand] != 0 ? ce_count_elements(tile.size, operand) / row_length : 0;
    }
    bool is_interleaved =
        ce_max(ce_max(long_axis->stride[CE_A], long_axis->stride[CE_B]), long_axis->stride[CE_D]) > 1;
    return is_interleaved && row_count <= 2 * tc_get_machine()->prefetch_streams &&
           long_axis->extent >= MIN_LONG_EXTENT && count_indices(&tile) <= CE_MAX_SHUFFLE_TILE_SIZE;
}

/* Returns the mean number of an input's vectors from which a vector of D gathers a factor. */
static double count_factor_vectors(const ce_pair_stats *stats, const ce_axis *long_axis, int operand) {
    double row_count = 1;
    for (const ce_axis *axis = stats->nest->axes; axis < stats->nest->axes + stats->nest->rank; axis++) {
        if (is_in_row(axis, long_axis, CE_D) && axis->stride[operand] != 0 &&
            !is_in_row(axis, long_axis, operand)) {
            row_count *= ce_min_real((double)axis->extent,
                                     ce_max_real(1, (double)stats->lanes / (double)axis->stride[CE_D]));
        }
    }
    double vectors_per_row =
        (double)long_axis->stride[operand] / (double)ce_min(long_axis->stride[CE_D], stats->lanes);
    return ce_min_real((double)stats->lanes, row_count * ce_ceil(vectors_per_row));
}

static void estimate_cost(ce_block_model *model, ce_cost *cost) {
    const ce_pair_stats *stats = model->problem;
    const shuffle_tile tile = find_tile(stats->nest->axes, stats->nest->rank);
    const ce_axis *long_axis = &stats->nest->axes[tile.long_axis];
    const double vector_count = stats->elements[CE_D] / (double)stats->lanes;
    const double product_count = vector_count * (double)stats->size[CE_DIM_K];
    const int64_t tile_length = ce_get_shuffle_tile_length(long_axis->stride, stats->lanes);
    const double pattern_size = (double)(count_indices(&tile) * tile_length);
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        model->tile_size[dim] =
            (double)(tile.size[dim] *
                     (dim == ce_classify_axis(long_axis) ? CE_SHUFFLE_GROUP_SIZE * tile_length : 1));
    }
    model->tile_count = product_count * (double)stats->lanes / pattern_size / CE_SHUFFLE_GROUP_SIZE;
    /* The factors of an input without the long axis are listed again in each pass along it. */
    const double pass_count =
        product_count * (double)stats->lanes / (double)(count_indices(&tile) * long_axis->extent);
    for (int operand = CE_A; operand <= CE_B; operand++) {
        ce_add_events(cost, CE_EVENT_SHUFFLE_PERMUTATION,
                      product_count * count_factor_vectors(stats, long_axis, operand));
        ce_add_events(cost, CE_EVENT_PATTERN_ELEMENT,
                      pattern_size * (long_axis->stride[operand] != 0 ? 1 : pass_count));
    }
    ce_add_events(cost, CE_EVENT_SHUFFLE_PRODUCT, product_count * stats->parts);
    ce_add_events(cost, CE_EVENT_SHUFFLE_STORE, vector_count);
}

static void choose_blocks(ce_step *step) {
    ce_axis axes[CE_MAX_AXES] = {0};
    for (int i = 0; i < step->rank; i++) {
        axes[i].extent = step->loops[i].extent;
        memcpy(axes[i].stride, step->loops[i].stride, sizeof axes[i].stride);
    }
    const shuffle_tile tile = find_tile(axes, step->rank);
    int next_position = 1;
    for (int i = 0; i < step->rank; i++) {
        ce_loop *loop = &step->loops[i];
        bool is_short = tile.short_axes >> i & 1;
        loop->block_size = is_short ? loop->extent : 1;
        loop->block_multiple = is_short || i == tile.long_axis ? BLOCK_MULTIPLE : 1;
        step->loops[i == tile.long_axis ? 0 : next_position++].block_order = (uint8_t)i;
    }
    ce_loop *long_loop = &step->loops[tile.long_axis];
    int64_t length =
        ce_max(MIN_LONG_EXTENT, ce_round_up(ce_get_l2_elements(step) / count_indices(&tile), BLOCK_MULTIPLE));
    long_loop->block_size = ce_min(long_loop->extent, length);
    step->long_loop = tile.long_axis;
}

const ce_solver ce_shuffle_solver = {
    .name = "shuffle",
    .kernel = CE_KERNEL_SHUFFLE,
    .vector_dim = CE_DIM_M,
    .is_symmetric = true,
    .follows_runs = true,
    .is_applicable = is_applicable,
    .estimate_cost = estimate_cost,
    .choose_blocks = choose_blocks,
};
