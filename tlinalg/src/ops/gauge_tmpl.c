/* Fixes the arbitrary phases of eigenvectors and singular vectors. */
#include "common.h"

/* Divides the column `x` by the phase of its first largest entry, and returns that phase. */
static lane remove_phase(matrix x) {
    vec max_square = -ONE;
    vec_bits max_index = ZERO_BITS;
    lane max_entry = from_real(ONE);
    for (int i = 0; i < x.rows; i++) {
        vec square = add_square(ZERO, *element_at(x, i, 0));
        vec_bits is_larger = square > max_square;
        max_index = select_bits(is_larger, splat_index(i), max_index);
        max_entry = lane_select(is_larger, *element_at(x, i, 0), max_entry);
        max_square = vec_max(square, max_square);
    }
    lane phase = get_phase(max_entry);
    for (int i = 0; i < x.rows; i++) {
        lane rotated = lane_mul(*element_at(x, i, 0), lane_conj(phase));
        *element_at(x, i, 0) = lane_select(max_index == i, from_real(re(rotated)), rotated);
    }
    return phase;
}

void tl_fix_gauge(const tl_group *g, matrix u, matrix vh, int value_count) {
    if (!g->operation->fixes_gauge) {
        return;
    }
    for (int k = 0; k < u.columns; k++) {
        tl_poll_cancellation(&g->worker);
        lane phase = remove_phase(get_column(u, k));
        for (int j = 0; k < value_count && j < vh.columns; j++) {
            *element_at(vh, k, j) = lane_mul(*element_at(vh, k, j), phase);
        }
    }
    for (int k = value_count; k < vh.rows; k++) {
        remove_phase(get_column(transposed(vh), k));
    }
}
