/* The direct route without the cost model, for one small matrix product whose columns the threads share. Planning
 * takes half a microsecond, which is a quarter of a product of order 64. */
#ifndef CE_SMALL_GEMM_H
#define CE_SMALL_GEMM_H

#include "execute/matrix_gemm.h"

/* Returns whether this route applies. That depends only on the extents and strides. */
bool ce_is_small_gemm(const ce_matrix_gemm *gemm);

/* Runs the product, and sets exec->decision. `scratch` has ce_matrix_gemm_scratch_bytes per thread. */
void ce_small_gemm_run(const ce_matrix_gemm *gemm, const ce_operands *operands, void *scratch, tc_exec *exec);

#endif
