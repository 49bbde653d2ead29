/* Measures the planner's regret: the time of the method that it chooses, relative to that of the fastest method.
 * It forces the methods of all applicable solvers on generated steps, on one thread, and prints a line per step.
 *
 * Usage: regret [-s SEED] [-n STEPS] [-m MAX_MEBIBYTES] [-e]
 * With -e it also prints each method's time and events, which fit_costs.py reads. */
#define _GNU_SOURCE
#include <math.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "clock.h"
#include "execute/parallelize.h"
#include "pair/plan_step.h"
#include "pair/solvers/solvers.h"
#include "random_nest.h"

/* The best method of each solver is always timed, and the others unless their estimate exceeds the chosen one's by
 * this factor. */
#define MAX_ESTIMATE_RATIO 2.0
#define MIN_SAMPLE_NS 2e4 /* a shorter step is repeated within a sample */
#define MAX_WARMED_NS 2e5 /* a longer step gains little from the caches of its last run */
#define NS_PER_SECOND 1e9

enum { HUGE_PAGE_BYTES = 2 << 20, SCRATCH_BYTES = 32 << 20, MEBIBYTE = 1 << 20 };
/* A ratio above this gets OUTLIER_SAMPLE_COUNT pairs of samples instead of PAIRED_SAMPLE_COUNT. */
#define OUTLIER_RATIO 1.2
enum { PAIRED_SAMPLE_COUNT = 5, OUTLIER_SAMPLE_COUNT = 21 };

/* Each round times the chosen method, and those within this factor of the fastest so far. */
static const double round_tolerances[] = {INFINITY, 2.5, 1.25};

typedef struct forced_method {
    ce_step step;
    ce_loop loops[CE_MAX_AXES];
    double measured_ns; /* the minimum of its samples; INFINITY if it has none */
} forced_method;

typedef struct benchmark {
    ce_operands operands;
    char *scratch;
    bool prints_events;
    int method_count;
    forced_method methods[CE_MAX_METHODS * CE_MAX_VARIANTS];
} benchmark;

/* The contents are normal numbers in every floating-point dtype. */
static void *allocate_operand(size_t bytes) {
    bytes = (size_t)ce_round_up((int64_t)bytes, HUGE_PAGE_BYTES);
    float *data = aligned_alloc(HUGE_PAGE_BYTES, bytes);
    if (!data) {
        perror("regret: aligned_alloc");
        exit(EXIT_FAILURE);
    }
    madvise(data, bytes, MADV_HUGEPAGE);
    for (size_t i = 0; i < bytes / sizeof *data; i++) {
        data[i] = 1;
    }
    return data;
}

static double take_sample(const benchmark *bench, const forced_method *method) {
    tc_exec exec = {0};
    int repeat_count = (int)ceil(MIN_SAMPLE_NS / method->step.method.ns);
    if (method->step.method.ns < MAX_WARMED_NS) {
        ce_step_run(&method->step, &bench->operands, bench->scratch, &exec);
    }
    double start = get_time_seconds();
    for (int i = 0; i < repeat_count; i++) {
        ce_step_run(&method->step, &bench->operands, bench->scratch, &exec);
    }
    return (get_time_seconds() - start) * NS_PER_SECOND / repeat_count;
}

static int compare_doubles(const void *x, const void *y) {
    return (*(const double *)x > *(const double *)y) - (*(const double *)x < *(const double *)y);
}

/* Variants of a method often have the same blocks. */
static bool is_same_step(const ce_step *x, const ce_step *y) {
    bool is_same = x->method.solver == y->method.solver && x->method.swaps_inputs == y->method.swaps_inputs &&
                   memcmp(x->method.packs, y->method.packs, sizeof x->method.packs) == 0 &&
                   memcmp(x->prefetches, y->prefetches, sizeof x->prefetches) == 0;
    for (int i = 0; i < x->rank; i++) {
        is_same &= x->loops[i].block_size == y->loops[i].block_size;
    }
    return is_same;
}

/* Plans a method, and returns its entry in bench->methods. */
static forced_method *add_method(benchmark *bench, const ce_pair_problem *problem, ce_method method) {
    forced_method *forced = &bench->methods[bench->method_count];
    const ce_pair_stats *stats = &problem->stats[method.swaps_inputs];
    ce_plan_step(&forced->step, forced->loops, stats, method);
    for (forced_method *other = bench->methods; other < forced; other++) {
        if (is_same_step(&other->step, &forced->step)) {
            return other;
        }
    }
    forced->step.method.ns = ce_estimate_step_ns(stats, &forced->step, &(ce_cost){0});
    forced->measured_ns = INFINITY;
    bench->method_count++;
    return forced;
}

/* Plans every method, and returns the one that the planner chooses. */
static forced_method *plan_methods(benchmark *bench, const ce_pair_problem *problem) {
    ce_method methods[CE_MAX_METHODS];
    int method_count = ce_list_methods(problem, methods);
    bench->method_count = 0;
    for (int i = 0; i < method_count; i++) {
        ce_method variants[CE_MAX_VARIANTS];
        int variant_count = ce_list_variants(&problem->stats[methods[i].swaps_inputs], methods[i], variants);
        for (int j = 0; j < variant_count; j++) {
            add_method(bench, problem, variants[j]);
        }
    }
    forced_method cheapest;
    ce_plan_cheapest_step(&cheapest.step, cheapest.loops, problem->stats->nest);
    return add_method(bench, problem, cheapest.step.method);
}

static bool is_best_of_solver(const benchmark *bench, const ce_method *method) {
    for (int i = 0; i < bench->method_count; i++) {
        const ce_method *other = &bench->methods[i].step.method;
        if (other->solver == method->solver && other->ns < method->ns) {
            return false;
        }
    }
    return true;
}

static forced_method *find_fastest(benchmark *bench) {
    forced_method *fastest = bench->methods;
    for (forced_method *forced = bench->methods; forced < bench->methods + bench->method_count; forced++) {
        fastest = forced->measured_ns < fastest->measured_ns ? forced : fastest;
    }
    return fastest;
}

/* Returns the fastest method. */
static forced_method *time_methods(benchmark *bench, forced_method *chosen) {
    take_sample(bench, chosen);
    for (size_t round = 0; round < sizeof round_tolerances / sizeof *round_tolerances; round++) {
        double max_ns = round_tolerances[round] * find_fastest(bench)->measured_ns;
        for (forced_method *forced = bench->methods; forced < bench->methods + bench->method_count; forced++) {
            const ce_method *method = &forced->step.method;
            bool is_plausible =
                method->ns <= MAX_ESTIMATE_RATIO * chosen->step.method.ns || is_best_of_solver(bench, method);
            if (forced == chosen || (is_plausible && forced->measured_ns <= max_ns)) {
                forced->measured_ns = fmin(forced->measured_ns, take_sample(bench, forced));
            }
        }
    }
    return find_fastest(bench);
}

/* The fastest of many noisy times is too low. So the two methods get new samples, alternately, and the result is
 * the median ratio of the chosen method's time to the other's. */
static double compare_methods(const benchmark *bench, const forced_method *chosen, const forced_method *other) {
    double ratios[OUTLIER_SAMPLE_COUNT];
    size_t count = 0;
    while (count < OUTLIER_SAMPLE_COUNT && (count != PAIRED_SAMPLE_COUNT || ratios[count / 2] > OUTLIER_RATIO)) {
        double chosen_ns = take_sample(bench, chosen);
        ratios[count++] = chosen_ns / take_sample(bench, other);
        qsort(ratios, count, sizeof *ratios, compare_doubles);
    }
    return ratios[count / 2];
}

/* "outer'+A" exchanges the inputs, and packs the one that is then A. The suffixes p and r stand for `prefetches`
 * and `prefers_runs`. */
static void print_method(const ce_method *method) {
    printf("%s%s+%s%s%s%s%s", method->solver->name, method->swaps_inputs ? "'" : "", method->packs[CE_A] ? "A" : "",
           method->packs[CE_B] ? "B" : "", method->packs[CE_D] ? "D" : "", method->prefetches ? "p" : "",
           method->prefers_runs ? "r" : "");
}

/* Prints the time of a method in cycles, its events without blocks, and its events with them. */
static void print_events(const ce_pair_problem *problem, const forced_method *forced) {
    const ce_method *method = &forced->step.method;
    const ce_pair_stats *stats = &problem->stats[method->swaps_inputs];
    double counts[2 * CE_EVENT_COUNT] = {0};
    ce_method unblocked = *method; /* as ce_list_methods returns it */
    unblocked.prefetches =
        !method->solver->follows_runs && stats->total_footprint > 2 * (double)tc_get_machine()->l2_bytes;
    ce_estimate_method_ns(stats, &unblocked, ce_get_byte_cycles(stats->total_footprint), INFINITY,
                          &(ce_cost){.event_counts = counts});
    ce_estimate_step_ns(stats, &forced->step, &(ce_cost){.event_counts = counts + CE_EVENT_COUNT});
    printf("events ");
    print_method(method);
    printf(" %g", forced->measured_ns / tc_get_machine()->cycle_ns);
    for (int i = 0; i < 2 * CE_EVENT_COUNT; i++) {
        printf(" %g", counts[i]);
    }
    putchar('\n');
}

/* Returns the regret of the step. */
static double run_step(benchmark *bench, const ce_nest *nest) {
    ce_pair_problem problem;
    ce_init_pair_problem(&problem, nest, 0);
    forced_method *chosen = plan_methods(bench, &problem);
    forced_method *fastest = time_methods(bench, chosen);
    double ratio = fastest == chosen ? 1 : compare_methods(bench, chosen, fastest);
    fastest->measured_ns = sqrt(fastest->measured_ns * chosen->measured_ns / ratio);
    chosen->measured_ns = fastest->measured_ns * ratio;
    for (int i = 0; bench->prints_events && i < bench->method_count; i++) {
        print_events(&problem, &bench->methods[i]);
    }
    double regret = fmax(ratio - 1, 0);
    printf("step %5.1f%% %10.0f ns, estimated %10.0f: ", 100 * regret, chosen->measured_ns, chosen->step.method.ns);
    print_method(&chosen->step.method);
    printf(" against ");
    print_method(&fastest->step.method);
    printf(" for ");
    print_nest(nest);
    putchar('\n');
    return regret;
}

static void print_summary(double *regrets, size_t count) {
    enum { PERCENTILE = 95 };
    qsort(regrets, count, sizeof *regrets, compare_doubles);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += regrets[i];
    }
    printf("regret of %zu steps: mean %.1f%%, %dth percentile %.1f%%, worst %.1f%%\n", count,
           100 * sum / (double)count, PERCENTILE, 100 * regrets[count * PERCENTILE / 100],
           100 * regrets[count - 1]);
}

int main(int argc, char **argv) {
    static benchmark bench;
    uint64_t seed = 0;
    size_t step_count = 500;
    size_t max_bytes = (size_t)32 * MEBIBYTE;
    for (int option = getopt(argc, argv, "s:n:m:e"); option != -1; option = getopt(argc, argv, "s:n:m:e")) {
        if (option == 's') {
            seed = strtoull(optarg, NULL, 10);
        } else if (option == 'n') {
            step_count = strtoul(optarg, NULL, 10);
        } else if (option == 'm') {
            max_bytes = strtoul(optarg, NULL, 10) * MEBIBYTE;
        } else if (option == 'e') {
            bench.prints_events = true;
        } else {
            step_count = 0;
        }
    }
    if (step_count == 0 || max_bytes == 0) {
        fprintf(stderr, "usage: regret [-s SEED] [-n STEPS] [-m MAX_MEBIBYTES] [-e]\n");
        return EXIT_FAILURE;
    }
    tc_isa isa;
    tc_error error;
    if (tc_isa_choose(TC_ISA_AUTO, &isa, &error) != TC_OK) {
        fprintf(stderr, "regret: %s\n", error.message);
        return EXIT_FAILURE;
    }
    size_t capacity = max_bytes + max_bytes / 4; /* a nest exceeds max_bytes by one round of growth */
    bench.operands = (ce_operands){
        .a = allocate_operand(capacity), .b = allocate_operand(capacity), .d = allocate_operand(capacity)};
    bench.scratch = allocate_operand(SCRATCH_BYTES);
    double *regrets = allocate_operand(step_count * sizeof *regrets);
    for (size_t i = 0; i < step_count; i++) {
        ce_nest nest;
        generate_nest(&nest, ce_get_kernels(isa), (double)max_bytes, &seed);
        regrets[i] = run_step(&bench, &nest);
    }
    print_summary(regrets, step_count);
    free(regrets);
    return EXIT_SUCCESS;
}
