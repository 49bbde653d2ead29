/* The cost model. A method's cost is a count of events, such as multiply-adds, register tiles, copied runs and
 * bytes from each cache level. Each kind of event has a weight, which tests/bench/fit_costs.py fits to measured
 * times. Kernels overlap the traffic of their operands, and everything else is serial:
 *
 *     time = serial + hypot(kernel, traffic) */
#ifndef CE_COST_MODEL_H
#define CE_COST_MODEL_H

#include "execute/step.h"
#include "problem.h"

enum {
    CE_FMA_UNITS = 2,
    CE_MAX_UNPACKED_A_BYTES = 96 << 10, /* up to which A is as fast in place as packed */
};

/* X(name, term of the time, weight in cycles). Traffic is counted in the cycles that tc_machine gives for its
 * bytes, so its weights are relative to a sequential loop. A run is counted as the geometric mean of its traffic
 * and that of one cache line. */
#define CE_FOR_EACH_EVENT(X)                                                                                       \
    X(OUTER_CYCLE, KERNEL, 1.12) /* at the peak of the FMA or load units */                                        \
    X(LANES_CYCLE, KERNEL, 1.11)                                                                                   \
    X(DOT_CYCLE, KERNEL, 1.67)                                                                                     \
    X(OUTER_TILE, KERNEL, 11.4)                                                                                    \
    X(VECTOR_B_TILE, KERNEL, 32.2)                                                                                 \
    X(ACCUMULATOR, KERNEL, 1.8)                                                                                    \
    X(LANE_SUM, KERNEL, 3.36)                                                                                      \
    X(PARTIAL_TILE, KERNEL, 40.8) /* a tile with masked vectors */                                                 \
    X(MASKED_LOAD, KERNEL, 0.746)                                                                                  \
    X(UNALIGNED_LOAD, KERNEL, 0.532)                                                                               \
    X(CONFLICT_LOAD, KERNEL, 0.414) /* a line that the other lines of its tile evict from L1 */                    \
    X(CONFLICT_STORE, KERNEL, 3.85)                                                                                \
    X(STRIDED_LOAD, KERNEL, 0.8) /* a line of a tile with many runs, in an input that exceeds L2 */                \
    X(STREAM_PRODUCT, KERNEL, 0.424)                                                                               \
    X(STREAM_STORE, KERNEL, 0.849)                                                                                 \
    X(STREAM_PASS, KERNEL, 12)                                                                                     \
    X(STREAM_RUN, KERNEL, 34.6)                                                                                    \
    X(STREAM_REREAD, KERNEL, 0.889) /* a line of an input that is read again from L2 */                            \
    X(STREAM_DOT_VECTOR, KERNEL, 0.752)                                                                            \
    X(STREAM_DOT_RUN, KERNEL, 14.7)                                                                                \
    X(SHUFFLE_PERMUTATION, KERNEL, 1.71)                                                                           \
    X(SHUFFLE_PRODUCT, KERNEL, 2.13)                                                                               \
    X(SHUFFLE_STORE, KERNEL, 3.96)                                                                                 \
    X(READ, TRAFFIC, 0.592)                                                                                        \
    X(WRITE, TRAFFIC, 0.622)                                                                                       \
    X(TILE_WRITE, TRAFFIC, 0.846) /* in addition, since tiles do not write in address order */                     \
    X(RUN, TRAFFIC, 2.82)                                                                                          \
    X(CROSSWISE_READ, TRAFFIC, 1.28) /* in more concurrent runs than the hardware prefetches */                    \
    X(CROSSWISE_WRITE, TRAFFIC, 2.13)                                                                              \
    X(PREFETCHED, TRAFFIC, 0.279)                                                                                  \
    X(PREFETCHED_RUN, TRAFFIC, 1.99)                                                                               \
    X(L2_TRAFFIC, TRAFFIC, 0.223) /* all other traffic is beyond L2 */                                             \
    X(STEP, SERIAL, 230)                                                                                           \
    X(BLOCK, SERIAL, 206)                                                                                          \
    X(TABLE_ENTRY, SERIAL, 8.12)                                                                                   \
    X(PATTERN_ELEMENT, SERIAL, 28.5)                                                                               \
    X(COPY_PLAN, SERIAL, 1020)                                                                                     \
    X(COPIED_VECTOR, SERIAL, 6.79)                                                                                 \
    X(COPIED_ELEMENT, SERIAL, 4.27)                                                                                \
    X(TRANSPOSED_VECTOR, SERIAL, 5.87)                                                                             \
    X(PACKED_READ, SERIAL, 0.565)                                                                                  \
    X(PACKED_WRITE, SERIAL, 1.32)                                                                                  \
    X(UNPACKING, SERIAL, 0.7) /* the same for prefetched lines */                                                  \
    X(PACKED_RUN, SERIAL, 1.95)                                                                                    \
    X(PREFETCH, SERIAL, 4.73) /* the instructions that prefetch a line */

#define CE_NAME_EVENT(name, term, weight) CE_EVENT_##name,
typedef enum ce_event { CE_FOR_EACH_EVENT(CE_NAME_EVENT) CE_EVENT_COUNT } ce_event;

typedef enum ce_term_of_time {
    CE_TIME_KERNEL,
    CE_TIME_TRAFFIC,
    CE_TIME_SERIAL,
    CE_TIME_TERM_COUNT
} ce_term_of_time;

/* Zero-initialize it. */
typedef struct ce_cost {
    double cycles[CE_TIME_TERM_COUNT];
    double *event_counts; /* NULL, or CE_EVENT_COUNT sums to which the events are added too */
} ce_cost;

#define CE_DESCRIBE_EVENT(name, term, weight) {CE_TIME_##term, weight},
static inline void ce_add_events(ce_cost *cost, ce_event event, double count) {
    static const struct {
        ce_term_of_time term;
        double weight;
    } events[] = {CE_FOR_EACH_EVENT(CE_DESCRIBE_EVENT)};
    cost->cycles[events[event].term] += count * events[event].weight;
    if (cost->event_counts) {
        cost->event_counts[event] += count;
    }
}

/* The blocks of a step, all of which are assumed to have the shape of `stats`. Before blocks are chosen, the whole
 * problem is one block. */
typedef struct ce_block_model {
    const ce_pair_stats *problem;
    const ce_pair_stats *stats;
    const ce_method *method;
    double block_count;
    double copy_count[CE_OPERAND_COUNT];  /* the blocks that are packed or unpacked */
    double byte_cycles[CE_OPERAND_COUNT]; /* from beyond L2, summed over all passes through the operand */
    /* A tile of the kernel covers this much of each dimension. The solver's estimate_cost can set them. */
    double tile_size[CE_DIM_COUNT];
    double tile_count; /* in all blocks, or 0 if the kernel has no tiles */
} ce_block_model;

/* Returns the mask of the operands that have the vector dimension and are not packed. */
static inline unsigned ce_get_in_place_operands(const ce_method *method) {
    unsigned in_place = 0;
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        in_place |= (unsigned)(ce_operand_has_dim(operand, method->vector_dim) && !method->packs[operand])
                    << operand;
    }
    return in_place;
}

/* Returns the length of the contiguous run that the vectors of a block cover. */
static inline int64_t ce_get_vector_run(const ce_block_model *model) {
    return ce_find_common_run(model->stats, model->method->vector_dim, ce_get_in_place_operands(model->method),
                              NULL);
}

/* Counts the events of CE_KERNEL_OUTER, CE_KERNEL_LANES or CE_KERNEL_DOT with operands in L1, and with at most `kc`
 * entries of k in a tile. */
void ce_count_tile_events(ce_block_model *model, int64_t kc, ce_cost *cost);

/* Counts the instructions that pack or unpack an operand. */
void ce_count_packing_events(const ce_block_model *model, int operand, ce_cost *cost);

/* Returns the cycles per byte that a working set of this size takes to arrive from beyond L2. */
double ce_get_byte_cycles(double working_set_bytes);

/* Sets copy_count and byte_cycles for the blocks and the block order of `step`. */
void ce_count_block_passes(ce_block_model *model, const ce_step *step);

/* Counts the traffic of an operand. */
void ce_count_traffic_events(const ce_block_model *model, int operand, ce_cost *cost);

#endif
