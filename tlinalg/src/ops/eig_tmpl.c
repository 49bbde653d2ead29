/* Eigenvalues of a general matrix, compiled for complex types only. A badly scaled matrix is balanced first,
 * without which its small eigenvalues would have no correct digits. That can also degrade the vectors (Watkins,
 * 2006), so their residuals are checked. Inverse iteration repairs a vector and keeps its eigenvalue. If that fails
 * too, the matrix is decomposed without balancing. */
#include "balance.h"
#include "inverse_iteration.h"

typedef struct eig_scratch {
    matrix original; /* the permuted matrix before balancing */
    matrix unbalanced_values;
    tl_repair_scratch repair;
} eig_scratch;

/* Also sets the arrays of *balancing. */
TC_INLINE void reserve_eig_scratch(tl_allocator allocator, int n, eig_scratch *scratch, tl_balancing *balancing) {
    balancing->row_pivots = reserve_indices(allocator, n);
    balancing->column_pivots = reserve_indices(allocator, n);
    balancing->exponents = reserve_indices(allocator, n);
    scratch->original = reserve_matrix(allocator, n, n);
    scratch->unbalanced_values = reserve_column(allocator, n);
    scratch->repair = tl_reserve_repair_scratch(allocator, n);
}

static void measure_eig(tl_allocator allocator, tl_shape shape) {
    eig_scratch scratch;
    tl_balancing balancing;
    reserve_eig_scratch(allocator, shape.n, &scratch, &balancing);
}

/* Replaces the results in `lanes` by those of the matrix without balancing, which is destroyed.
 * `values` is scratch. */
static void decompose_unbalanced(tl_group *g, const tl_eigenproblem *p, lane *values, vec_bits lanes) {
    int n = p->a.rows;

    tl_eig(g, p->a, values, p->scratch);
    for (int j = 0; j < n; j++) {
        p->values[j] = lane_select(lanes, values[j], p->values[j]);
        for (int i = 0; i < n; i++) {
            *element_at(p->vectors, i, j) =
                lane_select(lanes, *element_at(p->scratch, i, j), *element_at(p->vectors, i, j));
        }
    }
}

static void run_eig(tl_group *g) {
    matrix a = g->inputs[0];
    matrix values = g->outputs[0];
    matrix vectors = g->outputs[1];
    if (is_empty(a)) {
        return;
    }
    eig_scratch scratch;
    tl_balancing balancing;
    reserve_eig_scratch(get_allocator(g), a.rows, &scratch, &balancing);

    vec_bits exponent = tl_normalise(g, a);
    tl_isolate_eigenvalues(g, a, &balancing);
    if (vectors.data) {
        tl_copy(g, a, scratch.original);
    }
    tl_balance(g, a, &balancing);
    bool is_scaled = vec_any(balancing.is_scaled);
    vec_bits balanced_exponent = is_scaled ? tl_normalise(g, a) : ZERO_BITS;
    tl_eig(g, a, values.data, vectors);
    tl_ldexp_matrix(g, values, balanced_exponent);
    if (vectors.data) {
        if (is_scaled) {
            tl_undo_balancing(g, vectors, &balancing);
            const tl_eigenproblem problem = {.norm = tl_compute_one_norm(scratch.original),
                                             .a = scratch.original,
                                             .values = values.data,
                                             .vectors = vectors,
                                             .scratch = a};
            vec_bits is_unrepaired = tl_repair_eigenvectors(g, &problem, &scratch.repair, balancing.is_scaled);
            if (vec_any(is_unrepaired)) {
                decompose_unbalanced(g, &problem, scratch.unbalanced_values.data, is_unrepaired);
            }
        }
        tl_undo_isolation(vectors, &balancing);
    }
    tl_ldexp_matrix(g, values, exponent);
    tl_fix_gauge(g, vectors, NOT_REQUESTED, 0);
}

const tl_descriptor DESCRIPTOR(TC_EIG) = {
    .run = run_eig,
    .measure_scratch = measure_eig,
    .factorisation = TL_EIG,
    .work = 15,
    .crossover = {.one_member = 4, .eight_members = 32},
};
