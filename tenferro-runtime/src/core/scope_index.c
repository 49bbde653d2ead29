/* tfr_drop and tfr_is_exclusive, and the hash index that finds any tensor of a scope in constant expected time.
 *
 * The index covers a prefix of the scope's tensors, and only a search that passes the most recent ones extends it.
 * So creating a tensor costs nothing here, and a scope that drops only recent tensors has no index. */
#include <stdlib.h>

#include "scope.h"

enum { LINEAR_SEARCH_LENGTH = 32 };

/* Entry i stands for tensor i of the scope. Lists are doubly linked, since one tensor can have many entries. */
typedef struct index_entry {
    struct index_entry *next;
    struct index_entry **incoming_link;
} index_entry;

struct tfr_scope_index {
    size_t count;
    size_t capacity; /* of both entries and buckets; a power of two */
    index_entry **buckets;
    index_entry entries[];
};

static index_entry **get_bucket(const tfr_scope_index *index, const tfr_tensor *tensor) {
    const uint64_t golden_ratio = 0x9E3779B97F4A7C15; /* Fibonacci hashing: the high bits are well mixed */
    uint64_t hash = (uint64_t)(uintptr_t)tensor * golden_ratio;
    return &index->buckets[hash >> (__builtin_clzll(index->capacity) + 1)];
}

static void link_entry(tfr_scope *scope, size_t position) {
    index_entry *entry = &scope->index->entries[position];
    index_entry **bucket = get_bucket(scope->index, scope->tensors[position]);
    *entry = (index_entry){.next = *bucket, .incoming_link = bucket};
    if (entry->next) {
        entry->next->incoming_link = &entry->next;
    }
    *bucket = entry;
}

static void unlink_entry(const index_entry *entry) {
    *entry->incoming_link = entry->next;
    if (entry->next) {
        entry->next->incoming_link = entry->incoming_link;
    }
}

void tfr_truncate_index(tfr_scope_index *index, size_t count) {
    while (index->count > count) {
        unlink_entry(&index->entries[--index->count]);
    }
}

/* Makes the index cover all tensors of the scope. Returns false if memory runs out. */
static bool update_index(tfr_scope *scope) {
    if (!scope->index || scope->index->capacity < scope->count) {
        size_t capacity = LINEAR_SEARCH_LENGTH;
        while (capacity < scope->count) {
            capacity *= 2;
        }
        free(scope->index);
        scope->index =
            calloc(1, sizeof(tfr_scope_index) + capacity * (sizeof(index_entry) + sizeof(index_entry *)));
        if (!scope->index) {
            return false;
        }
        scope->index->capacity = capacity;
        scope->index->buckets = (index_entry **)(scope->index->entries + capacity);
    }
    while (scope->index->count < scope->count) {
        link_entry(scope, scope->index->count++);
    }
    return true;
}

/* Returns a position of the tensor in the scope, or SIZE_MAX. tfr_drop cannot fail, so without memory for the index
 * the search stays linear. */
static size_t find_tensor(tfr_scope *scope, const tfr_tensor *tensor) {
    for (size_t distance = 1; distance <= scope->count; distance++) {
        if (scope->tensors[scope->count - distance] == tensor) {
            return scope->count - distance;
        }
        if (distance == LINEAR_SEARCH_LENGTH && update_index(scope)) {
            for (const index_entry *entry = *get_bucket(scope->index, tensor); entry; entry = entry->next) {
                size_t position = (size_t)(entry - scope->index->entries);
                if (scope->tensors[position] == tensor) {
                    return position;
                }
            }
            break;
        }
    }
    return SIZE_MAX;
}

/* The acquire orders the reads of a thread that has released its reference before the caller's writes. */
static size_t count_references(const tfr_tensor *x) {
    return atomic_load_explicit(&x->references, memory_order_acquire);
}

/* Returns whether the memory of x has no other holders than x and the tensors that it wraps. Each of those accounts
 * for one reference to the owner: as a view, or as the owner itself. */
static bool is_only_holder(const tfr_tensor *x, const tfr_tensor *owner) {
    size_t holder_count = 0;
    for (; x; x = x->inner) {
        if (x != owner && count_references(x) != 1) {
            return false;
        }
        holder_count++;
    }
    return count_references(owner) == holder_count;
}

bool tfr_is_exclusive(tfr_scope *scope, const tfr_tensor *x) {
    const tfr_tensor *owner = tfr_get_owner(x);
    if (!owner->is_writable || !is_only_holder(x, owner)) {
        return false;
    }
    tc_layout layout = tfr_layout(x);
    bool is_plain = !x->is_conjugated && !x->is_literal && x->weak_type == TFR_STRONG;
    return is_plain && !scope->recorder && x->device == scope->device &&
           (x == owner || tc_layout_is_writable(&layout)) && find_tensor(scope, x) != SIZE_MAX;
}

void tfr_drop(tfr_scope *scope, tfr_tensor *tensor) {
    size_t position = scope && tensor ? find_tensor(scope, tensor) : SIZE_MAX;
    if (position == SIZE_MAX) {
        return;
    }
    scope->tensors[position] = scope->tensors[--scope->count];
    if (scope->index) {
        tfr_truncate_index(scope->index, scope->count);
        if (position < scope->index->count) {
            unlink_entry(&scope->index->entries[position]);
            link_entry(scope, position);
        }
    }
    tfr_release(tensor);
}
