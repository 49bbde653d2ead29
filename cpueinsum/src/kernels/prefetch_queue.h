/* Software prefetching. The executor queues the address ranges of the next block, and the kernels issue a few of
 * them at each prefetch slot in their loops, so that memory transfers overlap the arithmetic. */
#ifndef CE_PREFETCH_QUEUE_H
#define CE_PREFETCH_QUEUE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "cache_geometry.h"

enum {
    CE_PREFETCH_ONE = 1 << 12, /* 1.0 in the fixed-point format of `rate` and `pending` */
    CE_PREFETCH_FOR_READ = 0,  /* these three are arguments of __builtin_prefetch */
    CE_PREFETCH_FOR_WRITE = 1,
    CE_PREFETCH_TO_L2 = 2,
    /* The distance at which a kernel prefetches its own accesses to main memory. It covers the latency. */
    CE_PREFETCH_AHEAD_BYTES = 2048,
};

/* A range is encoded as the address of its first cache line plus its number of lines. A zeroed queue is empty. */
typedef struct ce_prefetch_queue {
    const uintptr_t *next;
    const uintptr_t *end;
    size_t rate;    /* ranges to prefetch per slot */
    size_t pending; /* the fraction of a range that is carried to the next slot */
} ce_prefetch_queue;

static inline __attribute__((always_inline)) bool ce_prefetch_has_ranges(const ce_prefetch_queue *queue) {
    return queue->next < queue->end;
}

static inline __attribute__((always_inline)) void ce_prefetch_to_l2(const void *address) {
    __builtin_prefetch(address, CE_PREFETCH_FOR_READ, CE_PREFETCH_TO_L2);
}

/* Distributes the queued ranges evenly over the next slot_count slots. */
static inline void ce_prefetch_set_rate(ce_prefetch_queue *queue, size_t slot_count) {
    if (ce_prefetch_has_ranges(queue)) {
        queue->rate = (size_t)(queue->end - queue->next) * CE_PREFETCH_ONE / slot_count + 1;
    }
}

/* Issues the prefetches of slot_count slots. */
static inline __attribute__((always_inline)) void ce_prefetch_steps(ce_prefetch_queue *queue, size_t slot_count) {
    const uintptr_t *range = queue->next;
    if (range >= queue->end) {
        return;
    }
    size_t pending = queue->pending + slot_count * queue->rate;
    while (pending >= CE_PREFETCH_ONE && range < queue->end) {
        /* One addition advances the address by a line and decrements the count in its low bits. */
        for (uintptr_t line = *range; line % CE_LINE_BYTES; line += CE_LINE_BYTES - 1) {
            ce_prefetch_to_l2((const void *)line); /* NOLINT(performance-no-int-to-ptr) */
        }
        range++;
        pending -= CE_PREFETCH_ONE;
    }
    queue->next = range;
    queue->pending = pending % CE_PREFETCH_ONE;
}

static inline __attribute__((always_inline)) void ce_prefetch_step(ce_prefetch_queue *queue) {
    ce_prefetch_steps(queue, 1);
}

/* Prefetches the partial lines at both ends of a row whose full lines get non-temporal stores. Stores retire in
 * order, so a miss on an end would delay all the others. */
static inline void ce_prefetch_partial_lines(const char *row, size_t bytes) {
    if ((uintptr_t)row % CE_LINE_BYTES) {
        __builtin_prefetch(row, CE_PREFETCH_FOR_WRITE);
    }
    if ((uintptr_t)(row + bytes) % CE_LINE_BYTES) {
        __builtin_prefetch(row + bytes - 1, CE_PREFETCH_FOR_WRITE);
    }
}

#endif
