/* ce_unchecked_scratch_bytes is a bound over all shapes, which cannot be derived from any one plan. This compares
 * it with the scratch of the plans that ce_gemm_unchecked and ce_copy_unchecked make, on every usable ISA. */
#include "api/gemm_nest.h"
#include "execute/matrix_gemm.h"
#include "harness.h"
#include "pair/pair.h"
#include "pair/solvers/solvers.h"

/* Leading dimensions get a multiple of this padding, since conflicts in the cache make the planner pack. */
enum {
    PADDED_MULTIPLE = 1024,
    TRANSPOSITION_COUNT = 1 << CE_OPERAND_COUNT,
    LAYOUT_COUNT = 2 * TRANSPOSITION_COUNT
};

static const int64_t extents[] = {1, 2, 7, 33, 96, 257, 1500, 20000};

static ce_strides choose_strides(int64_t row_count, int64_t column_count, int layout, int operand) {
    int64_t multiple = layout < TRANSPOSITION_COUNT ? 1 : PADDED_MULTIPLE;
    if (layout & CE_OPERAND_BIT(operand)) {
        return (ce_strides){.row = ce_next_multiple(column_count, multiple), .column = 1};
    }
    return (ce_strides){.row = 1, .column = ce_next_multiple(row_count, multiple)};
}

static size_t measure_gemm_scratch(const ce_kernels *kernels, const ce_gemm_args *args) {
    ce_axis axes[CE_DIM_COUNT];
    ce_nest nest;
    ce_pair_storage storage;
    ce_get_gemm_axes(1, args, axes);
    ce_build_gemm_nest(&nest, kernels, args->dtype, axes, (const bool[]){false, false});
    nest.has_sequential_k = true;
    return ce_pair_scratch_bytes(ce_pair_plan(&storage, &nest), 1);
}

static size_t measure_direct_scratch(const ce_kernels *kernels, const ce_gemm_args *args) {
    ce_axis axes[CE_DIM_COUNT];
    ce_matrix_gemm gemm;
    ce_get_gemm_axes(1, args, axes);
    bool is_applicable = ce_matrix_gemm_init(&gemm, kernels, args->dtype, axes, (const bool[]){false, false});
    if (!is_applicable) {
        return 0;
    }
    size_t bytes = ce_matrix_gemm_scratch_bytes(&gemm);
    while (gemm.axes[CE_DIM_N].extent > 1) {
        gemm.axes[CE_DIM_N].extent /= 2;
        ck_assert_uint_le(ce_matrix_gemm_scratch_bytes(&gemm), bytes);
    }
    return bytes;
}

/* The copy is that of a matrix with D's shape, from the strides `source`. */
static size_t measure_copy_scratch(const ce_kernels *kernels, const ce_gemm_args *args, ce_strides source) {
    ce_nest nest;
    ce_pair_storage storage;
    ce_nest_init(&nest, kernels, args->dtype, true);
    ce_nest_add(&nest, args->m, source.row, 0, args->d_strides.row);
    ce_nest_add(&nest, args->n, source.column, 0, args->d_strides.column);
    return ce_pair_scratch_bytes(ce_pair_plan_copy(&storage, &nest), 1);
}

static void check_shape(const ce_kernels *kernels, tc_dtype dtype, int64_t m, int64_t n, int64_t k) {
    size_t gemm_bytes = 0;
    size_t direct_bytes = 0;
    size_t copy_bytes = 0;
    for (int layout = 0; layout < LAYOUT_COUNT; layout++) {
        ce_gemm_args args = {.dtype = dtype,
                             .m = m,
                             .n = n,
                             .k = k,
                             .a_strides = choose_strides(m, k, layout, CE_A),
                             .b_strides = choose_strides(k, n, layout, CE_B),
                             .d_strides = choose_strides(m, n, layout, CE_D)};
        size_t bytes = measure_gemm_scratch(kernels, &args);
        gemm_bytes = bytes > gemm_bytes ? bytes : gemm_bytes;
        bytes = measure_direct_scratch(kernels, &args);
        direct_bytes = bytes > direct_bytes ? bytes : direct_bytes;
        bytes = measure_copy_scratch(kernels, &args, choose_strides(m, n, layout, CE_A));
        copy_bytes = bytes > copy_bytes ? bytes : copy_bytes;
    }
    size_t size = tc_dtype_size(dtype);
    size_t max_elements = (size_t)ce_max(m * n, ce_max(m, n) * k);
    ck_assert_uint_le(gemm_bytes, ce_get_max_gemm_scratch_bytes(max_elements * size));
    ck_assert_uint_le(direct_bytes, ce_matrix_gemm_max_scratch_bytes(kernels, max_elements * size));
    ck_assert_uint_le(copy_bytes, ce_get_max_gemm_scratch_bytes((size_t)(m * n) * size));
}

static void check_all_shapes(const ce_kernels *kernels, tc_dtype dtype) {
    int64_t max_block_k = kernels->kc_bytes / (int64_t)tc_dtype_size(dtype);
    for (size_t i = 0; i < COUNT(extents); i++) {
        for (size_t j = 0; j < COUNT(extents); j++) {
            for (size_t l = 0; extents[l] < max_block_k; l++) {
                check_shape(kernels, dtype, extents[i], extents[j], extents[l]);
            }
            check_shape(kernels, dtype, extents[i], extents[j], max_block_k);
        }
    }
}

START_TEST(the_bound_covers_every_plan) {
    for (tc_isa isa = TC_ISA_PORTABLE; isa < TC_ISA_COUNT; isa++) {
        if (tc_isa_is_usable(isa)) {
            check_all_shapes(ce_get_kernels(isa), (tc_dtype)_i);
        }
    }
}
END_TEST

int main(void) {
    Suite *suite = suite_create("scratch_bound");
    tcase_add_loop_test(add_test_case(suite, "scratch_bound"), the_bound_covers_every_plan, TC_F32, TC_C128 + 1);
    return run_suite(suite);
}
