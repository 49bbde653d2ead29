/* Elementwise loops and copies. An array that is not contiguous within a block is packed into a buffer. */
#include "map.h"

#include "cache_sizes.h"

#include "parallel_blocks.h"

enum {
    LONG_ROW_BYTES = 256, /* amortizes a call of fn */
    /* Block sizes, in bytes of the array with the largest elements. */
    PACKED_BLOCKS_PER_L1 = 4,          /* all buffers stay in L1 */
    UNPACKED_BLOCK_BYTES = 32 << 10,   /* without buffers, a block is only a unit of scheduling */
    TRANSPOSED_BLOCK_BYTES = 64 << 10, /* long runs on both sides, in L2 */
    MIN_BLOCK_BYTES = 4 << 10,         /* amortizes locating a block */
    MIN_BALANCED_BLOCK_COUNT = 16,     /* lets a few threads finish at about the same time */
    /* The contiguous run of a transposed input in a block. */
    TRANSPOSED_RUN_BYTES = 512,
    MAX_TRANSPOSED_RUN = 64,
    MAX_TRANSPOSED_RUNS_PER_BLOCK = 8, /* beyond this, further inputs get no run */
    /* The output between two bursts of non-temporal stores, small enough for loads to continue meanwhile. */
    NONTEMPORAL_BURST_BYTES = 1 << 10,
};

/* One thread's buffer for an array, and the block for which it was last prepared. */
typedef struct array_buffer {
    char *data;
    ce_copy_plan *copy;
    uint64_t partial_axes;
    ptrdiff_t offset;
    bool is_prepared;
} array_buffer;

static ptrdiff_t get_element_bytes(const ce_map_plan *plan, size_t array) {
    return (ptrdiff_t)plan->map->arrays[array].element_bytes;
}

/* Element sizes are powers of two, and a shift is faster than a division. */
static int get_output_shift(const ce_map_plan *plan) { return __builtin_ctzll(plan->map->arrays[0].element_bytes); }

/* ---- Planning ---- */

/* Returns the axis with the smallest stride in `array` that exceeds min_stride in magnitude, or NULL. */
static ce_grid_axis *find_next_axis(ce_grid *grid, size_t array, ptrdiff_t min_stride) {
    ce_grid_axis *next = NULL;
    for (ce_grid_axis *axis = grid->axes; axis < grid->axes + grid->rank; axis++) {
        ptrdiff_t stride = llabs(axis->stride[array]);
        if (stride > min_stride && (!next || stride < llabs(next->stride[array]))) {
            next = axis;
        }
    }
    return next;
}

/* Gives an input that is transposed relative to the output a contiguous run in each block. Returns whether it did.
 */
static bool reserve_transposed_run(ce_map_plan *plan, size_t array) {
    ce_grid *grid = &plan->grid;
    if (llabs(grid->axes[0].stride[array]) <= get_element_bytes(plan, array)) {
        return false;
    }
    int64_t target_run = ce_min(TRANSPOSED_RUN_BYTES / get_element_bytes(plan, array), MAX_TRANSPOSED_RUN);
    int64_t run = 1;
    ptrdiff_t previous_stride = 0;
    while (run < target_run) {
        ce_grid_axis *next = find_next_axis(grid, array, previous_stride);
        if (!next || next == grid->axes ||
            ce_grid_count_block_elements(grid) > MAX_TRANSPOSED_RUNS_PER_BLOCK * target_run) {
            break;
        }
        next->block_size = ce_max(next->block_size, ce_min(next->extent, ce_ceil_div(target_run, run)));
        run *= next->block_size;
        previous_stride = llabs(next->stride[array]);
    }
    return run > 1;
}

/* Non-temporal stores save reading the output, but their bursts do not overlap the arithmetic of fn as ordinary
 * stores do. They pay off only if that arithmetic is much shorter than the saved transfer. */
static bool prefers_nontemporal_stores(const ce_map *map, int64_t elements) {
    const tc_machine *machine = tc_get_machine();
    int64_t element_bytes = (int64_t)map->arrays[0].element_bytes;
    return elements * element_bytes >= machine->nontemporal_bytes &&
           map->element_ns < (double)element_bytes * machine->memory_byte_ns / 2;
}

void ce_map_plan_init(ce_map_plan *plan, const ce_map *map, int64_t elements, const ce_kernels *kernels) {
    plan->map = map;
    plan->kernels = kernels;
    plan->elements = elements;
    plan->is_nontemporal = prefers_nontemporal_stores(map, elements);
    plan->grid.rank = 0;
    for (size_t i = 0; i < map->rank; i++) {
        if (map->dims[i] == 1) {
            continue;
        }
        ce_grid_axis *axis = &plan->grid.axes[plan->grid.rank++];
        *axis = (ce_grid_axis){.extent = map->dims[i], .block_size = 1};
        for (size_t array = 0; array < map->count; array++) {
            axis->stride[array] = map->arrays[array].strides[i] * get_element_bytes(plan, array);
        }
    }
    ce_grid_merge(&plan->grid, 0);
    plan->max_element_bytes = map->arrays[0].element_bytes;
    plan->is_transposed = false;
    for (size_t array = 1; array < map->count; array++) {
        plan->max_element_bytes = (size_t)ce_max((int64_t)plan->max_element_bytes, get_element_bytes(plan, array));
        plan->is_transposed |= reserve_transposed_run(plan, array);
    }
}

static bool is_dense_in_block(const ce_map_plan *plan, size_t array) {
    ptrdiff_t dense_stride = get_element_bytes(plan, array);
    for (const ce_grid_axis *axis = plan->grid.axes; axis < plan->grid.axes + plan->grid.rank; axis++) {
        if (axis->block_size > 1 && axis->stride[array] != dense_stride) {
            return false;
        }
        dense_stride *= axis->block_size;
    }
    return true;
}

static void choose_blocks(ce_map_plan *plan) {
    const ce_map *map = plan->map;
    const ce_grid_axis *row = &plan->grid.axes[0];
    bool has_long_rows = row->extent * (int64_t)plan->max_element_bytes >= LONG_ROW_BYTES;
    bool needs_buffers = !has_long_rows;
    for (size_t array = 0; array < map->count; array++) {
        needs_buffers |= map->fn && row->stride[array] != get_element_bytes(plan, array);
    }
    int64_t l1_power_of_two = (int64_t)1 << ce_floor_log2(tc_get_machine()->l1_bytes);
    int64_t block_bytes = needs_buffers ? l1_power_of_two / PACKED_BLOCKS_PER_L1 : UNPACKED_BLOCK_BYTES;
    if (plan->is_transposed) {
        block_bytes = TRANSPOSED_BLOCK_BYTES;
    } else if ((double)plan->elements * map->element_ns > tc_get_machine()->task_ns) {
        int64_t balanced_bytes = plan->elements * (int64_t)plan->max_element_bytes / MIN_BALANCED_BLOCK_COUNT;
        block_bytes = ce_min(block_bytes, ce_max(balanced_bytes, MIN_BLOCK_BYTES));
    }
    plan->block_elements = ce_grid_increase_blocks(&plan->grid, plan->grid.rank,
                                                   block_bytes >> __builtin_ctzll(plan->max_element_bytes));
    plan->block_count = ce_grid_count_blocks(&plan->grid);
    plan->is_by_rows = false;
    plan->buffer_bytes = 0;
    for (size_t array = 0; array < map->count; array++) {
        bool is_dense = is_dense_in_block(plan, array);
        plan->is_packed[array] =
            !is_dense && !(has_long_rows && row->stride[array] == get_element_bytes(plan, array));
        plan->is_by_rows |= !is_dense && (!plan->is_packed[array] || map->count == 1);
        if (plan->is_packed[array] || !map->fn) {
            plan->buffer_bytes = tc_align((size_t)plan->block_elements * plan->max_element_bytes);
        }
    }
    plan->thread_bytes =
        plan->buffer_bytes ? map->count * (plan->buffer_bytes + ce_copy_plan_bytes(plan->block_elements)) : 0;
}

/* ---- Execution ---- */

/* Plans the copy from an input to its buffer, or to the output from its buffer. Without fn, the output is copied
 * directly from the input. */
static void prepare_copy(const ce_map_plan *plan, array_buffer *buffer, size_t array, const ce_grid_block *block) {
    if (buffer->is_prepared && buffer->partial_axes == block->partial_axes) {
        return;
    }
    if (!buffer->copy) {
        __builtin_unreachable(); /* choose_blocks reserves scratch whenever an array is copied */
    }
    bool is_output = array == 0;
    ce_copy_plan_init(buffer->copy, is_output, is_output && plan->is_nontemporal);
    ptrdiff_t dense_stride = get_element_bytes(plan, array);
    for (int i = 0; i < plan->grid.rank; i++) {
        const int64_t *stride = plan->grid.axes[i].stride;
        int64_t extent = ce_grid_get_block_extent(&plan->grid, i, block->partial_axes);
        if (extent == 1) {
            continue;
        }
        if (is_output) {
            ce_copy_plan_add_axis(buffer->copy, extent, plan->map->fn ? dense_stride : stride[1], stride[0]);
        } else {
            ce_copy_plan_add_axis(buffer->copy, extent, stride[array], dense_stride);
        }
        dense_stride *= extent;
    }
    ce_copy_plan_prepare(buffer->copy, plan->kernels, (size_t)get_element_bytes(plan, array), plan->block_elements);
    buffer->partial_axes = block->partial_axes;
    buffer->is_prepared = true;
    buffer->offset = PTRDIFF_MIN;
}

static bool is_uniform(const ce_map_plan *plan, size_t array) {
    for (int i = 0; i < plan->grid.rank; i++) {
        if (plan->grid.axes[i].stride[array] != 0) {
            return false;
        }
    }
    return true;
}

/* A broadcast input can still be in its buffer from the previous block. The buffer of a full block of a uniform
 * input serves every block. */
static void pack_input(const ce_map_plan *plan, array_buffer *buffer, size_t array, const ce_grid_block *block) {
    if (buffer->is_prepared && !buffer->partial_axes && is_uniform(plan, array)) {
        return;
    }
    prepare_copy(plan, buffer, array, block);
    if (buffer->offset != block->offset[array]) {
        buffer->offset = block->offset[array];
        ce_copy_plan_run(buffer->copy, (char *)plan->map->arrays[array].data + buffer->offset, buffer->data,
                         &(ce_prefetch_queue){0});
    }
}

static void store_output(const ce_map_plan *plan, array_buffer *buffer, const char *source,
                         const ce_grid_block *block) {
    prepare_copy(plan, buffer, 0, block);
    ce_copy_plan_run(buffer->copy, source, (char *)plan->map->arrays[0].data + block->offset[0],
                     &(ce_prefetch_queue){0});
}

/* Returns the length of the next segment of an output: a partial cache line, or a burst of full ones. */
static size_t get_segment_bytes(const char *target, size_t remaining_bytes) {
    size_t head_bytes = -(uintptr_t)target % CE_LINE_BYTES;
    if (head_bytes) {
        return head_bytes;
    }
    if (remaining_bytes < CE_LINE_BYTES) {
        return remaining_bytes;
    }
    return (size_t)ce_min((int64_t)(remaining_bytes - remaining_bytes % CE_LINE_BYTES), NONTEMPORAL_BURST_BYTES);
}

/* Calls fn on contiguous elements. For non-temporal stores, the output passes through a small buffer. */
static bool run_stretch(const ce_map_plan *plan, const ce_stretch *stretch) {
    int shift = get_output_shift(plan);
    if (!plan->is_nontemporal || plan->is_packed[0] || (uintptr_t)stretch->at[0] % (1U << shift) ||
        stretch->count << shift < NONTEMPORAL_BURST_BYTES / 2) {
        return plan->map->fn(stretch);
    }
    _Alignas(CE_LINE_BYTES) char buffer[NONTEMPORAL_BURST_BYTES];
    ce_stretch segment = *stretch;
    char *target = stretch->at[0];
    size_t remaining_bytes = (size_t)stretch->count << shift;
    bool ok = true;
    while (remaining_bytes > 0) {
        size_t bytes = get_segment_bytes(target, remaining_bytes);
        bool has_full_lines = bytes >= CE_LINE_BYTES;
        segment.at[0] = has_full_lines ? buffer : target;
        segment.count = (int64_t)(bytes >> shift);
        ok &= plan->map->fn(&segment);
        if (has_full_lines) {
            plan->kernels->copy_nontemporal(buffer, target, bytes);
        }
        segment.first += segment.count;
        for (size_t array = 1; array < plan->map->count; array++) {
            segment.at[array] = (char *)segment.at[array] + segment.count * get_element_bytes(plan, array);
        }
        target += bytes;
        remaining_bytes -= bytes;
    }
    return ok;
}

/* Calls fn for each row of the axes up to `axis`. Afterwards, the pointers to packed arrays have advanced past
 * those rows, and the others are as before. */
static bool run_rows(const ce_map_plan *plan, ce_stretch *row, int axis, uint64_t partial_axes) {
    while (axis > 0 && plan->grid.axes[axis].block_size == 1) {
        axis--;
    }
    size_t array_count = plan->map->count;
    bool ok = true;
    if (axis == 0) {
        ok = run_stretch(plan, row);
        for (size_t array = 0; array < array_count; array++) {
            row->at[array] =
                (char *)row->at[array] + (plan->is_packed[array] ? row->count * get_element_bytes(plan, array) : 0);
        }
        return ok;
    }
    const int64_t *stride = plan->grid.axes[axis].stride;
    int64_t extent = ce_grid_get_block_extent(&plan->grid, axis, partial_axes);
    for (int64_t i = 0; i < extent; i++) {
        ok &= run_rows(plan, row, axis - 1, partial_axes);
        int64_t steps = i + 1 < extent ? 1 : -i;
        for (size_t array = 0; array < array_count; array++) {
            row->at[array] = (char *)row->at[array] + (plan->is_packed[array] ? 0 : steps * stride[array]);
        }
        row->first += steps * (stride[0] >> get_output_shift(plan));
    }
    return ok;
}

static bool run_block(const ce_map_plan *plan, array_buffer *buffers, const ce_grid_block *block) {
    const ce_map *map = plan->map;
    if (!map->fn) {
        store_output(plan, &buffers[0], (char *)map->arrays[1].data + block->offset[1], block);
        return true;
    }
    ce_stretch stretch = {
        .context = map->context,
        .count = plan->is_by_rows ? ce_grid_get_block_extent(&plan->grid, 0, block->partial_axes) : block->elements,
        .first = block->offset[0] >> get_output_shift(plan),
    };
    for (size_t array = 0; array < map->count; array++) {
        if (array > 0 && plan->is_packed[array]) {
            pack_input(plan, &buffers[array], array, block);
        }
        stretch.at[array] =
            plan->is_packed[array] ? buffers[array].data : (char *)map->arrays[array].data + block->offset[array];
    }
    bool ok = plan->is_by_rows ? run_rows(plan, &stretch, plan->grid.rank - 1, block->partial_axes)
                               : run_stretch(plan, &stretch);
    if (plan->is_packed[0]) {
        store_output(plan, &buffers[0], buffers[0].data, block);
    }
    return ok;
}

static int run_block_range(void *context, size_t slot, size_t begin, size_t end) {
    const ce_map_plan *plan = context;
    array_buffer buffers[CE_MAP_ARRAYS] = {0};
    for (size_t array = 0; plan->thread_bytes && array < plan->map->count; array++) {
        size_t array_bytes = plan->buffer_bytes + ce_copy_plan_bytes(plan->block_elements);
        buffers[array].data = plan->scratch + slot * plan->thread_bytes + array * array_bytes;
        buffers[array].copy = (ce_copy_plan *)(buffers[array].data + plan->buffer_bytes);
    }
    bool ok = true;
    for (size_t index = begin; ok && index < end; index++) {
        ce_grid_block block = ce_grid_get_block(&plan->grid, (int64_t)index);
        ok = run_block(plan, buffers, &block);
    }
    if (plan->is_nontemporal) {
        plan->kernels->copy_nontemporal(NULL, NULL, 0); /* the fence */
    }
    return !ok;
}

static tc_status run_all_blocks(void *context, void *scratch, tc_error *error, tc_exec *exec) {
    (void)error;
    ce_map_plan *plan = context;
    plan->scratch = scratch;
    return ce_share_blocks(plan->block_count, plan->ns, run_block_range, plan, exec) ? TC_OK : TC_NUMERIC;
}

tc_status ce_map_plan_run(ce_map_plan *plan, tc_error *error, tc_exec *exec) {
    const ce_map *map = plan->map;
    choose_blocks(plan);
    size_t bytes_per_element = 0;
    for (size_t array = 0; array < map->count; array++) {
        bytes_per_element += map->arrays[array].element_bytes;
    }
    int passes = plan->is_transposed ? 2 : 1;
    plan->ns = (double)plan->elements *
               (map->element_ns + (double)bytes_per_element * tc_get_machine()->l2_byte_ns * passes);
    tc_decision decision = ce_decide_blocks(plan->block_count, plan->ns, exec ? exec : &(tc_exec){0});
    return tc_exec_run(plan->thread_bytes * decision.lanes * decision.threads_per_item, run_all_blocks, plan, error,
                       exec);
}
