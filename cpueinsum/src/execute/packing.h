/* One thread's packing buffers, for the operands that a kernel cannot use in place: their layouts, and the copies
 * to and from them. */
#ifndef CE_PACKING_H
#define CE_PACKING_H

#include "prefetch.h"
#include "strided/block_copy.h"

/* The copy plans. The first three have the index of their operand. */
typedef enum ce_packing_copy {
    CE_PACK_A = CE_A, /* in a copy step, it writes to D or to the buffer of D */
    CE_PACK_B = CE_B,
    CE_UNPACK_D = CE_D,
    CE_PACK_D,             /* if the step accumulates */
    CE_PACK_PARTIAL_PANEL, /* of A */
    CE_PACKING_COPY_COUNT,
} ce_packing_copy;

/* A large A is packed in micropanels, one cache line wide, that extend along k. Tiles then read it from L2 in
 * address order, a fifth faster than with a stride. One loop of the vectors' run is split between the micropanels.
 */
typedef struct ce_micropanels {
    int loop;         /* -1 if there are none */
    int64_t width;    /* of that loop, in one micropanel */
    ptrdiff_t stride; /* between micropanels, in bytes */
} ce_micropanels;

typedef struct ce_packing {
    const ce_block_schedule *schedule;
    int run_loop_count; /* the loops that form the vectors' contiguous run within a block */
    ptrdiff_t stride[CE_OPERAND_COUNT][CE_MAX_AXES]; /* in bytes, for the kernel: in the buffer if packed */
    ce_micropanels panels;
    int64_t full_panel_count; /* in the current block */
    int64_t partial_panel_width;
    ce_copy_plan *copies[CE_PACKING_COPY_COUNT];
    int64_t max_elements[CE_OPERAND_COUNT];
    ce_write_combiner *combiner; /* NULL unless method.combines_writes */
    char *buffers[CE_OPERAND_COUNT];
    const char *packed_blocks[2]; /* the addresses in A and B that their buffers hold, or NULL */
} ce_packing;

/* Returns the size of the buffer for a block of `bytes`. Padding adds at most a half. */
static inline size_t ce_get_padded_buffer_bytes(int64_t bytes) { return tc_align((size_t)(bytes + bytes / 2)); }

/* Partitions `scratch` for blocks with size[dim], and returns the bytes used. If `packing` is NULL, it only
 * computes that size. */
size_t ce_packing_partition_scratch(ce_packing *packing, const ce_step *step, const int64_t *size, char *scratch);

/* Chooses the layouts of the buffers. */
void ce_packing_init(ce_packing *packing, const ce_block_schedule *schedule);

/* Prepares the copies of the operands that have any of changed_dims, for a block with extents[loop]. */
void ce_packing_reshape(ce_packing *packing, const int64_t *extents, unsigned changed_dims);

static inline void ce_packing_run_copy(const ce_packing *packing, ce_packing_copy copy, const char *source,
                                       char *target, ce_prefetcher *prefetcher) {
    const ce_copy_plan *plan = packing->copies[copy];
    ce_copy_plan_run(plan, source, target, ce_prefetcher_begin_phase(prefetcher, plan->cycles));
}

/* Packs the block of A or B at `block`, unless its buffer holds it already, and returns the buffer. */
const char *ce_pack_input(ce_packing *packing, int operand, const char *block, ce_prefetcher *prefetcher);

static inline bool ce_has_micropanels(const ce_packing *packing, int operand) {
    return operand == CE_A && packing->panels.loop >= 0;
}

/* Returns the estimated cycles of ce_pack_input. */
static inline double ce_estimate_pack_input_cycles(const ce_packing *packing, int operand, const char *block) {
    if (packing->packed_blocks[operand] == block) {
        return 0;
    }
    return packing->copies[operand]->cycles +
           (ce_has_micropanels(packing, operand) ? packing->copies[CE_PACK_PARTIAL_PANEL]->cycles : 0);
}

/* Converts an offset in the vectors' run to one in the buffer of A. */
static inline ptrdiff_t ce_get_micropanel_offset(const ce_micropanels *panels, ptrdiff_t offset) {
    return offset / CE_LINE_BYTES * panels->stride + offset % CE_LINE_BYTES;
}

#endif
