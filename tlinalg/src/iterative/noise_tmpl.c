/* Estimates the rounding noise of a Schur form, below which eigenvalues count as repeated. */
#include "rotation.h"

/* A matrix is graded if a row or column has a squared norm below this many EPSILON times the largest. Its
 * eigenvalues can then be accurate although they are as small as the noise of the large ones. */
enum { GRADING_UNITS = 256 };

void TL_ESTIMATE_NOISE(TC_VARIANT)(const tl_worker *w, matrix a, void *noise) {
    vec total = ZERO;
    vec largest = ZERO;
    vec smallest = vec_splat(TC_BY_PRECISION(FLT_MAX, DBL_MAX));
    for (int j = 0; j < a.columns; j++) {
        tl_poll_cancellation(w);
        vec column = ZERO;
        vec row = ZERO;
        for (int i = 0; i < a.rows; i++) {
            column = add_square(column, *element_at(a, i, j));
            row = add_square(row, *element_at(a, j, i));
        }
        total += column;
        largest = vec_max(largest, vec_max(column, row));
        smallest = vec_min(smallest, vec_select(column > 0, column, smallest));
        smallest = vec_min(smallest, vec_select(row > 0, row, smallest));
    }
    vec_bits is_graded = smallest < largest * (GRADING_UNITS * EPSILON);
    vec normwise = vec_sqrt(total) * (TL_NOISE_UNITS * EPSILON);
    vec_store(noise, vec_max(vec_select(is_graded, ZERO, normwise), vec_splat(TL_UNDERFLOW_FLOOR)));
}
