/* The traffic between L1 and L2 follows from the lines of a tile, and that beyond L2 from the contiguous runs of a
 * block and from the reuse distances in the loops over blocks. */
#include <math.h>

#include "execute/prefetch.h"
#include "solvers/solvers.h"

/* A resource of this capacity starts to miss at half of it, and always misses at twice of it. */
static double get_miss_rate(double demand, int64_t capacity) {
    return ce_min_real(ce_max_real((2 * demand / (double)capacity - 1) / 3, 0), 1);
}

double ce_get_byte_cycles(double working_set_bytes) {
    const tc_machine *machine = tc_get_machine();
    double ns = get_miss_rate(working_set_bytes, machine->l2_bytes) * machine->llc_byte_ns +
                get_miss_rate(working_set_bytes, machine->uncached_bytes) *
                    (machine->memory_byte_ns - machine->llc_byte_ns);
    return ns / machine->cycle_ns;
}

/* Each further iteration of a loop that an operand lacks reads it again, after the working set of the inner loops.
 */
void ce_count_block_passes(ce_block_model *model, const ce_step *step) {
    int64_t size[CE_DIM_COUNT]; /* that the loops so far cover */
    memcpy(size, model->stats->size, sizeof size);
    const double first_pass_cycles = model->byte_cycles[CE_A];
    for (int level = 0; level < CE_LEVEL_COUNT; level++) {
        for (int position = 0; position < step->rank; position++) {
            const ce_loop *loop = &step->loops[step->loops[position].block_order];
            if (ce_get_loop_level(step, loop->dim) != level) {
                continue;
            }
            double count = (double)loop->extent / (double)loop->block_size;
            double byte_cycles = ce_get_byte_cycles((double)ce_count_working_set(size) * step->element_bytes);
            for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
                if (ce_operand_has_dim(operand, loop->dim)) {
                    model->copy_count[operand] *= count;
                } else if (model->copy_count[operand] > 1 || !step->method.packs[operand]) {
                    model->copy_count[operand] *= ce_ceil(count);
                    double reread_cycles = model->byte_cycles[operand] - first_pass_cycles + byte_cycles;
                    model->byte_cycles[operand] += (ce_ceil(count) - 1) * reread_cycles;
                }
            }
            size[loop->dim] = size[loop->dim] / loop->block_size * loop->extent;
        }
    }
}

/* The memory that a tile accesses in one operand. */
typedef struct tile_footprint {
    double elements;
    double run_count;
    double lines_per_set; /* of those whose strides map them to few sets of L1 */
} tile_footprint;

/* A tile covers the first axes of each dimension. A buffer, and a layout that is still free, are dense. */
static tile_footprint measure_tile(const ce_block_model *model, int operand) {
    enum { MAX_CONFLICT_SETS = 8 };
    const ce_pair_stats *stats = model->stats;
    const int64_t way_bytes = 2 * ce_get_set_conflict_bytes();
    double remaining[CE_DIM_COUNT];
    memcpy(remaining, model->tile_size, sizeof remaining);
    double extents[CE_MAX_AXES];
    double elements = 1;
    double conflicting_lines = 1;
    int64_t conflict_bytes = way_bytes;
    for (int i = 0; i < stats->nest->rank; i++) {
        const ce_axis *axis = &stats->nest->axes[i];
        extents[i] = ce_min_real(remaining[ce_classify_axis(axis)], (double)axis->extent);
        remaining[ce_classify_axis(axis)] /= extents[i];
        elements *= axis->stride[operand] ? extents[i] : 1;
        int64_t alignment = (axis->stride[operand] & -axis->stride[operand]) * stats->element_bytes;
        if (alignment >= way_bytes / MAX_CONFLICT_SETS && extents[i] > 1) {
            conflicting_lines *= extents[i];
            conflict_bytes = ce_min(conflict_bytes, alignment);
        }
    }
    if (model->method->packs[operand] || ce_has_free_layout(stats, operand)) {
        return (tile_footprint){.elements = elements};
    }
    double run = 1;
    for (int i = 0; i < stats->contiguous_axes[operand].count; i++) {
        int axis = stats->contiguous_axes[operand].axes[i];
        run *= run >= (double)stats->nest->axes[axis].stride[operand] ? extents[axis] : 1;
    }
    return (tile_footprint){.elements = elements,
                            .run_count = elements / run,
                            .lines_per_set = conflicting_lines * (double)conflict_bytes / (double)way_bytes};
}

/* Counts the lines that the tiles miss in L1, and returns the runs of a tile. */
static double count_l1_misses(const ce_block_model *model, int operand, ce_cost *cost) {
    const ce_pair_stats *stats = model->stats;
    const tc_machine *machine = tc_get_machine();
    const tile_footprint tile = measure_tile(model, operand);
    double lines =
        model->tile_count * ce_max_real(tile.elements * stats->element_bytes / CE_LINE_BYTES, tile.run_count);
    ce_add_events(cost, operand == CE_D ? CE_EVENT_CONFLICT_STORE : CE_EVENT_CONFLICT_LOAD,
                  lines * get_miss_rate(tile.lines_per_set, machine->l1_ways));
    if (operand != CE_D && tile.run_count > (double)machine->prefetch_streams) {
        ce_add_events(cost, CE_EVENT_STRIDED_LOAD,
                      lines *
                          get_miss_rate(ce_get_operand_bytes(model->problem, operand), ce_get_l2_block_bytes()));
    }
    return tile.run_count;
}

void ce_count_traffic_events(const ce_block_model *model, int operand, ce_cost *cost) {
    const tc_machine *machine = tc_get_machine();
    const ce_method *method = model->method;
    const bool is_output = operand == CE_D;
    const double bytes = ce_get_operand_bytes(model->problem, operand);
    const double cycles = bytes * model->byte_cycles[operand];
    /* The hardware prefetcher speeds up gradually along a run. */
    const double run_bytes = (double)model->stats->contiguous_run[operand] * model->stats->element_bytes;
    const double run_cycles = cycles * sqrt(CE_LINE_BYTES / run_bytes);
    const double run_count = model->tile_count > 0 ? count_l1_misses(model, operand, cost) : 0;
    ce_add_events(cost, CE_EVENT_L2_TRAFFIC, bytes * machine->l2_byte_ns / machine->cycle_ns);
    bool is_block_too_large = model->stats != model->problem &&
                              ce_get_operand_bytes(model->stats, operand) > (double)ce_get_max_prefetched_bytes();
    bool prefetches_tiles = is_output && method->kernel == CE_KERNEL_OUTER && !method->packs[CE_D] &&
                            model->stats->size[CE_DIM_K] >= CE_MIN_K_TO_PREFETCH_D;
    if (ce_uses_software_prefetch(model->problem, method, operand) && (!is_block_too_large || prefetches_tiles)) {
        ce_add_events(cost, CE_EVENT_PREFETCH, bytes / CE_LINE_BYTES);
        ce_add_events(cost, is_output && method->packs[CE_D] ? CE_EVENT_UNPACKING : CE_EVENT_PREFETCHED, cycles);
        ce_add_events(cost, CE_EVENT_PREFETCHED_RUN, run_cycles);
    } else if (method->packs[operand]) {
        ce_add_events(cost, is_output ? CE_EVENT_PACKED_WRITE : CE_EVENT_PACKED_READ, cycles);
        ce_add_events(cost, CE_EVENT_PACKED_RUN, run_cycles);
    } else {
        ce_add_events(cost, is_output ? CE_EVENT_WRITE : CE_EVENT_READ, cycles);
        ce_add_events(cost, CE_EVENT_TILE_WRITE, is_output && !method->solver->follows_runs ? cycles : 0);
        ce_add_events(cost, CE_EVENT_RUN, run_cycles);
        ce_add_events(cost, is_output ? CE_EVENT_CROSSWISE_WRITE : CE_EVENT_CROSSWISE_READ,
                      cycles * ce_min_real(1, run_count / (double)(2 * machine->prefetch_streams)));
    }
}
