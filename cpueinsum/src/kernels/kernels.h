/* The interface of the kernels, which are compiled once per ISA. They take all addresses from scatter tables of
 * byte offsets, as in TBLIS, so the same code serves unpacked tensors of any rank and packed blocks. */
#ifndef CE_KERNELS_H
#define CE_KERNELS_H

#include <tcontract/exec.h>

#include "operands.h"
#include "prefetch_queue.h"
#include "shuffle.h"
#include "write_combiner.h"

/* ---- Multiplication ---- */

typedef enum ce_kernel {
    CE_KERNEL_OUTER, /* register tiles of outer products: vectors along m, and elements of B are broadcast */
    CE_KERNEL_LANES, /* register tiles with vectors along the batch */
    CE_KERNEL_DOT,   /* register tiles with vectors along k */
    /* GEMV- and AXPY-like loops with vectors along m, the batch or, for n = 1, k. They read a few contiguous runs
       concurrently from end to end, which is the order that the hardware prefetches best. */
    CE_KERNEL_STREAM,
    CE_KERNEL_SHUFFLE, /* permutes lanes in registers; it has a ce_shuffle instead of scatter tables */
} ce_kernel;

/* One index of a dimension. In the vector dimension it is one vector, or for CE_KERNEL_STREAM one contiguous run.
 */
typedef struct ce_scatter_entry {
    int64_t offset[CE_OPERAND_COUNT]; /* in bytes */
    union {
        int64_t real_count; /* the lanes of the vector that are in use */
        int64_t run_bytes;
    };
} ce_scatter_entry;

/* The arguments of D[batch, m, n] = alpha * sum over k of A[batch, m, k] * B[batch, n, k], plus D if `accumulates`.
 * The order of an element's multiply-adds follows from the table of k, so its bits do not depend on its tile. */
typedef struct ce_block {
    const char *a;
    const char *b;
    char *d;
    const ce_scatter_entry *table[CE_DIM_COUNT];
    size_t count[CE_DIM_COUNT]; /* of entries in each table; at least 1 */
    const void *alpha;          /* one element, or NULL for 1 */
    bool conjugate_a;
    bool conjugate_b;
    bool b_is_one; /* the zero imaginary part of B must not turn an infinity in A into NaN */
    bool accumulates;
    /* D gets non-temporal stores. Its vectors must be aligned, or for CE_KERNEL_STREAM its elements. */
    bool is_nontemporal;
    bool prefetches_d; /* a register tile prefetches its own part of D, and the other kernels prefetch ahead */
    bool prefetches_b; /* B is unpacked and exceeds L2 */
    /* The table of k has at least CE_MIN_UNIFORM_K equidistant entries from offset 0, ascending in B. */
    bool has_uniform_k_stride;
    bool has_full_vectors; /* no vector along m is partial */
    bool is_m_outermost;   /* the order of the loops over tiles */
    bool interleaves_dots; /* CE_KERNEL_STREAM computes several dot products concurrently */
    ce_dim vector_dim;     /* of CE_KERNEL_STREAM */
    const ce_shuffle *shuffle;
    ce_prefetch_queue *prefetch;
} ce_block;

typedef void ce_multiply_fn(const ce_block *block, ce_kernel kernel);

enum {
    CE_MAX_MR = 4,          /* the vectors along m of any register tile */
    CE_MAX_NR = 8,          /* its columns, each of which takes a general register */
    CE_MAX_VECTOR_B_NR = 4, /* the same for kernels that load vectors of B */
    CE_MIN_UNIFORM_K = 8,
    CE_MIN_K_TO_PREFETCH_D = 32,
    CE_STREAM_COUNT = 4,              /* the runs that CE_KERNEL_STREAM reads concurrently */
    CE_STREAM_STRIP_BYTES = 16 << 10, /* of partial sums that CE_KERNEL_STREAM keeps in L1 */
};

/* The largest tile that fits `registers` vector registers, with `parts` accumulators per element (2 if complex).
 * The accumulators take three quarters of the registers, or half if B is loaded as vectors. These are macros
 * because the table of microkernels needs constant expressions. */
#define CE_TILE_MAX_MR(registers) ((registers) == 32 ? CE_MAX_MR : CE_MAX_MR - 1)
#define CE_CONSTANT_MIN(a, b) ((a) < (b) ? (a) : (b))
#define CE_TILE_MAX_NR(registers, parts, kernel, mr)                                                               \
    CE_CONSTANT_MIN(((kernel) == CE_KERNEL_OUTER ? (registers)*3 / 4 : (registers) / 2) / ((mr) * (parts)),        \
                    (kernel) == CE_KERNEL_OUTER ? CE_MAX_NR : CE_MAX_VECTOR_B_NR)

/* ---- Copies ---- */

typedef struct ce_chunk_offset {
    ptrdiff_t source;
    ptrdiff_t target;
} ce_chunk_offset;

/* The arguments of a copy of chunk_count chunks. A unit is unit_bytes contiguous bytes. For the kernel `copy`, a
 * chunk is one unit. For `copy_strided` it is a row of units. For `transpose` it is a matrix, whose unit (i, j)
 * moves from source_rows[i] + j * unit_bytes to target_rows[j] + i * unit_bytes. */
typedef struct ce_copy_args {
    const ce_chunk_offset *chunks;
    size_t chunk_count;
    size_t unit_bytes;
    const ptrdiff_t *source_rows;
    const ptrdiff_t *target_rows;
    size_t source_row_count;
    size_t target_row_count;
    size_t row_length;       /* copy_strided: the units in a row */
    ptrdiff_t source_stride; /* copy_strided: their distance in the source, in bytes */
    bool follows_target;     /* traverse in the order of the target, which is the side that is not in cache */
    bool is_nontemporal;
    bool prefetches_ahead; /* transpose: prefetch the side that is not in cache */
    size_t strip_bytes;    /* transpose: unless 0, non-temporal stores write this much of one row after another */
    ce_write_combiner *combiner; /* NULL, or for the partial cache lines of non-temporal rows and chunks */
} ce_copy_args;

/* Has one prefetch slot per square of a transposition, or one per chunk and per CE_COPY_BYTES_PER_SLOT in it.
 * Chunks of at most CE_SMALL_CHUNK_BYTES and strided rows share one slot. */
typedef void ce_copy_fn(const ce_copy_args *args, const char *source, char *target, ce_prefetch_queue *prefetch);

/* Copies contiguous memory, with non-temporal stores for the full cache lines. A call with bytes == 0 is the fence
 * that orders those stores before later ones. */
typedef void ce_copy_nontemporal_fn(const char *source, char *target, size_t bytes);

enum {
    CE_SMALL_CHUNK_BYTES = 16,
    CE_COPY_BYTES_PER_SLOT = 256,
    CE_MAX_STRIP_BYTES = 1024,
    CE_MIN_TRANSPOSE_UNIT_BYTES = 4,
    CE_TRANSPOSE_UNIT_COUNT = 4, /* units of 4, 8, 16 and 32 bytes */
};

/* ---- The table of an ISA ---- */

typedef struct ce_kernels {
    int vector_bytes;
    int registers;
    bool has_shuffle; /* whether `multiply` supports CE_KERNEL_SHUFFLE */
    /* BLIS's KC, in bytes. A larger value amortizes the traffic of D; a smaller one allows more rows per block. */
    int64_t kc_bytes;
    ce_multiply_fn *multiply[TC_I64 + 1]; /* by dtype; see ce_get_multiply_kernels */
    ce_copy_fn *copy;
    ce_copy_fn *copy_strided;
    ce_copy_nontemporal_fn *copy_nontemporal;
    ce_copy_fn *transpose[CE_TRANSPOSE_UNIT_COUNT]; /* NULL where a vector holds fewer than two units */
    const struct ce_kernels *integer_kernels;
} ce_kernels;

/* Returns the table of an ISA for which tc_isa_is_usable holds. */
const ce_kernels *ce_get_kernels(tc_isa isa);

/* Returns the table with which to plan and run a multiplication in `dtype`. Integer multiplications are compiled
 * once, for the baseline ISA, so they have a table with its vector size. */
static inline const ce_kernels *ce_get_multiply_kernels(const ce_kernels *kernels, tc_dtype dtype) {
    return dtype == TC_I32 || dtype == TC_I64 ? kernels->integer_kernels : kernels;
}

#endif
