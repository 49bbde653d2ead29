/* The singular values of a real bidiagonal matrix, to high relative accuracy, in two phases.
 *
 * 1. Sweeps without a shift, which subtract nothing (Demmel and Kahan, 1990), split the matrix until every
 *    unreduced block is well conditioned. Most matrices need none.
 * 2. In such a block, an error that is small compared with the norm is small compared with every singular value. So
 *    Golub and Kahan's shifted iteration finishes it, with the lanes in step as in tridiagonal_tmpl.c. */
#include "rotation.h"

/* Of an off-diagonal entry. It is above the rounding error of the shift, or phase 2 could not split a cluster. */
#define BIDIAGONAL_TOLERANCE (4 * EPSILON)

/* An ill-conditioned block of n rows has two singular values whose ratio exceeds about 1 + 3 / n. Phase 1 separates
 * them in at most 6 n sweeps. */
enum { MAX_UNSHIFTED_SWEEPS_PER_ROW = 30 };

/* For each index, the properties of the unreduced block that contains it. */
typedef struct block_properties {
    vec *largest;                 /* the largest magnitude of an entry */
    vec_bits *is_ill_conditioned; /* false at the last index of a block */
} block_properties;

/* Zeroes the off-diagonal entries that change no singular value by more than BIDIAGONAL_TOLERANCE times itself, and
 * describes the blocks. Returns the lanes that have an ill-conditioned one. */
static vec_bits analyse_blocks(const tl_band *band, const block_properties *blocks) {
    const vec *d = band->d;
    vec *e = band->e;
    int last = band->n - 1;
    vec max_condition = vec_splat(TL_MAX_CONDITION_PER_ROW);
    /* The reciprocal of the 1-norm of a column of the inverse. Its minimum estimates the smallest singular value.
     */
    vec mu = vec_abs(d[0]);
    vec smallest = mu;
    vec largest = mu;
    for (int i = 0;; i++) {
        blocks->largest[i] = largest;
        blocks->is_ill_conditioned[i] = smallest * max_condition < largest;
        if (i == last) {
            break;
        }
        vec coupling = vec_abs(e[i]);
        vec next = vec_abs(d[i + 1]);
        vec_bits is_split = coupling <= vec_max(mu * BIDIAGONAL_TOLERANCE, vec_splat(TL_UNDERFLOW_FLOOR));
        e[i] = vec_select(is_split, ZERO, e[i]);
        mu = next * (vec_select(is_split, ONE, mu) / vec_select(is_split, ONE, mu + coupling));
        max_condition = vec_select(is_split, ZERO, max_condition) + (real)TL_MAX_CONDITION_PER_ROW;
        smallest = vec_select(is_split, mu, vec_min(smallest, mu));
        largest = vec_select(is_split, next, vec_max(largest, vec_max(coupling, next)));
    }
    vec_bits is_ill_conditioned = blocks->is_ill_conditioned[last];
    vec_bits lanes = ZERO_BITS;
    for (int i = last - 1; i >= 0; i--) {
        vec_bits is_coupled = e[i] != 0;
        is_ill_conditioned = select_bits(is_coupled, is_ill_conditioned, blocks->is_ill_conditioned[i]);
        blocks->is_ill_conditioned[i] = is_ill_conditioned & is_coupled;
        blocks->largest[i] = vec_select(is_coupled, blocks->largest[i + 1], blocks->largest[i]);
        lanes |= blocks->is_ill_conditioned[i];
    }
    blocks->is_ill_conditioned[last] = ZERO_BITS;
    return lanes;
}

/* Rotates the indices i and i + 1 in the lanes `active[i]`. The last mask is empty. */
static void run_unshifted_sweep(const tl_band *band, const vec_bits *active) {
    vec *d = band->d;
    vec *e = band->e;
    rotation left = {.c = ONE};
    rotation right = {.c = ONE};
    vec_bits was_active = ZERO_BITS;
    for (int i = 0; i < band->n; i++) {
        if (!vec_any(was_active | active[i])) {
            continue;
        }
        bool is_last = i + 1 == band->n;
        right = make_rotation(d[i] * right.c, is_last ? ZERO : e[i], active[i]);
        if (i > 0) {
            e[i - 1] = vec_select(was_active, left.s * right.r, e[i - 1]);
        }
        left = make_rotation(left.c * right.r, is_last ? ZERO : d[i + 1] * right.s, active[i]);
        d[i] = left.r;
        was_active = active[i];
        if (vec_any(was_active)) {
            rotate_columns(band, band->left, i, left);
            rotate_columns(band, band->right, i, right);
        }
    }
}

/* Phase 1. Returns the lanes that did not converge. */
static vec_bits split_ill_conditioned_blocks(const tl_band *band, const block_properties *blocks) {
    int64_t max_sweeps = MAX_SWEEPS + (int64_t)MAX_UNSHIFTED_SWEEPS_PER_ROW * band->n;
    vec_bits active = analyse_blocks(band, blocks);
    for (int64_t sweep = 0; sweep < max_sweeps && vec_any(active); sweep++) {
        tl_poll_band(band);
        run_unshifted_sweep(band, blocks->is_ill_conditioned);
        active = analyse_blocks(band, blocks);
    }
    return active;
}

/* Stores where the unreduced block that ends at `last` starts in each `active` lane, and zeroes the entry above it.
 * The other lanes start at `last`. Returns the minimum start. */
TC_INLINE int find_bidiagonal_starts(vec *e, int last, vec tolerance, vec_bits active, vec *start) {
    *start = vec_splat((real)last);
    for (int i = last - 1;; i--) {
        *start = vec_select(active, vec_splat((real)i), *start);
        if (i == 0) {
            return 0;
        }
        vec_bits is_split = active & (vec_abs(e[i - 1]) <= tolerance);
        e[i - 1] = vec_select(is_split, ZERO, e[i - 1]);
        active &= ~is_split;
        if (!vec_any(active)) {
            return i;
        }
    }
}

/* Returns the smaller singular value of the last two rows. */
TC_INLINE vec get_shift(const vec *d, const vec *e, int last, vec_bits active) {
    vec p = vec_abs(d[last - 1]);
    vec r = vec_abs(d[last]);
    vec square = vec_select(active, e[last - 1] * e[last - 1], ONE);
    return 2 * p * r / (vec_sqrt(vec_fma(p + r, p + r, square)) + vec_sqrt(vec_fma(p - r, p - r, square)));
}

TC_INLINE void run_shifted_sweep(const tl_band *band, int last, vec tolerance, vec_bits active) {
    vec *d = band->d;
    vec *e = band->e;
    const matrix left_vectors = band->left;
    const matrix right_vectors = band->right;
    vec shift = get_shift(d, e, last, active);
    vec bulge = ZERO;
    vec start;
    for (int i = find_bidiagonal_starts(e, last, tolerance, active, &start); i < last; i++) {
        vec_bits is_rotated = start <= (real)i;
        vec_bits is_chasing = start < (real)i;
        vec above = i > 0 ? e[i - 1] : ZERO;
        rotation right = make_rotation(vec_select(is_chasing, above, (d[i] - shift) * (d[i] + shift)),
                                       vec_select(is_chasing, bulge, d[i] * e[i]), is_rotated);
        if (i > 0) {
            e[i - 1] = vec_select(is_chasing, right.r, above);
        }
        vec coupling = vec_fma(right.c, e[i], -right.s * d[i]);
        vec next = right.c * d[i + 1];
        rotation left = make_rotation(vec_fma(right.c, d[i], right.s * e[i]), right.s * d[i + 1], is_rotated);
        d[i] = left.r;
        e[i] = vec_fma(left.c, coupling, left.s * next);
        d[i + 1] = vec_fma(left.c, next, -left.s * coupling);
        if (i + 1 < last) {
            bulge = left.s * e[i + 1];
            e[i + 1] *= left.c;
        }
        rotate_columns(band, left_vectors, i, left);
        rotate_columns(band, right_vectors, i, right);
    }
}

/* Phase 2. Each block is scaled to a norm near 1 meanwhile, since the first rotation of a sweep takes fourth
 * powers. Returns the lanes that did not converge. */
static vec_bits diagonalise_blocks(const tl_band *band, const vec *largest) {
    vec *d = band->d;
    vec *e = band->e;
    vec_bits unconverged = ZERO_BITS;
    for (int i = 0; i < band->n; i++) {
        vec scale = power_of_two(-get_exponent(largest[i]));
        d[i] *= scale;
        if (i + 1 < band->n) {
            e[i] *= scale;
        }
    }
    for (int last = band->n - 1; last >= 0; last--) {
        tl_poll_band(band);
        vec_bits exponent = get_exponent(largest[last]);
        vec tolerance = largest[last] * power_of_two(-exponent) * BIDIAGONAL_TOLERANCE;
        vec_bits active = last > 0 ? vec_abs(e[last - 1]) > tolerance : ZERO_BITS;
        for (int sweep = 0; sweep < MAX_SWEEPS && vec_any(active); sweep++) {
            run_shifted_sweep(band, last, tolerance, active);
            active &= vec_abs(e[last - 1]) > tolerance;
        }
        unconverged |= active;
        d[last] *= power_of_two(exponent);
    }
    return unconverged;
}

static void make_values_nonnegative(const tl_band *band) {
    vec *d = band->d;
    for (int j = 0; j < band->n; j++) {
        vec sign = vec_select(d[j] < 0, -ONE, ONE);
        for (int i = 0; i < band->right.rows; i++) {
            *element_at(band->right, i, j) = lane_scale(*element_at(band->right, i, j), sign);
        }
        d[j] = vec_abs(d[j]);
    }
}

void TL_REAL_INSTANCE(tl_iterate_bidiagonal)(const tl_band *band, tl_context stack) {
    block_properties blocks;
    blocks.largest = allocate_reals(&stack, band->n);
    blocks.is_ill_conditioned = allocate_indices(&stack, band->n);
    vec_bits unconverged = split_ill_conditioned_blocks(band, &blocks);
    unconverged |= diagonalise_blocks(band, blocks.largest);
    make_values_nonnegative(band);
    memcpy(band->unconverged, &unconverged, sizeof unconverged);
}
