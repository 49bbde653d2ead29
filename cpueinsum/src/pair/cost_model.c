/* Counts the instructions of register tiles and of packing. */
#include "cost_model.h"

#include "blocking.h"
#include "strided/block_copy.h"

/* Returns the mean size of the fewest tiles of at most max_size that cover `count` entries. */
static double get_mean_tile_size(double count, int64_t max_size) {
    return count <= (double)max_size ? count : count / ce_ceil(count / (double)max_size);
}

void ce_count_tile_events(ce_block_model *model, int64_t kc, ce_cost *cost) {
    enum {
        LOADS_PER_CYCLE = 2,
        FMA_LATENCY = 4,
        MAX_OVERLAPPING_K = 16, /* below this, the multiply-adds of consecutive tiles overlap */
    };
    static const ce_event cycle_events[] = {[CE_KERNEL_OUTER] = CE_EVENT_OUTER_CYCLE,
                                            [CE_KERNEL_LANES] = CE_EVENT_LANES_CYCLE,
                                            [CE_KERNEL_DOT] = CE_EVENT_DOT_CYCLE};
    const ce_pair_stats *stats = model->stats;
    const ce_kernel kernel = model->method->kernel;
    const ce_dim vector_dim = model->method->vector_dim;
    const int64_t run = ce_get_vector_run(model);
    const int64_t vectors_per_run = ce_ceil_div(run, stats->lanes);
    const double vector_length = (double)run / (double)vectors_per_run; /* the mean, in elements */
    double entries[CE_DIM_COUNT];                                       /* of the scatter tables */
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        entries[dim] = (double)(dim == vector_dim ? stats->size[dim] / run * vectors_per_run : stats->size[dim]);
        ce_add_events(cost, CE_EVENT_TABLE_ENTRY, ce_min_real(entries[dim], CE_MAX_TABLE_LENGTH));
    }
    const int registers = stats->kernels->registers;
    double mr = get_mean_tile_size(entries[CE_DIM_M], CE_TILE_MAX_MR(registers));
    double nr =
        get_mean_tile_size(entries[CE_DIM_N], CE_TILE_MAX_NR(registers, stats->parts, kernel, (int)ce_ceil(mr)));
    double iterations = model->block_count * entries[CE_DIM_BATCH] * entries[CE_DIM_M] * entries[CE_DIM_N] *
                        entries[CE_DIM_K] / (mr * nr);
    model->tile_size[CE_DIM_M] = mr;
    model->tile_size[CE_DIM_N] = nr;
    model->tile_size[CE_DIM_BATCH] = 1;
    model->tile_size[CE_DIM_K] = get_mean_tile_size(entries[CE_DIM_K], kc);
    model->tile_count = iterations / model->tile_size[CE_DIM_K];
    model->tile_size[vector_dim] *= vector_length;

    double fma_cycles = mr * nr * stats->parts / CE_FMA_UNITS;
    /* One more cycle loads the entry of k. */
    double load_cycles = (mr + nr * (kernel == CE_KERNEL_DOT ? 1 : stats->parts)) / LOADS_PER_CYCLE + 1;
    double latency = ce_min_real(entries[CE_DIM_K], MAX_OVERLAPPING_K) * FMA_LATENCY / MAX_OVERLAPPING_K;
    ce_add_events(cost, cycle_events[kernel],
                  iterations * ce_max_real(fma_cycles, ce_max_real(load_cycles, latency)));
    ce_add_events(cost, kernel == CE_KERNEL_DOT ? CE_EVENT_LANE_SUM : CE_EVENT_ACCUMULATOR,
                  model->tile_count * mr * nr);
    ce_add_events(cost, kernel == CE_KERNEL_OUTER ? CE_EVENT_OUTER_TILE : CE_EVENT_VECTOR_B_TILE,
                  model->tile_count);
    if (run < stats->lanes) {
        ce_add_events(cost, CE_EVENT_PARTIAL_TILE, model->tile_count);
        ce_add_events(cost, CE_EVENT_MASKED_LOAD, iterations * (kernel == CE_KERNEL_OUTER ? mr : mr + nr));
    }
    unsigned unaligned = ce_get_in_place_operands(model->method) & stats->unaligned_operands;
    double unaligned_loads =
        (unaligned & CE_OPERAND_BIT(CE_A) ? mr : 0) + (unaligned & CE_OPERAND_BIT(CE_B) ? nr : 0);
    /* The longer a vector is, the more often it spans two cache lines. */
    ce_add_events(cost, CE_EVENT_UNALIGNED_LOAD,
                  iterations * unaligned_loads * vector_length * stats->element_bytes / CE_LINE_BYTES);
}

/* Returns the units in the operand's contiguous run that precede the axes of the buffer's first vector. */
static int64_t count_transposed_columns(const ce_pair_stats *stats, ce_dim dim, int operand, unsigned leaders,
                                        int64_t unit) {
    const ce_axis_list *contiguous = &stats->contiguous_axes[operand];
    int64_t run = 1;
    for (int i = 0; i < contiguous->count; i++) {
        const ce_axis *axis = &stats->nest->axes[contiguous->axes[i]];
        if (run >= unit && ce_classify_axis(axis) == dim &&
            (!leaders || axis->stride[__builtin_ctz(leaders)] < stats->lanes)) {
            break;
        }
        run *= axis->extent;
    }
    return ce_max(1, run / unit);
}

/* This follows block_copy.c: runs that the tensor and the buffer share are copied, unless they are short enough to
 * be the units of a transposition. */
void ce_count_packing_events(const ce_block_model *model, int operand, ce_cost *cost) {
    const ce_pair_stats *stats = model->stats;
    const bool has_vectors = ce_operand_has_dim(operand, model->method->vector_dim);
    const ce_dim dim = has_vectors ? model->method->vector_dim : CE_DIM_K; /* with which the buffer starts */
    const unsigned in_place = has_vectors ? ce_get_in_place_operands(model->method) : 0;
    /* The buffer has the order of these operands. A packed one constrains it only if it has a run along `dim`. */
    unsigned leaders =
        in_place ? in_place : CE_OPERAND_BIT(ce_choose_lead_operand(model->problem, model->method, dim));
    if (!in_place && (leaders == CE_OPERAND_BIT(operand) || ce_find_common_run(stats, dim, leaders, NULL) == 1)) {
        leaders = 0;
    }
    const int64_t unit = ce_find_common_run(stats, dim, leaders | CE_OPERAND_BIT(operand), NULL);
    const double unit_count = model->copy_count[operand] * stats->elements[operand] / (double)unit;
    if (2 * unit <= stats->lanes && ce_is_power_of_two(unit)) {
        int64_t side = stats->lanes / unit;
        int64_t rows = ce_find_common_run(stats, dim, leaders, NULL) / unit;
        int64_t columns = count_transposed_columns(stats, dim, operand, leaders & ~stats->free_layouts, unit);
        if (ce_min(rows, side) * ce_min(columns, side) >= 2 * side) {
            double square_count = (double)ce_ceil_div(rows, side) * (double)ce_ceil_div(columns, side);
            ce_add_events(cost, CE_EVENT_TRANSPOSED_VECTOR,
                          unit_count / (double)rows / (double)columns * square_count * (double)side);
            return;
        }
    }
    ce_add_events(cost, CE_EVENT_COPIED_ELEMENT, unit_count);
    if (unit * stats->element_bytes > CE_LINE_BYTES / 2) {
        ce_add_events(cost, CE_EVENT_COPIED_VECTOR, unit_count * (double)ce_ceil_div(unit, stats->lanes));
    }
}
