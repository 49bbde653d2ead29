/* A planned step of a contraction, which the planner in pair/ produces and this directory executes.
 *
 * Every axis is partitioned into blocks. For each block, the operands that the kernel cannot use in place are
 * packed: copied to a buffer that stays in cache, in the layout that the kernel requires. So no tensor is ever
 * transposed as a whole. A step holds only these decisions; its scatter tables cover one block and are built during
 * execution. The blocks of k are fixed, and only the others shrink for more threads, so the budget never changes
 * the arithmetic. */
#ifndef CE_STEP_H
#define CE_STEP_H

#include "strided/nest.h"

/* The categories that ce_step_info.route reports. */
typedef enum ce_route {
    CE_ROUTE_COPY,
    CE_ROUTE_ELEMENTWISE,
    CE_ROUTE_DIRECT,
    CE_ROUTE_SKINNY,
    CE_ROUTE_PACKED,
    CE_ROUTE_LANES,
    CE_ROUTE_DOT,
} ce_route;

/* How a step is computed. */
typedef struct ce_method {
    const struct ce_solver *solver; /* only the planner uses it */
    bool is_copy;
    ce_kernel kernel; /* unused for a copy */
    ce_dim vector_dim;
    bool swaps_inputs; /* A and B of the nest are exchanged, and m and n; all other fields describe the result */
    bool packs[CE_OPERAND_COUNT];
    bool prefetches;      /* in software, for the operands that exceed L2 */
    bool prefers_runs;    /* blocks get long contiguous runs before reuse */
    bool combines_writes; /* of a copy; see write_combiner.h */
    double ns;            /* the estimate for one thread */
} ce_method;

typedef struct ce_loop {
    int64_t extent;
    int64_t block_size;
    int64_t stride[CE_OPERAND_COUNT]; /* in elements */
    uint8_t dim;
    uint8_t block_multiple; /* block_size is a multiple of this power of two, or the extent */
    uint8_t block_order;    /* loops[i].block_order is the index of the loop whose blocks advance i-th fastest */
} ce_loop;

typedef struct ce_step {
    const ce_kernels *kernels;
    tc_dtype dtype;
    int element_bytes;
    ce_method method;
    ce_route route;
    bool is_unary;
    bool has_sequential_k; /* as in ce_nest */
    bool conjugate[2];
    bool prefetches[CE_OPERAND_COUNT]; /* the operand's next block is prefetched in software */
    bool exceeds_llc[CE_OPERAND_COUNT];
    bool has_nontemporal_output;
    int rank;
    ce_loop *loops; /* sorted by dimension, and within one in the order of its table, fastest first */
    int first_loop[CE_DIM_COUNT + 1]; /* of each dimension */
    int run_loop_count;               /* how many of the first loops of method.vector_dim form a contiguous run */
    int long_loop;                    /* of CE_KERNEL_SHUFFLE */
    int64_t size[CE_DIM_COUNT];
    int64_t k_splits;     /* above 1, D is that many dense tensors, each the sum over a range of the blocks of k */
    size_t scratch_bytes; /* per thread */
} ce_step;

typedef struct ce_operands {
    const void *a;
    const void *b;
    void *d;
    const void *alpha; /* one element, or NULL for 1 */
    bool accumulates;
} ce_operands;

/* Returns the elements of an operand, given the size of each dimension. */
static inline int64_t ce_count_elements(const int64_t *size, int operand) {
    int64_t elements = 1;
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        if (ce_operand_has_dim(operand, dim)) {
            elements *= size[dim];
        }
    }
    return elements;
}

static inline int64_t ce_count_working_set(const int64_t *size) {
    return ce_count_elements(size, CE_A) + ce_count_elements(size, CE_B) + ce_count_elements(size, CE_D);
}

static inline int64_t ce_step_count_elements(const ce_step *step, int operand) {
    return ce_count_elements(step->size, operand);
}

static inline double ce_step_count_muladds(const ce_step *step) {
    if (step->is_unary && step->size[CE_DIM_K] == 1) {
        return 0;
    }
    return (double)(ce_step_count_elements(step, CE_D) * step->size[CE_DIM_K]);
}

/* Returns whether kernels that follow the operand's runs prefetch them, since its next block is not prefetched. */
static inline bool ce_step_prefetches_ahead(const ce_step *step, int operand) {
    return step->exceeds_llc[operand] && !step->prefetches[operand];
}

static inline bool ce_step_is_copy(const ce_step *step) { return step->method.is_copy; }

/* Returns whether an input is reused too little for its traffic to be negligible beside the arithmetic. */
static inline bool ce_step_has_low_reuse(const ce_step *step) {
    enum { MAX_LOW_REUSE = 256 };
    return ce_min(step->size[CE_DIM_M], step->size[CE_DIM_N]) <= MAX_LOW_REUSE;
}

/* Returns the elements of an operand that are contiguous in a full block. */
static inline int64_t ce_get_block_run(const ce_step *step, int operand) {
    int64_t run = 1;
    for (int i = 0; i < step->rank; i++) {
        if (step->loops[i].stride[operand] == run && step->loops[i].block_size > 1) {
            run *= step->loops[i].block_size;
            i = -1;
        }
    }
    return run;
}

static inline void ce_step_get_block_sizes(const ce_step *step, int64_t *block_sizes) {
    for (int i = 0; i < step->rank; i++) {
        block_sizes[i] = step->loops[i].block_size;
    }
}

#endif
