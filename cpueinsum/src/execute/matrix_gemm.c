/* Calls CE_KERNEL_OUTER on blocks of A that stay in L2. An input is packed only if k steps through more of its
 * pages than the first-level TLB maps, or through few cache sets. */
#include "matrix_gemm.h"

#include "scatter_table.h"
#include "strided/block_copy.h"
#include "strided/cache_sizes.h"

enum {
    MAX_K_WITH_SHORT_M = 16,      /* if m fills at most half a vector, a longer k is faster with dot products */
    MIN_PACKED_BYTES = 24 << 10,  /* a smaller input stays in L1 */
    MAX_UNPACKED_PAGE_COUNT = 48, /* of a block, out of the 64 entries of the TLB */
    MIN_PACKED_K_STRIDE_BYTES = 1024,
    CONFLICT_STRIDE_BYTES = 4 * CE_LINE_BYTES,
    MIN_CONFLICT_BYTES = 96 << 10, /* of an input in which such a stride costs more than packing */
    MIN_N_TO_PACK_A = 32,
    MIN_M_TO_PACK_B = 64, /* larger, since a tile loads less of B */
    MAX_RUN_BYTES = 4096, /* of a block along m, and of a packed one along n */
    MAX_QUANTUM_BYTES = CE_MAX_MR * CE_LINE_BYTES,
};

bool ce_matrix_gemm_init(ce_matrix_gemm *gemm, const ce_kernels *kernels, tc_dtype dtype, const ce_axis *axes,
                         const bool *conjugate) {
    bool swaps = axes[CE_DIM_M].stride[CE_D] != 1;
    gemm->kernels = ce_get_multiply_kernels(kernels, dtype);
    gemm->dtype = dtype;
    gemm->swaps_inputs = swaps;
    gemm->conjugate[CE_A] = conjugate[swaps];
    gemm->conjugate[CE_B] = conjugate[!swaps];
    for (int dim = 0; dim < CE_DIM_COUNT; dim++) {
        const ce_axis *axis = &axes[swaps && dim <= CE_DIM_N ? CE_DIM_M + CE_DIM_N - dim : dim];
        gemm->axes[dim] = (ce_axis){.extent = axis->extent,
                                    .stride = {axis->stride[swaps], axis->stride[!swaps], axis->stride[CE_D]}};
    }
    const ce_axis *rows = &gemm->axes[CE_DIM_M];
    int64_t size = (int64_t)tc_dtype_size(dtype);
    int64_t k = gemm->axes[CE_DIM_K].extent;
    return axes[CE_DIM_BATCH].extent == 1 && rows->stride[CE_A] == 1 && rows->stride[CE_D] == 1 &&
           k * size <= kernels->kc_bytes &&
           (2 * rows->extent * size > gemm->kernels->vector_bytes || k <= MAX_K_WITH_SHORT_M);
}

/* ---- Packing ---- */

/* A block of an input: k runs along its contiguous axis. When it is packed, each micropanel holds width_bytes of
 * every run. The last micropanel holds the ends of the runs, so it may overlap the previous one. */
typedef struct input_block {
    int64_t run_bytes;
    int64_t k;
    int64_t width_bytes; /* a power of two, or 0 if the input is not packed */
} input_block;

/* The extra line maps successive micropanels to different cache sets. */
static int64_t get_micropanel_bytes(input_block input) { return input.k * input.width_bytes + CE_LINE_BYTES; }

static int64_t count_micropanels(input_block input) {
    return input.width_bytes ? ce_ceil_div(input.run_bytes, input.width_bytes) : 0;
}

/* Returns the width of the micropanels of an operand, whose contiguous axis would be `dim`, or 0 to leave it in
 * place.
 */
static int64_t choose_micropanel_width(const ce_matrix_gemm *gemm, int operand, ce_dim dim) {
    int64_t size = (int64_t)tc_dtype_size(gemm->dtype);
    int64_t k = gemm->axes[CE_DIM_K].extent;
    int64_t run_bytes = gemm->axes[dim].extent * size;
    int64_t k_stride = llabs(gemm->axes[CE_DIM_K].stride[operand]) * size;
    bool has_line_vectors = operand == CE_A && gemm->kernels->vector_bytes == CE_LINE_BYTES;
    int64_t width_bytes = has_line_vectors ? MAX_QUANTUM_BYTES : CE_LINE_BYTES;
    if (k * run_bytes <= MIN_PACKED_BYTES || gemm->axes[dim].stride[operand] != 1 || run_bytes < width_bytes) {
        return 0;
    }
    bool exceeds_tlb = k_stride >= MIN_PACKED_K_STRIDE_BYTES &&
                       k_stride > MAX_UNPACKED_PAGE_COUNT * tc_get_machine()->page_bytes / k;
    bool has_conflicts = k_stride % CONFLICT_STRIDE_BYTES == 0 && k * run_bytes > MIN_CONFLICT_BYTES;
    return exceeds_tlb || has_conflicts ? width_bytes : 0;
}

/* Copies runs that are k_stride bytes apart to their micropanels. */
static void pack_block(const ce_kernels *kernels, input_block input, const char *source, ptrdiff_t k_stride,
                       char *target) {
    ce_chunk_offset chunks[(MAX_RUN_BYTES + MAX_QUANTUM_BYTES) / CE_LINE_BYTES];
    int64_t count = count_micropanels(input);
    for (int64_t i = 0; i < count; i++) {
        chunks[i] = (ce_chunk_offset){.source = ce_min(i * input.width_bytes, input.run_bytes - input.width_bytes),
                                      .target = i * get_micropanel_bytes(input)};
    }
    const ce_copy_args args = {
        .chunks = chunks, .chunk_count = (size_t)count, .unit_bytes = (size_t)input.width_bytes};
    ce_prefetch_queue empty_queue = {0};
    for (int64_t i = 0; i < input.k; i++) {
        kernels->copy(&args, source + i * k_stride, target + i * input.width_bytes, &empty_queue);
    }
}

/* Redirects a table of vectors or elements, entry_bytes each, from the runs to their micropanels. */
static void map_to_micropanels(input_block input, ce_scatter_entry *table, int64_t count, int operand,
                               int64_t entry_bytes) {
    int shift = ce_floor_log2(input.width_bytes);
    int64_t full_count = input.run_bytes >> shift;
    for (int64_t i = 0; i < count; i++) {
        int64_t offset = table[i].offset[operand];
        int64_t micropanel = offset >> shift;
        int64_t origin = micropanel << shift;
        if (offset + entry_bytes > full_count << shift) {
            micropanel = full_count;
            origin = input.run_bytes - input.width_bytes;
        }
        table[i].offset[operand] = micropanel * get_micropanel_bytes(input) + offset - origin;
    }
}

/* ---- Blocks ---- */

typedef struct gemm_blocking {
    input_block inputs[2]; /* the largest blocks */
    int64_t row_count;     /* of each block but the last, which also has a remainder of less than row_quantum */
    int64_t row_quantum;
    size_t table_bytes;
    size_t packed_bytes[2];
} gemm_blocking;

static gemm_blocking choose_blocking(const ce_matrix_gemm *gemm) {
    int64_t size = (int64_t)tc_dtype_size(gemm->dtype);
    int64_t m = gemm->axes[CE_DIM_M].extent;
    int64_t n = gemm->axes[CE_DIM_N].extent;
    int64_t k = gemm->axes[CE_DIM_K].extent;
    int64_t max_column_count = ce_min(n, CE_MAX_TABLE_LENGTH);
    gemm_blocking blocking = {.inputs = {{.k = k}, {.k = k}}, .row_count = m, .row_quantum = 1};
    input_block *a = &blocking.inputs[CE_A];
    input_block *b = &blocking.inputs[CE_B];
    if (m * size > MAX_RUN_BYTES || ce_max(m, n) * k * size > MIN_PACKED_BYTES) {
        int64_t tile_bytes = (int64_t)CE_TILE_MAX_MR(gemm->kernels->registers) * gemm->kernels->vector_bytes;
        int64_t quantum_bytes = MAX_QUANTUM_BYTES / tile_bytes * tile_bytes;
        int64_t run_bytes = ce_min(ce_get_l2_block_bytes() / 2 / k, MAX_RUN_BYTES);
        blocking.row_quantum = quantum_bytes / size;
        blocking.row_count = ce_max(run_bytes / quantum_bytes, 1) * blocking.row_quantum;
        a->width_bytes = n >= MIN_N_TO_PACK_A ? choose_micropanel_width(gemm, CE_A, CE_DIM_M) : 0;
        b->width_bytes = m >= MIN_M_TO_PACK_B ? choose_micropanel_width(gemm, CE_B, CE_DIM_N) : 0;
    }
    int64_t column_count = max_column_count;
    if (b->width_bytes) {
        column_count = ce_min(column_count, ce_min(ce_get_l2_block_bytes() / k, MAX_RUN_BYTES) / size);
    }
    int64_t max_row_count = ce_min(blocking.row_count + blocking.row_quantum, m);
    a->run_bytes = max_row_count * size;
    b->run_bytes = column_count * size;
    blocking.table_bytes = tc_align((size_t)(max_row_count + max_column_count + k + 1) * sizeof(ce_scatter_entry));
    blocking.packed_bytes[CE_A] = (size_t)(count_micropanels(*a) * get_micropanel_bytes(*a));
    blocking.packed_bytes[CE_B] = (size_t)(count_micropanels(*b) * get_micropanel_bytes(*b));
    return blocking;
}

size_t ce_matrix_gemm_scratch_bytes(const ce_matrix_gemm *gemm) {
    gemm_blocking blocking = choose_blocking(gemm);
    return blocking.table_bytes + blocking.packed_bytes[CE_A] + blocking.packed_bytes[CE_B];
}

size_t ce_matrix_gemm_max_scratch_bytes(const ce_kernels *kernels, size_t operand_bytes) {
    enum { MAX_PADDING_FACTOR = 4 }; /* the overlap and the extra lines at most double a packed block each */
    int64_t bytes = (int64_t)operand_bytes;
    int64_t min_size = sizeof(float);
    int64_t max_k = kernels->kc_bytes / min_size;
    int64_t max_entry_count = (MAX_RUN_BYTES + MAX_QUANTUM_BYTES) / min_size + CE_MAX_TABLE_LENGTH + max_k;
    int64_t entry_count = ce_min(CE_OPERAND_COUNT * bytes / min_size, max_entry_count) + 1;
    int64_t max_block_bytes = ce_get_l2_block_bytes() + 2 * max_k * MAX_QUANTUM_BYTES;
    int64_t packed_bytes =
        bytes > MIN_PACKED_BYTES ? ce_min(MAX_PADDING_FACTOR * ce_min(bytes, max_block_bytes), max_block_bytes) : 0;
    return tc_align((size_t)entry_count * sizeof(ce_scatter_entry)) + 2 * tc_align((size_t)packed_bytes);
}

/* Fills the table of one axis, whose strides count elements of `size` bytes, and returns its end. */
static ce_scatter_entry *set_axis_table(ce_block *block, ce_dim dim, ce_scatter_entry *table, const ce_axis *axis,
                                        int64_t size) {
    const ptrdiff_t strides[] = {axis->stride[CE_A] * size, axis->stride[CE_B] * size, axis->stride[CE_D] * size};
    table[0] = (ce_scatter_entry){0};
    block->table[dim] = table;
    block->count[dim] = (size_t)ce_table_add_axis(table, 1, axis->extent, strides);
    return table + axis->extent;
}

/* Multiplies all blocks of A by one block of B. On entry, the pointers of `block` are those of the first row. */
static void multiply_row_blocks(const ce_matrix_gemm *gemm, const gemm_blocking *blocking, ce_block *block,
                                ce_scatter_entry *table, char *packed_a, const tc_cancellation *cancellation) {
    const ce_kernels *kernels = gemm->kernels;
    int64_t size = (int64_t)tc_dtype_size(gemm->dtype);
    input_block a = blocking->inputs[CE_A];
    const char *source = block->a;
    int64_t remaining_count = gemm->axes[CE_DIM_M].extent;
    while (remaining_count > 0 && !tc_is_cancelled(cancellation)) {
        bool is_last = remaining_count < blocking->row_count + blocking->row_quantum;
        int64_t row_count = is_last ? remaining_count : blocking->row_count;
        a.run_bytes = row_count * size;
        int64_t vector_count = ce_table_init_vectors(table, kernels, gemm->dtype, a.run_bytes);
        block->has_full_vectors = ce_table_fill_last_vector(table, vector_count, kernels, a.run_bytes, true);
        block->table[CE_DIM_M] = table;
        block->count[CE_DIM_M] = (size_t)vector_count;
        block->a = source;
        if (a.width_bytes) {
            pack_block(kernels, a, source, gemm->axes[CE_DIM_K].stride[CE_A] * size, packed_a);
            map_to_micropanels(a, table, vector_count, CE_A, kernels->vector_bytes);
            block->a = packed_a;
        }
        kernels->multiply[gemm->dtype](block, CE_KERNEL_OUTER);
        source += a.run_bytes;
        block->d += a.run_bytes;
        remaining_count -= row_count;
    }
}

void ce_matrix_gemm_run(const ce_matrix_gemm *gemm, const ce_operands *operands, void *scratch,
                        const tc_cancellation *cancellation) {
    int64_t size = (int64_t)tc_dtype_size(gemm->dtype);
    const gemm_blocking blocking = choose_blocking(gemm);
    char *packed_a = (char *)scratch + blocking.table_bytes;
    char *packed_b = packed_a + blocking.packed_bytes[CE_A];
    int64_t m = gemm->axes[CE_DIM_M].extent;
    int64_t n = gemm->axes[CE_DIM_N].extent;
    ce_axis k = gemm->axes[CE_DIM_K];
    for (int operand = CE_A; operand <= CE_B; operand++) {
        if (blocking.inputs[operand].width_bytes) {
            k.stride[operand] = blocking.inputs[operand].width_bytes / size;
        }
    }
    ce_prefetch_queue empty_queue = {0};
    ce_block block = {
        .alpha = operands->alpha,
        .conjugate_a = gemm->conjugate[CE_A],
        .conjugate_b = gemm->conjugate[CE_B],
        .accumulates = operands->accumulates,
        .prefetches_d = k.extent >= CE_MIN_K_TO_PREFETCH_D && m * n * size > ce_get_l2_block_bytes() / 4,
        .has_uniform_k_stride = k.extent >= CE_MIN_UNIFORM_K && k.stride[CE_B] > 0,
        .is_m_outermost = n * k.extent * size <= ce_get_l1_block_bytes(),
        .prefetch = &empty_queue,
    };
    ce_scatter_entry *n_table = set_axis_table(&block, CE_DIM_K, scratch, &k, size);
    n_table = set_axis_table(&block, CE_DIM_BATCH, n_table, &gemm->axes[CE_DIM_BATCH], size);
    ce_axis columns = gemm->axes[CE_DIM_N];
    for (int64_t j = 0; j < n; j += columns.extent) {
        input_block b = blocking.inputs[CE_B];
        columns.extent = n - j;
        if (columns.extent * size > b.run_bytes) {
            columns.extent = ce_ceil_div(columns.extent, ce_ceil_div(columns.extent * size, b.run_bytes));
        }
        b.run_bytes = columns.extent * size;
        ce_scatter_entry *m_table = set_axis_table(&block, CE_DIM_N, n_table, &columns, size);
        block.a = gemm->swaps_inputs ? operands->b : operands->a;
        block.b = (const char *)(gemm->swaps_inputs ? operands->a : operands->b) + j * columns.stride[CE_B] * size;
        block.d = (char *)operands->d + j * columns.stride[CE_D] * size;
        if (b.width_bytes) {
            pack_block(gemm->kernels, b, block.b, gemm->axes[CE_DIM_K].stride[CE_B] * size, packed_b);
            map_to_micropanels(b, n_table, columns.extent, CE_B, size);
            block.b = packed_b;
        }
        multiply_row_blocks(gemm, &blocking, &block, m_table, packed_a, cancellation);
    }
}
