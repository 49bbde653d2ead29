/* Forces every method of every applicable solver, since the cost model may choose any of them on some machine. The
 * operands are small integers, so every method must give exactly the result of a naive loop. */
#define _GNU_SOURCE
#include <complex.h>
#include <string.h>

#include "execute/parallelize.h"
#include "harness.h"
#include "pair/plan_step.h"
#include "pair/solvers/solvers.h"

enum { MAX_LABELS = 5, MAX_BUDGET = 3, MAX_VALUE = 3, DTYPE_COUNT = 4 };

/* Dense column-major operands A, B and D, with the extents of the labels a, b, c and so on. */
typedef struct method_case {
    const char *terms[CE_OPERAND_COUNT];
    int64_t extents[MAX_LABELS];
    const ce_solver *solver; /* which must be among those that run */
} method_case;

static const method_case cases[] = {
    {{"a", "ab", "ba"}, {1091, 2}, &ce_shuffle_solver},
    {{"ba", "ca", "acb"}, {2, 3, 307}, &ce_shuffle_solver},
    {{"abc", "adc", "dbc"}, {3, 2, 259, 2}, &ce_shuffle_solver},
    {{"abc", "adc", "bdc"}, {2, 256, 2, 2}, &ce_shuffle_solver},
    {{"ab", "a", "b"}, {3, 9001}, &ce_shuffle_solver},
    {{"ab", "ba", "ab"}, {37, 53}, &ce_stream_batch_solver},
    {{"abc", "bc", "ac"}, {70, 9, 3}, &ce_stream_rows_solver},
    {{"abc", "adc", "bad"}, {45, 3, 2, 2}, &ce_stream_batch_solver},
    {{"abc", "ca", "b"}, {35, 7, 3}, &ce_stream_dots_solver},
    {{"ab", "bc", "ca"}, {1750, 19, 2}, &ce_outer_solver},
    {{"abc", "ac", "ba"}, {850, 3, 13}, &ce_lanes_solver},
};

static const tc_dtype dtypes[DTYPE_COUNT] = {TC_F32, TC_F64, TC_C64, TC_C128};

typedef struct fixture {
    ce_nest nest;
    size_t counts[CE_OPERAND_COUNT];
    double complex *values[CE_OPERAND_COUNT];
    void *data[CE_OPERAND_COUNT];
    void *initial_output;
    void *expected_output;
    ce_operands operands;
    const ce_step *step;
    char *scratch;
} fixture;

/* Returns exactly `bytes`, so that ASan detects an access beyond them. */
static void *allocate_aligned(size_t bytes) {
    void *memory = NULL;
    ck_assert_int_eq(posix_memalign(&memory, CE_LINE_BYTES, bytes), 0);
    return memory;
}

static void *convert_values(const double complex *values, size_t count, tc_dtype dtype) {
    void *data = allocate_aligned(count * tc_dtype_size(dtype));
    size_t part_count = tc_dtype_is_complex(dtype) ? 2 : 1;
    for (size_t i = 0; i < count * part_count; i++) {
        double part = i % part_count ? cimag(values[i / part_count]) : creal(values[i / part_count]);
        if (dtype == TC_F32 || dtype == TC_C64) {
            ((float *)data)[i] = (float)part;
        } else {
            ((double *)data)[i] = part;
        }
    }
    return data;
}

static void add_products(const ce_nest *nest, int rank, double complex alpha, const double complex *a,
                         const double complex *b, double complex *d) {
    if (rank == 0) {
        *d += alpha * (nest->conjugate[CE_A] ? conj(*a) : *a) * *b;
        return;
    }
    const ce_axis *axis = &nest->axes[rank - 1];
    for (int64_t i = 0; i < axis->extent; i++) {
        add_products(nest, rank - 1, alpha, a + i * axis->stride[CE_A], b + i * axis->stride[CE_B],
                     d + i * axis->stride[CE_D]);
    }
}

static void init_operand(fixture *f, const method_case *test, int operand) {
    int64_t stride = 1;
    for (const char *label = test->terms[operand]; *label; label++) {
        f->nest.axes[*label - 'a'].stride[operand] = stride;
        stride *= test->extents[*label - 'a'];
    }
    f->counts[operand] = (size_t)stride;
    f->values[operand] = allocate_aligned(f->counts[operand] * sizeof(double complex));
    for (int64_t i = 0; i < stride; i++) {
        double imaginary_part = tc_dtype_is_complex(f->nest.dtype) ? (double)random_below(MAX_VALUE) : 0;
        f->values[operand][i] = 1 + (double)random_below(MAX_VALUE) + imaginary_part * (double complex)I;
    }
    f->data[operand] = convert_values(f->values[operand], f->counts[operand], f->nest.dtype);
}

/* With has_options, A is conjugated, alpha is the first element of B, and the result is added to D. */
static void init_fixture(fixture *f, const method_case *test, tc_dtype dtype, bool has_options) {
    ce_nest_init(&f->nest, NULL, dtype, false);
    f->nest.conjugate[CE_A] = has_options && tc_dtype_is_complex(dtype);
    for (int i = 0; i < MAX_LABELS; i++) {
        ce_nest_add(&f->nest, test->extents[i], 0, 0, 0);
    }
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        init_operand(f, test, operand);
    }
    f->initial_output = convert_values(f->values[CE_D], f->counts[CE_D], dtype);
    if (!has_options) {
        memset(f->values[CE_D], 0, f->counts[CE_D] * sizeof(double complex));
    }
    add_products(&f->nest, f->nest.rank, has_options ? f->values[CE_B][0] : 1, f->values[CE_A], f->values[CE_B],
                 f->values[CE_D]);
    f->expected_output = convert_values(f->values[CE_D], f->counts[CE_D], dtype);
    f->operands = (ce_operands){.a = f->data[CE_A],
                                .b = f->data[CE_B],
                                .d = f->data[CE_D],
                                .alpha = has_options ? f->data[CE_B] : NULL,
                                .accumulates = has_options};
    ce_nest_merge(&f->nest);
}

static void free_fixture(fixture *f) {
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        free(f->values[operand]);
        free(f->data[operand]);
    }
    free(f->initial_output);
    free(f->expected_output);
}

static tc_status run_step(void *context, tc_exec *exec) {
    const fixture *f = context;
    ce_step_run(f->step, &f->operands, f->scratch, exec);
    return TC_OK;
}

static void check_method(fixture *f, const ce_pair_stats *stats, ce_method method, size_t budget) {
    ce_step step;
    ce_loop loops[MAX_LABELS];
    ce_plan_step(&step, loops, stats, method);
    step.method.ns = ce_estimate_step_ns(stats, &step, &(ce_cost){0});
    ck_assert_double_finite(step.method.ns);
    size_t output_bytes = f->counts[CE_D] * (size_t)step.element_bytes;
    memcpy(f->data[CE_D], f->initial_output, output_bytes);
    f->step = &step;
    f->scratch = allocate_aligned(budget * step.scratch_bytes);
    ck_assert_int_eq(run_with_budget(run_step, f, budget, (tc_policy){.strategy = TC_INNER}), TC_OK);
    free(f->scratch);
    f->step = NULL;
    ck_assert_msg(memcmp(f->data[CE_D], f->expected_output, output_bytes) == 0,
                  "%s with swaps_inputs %d and packs %d%d%d differs from the reference", method.solver->name,
                  method.swaps_inputs, method.packs[CE_A], method.packs[CE_B], method.packs[CE_D]);
}

/* Each method runs in one random variant, on one thread or on several. */
static void check_all_methods(fixture *f, const ce_solver *expected_solver) {
    ce_pair_problem pair;
    ce_init_pair_problem(&pair, &f->nest, 0);
    ce_method methods[CE_MAX_METHODS];
    int method_count = ce_list_methods(&pair, methods);
    bool has_expected_solver = expected_solver == &ce_shuffle_solver && !f->nest.kernels->has_shuffle;
    for (int i = 0; i < method_count; i++) {
        const ce_pair_stats *stats = &pair.stats[methods[i].swaps_inputs];
        ce_method variants[CE_MAX_VARIANTS];
        int variant_count = ce_list_variants(stats, methods[i], variants);
        check_method(f, stats, variants[random_below(variant_count)], random_below(2) ? MAX_BUDGET : 1);
        has_expected_solver |= methods[i].solver == expected_solver;
    }
    ck_assert(has_expected_solver);
}

START_TEST(every_method_matches_reference) {
    seed_random((uint64_t)_i);
    const method_case *test = &cases[_i / DTYPE_COUNT];
    fixture f;
    init_fixture(&f, test, dtypes[_i % DTYPE_COUNT], (_i + _i / DTYPE_COUNT) % 2);
    for (tc_isa isa = TC_ISA_PORTABLE; isa < TC_ISA_COUNT; isa++) {
        if (tc_isa_is_usable(isa)) {
            f.nest.kernels = ce_get_kernels(isa);
            check_all_methods(&f, test->solver);
        }
    }
    free_fixture(&f);
}
END_TEST

int main(void) {
    Suite *suite = suite_create("methods");
    tcase_add_loop_test(add_test_case(suite, "methods"), every_method_matches_reference, 0,
                        DTYPE_COUNT * COUNT(cases));
    return run_suite(suite);
}
