/* Tests what plans choose and report (routes, tasks and memory), and how runs are parallelized and cancelled. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "harness.h"

enum { MIB = 1 << 20, POOL_THREADS = 7, MANY_THREADS = 64 };

/* Plans a contraction of dense f64 tensors without allocating them. */
static tc_status plan_dense(const char *equation, const int64_t *extents, const ce_plan_options *options,
                            ce_plan **plan, tc_error *error) {
    problem contraction;
    parse_problem(&contraction, TC_F64, equation, extents);
    for (size_t i = 0; i <= contraction.input_count; i++) {
        tensor *operand = i < contraction.input_count ? &contraction.inputs[i] : &contraction.output;
        for (size_t axis = 0; axis < operand->rank; axis++) {
            operand->dims[axis] = contraction.extents[operand->labels[axis]];
        }
    }
    ce_network network = get_network(&contraction);
    for (size_t i = 0; i < contraction.input_count; i++) {
        contraction.terms[i].layout.strides = NULL;
    }
    network.output.layout.strides = NULL;
    return ce_plan_create(&network, options, plan, error, NULL);
}

static const struct {
    const char *equation;
    const char *route;
    int64_t extents[7];
    bool has_uneven_blocks; /* an extent of 100 divides into 40, 40 and 20 with AVX2 */
} large_cases[] = {
    {"ab->ba", "copy", {3001, 2999}},
    {"ab,ab->ab", "elementwise", {3001, 2999}},
    {"ikb,kjb->ijb", "direct", {24, 24, 5000, 24}},
    {"ak,kb->ab", "stream", {1 << 22, 4, 4}},
    {"ka,kb->ab", "packed", {1500, 1501, 1502}},
    {"kal,lkb->ab", "packed", {200, 200, 204, 204}},
    {"akb,ckd->cadb", "packed", {40, 1444, 38, 40, 38}},
    {"bik,bkj->bij", "lanes", {1000000, 3, 3, 3}},
    {"i,i->", "dot", {1 << 26}},
    {"ki,k->i", "dot", {4001, 6001}},
    {"a,b->ab", "stream", {1 << 22, 5}},
    {"ak,kb->ab", "stream", {100003, 301, 2}},
    {"bik,kjb->ibj", "packed", {256, 100, 100, 100}, true},
};

START_TEST(large_plans_use_the_expected_route_and_balance_64_threads) {
    enum { MAX_THREAD_BYTES = 6 * MIB };
    ce_plan *plan;
    ck_assert_int_eq(plan_dense(large_cases[_i].equation, large_cases[_i].extents, NULL, &plan, NULL), TC_OK);
    ce_step_info step = ce_plan_describe_step(plan, 0, MANY_THREADS);
    ck_assert_str_eq(step.route, large_cases[_i].route);
    ck_assert_uint_ge(step.tasks, MANY_THREADS);
    ck_assert_double_ge(step.balance, large_cases[_i].has_uneven_blocks ? 0.8 : 0.85);
    ck_assert_uint_le(ce_plan_describe(plan, MANY_THREADS).workspace_bytes, MANY_THREADS * MAX_THREAD_BYTES);
    ce_plan_destroy(plan);
}
END_TEST

/* Contracts seven inputs from left to right. */
static const ce_path sequential_path = {.steps = 6, .positions = POSITIONS(0, 1, 0, 5, 0, 4, 0, 3, 0, 2, 0, 1)};

/* Each step replaces one axis, so no edge occurs in more than two results, and two results are live at a time. */
START_TEST(the_workspace_holds_only_live_intermediates) {
    enum { N = 2896, MAX_SCRATCH_BYTES = 8 * MIB }; /* each result has 64 MiB */
    ce_plan_options options = {.path = &sequential_path};
    ce_plan *plan;
    ck_assert_int_eq(plan_dense("ab,ac,bd,ce,df,eg,fh->gh", LIST(N, N, N, N, N, N, N, N), &options, &plan, NULL),
                     TC_OK);
    ce_plan_info info = ce_plan_describe(plan, 2);
    ck_assert_uint_eq(info.output_bytes, sizeof(double) * N * N);
    ck_assert_uint_eq(info.peak_bytes, info.output_bytes + info.workspace_bytes);
    ck_assert_uint_ge(info.workspace_bytes, 2 * info.output_bytes);
    ck_assert_uint_lt(info.workspace_bytes, 2 * info.output_bytes + MAX_SCRATCH_BYTES);
    ce_plan_destroy(plan);
}
END_TEST

/* The edge z occurs in all results, so the steps are fused along it. */
START_TEST(fused_steps_store_no_full_intermediate) {
    enum { Z = 1 << 20, N = 8 };
    ce_plan_options options = {.path = &sequential_path};
    ce_plan *plan;
    ck_assert_int_eq(plan_dense("za,ab,bc,cd,de,ef,fg->zg", LIST(Z, N, N, N, N, N, N, N), &options, &plan, NULL),
                     TC_OK);
    ce_plan_info info = ce_plan_describe(plan, 2);
    ck_assert_uint_lt(info.workspace_bytes, 2 * MIB);
    ck_assert_double_eq(info.muladds, (double)sequential_path.steps * Z * N * N);
    ck_assert_uint_ge(ce_plan_describe_step(plan, 0, MANY_THREADS).slices, MANY_THREADS);
    ce_plan_destroy(plan);
}
END_TEST

START_TEST(an_output_above_the_memory_limit_is_rejected) {
    ce_plan_options options = {.max_bytes = sizeof(double) * 8 * 8 - 1};
    ce_plan *plan;
    tc_error error;
    ck_assert_int_eq(plan_dense("ab,bc,cd->ad", LIST(8, 8, 8, 8), &options, &plan, &error), TC_NO_MEMORY);
    ck_assert_ptr_null(plan);
    ck_assert_msg(strstr(error.message, "the limit is 511"), "%s", error.message);
}
END_TEST

START_TEST(an_oversized_step_is_rejected) {
    ce_path outer_product_first = {.steps = 2, .positions = POSITIONS(0, 1, 0, 1)};
    ce_plan_options options = {.path = &outer_product_first};
    ce_plan *plan;
    ck_assert_int_eq(plan_dense("a,b,ab->", LIST(1 << 30, 1 << 30), &options, &plan, NULL), TC_TOO_LARGE);
}
END_TEST

START_TEST(a_contraction_above_the_physical_memory_is_sliced_by_default) {
    ce_path outer_product_first = {.steps = 3, .positions = POSITIONS(0, 1, 0, 2, 0, 1)}; /* that has 32 TiB */
    ce_plan_options options = {.path = &outer_product_first};
    ce_plan *plan;
    ck_assert_int_eq(plan_dense("a,b,ab,ab->", LIST(1 << 21, 1 << 21), &options, &plan, NULL), TC_OK);
    ce_plan_info info = ce_plan_describe(plan, 1);
    ck_assert_uint_gt(info.slices, 1);
    ck_assert_uint_le(info.peak_bytes, (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE));
    ce_plan_destroy(plan);
}
END_TEST

typedef struct run_context {
    ce_plan *plan;
    ce_data data;
    tc_decision decision; /* of the last run */
} run_context;

static tc_status run_plan(void *context, tc_exec *exec) {
    run_context *run = context;
    tc_status status = ce_plan_run(run->plan, &run->data, NULL, exec);
    run->decision = exec->decision;
    return status;
}

static run_context prepare_run(problem *contraction, const char *equation, const int64_t *extents, double beta) {
    parse_problem(contraction, TC_F64, equation, extents);
    contraction->beta = (tc_scalar){.re = beta};
    allocate_problem(contraction, DENSE_STRIDES, false);
    ce_network network = get_network(contraction);
    run_context run = {.data = get_run_data(contraction)};
    ck_assert_int_eq(ce_plan_create(&network, NULL, &run.plan, NULL, NULL), TC_OK);
    return run;
}

START_TEST(a_run_reports_its_batch_decision) {
    static const tc_decision expected[] = {
        [TC_AUTO] = {.strategy = TC_SEQUENTIAL, .lanes = 1, .threads_per_item = 1},
        [TC_SEQUENTIAL] = {.strategy = TC_SEQUENTIAL, .lanes = 1, .threads_per_item = 1},
        [TC_OUTER] = {.strategy = TC_OUTER, .lanes = 3, .threads_per_item = 1},
        [TC_INNER] = {.strategy = TC_INNER, .lanes = 1, .threads_per_item = POOL_THREADS},
        [TC_SPLIT] = {.strategy = TC_SPLIT, .lanes = 2, .threads_per_item = POOL_THREADS / 2},
    };
    problem batch_of_three;
    run_context run = prepare_run(&batch_of_three, "ikb,kjb->ijb", LIST(4, 4, 3, 4), 0);
    tc_policy policy = {.strategy = (tc_strategy)_i, .lanes = 2};
    ck_assert_int_eq(run_with_budget(run_plan, &run, POOL_THREADS, policy), TC_OK);
    ck_assert_int_eq(run.decision.strategy, expected[_i].strategy);
    ck_assert_uint_eq(run.decision.lanes, expected[_i].lanes);
    ck_assert_uint_eq(run.decision.threads_per_item, expected[_i].threads_per_item);
    ce_plan_destroy(run.plan);
    free_problem(&batch_of_three);
}
END_TEST

static bool cancel_after_first_step(void *context, double fraction) {
    int *call_count = context;
    (*call_count)++;
    return fraction == 0;
}

START_TEST(a_cancelled_run_leaves_the_output_unchanged) {
    problem chain;
    run_context run = prepare_run(&chain, "ab,bc,cd->ad", LIST(9, 9, 9, 9), 2);
    int call_count = 0;
    run.data.progress = cancel_after_first_step;
    run.data.context = &call_count;
    ck_assert_int_eq(run_with_budget(run_plan, &run, 2, (tc_policy){0}), TC_CANCELLED);
    ck_assert_int_eq(call_count, 2);
    ck_assert_mem_eq(chain.output.memory, chain.initial_output, chain.output.bytes);
    ce_plan_destroy(run.plan);
    free_problem(&chain);
}
END_TEST

/* A balanced tree over a chain of cyclic shift matrices has thousands of small steps, which form branches. N is 1
 * modulo ORDER, so the product is the shift matrix itself. */
START_TEST(branches_of_small_steps_run_concurrently) {
    enum { N = 4096, ORDER = 5 };
    static double shift[ORDER * ORDER];
    static ce_label labels[N + 1];
    static ce_term terms[N];
    static size_t positions[2 * N];
    static const void *pointers[N];
    static const int64_t dims[] = {ORDER, ORDER};
    for (size_t i = 0; i < ORDER; i++) {
        shift[i + (i + 1) % ORDER * ORDER] = 1;
    }
    for (size_t i = 0; i < N; i++) {
        labels[i + 1] = (ce_label)i + 1;
        terms[i] = (ce_term){.labels = labels + i, .layout = {.rank = 2, .dims = dims}};
        pointers[i] = shift;
        positions[2 * i + 1] = 1; /* every step contracts the first two tensors */
    }
    ce_network network = {
        .dtype = TC_F64, .count = N, .inputs = terms, .output = {.labels = LIST(0, N), .layout.rank = 2}};
    ce_plan_options options = {.path = &(ce_path){.steps = N - 1, .positions = positions}};
    run_context run = {.data.inputs = pointers};
    ck_assert_int_eq(ce_plan_create(&network, &options, &run.plan, NULL, NULL), TC_OK);
    const size_t budgets[] = {1, POOL_THREADS};
    for (size_t i = 0; i < COUNT(budgets); i++) {
        double result[ORDER * ORDER] = {0};
        run.data.output = result;
        ck_assert_int_eq(run_with_budget(run_plan, &run, budgets[i], (tc_policy){0}), TC_OK);
        for (size_t k = 0; k < COUNT(result); k++) {
            ck_assert_double_eq(result[k], shift[k]);
        }
    }
    ck_assert_int_eq(run.decision.strategy, TC_OUTER);
    ck_assert_uint_gt(run.decision.lanes, 1);
    ce_plan_destroy(run.plan);
}
END_TEST

void add_plan_tests(Suite *suite) {
    TCase *tcase = add_test_case(suite, "plans");
    tcase_add_loop_test(tcase, large_plans_use_the_expected_route_and_balance_64_threads, 0, COUNT(large_cases));
    tcase_add_test(tcase, the_workspace_holds_only_live_intermediates);
    tcase_add_test(tcase, fused_steps_store_no_full_intermediate);
    tcase_add_test(tcase, an_output_above_the_memory_limit_is_rejected);
    tcase_add_test(tcase, an_oversized_step_is_rejected);
    tcase_add_test(tcase, a_contraction_above_the_physical_memory_is_sliced_by_default);
    tcase_add_loop_test(tcase, a_run_reports_its_batch_decision, TC_AUTO, TC_SPLIT + 1);
    tcase_add_test(tcase, a_cancelled_run_leaves_the_output_unchanged);
    tcase_add_test(tcase, branches_of_small_steps_run_concurrently);
}
