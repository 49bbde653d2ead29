/* Cholesky factorisation by panels with look-ahead. The diagonal block of a panel is factorised first, and the rows
 * below it then follow independently. Both halve the panel recursively, down to a few columns that are
 * left-looking.
 */
#include "blocked.h"

enum {
    CHOLESKY_BASE_WIDTH = 8,
    MAX_FULL_UPDATE_WIDTH = 48, /* up to which one product updates both triangles of a diagonal block */
    PANEL_ROW_QUANTUM = 32,
    PANEL_CHUNK_BYTES = 192 << 10, /* of rows that stay in L2 through the recursion */
};

/* Subtracts from column j of `rows` its products with the earlier columns, for the factor `l` of those columns. */
static void update_cholesky_column(matrix l, matrix rows, int j, const tl_worker *w) {
    elem factors[CHOLESKY_BASE_WIDTH];
    for (int k = 0; k < j; k++) {
        factors[k] = elem_conj(*element_at(l, j, k));
    }
    if (j > 0) {
        elem *x = element_at(rows, 0, j);
        get_kernels(w)->subtract_product(x, x, ADDRESS_OF(slice_columns(rows, 0, j)), factors);
    }
}

/* Returns whether all pivots are positive. */
static bool factor_unblocked_cholesky(matrix a, const tl_worker *w) {
    for (int j = 0; j < a.columns; j++) {
        elem *x = element_at(a, j, j);
        update_cholesky_column(a, trailing_submatrix(a, j, 0), j, w);
        if (!(elem_re(*x) > 0)) {
            return false;
        }
        real root = real_sqrt(elem_re(*x));
        get_kernels(w)->rescale(ADDRESS_OF(view_vector(x, a.rows - j)), 1 / root);
        *x = elem_of(root, 0);
    }
    return true;
}

/* Replaces `rows` by rows l^-H. */
static void solve_panel_rows(matrix l, matrix rows, const tl_worker *w) {
    if (l.rows <= CHOLESKY_BASE_WIDTH) {
        for (int j = 0; j < l.rows; j++) {
            update_cholesky_column(l, rows, j, w);
            get_kernels(w)->rescale(ADDRESS_OF(get_column(rows, j)), 1 / elem_re(*element_at(l, j, j)));
        }
        return;
    }
    int half = choose_split(l.rows, CHOLESKY_BASE_WIDTH);
    matrix first = slice_columns(rows, 0, half);
    matrix second = trailing_submatrix(rows, 0, half);
    solve_panel_rows(block(l, 0, 0, half, half), first, w);
    tl_gemm(w, second, first, adjoint(block(l, half, 0, l.rows - half, half)), true);
    solve_panel_rows(trailing_submatrix(l, half, half), second, w);
}

/* The range counts from the end of the panel's diagonal block. */
static void solve_panel_range(const void *context, int begin, int end, const tl_worker *w) {
    const matrix *panel = context;
    int width = panel->columns;
    int chunk_length = round_up(PANEL_CHUNK_BYTES / (width * (int)sizeof(elem)), PANEL_ROW_QUANTUM);
    for (int i = begin; i < end; i += chunk_length) {
        solve_panel_rows(slice_rows(*panel, 0, width),
                         slice_rows(*panel, width + i, width + min_int(i + chunk_length, end)), w);
    }
}

/* Subtracts `l` times the adjoint of its first rows from the lower trapezoid of `d`. */
static void update_trapezoid(const tl_worker *w, matrix d, matrix l) {
    int n = d.columns;
    if (n <= MAX_FULL_UPDATE_WIDTH) {
        tl_gemm(w, d, l, adjoint(slice_rows(l, 0, n)), true);
        return;
    }
    int half = choose_split(n, MAX_FULL_UPDATE_WIDTH);
    tl_gemm(w, trailing_submatrix(d, n, 0), trailing_submatrix(l, n, 0), adjoint(slice_rows(l, 0, n)), true);
    update_trapezoid(w, block(d, 0, 0, n, half), slice_rows(l, 0, n));
    update_trapezoid(w, block(d, half, half, n - half, n - half), slice_rows(l, half, n));
}

static void update_cholesky_columns(const void *context, int panel_begin, int panel_end, int begin, int end,
                                    const tl_worker *w) {
    const matrix *a = context;
    matrix lower_rows = trailing_submatrix(*a, begin, 0);
    update_trapezoid(w, slice_columns(lower_rows, begin, end), slice_columns(lower_rows, panel_begin, panel_end));
}

/* Factorises the columns [begin, end) of `a`, in all its rows. */
static bool factor_cholesky_columns(const matrix *a, int begin, int end, const tl_worker *w) {
    if (end - begin <= CHOLESKY_BASE_WIDTH) {
        return factor_unblocked_cholesky(slice_columns(trailing_submatrix(*a, begin, 0), begin, end), w);
    }
    int middle = begin + choose_split(end - begin, CHOLESKY_BASE_WIDTH);
    if (!factor_cholesky_columns(a, begin, middle, w)) {
        return false;
    }
    update_cholesky_columns(a, begin, middle, middle, end, w);
    return factor_cholesky_columns(a, middle, end, w);
}

static bool factor_cholesky_panel(const void *context, int begin, int end, const tl_worker *w) {
    const matrix panel = slice_columns(trailing_submatrix(*(const matrix *)context, begin, 0), begin, end);
    int width = end - begin;
    if ((double)panel.rows * width * sizeof(elem) <= PANEL_CHUNK_BYTES) {
        return factor_cholesky_columns(&panel, 0, width, w);
    }
    if (!factor_cholesky_columns(ADDRESS_OF(slice_rows(panel, 0, width)), 0, width, w)) {
        return false;
    }
    int row_count = panel.rows - width;
    double ns = tl_estimate_gemm_ns(w, (double)row_count * width * width);
    tl_parallel_for(w, (tl_loop){.count = row_count, .quantum = PANEL_ROW_QUANTUM, .ns = ns}, solve_panel_range,
                    &panel);
    return true;
}

tc_outcome BLOCKED(cholesky)(const tl_worker *w, matrix a) {
    const tl_panels panels = {.count = a.rows,
                              .width = tl_choose_panel_width(a.rows),
                              .columns = a.rows,
                              .rows = a.rows,
                              .muladds = 0.5,
                              .factor = factor_cholesky_panel,
                              .update = update_cholesky_columns,
                              .context = &a};
    return tl_factor_panels(w, &panels) ? TC_COMPUTED : TC_NOT_POSITIVE_DEFINITE;
}
