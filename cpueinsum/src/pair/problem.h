/* The statistics of a nest from which the solvers estimate their costs. */
#ifndef CE_PROBLEM_H
#define CE_PROBLEM_H

#include "strided/nest.h"

typedef struct ce_axis_list {
    int count;
    uint8_t axes[CE_MAX_AXES];
} ce_axis_list;

typedef struct ce_pair_stats {
    const ce_nest *nest;
    const ce_kernels *kernels;
    unsigned free_layouts; /* operands whose layout is not chosen yet, and is assumed to suit any method */
    int element_bytes;
    int parts;     /* reals per element */
    int64_t lanes; /* elements per vector */
    int64_t size[CE_DIM_COUNT];
    double elements[CE_OPERAND_COUNT];
    double total_footprint;      /* the sum of ce_get_footprint */
    unsigned unaligned_operands; /* those with a stride outside the first axis that is not a multiple of a vector */
    ce_axis_list contiguous_axes[CE_OPERAND_COUNT]; /* of each operand, starting with stride 1 */
    int64_t contiguous_run[CE_OPERAND_COUNT];       /* the product of their extents */
} ce_pair_stats;

/* `stats` points to `nest` afterwards. free_layouts is a mask of operands. */
void ce_compute_stats(ce_pair_stats *stats, const ce_nest *nest, const ce_kernels *kernels, unsigned free_layouts);

/* Sets *swapped to the statistics of the nest with A and B exchanged, which it writes to *swapped_nest. */
void ce_swap_inputs(ce_pair_stats *swapped, ce_nest *swapped_nest, const ce_pair_stats *stats);

static inline bool ce_has_free_layout(const ce_pair_stats *stats, int operand) {
    return stats->free_layouts & CE_OPERAND_BIT(operand);
}

static inline double ce_get_operand_bytes(const ce_pair_stats *stats, int operand) {
    return stats->elements[operand] * stats->element_bytes;
}

/* Returns the bytes of an operand, or of the tensor that it is a slice of. */
static inline double ce_get_footprint(const ce_pair_stats *stats, int operand) {
    double bytes = ce_get_operand_bytes(stats, operand);
    return bytes > stats->nest->footprint[operand] ? bytes : stats->nest->footprint[operand];
}

/* Returns whether an operand comes from main memory. A quarter of tc_machine.uncached_bytes suffices if the three
 * together are well above it. */
static inline bool ce_exceeds_llc(const ce_pair_stats *stats, int operand) {
    enum { EVICTED_DIVISOR = 4 };
    double capacity = (double)tc_get_machine()->uncached_bytes;
    double footprint = ce_get_footprint(stats, operand);
    return footprint >= capacity ||
           (footprint >= capacity / EVICTED_DIVISOR && stats->total_footprint >= capacity + capacity / 2);
}

static inline bool ce_has_nontemporal_output(const ce_pair_stats *stats) {
    return ce_get_footprint(stats, CE_D) >= (double)tc_get_machine()->nontemporal_bytes;
}

/* Finds the axes of `dim` along which all operands in the mask are contiguous together, and returns the product of
 * their extents. If none of those operands has a layout, it returns the size of `dim` and an empty list. `run`
 * receives the axes unless it is NULL. */
int64_t ce_find_common_run(const ce_pair_stats *stats, ce_dim dim, unsigned operands, ce_axis_list *run);

#endif
