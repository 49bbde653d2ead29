/* The arguments of CE_KERNEL_SHUFFLE. A tile is a few indices of one long axis with all short axes, such that it
 * spans whole vectors of every operand. Each vector of D in it is a sum over k of products of two factors, and each
 * factor is a fixed permutation of a few vectors of its input. */
#ifndef CE_SHUFFLE_H
#define CE_SHUFFLE_H

#include <stddef.h>
#include <stdint.h>

#include "operands.h"

enum {
    CE_SHUFFLE_LANE_BYTES = 4,
    CE_SHUFFLE_GROUP_SIZE = 4, /* consecutive tiles that share each load of the pattern */
};

/* One vector of an operand in the first tile. A row is the part of the operand that is contiguous along the long
 * axis. */
typedef struct ce_tile_vector {
    ptrdiff_t offset;
    int32_t column;       /* the offset within its row, in bytes */
    int32_t factor_count; /* in the first vector of a factor: the number of its vectors */
} ce_tile_vector;

typedef struct ce_shuffle_operand {
    ptrdiff_t stride; /* of the long axis, in bytes */
    /* For an input: the vectors of each factor, for each k, for each vector of D. */
    ce_tile_vector *vectors;
    /* For an input: one aligned vector of int32_t per entry of `vectors`. In a lane of the factor that the entry
     * supplies, it has the source lane minus the number of lanes; in any other lane i, it has i. If `stride` is 0,
     * it has the factors themselves instead, and `vectors` is unused. */
    char *lanes;
} ce_shuffle_operand;

typedef struct ce_shuffle {
    ce_shuffle_operand operands[CE_OPERAND_COUNT];
    int64_t vector_count; /* of D in a tile */
    int64_t k_count;
    int64_t tile_length; /* in indices of the long axis */
    int64_t length;      /* of the block; the last tile can be partial */
} ce_shuffle;

#endif
