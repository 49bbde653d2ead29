/* A stable argsort of 64-bit keys by means of the vectorized sort of values. Each word that is sorted has the
 * leading bits of a key, followed by the index. Words that agree in those bits are sorted again by the next ones.
 * It is compiled only for TC_I64. */
#include <limits.h>

#include "variant.h"

enum {
    PAYLOAD_BITS = 62,
    MAX_INSERTION_LENGTH = 6, /* shorter runs are faster without packing */
    GROUPS_PER_RESULT = 4,    /* of a selection; more give a tighter threshold, which costs more to find */
    FILTER_BLOCK = 32,        /* keys that a selection tests together */
};

/* With this added, every payload is a positive normal double, and these are ordered as their bits are. */
#define DOUBLE_BIAS ((uint64_t)1 << (PAYLOAD_BITS - 1))

TC_INLINE int count_bits(uint64_t x) { return x == 0 ? 0 : (int)sizeof x * CHAR_BIT - __builtin_clzll(x); }

static bool is_key_less(const tfr_cpu_argsort_args *args, uint64_t a, uint64_t b, int level) {
    const uint64_t *keys = args->keys + level * args->length;
    for (; level + 1 < args->level_count && keys[a] == keys[b]; level++) {
        keys += args->length;
    }
    return keys[a] < keys[b];
}

static void sort_by_insertion(const tfr_cpu_argsort_args *args, uint64_t *indices, int64_t count, int level) {
    for (int64_t i = 1; i < count; i++) {
        uint64_t index = indices[i];
        int64_t position = i;
        for (; position > 0 && is_key_less(args, index, indices[position - 1], level); position--) {
            indices[position] = indices[position - 1];
        }
        indices[position] = index;
    }
}

/* Replaces the indices with words, and returns how many low bits of the keys these lack. If all keys are equal, it
 * changes nothing and returns -1. With `is_identity`, indices[i] is i. */
TC_INLINE int pack_words(const uint64_t *restrict keys, uint64_t *restrict indices, int64_t count, int index_bits,
                         bool is_identity) {
    uint64_t min_key = UINT64_MAX;
    uint64_t max_key = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t key = keys[is_identity ? (uint64_t)i : indices[i]];
        min_key = key < min_key ? key : min_key;
        max_key = key > max_key ? key : max_key;
    }
    if (min_key == max_key) {
        return -1;
    }
    int excess_bits = count_bits(max_key - min_key) + index_bits - PAYLOAD_BITS;
    int shift = excess_bits > 0 ? excess_bits : 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t index = is_identity ? (uint64_t)i : indices[i];
        indices[i] = DOUBLE_BIAS + ((keys[index] - min_key) >> shift << index_bits) + index;
    }
    return shift;
}

TC_INLINE bool has_equal_prefixes(const uint64_t *words, int64_t count, uint64_t index_mask) {
    uint64_t has_equal_pair = 0;
    for (int64_t i = 1; i < count; i++) {
        has_equal_pair |= (words[i] ^ words[i - 1]) <= index_mask;
    }
    return has_equal_pair;
}

/* Sorts ascending indices by their keys from `level` on. */
static void TC_PER_ISA(sort_indices)(const tfr_cpu_argsort_args *args, uint64_t *indices, int64_t count,
                                     int level) {
    if (tc_is_cancelled(args->cancellation)) {
        return;
    }
    if (count <= MAX_INSERTION_LENGTH) {
        sort_by_insertion(args, indices, count, level);
        return;
    }
    const uint64_t *keys = args->keys + level * args->length;
    int index_bits = count_bits((uint64_t)args->length - 1);
    int shift = count == args->length ? pack_words(keys, indices, count, index_bits, true)
                                      : pack_words(keys, indices, count, index_bits, false);
    int next_level = shift > 0 ? level : level + 1;
    if (shift < 0) {
        if (next_level < args->level_count) {
            TC_PER_ISA(sort_indices)(args, indices, count, next_level);
        }
        return;
    }
    tfr_cpu_segment words = {
        .source = indices, .target = args->spare, .spare = indices, .result = indices, .count = count};
    if (!args->sort_doubles(args->context, &words)) {
        memset(indices, 0, (size_t)count * sizeof *indices);
        return;
    }
    uint64_t index_mask = ((uint64_t)1 << index_bits) - 1;
    if (next_level == args->level_count || !has_equal_prefixes(indices, count, index_mask)) {
        for (int64_t i = 0; i < count; i++) {
            indices[i] &= index_mask;
        }
        return;
    }
    for (int64_t begin = 0; begin < count;) {
        uint64_t first_word = indices[begin];
        int64_t end = begin;
        for (; end < count && (indices[end] ^ first_word) <= index_mask; end++) {
            indices[end] &= index_mask;
        }
        if (end - begin > 1) {
            TC_PER_ISA(sort_indices)(args, indices + begin, end - begin, next_level);
        }
        begin = end;
    }
}

TC_INLINE void sort_all_indices(const tfr_cpu_argsort_args *args, uint64_t *indices) {
    int64_t length = args->length;
    for (int64_t i = 0; i < length; i++) {
        indices[i] = (uint64_t)i;
    }
    TC_PER_ISA(sort_indices)(args, indices, length, 0);
}

/* Returns a bound that at least `count` keys do not exceed, and usually few more: the keys are distributed
 * cyclically to `group_count` groups, at most half as many as there are keys, and it is the count-th of their
 * minima. */
static uint64_t find_threshold(const tfr_cpu_argsort_args *args, int64_t count, int64_t group_count) {
    uint64_t *restrict minima = args->candidates;
    memcpy(minima, args->keys, (size_t)group_count * sizeof *minima);
    for (int64_t first = group_count; first + group_count <= args->length; first += group_count) {
        const uint64_t *keys = args->keys + first;
        IVDEP
        for (int64_t i = 0; i < group_count; i++) {
            minima[i] = keys[i] < minima[i] ? keys[i] : minima[i];
        }
    }
    tfr_cpu_argsort_args groups = *args;
    groups.keys = minima;
    groups.length = group_count;
    groups.level_count = 1;
    uint64_t *order = minima + group_count;
    sort_all_indices(&groups, order);
    return minima[order[count - 1]];
}

/* Lists the indices whose first key is at most `threshold` in args->candidates, and returns their count. */
static int64_t filter_keys(const tfr_cpu_argsort_args *args, uint64_t threshold) {
    const uint64_t *keys = args->keys;
    uint64_t *restrict candidates = args->candidates;
    int64_t length = args->length;
    int64_t count = 0;
    int64_t first = 0;
    for (; first + FILTER_BLOCK <= length; first += FILTER_BLOCK) {
        uint64_t mask = 0;
        for (uint64_t i = 0; i < FILTER_BLOCK; i++) {
            mask |= (uint64_t)(keys[(uint64_t)first + i] <= threshold) << i;
        }
        for (; mask != 0; mask &= mask - 1) {
            candidates[count++] = (uint64_t)(first + __builtin_ctzll(mask));
        }
    }
    for (; first < length; first++) {
        candidates[count] = (uint64_t)first;
        count += keys[first] <= threshold;
    }
    return count;
}

static void TC_PER_ISA(argsort_keys)(const tfr_cpu_argsort_args *args, int64_t count, int64_t *result) {
    if (count == args->length) {
        sort_all_indices(args, (uint64_t *)result);
        return;
    }
    int64_t group_count = (GROUPS_PER_RESULT * count + FILTER_BLOCK - 1) / FILTER_BLOCK * FILTER_BLOCK;
    if (2 * group_count > args->length) {
        sort_all_indices(args, args->candidates);
    } else {
        int64_t candidate_count = filter_keys(args, find_threshold(args, count, group_count));
        TC_PER_ISA(sort_indices)(args, args->candidates, candidate_count, 0);
    }
    memcpy(result, args->candidates, (size_t)count * sizeof *result);
}

REGISTER_KERNELS(argsort) { kernels->argsort_keys = TC_PER_ISA(argsort_keys); }
