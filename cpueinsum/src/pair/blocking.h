/* Orders the loops of a step, and chooses their block sizes within the limits that its solver sets. */
#ifndef CE_BLOCKING_H
#define CE_BLOCKING_H

#include "execute/step.h"
#include "problem.h"

/* In elements. */
typedef struct ce_block_limits {
    int64_t dim[CE_DIM_COUNT];
    int64_t operand[CE_OPERAND_COUNT];
    int64_t target_working_set; /* of all operands; a block exceeds it only for full cache lines and for k */
} ce_block_limits;

/* For ce_block_limits.operand. */
enum { CE_UNLIMITED_ELEMENTS = INT32_MAX };

/* Returns the elements of a block that stays in L2. */
static inline int64_t ce_get_l2_elements(const ce_step *step) {
    return ce_get_l2_block_bytes() / step->element_bytes;
}

/* Returns limits with which a block and the next one stay in L2. `vector_size` limits the vector dimension, unless
 * that is k. */
ce_block_limits ce_get_default_limits(const ce_step *step, int64_t vector_size, int64_t kc);

/* Returns the operand whose memory order the table of `dim` follows (loop_order.c). */
int ce_choose_lead_operand(const ce_pair_stats *stats, const ce_method *method, ce_dim dim);

/* Sets the rank, the sizes and the loops of a step, except for their blocks (loop_order.c). */
void ce_build_loops(ce_step *step, const ce_pair_stats *stats);

/* Sets block_size and block_order in the loops of a step, whose other fields are complete. */
void ce_choose_blocks(ce_step *step, ce_block_limits limits);

#endif
