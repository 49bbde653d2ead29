/* Balancing by a permutation and by powers of two (Parlett and Reinsch, 1969). */
#include "balance.h"

enum {
    MAX_BALANCE_PASSES = 100,
    /* A matrix is scaled only if a row and its column differ by this factor. Most matrices then need no
     * residual check of their vectors. */
    MIN_IMBALANCE = 4,
    MIN_STEP_IMBALANCE = 2, /* the same factor for each step, once a matrix is scaled */
};

/* A step must reduce the sum of the norms of its row and column to this fraction. */
#define MAX_NORM_RATIO ((real)0.95)

/* No step increases a norm beyond this. The entries that couple to isolated eigenvalues have no other bound. */
#define MAX_NORM ((real)TC_BY_PRECISION(0x1p32, 0x1p256))

/* ---- The permutation ---- */

static matrix reverse_rows(matrix a) {
    a.data = element_at(a, a.rows - 1, 0);
    a.row_stride = -a.row_stride;
    return a;
}

/* Returns the first column in [first, end) that has only zeros off the diagonal from row `first` on, or `end`. */
static vec_bits find_isolated_column(matrix a, int first, vec_bits end) {
    vec_bits column = end;
    for (int j = first; vec_any(column > j); j++) {
        vec_bits is_isolated = column > j;
        for (int i = a.rows - 1; i >= first && vec_any(is_isolated); i--) {
            if (i != j) {
                is_isolated &= max_abs(*element_at(a, i, j)) == 0;
            }
        }
        column = select_bits(is_isolated, splat_index(j), column);
    }
    return column;
}

/* Moves isolated columns before `end` to the front, records the swaps in `pivots`, and returns their number. */
static vec_bits isolate_columns(const tl_group *g, matrix a, vec_bits end, vec_bits *pivots) {
    vec_bits count = ZERO_BITS;
    for (int k = 0; k < a.rows; k++) {
        tl_poll_cancellation(&g->worker);
        vec_bits column = find_isolated_column(a, k, end);
        vec_bits is_found = column < end;
        end &= is_found;
        count = select_bits(is_found, splat_index(k + 1), count);
        pivots[k] = select_bits(is_found, column, splat_index(k));
        if (vec_any(pivots[k] != k)) {
            tl_swap_rows(a, k, pivots[k]);
            tl_swap_rows(transposed(a), k, pivots[k]);
        }
    }
    return count;
}

void tl_isolate_eigenvalues(const tl_group *g, matrix a, tl_balancing *balancing) {
    /* Moving rows to the end is moving the columns of this view to the front. */
    matrix antitranspose = reverse_rows(transposed(reverse_rows(a)));
    balancing->end = a.rows - isolate_columns(g, antitranspose, splat_index(a.rows), balancing->row_pivots);
    balancing->begin = isolate_columns(g, a, balancing->end, balancing->column_pivots);
}

void tl_undo_isolation(matrix vectors, const tl_balancing *balancing) {
    if (vec_any(balancing->begin > 0)) {
        tl_apply_pivots(vectors, balancing->column_pivots, vectors.rows, true);
    }
    if (vec_any(balancing->end < vectors.rows)) {
        tl_apply_pivots(reverse_rows(vectors), balancing->row_pivots, vectors.rows, true);
    }
}

/* ---- The scaling ---- */

TC_INLINE vec_bits is_coupled(const tl_balancing *balancing, int i) {
    return (balancing->begin <= i) & (balancing->end > i);
}

typedef struct column_norms {
    vec coupled; /* over the rows [begin, end) */
    vec total;
} column_norms;

/* The diagonal counts, which keeps a nearly triangular matrix as it is (James, Langou and Lowery, 2014). */
TC_INLINE column_norms get_column_norms(matrix a, int j, const tl_balancing *balancing) {
    column_norms norms = {.coupled = ZERO, .total = ZERO};
    for (int i = 0; i < a.rows; i++) {
        vec magnitude = max_abs(*element_at(a, i, j));
        norms.coupled += vec_select(is_coupled(balancing, i), magnitude, ZERO);
        norms.total += magnitude;
    }
    return norms;
}

/* Returns the exponent by which to scale column i up and row i down, or 0 if their norms are within a factor of
 * `min_imbalance`. */
static vec_bits choose_step(matrix a, int i, const tl_balancing *balancing, real min_imbalance) {
    column_norms column = get_column_norms(a, i, balancing);
    column_norms row = get_column_norms(transposed(a), i, balancing);
    vec smaller = vec_min(column.coupled, row.coupled);
    vec larger = vec_max(column.coupled, row.coupled);
    vec_bits is_scaled = is_coupled(balancing, i) & (smaller > 0) & (larger > smaller * min_imbalance);
    if (!vec_any(is_scaled)) {
        return ZERO_BITS;
    }
    vec_bits step = get_exponent(2 * larger / vec_select(is_scaled, smaller, ONE)) >> 1;
    vec factor = power_of_two(step);
    vec_bits is_column_smaller = column.coupled < row.coupled;
    is_scaled &= smaller * factor + larger / factor < (smaller + larger) * MAX_NORM_RATIO;
    is_scaled &= vec_select(is_column_smaller, column.total, row.total) * factor < MAX_NORM;
    return select_bits(is_column_smaller, step, -step) & is_scaled;
}

static void apply_step(matrix a, int i, vec_bits step) {
    for (int j = 0; j < a.rows; j++) {
        if (j != i) {
            *element_at(a, j, i) = lane_scale(*element_at(a, j, i), power_of_two(step));
            *element_at(a, i, j) = lane_scale(*element_at(a, i, j), power_of_two(-step));
        }
    }
}

void tl_balance(const tl_group *g, matrix a, tl_balancing *balancing) {
    balancing->is_scaled = ZERO_BITS;
    for (int i = 0; i < a.rows; i++) {
        tl_poll_cancellation(&g->worker);
        balancing->exponents[i] = ZERO_BITS;
        balancing->is_scaled |= choose_step(a, i, balancing, MIN_IMBALANCE) != 0;
    }
    bool has_changed = vec_any(balancing->is_scaled);
    for (int pass = 0; has_changed && pass < MAX_BALANCE_PASSES; pass++) {
        has_changed = false;
        for (int i = 0; i < a.rows; i++) {
            tl_poll_cancellation(&g->worker);
            vec_bits step = choose_step(a, i, balancing, MIN_STEP_IMBALANCE) & balancing->is_scaled;
            if (vec_any(step != 0)) {
                has_changed = true;
                balancing->exponents[i] += step;
                apply_step(a, i, step);
            }
        }
    }
}

static void undo_balancing_of_vector(const tl_group *g, matrix x, const tl_balancing *balancing) {
    vec_bits max_exponent = splat_index(-MAX_BALANCE_PASSES * BIAS);
    for (int i = 0; i < x.rows; i++) {
        vec magnitude = max_abs(*element_at(x, i, 0));
        vec_bits exponent = get_exponent(magnitude) + balancing->exponents[i];
        max_exponent = select_bits(magnitude > 0, vec_bits_max(max_exponent, exponent), max_exponent);
    }
    for (int i = 0; i < x.rows; i++) {
        *element_at(x, i, 0) =
            lane_ldexp(*element_at(x, i, 0), (balancing->exponents[i] - max_exponent) & balancing->is_scaled);
    }
    tl_rescale(g, x, vec_select(balancing->is_scaled, 1 / vec_sqrt(tl_sum_squares(g, x)), ONE));
}

void tl_undo_balancing(const tl_group *g, matrix vectors, const tl_balancing *balancing) {
    for (int j = 0; j < vectors.columns; j++) {
        tl_poll_cancellation(&g->worker);
        undo_balancing_of_vector(g, get_column(vectors, j), balancing);
    }
}
