/* The QR iteration with Wilkinson's shift on a real tridiagonal matrix. All lanes work on the same last
 * row, each from the top of its own unreduced block, and wait for the slowest. An off-diagonal entry is compared
 * with its two diagonal neighbours, so that the small eigenvalues of a graded matrix keep their digits. */
#include "rotation.h"

/* Of an off-diagonal entry, relative to the geometric mean of its neighbours. It is above the rounding error of the
 * shift, or the iteration could not split a cluster. */
#define TRIDIAGONAL_TOLERANCE (2 * EPSILON)

/* The matrix is reversed if its last row is this many times larger than its first. */
enum { REVERSAL_RATIO = 16 };

TC_INLINE vec_bits is_negligible(const vec *d, const vec *e, int i, vec squared_floor) {
    return e[i] * e[i] <= vec_fma(vec_abs(d[i] * d[i + 1]),
                                  vec_splat(TRIDIAGONAL_TOLERANCE * TRIDIAGONAL_TOLERANCE), squared_floor);
}

TC_INLINE void swap_lanes(vec_bits mask, vec *x, vec *y) {
    vec first = *x;
    *x = vec_select(mask, *y, first);
    *y = vec_select(mask, first, *y);
}

/* Sweeps run downwards, and preserve small entries only if they meet the large ones first. */
static void move_large_entries_up(const tl_band *band) {
    vec *d = band->d;
    vec *e = band->e;
    int last = band->n - 1;
    vec top = vec_abs(d[0]) + vec_abs(e[0]);
    vec bottom = vec_abs(d[last]) + vec_abs(e[last - 1]);
    vec_bits is_reversed = top * (real)REVERSAL_RATIO < bottom;
    if (!vec_any(is_reversed)) {
        return;
    }
    for (int i = 0; i < last - i; i++) {
        swap_lanes(is_reversed, &d[i], &d[last - i]);
        swap_lanes(is_reversed, &e[i], &e[last - 1 - i]);
        for (int row = 0; row < band->right.rows; row++) {
            swap_lanes(is_reversed, (vec *)element_at(band->right, row, i),
                       (vec *)element_at(band->right, row, last - i));
        }
    }
}

/* Stores where the unreduced block that ends at `last` starts in each `active` lane, and zeroes the entry above it.
 * The other lanes start at `last`. Returns the minimum start. */
TC_INLINE int find_tridiagonal_starts(const vec *d, vec *e, int last, vec squared_floor, vec_bits active,
                                      vec *start) {
    *start = vec_splat((real)last);
    for (int i = last - 1;; i--) {
        *start = vec_select(active, vec_splat((real)i), *start);
        if (i == 0) {
            return 0;
        }
        vec_bits is_split = active & is_negligible(d, e, i - 1, squared_floor);
        e[i - 1] = vec_select(is_split, ZERO, e[i - 1]);
        active &= ~is_split;
        if (!vec_any(active)) {
            return i;
        }
    }
}

TC_INLINE vec get_wilkinson_shift(const vec *d, const vec *e, int last, vec_bits active) {
    vec half_gap = (d[last - 1] - d[last]) / 2;
    vec square = vec_select(active, e[last - 1] * e[last - 1], ONE);
    vec root = vec_sqrt(vec_fma(half_gap, half_gap, square));
    return d[last] - square / (half_gap + vec_select(half_gap >= 0, root, -root));
}

/* The shift is subtracted from each diagonal entry in turn, and no new off-diagonal entry is a difference (Pal,
 * Walker and Kahan). Chasing a bulge instead would round the shift away at the top of a graded matrix. */
TC_INLINE void run_sweep(const tl_band *band, int last, vec squared_floor, vec_bits active) {
    vec *d = band->d;
    vec *e = band->e;
    const matrix vectors = band->right;
    vec shift = get_wilkinson_shift(d, e, last, active);
    vec start;
    int first = find_tridiagonal_starts(d, e, last, squared_floor, active, &start);
    vec pivot = d[first] - shift;
    vec gamma = pivot;
    rotation previous = {.c = ONE};
    for (int i = first; i < last; i++) {
        vec_bits is_rotated = start <= (real)i;
        rotation g = make_rotation(pivot, e[i], is_rotated);
        if (i > first) {
            e[i - 1] = vec_select(start < (real)i, previous.s * g.r, e[i - 1]);
        }
        pivot = vec_fma(g.c, d[i + 1] - shift, -g.s * (previous.c * e[i]));
        vec next_gamma = g.c * pivot;
        d[i] = vec_select(is_rotated, gamma + (d[i + 1] - next_gamma), d[i]);
        gamma = next_gamma;
        previous = g;
        rotate_columns(band, vectors, i, g);
    }
    e[last - 1] = vec_select(active, previous.s * pivot, e[last - 1]);
    d[last] = vec_select(active, shift + gamma, d[last]);
}

static vec get_normwise_floor(const tl_band *band) {
    const vec *d = band->d;
    const vec *e = band->e;
    vec largest = vec_abs(d[band->n - 1]);
    for (int i = 0; i + 1 < band->n; i++) {
        largest = vec_max(largest, vec_max(vec_abs(d[i]), vec_abs(e[i])));
    }
    return vec_max(largest * EPSILON, vec_splat(TL_UNDERFLOW_FLOOR));
}

void TL_REAL_INSTANCE(tl_iterate_tridiagonal)(const tl_band *band) {
    vec_bits unconverged = ZERO_BITS;
    if (band->n > 2) {
        move_large_entries_up(band);
    }
    for (int last = band->n - 1; last > 0; last--) {
        tl_poll_band(band);
        vec squared_floor = vec_splat(TL_UNDERFLOW_FLOOR * TL_UNDERFLOW_FLOOR);
        vec_bits active = ~is_negligible(band->d, band->e, last - 1, squared_floor);
        for (int sweep = 0; sweep < MAX_SWEEPS && vec_any(active); sweep++) {
            if (sweep == MAX_RELATIVE_SWEEPS) {
                vec normwise_floor = get_normwise_floor(band);
                squared_floor = normwise_floor * normwise_floor;
            }
            run_sweep(band, last, squared_floor, active);
            active &= ~is_negligible(band->d, band->e, last - 1, squared_floor);
        }
        unconverged |= active;
    }
    memcpy(band->unconverged, &unconverged, sizeof unconverged);
}
