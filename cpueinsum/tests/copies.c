/* Copies whose outputs exceed tc_machine.nontemporal_bytes, which the test's environment makes small. Their rows
 * are unaligned, so partial cache lines are joined in a buffer or by write combining. */
#include <string.h>

#include "harness.h"
#include "pair/pair.h"

enum { MAX_RANK = 4, DTYPE_COUNT = 3, REPEAT_COUNT = 2 };

/* Dense column-major tensors, with one extent per label in order of appearance. */
typedef struct copy_case {
    const char *equation;
    int64_t extents[MAX_RANK];
    bool combines_writes; /* in float64; otherwise D is packed */
} copy_case;

static const copy_case cases[] = {
    {"ab->ba", {263, 291}, true},     /* the next block continues each row */
    {"abc->cba", {67, 3, 515}, true}, /* the last block has rows shorter than a cache line */
    {"abc->acb", {37, 21, 29}, true}, /* contiguous chunks, which are not transposed */
    {"abc->acb", {35, 530, 2}, true}, /* the next chunk continues each one */
    {"abc->bac", {301, 35, 3}, false}, {"abc->acb", {3, 700, 11}, false},
};

static const tc_dtype dtypes[DTYPE_COUNT] = {TC_F64, TC_F32, TC_C128};

static void check_method(const problem *p, const copy_case *test) {
    tc_isa isa;
    ck_assert_int_eq(tc_isa_choose(TC_ISA_AUTO, &isa, NULL), TC_OK);
    ce_nest nest;
    ce_nest_init(&nest, ce_get_kernels(isa), p->dtype, true);
    for (size_t i = 0; i < p->output.rank; i++) {
        size_t source_axis = (size_t)(strchr(test->equation, strchr(test->equation, '>')[i + 1]) - test->equation);
        ce_nest_add(&nest, p->output.dims[i], p->inputs[0].strides[source_axis], 0, p->output.strides[i]);
    }
    ce_pair_storage storage;
    const ce_method *method = &ce_pair_plan_copy(&storage, &nest)->main.method;
    ck_assert_int_eq(method->combines_writes, test->combines_writes);
    ck_assert_int_eq(method->packs[CE_D], !test->combines_writes);
}

START_TEST(unaligned_copy_matches_reference) {
    seed_random((uint64_t)_i);
    const copy_case *test = &cases[_i / DTYPE_COUNT];
    problem p;
    parse_problem(&p, dtypes[_i % DTYPE_COUNT], test->equation, test->extents);
    allocate_problem(&p, DENSE_STRIDES, false);
    if (p.dtype == TC_F64) {
        check_method(&p, test);
    }
    check_on_all_isas(&p, NULL, REPEAT_COUNT, test->equation);
    free_problem(&p);
}
END_TEST

/* The outputs have gaps, which must not be written, and negative strides. */
START_TEST(strided_copy_matches_reference) {
    seed_random((uint64_t)_i);
    const copy_case *test = &cases[_i / DTYPE_COUNT];
    problem p;
    parse_problem(&p, dtypes[_i % DTYPE_COUNT], test->equation, test->extents);
    allocate_problem(&p, RANDOM_STRIDES, false);
    check_on_all_isas(&p, NULL, REPEAT_COUNT, test->equation);
    free_problem(&p);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("copies");
    TCase *tcase = add_test_case(suite, "copies");
    tcase_add_loop_test(tcase, unaligned_copy_matches_reference, 0, DTYPE_COUNT * COUNT(cases));
    tcase_add_loop_test(tcase, strided_copy_matches_reference, 0, DTYPE_COUNT * COUNT(cases));
    return run_suite(suite);
}
