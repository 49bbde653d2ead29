/* Substitution with a small triangular matrix. A few columns of B are transposed in registers, so that a SIMD
 * vector holds a row. */
#include "variant.h"

enum { ROWS = TL_SUBSTITUTED_ROWS };

/* A pivot beyond this magnitude, or below its inverse, is scaled before it is inverted. */
#define MAX_UNSCALED_PIVOT TC_BY_PRECISION(0x1p60F, 0x1p500)

/* A triangular matrix in the order of the substitution, padded with zeros. The inverse of pivot k, which may be out
 * of range, is scales[k] * inverses[k]. */
typedef struct packed_triangle {
    elem negated[ROWS][ROWS];
    elem inverses[ROWS];
    real scales[ROWS];
} packed_triangle;

TC_INLINE elem get_value(matrix t, int i, int j) {
    return t.conjugate ? elem_conj(*element_at(t, i, j)) : *element_at(t, i, j);
}

TC_INLINE real choose_pivot_scale(real magnitude) {
    if (magnitude < 1 / MAX_UNSCALED_PIVOT) {
        return MAX_UNSCALED_PIVOT;
    }
    return magnitude > MAX_UNSCALED_PIVOT ? 1 / MAX_UNSCALED_PIVOT : 1;
}

static void pack_triangle(packed_triangle *packed, matrix t, bool is_upper, bool is_unit) {
    if (is_upper) {
        /* Reversing the rows and columns makes it lower triangular. */
        t.data = element_at(t, t.rows - 1, t.rows - 1);
        t.row_stride = -t.row_stride;
        t.column_stride = -t.column_stride;
    }
    for (int k = 0; k < t.rows; k++) {
        if (t.row_stride == 1 && !(IS_COMPLEX && t.conjugate)) {
            EACH_SPAN(s, 0, t.rows, store(packed->negated[k], s, -load(element_at(t, 0, k), s)));
        } else {
            for (int i = k + 1; i < t.rows; i++) {
                packed->negated[k][i] = elem_neg(get_value(t, i, k));
            }
        }
        elem pivot = is_unit ? elem_of(1, 0) : get_value(t, k, k);
        packed->scales[k] = choose_pivot_scale(elem_max_abs(pivot));
        packed->inverses[k] = is_unit ? pivot : elem_inverse(elem_scale(pivot, packed->scales[k]));
    }
}

/* Transposes the first VEC_ELEMS columns of `b`, or as many as it has, into `rows`. */
TC_INLINE void load_rows(matrix b, vec *rows) {
    TC_UNROLL
    for (int i = 0; i < ROWS; i += VEC_ELEMS) {
        if (i >= b.rows) {
            break;
        }
        span s = make_partial_span(i, min_int(b.rows - i, VEC_ELEMS));
        vec tile[VEC_ELEMS];
        TC_UNROLL
        for (int l = 0; l < VEC_ELEMS; l++) {
            tile[l] = l < b.columns ? load(element_at(b, 0, l), s) : (vec){0};
        }
        vec_transpose(tile, PARTS);
        TC_UNROLL
        for (int l = 0; l < VEC_ELEMS; l++) {
            rows[i + l] = tile[l];
        }
    }
}

TC_INLINE void store_rows(matrix b, const vec *rows) {
    TC_UNROLL
    for (int i = 0; i < ROWS; i += VEC_ELEMS) {
        if (i >= b.rows) {
            break;
        }
        span s = make_partial_span(i, min_int(b.rows - i, VEC_ELEMS));
        vec tile[VEC_ELEMS];
        TC_UNROLL
        for (int l = 0; l < VEC_ELEMS; l++) {
            tile[l] = rows[i + l];
        }
        vec_transpose(tile, PARTS);
        TC_UNROLL
        for (int l = 0; l < VEC_ELEMS; l++) {
            if (l < b.columns) {
                store(element_at(b, 0, l), s, tile[l]);
            }
        }
    }
}

/* `row_count` is a constant, which may include padding. */
TC_INLINE void substitute_rows(const packed_triangle *t, bool is_unit, vec *first_row, ptrdiff_t stride,
                               int row_count) {
    vec x[ROWS];
    TC_UNROLL
    for (int i = 0; i < row_count; i++) {
        x[i] = first_row[i * stride];
    }
    TC_UNROLL
    for (int k = 0; k < row_count; k++) {
        if (!is_unit) {
            x[k] = multiply(x[k] * t->scales[k], make_multiplier(t->inverses[k]));
        }
        first_row[k * stride] = x[k];
        TC_UNROLL
        for (int i = 0; i < row_count; i++) {
            if (i > k) {
                x[i] = add_product(x[i], x[k], make_multiplier(t->negated[k][i]));
            }
        }
    }
}

void KERNEL(solve_triangular)(matrix t, bool is_upper, bool is_unit, matrix b) {
    int padded_count = t.rows <= ROWS / 2 ? ROWS / 2 : ROWS;
    packed_triangle packed;
    if (t.rows < padded_count) {
        memset(&packed, 0, sizeof packed);
    }
    pack_triangle(&packed, t, is_upper, is_unit);
    /* Back-substitution runs into the padding before `rows`. */
    vec padded_rows[ROWS + ROWS / 2];
    vec *rows = padded_rows + ROWS / 2;
    vec *first_row = is_upper ? rows + t.rows - 1 : rows;
    ptrdiff_t stride = is_upper ? -1 : 1;
    for (int i = t.rows; i < padded_count; i++) {
        first_row[i * stride] = (vec){0};
    }
    for (int j = 0; j < b.columns; j += VEC_ELEMS) {
        load_rows(trailing_submatrix(b, 0, j), rows);
        if (padded_count == ROWS) {
            substitute_rows(&packed, is_unit, first_row, stride, ROWS);
        } else {
            substitute_rows(&packed, is_unit, first_row, stride, ROWS / 2);
        }
        store_rows(trailing_submatrix(b, 0, j), rows);
    }
}
