/* The solvers. Each is a kernel with a way of choosing its blocks. A method is a solver with an order of the inputs
 * and a set of packed operands. The statistics that a solver gets have its order of the inputs. */
#ifndef CE_SOLVERS_H
#define CE_SOLVERS_H

#include "pair/blocking.h"
#include "pair/cost_model.h"

typedef struct ce_solver {
    const char *name;
    ce_kernel kernel;
    ce_dim vector_dim;
    unsigned packable_operands; /* a mask */
    bool is_symmetric;          /* exchanging the inputs gives no other method */
    /* The kernel accesses a few contiguous runs from end to end, so prefetching is left to the hardware. */
    bool follows_runs;
    bool (*is_applicable)(const ce_pair_stats *stats);
    /* Counts the events of the kernel for operands in L1. The planner adds packing and traffic. */
    void (*estimate_cost)(ce_block_model *model, ce_cost *cost);
    /* Sets the block sizes and the block order of a step whose loops are built. */
    void (*choose_blocks)(ce_step *step);
} ce_solver;

enum {
    CE_INPUT_OPERANDS = CE_OPERAND_BIT(CE_A) | CE_OPERAND_BIT(CE_B),
    CE_ALL_OPERANDS = CE_INPUT_OPERANDS | CE_OPERAND_BIT(CE_D),
};

extern const ce_solver ce_outer_solver;
extern const ce_solver ce_lanes_solver;
extern const ce_solver ce_dot_solver;
extern const ce_solver ce_stream_rows_solver;
extern const ce_solver ce_stream_batch_solver;
extern const ce_solver ce_stream_dots_solver;
extern const ce_solver ce_shuffle_solver;

/* Returns whether the next block of an operand is prefetched in software. */
static inline bool ce_uses_software_prefetch(const ce_pair_stats *stats, const ce_method *method, int operand) {
    enum { MIN_BYTES = 8 << 10 }; /* a smaller operand does not justify a prefetch pattern */
    return method->prefetches && ce_get_operand_bytes(stats, operand) >= MIN_BYTES &&
           ce_get_footprint(stats, operand) > (double)ce_get_l2_block_bytes();
}

/* Returns the method of a copy. It is the only one, so it is not among the solvers of multiplications. */
ce_method ce_get_copy_method(const ce_pair_stats *stats);

/* Returns an upper bound on the scratch of any copy, or matrix product by ce_outer_solver, whose operands have at
 * most operand_bytes each. */
size_t ce_get_max_gemm_scratch_bytes(size_t operand_bytes);

#endif
