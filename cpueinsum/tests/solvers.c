/* Runs a contraction that clearly suits each route and kernel, and asserts that the planner chooses
 * them. methods.c forces the other methods. Integer results are compared
 * exactly, with wraparound. The file links the library's objects, since ce_step_info does not report the kernel. */
#include <string.h>

#include "harness.h"
#include "pair/pair.h"

/* Dense column-major tensors, with one extent per label in order of appearance. */
typedef struct solver_case {
    const char *equation;
    int64_t extents[4];
    ce_route route;
    ce_kernel kernel;
    const char *packed; /* the packed operands, among "abd" */
    bool splits_k;
} solver_case;

static const solver_case cases[] = {
    {"ik,kj->ij", {32, 20, 24}, CE_ROUTE_DIRECT, CE_KERNEL_OUTER, ""},
    {"ik,kj->ij", {4096, 8, 8}, CE_ROUTE_SKINNY, CE_KERNEL_OUTER, ""},
    {"ki,kj->ij", {70, 96, 100}, CE_ROUTE_PACKED, CE_KERNEL_OUTER, "a"},
    {"bik,bkj->bij", {100, 4, 12, 4}, CE_ROUTE_LANES, CE_KERNEL_LANES, ""},
    {"ki,kj->ij", {480, 2, 2}, CE_ROUTE_DOT, CE_KERNEL_DOT, ""},
    {"i,i->", {700001}, CE_ROUTE_DOT, CE_KERNEL_STREAM, "", true},
    {"ki,k->i", {400, 301}, CE_ROUTE_DOT, CE_KERNEL_STREAM, ""},
    {"ik,k->i", {1500, 301}, CE_ROUTE_SKINNY, CE_KERNEL_STREAM, ""},
    {"a,a->a", {5001}, CE_ROUTE_ELEMENTWISE, CE_KERNEL_STREAM, ""},
    {"ab,ba->ab", {208, 304}, CE_ROUTE_ELEMENTWISE, CE_KERNEL_STREAM, "b"},
};

static int64_t get_label_stride(const tensor *t, ce_label label) {
    for (size_t i = 0; i < t->rank; i++) {
        if (t->labels[i] == label) {
            return t->strides[i];
        }
    }
    return 0;
}

static void build_nest(ce_nest *nest, const problem *p, tc_isa isa) {
    ce_nest_init(nest, ce_get_kernels(isa), p->dtype, false);
    for (ce_label label = 0; label < LABEL_COUNT; label++) {
        ce_nest_add(nest, p->extents[label], get_label_stride(&p->inputs[0], label),
                    get_label_stride(&p->inputs[1], label), get_label_stride(&p->output, label));
    }
}

static void assert_method(const ce_step *step, const solver_case *expected) {
    const ce_method *method = &step->method;
    ck_assert_int_eq(step->route, expected->route);
    ck_assert_int_eq(method->kernel, expected->kernel);
    ck_assert_int_eq(method->packs[CE_A], strchr(expected->packed, 'a') != NULL);
    ck_assert_int_eq(method->packs[CE_B], strchr(expected->packed, 'b') != NULL);
    ck_assert_int_eq(method->packs[CE_D], strchr(expected->packed, 'd') != NULL);
    ck_assert_int_eq(step->k_splits > 1, expected->splits_k);
}

START_TEST(expected_solver_matches_reference) {
    seed_random((uint64_t)_i);
    problem p;
    parse_problem(&p, TC_F64, cases[_i].equation, cases[_i].extents);
    allocate_problem(&p, DENSE_STRIDES, false);
    for (tc_isa isa = TC_ISA_PORTABLE; isa < TC_ISA_COUNT; isa++) {
        if (tc_isa_is_usable(isa)) {
            ce_nest nest;
            ce_pair_storage storage;
            build_nest(&nest, &p, isa);
            assert_method(&ce_pair_plan(&storage, &nest)->main, &cases[_i]);
        }
    }
    check_on_all_isas(&p, NULL, 2, cases[_i].equation);
    free_problem(&p);
}
END_TEST

/* ---- Integers ---- */

/* Adds the products over the first `rank` axes to a dense output of unsigned sums. */
static void add_integer_products(const ce_nest *nest, int rank, const char *a, const char *b, uint64_t *sums) {
    int64_t size = (int64_t)tc_dtype_size(nest->dtype);
    if (rank == 0) {
        *sums += nest->dtype == TC_I32 ? (uint64_t) * (const uint32_t *)a * *(const uint32_t *)b
                                       : *(const uint64_t *)a * *(const uint64_t *)b;
        return;
    }
    const ce_axis *axis = &nest->axes[rank - 1];
    for (int64_t i = 0; i < axis->extent; i++) {
        add_integer_products(nest, rank - 1, a + i * axis->stride[CE_A] * size, b + i * axis->stride[CE_B] * size,
                             sums + i * axis->stride[CE_D]);
    }
}

typedef struct plan_run {
    const ce_plan *plan;
    ce_data data;
} plan_run;

static tc_status run_plan(void *context, tc_exec *exec) {
    const plan_run *run = context;
    return ce_plan_run(run->plan, &run->data, NULL, exec);
}

static void check_integer_output(const problem *p, const uint64_t *expected, size_t count) {
    for (size_t i = 0; i < count; i++) {
        bool is_equal = p->dtype == TC_I32 ? ((const uint32_t *)p->output.data)[i] == (uint32_t)expected[i]
                                           : ((const uint64_t *)p->output.data)[i] == expected[i];
        if (!is_equal) {
            ck_abort_msg("element %zu of dtype %d differs from the reference", i, p->dtype);
        }
    }
}

START_TEST(integer_contractions_wrap_exactly) {
    seed_random((uint64_t)_i);
    const solver_case *test = &cases[_i / 2];
    problem p;
    parse_problem(&p, _i % 2 ? TC_I64 : TC_I32, test->equation, test->extents);
    allocate_problem(&p, PERMUTED_STRIDES, false);
    for (const tensor *input = p.inputs; input < p.inputs + p.input_count; input++) {
        for (size_t i = 0; i < input->bytes; i++) {
            input->memory[i] = (char)random_below(UINT8_MAX + 1);
        }
    }
    tc_isa isa;
    ck_assert_int_eq(tc_isa_choose(TC_ISA_AUTO, &isa, NULL), TC_OK);
    ce_nest nest;
    build_nest(&nest, &p, isa);
    size_t count = p.output.bytes / tc_dtype_size(p.dtype);
    uint64_t *expected = calloc(count, sizeof *expected);
    add_integer_products(&nest, nest.rank, p.inputs[0].data, p.inputs[1].data, expected);

    ce_network network = get_network(&p);
    ce_plan *plan;
    ck_assert_int_eq(ce_plan_create(&network, NULL, &plan, NULL, NULL), TC_OK);
    plan_run run = {.plan = plan, .data = get_run_data(&p)};
    for (size_t budget = 1; budget <= 7; budget += 3) {
        memcpy(p.output.memory, p.initial_output, p.output.bytes);
        ck_assert_int_eq(run_with_budget(run_plan, &run, budget, random_policy()), TC_OK);
        check_integer_output(&p, expected, count);
    }
    ce_plan_destroy(plan);
    free(expected);
    free_problem(&p);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("solvers");
    TCase *tcase = add_test_case(suite, "solvers");
    tcase_add_loop_test(tcase, expected_solver_matches_reference, 0, COUNT(cases));
    tcase_add_loop_test(tcase, integer_contractions_wrap_exactly, 0, 2 * COUNT(cases));
    return run_suite(suite);
}
