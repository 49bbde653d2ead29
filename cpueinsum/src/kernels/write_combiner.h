/* Write combining in software. A non-temporal store is fast only for a full cache line, and an unaligned row ends
 * with a partial one. That line is held back until the row that continues it is written: either the next row, or
 * the row with the same index in the next block. */
#ifndef CE_WRITE_COMBINER_H
#define CE_WRITE_COMBINER_H

#include <stdint.h>
#include <string.h>

#include "cache_geometry.h"

enum {
    CE_COMBINER_ENTRY_COUNT = 512,             /* the rows of a block */
    CE_MIN_COMBINED_BYTES = 2 * CE_LINE_BYTES, /* of a row, to amortize joining two partial lines */
};

typedef struct ce_write_combiner {
    char tails[CE_COMBINER_ENTRY_COUNT][CE_LINE_BYTES]; /* the last bytes of each row */
    char *ends[CE_COMBINER_ENTRY_COUNT];                /* of each row in the target, or NULL if it is complete */
    size_t row_index;                                   /* within the block; the caller resets it */
} ce_write_combiner;

/* Writes the partial line of an entry, if it has one, with ordinary stores. */
static inline void ce_combiner_flush_entry(ce_write_combiner *combiner, size_t entry) {
    size_t bytes = (uintptr_t)combiner->ends[entry] % CE_LINE_BYTES;
    if (bytes > 0) {
        memcpy(combiner->ends[entry] - bytes, combiner->tails[entry] + CE_LINE_BYTES - bytes, bytes);
    }
    combiner->ends[entry] = NULL;
}

/* Completes all rows. */
static inline void ce_combiner_flush(ce_write_combiner *combiner) {
    for (size_t entry = 0; entry < CE_COMBINER_ENTRY_COUNT; entry++) {
        ce_combiner_flush_entry(combiner, entry);
    }
}

#endif
