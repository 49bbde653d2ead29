/* LU factorisations, determinants and solves of one member, in scalar arithmetic with a wider exponent range:
 * double for single precision, and long double for double precision. No scaling keeps the multipliers and the
 * products of substitution in range for every matrix whose entries span the range; a wider type does. It is one to
 * two orders of magnitude slower than the regular kernels, so it runs only for the members that ops/range.h
 * flags. */
#include <complex.h>
#include <math.h>

#include "recompute.h"

typedef elem entry;

#include "matrix_access.h"

typedef TC_BY_PRECISION(double, long double) wide_real;
#if IS_COMPLEX
typedef TC_BY_PRECISION(double complex, long double complex) wide;
#else
typedef wide_real wide;
#endif

/* Entries within this factor of the largest and of 1 are too close for a small pivot to be due to underflow. */
#define ORDINARY_SPREAD TC_BY_PRECISION(0x1p-31F, 0x1p-255)

/* A column-major matrix that holds triangular factors, with their permutations. */
typedef struct factors {
    wide *entries;
    int rows;
    int columns;
    int32_t *row_pivots;    /* step k swapped rows k and row_pivots[k] */
    int32_t *column_pivots; /* likewise, for full pivoting */
    const tl_worker *worker;
} factors;

/* One substitution: with the upper or lower triangle of the factors, after the transposition. */
typedef struct substitution {
    bool is_upper;
    bool is_unit;
    bool transposes;
    bool conjugates;
} substitution;

/* ---- Scalars ---- */

static wide_real get_real_part(wide x) { return TC_BY_PRECISION(creal, creall)(x); }
static wide_real get_imaginary_part(wide x) { return TC_BY_PRECISION(cimag, cimagl)(x); }

static wide make_wide(wide_real real_part, wide_real imaginary_part) {
    union {
        wide value;
        wide_real parts[PARTS];
    } x;
    x.parts[PARTS - 1] = imaginary_part;
    x.parts[0] = real_part;
    return x.value;
}

static wide_real get_magnitude(wide x) {
    return TC_BY_PRECISION(fabs, fabsl)(get_real_part(x)) + TC_BY_PRECISION(fabs, fabsl)(get_imaginary_part(x));
}

static wide widen_entry(elem x) { return make_wide(elem_re(x), elem_im(x)); }

/* Adding 0 turns -0 into 0, as the interleaved kernels do. */
static elem round_entry(wide x) { return elem_of((real)get_real_part(x) + 0, (real)get_imaginary_part(x) + 0); }

static wide multiply_by_power_of_two(wide x, long exponent) {
    return make_wide(TC_BY_PRECISION(scalbln, scalblnl)(get_real_part(x), exponent),
                     TC_BY_PRECISION(scalbln, scalblnl)(get_imaginary_part(x), exponent));
}

static void swap_entries(wide *x, wide *y) {
    wide saved = *x;
    *x = *y;
    *y = saved;
}

static wide *get_entry(const factors *f, int i, int j) { return f->entries + i + (ptrdiff_t)j * f->rows; }
static int64_t *get_index(matrix indices, int i) { return (int64_t *)indices.data + i * indices.row_stride; }

/* ---- Factorisation ---- */

static bool is_referenced(const tc_linalg *op, int i, int j) {
    if (op->family == TC_CHOLESKY_SOLVE) {
        return i >= j;
    }
    if (op->family != TC_TRIANGULAR_SOLVE) {
        return true;
    }
    return i == j ? !op->is_unit : (i < j) == op->is_upper;
}

static bool has_extreme_entries(const tc_linalg *op, matrix a) {
    real largest = 1;
    real smallest = 1;
    for (int j = 0; j < a.columns; j++) {
        for (int i = 0; i < a.rows; i++) {
            real magnitude = is_referenced(op, i, j) ? elem_max_abs(*element_at(a, i, j)) : 0;
            largest = real_max(largest, magnitude);
            if (magnitude > 0 && magnitude < smallest) {
                smallest = magnitude;
            }
        }
    }
    return smallest < largest * ORDINARY_SPREAD;
}

/* The sum covers the factors, one right-hand side and two arrays of pivots. It is the same on all platforms, since
 * it affects the choice of regime. */
double tl_get_extended_bytes(int m, int n) {
    _Static_assert(sizeof(wide) <= 2 * sizeof(elem), "a wide entry has at most twice the size of a regular one");
    return tl_get_matrix_bytes(m, n + 1, 2 * sizeof(elem)) + tl_get_matrix_bytes(min_int(m, n), 2, sizeof(int32_t));
}

static factors load_matrix(tl_context *scratch, const tc_linalg *op, matrix a) {
    factors f = {.rows = a.rows, .columns = a.columns};
    f.entries = tl_allocate(scratch, (size_t)a.rows * (size_t)a.columns, sizeof(wide));
    f.row_pivots = tl_allocate(scratch, (size_t)min_int(a.rows, a.columns), sizeof(int32_t));
    f.column_pivots = tl_allocate(scratch, (size_t)min_int(a.rows, a.columns), sizeof(int32_t));
    for (int j = 0; j < a.columns; j++) {
        for (int i = 0; i < a.rows; i++) {
            *get_entry(&f, i, j) = is_referenced(op, i, j) ? widen_entry(*element_at(a, i, j)) : i == j;
        }
    }
    for (int k = 0; k < min_int(a.rows, a.columns); k++) {
        f.row_pivots[k] = k;
        f.column_pivots[k] = k;
    }
    return f;
}

/* Moves the first largest entry of the columns [k, column_end), from row k on, to position (k, k). */
static void choose_pivot(const factors *f, int k, int column_end) {
    wide_real largest = 0;
    for (int j = k; j < column_end; j++) {
        for (int i = k; i < f->rows; i++) {
            wide_real magnitude = get_magnitude(*get_entry(f, i, j));
            if (magnitude > largest) {
                largest = magnitude;
                f->row_pivots[k] = i;
                f->column_pivots[k] = j;
            }
        }
    }
    for (int j = 0; j < f->columns; j++) {
        swap_entries(get_entry(f, k, j), get_entry(f, f->row_pivots[k], j));
    }
    for (int i = 0; i < f->rows; i++) {
        swap_entries(get_entry(f, i, k), get_entry(f, i, f->column_pivots[k]));
    }
}

static void factor_lu(const factors *f, bool pivots_columns) {
    for (int k = 0; k < min_int(f->rows, f->columns); k++) {
        tl_poll_cancellation(f->worker);
        choose_pivot(f, k, pivots_columns ? f->columns : k + 1);
        wide *multipliers = get_entry(f, 0, k);
        if (multipliers[k] == 0) {
            continue;
        }
        for (int i = k + 1; i < f->rows; i++) {
            multipliers[i] /= multipliers[k];
        }
        for (int j = k + 1; j < f->columns; j++) {
            wide *column = get_entry(f, 0, j);
            wide pivot_row_entry = column[k];
            for (int i = k + 1; pivot_row_entry != 0 && i < f->rows; i++) {
                column[i] -= multipliers[i] * pivot_row_entry;
            }
        }
    }
}

/* ---- Results of the factorisation ---- */

static void store_packed_factors(const factors *f, matrix packed, matrix pivots) {
    for (int j = 0; j < f->columns; j++) {
        for (int i = 0; i < f->rows; i++) {
            *element_at(packed, i, j) = round_entry(*get_entry(f, i, j));
        }
    }
    for (int k = 0; k < pivots.rows; k++) {
        *get_index(pivots, k) = f->row_pivots[k];
    }
}

static void store_triangles(const factors *f, matrix l, matrix u) {
    for (int k = 0; k < l.columns; k++) {
        for (int i = 0; i < l.rows; i++) {
            *element_at(l, i, k) = round_entry(i > k ? *get_entry(f, i, k) : i == k);
        }
        for (int j = 0; j < u.columns; j++) {
            *element_at(u, k, j) = round_entry(j >= k ? *get_entry(f, k, j) : 0);
        }
    }
}

static void store_permutation(const int32_t *pivots, int pivot_count, matrix permutation) {
    for (int i = 0; i < permutation.rows; i++) {
        *get_index(permutation, i) = i;
    }
    for (int k = 0; k < pivot_count; k++) {
        int64_t saved = *get_index(permutation, k);
        *get_index(permutation, k) = *get_index(permutation, pivots[k]);
        *get_index(permutation, pivots[k]) = saved;
    }
}

static void store_determinant(const factors *f, tc_family family, const matrix *outputs) {
    wide mantissa = 1;
    long exponent = 0;
    for (int k = 0; k < f->rows; k++) {
        mantissa *= f->row_pivots[k] == k ? *get_entry(f, k, k) : -*get_entry(f, k, k);
        int shift = 0;
        (void)frexpl(get_magnitude(mantissa), &shift);
        mantissa = multiply_by_power_of_two(mantissa, -shift);
        exponent += shift;
    }
    if (family == TC_DET) {
        *element_at(outputs[0], 0, 0) = round_entry(multiply_by_power_of_two(mantissa, exponent));
        return;
    }
    wide_real modulus = (wide_real)hypotl(get_real_part(mantissa), get_imaginary_part(mantissa));
    *element_at(outputs[0], 0, 0) = round_entry(modulus > 0 ? mantissa / modulus : 0);
    *(real *)outputs[1].data = (real)(logl(modulus) + (long double)exponent * logl(2));
}

/* ---- Solves ---- */

static wide get_coefficient(const factors *f, substitution s, int i, int j) {
    wide x = s.transposes ? *get_entry(f, j, i) : *get_entry(f, i, j);
    return IS_COMPLEX && s.conjugates ? make_wide(get_real_part(x), -get_imaginary_part(x)) : x;
}

static void substitute_vector(const factors *f, substitution s, wide *x) {
    for (int step = 0; step < f->rows; step++) {
        int k = s.is_upper ? f->rows - 1 - step : step;
        if (x[k] == 0) {
            continue;
        }
        if (!s.is_unit) {
            x[k] /= get_coefficient(f, s, k, k);
        }
        int end = s.is_upper ? k : f->rows;
        for (int i = s.is_upper ? 0 : k + 1; i < end; i++) {
            x[i] -= get_coefficient(f, s, i, k) * x[k];
        }
    }
}

static void solve_vector(const factors *f, const tc_linalg *op, wide *x) {
    if (op->family == TC_CHOLESKY_SOLVE) {
        substitute_vector(f, (substitution){.is_upper = false}, x);
        substitute_vector(f, (substitution){.is_upper = true, .transposes = true, .conjugates = true}, x);
        return;
    }
    bool has_transposition = op->family == TC_TRIANGULAR_SOLVE || op->family == TC_LU_SOLVE;
    substitution s = {.transposes = has_transposition && op->transposition != TC_AS_IS,
                      .conjugates = has_transposition && op->transposition == TC_ADJOINT};
    if (op->family == TC_TRIANGULAR_SOLVE) {
        s.transposes = s.transposes != op->is_right; /* the driver has transposed B and X */
        s.is_upper = op->is_upper != s.transposes;
        substitute_vector(f, s, x);
        return;
    }
    for (int k = 0; !s.transposes && k < f->rows; k++) {
        swap_entries(&x[k], &x[f->row_pivots[k]]);
    }
    s.is_unit = !s.transposes;
    substitute_vector(f, s, x);
    s.is_upper = true;
    s.is_unit = s.transposes;
    substitute_vector(f, s, x);
    for (int k = f->rows - 1; s.transposes && k >= 0; k--) {
        swap_entries(&x[k], &x[f->row_pivots[k]]);
    }
}

static bool is_finite_column(matrix a, int j) {
    for (int i = 0; i < a.rows; i++) {
        if (!isfinite(elem_re(*element_at(a, i, j))) || !isfinite(elem_im(*element_at(a, i, j)))) {
            return false;
        }
    }
    return true;
}

/* An entry of X that is too large for the dtype rounds to an infinity, and leaves the others correct. */
static tc_outcome solve_columns(const factors *f, const tl_member *member, bool skips_finite_columns,
                                wide *vector) {
    const tc_linalg *op = member->operation;
    matrix b = member->inputs[tc_family_inputs(op->family) - 1];
    matrix x = member->outputs[0];
    for (int k = 0; k < f->rows; k++) {
        if (*get_entry(f, k, k) == 0) {
            return TC_SINGULAR;
        }
    }
    for (int j = 0; j < x.columns; j++) {
        tl_poll_cancellation(f->worker);
        if (skips_finite_columns && is_finite_column(x, j)) {
            continue;
        }
        for (int i = 0; i < x.rows; i++) {
            vector[i] = op->family == TC_INV ? i == j : widen_entry(*element_at(b, i, j));
        }
        solve_vector(f, op, vector);
        for (int i = 0; i < x.rows; i++) {
            if (!isfinite(get_magnitude(vector[i]))) {
                return TC_OVERFLOWS;
            }
            *element_at(x, i, j) = round_entry(vector[i]);
        }
    }
    return TC_COMPUTED;
}

static tc_outcome solve_system(const factors *f, const tl_member *member, bool skips_finite_columns,
                               tl_context scratch) {
    tc_family family = member->operation->family;
    if (family == TC_SOLVE || family == TC_INV) {
        factor_lu(f, false);
    }
    for (int k = 0; family == TC_LU_SOLVE && k < f->rows; k++) {
        f->row_pivots[k] = (int32_t)*get_index(member->inputs[1], k);
    }
    wide *vector = tl_allocate(&scratch, (size_t)f->rows, sizeof(wide));
    tc_outcome outcome = solve_columns(f, member, skips_finite_columns, vector);
    matrix x = member->outputs[0];
    for (int j = 0; outcome != TC_COMPUTED && j < x.columns; j++) {
        for (int i = 0; i < x.rows; i++) {
            *element_at(x, i, j) = elem_of(NAN, NAN);
        }
    }
    return outcome;
}

tc_outcome tl_recompute_extended(const tl_member *member, tl_context scratch) {
    const tc_linalg *op = member->operation;
    const matrix *outputs = member->outputs;
    bool is_factor_unreliable =
        (member->range_flags & TL_PIVOT_OVERFLOW) ||
        ((member->range_flags & TL_SMALL_PIVOT) && has_extreme_entries(op, member->inputs[0]));
    bool has_overflow = (member->range_flags & TL_SOLUTION_OVERFLOW) && member->outcome == TC_COMPUTED;
    if (!is_factor_unreliable && !has_overflow) {
        return member->outcome;
    }
    factors f = load_matrix(&scratch, op, member->inputs[0]);
    f.worker = member->worker;
    int pivot_count = min_int(f.rows, f.columns);
    switch (op->family) {
    case TC_LU_FACTOR:
        factor_lu(&f, false);
        store_packed_factors(&f, outputs[0], outputs[1]);
        return TC_COMPUTED;
    case TC_LU:
        factor_lu(&f, false);
        store_permutation(f.row_pivots, pivot_count, outputs[0]);
        store_triangles(&f, outputs[1], outputs[2]);
        return TC_COMPUTED;
    case TC_LU_FULL_PIVOT:
        factor_lu(&f, true);
        store_permutation(f.row_pivots, pivot_count, outputs[0]);
        store_permutation(f.column_pivots, pivot_count, outputs[1]);
        store_triangles(&f, outputs[2], outputs[3]);
        return TC_COMPUTED;
    case TC_DET:
    case TC_SLOGDET:
        factor_lu(&f, false);
        store_determinant(&f, op->family, outputs);
        return TC_COMPUTED;
    default:
        return solve_system(&f, member, !is_factor_unreliable, scratch);
    }
}
