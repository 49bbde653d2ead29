/* Searches the methods by branch and bound. The instructions of a method bound its cost from below. If they are
 * few enough, its traffic is added. The best methods of a step that is long enough to amortize it then get their
 * blocks, which determine the actual run lengths and reuse. */
#include "plan_step.h"

#include <math.h>

#include "execute/block_loop.h"
#include "pair.h"
#include "solvers/solvers.h"

/* A method gets blocks only if its first estimate is within this factor of the best one. */
#define CANDIDATE_TOLERANCE 1.6

enum {
    MAX_CANDIDATES = 12,
    /* The time of a step that amortizes choosing and estimating the blocks of one candidate. */
    NS_PER_CANDIDATE = 15000,
    SINGLE_USE_NS_PER_CANDIDATE = 400000,
};

static const ce_solver *const solvers[] = {&ce_outer_solver,       &ce_lanes_solver,        &ce_dot_solver,
                                           &ce_stream_rows_solver, &ce_stream_batch_solver, &ce_stream_dots_solver,
                                           &ce_shuffle_solver};

void ce_init_pair_problem(ce_pair_problem *problem, const ce_nest *nest, unsigned free_layouts) {
    ce_compute_stats(&problem->stats[0], nest, ce_get_multiply_kernels(nest->kernels, nest->dtype), free_layouts);
    if (problem->stats[0].size[CE_DIM_N] > 1) {
        ce_swap_inputs(&problem->stats[1], &problem->swapped_nest, &problem->stats[0]);
    }
}

/* Appends a method for each set of operands that the solver can pack. */
static int append_methods(const ce_pair_stats *stats, const ce_solver *solver, bool swaps_inputs,
                          ce_method *methods, int count) {
    for (unsigned packed = 0; packed <= solver->packable_operands; packed++) {
        if (packed & ~solver->packable_operands) {
            continue;
        }
        methods[count++] = (ce_method){
            .solver = solver,
            .kernel = solver->kernel,
            .vector_dim = solver->vector_dim,
            .swaps_inputs = swaps_inputs,
            .prefetches = !solver->follows_runs && stats->total_footprint > 2 * (double)tc_get_machine()->l2_bytes,
            .packs = {packed & CE_OPERAND_BIT(CE_A), packed & CE_OPERAND_BIT(CE_B), packed & CE_OPERAND_BIT(CE_D)},
        };
    }
    return count;
}

int ce_list_methods(const ce_pair_problem *problem, ce_method *methods) {
    const ce_pair_stats *stats = problem->stats;
    size_t solver_count = stats->nest->has_sequential_k ? 1 : sizeof solvers / sizeof(const ce_solver *);
    int count = 0;
    for (size_t i = 0; i < solver_count; i++) {
        if (solvers[i]->is_applicable(&stats[0])) {
            count = append_methods(stats, solvers[i], false, methods, count);
        }
        if (!solvers[i]->is_symmetric && stats->size[CE_DIM_N] > 1 && solvers[i]->is_applicable(&stats[1])) {
            count = append_methods(stats, solvers[i], true, methods, count);
        }
    }
    return count;
}

int ce_list_variants(const ce_pair_stats *stats, ce_method method, ce_method *variants) {
    const bool exceeds_l2 = stats->total_footprint > (double)ce_get_l2_block_bytes();
    int count = 0;
    for (int prefers_runs = 0; prefers_runs <= exceeds_l2; prefers_runs++) {
        for (int prefetches = 0; prefetches <= method.prefetches; prefetches++) {
            variants[count] = method;
            variants[count].prefers_runs = prefers_runs;
            variants[count++].prefetches = prefetches;
        }
    }
    return count;
}

/* ---- Estimates ---- */

static double estimate_ns(ce_block_model *model, double max_ns, ce_cost *cost) {
    const bool *packs = model->method->packs;
    const double *cycles = cost->cycles;
    const double cycle_ns = tc_get_machine()->cycle_ns;
    ce_add_events(cost, CE_EVENT_STEP, 1);
    ce_add_events(cost, CE_EVENT_BLOCK, model->block_count);
    ce_add_events(cost, CE_EVENT_COPY_PLAN, packs[CE_A] + packs[CE_B] + packs[CE_D]);
    if (cycles[CE_TIME_SERIAL] * cycle_ns > max_ns) {
        return INFINITY;
    }
    model->method->solver->estimate_cost(model, cost);
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        if ((cycles[CE_TIME_SERIAL] + cycles[CE_TIME_KERNEL]) * cycle_ns > max_ns) {
            return INFINITY;
        }
        if (packs[operand]) {
            ce_count_packing_events(model, operand, cost);
        }
        if (model->problem->total_footprint > (double)ce_get_l1_block_bytes()) {
            ce_count_traffic_events(model, operand, cost);
        }
    }
    double overlapped =
        sqrt(cycles[CE_TIME_KERNEL] * cycles[CE_TIME_KERNEL] + cycles[CE_TIME_TRAFFIC] * cycles[CE_TIME_TRAFFIC]);
    return (cycles[CE_TIME_SERIAL] + overlapped) * cycle_ns;
}

static ce_block_model make_model(const ce_pair_stats *stats, const ce_method *method, double byte_cycles) {
    return (ce_block_model){.problem = stats,
                            .stats = stats,
                            .method = method,
                            .block_count = 1,
                            .copy_count = {1, 1, 1},
                            .byte_cycles = {byte_cycles, byte_cycles, byte_cycles}};
}

double ce_estimate_method_ns(const ce_pair_stats *stats, const ce_method *method, double byte_cycles, double max_ns,
                             ce_cost *cost) {
    ce_block_model model = make_model(stats, method, byte_cycles);
    return estimate_ns(&model, max_ns, cost);
}

double ce_estimate_step_ns(const ce_pair_stats *stats, const ce_step *step, ce_cost *cost) {
    ce_block_model model = make_model(stats, &step->method, ce_get_byte_cycles(stats->total_footprint));
    ce_nest block;
    ce_nest_init(&block, stats->nest->kernels, step->dtype, step->is_unary);
    for (const ce_loop *loop = step->loops; loop < step->loops + step->rank; loop++) {
        ce_nest_add(&block, loop->block_size, loop->stride[CE_A], loop->stride[CE_B], loop->stride[CE_D]);
        model.block_count *= (double)loop->extent / (double)loop->block_size;
    }
    ce_pair_stats block_stats;
    ce_compute_stats(&block_stats, &block, stats->kernels, 0);
    block_stats.unaligned_operands = stats->unaligned_operands;
    model.stats = &block_stats;
    ce_count_block_passes(&model, step);
    return estimate_ns(&model, INFINITY, cost);
}

/* ---- The search ---- */

static ce_method *find_cheapest(ce_method *methods, int count) {
    ce_method *cheapest = methods;
    for (ce_method *method = methods; method < methods + count; method++) {
        cheapest = method->ns < cheapest->ns ? method : cheapest;
    }
    return cheapest;
}

/* Writes the methods with their first estimates, and returns their number. Those that cannot be candidates may get
 * INFINITY. Unless the step takes candidate_ns, only the cheapest one is a candidate. */
static int estimate_methods(const ce_pair_problem *problem, double byte_cycles, double candidate_ns,
                            ce_method *methods) {
    methods[0] = (ce_method){.solver = &ce_outer_solver}; /* it always applies, so the count is at least 1 */
    int count = ce_list_methods(problem, methods);
    double max_ns = INFINITY;
    for (ce_method *method = methods; method < methods + count; method++) {
        method->prefetches &= byte_cycles > 0;
        method->ns = ce_estimate_method_ns(&problem->stats[method->swaps_inputs], method, byte_cycles, max_ns,
                                           &(ce_cost){0});
        max_ns = ce_min_real(max_ns, method->ns * (method->ns < candidate_ns ? 1 : CANDIDATE_TOLERANCE));
    }
    return count;
}

double ce_nest_estimate_ns(const ce_nest *nest, unsigned free_layouts) {
    ce_pair_problem problem;
    ce_init_pair_problem(&problem, nest, free_layouts);
    ce_method methods[CE_MAX_METHODS];
    return find_cheapest(methods, estimate_methods(&problem, 0, INFINITY, methods))->ns;
}

/* Returns the category that ce_step_info reports. */
static ce_route get_route(const ce_pair_stats *stats, const ce_method *method) {
    enum { MAX_SKINNY_N = 48 };
    if (method->vector_dim == CE_DIM_K) {
        return CE_ROUTE_DOT;
    }
    if (method->vector_dim == CE_DIM_BATCH) {
        return stats->size[CE_DIM_M] * stats->size[CE_DIM_N] * stats->size[CE_DIM_K] == 1 ? CE_ROUTE_ELEMENTWISE
                                                                                          : CE_ROUTE_LANES;
    }
    bool has_small_b = ce_get_operand_bytes(stats, CE_B) <= (double)tc_get_machine()->l1_bytes &&
                       stats->size[CE_DIM_N] <= MAX_SKINNY_N;
    if (method->kernel != CE_KERNEL_OUTER ||
        (has_small_b && ce_get_operand_bytes(stats, CE_A) > CE_MAX_UNPACKED_A_BYTES)) {
        return CE_ROUTE_SKINNY;
    }
    return method->packs[CE_A] || method->packs[CE_B] || method->packs[CE_D] ? CE_ROUTE_PACKED : CE_ROUTE_DIRECT;
}

void ce_plan_step(ce_step *step, ce_loop *loops, const ce_pair_stats *stats, ce_method method) {
    const ce_nest *nest = stats->nest;
    *step = (ce_step){
        .kernels = stats->kernels,
        .dtype = nest->dtype,
        .element_bytes = stats->element_bytes,
        .method = method,
        .route = method.is_copy ? CE_ROUTE_COPY : get_route(stats, &method),
        .is_unary = nest->is_unary,
        .has_sequential_k = nest->has_sequential_k,
        .conjugate = {nest->conjugate[CE_A], nest->conjugate[CE_B]},
        .has_nontemporal_output = ce_has_nontemporal_output(stats),
        .loops = loops,
        .k_splits = 1,
    };
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        step->exceeds_llc[operand] = ce_exceeds_llc(stats, operand);
        step->prefetches[operand] = ce_uses_software_prefetch(stats, &method, operand);
    }
    ce_build_loops(step, stats);
    method.solver->choose_blocks(step);
    step->scratch_bytes = ce_compute_scratch_bytes(step);
}

void ce_plan_cheapest_step(ce_step *step, ce_loop *loops, const ce_nest *nest) {
    ce_pair_problem problem;
    ce_init_pair_problem(&problem, nest, 0);
    const double candidate_ns = nest->is_single_use ? SINGLE_USE_NS_PER_CANDIDATE : NS_PER_CANDIDATE;
    ce_method methods[CE_MAX_METHODS];
    int count =
        estimate_methods(&problem, ce_get_byte_cycles(problem.stats->total_footprint), candidate_ns, methods);
    ce_method *candidate = find_cheapest(methods, count);
    ce_method best = *candidate;
    const double first_ns = best.ns;
    for (int i = 0; i < MAX_CANDIDATES && ce_max_real(i, 1) * candidate_ns <= first_ns &&
                    candidate->ns <= CANDIDATE_TOLERANCE * first_ns;
         i++) {
        const ce_pair_stats *stats = &problem.stats[candidate->swaps_inputs];
        ce_method variants[CE_MAX_VARIANTS];
        int variant_count = ce_list_variants(stats, *candidate, variants);
        for (int j = 0; j < variant_count; j++) {
            ce_plan_step(step, loops, stats, variants[j]);
            variants[j].ns = ce_estimate_step_ns(stats, step, &(ce_cost){0});
            best = i + j == 0 || variants[j].ns < best.ns ? variants[j] : best;
        }
        candidate->ns = INFINITY;
        candidate = find_cheapest(methods, count);
    }
    ce_plan_step(step, loops, &problem.stats[best.swaps_inputs], best);
}
