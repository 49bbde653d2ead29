/* CE_KERNEL_STREAM with vectors along m or the batch: AXPY-like passes over contiguous runs. It is compiled like
 * multiply_tmpl.c. Along m, broadcasts_b is true. */
#include <stdlib.h>

#include "stream.h"

enum { RUN_PREFETCH_DISTANCE = 2 }; /* in runs, for the partial cache lines of D */

/* A part of a run whose partial sums fit in L1. */
typedef struct run_strip {
    const char *a;
    const char *b;
    char *d;
    ptrdiff_t bytes;
    vec *partial_sums;
    ptrdiff_t prefetch_distance; /* in D, or 0 for no prefetching */
    bool is_nontemporal;
} run_strip;

/* The inputs of a strip at one entry of k. */
typedef struct input_stream {
    const char *a;
    const char *b;
    vec broadcast_b[PARTS];
} input_stream;

/* A pass adds up to STREAM_COUNT entries of k. The first pass initializes the partial sums and the last writes
 * directly to D, so a short k needs no partial sums. */
typedef struct strip_pass {
    input_stream streams[STREAM_COUNT];
    bool is_first;
    bool is_last;
} strip_pass;

TC_INLINE input_stream make_input_stream(const run_strip *strip, const ce_scatter_entry *k, bool broadcasts_b) {
    input_stream stream = {.a = strip->a + k->offset[CE_A], .b = strip->b + k->offset[CE_B]};
    for (int part = 0; broadcasts_b && part < PARTS; part++) {
        stream.broadcast_b[part] = vec_splat(((const real *)stream.b)[part]);
    }
    return stream;
}

TC_INLINE vec sum_products(const kernel_context *context, const input_stream *streams, int k_count,
                           ptrdiff_t offset, ptrdiff_t bytes, bool broadcasts_b) {
    vec sums[2] = {{0}};
    TC_UNROLL
    for (int k = 0; k < k_count; k++) {
        vec a_vector = load_bytes(streams[k].a + offset, bytes);
        vec b_vector = broadcasts_b ? a_vector : load_bytes(streams[k].b + offset, bytes);
        TC_UNROLL
        for (int part = 0; part < PARTS; part++) {
            vec b_part = broadcasts_b ? streams[k].broadcast_b[part] : vec_duplicate_part(b_vector, part);
            sums[part] = k ? vec_fma(a_vector, b_part, sums[part]) : a_vector * b_part;
        }
    }
    return combine_parts(context, sums[0], sums[1]);
}

/* Processes one vector of a pass, with all options of the block. */
TC_INLINE void update_vector(const kernel_context *context, const run_strip *strip, const strip_pass *pass,
                             int k_count, ptrdiff_t offset, ptrdiff_t bytes, bool broadcasts_b) {
    vec v = sum_products(context, pass->streams, k_count, offset, bytes, broadcasts_b);
    vec *partial_sum = &strip->partial_sums[(size_t)offset / VEC_BYTES];
    if (!pass->is_first) {
        v += *partial_sum;
    }
    if (!pass->is_last) {
        *partial_sum = v;
        return;
    }
    if (context->block.alpha) {
        v = scale_by_alpha(context, v);
    }
    if (context->block.accumulates) {
        v += load_bytes(strip->d + offset, bytes);
    }
    if (bytes < VEC_BYTES) {
        vec_store_part(strip->d + offset, v, vec_first(bytes / REAL_BYTES));
    } else if (strip->is_nontemporal) {
        vec_stream(strip->d + offset, v);
    } else {
        vec_store(strip->d + offset, v);
    }
}

/* Adds the entries k[0], k[spacing], ..., k_count in all. */
CE_SPECIALIZED void run_pass(const kernel_context *context, const run_strip *strip, const ce_scatter_entry *k,
                             ptrdiff_t spacing, int k_count, bool is_first, bool is_last, bool broadcasts_b) {
    const ce_block *block = &context->block;
    strip_pass pass = {.is_first = is_first, .is_last = is_last};
    TC_UNROLL
    for (int i = 0; i < k_count; i++) {
        pass.streams[i] = make_input_stream(strip, &k[i * spacing], broadcasts_b);
    }
    bool prefetches = is_last && ce_prefetch_has_ranges(block->prefetch);
    ptrdiff_t offset = 0;
    ptrdiff_t max_offset = strip->bytes - VEC_BYTES; /* of a full vector */
    /* The fast paths, for passes without an epilogue. */
    if (!is_last || !(IS_FALLBACK_ISA || prefetches || block->alpha || block->accumulates)) {
        char *target = is_last ? strip->d : (char *)strip->partial_sums;
        for (; is_first && is_last && strip->prefetch_distance && offset <= max_offset; offset += VEC_BYTES) {
            __builtin_prefetch(target + offset + strip->prefetch_distance, CE_PREFETCH_FOR_WRITE);
            vec_store(target + offset,
                      sum_products(context, pass.streams, k_count, offset, VEC_BYTES, broadcasts_b));
        }
        if (!is_last || !strip->is_nontemporal) {
#pragma GCC unroll 2
            for (; offset <= max_offset; offset += VEC_BYTES) {
                vec v = sum_products(context, pass.streams, k_count, offset, VEC_BYTES, broadcasts_b);
                vec_store(target + offset, is_first ? v : v + vec_load((char *)strip->partial_sums + offset));
            }
        }
        for (; is_first && offset <= max_offset; offset += VEC_BYTES) {
            vec_stream(target + offset,
                       sum_products(context, pass.streams, k_count, offset, VEC_BYTES, broadcasts_b));
        }
    }
    for (; is_last && offset <= max_offset; offset += VEC_BYTES) {
        if (prefetches) {
            ce_prefetch_step(block->prefetch);
        }
        update_vector(context, strip, &pass, k_count, offset, VEC_BYTES, broadcasts_b);
    }
    if (prefetches) {
        ce_prefetch_step(block->prefetch);
    }
    if (offset < strip->bytes) {
        update_vector(context, strip, &pass, k_count, offset, (strip->bytes - offset) % VEC_BYTES, broadcasts_b);
    }
}

TC_INLINE void run_passes(const kernel_context *context, const run_strip *strip, bool broadcasts_b) {
    const ce_scatter_entry *k = context->block.table[CE_DIM_K];
    ptrdiff_t k_count = (ptrdiff_t)context->block.count[CE_DIM_K];
    ptrdiff_t early_passes = (k_count - 1) / STREAM_COUNT; /* all but the last */
    if (k_count == 1) {
        run_pass(context, strip, k, 1, 1, true, true, broadcasts_b);
        return;
    }
    for (ptrdiff_t i = 0; i < early_passes; i++) {
        run_pass(context, strip, k + i, early_passes, STREAM_COUNT, i == 0, false, broadcasts_b);
    }
    k += STREAM_COUNT * early_passes;
    switch (k_count - STREAM_COUNT * early_passes) {
    case 1:
        run_pass(context, strip, k, 1, 1, false, true, broadcasts_b);
        break;
    case 2:
        run_pass(context, strip, k, 1, 2, early_passes == 0, true, broadcasts_b);
        break;
    case 3:
        run_pass(context, strip, k, 1, 3, early_passes == 0, true, broadcasts_b);
        break;
    default:
        run_pass(context, strip, k, 1, STREAM_COUNT, early_passes == 0, true, broadcasts_b);
    }
}

/* Shortens the remainder of a run to its next strip. Only full cache lines get non-temporal stores, so the partial
 * lines at both ends are separate strips. */
TC_INLINE void truncate_strip(run_strip *strip, bool is_nontemporal) {
    ptrdiff_t head_bytes = (ptrdiff_t)(-(uintptr_t)strip->d % CE_LINE_BYTES);
    ptrdiff_t max_bytes = is_nontemporal && head_bytes ? head_bytes : CE_STREAM_STRIP_BYTES;
    strip->is_nontemporal = is_nontemporal && !head_bytes && strip->bytes >= CE_LINE_BYTES;
    if (strip->bytes > max_bytes) {
        strip->bytes = max_bytes;
    } else if (strip->is_nontemporal) {
        strip->bytes -= strip->bytes % CE_LINE_BYTES;
    }
}

/* Processes one run for each entry of `dim`, from `origin`. */
TC_INLINE void process_runs(const kernel_context *context, ce_dim dim, const ce_scatter_entry *origin,
                            vec *partial_sums, bool broadcasts_b) {
    const ce_block *block = &context->block;
    const ce_scatter_entry *end = block->table[dim] + block->count[dim];
    ptrdiff_t bytes = block->table[block->vector_dim]->run_bytes;
    /* A long run is prefetched within itself, and a short one at the same offset of a later run. */
    bool has_short_runs = block->prefetches_d && bytes < 2 * CE_PREFETCH_AHEAD_BYTES;
    ptrdiff_t runs_ahead = has_short_runs ? (CE_PREFETCH_AHEAD_BYTES - 1) / bytes + 1 : 0;
    ptrdiff_t prefetch_distance = block->prefetches_d ? CE_PREFETCH_AHEAD_BYTES : 0;
    for (const ce_scatter_entry *run = block->table[dim]; run < end; run++) {
        if (has_short_runs && end - run > runs_ahead) {
            prefetch_distance = run[runs_ahead].offset[CE_D] - run->offset[CE_D];
        }
        const char *a = block->a + origin->offset[CE_A] + run->offset[CE_A];
        const char *b = block->b + origin->offset[CE_B] + run->offset[CE_B];
        char *d = block->d + origin->offset[CE_D] + run->offset[CE_D];
        if (block->is_nontemporal && end - run > RUN_PREFETCH_DISTANCE) {
            ce_prefetch_partial_lines(d + run[RUN_PREFETCH_DISTANCE].offset[CE_D] - run->offset[CE_D],
                                      (size_t)bytes);
        }
        for (ptrdiff_t offset = 0; offset < bytes;) {
            run_strip strip = {.a = a + offset,
                               .b = broadcasts_b ? b : b + offset,
                               .d = d + offset,
                               .bytes = bytes - offset,
                               .prefetch_distance = prefetch_distance,
                               .partial_sums = partial_sums};
            truncate_strip(&strip, block->is_nontemporal);
            run_passes(context, &strip, broadcasts_b);
            offset += strip.bytes;
        }
    }
}

/* Returns the dimension of D whose consecutive runs are closest in memory. */
static ce_dim choose_inner_dim(const ce_block *block) {
    ce_dim inner = block->vector_dim;
    int64_t min_distance = INT64_MAX;
    for (ce_dim dim = 0; dim < CE_DIM_K; dim++) {
        if (block->count[dim] > 1 && llabs(block->table[dim][1].offset[CE_D]) < min_distance) {
            inner = dim;
            min_distance = llabs(block->table[dim][1].offset[CE_D]);
        }
    }
    return inner;
}

CE_SPECIALIZED void process_block(const kernel_context *shared_context, vec *partial_sums, bool broadcasts_b) {
    enum { OUTPUT_DIM_COUNT = CE_DIM_K };
    const kernel_context context = *shared_context; /* a local copy, which no store can alias */
    const ce_block *block = &context.block;
    ce_dim inner = choose_inner_dim(block);
    ce_dim middle = (inner + 1) % OUTPUT_DIM_COUNT;
    ce_dim outer = (inner + 2) % OUTPUT_DIM_COUNT;
    for (size_t i = 0; i < block->count[outer]; i++) {
        for (size_t j = 0; j < block->count[middle]; j++) {
            ce_scatter_entry origin = block->table[outer][i];
            for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
                origin.offset[operand] += block->table[middle][j].offset[operand];
            }
            process_runs(&context, inner, &origin, partial_sums, broadcasts_b);
        }
    }
}

static void TC_PER_TYPE(stream_along_m)(const kernel_context *context, vec *partial_sums) {
    process_block(context, partial_sums, true);
}

static void TC_PER_TYPE(stream_along_batch)(const kernel_context *context, vec *partial_sums) {
    process_block(context, partial_sums, false);
}

void TC_PER_TYPE(ce_stream)(const kernel_context *context) {
    const ce_block *block = &context->block;
    vec partial_sums[CE_STREAM_STRIP_BYTES / VEC_BYTES];
    size_t run_count = block->count[CE_DIM_BATCH] * block->count[CE_DIM_M] * block->count[CE_DIM_N];
    ce_prefetch_set_rate(block->prefetch,
                         run_count * ((size_t)block->table[block->vector_dim]->run_bytes / VEC_BYTES + 1));
    if (block->vector_dim == CE_DIM_K) {
        TC_PER_TYPE(ce_stream_dots)(context);
    } else if (block->vector_dim == CE_DIM_M) {
        TC_PER_TYPE(stream_along_m)(context, partial_sums);
    } else {
        TC_PER_TYPE(stream_along_batch)(context, partial_sums);
    }
}
