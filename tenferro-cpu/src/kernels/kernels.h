/* The table of the engine's inner loops and the types of their arguments. Each kernel is compiled once per dtype
 * and ISA. Most are called by cpueinsum's strided traversal. */
#ifndef TFR_CPU_KERNELS_H
#define TFR_CPU_KERNELS_H

#include <cpueinsum/traversal.h>
#include <stdatomic.h>
#include <tenferro/engine.h>

enum { TFR_CPU_DTYPE_COUNT = TC_BOOL + 1 };

/* ---- Elementwise operations ---- */

typedef struct tfr_cpu_map_kernel {
    ce_map_fn *fn;
    double element_ns; /* the estimated time per element, excluding loads and stores */
} tfr_cpu_map_kernel;

/* The context of the map that computes the sum of coefficients[i] * tensors[i]. The map's only array is the result,
 * and the tensors have its strides. */
typedef struct tfr_cpu_linear_combination {
    const void *coefficients;
    size_t term_count;
    tfr_tensor *const *tensors;
} tfr_cpu_linear_combination;

/* ---- Reductions ---- */

/* The fields have the meaning of those of ce_reduction. */
typedef struct tfr_cpu_reduce_kernel {
    size_t partial_bytes;
    ce_folds first;
    ce_folds later;
    ce_map_fn *finish;
} tfr_cpu_reduce_kernel;

/* The passes of a norm. The first does not scale the elements. The others recompute, from scaled elements, the
 * results whose sum of squares has underflowed or overflowed. */
typedef enum tfr_cpu_scaling {
    TFR_CPU_UNSCALED,
    TFR_CPU_SCALED_UP,
    TFR_CPU_SCALED_DOWN,
    TFR_CPU_SCALING_COUNT
} tfr_cpu_scaling;

typedef struct tfr_cpu_reduce_context {
    double reduced_count;          /* the number of input elements per result */
    double ddof;                   /* of a variance */
    tfr_cpu_scaling scaling;       /* of the current pass */
    atomic_bool *is_pass_required; /* indexed by tfr_cpu_scaling; set by the first pass of a norm */
    ce_fold_fn *find_row_extrema;  /* for argmax and argmin: the row kernel of max or min */
    bool has_one_result;
} tfr_cpu_reduce_context;

/* ---- Gather and scatter ---- */

/* A gather copies row indices[i] of `table` to row i of `rows`, and a scatter does the reverse. Strides count
 * elements. */
typedef struct tfr_cpu_index_args {
    void *table;
    void *rows;
    const void *indices;
    bool has_i64_indices; /* otherwise they are int32_t */
    bool exceeds_cache;   /* the table does; only then is a scatter of one-element rows partitioned by table row */
    int64_t index_count;
    int64_t row_length;
    int64_t table_stride;       /* between rows of `table` */
    int64_t rows_stride;        /* between rows of `rows` */
    int64_t table_inner_stride; /* within a row of `table` */
    int64_t rows_inner_stride;  /* within a row of `rows` */
    int64_t table_extent;       /* the number of rows of `table` */
    /* A scatter writes only this range of the table's rows. Other tasks write the rest. */
    int64_t first_owned_row;
    int64_t owned_row_count;
} tfr_cpu_index_args;

/* Runs a gather or a scatter. Returns false if an index is out of range; the output is then partly written. */
typedef bool tfr_cpu_index_fn(const tfr_cpu_index_args *args);

/* The contribution of `count` indices into one axis of a table to as many offsets. */
typedef struct tfr_cpu_offset_args {
    int64_t *offsets;
    int64_t count;
    const void *indices;
    int64_t index_stride;
    int64_t extent;       /* of the axis */
    int64_t table_stride; /* of the axis */
    bool is_first;        /* offset i is not read, and starts from first_offset + i * offset_step */
    int64_t first_offset;
    int64_t offset_step;
} tfr_cpu_offset_args;

/* ---- Scans ---- */

/* Element i of line j is at i * stride + j * line_stride in each array. */
typedef struct tfr_cpu_scan_args {
    tfr_scan scan;
    const void *x;
    const void *terms; /* of a recurrence */
    void *result;
    /* NULL, or for a sum one element per line, which is added to the line's results. If `result` is NULL, it
     * receives the line's total instead. */
    void *carries;
    int64_t length;
    int64_t stride;
    int64_t line_count;
    int64_t line_stride;
} tfr_cpu_scan_args;

/* ---- Sorting and searching ---- */

/* Elements that are sorted from `source` to `result`. Partitions go from `source` to `target`, and then alternate
 * between `spare` and `target`. `result` is one of these two, and `source` may be `spare`. No element is NaN. */
typedef struct tfr_cpu_segment {
    const void *source;
    void *target;
    void *spare;
    void *result;
    int64_t count;
} tfr_cpu_segment;

/* The elements of one line as unsigned keys, which are compared level by level. */
typedef struct tfr_cpu_argsort_args {
    const uint64_t *keys; /* `length` for each level */
    int64_t length;
    int level_count;
    uint64_t *spare;      /* scratch of `length` words */
    uint64_t *candidates; /* likewise, but only needed if fewer indices are requested */
    /* Sorts a segment of TC_F64, or returns false if the call is cancelled. */
    bool (*sort_doubles)(const void *context, const tfr_cpu_segment *segment);
    const void *context;
    const tc_cancellation *cancellation; /* polled between passes; may be NULL */
} tfr_cpu_argsort_args;

/* The context of the map that searches for its input in `sorted`. */
typedef struct tfr_cpu_search_context {
    const void *sorted;
    int64_t length;
    bool is_right;
} tfr_cpu_search_context;

/* ---- Normalizations ---- */

/* Contiguous slices up to this length are transposed, so that each lane of a vector holds one. */
enum { TFR_CPU_MAX_PACKED_SLICE_LENGTH = 16 };

/* A run is a sequence of slices at equal distances in memory. It is divided into groups. */
typedef struct tfr_cpu_normalize_args {
    const tfr_normalize_parameters *parameters;
    const void *x;
    const void *weight; /* may be NULL, as may `bias` */
    const void *bias;
    void *result;
    double root_epsilon;
    int64_t run_length;       /* in slices */
    int64_t slices_per_group; /* 1, or the lane count */
    int64_t groups_per_run;
    int64_t vector_count; /* of a group */
} tfr_cpu_normalize_args;

/* Normalizes the groups [begin, end). `scratch` is aligned, and holds the vectors of one group. */
typedef void tfr_cpu_normalize_fn(const tfr_cpu_normalize_args *args, void *scratch, int64_t begin, int64_t end);

/* ---- Small contractions ---- */

enum { TFR_CPU_MAX_SMALL_MULADDS = 128 };

/* Element offsets into the inputs a and b and the output d. */
typedef struct tfr_cpu_offsets {
    int64_t a;
    int64_t b;
    int64_t d;
} tfr_cpu_offsets;

/* The offset tables of d[outputs[i].d] = sum over j of a[outputs[i].a + terms[j].a] * b[outputs[i].b + terms[j].b].
 * output_count * term_count is at most TFR_CPU_MAX_SMALL_MULADDS. */
typedef struct tfr_cpu_small_plan {
    bool conjugates_a;
    bool conjugates_b;
    int64_t output_count;
    int64_t term_count;
    tfr_cpu_offsets outputs[TFR_CPU_MAX_SMALL_MULADDS];
    tfr_cpu_offsets terms[TFR_CPU_MAX_SMALL_MULADDS];
} tfr_cpu_small_plan;

/* ---- The bytecode of fused real arithmetic ---- */

typedef struct tfr_cpu_instruction tfr_cpu_instruction; /* see instructions.h */

/* Runs the instructions [begin, end) on the arrays `values`, each of `count` elements. It processes only complete
 * tiles, and returns the number of elements processed. */
typedef int64_t tfr_cpu_bytecode_fn(const tfr_cpu_instruction *begin, const tfr_cpu_instruction *end,
                                    void *const *values, int64_t count);

/* ---- The table ---- */

/* The kernels for operands of one dtype. Those that the runtime never requests for the dtype are NULL. */
typedef struct tfr_cpu_kernels {
    tfr_cpu_map_kernel maps[TFR_MAP_COUNT];
    tfr_cpu_map_kernel sequences[TFR_SEQUENCE_COUNT];
    ce_map_fn *convert_to[TFR_CPU_DTYPE_COUNT];
    ce_map_fn *combine;
    tfr_cpu_reduce_kernel reductions[TFR_REDUCE_COUNT];
    void (*contract_small)(const tfr_cpu_small_plan *plan, const void *a, const void *b, void *d);
    tfr_cpu_bytecode_fn *run_bytecode;
    tfr_cpu_normalize_fn *normalize;
    int64_t lane_count; /* the elements in a vector of `normalize` */
    tfr_cpu_index_fn *gather;
    tfr_cpu_index_fn *scatter;
    tfr_cpu_index_fn *scatter_add;
    /* For indices of this dtype. Returns false if one is out of range. */
    bool (*add_offsets)(const tfr_cpu_offset_args *args);
    void (*scan)(const tfr_cpu_scan_args *args);
    void (*sort_segment)(const tfr_cpu_segment *segment);
    /* Partitions a segment of over 256 elements into itself and *upper, which can then be sorted independently. */
    void (*split_segment)(tfr_cpu_segment *segment, tfr_cpu_segment *upper);
    /* If `source` has a NaN or -0, copies it with infinity in place of NaN, and returns true. */
    bool (*replace_special_values)(const void *source, void *target, int64_t count);
    /* Writes the zeros and NaNs of `source`, in their order, to their positions in the sorted `result`. */
    void (*restore_special_values)(const void *source, void *result, int64_t count);
    /* Writes one level of keys for real elements, and three for complex ones. */
    void (*compute_keys)(const void *elements, int64_t count, bool is_descending, uint64_t *keys);
    /* Writes the first `count` indices, at least one, of the stable order. Only TC_I64 has it. */
    void (*argsort_keys)(const tfr_cpu_argsort_args *args, int64_t count, int64_t *result);
    ce_map_fn *search_sorted;
} tfr_cpu_kernels;

/* Stores the kernels of `isa` in `kernels`, a zeroed array of TFR_CPU_DTYPE_COUNT tables indexed by dtype. */
void tfr_cpu_register_kernels(tc_isa isa, tfr_cpu_kernels *kernels);

#endif
