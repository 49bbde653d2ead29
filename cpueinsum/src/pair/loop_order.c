/* Orders the loops within each dimension: the vectors' run first, and then by the strides of one operand. */
#include "blocking.h"
#include "cost_model.h"

/* It is a large one, preferably unpacked. */
int ce_choose_lead_operand(const ce_pair_stats *stats, const ce_method *method, ce_dim dim) {
    enum { UNPACKED_WEIGHT = 64 };
    int lead = CE_D;
    double lead_weight = 0;
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        double weight = stats->elements[operand] * (method->packs[operand] ? 1 : UNPACKED_WEIGHT);
        if (ce_operand_has_dim(operand, dim) && weight >= lead_weight) {
            lead = operand;
            lead_weight = weight;
        }
    }
    return lead;
}

/* A loop that starts the vectors' run, or is contiguous in a copied operand, is split at cache lines. */
static uint8_t choose_block_multiple(const ce_step *step, const ce_loop *loop, bool is_first_vector_loop) {
    bool is_copy = ce_step_is_copy(step);
    bool needs_full_lines = is_first_vector_loop && step->run_loop_count > 0;
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        needs_full_lines |= loop->stride[operand] == 1 && (step->method.packs[operand] || is_copy);
    }
    return (uint8_t)(needs_full_lines ? CE_LINE_BYTES / step->element_bytes : 1);
}

static void append_loops(ce_step *step, const ce_pair_stats *stats, ce_dim dim) {
    const ce_method *method = &step->method;
    const ce_nest *nest = stats->nest;
    int lead = ce_choose_lead_operand(stats, method, dim);
    uint8_t order[CE_MAX_AXES];
    int64_t keys[CE_MAX_AXES];
    keys[0] = 0;
    int count = 0;
    for (int i = 0; i < nest->rank; i++) {
        if (ce_classify_axis(&nest->axes[i]) == dim) {
            order[count++] = (uint8_t)i;
            keys[i] = llabs(nest->axes[i].stride[lead]);
        }
    }
    if (dim == method->vector_dim) {
        unsigned in_place = ce_step_is_copy(step) ? CE_OPERAND_BIT(CE_D) : ce_get_in_place_operands(method);
        ce_axis_list run;
        ce_find_common_run(stats, dim, in_place, &run);
        /* If all operands are packed, their buffers make all loops contiguous. */
        step->run_loop_count = in_place ? run.count : count;
        for (int i = 0; i < run.count; i++) {
            keys[run.axes[i]] = i - CE_MAX_AXES; /* negative, to sort before all strides */
        }
    }
    ce_sort_indices(order, count, keys);
    step->first_loop[dim] = step->rank;
    step->size[dim] = stats->size[dim];
    for (int i = 0; i < count; i++) {
        const ce_axis *axis = &nest->axes[order[i]];
        ce_loop *loop = &step->loops[step->rank++];
        *loop = (ce_loop){.extent = axis->extent, .dim = (uint8_t)dim};
        for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
            loop->stride[operand] = axis->stride[operand];
        }
        loop->block_multiple = choose_block_multiple(step, loop, dim == method->vector_dim && i == 0);
    }
}

void ce_build_loops(ce_step *step, const ce_pair_stats *stats) {
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        append_loops(step, stats, dim);
    }
    step->first_loop[CE_DIM_COUNT] = step->rank;
}
