/* Calls every kernel of every usable ISA directly, and compares it with a scalar reference. The multiplications
 * cover each tile shape with each combination of options, and so each microkernel. All values are small integers,
 * which makes every result exact. The complete output buffer is compared, including its gaps. */
#include <string.h>

#include "harness.h"
#include "kernels/kernels.h"

enum { BUFFER_BYTES = 1 << 18, MAX_ENTRIES = 48, MAX_VALUE = 7 };

static _Alignas(CE_LINE_BYTES) char inputs[2][BUFFER_BYTES];
static _Alignas(CE_LINE_BYTES) char initial[BUFFER_BYTES];
static _Alignas(CE_LINE_BYTES) char actual[BUFFER_BYTES];
static _Alignas(CE_LINE_BYTES) char expected[BUFFER_BYTES];

/* Half of the calls get a queue with ranges, since that selects other loops. */
static ce_prefetch_queue make_queue(bool has_ranges) {
    static uintptr_t ranges[MAX_ENTRIES];
    for (size_t i = 0; i < COUNT(ranges); i++) {
        ranges[i] = (uintptr_t)inputs[0] + i * CE_LINE_BYTES + 1;
    }
    return (ce_prefetch_queue){.next = ranges, .end = ranges + (has_ranges ? COUNT(ranges) : 0)};
}

/* ---- Multiplication ---- */

enum {
    PARTIAL_VECTOR = 1 << 0,
    ALPHA = 1 << 1,
    ACCUMULATE = 1 << 2,
    LONG_K = 1 << 3,
    UNIFORM_K = 1 << 4,
    NONTEMPORAL = 1 << 5,
    OPTION_COMBINATIONS = 1 << 6,
};

typedef struct multiplication {
    const ce_kernels *kernels;
    tc_dtype dtype;
    ce_kernel kernel;
    ce_block block;
    ce_scatter_entry tables[CE_DIM_COUNT][MAX_ENTRIES];
    int64_t lengths[MAX_ENTRIES]; /* the elements in each entry of the vector dimension */
    int64_t output_bytes;
    tc_scalar alpha;
} multiplication;

static tc_scalar multiply_scalars(tc_scalar x, tc_scalar y) {
    return (tc_scalar){x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
}

static void fill_with_integers(char *buffer, tc_dtype dtype) {
    for (size_t offset = 0; offset < BUFFER_BYTES; offset += tc_dtype_size(dtype)) {
        tc_scalar value = {(double)(random_below(2 * MAX_VALUE) - MAX_VALUE),
                           (double)(random_below(2 * MAX_VALUE) - MAX_VALUE)};
        tc_scalar_store(dtype, value, buffer + offset);
    }
}

/* Gives each operand the vector dimension first and then its other dimensions, with a gap after each run. */
static void build_tables(multiplication *test, unsigned options) {
    ce_block *block = &test->block;
    ce_dim vector_dim = block->vector_dim;
    int64_t size = (int64_t)tc_dtype_size(test->dtype);
    int64_t lanes = test->kernels->vector_bytes / size;
    bool is_stream = test->kernel == CE_KERNEL_STREAM;
    int64_t vectors_per_entry = is_stream ? 1 + random_below(11) : 1;
    int64_t entry_bytes = vectors_per_entry * test->kernels->vector_bytes;
    int64_t count = (int64_t)block->count[vector_dim];
    int64_t missing = options & PARTIAL_VECTOR && lanes > 1 ? 1 + random_below(lanes - 1) : 0;
    memset(test->tables, 0, sizeof test->tables);
    for (int64_t i = 0; i < count; i++) {
        test->lengths[i] = vectors_per_entry * lanes - (is_stream || i == count - 1 ? missing : 0);
        test->tables[vector_dim][i].real_count = test->lengths[i] * (tc_dtype_is_complex(test->dtype) ? 2 : 1);
        if (is_stream) {
            test->tables[vector_dim][i].run_bytes = test->lengths[i] * size;
        }
    }
    block->has_full_vectors = missing == 0;
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        bool has_vectors = ce_operand_has_dim(operand, vector_dim);
        int64_t stride = has_vectors ? entry_bytes : size;
        for (int position = 0; position < CE_DIM_COUNT; position++) {
            ce_dim dim = (vector_dim + position) % CE_DIM_COUNT;
            if (!ce_operand_has_dim(operand, dim)) {
                continue;
            }
            for (size_t i = 0; i < block->count[dim]; i++) {
                test->tables[dim][i].offset[operand] = (int64_t)i * stride;
            }
            stride *= (int64_t)block->count[dim];
            stride += dim == vector_dim ? test->kernels->vector_bytes : 0;
        }
        ck_assert_int_le(stride, BUFFER_BYTES);
        test->output_bytes = stride;
    }
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        block->table[dim] = test->tables[dim];
    }
}

static int64_t get_offset(const multiplication *test, int operand, const size_t *index, int64_t lane) {
    int64_t offset =
        ce_operand_has_dim(operand, test->block.vector_dim) ? lane * (int64_t)tc_dtype_size(test->dtype) : 0;
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        offset += test->tables[dim][index[dim]].offset[operand];
    }
    return offset;
}

/* Adds the products of one combination of table entries to `expected`. */
static void add_expected_products(const multiplication *test, const size_t *index) {
    const ce_block *block = &test->block;
    for (int64_t lane = 0; lane < test->lengths[index[block->vector_dim]]; lane++) {
        tc_scalar a = tc_scalar_load(test->dtype, block->a + get_offset(test, CE_A, index, lane));
        tc_scalar b = tc_scalar_load(test->dtype, block->b + get_offset(test, CE_B, index, lane));
        a.im = block->conjugate_a ? -a.im : a.im;
        b.im = block->conjugate_b ? -b.im : b.im;
        tc_scalar sum = multiply_scalars(test->alpha, multiply_scalars(a, b));
        char *output = expected + get_offset(test, CE_D, index, lane);
        bool is_first = index[CE_DIM_K] == 0 && (block->vector_dim != CE_DIM_K || lane == 0);
        if (block->accumulates || !is_first) {
            tc_scalar previous = tc_scalar_load(test->dtype, output);
            sum = (tc_scalar){sum.re + previous.re, sum.im + previous.im};
        }
        tc_scalar_store(test->dtype, sum, output);
    }
}

static void compute_expected(const multiplication *test) {
    const size_t *count = test->block.count;
    size_t total = count[CE_DIM_M] * count[CE_DIM_N] * count[CE_DIM_BATCH] * count[CE_DIM_K];
    for (size_t flat_index = 0; flat_index < total; flat_index++) {
        size_t index[CE_DIM_COUNT];
        size_t quotient = flat_index;
        for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
            index[dim] = quotient % count[dim];
            quotient /= count[dim];
        }
        add_expected_products(test, index);
    }
}

/* The microkernel for a short k takes up to 32 entries, and the streaming kernel takes them in passes of 4. */
static size_t choose_k_count(ce_kernel kernel, unsigned options) {
    if (!(options & LONG_K)) {
        return 1 + (size_t)random_below(4);
    }
    return kernel == CE_KERNEL_OUTER ? 33 + (size_t)random_below(4) : 5 + (size_t)random_below(6);
}

static void check_multiplication(multiplication *test, ce_dim vector_dim, size_t m, size_t n, unsigned options) {
    size_t k = choose_k_count(test->kernel, options);
    bool is_complex = tc_dtype_is_complex(test->dtype);
    double alpha[2];
    test->alpha = options & ALPHA ? (tc_scalar){-3, is_complex ? 2 : 0} : (tc_scalar){1, 0};
    tc_scalar_store(test->dtype, test->alpha, alpha);
    ce_prefetch_queue queue = make_queue(random_below(2));
    /* A second batch item tests the loop over items. Omitting it for a long k saves time. */
    size_t batch = options & LONG_K ? 1 : 2;
    test->block = (ce_block){
        .a = inputs[CE_A],
        .b = inputs[CE_B],
        .d = actual,
        .count = {m, n, batch, k},
        .alpha = options & ALPHA ? alpha : NULL,
        .conjugate_a = is_complex && random_below(4) == 0,
        .conjugate_b = is_complex && random_below(2),
        .accumulates = options & ACCUMULATE,
        .is_nontemporal = options & NONTEMPORAL,
        .prefetches_d = random_below(2),
        .prefetches_b = k > 1 && random_below(2),
        .has_uniform_k_stride = options & UNIFORM_K,
        .is_m_outermost = random_below(2),
        .interleaves_dots = m > 1 || random_below(2),
        .vector_dim = vector_dim,
        .prefetch = &queue,
    };
    build_tables(test, options);
    size_t bytes = (size_t)test->output_bytes + CE_LINE_BYTES;
    memcpy(actual, initial, bytes);
    memcpy(expected, initial, bytes);
    test->kernels->multiply[test->dtype](&test->block, test->kernel);
    compute_expected(test);
    /* Values are compared, not bits, since the sign of a zero depends on the order of the additions. */
    for (size_t offset = 0; offset < bytes; offset += tc_dtype_size(test->dtype)) {
        tc_scalar x = tc_scalar_load(test->dtype, actual + offset);
        tc_scalar y = tc_scalar_load(test->dtype, expected + offset);
        if (x.re != y.re || x.im != y.im) {
            ck_abort_msg("%d-byte vectors, dtype %d, kernel %d along %d, %zu x %zu x %zu, options %#x: byte %zu is "
                         "%g%+gi, expected %g%+gi",
                         test->kernels->vector_bytes, test->dtype, test->kernel, vector_dim, m, n, k, options,
                         offset, x.re, x.im, y.re, y.im);
        }
    }
}

/* Returns whether the executor can produce a block with these options. */
static bool are_options_valid(ce_kernel kernel, ce_dim vector_dim, unsigned options) {
    if (options & UNIFORM_K && (kernel != CE_KERNEL_OUTER || !(options & LONG_K))) {
        return false;
    }
    return !(options & NONTEMPORAL) || (vector_dim != CE_DIM_K && !(options & ACCUMULATE));
}

static void check_all_options(multiplication *test, ce_dim vector_dim, size_t m, size_t n) {
    for (unsigned options = 0; options < OPTION_COMBINATIONS; options++) {
        if (are_options_valid(test->kernel, vector_dim, options)) {
            check_multiplication(test, vector_dim, m, n, options);
        }
    }
}

static void check_tile_kernel(multiplication *test, ce_kernel kernel, ce_dim vector_dim) {
    int registers = test->kernels->registers;
    int parts = tc_dtype_is_complex(test->dtype) ? 2 : 1;
    test->kernel = kernel;
    for (int mr = 1; mr <= CE_TILE_MAX_MR(registers); mr++) {
        for (int nr = 1; nr <= CE_TILE_MAX_NR(registers, parts, kernel, mr); nr++) {
            check_all_options(test, vector_dim, (size_t)mr, (size_t)nr);
        }
    }
    check_all_options(test, vector_dim, 2 * CE_MAX_MR - 1, CE_MAX_NR + 3); /* tiles of several shapes */
}

START_TEST(multiplication_kernels_match_reference) {
    tc_dtype dtype = (tc_dtype)_i;
    seed_random((uint64_t)_i);
    fill_with_integers(inputs[CE_A], dtype);
    fill_with_integers(inputs[CE_B], dtype);
    fill_with_integers(initial, dtype);
    for (tc_isa isa = TC_ISA_PORTABLE; isa < TC_ISA_COUNT; isa++) {
        if (!tc_isa_is_usable(isa)) {
            continue;
        }
        multiplication test = {.kernels = ce_get_multiply_kernels(ce_get_kernels(isa), dtype), .dtype = dtype};
        check_tile_kernel(&test, CE_KERNEL_OUTER, CE_DIM_M);
        check_tile_kernel(&test, CE_KERNEL_LANES, CE_DIM_BATCH);
        check_tile_kernel(&test, CE_KERNEL_DOT, CE_DIM_K);
        test.kernel = CE_KERNEL_STREAM;
        for (size_t m = 1; m <= 5; m++) {
            check_all_options(&test, CE_DIM_M, m, 2);
            check_all_options(&test, CE_DIM_BATCH, m, 2);
            check_all_options(&test, CE_DIM_K, m, 1);
        }
    }
}
END_TEST

/* ---- Copies ---- */

enum { CHUNK_DISTANCE = 48 << 10, COPY_BYTES = 2 * CHUNK_DISTANCE, ROW_DISTANCE = 18 * CE_LINE_BYTES };

static void fill_with_random_bytes(void) {
    for (size_t i = 0; i < BUFFER_BYTES; i++) {
        inputs[0][i] = (char)random_below(INT8_MAX);
        initial[i] = (char)random_below(INT8_MAX);
    }
}

/* Runs a kernel on two chunks. A chunk is `rows` x `columns` units; unit (i, j) moves from i * ROW_DISTANCE + j *
 * source_stride to j * target_stride + i * unit_bytes. */
static void check_copy(ce_copy_fn *kernel, ce_copy_args args, size_t rows, size_t columns, ptrdiff_t source_stride,
                       ptrdiff_t target_stride, size_t misalignment) {
    static const ce_chunk_offset chunks[] = {{.source = CHUNK_DISTANCE}, {.target = CHUNK_DISTANCE}};
    const char *source = inputs[0] + CHUNK_DISTANCE;
    args.chunks = chunks;
    args.chunk_count = COUNT(chunks);
    memcpy(actual, initial, COPY_BYTES);
    memcpy(expected, initial, COPY_BYTES);
    ce_prefetch_queue queue = make_queue(random_below(2));
    ce_prefetch_set_rate(&queue, MAX_ENTRIES);
    kernel(&args, source, actual + misalignment, &queue);
    for (const ce_chunk_offset *chunk = chunks; chunk < chunks + COUNT(chunks); chunk++) {
        for (size_t i = 0; i < rows; i++) {
            for (ptrdiff_t j = 0; j < (ptrdiff_t)columns; j++) {
                memcpy(expected + misalignment + chunk->target + j * target_stride + i * args.unit_bytes,
                       source + chunk->source + i * ROW_DISTANCE + j * source_stride, args.unit_bytes);
            }
        }
    }
    if (memcmp(actual, expected, COPY_BYTES) != 0) {
        ck_abort_msg("%zu x %zu units of %zu bytes, source stride %td, non-temporal %d, strips of %zu bytes", rows,
                     columns, args.unit_bytes, source_stride, args.is_nontemporal, args.strip_bytes);
    }
}

static void check_contiguous_copies(const ce_kernels *kernels) {
    for (size_t bytes = 1; bytes <= 3 * CE_COPY_BYTES_PER_SLOT;
         bytes += bytes < sizeof(double) ? 1 : sizeof(float)) {
        for (int is_nontemporal = 0; is_nontemporal <= 1; is_nontemporal++) {
            ce_copy_args args = {.unit_bytes = bytes, .is_nontemporal = is_nontemporal};
            check_copy(kernels->copy, args, 1, 1, 0, 0, sizeof(float) * (size_t)random_below(CE_LINE_BYTES));
        }
    }
}

static void check_strided_copies(const ce_kernels *kernels) {
    static const ptrdiff_t sizes[] = {1, 4, 8, 16};
    static const size_t lengths[] = {1, 8, 17, 64, 131, 600};
    for (const ptrdiff_t *size = sizes; size < sizes + COUNT(sizes); size++) {
        for (ptrdiff_t stride = -2; stride <= 3; stride++) {
            for (size_t i = 0; i < 2 * COUNT(lengths); i++) {
                ce_copy_args args = {.unit_bytes = (size_t)*size,
                                     .row_length = lengths[i / 2],
                                     .source_stride = stride * *size,
                                     .is_nontemporal = *size > 1 && i % 2};
                check_copy(kernels->copy_strided, args, 1, args.row_length, args.source_stride, *size,
                           (size_t)(*size * random_below(CE_LINE_BYTES)));
            }
        }
    }
}

static void check_transpositions(ce_copy_fn *kernel, size_t unit_bytes) {
    enum { BY_SOURCE, BY_TARGET, DIRECT_NONTEMPORAL, BUFFERED_NONTEMPORAL, MODE_COUNT };
    static const size_t extents[] = {1, 2, 3, 4, 5, 16, 35};
    ptrdiff_t row_offsets[MAX_ENTRIES];
    for (ptrdiff_t i = 0; i < MAX_ENTRIES; i++) {
        row_offsets[i] = i * ROW_DISTANCE;
    }
    for (size_t shape = 0; shape < COUNT(extents) * COUNT(extents); shape++) {
        for (int mode = 0; mode < MODE_COUNT; mode++) {
            ce_copy_args args = {
                .unit_bytes = unit_bytes,
                .source_rows = row_offsets,
                .target_rows = row_offsets,
                .source_row_count = extents[shape % COUNT(extents)],
                .target_row_count = extents[shape / COUNT(extents)],
                .follows_target = mode != BY_SOURCE,
                .prefetches_ahead = random_one_in(2),
                .is_nontemporal = mode >= DIRECT_NONTEMPORAL,
                .strip_bytes = mode == BUFFERED_NONTEMPORAL ? CE_MAX_STRIP_BYTES / 2 : 0,
            };
            check_copy(kernel, args, args.source_row_count, args.target_row_count, (ptrdiff_t)unit_bytes,
                       ROW_DISTANCE, mode == DIRECT_NONTEMPORAL ? 0 : unit_bytes);
        }
    }
}

START_TEST(copy_kernels_match_reference) {
    seed_random(0);
    fill_with_random_bytes();
    for (tc_isa isa = TC_ISA_PORTABLE; isa < TC_ISA_COUNT; isa++) {
        if (!tc_isa_is_usable(isa)) {
            continue;
        }
        const ce_kernels *kernels = ce_get_kernels(isa);
        check_contiguous_copies(kernels);
        check_strided_copies(kernels);
        for (int i = 0; i < CE_TRANSPOSE_UNIT_COUNT; i++) {
            if (kernels->transpose[i]) {
                check_transpositions(kernels->transpose[i], (size_t)CE_MIN_TRANSPOSE_UNIT_BYTES << i);
            }
        }
    }
}
END_TEST

int main(void) {
    Suite *suite = suite_create("kernels");
    TCase *tcase = add_test_case(suite, "kernels");
    tcase_add_loop_test(tcase, multiplication_kernels_match_reference, 0, TC_I64 + 1);
    tcase_add_test(tcase, copy_kernels_match_reference);
    return run_suite(suite);
}
