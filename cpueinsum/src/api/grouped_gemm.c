/* Runs the products of one output block. Small ones call CE_KERNEL_OUTER directly, without planning. Consecutive
 * products with a short k share one table of k, so that they store D
 * once. Every choice depends on the complete block, so that the bits do not depend on how threads split it. */
#include <cpueinsum/unchecked.h>

#include "execute/scatter_table.h"
#include "grouped.h"
#include "pair/cost_model.h"
#include "strided/block_copy.h"

enum {
    MAX_MERGED_K = 32,       /* the longest k of the microkernels for a short k */
    MAX_TILE_VECTORS = 128,  /* a longer table of rows would evict the operands from L1 */
    MAX_TILE_ENTRIES = 256,  /* of the tables of columns and batch items */
    MAX_DIRECT_K = 768,      /* at least kc_bytes of any ISA, in floats */
    COLUMN_GRANULARITY = 6,  /* one register tile */
    VECTOR_GRANULARITY = 32, /* elements that fill whole cache lines and a register tile */
};

/* The scratch of a worker. That of ce_gemm_unchecked follows it. */
typedef struct product_scratch {
    ce_scatter_entry rows[MAX_TILE_VECTORS];
    ce_scatter_entry columns[MAX_TILE_ENTRIES];
    ce_scatter_entry items[MAX_TILE_ENTRIES];
    ce_scatter_entry k[MAX_DIRECT_K];
    ce_prefetch_queue empty_queue;
    double alpha[2];
    _Alignas(TC_ALIGNMENT) char packed_a[CE_MAX_UNPACKED_A_BYTES];
} product_scratch;

typedef struct product_axis {
    int64_t extent;
    ptrdiff_t stride[CE_OPERAND_COUNT]; /* in bytes; all 0 if the complete block has the extent 1 */
} product_axis;

/* A part of one product, transposed if that makes m contiguous in D. */
typedef struct product_nest {
    product_axis axes[CE_DIM_COUNT];
    const char *a;
    const char *b;
    char *d;
    bool swaps_inputs;
    bool accumulates;
    double factor;
    int64_t complete_m; /* the extent of m before the block is split */
} product_nest;

size_t ce_get_group_product_scratch_bytes(const tc_group_plan *plan, tc_dtype dtype) {
    int64_t max_size = ce_max(ce_max(plan->input_sizes[0], plan->input_sizes[1]), plan->output_size);
    return sizeof(product_scratch) + tc_align(ce_unchecked_scratch_bytes((size_t)max_size * tc_dtype_size(dtype)));
}

/* ---- The loop nest of a product ---- */

static void narrow_axis(product_nest *nest, ce_dim dim, int64_t begin, int64_t end) {
    product_axis *axis = &nest->axes[dim];
    nest->a += begin * axis->stride[CE_A];
    nest->b += begin * axis->stride[CE_B];
    nest->d += begin * axis->stride[CE_D];
    axis->extent = end - begin;
}

/* Returns the axis along which threads split the block, which is the outermost one of D. */
static ce_dim choose_split_axis(const product_nest *nest) {
    ce_dim outermost = CE_DIM_M;
    for (ce_dim dim = CE_DIM_N; dim <= CE_DIM_BATCH; dim++) {
        if (nest->axes[dim].stride[CE_D] > nest->axes[outermost].stride[CE_D]) {
            outermost = dim;
        }
    }
    return outermost;
}

/* Returns whether the batch continues the axis `dim` in `input` and D, and repeats the other input. */
static bool can_fold_batch(const product_nest *nest, ce_dim dim, int input) {
    const product_axis *batch = &nest->axes[CE_DIM_BATCH];
    const product_axis *axis = &nest->axes[dim];
    if (batch->stride[CE_A + CE_B - input] != 0 || batch->stride[input] == 0) {
        return false;
    }
    return axis->extent == 1 || (batch->stride[input] == axis->extent * axis->stride[input] &&
                                 batch->stride[CE_D] == axis->extent * axis->stride[CE_D]);
}

static void fold_batch(product_nest *nest, ce_dim dim) {
    product_axis *batch = &nest->axes[CE_DIM_BATCH];
    if (nest->axes[dim].stride[CE_D] == 0) {
        nest->axes[dim] = *batch;
    } else {
        nest->axes[dim].extent *= batch->extent;
    }
    *batch = (product_axis){.extent = 1};
}

static void swap_inputs(product_nest *nest) {
    product_axis rows = nest->axes[CE_DIM_M];
    nest->axes[CE_DIM_M] = nest->axes[CE_DIM_N];
    nest->axes[CE_DIM_N] = rows;
    for (product_axis *axis = nest->axes; axis < nest->axes + CE_DIM_COUNT; axis++) {
        ptrdiff_t a_stride = axis->stride[CE_A];
        axis->stride[CE_A] = axis->stride[CE_B];
        axis->stride[CE_B] = a_stride;
    }
    const char *a = nest->a;
    nest->a = nest->b;
    nest->b = a;
    nest->swaps_inputs = true;
}

static void init_nest(product_nest *nest, const ce_group_worker *worker, const tc_block_product *p) {
    int64_t size = worker->element_bytes;
    nest->axes[CE_DIM_M] =
        (product_axis){.extent = p->m, .stride = {p->a.row_stride * size, 0, p->d.row_stride * size}};
    nest->axes[CE_DIM_N] =
        (product_axis){.extent = p->n, .stride = {0, p->b.column_stride * size, p->d.column_stride * size}};
    nest->axes[CE_DIM_K] =
        (product_axis){.extent = p->k, .stride = {p->a.column_stride * size, p->b.row_stride * size, 0}};
    nest->axes[CE_DIM_BATCH] =
        (product_axis){.extent = p->batch,
                       .stride = {p->a.batch_stride * size, p->b.batch_stride * size, p->d.batch_stride * size}};
    nest->a = (const char *)worker->args->a + p->a.offset * size;
    nest->b = (const char *)worker->args->b + p->b.offset * size;
    nest->d = (char *)worker->args->d + p->d.offset * size;
    nest->swaps_inputs = false;
    nest->factor = p->factor;
}

/* Builds the nest of `part` of the product, and returns whether that has any elements. */
static bool build_nest(product_nest *nest, const ce_group_worker *worker, const tc_block_product *p,
                       ce_block_part part) {
    init_nest(nest, worker, p);
    bool folds_into_m = can_fold_batch(nest, CE_DIM_M, CE_A);
    bool folds_into_n = can_fold_batch(nest, CE_DIM_N, CE_B);
    if (part.begin > 0 || part.end < 1) {
        ce_dim dim = choose_split_axis(nest);
        int64_t granularity = dim == CE_DIM_BATCH ? 1 : COLUMN_GRANULARITY;
        if (nest->axes[dim].stride[CE_D] == worker->element_bytes) {
            granularity = VECTOR_GRANULARITY;
        }
        int64_t begin = ce_get_part_index(nest->axes[dim].extent, part.begin, granularity);
        int64_t end = ce_get_part_index(nest->axes[dim].extent, part.end, granularity);
        if (begin == end) {
            return false;
        }
        narrow_axis(nest, dim, begin, end);
    }
    if (folds_into_m || folds_into_n) {
        fold_batch(nest, folds_into_m ? CE_DIM_M : CE_DIM_N);
    }
    nest->complete_m = folds_into_m ? p->m * p->batch : p->m;
    if (nest->axes[CE_DIM_N].stride[CE_D] == worker->element_bytes) {
        swap_inputs(nest);
        nest->complete_m = folds_into_n ? p->n * p->batch : p->n;
    }
    return true;
}

static bool has_contiguous_rows(const product_nest *nest, int operand, int64_t element_bytes) {
    return nest->complete_m == 1 || nest->axes[CE_DIM_M].stride[operand] == element_bytes;
}

static bool is_conjugated(const ce_group_worker *worker, const product_nest *nest, int input) {
    return (input == CE_A) != nest->swaps_inputs ? worker->args->conjugate_a : worker->args->conjugate_b;
}

/* ---- Direct calls of the kernel ---- */

static void fill_table(ce_scatter_entry *table, const product_axis *axis, int64_t first, int64_t count) {
    table[0] = (ce_scatter_entry){
        .offset = {first * axis->stride[CE_A], first * axis->stride[CE_B], first * axis->stride[CE_D]}};
    ce_table_add_axis(table, 1, count, axis->stride);
}

/* Runs `block`, which lacks only the table of rows, on one contiguous run of rows. The full vectors of that table
 * are the same for every run, so the worker retains them. */
static void multiply_run(ce_group_worker *worker, ce_block *block, int64_t run_bytes) {
    const ce_kernels *kernels = worker->kernels;
    tc_dtype dtype = worker->args->dtype;
    ce_scatter_entry *rows = ((product_scratch *)worker->scratch)->rows;
    int vector_shift = __builtin_ctz((unsigned)kernels->vector_bytes);
    int64_t count = (run_bytes + kernels->vector_bytes - 1) >> vector_shift;
    if (count > worker->vector_count) {
        int64_t capacity = ce_min(2 * count, MAX_TILE_VECTORS);
        worker->vector_count = ce_table_init_vectors(rows, kernels, dtype, capacity << vector_shift);
    }
    ce_scatter_entry last_row = rows[count - 1];
    if (count == 1) {
        ce_table_init_vectors(rows, kernels, dtype, run_bytes);
    }
    block->has_full_vectors = ce_table_fill_last_vector(rows, count, kernels, run_bytes, true);
    block->count[CE_DIM_M] = (size_t)count;
    kernels->multiply[dtype](block, CE_KERNEL_OUTER);
    rows[count - 1] = last_row;
}

/* The scratch has the table of k, with `k_count` entries. The rows of A and D are contiguous. */
static void multiply_directly(ce_group_worker *worker, const product_nest *nest, int64_t k_count) {
    product_scratch *scratch = (product_scratch *)worker->scratch;
    const product_axis *k = &nest->axes[CE_DIM_K];
    const product_axis *columns = &nest->axes[CE_DIM_N];
    const product_axis *items = &nest->axes[CE_DIM_BATCH];
    if (nest->factor != 1) {
        tc_scalar_store(worker->args->dtype, (tc_scalar){.re = nest->factor}, scratch->alpha);
    }
    ce_block *block = &worker->block;
    block->b = nest->b;
    block->table[CE_DIM_M] = scratch->rows;
    block->table[CE_DIM_N] = scratch->columns;
    block->table[CE_DIM_BATCH] = scratch->items;
    block->table[CE_DIM_K] = scratch->k;
    block->count[CE_DIM_K] = (size_t)k_count;
    block->alpha = nest->factor != 1 ? scratch->alpha : NULL;
    block->conjugate_a = is_conjugated(worker, nest, CE_A);
    block->conjugate_b = is_conjugated(worker, nest, CE_B);
    block->accumulates = nest->accumulates;
    block->has_uniform_k_stride = k_count == k->extent && k_count >= CE_MIN_UNIFORM_K;
    block->is_m_outermost = columns->extent * k_count * worker->element_bytes <= ce_get_l1_block_bytes();
    block->prefetch = &scratch->empty_queue;
    scratch->empty_queue = (ce_prefetch_queue){0};
    int64_t row_bytes = nest->axes[CE_DIM_M].extent * worker->element_bytes;
    int64_t max_run_bytes = (int64_t)MAX_TILE_VECTORS * worker->kernels->vector_bytes;
    for (int64_t item = 0; item < items->extent; item += MAX_TILE_ENTRIES) {
        block->count[CE_DIM_BATCH] = (size_t)ce_min(items->extent - item, MAX_TILE_ENTRIES);
        fill_table(scratch->items, items, item, (int64_t)block->count[CE_DIM_BATCH]);
        for (int64_t column = 0; column < columns->extent; column += MAX_TILE_ENTRIES) {
            block->count[CE_DIM_N] = (size_t)ce_min(columns->extent - column, MAX_TILE_ENTRIES);
            fill_table(scratch->columns, columns, column, (int64_t)block->count[CE_DIM_N]);
            for (int64_t offset = 0; offset < row_bytes; offset += max_run_bytes) {
                block->a = nest->a + offset;
                block->d = nest->d + offset;
                multiply_run(worker, block, ce_min(row_bytes - offset, max_run_bytes));
            }
        }
    }
}

static bool have_equal_outer_strides(const tc_block_product *p, const tc_block_product *q) {
    return p->a.row_stride == q->a.row_stride && p->a.batch_stride == q->a.batch_stride &&
           p->b.column_stride == q->b.column_stride && p->b.batch_stride == q->b.batch_stride;
}

/* Runs `first`, whose nest is `nest`, with those of the next products before `end` that can share its table of k.
 * Returns the first product that it has not run. */
static const tc_block_product *multiply_merged(ce_group_worker *worker, const product_nest *nest,
                                               const tc_block_product *first, const tc_block_product *end) {
    ce_scatter_entry *table = ((product_scratch *)worker->scratch)->k;
    int64_t size = worker->element_bytes;
    int a_operand = nest->swaps_inputs ? CE_B : CE_A;
    int b_operand = nest->swaps_inputs ? CE_A : CE_B;
    int64_t k_count = first->k;
    fill_table(table, &nest->axes[CE_DIM_K], 0, k_count);
    const tc_block_product *next = first + 1;
    while (next < end && k_count + next->k <= MAX_MERGED_K && next->factor == first->factor &&
           have_equal_outer_strides(first, next)) {
        for (int64_t i = 0; i < next->k; i++) {
            ce_scatter_entry *entry = &table[k_count++];
            *entry = (ce_scatter_entry){0};
            entry->offset[a_operand] = (next->a.offset + i * next->a.column_stride - first->a.offset) * size;
            entry->offset[b_operand] = (next->b.offset + i * next->b.row_stride - first->b.offset) * size;
        }
        next++;
    }
    multiply_directly(worker, nest, k_count);
    return next;
}

/* ---- Products that need packing ---- */

static ce_strides get_matrix_strides(const product_nest *nest, int operand, ce_dim row_dim, ce_dim column_dim,
                                     int64_t element_bytes) {
    int shift = __builtin_ctzll((uint64_t)element_bytes);
    return (ce_strides){.row = nest->axes[row_dim].stride[operand] >> shift,
                        .column = nest->axes[column_dim].stride[operand] >> shift};
}

/* Copies each A, which fits the scratch, to column-major order. */
static void multiply_packed(ce_group_worker *worker, const product_nest *nest) {
    product_scratch *scratch = (product_scratch *)worker->scratch;
    int64_t size = worker->element_bytes;
    int64_t m = nest->axes[CE_DIM_M].extent;
    int64_t k = nest->axes[CE_DIM_K].extent;
    const product_axis *items = &nest->axes[CE_DIM_BATCH];
    int64_t items_per_pack = items->stride[CE_A] == 0 ? items->extent : 1;
    for (int64_t item = 0; item < items->extent; item += items_per_pack) {
        product_nest packed = *nest;
        narrow_axis(&packed, CE_DIM_BATCH, item, item + items_per_pack);
        ce_copy_unchecked(worker->args->dtype, m, k, packed.a,
                          get_matrix_strides(nest, CE_A, CE_DIM_M, CE_DIM_K, size), scratch->packed_a,
                          (ce_strides){.row = 1, .column = m}, scratch + 1);
        packed.a = scratch->packed_a;
        packed.axes[CE_DIM_K].stride[CE_A] = m * size;
        fill_table(scratch->k, &packed.axes[CE_DIM_K], 0, k);
        multiply_directly(worker, &packed, k);
    }
}

static void multiply_planned(const ce_group_worker *worker, const product_nest *nest) {
    int64_t size = worker->element_bytes;
    const tc_scalar alpha = {.re = nest->factor};
    const tc_scalar one = {.re = 1};
    ce_gemm_args args = {.dtype = worker->args->dtype,
                         .m = nest->axes[CE_DIM_M].extent,
                         .n = nest->axes[CE_DIM_N].extent,
                         .k = nest->axes[CE_DIM_K].extent,
                         .a_strides = get_matrix_strides(nest, CE_A, CE_DIM_M, CE_DIM_K, size),
                         .b_strides = get_matrix_strides(nest, CE_B, CE_DIM_K, CE_DIM_N, size),
                         .d_strides = get_matrix_strides(nest, CE_D, CE_DIM_M, CE_DIM_N, size),
                         .conjugate_a = is_conjugated(worker, nest, CE_A),
                         .conjugate_b = is_conjugated(worker, nest, CE_B),
                         .alpha = nest->factor != 1 ? &alpha : NULL,
                         .beta = nest->accumulates ? &one : NULL};
    const product_axis *items = &nest->axes[CE_DIM_BATCH];
    for (int64_t item = 0; item < items->extent; item++) {
        args.a = nest->a + item * items->stride[CE_A];
        args.b = nest->b + item * items->stride[CE_B];
        args.d = nest->d + item * items->stride[CE_D];
        ce_gemm_unchecked_until(&args, worker->scratch + sizeof(product_scratch), worker->cancellation);
    }
}

/* ---- Blocks ---- */

void ce_multiply_group_block(ce_group_worker *worker, const tc_output_block *block, ce_block_part part) {
    if (ce_try_combine_group_block(worker, block, part)) {
        return;
    }
    const tc_block_product *first = &worker->plan->products[block->first_term];
    const tc_block_product *end = first + block->term_count;
    int64_t size = worker->element_bytes;
    const tc_block_product *product = first;
    product_nest nest;
    while (product < end && build_nest(&nest, worker, product, part)) {
        nest.accumulates = worker->accumulates || product > first;
        bool suits_kernel = has_contiguous_rows(&nest, CE_D, size) && product->k <= MAX_DIRECT_K &&
                            product->k * size <= worker->kernels->kc_bytes;
        bool is_small =
            suits_kernel && (double)nest.complete_m * (double)(product->k * size) <= CE_MAX_UNPACKED_A_BYTES;
        if (suits_kernel && has_contiguous_rows(&nest, CE_A, size) && (is_small || product->k <= MAX_MERGED_K)) {
            product = multiply_merged(worker, &nest, product, end);
            continue;
        }
        if (is_small) {
            multiply_packed(worker, &nest);
        } else {
            multiply_planned(worker, &nest);
        }
        product++;
    }
}
