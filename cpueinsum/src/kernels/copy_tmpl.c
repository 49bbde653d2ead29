/* Copies contiguous chunks. It is compiled per ISA for f32, since most chunks are a multiple of four bytes. */
#include "variant.h"

/* For small chunks, which share one prefetch slot. A constant `bytes` inlines the memcpy. */
TC_INLINE void copy_with_memcpy(const ce_copy_args *args, const char *source, char *target, size_t bytes,
                                ce_prefetch_queue *prefetch) {
    ce_prefetch_step(prefetch);
    const ce_chunk_offset *end = args->chunks + args->chunk_count;
    for (const ce_chunk_offset *chunk = args->chunks; chunk < end; chunk++) {
        memcpy(target + chunk->target, source + chunk->source, bytes);
    }
}

/* Copies chunks of up to 2 * half_bytes as two halves that overlap. */
TC_INLINE void copy_halves(const ce_copy_args *args, const char *source, char *target, size_t half_bytes,
                           ce_prefetch_queue *prefetch) {
    size_t second_half = args->unit_bytes - half_bytes;
    bool shares_slot = 2 * half_bytes <= CE_SMALL_CHUNK_BYTES;
    if (shares_slot) {
        ce_prefetch_step(prefetch);
    }
    const ce_chunk_offset *end = args->chunks + args->chunk_count;
    for (const ce_chunk_offset *chunk = args->chunks; chunk < end; chunk++) {
        if (!shares_slot) {
            ce_prefetch_step(prefetch);
        }
        const ce_chunk_offset offset = *chunk;
        memcpy(target + offset.target, source + offset.source, half_bytes);
        memcpy(target + offset.target + second_half, source + offset.source + second_half, half_bytes);
    }
}

TC_INLINE void copy_bytes(const char *source, char *target, size_t bytes) {
    size_t offset = 0;
    for (; offset + VEC_BYTES <= bytes; offset += VEC_BYTES) {
        vec_store(target + offset, vec_load(source + offset));
    }
    if (offset == bytes) {
        return;
    }
    if (offset > 0) {
        vec_store(target + bytes - VEC_BYTES, vec_load(source + bytes - VEC_BYTES));
        return;
    }
    vec_mask mask = vec_first((int64_t)((bytes - offset) / sizeof(real)));
    vec_store_part(target + offset, vec_load_part(source + offset, mask), mask);
}

/* Only full cache lines get non-temporal stores: a partial one costs a read and a write in the memory controller.
 */
TC_INLINE void copy_bytes_nontemporal(const char *source, char *target, size_t bytes, ce_prefetch_queue *prefetch) {
    size_t offset = -(uintptr_t)target % CE_LINE_BYTES;
    if (offset > bytes) {
        offset = bytes;
    }
    copy_bytes(source, target, offset);
    for (; offset + CE_LINE_BYTES <= bytes; offset += CE_LINE_BYTES) {
        if (offset % CE_COPY_BYTES_PER_SLOT >= CE_COPY_BYTES_PER_SLOT - CE_LINE_BYTES) {
            ce_prefetch_step(prefetch);
        }
        for (size_t i = 0; i < CE_LINE_BYTES; i += VEC_BYTES) {
            vec_stream(target + offset + i, vec_load(source + offset + i));
        }
    }
    copy_bytes(source + offset, target + offset, bytes - offset);
}

void TC_PER_ISA(ce_copy_nontemporal)(const char *source, char *target, size_t bytes) {
    copy_bytes_nontemporal(source, target, bytes, &(ce_prefetch_queue){0});
    if (bytes == 0) {
        vec_stream_fence();
    }
}

void TC_PER_ISA(ce_copy_combined)(const char *source, char *target, size_t bytes, ce_write_combiner *combiner,
                                  ce_prefetch_queue *prefetch) {
    size_t entry = combiner->row_index++ % CE_COMBINER_ENTRY_COUNT;
    if (bytes < CE_LINE_BYTES) {
        copy_bytes(source, target, bytes);
        return;
    }
    size_t preceding = combiner->ends[entry] == target ? entry : (entry - 1) % CE_COMBINER_ENTRY_COUNT;
    size_t head_bytes = -(uintptr_t)target % CE_LINE_BYTES;
    if (combiner->ends[preceding] == target && head_bytes > 0) {
        char joined[2 * CE_LINE_BYTES];
        copy_bytes(combiner->tails[preceding], joined, CE_LINE_BYTES);
        copy_bytes(source, joined + CE_LINE_BYTES, CE_LINE_BYTES);
        for (size_t i = head_bytes; i < head_bytes + CE_LINE_BYTES; i += VEC_BYTES) {
            vec_stream(target - CE_LINE_BYTES + i, vec_load(joined + i));
        }
        combiner->ends[preceding] = NULL;
    } else {
        copy_bytes(source, target, head_bytes);
    }
    size_t line_bytes = (bytes - head_bytes) / CE_LINE_BYTES * CE_LINE_BYTES;
    copy_bytes_nontemporal(source + head_bytes, target + head_bytes, line_bytes, prefetch);
    ce_combiner_flush_entry(combiner, entry);
    copy_bytes(source + bytes - CE_LINE_BYTES, combiner->tails[entry], CE_LINE_BYTES);
    combiner->ends[entry] = target + bytes;
}

TC_INLINE void copy_large_chunks(const ce_copy_args *args, const char *source, char *target,
                                 ce_prefetch_queue *prefetch) {
    enum { PREFETCH_DISTANCE = 8 }; /* in chunks, for their partial cache lines */
    const ce_chunk_offset *chunks = args->chunks;
    size_t bytes = args->unit_bytes;
    bool is_nontemporal = args->is_nontemporal;
    for (size_t i = 0; is_nontemporal && !args->combiner && i < PREFETCH_DISTANCE && i < args->chunk_count; i++) {
        ce_prefetch_partial_lines(target + chunks[i].target, bytes);
    }
    for (size_t i = 0; i < args->chunk_count; i++) {
        ce_prefetch_step(prefetch);
        const char *chunk_source = source + chunks[i].source;
        char *chunk_target = target + chunks[i].target;
        if (is_nontemporal && args->combiner) {
            TC_PER_ISA(ce_copy_combined)(chunk_source, chunk_target, bytes, args->combiner, prefetch);
            continue;
        }
        if (is_nontemporal) {
            if (i + PREFETCH_DISTANCE < args->chunk_count) {
                ce_prefetch_partial_lines(target + chunks[i + PREFETCH_DISTANCE].target, bytes);
            }
            copy_bytes_nontemporal(chunk_source, chunk_target, bytes, prefetch);
            continue;
        }
        size_t offset = 0;
        for (; offset + CE_COPY_BYTES_PER_SLOT <= bytes; offset += CE_COPY_BYTES_PER_SLOT) {
            copy_bytes(chunk_source + offset, chunk_target + offset, CE_COPY_BYTES_PER_SLOT);
            ce_prefetch_step(prefetch);
        }
        copy_bytes(chunk_source + offset, chunk_target + offset, bytes - offset);
    }
    if (is_nontemporal) {
        vec_stream_fence();
    }
}

void TC_PER_ISA(ce_copy_contiguous)(const ce_copy_args *shared_args, const char *source, char *target,
                                    ce_prefetch_queue *prefetch) {
    const ce_copy_args args = *shared_args; /* a local copy, which no store can alias */
    switch (args.unit_bytes) {
    case 1:
        copy_with_memcpy(&args, source, target, 1, prefetch);
        return;
    case 4:
        copy_with_memcpy(&args, source, target, 4, prefetch);
        return;
    case 8:
        copy_with_memcpy(&args, source, target, 8, prefetch);
        return;
    case 16:
        copy_with_memcpy(&args, source, target, 16, prefetch);
        return;
    case 12:
        copy_halves(&args, source, target, 8, prefetch);
        return;
    case 20:
    case 24:
    case 28:
    case 32:
        copy_halves(&args, source, target, 16, prefetch);
        return;
    default:
        break;
    }
    if (args.unit_bytes == CE_LINE_BYTES && !args.is_nontemporal) { /* the chunks of micropanels */
        const ce_chunk_offset *end = args.chunks + args.chunk_count;
        for (const ce_chunk_offset *chunk = args.chunks; chunk < end; chunk++) {
            ce_prefetch_step(prefetch);
            copy_bytes(source + chunk->source, target + chunk->target, CE_LINE_BYTES);
        }
    } else if (args.unit_bytes % sizeof(real)) {
        copy_with_memcpy(&args, source, target, args.unit_bytes, prefetch);
    } else {
        copy_large_chunks(&args, source, target, prefetch);
    }
}
