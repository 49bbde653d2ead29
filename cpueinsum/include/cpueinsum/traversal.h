/* The strided traversal: runs the caller's loops over arrays of any strides and element sizes. It sorts and merges
 * the axes, partitions them into blocks that fit the cache, distributes the blocks among threads, and packs
 * whatever is not contiguous into a buffer. So a loop only receives contiguous elements. The blocks depend only on
 * the arrays, so a loop's results do not depend on the budget.
 *
 * This header is for authors of kernels. It validates nothing: the caller has checked the layouts, and no output
 * overlaps an input. */
#ifndef CPUEINSUM_TRAVERSAL_H
#define CPUEINSUM_TRAVERSAL_H

#include <tcontract/exec.h>

TC_BEGIN_DECLS

typedef struct ce_array {
    void *data;
    size_t element_bytes;   /* 1, 4, 8 or 16 */
    const int64_t *strides; /* in elements, one per axis */
} ce_array;

enum { CE_MAP_ARRAYS = 7 }; /* the maximum for one map, including its output */

/* The arguments of one call of an elementwise loop: `count` contiguous elements of each array. */
typedef struct ce_stretch {
    const void *context;
    void *at[CE_MAP_ARRAYS]; /* pointers to the elements of the output, then to those of the inputs */
    int64_t count;
    int64_t first; /* the offset of the first element in the output, if the output is dense */
} ce_stretch;

/* Computes the output elements of `stretch`. Returns false if one is undefined. Threads call it concurrently. */
typedef bool ce_map_fn(const ce_stretch *stretch);

typedef struct ce_map {
    size_t rank;
    const int64_t *dims;
    size_t count;                   /* of arrays */
    ce_array arrays[CE_MAP_ARRAYS]; /* the output, then the inputs, all of shape `dims` */
    ce_map_fn *fn;                  /* NULL copies the only input */
    const void *context;
    double element_ns; /* the time of fn per element, excluding loads and stores */
} ce_map;

/* Calls map->fn until it has covered all elements. `exec` supplies the threads and the workspace, and may be NULL.
 * Returns TC_NUMERIC without a message if a call of fn returns false; the output is then partly written, as it may
 * be after TC_CANCELLED. Other failures, such as a failed allocation, precede the first write. */
TC_API TC_MUST_USE tc_status ce_map_run(const ce_map *map, tc_error *error, tc_exec *exec);

/* The arguments of one call of a reducing loop: `height` rows of `width` contiguous elements. An element's position
 * is the sum of its indices times ce_reduction.weights, as argmax needs it. */
typedef struct ce_fold {
    const void *context;
    const char *from;    /* the first row */
    ptrdiff_t row_bytes; /* the stride between rows */
    int64_t width;
    int64_t height;
    void *to;         /* receives the partial results, contiguously */
    int64_t position; /* of the first element */
    int64_t step;     /* the difference in position between consecutive elements of one partial result */
    int64_t row_step; /* in a fold by rows, the difference in position between consecutive rows */
} ce_fold;

typedef void ce_fold_fn(const ce_fold *fold);

typedef struct ce_folds {
    ce_fold_fn *rows;    /* writes one partial result per row */
    ce_fold_fn *columns; /* writes one per column; `height` is at most 128 */
} ce_folds;

enum { CE_MAX_PARTIAL_BYTES = 48 };

typedef struct ce_reduction {
    size_t rank;
    const int64_t *dims; /* of the input; none is 0 */
    ce_array input;
    ce_array output;        /* dense in any order, with a stride of 0 along the reduced axes */
    const int64_t *weights; /* NULL, or the column-major strides of the reduced axes, with 0 for the others */
    size_t partial_bytes;   /* the size of one partial result, at most CE_MAX_PARTIAL_BYTES */
    ce_folds first;         /* fold elements of the input */
    ce_folds later;         /* fold partial results */
    ce_map_fn *finish;      /* converts the last partial results to the output; NULL if they are the output */
    const void *context;
    /* NULL, or a map of the same shape that produces the input block by block. Then only element_bytes is read from
     * `input` and from the map's output. */
    const ce_map *source;
} ce_reduction;

/* Folds blocks of the input into partial results, and those likewise until one is left per output element. So the
 * rounding error of a sum grows with the logarithm of its length, along any axes. `exec` supplies the threads and
 * the workspace, and may be NULL. After a failure other than TC_CANCELLED, the output is unchanged. */
TC_API TC_MUST_USE tc_status ce_reduce(const ce_reduction *reduction, tc_error *error, tc_exec *exec);

/* Calls fn on ranges that cover [0, block_count), on the threads that exec's policy allows for a batch of that many
 * items taking `ns` in total. It is for loops that compute their own addresses. `exec` is not NULL and its token is
 * not consumed. Sets exec->decision, and returns false if fn has returned a nonzero value, or if blocks were
 * skipped because exec->cancellation is set. */
TC_API bool ce_share_blocks(int64_t block_count, double ns, tt_slot_fn *fn, void *context, tc_exec *exec);

TC_END_DECLS
#endif
