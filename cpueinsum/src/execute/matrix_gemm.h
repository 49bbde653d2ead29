/* A serial product of column-major or row-major matrices that needs no plan. Planning takes half a microsecond for
 * a small product, and a few percent of a factorization's time for its mid-sized ones. */
#ifndef CE_MATRIX_GEMM_H
#define CE_MATRIX_GEMM_H

#include "step.h"

typedef struct ce_matrix_gemm {
    const ce_kernels *kernels;
    tc_dtype dtype;
    bool swaps_inputs; /* the next two fields describe the result of that */
    bool conjugate[2];
    ce_axis axes[CE_DIM_COUNT];
} ce_matrix_gemm;

/* Initializes *gemm for axes[dim] and conjugate[input], transposed if that makes m contiguous in D. Returns whether
 * ce_matrix_gemm_run can compute it: m is contiguous in A too, and k is one block. */
bool ce_matrix_gemm_init(ce_matrix_gemm *gemm, const ce_kernels *kernels, tc_dtype dtype, const ce_axis *axes,
                         const bool *conjugate);

/* Returns the scratch that ce_matrix_gemm_run needs for this product, or for any range of its columns. */
size_t ce_matrix_gemm_scratch_bytes(const ce_matrix_gemm *gemm);

/* Returns a bound on that for all products whose operands have at most operand_bytes each. */
size_t ce_matrix_gemm_max_scratch_bytes(const ce_kernels *kernels, size_t operand_bytes);

/* Computes the product on the calling thread. It returns early once `cancellation`, which may be NULL, is set. */
void ce_matrix_gemm_run(const ce_matrix_gemm *gemm, const ce_operands *operands, void *scratch,
                        const tc_cancellation *cancellation);

#endif
