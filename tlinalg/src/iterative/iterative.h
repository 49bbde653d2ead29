/* The QR iterations on real tridiagonal and bidiagonal matrices, and the range and noise level that all iterations
 * work with. The templates are written for lanes. The blocked algorithms call their instances for one lane, so this
 * header names no vector type: a `void *` points to one real number, or one mask, per lane and element. */
#ifndef TL_ITERATIVE_H
#define TL_ITERATIVE_H

#include <string.h>
#include <tcontract/kernel/scalar.h>

#include "worker.h"

/* The instance of a function for the real type of this precision, in this variant. */
#define TL_REAL_INSTANCE(name) TC_PER_ISA(TC_BY_PRECISION(name##_f32, name##_f64))

/* The magnitude whose square is about to lose digits to underflow. Reflectors and rotations ignore smaller entries.
 */
#define TL_UNDERFLOW_FLOOR ((real)TC_BY_PRECISION(0x1p-51, 0x1p-484))

/* The largest condition number, per row, of a block on which errors of EPSILON times the norm are accepted. A lower
 * limit gives small values more digits, and costs more sweeps without a shift. */
enum { TL_MAX_CONDITION_PER_ROW = TC_BY_PRECISION(32, 128) };

/* Returns the power of two by which a normalised matrix of this shape can be multiplied before the square of its
 * norm overflows. That doubles the range of magnitudes whose squares do not underflow. */
TC_INLINE real tl_get_upscale_factor(int rows, int columns) {
    enum {
        NORMALISED_BITS = 10, /* a normalised entry is below 2^7.5, and sums of a few norms are squared */
        MAX_EXPONENT = TC_BY_PRECISION(FLT_MAX_EXP, DBL_MAX_EXP),
    };
    int count_bits = 64 - __builtin_clzll((uint64_t)rows * (uint64_t)columns);
    int exponent = MAX_EXPONENT / 2 - NORMALISED_BITS - (count_bits + 1) / 2;
    uint64_t bits = (uint64_t)(exponent + DBL_MAX_EXP - 1) << (DBL_MANT_DIG - 1);
    double factor;
    memcpy(&factor, &bits, sizeof factor);
    return (real)factor;
}

/* Returns a column-major matrix as a real one, in which the parts of a complex entry are adjacent rows. */
TC_INLINE matrix tl_view_as_real(matrix a) {
    a.rows *= PARTS;
    a.column_stride *= PARTS;
    return a;
}

/* A real tridiagonal matrix right * T * right^T, or an upper bidiagonal one left * B * right^T. */
typedef struct tl_band {
    int n;
    void *d;           /* the n diagonal entries, which become the values, in no order */
    void *e;           /* e[i] joins the indices i and i + 1; it is destroyed */
    matrix left;       /* real, and without rows if no vectors are requested */
    matrix right;      /* likewise */
    void *unconverged; /* receives the mask of the lanes that did not converge */
    /* For one lane of doubles, whose own code has no SIMD: the kernel that rotates the vectors, or NULL. */
    void (*rotate)(double *x, double *y, int count, double c, double s);
    const tl_worker *worker; /* of a large matrix, whose iteration polls for cancellation; otherwise NULL */
} tl_band;

/* Unwinds if the call that the band belongs to is cancelled. */
TC_INLINE void tl_poll_band(const tl_band *band) {
    if (band->worker) {
        tl_poll_cancellation(band->worker);
    }
}

/* Computes the eigenvalues of a tridiagonal `band`, and multiplies `right` by the eigenvectors. */
void TL_REAL_INSTANCE(tl_iterate_tridiagonal)(const tl_band *band);
void tl_iterate_tridiagonal_f64_one(const tl_band *band); // NOLINT(readability-redundant-declaration)

/* Computes the singular values of a bidiagonal `band` to high relative accuracy, and multiplies `left` and `right`
 * by the singular vectors. It takes two vectors of n real numbers from `stack`. */
void TL_REAL_INSTANCE(tl_iterate_bidiagonal)(const tl_band *band, tl_context stack);
void tl_iterate_bidiagonal_f64_one(const tl_band *band,
                                   tl_context stack); // NOLINT(readability-redundant-declaration)

/* Entries of a Schur form up to this many EPSILON times the Frobenius norm are rounding errors. */
enum { TL_NOISE_UNITS = 4 };

/* Stores in `noise` the rounding error to expect in any entry of the Schur form of the square matrix `a`. For a
 * graded matrix, whose small entries have errors in proportion to themselves, it stores TL_UNDERFLOW_FLOOR. */
#define TL_ESTIMATE_NOISE(variant) TC_JOIN(TC_JOIN(tl_estimate_noise, TC_ELEM), variant)
void TL_ESTIMATE_NOISE(TC_VARIANT)(const tl_worker *w, matrix a, void *noise);
void TL_ESTIMATE_NOISE(one)(const tl_worker *w, matrix a, void *noise); // NOLINT(readability-redundant-declaration)

/* Returns the factor that turns an eigenvalue's magnitude into its rounding error, in a matrix of order n. */
TC_INLINE real tl_get_relative_noise(int n) { return TL_NOISE_UNITS * EPSILON * real_sqrt((real)n); }

#endif
