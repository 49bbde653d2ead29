/* Measures the sizes, contiguous runs and alignment of a nest. */
#include "problem.h"

#include "execute/step.h"

/* Returns the product of their extents. */
static int64_t find_contiguous_axes(ce_axis_list *list, const ce_nest *nest, int operand) {
    int64_t stride = 1;
    for (int i = 0; i < nest->rank;) {
        if (nest->axes[i].stride[operand] != stride) {
            i++;
            continue;
        }
        list->axes[list->count++] = (uint8_t)i;
        stride *= nest->axes[i].extent;
        i = 0;
    }
    return stride;
}

/* Smaller strides than a vector belong to a contiguous run of several axes. */
static bool has_unaligned_strides(const ce_pair_stats *stats, int operand) {
    for (const ce_axis *axis = stats->nest->axes; axis < stats->nest->axes + stats->nest->rank; axis++) {
        if (llabs(axis->stride[operand]) > stats->lanes && (axis->stride[operand] & (stats->lanes - 1)) != 0) {
            return true;
        }
    }
    return false;
}

void ce_compute_stats(ce_pair_stats *stats, const ce_nest *nest, const ce_kernels *kernels, unsigned free_layouts) {
    stats->nest = nest;
    stats->kernels = kernels;
    stats->free_layouts = free_layouts;
    stats->element_bytes = (int)tc_dtype_size(nest->dtype);
    stats->parts = tc_dtype_is_complex(nest->dtype) ? 2 : 1;
    stats->lanes = kernels->vector_bytes / stats->element_bytes;
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        stats->size[dim] = 1;
    }
    for (int i = 0; i < nest->rank; i++) {
        stats->size[ce_classify_axis(&nest->axes[i])] *= nest->axes[i].extent;
    }
    stats->total_footprint = 0;
    stats->unaligned_operands = 0;
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        stats->contiguous_run[operand] = ce_count_elements(stats->size, operand);
        stats->elements[operand] = (double)stats->contiguous_run[operand];
        stats->total_footprint += ce_get_footprint(stats, operand);
        stats->contiguous_axes[operand].count = 0;
        if (!ce_has_free_layout(stats, operand)) {
            stats->contiguous_run[operand] = find_contiguous_axes(&stats->contiguous_axes[operand], nest, operand);
            stats->unaligned_operands |= has_unaligned_strides(stats, operand) ? CE_OPERAND_BIT(operand) : 0;
        }
    }
}

int64_t ce_find_common_run(const ce_pair_stats *stats, ce_dim dim, unsigned operands, ce_axis_list *run) {
    if (run) {
        run->count = 0;
    }
    operands &= ~stats->free_layouts;
    if (!operands) {
        return stats->size[dim];
    }
    const ce_axis_list *candidates = &stats->contiguous_axes[__builtin_ctz(operands)];
    int64_t size = 1;
    for (int i = 0; i < candidates->count; i++) {
        const ce_axis *axis = &stats->nest->axes[candidates->axes[i]];
        bool is_common = ce_classify_axis(axis) == dim;
        for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
            is_common &= !(operands & CE_OPERAND_BIT(operand)) || axis->stride[operand] == size;
        }
        if (!is_common) {
            break;
        }
        if (run) {
            run->axes[run->count++] = candidates->axes[i];
        }
        size *= axis->extent;
    }
    return size;
}

void ce_swap_inputs(ce_pair_stats *swapped, ce_nest *swapped_nest, const ce_pair_stats *stats) {
    const ce_nest *nest = stats->nest;
    ce_nest_init(swapped_nest, nest->kernels, nest->dtype, nest->is_unary);
    swapped_nest->has_sequential_k = nest->has_sequential_k;
    swapped_nest->footprint[CE_D] = nest->footprint[CE_D];
    unsigned free_layouts = stats->free_layouts & CE_OPERAND_BIT(CE_D);
    for (int input = CE_A; input <= CE_B; input++) {
        int other = CE_A + CE_B - input;
        swapped_nest->conjugate[input] = nest->conjugate[other];
        swapped_nest->footprint[input] = nest->footprint[other];
        free_layouts |= ce_has_free_layout(stats, other) ? CE_OPERAND_BIT(input) : 0;
    }
    for (const ce_axis *axis = nest->axes; axis < nest->axes + nest->rank; axis++) {
        ce_nest_add(swapped_nest, axis->extent, axis->stride[CE_B], axis->stride[CE_A], axis->stride[CE_D]);
    }
    ce_compute_stats(swapped, swapped_nest, stats->kernels, free_layouts);
}
