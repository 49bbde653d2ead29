/* Transposes matrices in registers, one square of units at a time. It is compiled per ISA, in f32 for units of four
 * bytes and in f64 for wider ones. A unit is unit_reals lanes, a constant after inlining, and a square has one
 * vector per row. Index i counts the rows of the source, and j those of the target. */
#include "variant.h"

enum { HAS_MASK_REGISTERS = VEC_BYTES == 64 };

TC_INLINE size_t min_size(size_t a, size_t b) { return a < b ? a : b; }

CE_SPECIALIZED void transpose_square(const char *source, const ptrdiff_t *source_rows, char *target,
                                     const ptrdiff_t *target_rows, int unit_reals, bool is_nontemporal) {
    vec rows[VEC_REALS];
    TC_UNROLL
    for (int i = 0; i < VEC_REALS / unit_reals; i++) {
        rows[i] = vec_load(source + source_rows[i]);
    }
    vec_transpose(rows, unit_reals);
    TC_UNROLL
    for (int j = 0; j < VEC_REALS / unit_reals; j++) {
        if (is_nontemporal) {
            vec_stream(target + target_rows[j], rows[j]);
        } else {
            vec_store(target + target_rows[j], rows[j]);
        }
    }
}

/* Transposes i_count x j_count units. Non-temporal stores require i_count to be the side of a square. */
CE_SPECIALIZED void transpose_partial_square(const char *source, const ptrdiff_t *source_rows, int i_count,
                                             char *target, const ptrdiff_t *target_rows, int j_count,
                                             int unit_reals, bool is_nontemporal) {
    vec rows[VEC_REALS];
    vec_mask load_mask = vec_first((int64_t)j_count * unit_reals);
    vec_mask store_mask = vec_first((int64_t)i_count * unit_reals);
    TC_UNROLL
    for (int i = 0; i < VEC_REALS / unit_reals; i++) {
        rows[i] = i < i_count ? vec_load_part(source + source_rows[i], load_mask) : (vec){0};
    }
    vec_transpose(rows, unit_reals);
    TC_UNROLL
    for (int j = 0; j < VEC_REALS / unit_reals; j++) {
        if (j < j_count && is_nontemporal) {
            vec_stream(target + target_rows[j], rows[j]);
        } else if (j < j_count) {
            vec_store_part(target + target_rows[j], rows[j], store_mask);
        }
    }
}

/* Transposes the full or partial square that starts at unit (i, j). A partial one moves back to overlap its
 * neighbour if it can, since masked accesses are slow without mask registers. */
TC_INLINE void transpose_clipped_square(const ce_copy_args *args, const char *source, char *target, size_t i,
                                        size_t j, int unit_reals) {
    size_t side = VEC_REALS / unit_reals;
    size_t unit_bytes = unit_reals * sizeof(real);
    if (!HAS_MASK_REGISTERS && !args->is_nontemporal && args->source_row_count >= side &&
        args->target_row_count >= side) {
        i = min_size(i, args->source_row_count - side);
        j = min_size(j, args->target_row_count - side);
    }
    size_t i_count = args->source_row_count - i;
    size_t j_count = args->target_row_count - j;
    source += j * unit_bytes;
    target += i * unit_bytes;
    if (i_count >= side && j_count >= side) {
        transpose_square(source, args->source_rows + i, target, args->target_rows + j, unit_reals,
                         args->is_nontemporal);
    } else {
        transpose_partial_square(source, args->source_rows + i, (int)min_size(i_count, side), target,
                                 args->target_rows + j, (int)min_size(j_count, side), unit_reals,
                                 args->is_nontemporal && i_count >= side);
    }
}

/* Transposes a matrix that has only narrow_count rows in the source, or in the target. With that count a constant,
 * a square has no branches and fewer shuffles. */
TC_INLINE void transpose_narrow(const ce_copy_args *args, const char *source, char *target,
                                ce_prefetch_queue *prefetch, int unit_reals, int narrow_count,
                                bool is_source_narrow) {
    size_t side = VEC_REALS / unit_reals;
    size_t unit_bytes = unit_reals * sizeof(real);
    size_t count = is_source_narrow ? args->target_row_count : args->source_row_count;
    ptrdiff_t narrow_rows[VEC_REALS];
    memcpy(narrow_rows, is_source_narrow ? args->source_rows : args->target_rows,
           narrow_count * sizeof *narrow_rows);
    size_t index = 0;
    const bool prefetches_target = args->prefetches_ahead && args->follows_target;
    for (; index + side <= count; index += side) {
        ce_prefetch_step(prefetch);
        if (prefetches_target) {
            TC_UNROLL
            for (int row = 0; row < narrow_count; row++) {
                /* The short rows of a narrow source are usually adjacent in the target. */
                ptrdiff_t offset = is_source_narrow
                                       ? args->target_rows[index] + row * VEC_BYTES + CE_PREFETCH_AHEAD_BYTES
                                       : narrow_rows[row] + (ptrdiff_t)(index * unit_bytes) +
                                             CE_PREFETCH_AHEAD_BYTES / narrow_count;
                __builtin_prefetch(target + offset, CE_PREFETCH_FOR_WRITE);
            }
        }
        if (is_source_narrow) {
            transpose_partial_square(source + index * unit_bytes, narrow_rows, narrow_count, target,
                                     args->target_rows + index, (int)side, unit_reals, false);
        } else {
            transpose_partial_square(source, args->source_rows + index, (int)side, target + index * unit_bytes,
                                     narrow_rows, narrow_count, unit_reals, false);
        }
    }
    if (index < count) {
        ce_prefetch_step(prefetch);
        transpose_clipped_square(args, source, target, is_source_narrow ? 0 : index, is_source_narrow ? index : 0,
                                 unit_reals);
    }
}

/* Transposes the matrix and returns true if transpose_narrow applies. */
TC_INLINE bool try_transpose_narrow(const ce_copy_args *args, const char *source, char *target,
                                    ce_prefetch_queue *prefetch, int unit_reals) {
    enum { MAX_NARROW_COUNT = 4 };
    TC_UNROLL
    for (int count = 2; count <= MAX_NARROW_COUNT; count++) {
        bool is_source_narrow = args->source_row_count == (size_t)count;
        bool is_target_narrow = args->target_row_count == (size_t)count && !args->is_nontemporal;
        if (count >= VEC_REALS / unit_reals || !(is_source_narrow || is_target_narrow)) {
            continue;
        }
        if (is_source_narrow) {
            transpose_narrow(args, source, target, prefetch, unit_reals, count, true);
        } else {
            transpose_narrow(args, source, target, prefetch, unit_reals, count, false);
        }
        return true;
    }
    return false;
}

/* Transposes the band of squares at index `outer`, whose row offsets on that side stay in registers. */
TC_INLINE void transpose_band(const ce_copy_args *args, const char *source, char *target, size_t outer,
                              int unit_reals, bool follows_target) {
    size_t side = VEC_REALS / unit_reals;
    size_t unit_bytes = unit_reals * sizeof(real);
    size_t outer_count = follows_target ? args->target_row_count : args->source_row_count;
    size_t inner_count = follows_target ? args->source_row_count : args->target_row_count;
    size_t inner = 0;
    if (outer + side <= outer_count) {
        ptrdiff_t outer_rows[VEC_REALS];
        memcpy(outer_rows, (follows_target ? args->target_rows : args->source_rows) + outer,
               side * sizeof *outer_rows);
        for (; inner + side <= inner_count; inner += side) {
            if (follows_target) {
                transpose_square(source + outer * unit_bytes, args->source_rows + inner,
                                 target + inner * unit_bytes, outer_rows, unit_reals, false);
            } else {
                transpose_square(source + inner * unit_bytes, outer_rows, target + outer * unit_bytes,
                                 args->target_rows + inner, unit_reals, false);
            }
        }
    }
    for (; inner < inner_count; inner += side) {
        transpose_clipped_square(args, source, target, follows_target ? inner : outer,
                                 follows_target ? outer : inner, unit_reals);
    }
}

/* Prefetches ahead of the cache lines that rows `outer` and following have at unit `inner`, on the side that is not
 * in cache: further along long rows, and otherwise in later rows. */
TC_INLINE void prefetch_ahead(const ce_copy_args *args, const char *data, size_t outer, size_t inner,
                              size_t unit_bytes, bool follows_target) {
    enum { LONG_ROW_BYTES = 16 * CE_LINE_BYTES, ROW_DISTANCE_BYTES = 4 * CE_LINE_BYTES };
    size_t line_units = CE_LINE_BYTES / unit_bytes;
    const ptrdiff_t *rows = follows_target ? args->target_rows : args->source_rows;
    size_t row_count = follows_target ? args->target_row_count : args->source_row_count;
    size_t row_bytes = (follows_target ? args->source_row_count : args->target_row_count) * unit_bytes;
    size_t offset = inner * unit_bytes;
    if (row_bytes < LONG_ROW_BYTES && row_count >= 2 * line_units) {
        outer += (row_bytes < ROW_DISTANCE_BYTES ? 2 : 1) * line_units;
    } else if (offset + ROW_DISTANCE_BYTES < row_bytes || outer + line_units >= row_count) {
        offset += ROW_DISTANCE_BYTES;
    } else {
        outer += line_units;
        offset += ROW_DISTANCE_BYTES - row_bytes;
    }
    for (size_t row = outer; row < min_size(outer + line_units, row_count); row++) {
        __builtin_prefetch(data + rows[row] + offset);
    }
}

/* For data outside the caches: uses each cache line of both sides completely before it continues, since the line
 * may be evicted before the next band. */
TC_INLINE void transpose_by_cache_lines(const ce_copy_args *args, const char *source, char *target,
                                        ce_prefetch_queue *prefetch, int unit_reals, bool follows_target) {
    enum { VECTORS_PER_LINE = CE_LINE_BYTES / VEC_BYTES, SQUARE_COUNT = VECTORS_PER_LINE * VECTORS_PER_LINE };
    size_t side = VEC_REALS / unit_reals;
    size_t unit_bytes = unit_reals * sizeof(real);
    size_t line_units = VECTORS_PER_LINE * side;
    size_t outer_count = follows_target ? args->target_row_count : args->source_row_count;
    size_t inner_count = follows_target ? args->source_row_count : args->target_row_count;
    for (size_t first_outer = 0; first_outer < outer_count; first_outer += line_units) {
        size_t first_inner = 0;
        for (; first_outer + line_units <= outer_count && first_inner + line_units <= inner_count;
             first_inner += line_units) {
            ce_prefetch_steps(prefetch, SQUARE_COUNT);
            if (args->prefetches_ahead) {
                prefetch_ahead(args, follows_target ? target : source, first_outer, first_inner, unit_bytes,
                               follows_target);
            }
            TC_UNROLL
            for (size_t n = 0; n < SQUARE_COUNT; n++) {
                size_t outer = first_outer + n / VECTORS_PER_LINE * side;
                size_t inner = first_inner + n % VECTORS_PER_LINE * side;
                size_t i = follows_target ? inner : outer;
                size_t j = follows_target ? outer : inner;
                if (args->is_nontemporal) {
                    transpose_square(source + j * unit_bytes, args->source_rows + i, target + i * unit_bytes,
                                     args->target_rows + j, unit_reals, true);
                } else {
                    transpose_square(source + j * unit_bytes, args->source_rows + i, target + i * unit_bytes,
                                     args->target_rows + j, unit_reals, false);
                }
            }
        }
        for (size_t inner = first_inner; args->prefetches_ahead && inner < inner_count; inner += line_units) {
            prefetch_ahead(args, follows_target ? target : source, first_outer, inner, unit_bytes, follows_target);
        }
        for (size_t outer = first_outer; outer < first_outer + line_units && outer < outer_count; outer += side) {
            for (size_t inner = first_inner; inner < inner_count; inner += side) {
                ce_prefetch_step(prefetch);
                transpose_clipped_square(args, source, target, follows_target ? inner : outer,
                                         follows_target ? outer : inner, unit_reals);
            }
        }
    }
}

/* Assembles strips of a few target rows in L1, and writes each in address order with non-temporal stores. */
TC_INLINE void transpose_through_buffer(const ce_copy_args *args, const char *source, char *target,
                                        ce_prefetch_queue *prefetch, int unit_reals) {
    enum {
        BUFFER_ROW_BYTES = CE_MAX_STRIP_BYTES + CE_LINE_BYTES, /* padded against cache-set conflicts */
        MAX_BUFFER_ROWS = CE_LINE_BYTES / sizeof(real),
        PREFETCH_DISTANCE = 16, /* in rows, for their partial cache lines */
    };
    _Alignas(CE_LINE_BYTES) char buffer[MAX_BUFFER_ROWS * BUFFER_ROW_BYTES];
    ptrdiff_t buffer_rows[MAX_BUFFER_ROWS];
    for (int j = 0; j < MAX_BUFFER_ROWS; j++) {
        buffer_rows[j] = j * BUFFER_ROW_BYTES;
    }
    size_t unit_bytes = unit_reals * sizeof(real);
    size_t line_units = CE_LINE_BYTES / unit_bytes;
    size_t strip_units = args->strip_bytes / unit_bytes;
    ce_copy_args strip = {.target_rows = buffer_rows};
    for (size_t first_j = 0; first_j < args->target_row_count; first_j += line_units) {
        strip.target_row_count = min_size(args->target_row_count - first_j, line_units);
        for (size_t i = 0; i < args->source_row_count; i += strip_units) {
            strip.source_rows = args->source_rows + i;
            strip.source_row_count = min_size(args->source_row_count - i, strip_units);
            size_t bytes = strip.source_row_count * unit_bytes;
            char *strip_target = target + i * unit_bytes;
            for (size_t j = 0;
                 !args->combiner && first_j == 0 && j < PREFETCH_DISTANCE && j < args->target_row_count; j++) {
                ce_prefetch_partial_lines(strip_target + args->target_rows[j], bytes);
            }
            transpose_by_cache_lines(&strip, source + first_j * unit_bytes, buffer, prefetch, unit_reals, true);
            for (size_t j = first_j; j < first_j + strip.target_row_count; j++) {
                if (args->combiner) {
                    TC_PER_ISA(ce_copy_combined)
                    (buffer + buffer_rows[j - first_j], strip_target + args->target_rows[j], bytes, args->combiner,
                     &(ce_prefetch_queue){0});
                    continue;
                }
                if (j + PREFETCH_DISTANCE < args->target_row_count) {
                    ce_prefetch_partial_lines(strip_target + args->target_rows[j + PREFETCH_DISTANCE], bytes);
                }
                TC_PER_ISA(ce_copy_nontemporal)
                (buffer + buffer_rows[j - first_j], strip_target + args->target_rows[j], bytes);
            }
        }
    }
}

TC_INLINE void transpose_matrix(const ce_copy_args *args, const char *source, char *target,
                                ce_prefetch_queue *prefetch, int unit_reals, bool follows_target) {
    if (args->is_nontemporal || args->prefetches_ahead || ce_prefetch_has_ranges(prefetch)) {
        transpose_by_cache_lines(args, source, target, prefetch, unit_reals, follows_target);
        return;
    }
    size_t outer_count = follows_target ? args->target_row_count : args->source_row_count;
    for (size_t outer = 0; outer < outer_count; outer += VEC_REALS / unit_reals) {
        transpose_band(args, source, target, outer, unit_reals, follows_target);
    }
}

CE_SPECIALIZED void transpose_chunks(const ce_copy_args *shared_args, const char *source, char *target,
                                     ce_prefetch_queue *prefetch, int unit_reals) {
    if (unit_reals >= VEC_REALS) {
        return;
    }
    ce_copy_args args = *shared_args;
    args.is_nontemporal &= args.strip_bytes || (uintptr_t)target % CE_LINE_BYTES == 0;
    const ce_chunk_offset *end = args.chunks + args.chunk_count;
    for (const ce_chunk_offset *chunk = args.chunks; chunk < end; chunk++) {
        if (args.strip_bytes) {
            transpose_through_buffer(&args, source + chunk->source, target + chunk->target, prefetch, unit_reals);
        } else if (try_transpose_narrow(&args, source + chunk->source, target + chunk->target, prefetch,
                                        unit_reals)) {
            continue;
        } else if (args.follows_target) {
            transpose_matrix(&args, source + chunk->source, target + chunk->target, prefetch, unit_reals, true);
        } else {
            transpose_matrix(&args, source + chunk->source, target + chunk->target, prefetch, unit_reals, false);
        }
    }
    if (args.is_nontemporal) {
        vec_stream_fence();
    }
}

void TC_PER_TYPE(ce_transpose)(const ce_copy_args *args, const char *source, char *target,
                               ce_prefetch_queue *prefetch) {
    if (sizeof(real) == sizeof(float) || args->unit_bytes == sizeof(real)) {
        transpose_chunks(args, source, target, prefetch, 1);
    } else if (args->unit_bytes == 2 * sizeof(real)) {
        transpose_chunks(args, source, target, prefetch, 2);
    } else {
        transpose_chunks(args, source, target, prefetch, 4);
    }
}
