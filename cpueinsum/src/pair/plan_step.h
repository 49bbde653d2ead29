/* Plans one step: the cheapest method of all applicable solvers, with its loop order and blocks. */
#ifndef CE_PLAN_STEP_H
#define CE_PLAN_STEP_H

#include "cost_model.h"

/* A bound on the methods of all solvers for one problem. */
enum { CE_MAX_METHODS = 56, CE_MAX_VARIANTS = 4 };

/* A nest with its statistics, in both orders of the inputs. It points into itself and to the nest. */
typedef struct ce_pair_problem {
    ce_pair_stats stats[2]; /* indexed by ce_method.swaps_inputs; the second is valid only if n > 1 */
    ce_nest swapped_nest;
} ce_pair_problem;

/* free_layouts is the mask of the operands whose layouts are assumed to suit any method. */
void ce_init_pair_problem(ce_pair_problem *problem, const ce_nest *nest, unsigned free_layouts);

/* Writes all applicable methods, without their `ns`, and returns their number. */
int ce_list_methods(const ce_pair_problem *problem, ce_method *methods);

/* Writes the variants of a method, which differ in `prefetches` and `prefers_runs`, and returns their number. */
int ce_list_variants(const ce_pair_stats *stats, ce_method method, ce_method *variants);

/* Adds the cost of a method to *cost, as if the problem were one block, and returns its time on one thread. It
 * stops and returns INFINITY once that exceeds max_ns. `stats` has the method's order of the inputs, and a byte of
 * an operand takes byte_cycles to arrive. */
double ce_estimate_method_ns(const ce_pair_stats *stats, const ce_method *method, double byte_cycles, double max_ns,
                             ce_cost *cost);

/* Does the same for a step with its actual blocks. */
double ce_estimate_step_ns(const ce_pair_stats *stats, const ce_step *step, ce_cost *cost);

/* Initializes *step for `method`. `loops` has capacity for the rank of the nest, and must outlive the step. */
void ce_plan_step(ce_step *step, ce_loop *loops, const ce_pair_stats *stats, ce_method method);

/* Does the same for the cheapest method. */
void ce_plan_cheapest_step(ce_step *step, ce_loop *loops, const ce_nest *nest);

#endif
