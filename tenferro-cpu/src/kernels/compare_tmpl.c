/* The kernels of the ordered dtypes: comparisons, minimum and maximum, abs and sign, argmax and argmin. */
#include "variant.h"

#if !IS_INTEGER
#include <tcontract/kernel/simd.h>
#endif

/* Returns x, or NaN if `source` is NaN. It sets all bits to make the NaN, because a second conditional expression
 * would prevent vectorization. */
TC_INLINE comparable propagate_nan(comparable x, comparable source) {
    union {
        comparable value;
        lane_uint bits;
    } result = {.value = x};
    result.bits |= (lane_uint)(0 - (lane_uint)is_nan(source));
    return normalize_bool(result.value);
}

TC_INLINE comparable max_value(comparable x, comparable y) { return propagate_nan(x > y ? x : y, x); }
TC_INLINE comparable min_value(comparable x, comparable y) { return propagate_nan(x < y ? x : y, x); }

DEFINE_ELEMENTWISE(maximum, comparable, comparable, max_value(x[i], y[i]))
DEFINE_ELEMENTWISE(minimum, comparable, comparable, min_value(x[i], y[i]))
DEFINE_ELEMENTWISE(clamp, comparable, comparable, min_value(max_value(x[i], y[i]), z[i]))
DEFINE_ELEMENTWISE(less, uint8_t, comparable, normalize_bool(x[i]) < normalize_bool(y[i]))
DEFINE_ELEMENTWISE(less_equal, uint8_t, comparable, normalize_bool(x[i]) <= normalize_bool(y[i]))
DEFINE_ELEMENTWISE(logical_not, uint8_t, comparable, x[i] == 0)

#if IS_BOOL
DEFINE_ELEMENTWISE(abs, comparable, comparable, normalize_bool(x[i]))
#elif IS_INTEGER
DEFINE_ELEMENTWISE(abs, real, comparable, x[i] < 0 ? -(real)x[i] : (real)x[i])
#else
DEFINE_ELEMENTWISE(abs, real, real, real_abs(x[i]))
#endif

#if !IS_BOOL
TC_INLINE comparable get_sign(comparable x) {
    if (x > 0) {
        return 1;
    }
    if (x < 0) {
        return -1;
    }
    return is_nan(x) ? x : 0;
}

DEFINE_ELEMENTWISE(sign, comparable, comparable, get_sign(x[i]))
#endif

/* ---- argmax and argmin ---- */

/* A partial result. */
typedef struct candidate {
    comparable value;
    int64_t position;
} candidate;

/* Returns whether x is strictly more extreme than `best`. NaN is more extreme than any number. */
TC_INLINE bool is_more_extreme(comparable x, comparable best, bool is_max) {
    bool exceeds_best = is_max ? x > best : x < best;
    bool is_x_nan = is_nan(x);
    bool is_best_nan = is_nan(best);
    return exceeds_best | (is_x_nan & !is_best_nan);
}

TC_INLINE const comparable *get_row(const ce_fold *fold, int64_t row) {
    return (const comparable *)(fold->from + row * fold->row_bytes);
}

#if !IS_INTEGER
/* Compares two vectors at x with `target`, and updates the two running maxima of the matches' distances to the end.
 * `distances` holds those of the first vector. */
TC_INLINE void update_max_distances(vec *max_distances, const real *x, real target, vec distances) {
    max_distances[0] = vec_max(max_distances[0], (vec)((vec_load(x) == target) & (vec_bits)distances));
    max_distances[1] = vec_max(max_distances[1], (vec)((vec_load(x + VEC_REALS) == target) &
                                                       (vec_bits)(distances - (real)VEC_BYTES / REAL_BYTES)));
}
#endif

/* Returns count - i for the first i with x[i] == target, or 0 if there is none. That is the maximum over all
 * matches, so it needs no branch. */
TC_INLINE int32_t find_distance_to_end(const comparable *x, int32_t count, comparable target) {
#if !IS_INTEGER
    enum { STEP = 2 * VEC_REALS };
    if (count >= STEP) {
        vec distances = (real)count - vec_count_from(0);
        vec max_distances[2] = {{0}};
        for (int32_t i = 0; i + STEP < count; i += STEP) {
            update_max_distances(max_distances, x + i, target, distances);
            distances -= (real)STEP;
        }
        update_max_distances(max_distances, x + count - STEP, target, (real)STEP - vec_count_from(0));
        vec lane_maxima = vec_max(max_distances[0], max_distances[1]);
        real maximum = 0;
        for (int lane = 0; lane < VEC_REALS; lane++) {
            maximum = real_max(lane_maxima[lane], maximum);
        }
        return (int32_t)maximum;
    }
#endif
    int32_t max_distance = 0;
    for (int32_t i = 0; i < count; i++) {
        int32_t distance = -(normalize_bool(x[i]) == target) & (count - i);
        max_distance = distance > max_distance ? distance : max_distance;
    }
    return max_distance;
}

/* Returns the index of the first of the `length` elements of x that equals `target`, or is NaN if `target` is.
 * There must be one. */
TC_INLINE int64_t find_first_match(const comparable *x, int64_t length, comparable target) {
    enum { CHUNK_LENGTH = 256 }; /* the elements that are compared between two branches */
    int64_t index = 0;
    if (is_nan(target)) {
        while (!is_nan(x[index])) {
            index++;
        }
        return index;
    }
    int32_t distance = 0;
    while (distance == 0) {
        int32_t count = length - index < CHUNK_LENGTH ? (int32_t)(length - index) : CHUNK_LENGTH;
        distance = find_distance_to_end(x + index, count, target);
        index += count;
    }
    return index - distance;
}

/* Each row is read twice: once for its extremum, and then from the cache up to the first occurrence of that. If
 * all rows have one result, a row that an earlier one beats needs no position. */
TC_INLINE void locate_in_rows(const ce_fold *fold, bool is_max) {
    enum { ROWS_PER_BLOCK = 16 };
    const tfr_cpu_reduce_context *context = fold->context;
    comparable extrema[ROWS_PER_BLOCK];
    comparable best = 0;
    for (int64_t row = 0; row < fold->height; row++) {
        const comparable *x = get_row(fold, row);
        if (row % ROWS_PER_BLOCK == 0) {
            ce_fold block = {.context = context,
                             .from = (const char *)x,
                             .row_bytes = fold->row_bytes,
                             .width = fold->width,
                             .height = fold->height - row < ROWS_PER_BLOCK ? fold->height - row : ROWS_PER_BLOCK,
                             .to = extrema};
            context->find_row_extrema(&block);
        }
        comparable extremum = extrema[row % ROWS_PER_BLOCK];
        int64_t index = 0;
        if (row == 0 || !context->has_one_result || !is_more_extreme(best, extremum, is_max)) {
            best = extremum;
            index = find_first_match(x, fold->width, extremum);
        }
        ((candidate *)fold->to)[row] =
            (candidate){.value = extremum, .position = fold->position + row * fold->row_step + index * fold->step};
    }
}

TC_INLINE void locate_in_columns(const ce_fold *fold, bool is_max) {
    enum { BLOCK_BYTES = 4096, BLOCK_WIDTH = BLOCK_BYTES / sizeof(comparable) }; /* both arrays stay in L1 */
    comparable extrema[BLOCK_WIDTH];
    lane_uint best_rows[BLOCK_WIDTH];
    for (int64_t first = 0; first < fold->width; first += BLOCK_WIDTH) {
        int64_t width = fold->width - first < BLOCK_WIDTH ? fold->width - first : BLOCK_WIDTH;
        for (int64_t i = 0; i < width; i++) {
            extrema[i] = normalize_bool(get_row(fold, 0)[first + i]);
            best_rows[i] = 0;
        }
        for (int64_t row = 1; row < fold->height; row++) {
            const comparable *x = get_row(fold, row) + first;
            IVDEP
            for (int64_t i = 0; i < width; i++) {
                comparable value = normalize_bool(x[i]);
                comparable previous = extrema[i];
                lane_uint update_mask = (lane_uint)(0 - (lane_uint)is_more_extreme(value, previous, is_max));
                best_rows[i] = (update_mask & (lane_uint)row) | (~update_mask & best_rows[i]);
                extrema[i] = is_max ? max_value(value, previous) : min_value(value, previous);
            }
        }
        for (int64_t i = 0; i < width; i++) {
            ((candidate *)fold->to)[first + i] =
                (candidate){.value = extrema[i], .position = fold->position + (int64_t)best_rows[i] * fold->step};
        }
    }
}

/* Reduces partial results. Of equal values, the one with the lowest position is selected. */
TC_INLINE void reduce_candidates(const ce_fold *fold, bool is_max, bool is_by_rows) {
    candidate *output = fold->to;
    for (int64_t row = 0; row < fold->height; row++) {
        for (int64_t column = 0; column < fold->width; column++) {
            candidate next = ((const candidate *)get_row(fold, row))[column];
            candidate *best = &output[is_by_rows ? row : column];
            bool is_first = (is_by_rows ? column : row) == 0;
            if (is_first || is_more_extreme(next.value, best->value, is_max) ||
                (!is_more_extreme(best->value, next.value, is_max) && next.position < best->position)) {
                *best = next;
            }
        }
    }
}

DEFINE_ELEMENTWISE(extract_positions, int64_t, candidate, x[i].position)

/* Defines `name` as the table entry of argmax or argmin. */
#define DEFINE_ARG_REDUCTION(name, is_max)                                                                         \
    static void TC_PER_TYPE(name##_rows)(const ce_fold *fold) { locate_in_rows(fold, is_max); }                    \
    static void TC_PER_TYPE(name##_columns)(const ce_fold *fold) { locate_in_columns(fold, is_max); }              \
    static void TC_PER_TYPE(name##_later_rows)(const ce_fold *fold) { reduce_candidates(fold, is_max, true); }     \
    static void TC_PER_TYPE(name##_later_columns)(const ce_fold *fold) { reduce_candidates(fold, is_max, false); } \
    static const tfr_cpu_reduce_kernel name = {.partial_bytes = sizeof(candidate),                                 \
                                               .first = FOLDS(name),                                               \
                                               .later = FOLDS(name##_later),                                       \
                                               .finish = TC_PER_TYPE(extract_positions)};

DEFINE_ARG_REDUCTION(argmax, true)
DEFINE_ARG_REDUCTION(argmin, false)

REGISTER_KERNELS(compare) {
    kernels->maps[TFR_MAP_MAXIMUM] = MEMORY_BOUND_KERNEL(maximum);
    kernels->maps[TFR_MAP_MINIMUM] = MEMORY_BOUND_KERNEL(minimum);
    kernels->maps[TFR_MAP_CLAMP] = MEMORY_BOUND_KERNEL(clamp);
    kernels->maps[TFR_MAP_ABS] = MEMORY_BOUND_KERNEL(abs);
    kernels->maps[TFR_MAP_LESS] = MEMORY_BOUND_KERNEL(less);
    kernels->maps[TFR_MAP_LESS_EQUAL] = MEMORY_BOUND_KERNEL(less_equal);
    kernels->reductions[TFR_REDUCE_ARGMAX] = argmax;
    kernels->reductions[TFR_REDUCE_ARGMIN] = argmin;
    kernels->maps[TFR_MAP_NOT] = MEMORY_BOUND_KERNEL(logical_not);
#if !IS_BOOL
    kernels->maps[TFR_MAP_SIGN] = MEMORY_BOUND_KERNEL(sign);
#endif
}
