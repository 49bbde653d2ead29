/* Tests the matrix products that need no plan: ce_gemm, ce_gemm_batched and ce_gemm_unchecked. */
#include <stdlib.h>
#include <string.h>

#include "harness.h"

enum { ROW_AXIS, COLUMN_AXIS, BATCH_AXIS };

/* TCONTRACT_ISA may name an ISA that this processor lacks. */
static bool is_isa_available(void) {
    tc_isa isa;
    return tc_isa_choose(TC_ISA_AUTO, &isa, NULL) == TC_OK;
}

/* Allocates a product with a random dtype, layout and conjugation. `extents` holds m, k, the batch size and n. */
static void create_product(problem *p, const int64_t *extents, double alpha, double beta) {
    parse_problem(p, random_floating_dtype(), "ikb,kjb->ijb", extents);
    p->alpha.re = alpha;
    p->beta.re = beta;
    p->inputs[0].conjugate = random_one_in(2);
    p->inputs[1].conjugate = random_one_in(2);
    allocate_problem(p, random_one_in(2) ? DENSE_STRIDES : PERMUTED_STRIDES, false);
}

static ce_strides get_strides(const tensor *t) {
    return (ce_strides){
        .row = t->strides[ROW_AXIS], .column = t->strides[COLUMN_AXIS], .batch = t->strides[BATCH_AXIS]};
}

static ce_gemm_args get_gemm_args(const problem *p) {
    return (ce_gemm_args){.dtype = p->dtype,
                          .m = p->extents['i'],
                          .n = p->extents['j'],
                          .k = p->extents['k'],
                          .a = p->inputs[0].data,
                          .b = p->inputs[1].data,
                          .d = p->output.data,
                          .a_strides = get_strides(&p->inputs[0]),
                          .b_strides = get_strides(&p->inputs[1]),
                          .d_strides = get_strides(&p->output),
                          .conjugate_a = p->inputs[0].conjugate,
                          .conjugate_b = p->inputs[1].conjugate,
                          .alpha = &p->alpha,
                          .beta = &p->beta};
}

/* Runs the problem in `context` on a workspace of exactly the reported size. */
static tc_status run_gemm(void *context, tc_exec *exec) {
    const problem *p = context;
    ce_gemm_args args = get_gemm_args(p);
    int64_t batch = p->extents['b'];
    size_t bytes;
    TC_TRY(ce_gemm_workspace_bytes(batch, &args, tc_exec_budget(exec), &bytes, NULL));
    tc_workspace workspace = tc_workspace_borrow(aligned_alloc(TC_ALIGNMENT, bytes), bytes);
    exec->workspace = &workspace;
    tc_status status = batch == 1 ? ce_gemm(&args, NULL, exec) : ce_gemm_batched(batch, &args, NULL, exec);
    exec->workspace = NULL;
    free(workspace.memory);
    return status;
}

START_TEST(random_products_match_the_reference_at_every_budget) {
    enum { SEED_COUNT = 400, LARGE_PERIOD = 20, SMALL_LIMIT = 36, LARGE_LIMIT = 130, BATCH_LIMIT = 12 };
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        seed_random(seed);
        bool is_large = seed % LARGE_PERIOD == 0;
        int64_t extent_limit = is_large ? LARGE_LIMIT : SMALL_LIMIT;
        int64_t m = random_below(extent_limit);
        int64_t n = random_below(extent_limit);
        int64_t k = random_below(extent_limit);
        int64_t batch = is_large || random_one_in(2) ? 1 : random_below(BATCH_LIMIT);
        double alpha = (double)random_below(4) - 1;
        double beta = (double)random_below(3);
        problem p;
        create_product(&p, LIST(m, k, batch, n), alpha, beta);
        if (random_one_in(4)) {
            p.inputs[random_below(2)].strides[BATCH_AXIS] = 0;
        }
        ck_assert_int_eq(run_with_budget(run_gemm, &p, 1, (tc_policy){0}), TC_OK);
        check_output(&p, "ce_gemm");

        char *serial_output = copy_output(&p);
        reset_output(&p);
        size_t budget = 2 + (size_t)random_below(6);
        ck_assert_int_eq(run_with_budget(run_gemm, &p, budget, random_policy()), TC_OK);
        ck_assert_msg(memcmp(serial_output, p.output.memory, p.output.bytes) == 0, "seed %d", (int)seed);
        free(serial_output);
        free_problem(&p);
    }
}
END_TEST

/* This is the first update of an LU factorization of a 3 x 3 matrix. */
START_TEST(blocks_of_one_matrix_update_each_other_but_may_not_overlap) {
    double matrix[] = {1, 2, 3, 4, 5, 6, 7, 8, 10};
    const double expected[] = {1, 2, 3, 4, -3, -6, 7, -6, -11};
    ce_strides strides = {.row = 1, .column = 3};
    ce_gemm_args args = {.dtype = TC_F64,
                         .m = 2,
                         .n = 2,
                         .k = 1,
                         .a = matrix + strides.row,
                         .b = matrix + strides.column,
                         .d = matrix + strides.row + strides.column,
                         .a_strides = strides,
                         .b_strides = strides,
                         .d_strides = strides,
                         .alpha = &(tc_scalar){.re = -1},
                         .beta = &(tc_scalar){.re = 1}};
    ck_assert_int_eq(ce_gemm(&args, NULL, NULL), TC_OK);
    ck_assert_mem_eq(matrix, expected, sizeof matrix);

    tc_error error;
    args.k = 2;
    ck_assert_int_eq(ce_gemm(&args, &error, NULL), TC_OVERLAP);
    ck_assert_msg(strstr(error.message, "A overlaps the output"), "%s", error.message);
    args.k = -1;
    ck_assert_int_eq(ce_gemm(&args, NULL, NULL), TC_SHAPE);
    args.k = 1;
    args.d_strides.column = 1;
    ck_assert_int_eq(ce_gemm(&args, NULL, NULL), TC_OVERLAP);
    ck_assert_mem_eq(matrix, expected, sizeof matrix);
}
END_TEST

/* Computes the m x n block of D that begins at (row, column), unless it is empty. */
static void multiply_block(const problem *p, int64_t row, int64_t column, int64_t m, int64_t n, void *scratch) {
    if (m == 0 || n == 0) {
        return;
    }
    int64_t element_bytes = (int64_t)tc_dtype_size(p->dtype);
    ce_gemm_args args = get_gemm_args(p);
    args.m = m;
    args.n = n;
    args.a = p->inputs[0].data + row * args.a_strides.row * element_bytes;
    args.b = p->inputs[1].data + column * args.b_strides.column * element_bytes;
    args.d = p->output.data + (row * args.d_strides.row + column * args.d_strides.column) * element_bytes;
    args.beta = p->beta.re != 0 ? &p->beta : NULL;
    ce_gemm_unchecked(&args, scratch);
}

START_TEST(an_unchecked_product_has_the_same_bits_for_every_partition) {
    enum { SEED_COUNT = 300, LARGE_PERIOD = 10, MAX_OPERAND_BYTES = 1 << 22 };
    void *scratch = aligned_alloc(TC_ALIGNMENT, tc_align(ce_unchecked_scratch_bytes(MAX_OPERAND_BYTES)));
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        seed_random(seed);
        int64_t m = 1 + random_below(seed % LARGE_PERIOD == 0 ? 150 : 20);
        int64_t n = 1 + random_below(40);
        int64_t k = 1 + random_below(seed % LARGE_PERIOD == 1 ? 1200 : 40);
        double alpha = random_one_in(2) ? -1 : 1;
        double beta = (double)random_below(2);
        problem p;
        create_product(&p, LIST(m, k, 1, n), alpha, beta);
        multiply_block(&p, 0, 0, m, n, scratch);
        check_output(&p, "ce_gemm_unchecked");

        char *unsplit_output = copy_output(&p);
        reset_output(&p);
        int64_t row = random_below(m);
        int64_t column = random_below(n);
        multiply_block(&p, 0, 0, row, column, scratch);
        multiply_block(&p, row, 0, m - row, column, scratch);
        multiply_block(&p, 0, column, row, n - column, scratch);
        multiply_block(&p, row, column, m - row, n - column, scratch);
        ck_assert_msg(memcmp(unsplit_output, p.output.memory, p.output.bytes) == 0, "seed %d", (int)seed);
        free(unsplit_output);
        free_problem(&p);
    }
    free(scratch);
}
END_TEST

/* Long columns make it pack its inputs. The scratch has exactly the reported size. */
START_TEST(an_unchecked_product_of_large_inputs_matches_the_reference) {
    enum { SEED_COUNT = 24, MIN_LONG_EXTENT = 260, MIN_SHORT_EXTENT = 33, MIN_K = 50 };
    for (uint64_t seed = 0; seed < SEED_COUNT; seed++) {
        seed_random(seed);
        int64_t long_extent = MIN_LONG_EXTENT + random_below(seed % 8 < 2 ? 1000 : 300);
        int64_t short_extent = MIN_SHORT_EXTENT + random_below(60);
        int64_t m = seed % 2 ? long_extent : short_extent;
        int64_t n = seed % 2 ? short_extent : long_extent;
        int64_t k = MIN_K + random_below(100);
        problem p;
        parse_problem(&p, random_floating_dtype(), "ikb,jkb->ijb", LIST(m, k, 1, n));
        p.beta.re = 1;
        allocate_problem(&p, DENSE_STRIDES, false);
        int64_t *b_strides = p.inputs[1].strides;
        ce_gemm_args args = get_gemm_args(&p);
        args.b_strides = (ce_strides){.row = b_strides[COLUMN_AXIS], .column = b_strides[ROW_AXIS]};
        size_t operand_bytes =
            (size_t)(long_extent * (k > short_extent ? k : short_extent)) * tc_dtype_size(p.dtype);
        void *scratch = aligned_alloc(TC_ALIGNMENT, tc_align(ce_unchecked_scratch_bytes(operand_bytes)));
        ce_gemm_unchecked(&args, scratch);
        check_output(&p, "ce_gemm_unchecked");
        free(scratch);
        free_problem(&p);
    }
}
END_TEST

void add_gemm_tests(Suite *suite) {
    TCase *tcase = add_test_case(suite, "gemm");
    if (!is_isa_available()) {
        return;
    }
    tcase_add_test(tcase, random_products_match_the_reference_at_every_budget);
    tcase_add_test(tcase, blocks_of_one_matrix_update_each_other_but_may_not_overlap);
    tcase_add_test(tcase, an_unchecked_product_of_large_inputs_matches_the_reference);
    tcase_add_test(tcase, an_unchecked_product_has_the_same_bits_for_every_partition);
}
