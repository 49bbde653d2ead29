/* Balancing for eig: similarities without rounding errors that make the eigenvalues better conditioned. They are
 * compiled for complex types only. */
#ifndef TL_BALANCE_H
#define TL_BALANCE_H

#include "common.h"

#define tl_isolate_eigenvalues TC_PER_TYPE(tl_isolate_eigenvalues)
#define tl_undo_isolation TC_PER_TYPE(tl_undo_isolation)
#define tl_balance TC_PER_TYPE(tl_balance)
#define tl_undo_balancing TC_PER_TYPE(tl_undo_balancing)

typedef struct tl_balancing {
    /* Outside the indices [begin, end), the permuted matrix is upper triangular. */
    vec_bits begin;
    vec_bits end;
    vec_bits is_scaled;
    /* The caller provides these three arrays, with one element per row. */
    vec_bits *row_pivots;
    vec_bits *column_pivots;
    vec_bits *exponents;
} tl_balancing;

/* Permutes the rows and columns of `a` alike, so that each eigenvalue that the zeros of `a` expose is a diagonal
 * entry outside [begin, end). */
void tl_isolate_eigenvalues(const tl_group *g, matrix a, tl_balancing *balancing);

/* Turns eigenvectors of the permuted matrix into those of the original one. */
void tl_undo_isolation(matrix vectors, const tl_balancing *balancing);

/* After tl_isolate_eigenvalues, replaces the normalised `a` by D^-1 a D with D = 2^exponents, so that each row has
 * about the norm of its column. Sets `is_scaled` in the lanes that change. */
void tl_balance(const tl_group *g, matrix a, tl_balancing *balancing);

/* Turns eigenvectors of D^-1 a D into those of `a`, with unit length. */
void tl_undo_balancing(const tl_group *g, matrix vectors, const tl_balancing *balancing);

#endif
