/* The serial GEMM and matrix copy without argument checks, which tlinalg calls from its inner loops. */
#include <cpueinsum/unchecked.h>

#include "execute/matrix_gemm.h"
#include "gemm_nest.h"
#include "pair/pair.h"
#include "pair/solvers/solvers.h"
#include "strided/block_copy.h"

static const ce_kernels *get_default_kernels(void) {
    tc_isa isa;
    return tc_isa_choose(TC_ISA_AUTO, &isa, NULL) == TC_OK ? ce_get_kernels(isa) : NULL;
}

size_t ce_unchecked_scratch_bytes(size_t bytes) {
    const ce_kernels *kernels = get_default_kernels();
    size_t planned_bytes = ce_get_max_gemm_scratch_bytes(bytes);
    size_t direct_bytes = ce_matrix_gemm_max_scratch_bytes(kernels, bytes);
    return planned_bytes > direct_bytes ? planned_bytes : direct_bytes;
}

/* The blocks of k depend only on k, and each block is accumulated sequentially. Hence the bits of an output element
 * do not depend on m or n. */
void ce_gemm_unchecked_until(const ce_gemm_args *args, void *scratch, const tc_cancellation *cancellation) {
    const ce_kernels *kernels = get_default_kernels();
    int64_t element_bytes = (int64_t)tc_dtype_size(args->dtype);
    int64_t max_block_k = kernels->kc_bytes / element_bytes;
    int64_t block_k = args->k <= max_block_k ? args->k : ce_ceil_div(args->k, ce_ceil_div(args->k, max_block_k));
    double alpha[2];
    if (args->alpha) {
        tc_scalar_store(args->dtype, *args->alpha, alpha);
    }
    const bool conjugate[] = {[CE_A] = args->conjugate_a, [CE_B] = args->conjugate_b};
    ce_axis axes[CE_DIM_COUNT];
    ce_get_gemm_axes(1, args, axes);
    for (int64_t k_begin = 0; k_begin < args->k && !tc_is_cancelled(cancellation); k_begin += block_k) {
        ce_operands operands = {
            .a = (const char *)args->a + k_begin * args->a_strides.column * element_bytes,
            .b = (const char *)args->b + k_begin * args->b_strides.row * element_bytes,
            .d = args->d,
            .alpha = args->alpha ? alpha : NULL,
            .accumulates = args->beta || k_begin > 0,
        };
        axes[CE_DIM_K].extent = ce_min(block_k, args->k - k_begin);
        ce_matrix_gemm gemm;
        if (ce_matrix_gemm_init(&gemm, kernels, args->dtype, axes, conjugate)) {
            ce_matrix_gemm_run(&gemm, &operands, scratch, cancellation);
            continue;
        }
        ce_nest nest;
        ce_pair_storage storage;
        ce_build_gemm_nest(&nest, kernels, args->dtype, axes, conjugate);
        nest.has_sequential_k = true;
        nest.is_single_use = true;
        ce_pair_run(ce_pair_plan(&storage, &nest), &operands, scratch, &(tc_exec){.cancellation = cancellation});
    }
}

void ce_gemm_unchecked(const ce_gemm_args *args, void *scratch) { ce_gemm_unchecked_until(args, scratch, NULL); }

void ce_copy_unchecked(tc_dtype dtype, int64_t rows, int64_t columns, const void *from, ce_strides from_strides,
                       void *to, ce_strides to_strides, void *scratch) {
    const ce_kernels *kernels = get_default_kernels();
    int64_t element_bytes = (int64_t)tc_dtype_size(dtype);
    if (rows <= CE_MAX_TABLE_LENGTH && columns <= CE_MAX_TABLE_LENGTH &&
        rows * columns * element_bytes <= CE_MAX_UNPACKED_A_BYTES) {
        ce_copy_plan *plan = scratch;
        ce_copy_plan_init(plan, false, false);
        ce_copy_plan_add_axis(plan, rows, from_strides.row * element_bytes, to_strides.row * element_bytes);
        ce_copy_plan_add_axis(plan, columns, from_strides.column * element_bytes,
                              to_strides.column * element_bytes);
        ce_copy_plan_prepare(plan, kernels, (size_t)element_bytes, rows * columns);
        ce_copy_plan_run(plan, from, to, &(ce_prefetch_queue){0});
        return;
    }
    ce_nest nest;
    ce_pair_storage storage;
    ce_nest_init(&nest, kernels, dtype, true);
    ce_nest_add(&nest, rows, from_strides.row, 0, to_strides.row);
    ce_nest_add(&nest, columns, from_strides.column, 0, to_strides.column);
    ce_pair_run(ce_pair_plan_copy(&storage, &nest), &(ce_operands){.a = from, .d = to}, scratch, &(tc_exec){0});
}
