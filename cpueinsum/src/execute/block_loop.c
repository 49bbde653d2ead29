/* One thread's loop over a range of blocks. Scatter tables are rebuilt only when the shape of the block changes,
 * and an input is packed again only when its part of the block changes. */
#include "block_loop.h"

#include "packing.h"
#include "scatter_table.h"
#include "shuffle_pattern.h"

enum {
    MIN_INTERLEAVED_DOTS = 16,       /* batch items */
    MAX_UNALIGNED_NONTEMPORAL_K = 4, /* for CE_KERNEL_STREAM, whose single pass can write unaligned runs */
    EPILOGUE_CYCLES = 3,             /* per accumulator */
};

typedef struct block_position {
    ptrdiff_t origin[CE_OPERAND_COUNT]; /* in bytes */
    bool is_first_k;
    bool is_last_k;
} block_position;

typedef struct loop_state {
    const ce_block_schedule *schedule;
    const ce_step *step;
    /* The current block runs only when the next one is known, whose memory it prefetches. */
    block_position current;
    bool has_current;
    int64_t extents[CE_MAX_AXES]; /* of the current block */
    int64_t next_extents[CE_MAX_AXES];
    ptrdiff_t next_origin[CE_LEVEL_COUNT][CE_OPERAND_COUNT];
    unsigned changed_dims; /* whose tables are out of date */
    ce_scatter_entry *tables[CE_DIM_COUNT];
    ce_packing packing;
    bool has_aligned_d_strides; /* outside the vectors' run, they are multiples of a cache line */
    ce_block block;
    ce_prefetcher prefetcher;
    ce_shuffle_pattern shuffle;
} loop_state;

/* ---- Setup ---- */

static int64_t get_max_block_size(const ce_step *step, ce_dim dim) {
    int64_t size = 1;
    for (int i = step->first_loop[dim]; i < step->first_loop[dim + 1]; i++) {
        size *= step->loops[i].block_size;
    }
    return size;
}

/* This is an upper bound, since the vectors' run can be longer than its first loop. */
static int64_t get_max_table_length(const ce_step *step, ce_dim dim, int64_t size) {
    if (dim != step->method.vector_dim || step->run_loop_count == 0) {
        return size;
    }
    int64_t run = step->loops[step->first_loop[dim]].block_size;
    if (step->method.kernel == CE_KERNEL_STREAM) {
        return size / run;
    }
    return size / run * ce_ceil_div(run * step->element_bytes, step->kernels->vector_bytes);
}

/* Partitions `scratch` for the step's largest blocks and returns the bytes used. If `state` is NULL, it only
 * computes that size. */
static size_t partition_scratch(const ce_step *step, loop_state *state, char *scratch) {
    if (step->method.kernel == CE_KERNEL_SHUFFLE) {
        return ce_shuffle_pattern_init(state ? &state->shuffle : NULL, step, scratch);
    }
    size_t offset = 0;
    int64_t size[CE_DIM_COUNT];
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        size[dim] = get_max_block_size(step, dim);
        if (state) {
            state->tables[dim] = (ce_scatter_entry *)(scratch + offset);
        }
        if (!ce_step_is_copy(step)) {
            offset += tc_align((size_t)get_max_table_length(step, dim, size[dim]) * sizeof(ce_scatter_entry));
        }
    }
    if (state) {
        offset += ce_packing_partition_scratch(&state->packing, step, size, scratch + offset);
        ce_prefetcher_init(&state->prefetcher, state->schedule, scratch + offset);
    } else {
        offset += ce_packing_partition_scratch(NULL, step, size, NULL);
    }
    return offset + ce_prefetcher_bytes(step);
}

size_t ce_compute_scratch_bytes(const ce_step *step) { return partition_scratch(step, NULL, NULL); }

static void init_state(loop_state *state, const ce_block_schedule *schedule, char *scratch) {
    const ce_step *step = schedule->step;
    state->schedule = schedule;
    state->step = step;
    state->changed_dims = CE_ALL_DIMS;
    state->has_current = false;
    partition_scratch(step, state, scratch);
    ce_packing_init(&state->packing, schedule);
    int run_start = step->first_loop[step->method.vector_dim];
    state->has_aligned_d_strides = true;
    for (int i = 0; i < step->rank; i++) {
        state->extents[i] = schedule->block_sizes[i];
        state->next_extents[i] = schedule->block_sizes[i];
        if (i < run_start || i >= run_start + state->packing.run_loop_count) {
            state->has_aligned_d_strides &= state->packing.stride[CE_D][i] % CE_LINE_BYTES == 0;
        }
    }
    state->block = (ce_block){
        .alpha = schedule->operands.alpha,
        .conjugate_a = step->conjugate[CE_A],
        .conjugate_b = step->conjugate[CE_B],
        .b_is_one = step->is_unary,
        .interleaves_dots = step->size[CE_DIM_M] > 1 || step->size[CE_DIM_BATCH] >= MIN_INTERLEAVED_DOTS,
        .vector_dim = step->method.vector_dim,
    };
}

/* ---- A new block shape ---- */

/* Returns whether computing an element twice gives the same result. A scaling in place reads its own output. */
static bool is_idempotent(const ce_operands *operands) {
    return !operands->accumulates && operands->d != operands->a && operands->d != operands->b;
}

/* Overlapping vectors are computed twice. That is harmless within a tile, which loads before it stores, and the
 * last two vectors of a table are in one tile. A non-temporal store must be aligned, and a vector in a micropanel
 * cannot extend into the next. */
static bool may_overlap_vectors(const loop_state *state) {
    const ce_block_schedule *schedule = state->schedule;
    const ce_step *step = state->step;
    int64_t run_count = 1;
    for (int i = step->first_loop[CE_DIM_M] + state->packing.run_loop_count; i < step->first_loop[CE_DIM_M + 1];
         i++) {
        run_count *= state->extents[i];
    }
    bool may_repeat =
        run_count == 1 || (is_idempotent(&schedule->operands) && schedule->levels[CE_LEVEL_K].block_count == 1);
    bool may_be_nontemporal = schedule->is_nontemporal && !step->method.packs[CE_D] && state->has_aligned_d_strides;
    return may_repeat && !may_be_nontemporal && !ce_has_micropanels(&state->packing, CE_A);
}

static void build_table(loop_state *state, ce_dim dim) {
    const ce_step *step = state->step;
    const ce_packing *packing = &state->packing;
    ce_scatter_entry *table = state->tables[dim];
    int run_end = step->first_loop[dim] + (dim == step->method.vector_dim ? packing->run_loop_count : 0);
    int64_t run_bytes = step->element_bytes;
    for (int i = step->first_loop[dim]; i < run_end; i++) {
        run_bytes *= state->extents[i];
    }
    int64_t count = 1;
    if (step->method.kernel == CE_KERNEL_STREAM) {
        table[0] = (ce_scatter_entry){.run_bytes = run_bytes};
    } else {
        count = ce_table_init_vectors(table, step->kernels, step->dtype, run_bytes);
    }
    if (dim == CE_DIM_M && step->method.kernel == CE_KERNEL_OUTER) {
        state->block.has_full_vectors =
            ce_table_fill_last_vector(table, count, step->kernels, run_bytes, may_overlap_vectors(state));
    }
    if (dim == CE_DIM_M && ce_has_micropanels(packing, CE_A)) {
        for (int64_t i = 0; i < count; i++) {
            table[i].offset[CE_A] = ce_get_micropanel_offset(&packing->panels, table[i].offset[CE_A]);
        }
    }
    for (int i = run_end; i < step->first_loop[dim + 1]; i++) {
        const ptrdiff_t strides[] = {packing->stride[CE_A][i], packing->stride[CE_B][i], packing->stride[CE_D][i]};
        count = ce_table_add_axis(table, count, state->extents[i], strides);
    }
    state->block.table[dim] = table;
    state->block.count[dim] = (size_t)count;
}

static bool has_uniform_k_stride(const loop_state *state) {
    const ce_step *step = state->step;
    if (step->method.kernel != CE_KERNEL_OUTER || state->block.count[CE_DIM_K] < CE_MIN_UNIFORM_K) {
        return false;
    }
    const ce_scatter_entry *table = state->block.table[CE_DIM_K];
    int64_t count = 1; /* table[count] is the first step of loop i */
    for (int i = step->first_loop[CE_DIM_K]; i < step->first_loop[CE_DIM_K + 1]; i++) {
        for (int operand = CE_A; operand <= CE_B && state->extents[i] > 1; operand++) {
            if (table[count].offset[operand] != count * table[1].offset[operand]) {
                return false;
            }
        }
        count *= state->extents[i];
    }
    return table[1].offset[CE_B] > 0;
}

/* b_bytes is the size of one batch item of B in the block. */
static bool prefers_m_outermost(const loop_state *state, size_t b_bytes) {
    const ce_step *step = state->step;
    const size_t *count = state->block.count;
    /* Lines that are written to memory are slow unless they closely follow their neighbours. */
    bool needs_sequential_stores = state->block.is_nontemporal
                                       ? step->method.packs[CE_A]
                                       : step->exceeds_llc[CE_D] && !step->method.packs[CE_D] &&
                                             (int64_t)count[CE_DIM_N] > tc_get_machine()->prefetch_streams;
    return !needs_sequential_stores &&
           (b_bytes <= (size_t)ce_get_l1_block_bytes() || count[CE_DIM_N] < count[CE_DIM_M]);
}

static void reshape_block(loop_state *state) {
    const ce_step *step = state->step;
    ce_block *block = &state->block;
    ce_packing_reshape(&state->packing, state->extents, state->changed_dims);
    if (!ce_step_is_copy(step)) {
        for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
            if (state->changed_dims & CE_DIM_BIT(dim)) {
                build_table(state, dim);
            }
        }
        size_t b_bytes = block->count[CE_DIM_N] * block->count[CE_DIM_K] * (size_t)step->element_bytes;
        block->has_uniform_k_stride = has_uniform_k_stride(state);
        block->is_m_outermost = prefers_m_outermost(state, b_bytes);
        block->prefetches_b = !step->method.packs[CE_B] && !block->is_m_outermost &&
                              b_bytes * block->count[CE_DIM_BATCH] > (size_t)ce_get_l2_block_bytes() &&
                              block->count[CE_DIM_K] > 1;
    }
    state->changed_dims = 0;
}

/* ---- Running a block ---- */

static double estimate_kernel_cycles(const loop_state *state) {
    const ce_step *step = state->step;
    const size_t *count = state->block.count;
    double accumulators = (double)(count[CE_DIM_BATCH] * count[CE_DIM_M] * count[CE_DIM_N]);
    if (step->method.kernel == CE_KERNEL_STREAM) {
        accumulators *=
            (double)state->block.table[step->method.vector_dim]->run_bytes / step->kernels->vector_bytes;
    }
    double cycles_per_k = tc_dtype_is_complex(step->dtype) ? 1 : 0.5; /* with two FMA units */
    return accumulators * (EPILOGUE_CYCLES + (double)count[CE_DIM_K] * cycles_per_k);
}

static double estimate_block_cycles(const loop_state *state, const char *a, const char *b) {
    const bool *packs = state->step->method.packs;
    const ce_packing *packing = &state->packing;
    bool is_copy = ce_step_is_copy(state->step);
    double cycles = is_copy ? packing->copies[CE_PACK_A]->cycles : estimate_kernel_cycles(state);
    if (!is_copy && packs[CE_A]) {
        cycles += ce_estimate_pack_input_cycles(packing, CE_A, a);
    }
    if (!is_copy && packs[CE_B]) {
        cycles += ce_estimate_pack_input_cycles(packing, CE_B, b);
    }
    if (packs[CE_D] && state->current.is_last_k) {
        cycles += packing->copies[CE_UNPACK_D]->cycles;
    }
    return cycles;
}

/* CE_KERNEL_STREAM finds the full cache lines of each long run itself. */
static bool is_aligned_for_nontemporal_stores(const loop_state *state, const char *d) {
    const ce_step *step = state->step;
    bool prefetches = step->prefetches[CE_A] || step->prefetches[CE_B] || step->prefetches[CE_D];
    if (step->method.kernel == CE_KERNEL_STREAM && step->size[CE_DIM_K] <= MAX_UNALIGNED_NONTEMPORAL_K &&
        !prefetches) {
        return (uintptr_t)d % (size_t)step->element_bytes == 0;
    }
    return state->has_aligned_d_strides && (uintptr_t)d % CE_LINE_BYTES == 0;
}

/* Returns whether the kernel or copy that writes the tensor D uses non-temporal stores. */
static bool writes_d_nontemporally(const loop_state *state) {
    if (state->step->method.packs[CE_D]) {
        return state->packing.copies[CE_UNPACK_D]->args.is_nontemporal;
    }
    return ce_step_is_copy(state->step) ? state->packing.copies[CE_PACK_A]->args.is_nontemporal
                                        : state->block.is_nontemporal;
}

static void multiply_block(loop_state *state, const char *a, const char *b, const char *d) {
    const ce_step *step = state->step;
    const bool *packs = step->method.packs;
    bool accumulates = state->schedule->operands.accumulates;
    ce_block *block = &state->block;
    if (packs[CE_D] && state->current.is_first_k && accumulates) {
        ce_packing_run_copy(&state->packing, CE_PACK_D, d, block->d, &state->prefetcher);
    }
    block->a = packs[CE_A] ? ce_pack_input(&state->packing, CE_A, a, &state->prefetcher) : a;
    block->b = packs[CE_B] ? ce_pack_input(&state->packing, CE_B, b, &state->prefetcher) : b;
    block->accumulates = accumulates || !state->current.is_first_k;
    bool prefetches_tiles = step->prefetches[CE_D] && block->count[CE_DIM_K] >= CE_MIN_K_TO_PREFETCH_D;
    bool prefetches_d =
        step->method.kernel == CE_KERNEL_STREAM ? ce_step_prefetches_ahead(step, CE_D) : prefetches_tiles;
    block->prefetches_d = prefetches_d && !packs[CE_D] && !block->is_nontemporal;
    block->prefetch = ce_prefetcher_begin_phase(&state->prefetcher, estimate_kernel_cycles(state));
    step->kernels->multiply[step->dtype](block, step->method.kernel);
}

static void run_shuffle_block(loop_state *state, const char *a, const char *b, char *d) {
    const ce_step *step = state->step;
    ce_block *block = &state->block;
    ce_shuffle_pattern_set_block(&state->shuffle, a, b, state->extents[step->long_loop]);
    block->a = a;
    block->b = b;
    block->d = d;
    block->shuffle = &state->shuffle.shuffle;
    block->accumulates = state->schedule->operands.accumulates;
    block->is_nontemporal =
        state->schedule->is_nontemporal && state->shuffle.has_aligned_rows && (uintptr_t)d % CE_LINE_BYTES == 0;
    block->prefetches_d = ce_step_prefetches_ahead(step, CE_D) && !block->is_nontemporal;
    step->kernels->multiply[step->dtype](block, CE_KERNEL_SHUFFLE);
}

/* next_origin is NULL for the last block. */
static void run_current_block(loop_state *state, const ptrdiff_t *next_origin) {
    const ce_operands *operands = &state->schedule->operands;
    const block_position *current = &state->current;
    const char *a = (const char *)operands->a + current->origin[CE_A];
    const char *b = (const char *)operands->b + current->origin[CE_B];
    char *d = (char *)operands->d + current->origin[CE_D];
    if (state->step->method.kernel == CE_KERNEL_SHUFFLE) {
        run_shuffle_block(state, a, b, d);
        return;
    }
    bool packs_d = state->step->method.packs[CE_D];
    ce_block *block = &state->block;
    block->d = packs_d ? state->packing.buffers[CE_D] : d;
    block->is_nontemporal = state->schedule->is_nontemporal && !packs_d && current->is_first_k &&
                            current->is_last_k && is_aligned_for_nontemporal_stores(state, d);
    if (state->changed_dims) {
        reshape_block(state);
    }
    ce_prefetcher_set_next_block(&state->prefetcher, current->origin, next_origin, writes_d_nontemporally(state),
                                 estimate_block_cycles(state, a, b));
    if (ce_step_is_copy(state->step)) {
        ce_packing_run_copy(&state->packing, CE_PACK_A, a, block->d, &state->prefetcher);
    } else {
        multiply_block(state, a, b, d);
    }
    if (packs_d && current->is_last_k) {
        ce_packing_run_copy(&state->packing, CE_UNPACK_D, block->d, d, &state->prefetcher);
    }
}

/* ---- The loop ---- */

/* Positions the next block at `index` within one level. */
static void seek_level(loop_state *state, int level_index, int64_t index) {
    const ce_loop_level *level = &state->schedule->levels[level_index];
    ptrdiff_t *origin = state->next_origin[level_index];
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        origin[operand] = 0;
    }
    for (int position = 0; position < level->rank; position++) {
        int i = level->loops[position];
        const ce_loop *loop = &state->step->loops[i];
        state->next_extents[i] = tc_seek_block(&index, loop->extent, state->schedule->block_sizes[i],
                                               CE_OPERAND_COUNT, loop->stride, origin);
    }
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        origin[operand] *= state->step->element_bytes;
    }
}

/* Runs the current block, and replaces it by the one that seek_level has positioned. */
static void advance_block(loop_state *state, ptrdiff_t split_offset, bool is_first_k, bool is_last_k) {
    block_position next = {.origin = {[CE_D] = split_offset}, .is_first_k = is_first_k, .is_last_k = is_last_k};
    for (int level = 0; level < CE_LEVEL_COUNT; level++) {
        for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
            next.origin[operand] += state->next_origin[level][operand];
        }
    }
    if (state->has_current) {
        run_current_block(state, next.origin);
    } else if (!ce_step_is_copy(state->step) && state->step->method.kernel != CE_KERNEL_SHUFFLE) {
        ce_prefetch_first_block(&state->prefetcher, next.origin);
    }
    state->current = next;
    state->has_current = true;
    for (int i = 0; i < state->step->rank; i++) {
        if (state->extents[i] != state->next_extents[i]) {
            state->extents[i] = state->next_extents[i];
            state->changed_dims |= CE_DIM_BIT(state->step->loops[i].dim);
        }
    }
}

void ce_run_block_range(const ce_block_schedule *schedule, int64_t begin, int64_t end, char *scratch) {
    const ce_step *step = schedule->step;
    int64_t inner_count = schedule->levels[CE_LEVEL_INNER].block_count;
    int64_t k_count = schedule->levels[CE_LEVEL_K].block_count;
    loop_state state;
    init_state(&state, schedule, scratch);
    while (begin < end) {
        int64_t inner_begin = begin % inner_count;
        int64_t inner_end = ce_min(inner_count, inner_begin + end - begin);
        int64_t split = begin / inner_count % step->k_splits;
        int64_t first_k = split * k_count / step->k_splits;
        int64_t last_k = (split + 1) * k_count / step->k_splits - 1;
        ptrdiff_t split_offset = split ? split * ce_step_count_elements(step, CE_D) * step->element_bytes : 0;
        seek_level(&state, CE_LEVEL_OUTER, begin / inner_count / step->k_splits);
        for (int64_t k = first_k; k <= last_k; k++) {
            seek_level(&state, CE_LEVEL_K, k);
            for (int64_t inner = inner_begin; inner < inner_end; inner++) {
                if (tc_is_cancelled(schedule->cancellation)) {
                    return;
                }
                seek_level(&state, CE_LEVEL_INNER, inner);
                advance_block(&state, split_offset, k == first_k, k == last_k);
            }
        }
        begin += inner_end - inner_begin;
    }
    if (state.has_current) {
        run_current_block(&state, NULL);
    }
    if (step->method.combines_writes) {
        ce_combiner_flush(state.packing.combiner);
    }
}
