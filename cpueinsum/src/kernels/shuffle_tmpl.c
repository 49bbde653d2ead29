/* CE_KERNEL_SHUFFLE: one pass that loads full vectors, permutes their lanes into the order of D, multiplies them
 * and stores full vectors. It is compiled per floating-point type for AVX2 and AVX-512. */
#include "shuffle.h"
#include "stream.h"

#if HAS_SHUFFLE /* emulated AVX-512 lacks it */

enum {
    GROUP_SIZE = CE_SHUFFLE_GROUP_SIZE,
    PREFETCH_DISTANCE = 2 * GROUP_SIZE, /* in tiles, for D */
};

typedef int32_t lane_vector __attribute__((vector_size(VEC_BYTES), may_alias));

/* Returns the lanes of v that the low bits of `indices` select. */
TC_INLINE vec permute_lanes(vec v, lane_vector indices) {
#if defined(TC_SIMD_AVX512)
    return (vec)_mm512_permutexvar_ps((__m512i)indices, (__m512)v);
#else
    return (vec)_mm256_permutevar8x32_ps((__m256)v, (__m256i)indices);
#endif
}

/* Returns permute_lanes(v, indices) where an index is negative, and `merged` elsewhere. */
TC_INLINE vec merge_lanes(vec merged, vec v, lane_vector indices) {
#if defined(TC_SIMD_AVX512)
    return (vec)_mm512_permutex2var_ps((__m512)merged, (__m512i)indices, (__m512)v);
#else
    return vec_select((vec_bits)(indices < 0), permute_lanes(v, indices), merged);
#endif
}

/* The position of a group of tiles in an input and in its pattern. */
typedef struct input_cursor {
    const char *data;
    ptrdiff_t tile_bytes;
    ptrdiff_t row_bytes; /* that remain in the block */
    const ce_tile_vector *vector;
    const lane_vector *lanes;
} input_cursor;

TC_INLINE input_cursor make_cursor(const ce_shuffle *shuffle, int operand, const char *data, int64_t index) {
    const ce_shuffle_operand *input = &shuffle->operands[operand];
    return (input_cursor){.data = data + index * input->stride,
                          .tile_bytes = shuffle->tile_length * input->stride,
                          .row_bytes = (shuffle->length - index) * input->stride,
                          .vector = input->vectors,
                          .lanes = (const lane_vector *)input->lanes};
}

/* Loads at most `bytes`, which can be negative. */
TC_INLINE vec load_clipped(const char *source, ptrdiff_t bytes) {
    return bytes > 0 ? load_bytes(source, bytes < VEC_BYTES ? bytes : VEC_BYTES) : (vec){0};
}

/* Only a single tile can be partial. */
TC_INLINE vec load_tile_vector(const input_cursor *input, int tile, int tile_count) {
    const char *source = input->data + input->vector->offset + tile * input->tile_bytes;
    return tile_count == 1 ? load_clipped(source, input->row_bytes - input->vector->column) : vec_load(source);
}

/* Loads the next factor of each tile, and advances the cursor in the pattern. */
TC_INLINE void load_factors(input_cursor *input, vec *factors, int tile_count) {
    lane_vector lanes = *input->lanes++;
    TC_UNROLL
    for (int tile = 0; tile < tile_count; tile++) {
        factors[tile] = (vec)lanes;
    }
    if (input->tile_bytes == 0) {
        return;
    }
    const ce_tile_vector *end = input->vector + input->vector->factor_count;
    TC_UNROLL
    for (int tile = 0; tile < tile_count; tile++) {
        factors[tile] = permute_lanes(load_tile_vector(input, tile, tile_count), lanes);
    }
    for (input->vector++; input->vector < end; input->vector++) {
        lanes = *input->lanes++;
        TC_UNROLL
        for (int tile = 0; tile < tile_count; tile++) {
            factors[tile] = merge_lanes(factors[tile], load_tile_vector(input, tile, tile_count), lanes);
        }
    }
}

/* Writes the first `bytes` of a vector, at most, with all options of the block. */
TC_INLINE void store_result(const kernel_context *context, vec v, char *target, ptrdiff_t bytes,
                            bool is_nontemporal) {
    if (context->block.alpha) {
        v = scale_by_alpha(context, v);
    }
    if (context->block.accumulates) {
        v += load_clipped(target, bytes);
    }
    if (is_nontemporal) {
        vec_stream(target, v);
    } else if (bytes >= VEC_BYTES) {
        vec_store(target, v);
    } else if (bytes > 0) {
        vec_store_part(target, v, vec_first(bytes / REAL_BYTES));
    }
}

/* Computes tile_count tiles, from `index` of the long axis. */
CE_SPECIALIZED void run_group(const kernel_context *context, int64_t index, int tile_count) {
    const ce_shuffle *shuffle = context->block.shuffle;
    const ce_shuffle_operand output = shuffle->operands[CE_D];
    const ce_tile_vector *end = output.vectors + shuffle->vector_count;
    const int64_t k_count = shuffle->k_count;
    const ptrdiff_t tile_bytes = shuffle->tile_length * output.stride;
    const ptrdiff_t row_bytes = (shuffle->length - index) * output.stride;
    input_cursor a = make_cursor(shuffle, CE_A, context->block.a, index);
    input_cursor b = make_cursor(shuffle, CE_B, context->block.b, index);
    const bool has_plain_stores =
        tile_count > 1 && !context->block.alpha && !context->block.accumulates && !context->block.is_nontemporal;
    char *d = context->block.d + index * output.stride;
    for (const ce_tile_vector *vector = output.vectors; vector < end; vector++) {
        char *target = d + vector->offset;
        if (context->block.prefetches_d) {
            TC_UNROLL
            for (int tile = 0; tile < tile_count; tile++) {
                __builtin_prefetch(target + (tile + PREFETCH_DISTANCE) * tile_bytes, CE_PREFETCH_FOR_WRITE);
            }
        }
        vec sums[GROUP_SIZE][2] = {{{0}}};
        for (int64_t k = 0; k < k_count; k++) {
            vec a_factors[GROUP_SIZE];
            vec b_factors[GROUP_SIZE];
            load_factors(&a, a_factors, tile_count);
            load_factors(&b, b_factors, tile_count);
            TC_UNROLL
            for (int i = 0; i < tile_count * PARTS; i++) {
                int tile = i / PARTS;
                int part = i % PARTS;
                sums[tile][part] =
                    vec_fma(a_factors[tile], vec_duplicate_part(b_factors[tile], part), sums[tile][part]);
            }
        }
        if (has_plain_stores) {
            TC_UNROLL
            for (int tile = 0; tile < tile_count; tile++) {
                vec_store(target + tile * tile_bytes, combine_parts(context, sums[tile][0], sums[tile][1]));
            }
            continue;
        }
        TC_UNROLL
        for (int tile = 0; tile < tile_count; tile++) {
            store_result(context, combine_parts(context, sums[tile][0], sums[tile][1]), target + tile * tile_bytes,
                         tile_count == 1 ? row_bytes - vector->column : VEC_BYTES,
                         tile_count > 1 && context->block.is_nontemporal);
        }
    }
}

void TC_PER_TYPE(ce_multiply_shuffled)(const kernel_context *shared_context) {
    const kernel_context context = *shared_context; /* a local copy, which no store can alias */
    const int64_t length = context.block.shuffle->length;
    const int64_t tile_length = context.block.shuffle->tile_length;
    int64_t index = 0;
    for (; index + GROUP_SIZE * tile_length <= length; index += GROUP_SIZE * tile_length) {
        run_group(&context, index, GROUP_SIZE);
    }
    for (; index < length; index += tile_length) {
        run_group(&context, index, 1);
    }
}

#endif
