/* Chooses the layout of each packing buffer, and plans the copies for each block shape. */
#include "packing.h"

enum {
    CONFLICT_STRIDE_BYTES = 512, /* strides that are multiples of this use few cache sets */
    /* These bound the padding of micropanels, and amortize their slower copy. */
    MIN_PANEL_COUNT = 4,
    MIN_PANEL_K = 16,
    MIN_PANEL_N = 16,
};

static int get_operand(ce_packing_copy copy) {
    switch (copy) {
    case CE_PACK_D:
        return CE_D;
    case CE_PACK_PARTIAL_PANEL:
        return CE_A;
    default:
        return (int)copy;
    }
}

static bool uses_copy(const ce_step *step, ce_packing_copy copy) {
    return step->method.packs[get_operand(copy)] || (ce_step_is_copy(step) && copy == CE_PACK_A);
}

size_t ce_packing_partition_scratch(ce_packing *packing, const ce_step *step, const int64_t *size, char *scratch) {
    bool combines = step->method.combines_writes;
    if (packing) {
        packing->combiner = combines ? memset(scratch, 0, sizeof *packing->combiner) : NULL;
    }
    size_t offset = combines ? tc_align(sizeof(ce_write_combiner)) : 0;
    for (ce_packing_copy copy = 0; copy < CE_PACKING_COPY_COUNT; copy++) {
        if (!uses_copy(step, copy)) {
            continue;
        }
        int operand = get_operand(copy);
        int64_t elements = ce_count_elements(size, operand);
        if (packing) {
            packing->copies[copy] = (ce_copy_plan *)(scratch + offset);
            packing->max_elements[operand] = elements;
        }
        offset += ce_copy_plan_bytes(elements);
        if ((int)copy != operand || !step->method.packs[operand]) {
            continue;
        }
        if (packing) {
            packing->buffers[operand] = scratch + offset;
        }
        offset += ce_get_padded_buffer_bytes(elements * step->element_bytes);
    }
    return offset;
}

/* ---- Layouts ---- */

/* Aligns a leading dimension and avoids cache-set conflicts, if that adds at most a half. */
static ptrdiff_t pad_leading_dimension(ptrdiff_t bytes) {
    ptrdiff_t padded = ce_round_up(bytes, CE_LINE_BYTES);
    if (padded % CONFLICT_STRIDE_BYTES == 0) {
        padded += CE_LINE_BYTES;
    }
    return padded - bytes <= bytes / 2 ? padded : bytes;
}

/* The loop in which the run exceeds one cache line can be split there if full lines follow, or no loop does. */
static ce_micropanels choose_micropanels(const ce_packing *packing) {
    const ce_block_schedule *schedule = packing->schedule;
    const ce_step *step = schedule->step;
    const ce_micropanels none = {.loop = -1};
    if (!step->method.packs[CE_A] || ce_step_is_copy(step) || step->method.kernel != CE_KERNEL_OUTER) {
        return none;
    }
    int64_t k = ce_schedule_get_block_size(schedule, CE_DIM_K);
    if (k < MIN_PANEL_K || ce_schedule_get_block_size(schedule, CE_DIM_N) < MIN_PANEL_N) {
        return none;
    }
    ce_micropanels panels = none;
    int64_t inner_bytes = step->element_bytes;
    int end = step->first_loop[CE_DIM_M] + packing->run_loop_count;
    for (int i = step->first_loop[CE_DIM_M]; i < end; i++) {
        int64_t bytes = inner_bytes * schedule->block_sizes[i];
        if (CE_LINE_BYTES % inner_bytes == 0 && bytes > CE_LINE_BYTES &&
            (i + 1 == end || bytes % CE_LINE_BYTES == 0)) {
            /* An odd number of lines avoids cache-set conflicts. */
            panels = (ce_micropanels){
                .loop = i, .width = CE_LINE_BYTES / inner_bytes, .stride = (k | 1) * CE_LINE_BYTES};
        }
        inner_bytes = bytes;
    }
    return inner_bytes >= MIN_PANEL_COUNT * CE_LINE_BYTES ? panels : none;
}

/* The order is that of set_buffer_strides, except that the run beyond the first cache line follows k. */
static void set_micropanel_strides(ce_packing *packing, const uint8_t *order, int count) {
    const ce_step *step = packing->schedule->step;
    const int64_t *block_sizes = packing->schedule->block_sizes;
    const ce_micropanels *panels = &packing->panels;
    ptrdiff_t stride_in_line = step->element_bytes;
    ptrdiff_t stride_in_panel = CE_LINE_BYTES;
    ptrdiff_t outer_stride = panels->stride * ce_ceil_div(block_sizes[panels->loop], panels->width);
    for (int position = 0; position < count; position++) {
        int i = order[position];
        ptrdiff_t *stride = &outer_stride;
        if (i >= step->first_loop[CE_DIM_M] && i <= panels->loop) {
            stride = &stride_in_line;
        } else if (step->loops[i].dim == CE_DIM_K) {
            stride = &stride_in_panel;
        }
        packing->stride[CE_A][i] = *stride;
        *stride *= block_sizes[i];
    }
}

/* A buffer starts with the vectors' run, if the operand has it, followed by k, as a tile reads it. The other axes
 * keep their order. Padding follows the first of these groups, so k has a uniform stride. */
static void set_buffer_strides(ce_packing *packing, int operand) {
    const ce_step *step = packing->schedule->step;
    int run_start = step->first_loop[step->method.vector_dim];
    uint8_t order[CE_MAX_AXES];
    int64_t keys[CE_MAX_AXES];
    int count = 0;
    int leading_count = 0; /* the loops before the padding */
    keys[0] = 0;
    for (int i = 0; i < step->rank; i++) {
        const ce_loop *loop = &step->loops[i];
        if (!ce_operand_has_dim(operand, loop->dim)) {
            continue;
        }
        /* Negative keys sort before all strides. */
        if (i >= run_start && i < run_start + packing->run_loop_count) {
            keys[i] = i - 2 * CE_MAX_AXES;
            leading_count++;
        } else if (loop->dim == CE_DIM_K) {
            keys[i] = i - step->rank;
            leading_count += operand == CE_B && step->method.kernel == CE_KERNEL_OUTER;
        } else {
            keys[i] = llabs(loop->stride[operand]);
        }
        order[count++] = (uint8_t)i;
    }
    ce_sort_indices(order, count, keys);
    if (ce_has_micropanels(packing, operand)) {
        set_micropanel_strides(packing, order, count);
        return;
    }
    ptrdiff_t stride = step->element_bytes;
    bool is_padded = false;
    for (int position = 0; position < count; position++) {
        if (!is_padded && (leading_count ? position == leading_count : stride >= CONFLICT_STRIDE_BYTES)) {
            stride = pad_leading_dimension(stride);
            is_padded = true;
        }
        packing->stride[operand][order[position]] = stride;
        stride *= packing->schedule->block_sizes[order[position]];
    }
}

/* Within a block, the step's run ends with the first loop that is split. */
static int count_run_loops(const ce_block_schedule *schedule) {
    const ce_step *step = schedule->step;
    int start = step->first_loop[step->method.vector_dim];
    int count = step->run_loop_count > 0;
    while (count < step->run_loop_count &&
           schedule->block_sizes[start + count - 1] >= step->loops[start + count - 1].extent) {
        count++;
    }
    return count;
}

void ce_packing_init(ce_packing *packing, const ce_block_schedule *schedule) {
    const ce_step *step = schedule->step;
    packing->schedule = schedule;
    packing->run_loop_count = count_run_loops(schedule);
    packing->packed_blocks[CE_A] = NULL;
    packing->packed_blocks[CE_B] = NULL;
    packing->panels = choose_micropanels(packing);
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        for (int i = 0; i < step->rank; i++) {
            packing->stride[operand][i] = step->loops[i].stride[operand] * step->element_bytes;
        }
        if (step->method.packs[operand]) {
            set_buffer_strides(packing, operand);
        }
    }
}

/* ---- Copies ---- */

/* Plans a copy between an operand's tensor and the layout that the kernel uses. */
static void prepare_copy(ce_packing *packing, ce_packing_copy copy, const int64_t *extents) {
    const ce_step *step = packing->schedule->step;
    const ce_micropanels *panels = &packing->panels;
    int operand = get_operand(copy);
    const ptrdiff_t *buffer_strides = packing->stride[ce_step_is_copy(step) ? CE_D : operand];
    ce_copy_plan *plan = packing->copies[copy];
    bool writes_d = copy == CE_UNPACK_D || (ce_step_is_copy(step) && !step->method.packs[CE_D]);
    ce_copy_plan_init(plan, writes_d, writes_d && packing->schedule->is_nontemporal);
    plan->args.combiner = writes_d ? packing->combiner : NULL;
    plan->args.prefetches_ahead = ce_step_prefetches_ahead(step, writes_d ? CE_D : operand);
    for (int i = 0; i < step->rank; i++) {
        if (!ce_operand_has_dim(operand, step->loops[i].dim)) {
            continue;
        }
        ptrdiff_t tensor_stride = step->loops[i].stride[operand] * step->element_bytes;
        if (copy == CE_UNPACK_D) {
            ce_copy_plan_add_axis(plan, extents[i], buffer_strides[i], tensor_stride);
        } else if (copy == CE_PACK_A && i == panels->loop) {
            ce_copy_plan_add_axis(plan, panels->width, tensor_stride, buffer_strides[i]);
            ce_copy_plan_add_axis(plan, packing->full_panel_count, tensor_stride * panels->width, panels->stride);
        } else if (copy == CE_PACK_PARTIAL_PANEL && i == panels->loop) {
            ce_copy_plan_add_axis(plan, packing->partial_panel_width, tensor_stride, buffer_strides[i]);
        } else {
            ce_copy_plan_add_axis(plan, extents[i], tensor_stride, buffer_strides[i]);
        }
    }
    ce_copy_plan_prepare(plan, step->kernels, (size_t)step->element_bytes, packing->max_elements[operand]);
}

static void prepare_micropanel_copies(ce_packing *packing, const int64_t *extents) {
    const ce_micropanels *panels = &packing->panels;
    packing->full_panel_count = extents[panels->loop] / panels->width;
    packing->partial_panel_width = extents[panels->loop] % panels->width;
    packing->copies[CE_PACK_A]->cycles = 0;
    packing->copies[CE_PACK_PARTIAL_PANEL]->cycles = 0;
    if (packing->full_panel_count) {
        prepare_copy(packing, CE_PACK_A, extents);
    }
    if (packing->partial_panel_width) {
        prepare_copy(packing, CE_PACK_PARTIAL_PANEL, extents);
    }
}

void ce_packing_reshape(ce_packing *packing, const int64_t *extents, unsigned changed_dims) {
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        bool has_changed = false;
        for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
            has_changed |= changed_dims & CE_DIM_BIT(dim) && ce_operand_has_dim(operand, dim);
        }
        if (!has_changed || !uses_copy(packing->schedule->step, (ce_packing_copy)operand)) {
            continue;
        }
        if (ce_has_micropanels(packing, operand)) {
            prepare_micropanel_copies(packing, extents);
        } else {
            prepare_copy(packing, (ce_packing_copy)operand, extents);
        }
        if (operand != CE_D) {
            packing->packed_blocks[operand] = NULL;
        } else if (packing->schedule->operands.accumulates) {
            prepare_copy(packing, CE_PACK_D, extents);
        }
    }
}

static void pack_micropanels(const ce_packing *packing, const char *block, ce_prefetcher *prefetcher) {
    const ce_step *step = packing->schedule->step;
    const ce_micropanels *panels = &packing->panels;
    int64_t full_count = packing->full_panel_count;
    ptrdiff_t source_stride = panels->width * step->loops[panels->loop].stride[CE_A] * step->element_bytes;
    char *buffer = packing->buffers[CE_A];
    if (full_count) {
        ce_packing_run_copy(packing, CE_PACK_A, block, buffer, prefetcher);
    }
    if (packing->partial_panel_width) {
        ce_packing_run_copy(packing, CE_PACK_PARTIAL_PANEL, block + full_count * source_stride,
                            buffer + full_count * panels->stride, prefetcher);
    }
}

const char *ce_pack_input(ce_packing *packing, int operand, const char *block, ce_prefetcher *prefetcher) {
    if (packing->packed_blocks[operand] == block) {
        return packing->buffers[operand];
    }
    if (ce_has_micropanels(packing, operand)) {
        pack_micropanels(packing, block, prefetcher);
    } else {
        ce_packing_run_copy(packing, (ce_packing_copy)operand, block, packing->buffers[operand], prefetcher);
    }
    packing->packed_blocks[operand] = block;
    return packing->buffers[operand];
}
