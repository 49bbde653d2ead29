/* Triangles of a matrix, and permutations that differ from lane to lane. */
#include "permute.h"

enum {
    SWAP_UNROLL = 4 / PARTS,  /* columns whose entries stay in registers during one swap */
    PIVOT_BLOCK_COLUMNS = 32, /* columns that stay in the cache through all swaps of a permutation */
    MAX_SEPARATE_LANES = 4,   /* up to which a swap makes one pass per lane */
};

TC_INLINE void clear_entries(lane *x, int count) {
    if (VEC_REALS == 1) {
        memset(x, 0, (size_t)max_int(count, 0) * sizeof *x);
        return;
    }
    for (int i = 0; i < count; i++) {
        x[i] = from_real(ZERO);
        __asm__ volatile("" ::: "memory"); /* prevents a call to memset, which is slower for a short column */
    }
}

void tl_set_identity(matrix a) {
    for (int j = 0; j < a.columns; j++) {
        clear_entries(element_at(a, 0, j), a.rows);
        if (j < a.rows) {
            *element_at(a, j, j) = from_real(ONE);
        }
    }
}

void tl_clear_below(matrix a) {
    for (int j = 0; j < min_int(a.columns, a.rows - 1); j++) {
        clear_entries(element_at(a, j + 1, j), a.rows - j - 1);
    }
}

void tl_clear_above(matrix a) {
    for (int j = 1; j < a.columns; j++) {
        clear_entries(element_at(a, 0, j), min_int(j, a.rows));
    }
}

/* The rows that a swap visits, and the lanes in which each is swapped. */
typedef struct swap_targets {
    vec_bits masks[VEC_REALS];
    int rows[VEC_REALS + 1]; /* one more, for a store past the last match */
} swap_targets;

/* Fills *targets for a swap of `row` with `other` in a matrix of `row_count` rows, and returns their number. */
TC_INLINE int list_swap_targets(int row_count, int row, vec_bits other, swap_targets *targets) {
    int count = 0;
    if (VEC_REALS == 1) {
        targets->rows[0] = (int)other[0];
        return targets->rows[0] != row;
    }
    if (row_count - row <= VEC_REALS) {
        /* Visiting all of a few rows avoids mispredicted branches. */
        for (; count < row_count - row - 1; count++) {
            targets->rows[count] = row + 1 + count;
        }
    } else if (VEC_REALS <= MAX_SEPARATE_LANES) {
        for (; count < VEC_REALS && vec_any(other != row); count++) {
            targets->rows[count] = (int)other[count];
            targets->masks[count] = vec_count_from(0) == (real)count;
        }
        return count;
    } else {
        for (int i = row + 1; i < row_count; i++) {
            targets->rows[count] = i;
            count += vec_any(other == i);
        }
    }
    for (int t = 0; t < count; t++) {
        targets->masks[t] = other == targets->rows[t];
    }
    return count;
}

/* Swaps in the first `column_count` columns of `a`. The entries of `row` stay in registers meanwhile. */
TC_INLINE void swap_in_columns(matrix a, int row, const swap_targets *targets, int target_count, int column_count) {
    lane entries[SWAP_UNROLL];
    TC_UNROLL
    for (int j = 0; j < column_count; j++) {
        entries[j] = *element_at(a, row, j);
    }
    for (int t = 0; t < target_count; t++) {
        vec_bits mask = VEC_REALS == 1 ? ~ZERO_BITS : targets->masks[t];
        lane *target_row = element_at(a, targets->rows[t], 0);
        TC_UNROLL
        for (int j = 0; j < column_count; j++) {
            lane target = target_row[j * a.column_stride];
            target_row[j * a.column_stride] = lane_select(mask, entries[j], target);
            entries[j] = lane_select(mask, target, entries[j]);
        }
    }
    TC_UNROLL
    for (int j = 0; j < column_count; j++) {
        *element_at(a, row, j) = entries[j];
    }
}

/* Swaps the first entries of two arrays, a cache line at a time, and returns their number. */
static int swap_full_lines(lane *x, lane *y, int count) {
    enum { LINE_LENGTH = sizeof(lane) < TC_ALIGNMENT ? TC_ALIGNMENT / sizeof(lane) : 1 };
    int i = 0;
    for (; i + LINE_LENGTH <= count; i += LINE_LENGTH) {
        lane line[LINE_LENGTH];
        memcpy(line, x + i, sizeof line);
        memcpy(x + i, y + i, sizeof line);
        memcpy(y + i, line, sizeof line);
    }
    return i;
}

void tl_swap_view_rows(const matrix *view, int row, vec_bits other) {
    const matrix a = *view;
    swap_targets targets;
    int target_count = list_swap_targets(a.rows, row, other, &targets);
    if (target_count == 0) {
        return;
    }
    int j = 0;
    if (VEC_REALS == 1 && a.column_stride == 1) {
        j = swap_full_lines(element_at(a, row, 0), element_at(a, targets.rows[0], 0), a.columns);
    }
    for (; j + SWAP_UNROLL <= a.columns; j += SWAP_UNROLL) {
        swap_in_columns(trailing_submatrix(a, 0, j), row, &targets, target_count, SWAP_UNROLL);
    }
    for (; j < a.columns; j++) {
        swap_in_columns(trailing_submatrix(a, 0, j), row, &targets, target_count, 1);
    }
}

void tl_swap_indices(vec_bits *indices, int count, int position, vec_bits other) {
    vec_bits original = indices[position];
    vec_bits replacement = original;
    int begin = VEC_REALS == 1 ? (int)other[0] : position;
    int end = VEC_REALS == 1 ? begin + 1 : count;
    for (int i = begin; i < end; i++) {
        replacement = select_bits(other == i, indices[i], replacement);
        indices[i] = select_bits(other == i, original, indices[i]);
    }
    indices[position] = replacement;
}

void tl_apply_pivots(matrix b, const vec_bits *pivots, int count, bool is_inverse) {
    int width = b.column_stride == 1 ? b.columns : PIVOT_BLOCK_COLUMNS;
    for (int j = 0; j < b.columns; j += width) {
        for (int step = 0; step < count; step++) {
            int k = is_inverse ? count - 1 - step : step;
            tl_swap_rows(slice_columns(b, j, min_int(j + width, b.columns)), k, pivots[k]);
        }
    }
}

TC_INLINE vec get_sort_key(vec value, bool is_by_magnitude) { return is_by_magnitude ? -vec_abs(value) : value; }

/* Selection sort needs only n - 1 swaps of columns. */
void tl_sort_values(vec *values, int n, bool is_by_magnitude, const matrix *matrices, int matrix_count) {
    for (int k = 0; k + 1 < n; k++) {
        vec min_key = get_sort_key(values[k], is_by_magnitude);
        vec_bits min_index = splat_index(k);
        for (int i = k + 1; i < n; i++) {
            vec key = get_sort_key(values[i], is_by_magnitude);
            min_index = select_bits(key < min_key, splat_index(i), min_index);
            min_key = vec_select(key < min_key, key, min_key);
        }
        tl_swap_indices((vec_bits *)values, n, k, min_index);
        for (int i = 0; i < matrix_count; i++) {
            tl_swap_rows(transposed(matrices[i]), k, min_index);
        }
    }
}
