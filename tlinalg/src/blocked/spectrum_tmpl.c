/* Chooses the method for a real tridiagonal or bidiagonal matrix. The errors of divide and conquer are relative to
 * the largest value. Where that would cost small values their digits, the QR iteration computes the values in
 * double precision, and the vectors of a small matrix too. It is compiled for real types only. */
#include <math.h>

#include "divide.h"
#include "iterative/iterative.h"
#include "variant_table.h"

enum {
    /* Up to this order the iteration also computes the vectors, which costs about as much as divide and conquer. */
    MAX_ITERATED_VECTOR_ORDER = 32,
    ITERATION_VECTORS = 5, /* d, e, the sorted values, and the two that the bidiagonal iteration takes */
};

/* Returns an estimate of the smallest singular value, within a factor of sqrt(n) (Demmel and Kahan, 1990). Blocks
 * that are exactly zero do not count, since divide and conquer returns their values exactly. */
static double estimate_smallest_singular_value(const tl_spectrum *s) {
    double smallest = HUGE_VAL;
    double mu = 0;
    for (int i = 0; i < s->n; i++) {
        double coupling = i > 0 ? real_abs(s->off_diagonal[i - 1]) : 0;
        mu = real_abs(s->diagonal[i]) * (coupling > 0 ? mu / (mu + coupling) : 1);
        if (mu < smallest && (mu > 0 || coupling > 0 || s->off_diagonal[i] != 0)) {
            smallest = mu;
        }
    }
    return smallest;
}

/* Returns the smallest nonzero maximum of a row of the tridiagonal matrix. */
static double get_smallest_row_norm(const tl_spectrum *s) {
    double smallest = HUGE_VAL;
    for (int i = 0; i < s->n; i++) {
        real above = i > 0 ? real_abs(s->off_diagonal[i - 1]) : 0;
        real norm = real_max(real_abs(s->diagonal[i]), real_max(above, real_abs(s->off_diagonal[i])));
        if (norm > 0 && norm < smallest) {
            smallest = norm;
        }
    }
    return smallest;
}

static bool has_small_values(const tl_spectrum *s) {
    real largest = 0;
    for (int i = 0; i < s->n; i++) {
        largest = real_max(largest, real_max(real_abs(s->diagonal[i]), real_abs(s->off_diagonal[i])));
    }
    double threshold = largest / ((double)TL_MAX_CONDITION_PER_ROW * s->n);
    if (s->form == TL_BIDIAGONAL) {
        return estimate_smallest_singular_value(s) < threshold;
    }
    /* Small rows that appear only during the reduction consist of its rounding errors. */
    return s->min_input_diagonal < threshold && get_smallest_row_norm(s) < threshold;
}

/* Returns n rounded up to whole cache lines of doubles. A load stalls after a partial store to the same vector. */
static int get_padded_row_count(int n) { return (int)(tc_align((size_t)n * sizeof(double)) / sizeof(double)); }

/* Returns the identity of order n, above padding rows of zeros. */
static matrix allocate_identity(tl_context *stack, int n) {
    matrix a = tl_allocate_matrix(stack, get_padded_row_count(n), n, sizeof(double));
    double *entries = a.data;
    memset(entries, 0, (size_t)(a.column_stride * n) * sizeof *entries);
    for (int i = 0; i < n; i++) {
        entries[i + i * a.column_stride] = 1;
    }
    return a;
}

/* Returns a result of allocate_identity in this precision, without its padding. */
static matrix allocate_rounded_copy(tl_context *stack, matrix doubles) {
    matrix a = allocate_matrix(stack, doubles.columns, doubles.columns);
    const double *entries = doubles.data;
    for (int j = 0; j < a.columns; j++) {
        for (int i = 0; i < a.rows; i++) {
            *element_at(a, i, j) = elem_of((real)entries[i + j * doubles.column_stride], 0);
        }
    }
    return a;
}

/* Sorts the indices of `values` into the order of the results. The iteration leaves them nearly sorted or nearly
 * reversed, and has taken more than n^2 operations itself. */
static void sort_indices(const tl_spectrum *s, const double *values, int *order) {
    double sign = s->form == TL_BIDIAGONAL ? -1 : 1;
    for (int i = 0; i < s->n; i++) {
        int position = i;
        for (; position > 0 && sign * values[order[position - 1]] > sign * values[i]; position--) {
            order[position] = order[position - 1];
        }
        order[position] = i;
    }
}

/* Sets `values`, `accurate_values` and `order`, and with `has_vectors` the other results. Returns whether the
 * iteration converged. */
static bool run_qr_iteration(tl_worker *w, tl_spectrum *s, bool has_vectors) {
    tl_context *stack = &w->context;
    size_t n = (size_t)s->n;
    double *d = tl_allocate(stack, n, sizeof(double));
    double *e = tl_allocate(stack, n, sizeof(double));
    double *sorted = tl_allocate(stack, n, sizeof(double));
    for (size_t i = 0; i < n; i++) {
        d[i] = s->diagonal[i];
        e[i] = s->off_diagonal[i];
    }
    int64_t unconverged = 0;
    const tl_vector_kernels *f64_kernels = tl_get_isa_kernels(w->isa, TC_F64)->vector_kernels;
    tl_band band = {
        .n = s->n, .d = d, .e = e, .unconverged = &unconverged, .rotate = f64_kernels->rotate, .worker = w};
    if (has_vectors) {
        band.left = allocate_identity(stack, s->n);
        band.right = allocate_identity(stack, s->n);
    }
    if (s->form == TL_BIDIAGONAL) {
        tl_iterate_bidiagonal_f64_one(&band, *stack);
    } else {
        tl_iterate_tridiagonal_f64_one(&band);
    }
    s->order = tl_allocate(stack, n, sizeof(int));
    sort_indices(s, d, s->order);
    for (size_t i = 0; i < n; i++) {
        sorted[i] = d[s->order[i]] / s->upscale;
        s->values[i] = (real)sorted[i];
    }
    s->accurate_values = sorted;
    s->left = allocate_rounded_copy(stack, band.left);
    s->right = allocate_rounded_copy(stack, band.right);
    s->gap[0] = s->n;
    s->gap[1] = s->n;
    return !unconverged;
}

double BLOCKED(spectrum_bytes)(tl_form form, int n, bool has_vectors) {
    double bytes = tl_get_matrix_bytes(n, ITERATION_VECTORS + 1, sizeof(double));
    if (has_vectors && n <= MAX_ITERATED_VECTOR_ORDER) {
        bytes += 2 * tl_get_matrix_bytes(get_padded_row_count(n), n, sizeof(double));
    }
    return bytes + BLOCKED(divide_bytes)(form, n, has_vectors);
}

bool BLOCKED(compute_spectrum)(tl_worker *w, tl_spectrum *s) {
    if (has_small_values(s)) {
        bool iterates_vectors = s->has_vectors && s->n <= MAX_ITERATED_VECTOR_ORDER;
        if (!run_qr_iteration(w, s, iterates_vectors)) {
            return false;
        }
        if (iterates_vectors || !s->has_vectors) {
            return true;
        }
    }
    for (int i = 0; i < s->n; i++) {
        s->diagonal[i] /= s->upscale;
        s->off_diagonal[i] /= s->upscale;
    }
    BLOCKED(divide)(w, s);
    return true;
}
