/* Plans the copy of a block. Axes that are contiguous on both sides form one unit. If that is less than a vector,
 * the axes that are contiguous in the target and those contiguous in the source become the two sides of a matrix,
 * however many and short they are, and the matrix is transposed in registers. */
#include "block_copy.h"

#include "cache_sizes.h"

enum {
    /* Chunks per call of the kernel that amortize the call. A longer table only takes longer to fill. */
    TARGET_CHUNK_COUNT = 128,
    /* An unaligned row has a partial cache line at each end, so non-temporal stores pay only for a long one. */
    MIN_UNALIGNED_NONTEMPORAL_BYTES = 512,
    MIN_BUFFERED_ROW_BYTES = 4 * CE_LINE_BYTES,
    MIN_STRIDED_ROW_LENGTH = 8, /* elements that amortize a loop */
    MAX_VECTOR_STRIDE = 2,      /* in elements, for which copy_strided has vector loops */
};

size_t ce_copy_plan_bytes(int64_t max_elements) {
    size_t entry_bytes = sizeof(ce_chunk_offset) + 2 * sizeof(ptrdiff_t); /* chunks, source_rows and target_rows */
    return tc_align(sizeof(ce_copy_plan) + (size_t)ce_min(max_elements, CE_MAX_TABLE_LENGTH) * entry_bytes);
}

static ce_copy_axis remove_axis(ce_copy_plan *plan, int index) {
    ce_copy_axis axis = plan->axes[index];
    plan->axes[index] = plan->axes[--plan->rank];
    return axis;
}

/* Removes the axes that are contiguous on both sides or have extent 1, and returns the bytes of the unit. */
static size_t extract_unit(ce_copy_plan *plan, size_t element_bytes) {
    size_t unit_bytes = element_bytes;
    for (int i = 0; i < plan->rank;) {
        const ce_copy_axis *axis = &plan->axes[i];
        if (axis->extent > 1 &&
            (axis->source_stride != (ptrdiff_t)unit_bytes || axis->target_stride != axis->source_stride)) {
            i++;
            continue;
        }
        unit_bytes *= (size_t)remove_axis(plan, i).extent;
        i = 0;
    }
    return unit_bytes;
}

/* One side of a transposed matrix: axes that are contiguous in one array, and their offsets in the other. */
typedef struct matrix_side {
    ptrdiff_t *offsets;
    int64_t length;
    bool is_contiguous_in_target;
    bool is_complete;
} matrix_side;

/* Adds the next contiguous axis that is not in the mask used_axes, or marks the side as complete. */
static void extend_side(matrix_side *side, const ce_copy_plan *plan, size_t unit_bytes, uint64_t *used_axes) {
    int64_t length = side->length;
    for (int i = 0; i < plan->rank; i++) {
        const ce_copy_axis *axis = &plan->axes[i];
        int64_t extent = axis->extent;
        ptrdiff_t contiguous_stride = side->is_contiguous_in_target ? axis->target_stride : axis->source_stride;
        ptrdiff_t other_stride = side->is_contiguous_in_target ? axis->source_stride : axis->target_stride;
        if (*used_axes >> i & 1 || contiguous_stride != length * (ptrdiff_t)unit_bytes ||
            length * extent > CE_MAX_TABLE_LENGTH) {
            continue;
        }
        for (int64_t inner = 0; inner < length; inner++) {
            ptrdiff_t offset = side->offsets[inner];
            for (int64_t outer = 1; outer < extent; outer++) {
                offset += other_stride;
                side->offsets[outer * length + inner] = offset;
            }
        }
        side->length *= extent;
        *used_axes |= (uint64_t)1 << i;
        return;
    }
    side->is_complete = true;
}

static bool has_aligned_target_strides(const ce_copy_plan *plan) {
    bool is_aligned = true;
    for (int i = 0; i < plan->rank; i++) {
        is_aligned &= plan->axes[i].target_stride % CE_LINE_BYTES == 0;
    }
    return is_aligned;
}

/* Returns the length from which an unaligned row gets non-temporal stores. */
static int64_t get_min_unaligned_bytes(const ce_copy_plan *plan) {
    return plan->args.combiner ? CE_MIN_COMBINED_BYTES : MIN_UNALIGNED_NONTEMPORAL_BYTES;
}

/* Squares can get non-temporal stores only as full cache lines, and at half the speed if their rows have cache-set
 * conflicts. Otherwise long rows are assembled in a buffer. */
static void choose_transposed_stores(ce_copy_plan *plan, const ptrdiff_t *target_rows, int64_t row_count,
                                     int64_t row_bytes) {
    bool has_conflicts = (target_rows[1] - target_rows[0]) % ce_get_set_conflict_bytes() == 0;
    bool is_aligned = has_aligned_target_strides(plan);
    for (int64_t j = 0; j < row_count; j++) {
        is_aligned &= target_rows[j] % CE_LINE_BYTES == 0;
    }
    if (!is_aligned && row_bytes >= get_min_unaligned_bytes(plan)) {
        plan->args.strip_bytes = CE_MAX_STRIP_BYTES;
    }
    if (is_aligned && has_conflicts && row_bytes >= MIN_BUFFERED_ROW_BYTES) {
        plan->args.strip_bytes = CE_MAX_STRIP_BYTES / 2;
    }
    plan->args.is_nontemporal = is_aligned || plan->args.strip_bytes;
}

/* A transposition needs a contiguous axis in the source. A row that repeats one value is faster as a broadcast. */
static bool has_transposable_axes(const ce_copy_plan *plan) {
    ptrdiff_t unit_bytes = (ptrdiff_t)plan->args.unit_bytes;
    bool has_contiguous_source = false;
    for (const ce_copy_axis *axis = plan->axes; axis < plan->axes + plan->rank; axis++) {
        if (axis->source_stride == 0 && axis->target_stride == unit_bytes &&
            axis->extent >= MIN_STRIDED_ROW_LENGTH) {
            return false;
        }
        has_contiguous_source |= axis->source_stride == unit_bytes;
    }
    return has_contiguous_source;
}

static void try_transpose(ce_copy_plan *plan, const ce_kernels *kernels, ptrdiff_t *source_rows,
                          ptrdiff_t *target_rows) {
    size_t unit_bytes = plan->args.unit_bytes;
    int unit_shift = __builtin_ctzll(unit_bytes);
    int kernel_index = unit_shift - __builtin_ctz(CE_MIN_TRANSPOSE_UNIT_BYTES);
    if (!ce_is_power_of_two((int64_t)unit_bytes) || kernel_index < 0 || kernel_index >= CE_TRANSPOSE_UNIT_COUNT ||
        !kernels->transpose[kernel_index] || !has_transposable_axes(plan)) {
        return;
    }
    source_rows[0] = 0;
    target_rows[0] = 0;
    matrix_side source = {.offsets = source_rows, .length = 1, .is_contiguous_in_target = true};
    matrix_side target = {.offsets = target_rows, .length = 1};
    uint64_t used_axes = 0;
    while (!source.is_complete || !target.is_complete) {
        bool extends_source = target.is_complete || (!source.is_complete && source.length <= target.length);
        extend_side(extends_source ? &source : &target, plan, unit_bytes, &used_axes);
    }
    /* A square costs as much as copying one or two units per row separately. */
    int64_t side = kernels->vector_bytes >> unit_shift;
    if (ce_min(source.length, side) * ce_min(target.length, side) < 2 * side) {
        return;
    }
    for (int i = plan->rank - 1; i >= 0; i--) {
        if (used_axes >> i & 1) {
            remove_axis(plan, i);
        }
    }
    if (plan->args.is_nontemporal) {
        choose_transposed_stores(plan, target_rows, target.length, source.length * (int64_t)unit_bytes);
    }
    plan->args.prefetches_ahead &= !plan->args.is_nontemporal;
    plan->kernel = kernels->transpose[kernel_index];
    plan->args.source_rows = source_rows;
    plan->args.source_row_count = (size_t)source.length;
    plan->args.target_rows = target_rows;
    plan->args.target_row_count = (size_t)target.length;
    plan->prefetch_slots = (size_t)(ce_ceil_div(source.length, side) * ce_ceil_div(target.length, side));
}

/* A row of single elements with a small stride needs no table of offsets, and a long row cannot have one. */
static void try_strided_copy(ce_copy_plan *plan, const ce_kernels *kernels, size_t element_bytes) {
    enum { LONG_ROW_LENGTH = CE_MAX_TABLE_LENGTH / 4 };
    if (plan->kernel != kernels->copy || plan->args.unit_bytes != element_bytes) {
        return;
    }
    ptrdiff_t size = (ptrdiff_t)element_bytes;
    for (int i = 0; i < plan->rank; i++) {
        const ce_copy_axis *axis = &plan->axes[i];
        bool has_small_stride = llabs(axis->source_stride) <= MAX_VECTOR_STRIDE * size || size == 1;
        if (axis->target_stride == size &&
            axis->extent >= (has_small_stride ? MIN_STRIDED_ROW_LENGTH : LONG_ROW_LENGTH)) {
            plan->kernel = kernels->copy_strided;
            plan->args.source_stride = axis->source_stride;
            plan->args.row_length = (size_t)remove_axis(plan, i).extent;
            return;
        }
    }
}

static int64_t get_uncached_stride(const ce_copy_plan *plan, const ce_copy_axis *axis) {
    return llabs(plan->args.follows_target ? axis->target_stride : axis->source_stride);
}

/* Sorts the remaining axes by descending strides on the side that is not in cache. */
static void sort_axes(ce_copy_plan *plan) {
    for (int i = 1; i < plan->rank; i++) {
        ce_copy_axis axis = plan->axes[i];
        int slot = i;
        for (; slot > 0 && get_uncached_stride(plan, &axis) > get_uncached_stride(plan, &plan->axes[slot - 1]);
             slot--) {
            plan->axes[slot] = plan->axes[slot - 1];
        }
        plan->axes[slot] = axis;
    }
}

/* Returns the cycles of a unit, a strided row or a square, depending on the kernel. */
static double estimate_kernel_cycles(const ce_copy_plan *plan, const ce_kernels *kernels) {
    enum { PER_CHUNK = 2, PER_VECTOR = 2, PER_NONTEMPORAL_VECTOR = 4, PER_ROW_OF_SQUARE = 3 };
    if (plan->kernel == kernels->copy) {
        size_t vectors = plan->args.unit_bytes / (size_t)kernels->vector_bytes;
        return (double)(PER_CHUNK + (plan->args.is_nontemporal ? PER_NONTEMPORAL_VECTOR : PER_VECTOR) * vectors);
    }
    if (plan->kernel == kernels->copy_strided) {
        return (double)plan->args.row_length;
    }
    return (double)PER_ROW_OF_SQUARE * kernels->vector_bytes / (double)plan->args.unit_bytes;
}

/* Moves the innermost remaining axes into the table of chunks. */
static void fill_chunk_table(ce_copy_plan *plan, ce_chunk_offset *chunks, int64_t capacity) {
    int64_t count = 1;
    chunks[0] = (ce_chunk_offset){0};
    while (plan->rank > 0 && count < TARGET_CHUNK_COUNT && count * plan->axes[plan->rank - 1].extent <= capacity) {
        ce_copy_axis axis = plan->axes[--plan->rank];
        for (int64_t inner = 0; inner < count; inner++) {
            ce_chunk_offset offset = chunks[inner];
            for (int64_t outer = 1; outer < axis.extent; outer++) {
                offset.source += axis.source_stride;
                offset.target += axis.target_stride;
                chunks[outer * count + inner] = offset;
            }
        }
        count *= axis.extent;
    }
    plan->args.chunks = chunks;
    plan->args.chunk_count = (size_t)count;
}

void ce_copy_plan_prepare(ce_copy_plan *plan, const ce_kernels *kernels, size_t element_bytes,
                          int64_t max_elements) {
    int64_t capacity = ce_min(max_elements, CE_MAX_TABLE_LENGTH);
    ce_chunk_offset *chunks = (ce_chunk_offset *)(plan + 1);
    ptrdiff_t *source_rows = (ptrdiff_t *)(chunks + capacity);
    ce_copy_args *args = &plan->args;
    plan->kernel = kernels->copy;
    plan->prefetch_slots = 1;
    args->unit_bytes = extract_unit(plan, element_bytes);
    args->is_nontemporal &= element_bytes > 1;
    try_transpose(plan, kernels, source_rows, source_rows + capacity);
    try_strided_copy(plan, kernels, element_bytes);
    bool is_contiguous = plan->kernel == kernels->copy;
    if (is_contiguous && args->is_nontemporal && (int64_t)args->unit_bytes < get_min_unaligned_bytes(plan)) {
        args->is_nontemporal = args->unit_bytes % CE_LINE_BYTES == 0 && has_aligned_target_strides(plan);
    }
    sort_axes(plan);
    for (int i = 0; i < plan->rank; i++) {
        plan->prefetch_slots *= (size_t)plan->axes[i].extent;
    }
    plan->cycles = (double)plan->prefetch_slots * estimate_kernel_cycles(plan, kernels);
    fill_chunk_table(plan, chunks, capacity);
    /* These follow the contract of ce_copy_fn. */
    if (plan->kernel == kernels->copy_strided || (is_contiguous && args->unit_bytes <= CE_SMALL_CHUNK_BYTES)) {
        plan->prefetch_slots /= (size_t)ce_max((int64_t)args->chunk_count, 1);
    }
    if (is_contiguous) {
        plan->prefetch_slots *= 1 + args->unit_bytes / CE_COPY_BYTES_PER_SLOT;
    }
}

static void copy_along_axis(const ce_copy_plan *plan, int index, const char *source, char *target,
                            ce_prefetch_queue *prefetch) {
    if (index == plan->rank) {
        plan->kernel(&plan->args, source, target, prefetch);
        return;
    }
    const ce_copy_axis *axis = &plan->axes[index];
    for (int64_t i = 0; i < axis->extent; i++) {
        copy_along_axis(plan, index + 1, source + i * axis->source_stride, target + i * axis->target_stride,
                        prefetch);
    }
}

void ce_copy_plan_run(const ce_copy_plan *plan, const char *source, char *target, ce_prefetch_queue *prefetch) {
    ce_prefetch_set_rate(prefetch, plan->prefetch_slots);
    if (plan->args.combiner) {
        plan->args.combiner->row_index = 0;
    }
    copy_along_axis(plan, 0, source, target, prefetch);
}
