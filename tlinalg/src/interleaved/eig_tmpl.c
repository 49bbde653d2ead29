/* Reduction to Hessenberg form, the QR iteration to Schur form, and back-substitution for the vectors. It is
 * compiled for complex types only; a real matrix comes with zero imaginary parts. */
#include "measure.h"
#include "schur.h"

/* A vector is scaled down when an entry exceeds this, since each step of the substitution can multiply it. */
enum { MAX_GROWTH = 16 };

/* Solves (T - t_kk) x = 0 with x_k = 1. Where an eigenvalue equals t_kk to within the noise, a right-hand side that
 * is noise too shows a semisimple eigenvalue: the equation holds for any entry, and zero keeps the vectors
 * independent. Otherwise the eigenvalue is defective, and the noise replaces the gap. */
static void solve_triangular_vector(const tl_group *g, const tl_lane_schur *s, int k, lane *x) {
    lane value = *element_at(s->h, k, k);
    vec noise = get_noise_level(s, max_abs(value));
    for (int i = 0; i < k; i++) {
        x[i] = lane_neg(*element_at(s->h, i, k));
    }
    x[k] = from_real(ONE);
    for (int j = k - 1; j >= 0; j--) {
        lane gap = lane_sub(*element_at(s->h, j, j), value);
        vec_bits is_repeated = max_abs(gap) <= noise;
        vec_bits is_semisimple = is_repeated & (max_abs(x[j]) <= noise * re(x[k]));
        lane quotient = lane_mul(x[j], lane_inverse(lane_select(is_repeated, from_real(noise), gap)));
        x[j] = lane_select(is_semisimple, from_real(ZERO), quotient);
        vec_bits is_large = max_abs(x[j]) > (real)MAX_GROWTH;
        if (vec_any(is_large)) {
            tl_ldexp_matrix(g, view_vector(x, k + 1), -get_exponent(max_abs(x[j])) & is_large);
        }
        for (int i = 0; i < j; i++) {
            x[i] = sub_product(x[i], *element_at(s->h, i, j), x[j]);
        }
    }
}

/* Scales `x` to unit length. In the lanes `is_real`, both its real and its imaginary part are eigenvectors, and it
 * becomes the longer one. */
static void normalise_vector(matrix x, vec_bits is_real) {
    vec real_square = ZERO;
    vec imaginary_square = ZERO;
    for (int i = 0; i < x.rows; i++) {
        lane value = *element_at(x, i, 0);
        real_square = vec_fma(re(value), re(value), real_square);
        imaginary_square = vec_fma(im(value), im(value), imaginary_square);
    }
    vec_bits is_imaginary_longer = imaginary_square > real_square;
    vec square = vec_select(is_real, vec_max(real_square, imaginary_square), real_square + imaginary_square);
    vec inverse = 1 / vec_sqrt(square);
    for (int i = 0; i < x.rows; i++) {
        lane value = *element_at(x, i, 0);
        lane longer_part = from_real(vec_select(is_imaginary_longer, im(value), re(value)));
        *element_at(x, i, 0) = lane_scale(lane_select(is_real, longer_part, value), inverse);
    }
}

/* Replaces the Schur vectors by the eigenvectors, from the last column back. `x` is scratch for one column. */
static void compute_vectors(const tl_group *g, const tl_lane_schur *s, lane *x) {
    int n = s->h.rows;
    for (int k = n - 1; k >= 0; k--) {
        solve_triangular_vector(g, s, k, x);
        for (int i = 0; i < n; i++) {
            lane sum = from_real(ZERO);
            for (int j = 0; j <= k; j++) {
                sum = add_product(sum, *element_at(s->z, i, j), x[j]);
            }
            *element_at(s->z, i, k) = sum;
        }
        normalise_vector(get_column(s->z, k), s->is_real ? im(*element_at(s->h, k, k)) == 0 : ZERO_BITS);
    }
    for (int k = 1; s->is_real && k < n; k++) {
        vec_bits is_conjugate = im(*element_at(s->h, k, k)) < 0;
        for (int i = 0; i < n; i++) {
            *element_at(s->z, i, k) =
                lane_select(is_conjugate, lane_conj(*element_at(s->z, i, k - 1)), *element_at(s->z, i, k));
        }
    }
}

void tl_measure_eig(const tl_requirements *requirements, tl_scratch_size *size) {
    size->auxiliary_bytes += tl_get_matrix_bytes(requirements->rows, 1, sizeof(lane));
}

void tl_eig(tl_group *g, matrix a, lane *values, matrix vectors) {
    tl_context stack = g->worker.context;
    int n = a.rows;
    lane *column = allocate_vector(&stack, n);
    lane *taus = values;
    tl_lane_schur s = {.h = a, .z = vectors.data ? vectors : slice_rows(a, 0, 0), .is_real = g->has_real_input};
    real upscale = tl_get_upscale_factor(n, n);
    tl_rescale(g, a, vec_splat(upscale));
    TL_ESTIMATE_NOISE(TC_VARIANT)(&g->worker, a, &s.noise);
    tl_reduce(a, false, taus, column);
    if (vectors.data) {
        tl_accumulate(a, taus, n - 1, 1, vectors);
    }
    tl_clear_below(trailing_submatrix(a, 1, 0));
    tl_fail_lanes(g, tl_compute_schur_form(&s), TC_NO_CONVERGENCE);
    if (vectors.data) {
        compute_vectors(g, &s, column);
    }
    for (int i = 0; i < n; i++) {
        values[i] = lane_scale(*element_at(a, i, i), vec_splat(1 / upscale));
    }
}
