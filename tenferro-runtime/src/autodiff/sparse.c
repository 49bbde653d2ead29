/* Accumulates the cotangents of many small slices of one tensor, the root, in time proportional to their total
 * size.
 *
 * The rule of a slice returns a tensor as large as the root, so n slices would cost n times that size. Instead, the
 * operations that lead from the root to the slice are applied to a tensor of the root's flat indices. Cotangents
 * and indices are queued, and one scatter adds the whole queue.
 *
 * The results of a chain of updates are separate roots, which share the indices of the first. */
#include <stdlib.h>

#include "tape.h"

enum {
    SPARSITY_RATIO = 8,  /* a slice is small if its source has this many times as many elements */
    MAX_DENSE_SLICES = 4 /* up to this many dense terms are cheaper than indices and a scatter */
};

/* Three vectors of one length. */
typedef struct sparse_term {
    struct sparse_term *next;
    tfr_tensor *indices;
    tfr_tensor *values;
    tfr_tensor *support; /* may be NULL */
} sparse_term;

struct tfr_sparse_slot {
    const tfr_record *view;      /* the record that makes this slot a view of another, or NULL in a root */
    const tfr_record *update;    /* the update whose result this slot is, or NULL */
    const tfr_tensor *prototype; /* the slot's dtype and layout, if a record reads it */
    size_t root;
    size_t child;        /* temporary link in get_indices */
    bool is_conjugated;  /* relative to the root */
    tfr_tensor *indices; /* cached: the flat index in the root of each element */
    /* Only in a root. */
    size_t first_version; /* the first result of its chain of updates, or else the root itself */
    size_t slice_count;   /* of the whole chain, in the first version */
    sparse_term *queue;
    size_t term_count;
    int64_t queued_elements;
};

static int64_t count_elements(const tfr_tensor *x) {
    return tc_layout_count(&(tc_layout){.rank = x->rank, .dims = tfr_dims(x)});
}

static bool is_view(const tfr_record *record) {
    return tfr_has_descriptor(record, &tfr_window_descriptor) ||
           tfr_has_descriptor(record, &tfr_reshape_descriptor) || tfr_has_descriptor(record, &tfr_conj_descriptor);
}

static bool is_indexing(const tfr_record *record) {
    return tfr_has_descriptor(record, &tfr_gather_descriptor) ||
           tfr_has_descriptor(record, &tfr_multi_gather_descriptor) ||
           tfr_has_descriptor(record, &tfr_dynamic_slice_descriptor);
}

/* The size of a dynamic slice is not recorded, so all indexing counts here. */
static bool may_be_small_slice(const tfr_record *record) {
    if (!tfr_has_descriptor(record, &tfr_window_descriptor)) {
        return is_indexing(record);
    }
    const tfr_window_parameters *window = record->parameters;
    return tc_layout_count(&window->shape) <= count_elements(record->inputs[0]) / SPARSITY_RATIO;
}

/* Finds the root and the first version of a slot, from those of the earlier slots. */
static void link_slot(tfr_sparse_slot *slots, tfr_sparse_slot *slot) {
    if (slot->view) {
        const tfr_sparse_slot *parent = &slots[slot->view->slots[0]];
        slot->root = parent->root;
        slot->is_conjugated = parent->is_conjugated != tfr_has_descriptor(slot->view, &tfr_conj_descriptor);
    } else if (slot->update) {
        size_t source = slot->update->slots[0];
        if (source != TFR_NO_SLOT && slots[source].update) {
            slot->first_version = slots[source].first_version;
        }
        slot->prototype = slots[slot->first_version].update->inputs[0];
    }
    tfr_sparse_slot *first_version = &slots[slots[slot->root].first_version];
    if (first_version != slot) {
        first_version->slice_count += slot->slice_count;
    }
}

bool tfr_plan_sparse_slots(tfr_scope *scope, const tfr_tape *tape, tfr_sparse_slot **result) {
    *result = NULL;
    size_t slice_count = 0;
    for (const tfr_record *record = tape->last; record; record = record->previous) {
        slice_count += may_be_small_slice(record);
    }
    if (slice_count <= MAX_DENSE_SLICES) {
        return true;
    }
    tfr_sparse_slot *slots = tfr_allocate(scope, tape->slot_count, sizeof *slots);
    if (!slots) {
        return false;
    }
    for (size_t slot = 0; slot < tape->slot_count; slot++) {
        slots[slot] = (tfr_sparse_slot){.root = slot, .first_version = slot};
    }
    for (const tfr_record *record = tape->last; record; record = record->previous) {
        if (record->descriptor && record->descriptor->overwriting_vjp) {
            slots[record->first_slot].update = record;
        } else if (is_view(record) || is_indexing(record)) {
            slots[record->first_slot].view = is_view(record) ? record : NULL;
            slots[record->slots[0]].prototype = record->inputs[0];
            slots[record->slots[0]].slice_count += may_be_small_slice(record);
        }
    }
    for (tfr_sparse_slot *slot = slots; slot < slots + tape->slot_count; slot++) {
        link_slot(slots, slot);
    }
    *result = slots;
    return true;
}

static void clear_queue(tfr_sparse_slot *root) {
    while (root->queue) {
        sparse_term *term = root->queue;
        root->queue = term->next;
        tfr_release(term->indices);
        tfr_release(term->values);
        tfr_release(term->support);
        free(term);
    }
    root->term_count = 0;
    root->queued_elements = 0;
}

void tfr_retire_sparse_slot(tfr_sparse_slot *slots, size_t slot) {
    tfr_release(slots[slot].indices);
    slots[slot].indices = NULL;
}

void tfr_free_sparse_slots(tfr_sparse_slot *slots, size_t slot_count) {
    for (size_t slot = 0; slots && slot < slot_count; slot++) {
        clear_queue(&slots[slot]);
        tfr_retire_sparse_slot(slots, slot);
    }
    free(slots);
}

size_t tfr_find_sparse_root(const tfr_sparse_slot *slots, const tfr_record *record, const tfr_tensor *value) {
    if (!tfr_has_descriptor(record, &tfr_window_descriptor) && !is_indexing(record)) {
        return TFR_NO_SLOT;
    }
    size_t root = slots[record->slots[0]].root;
    int64_t count = count_elements(value);
    bool is_small = count <= count_elements(slots[root].prototype) / SPARSITY_RATIO ||
                    count <= count_elements(record->inputs[0]) / SPARSITY_RATIO;
    return is_small && slots[slots[root].first_version].slice_count > MAX_DENSE_SLICES ? root : TFR_NO_SLOT;
}

/* Returns a view of a vector with the prototype's shape and order of axes in memory. */
static tfr_tensor *unflatten_like(tfr_scope *scope, tfr_tensor *vector, const tfr_tensor *prototype) {
    tfr_shape shape;
    tfr_shape_set(&shape, prototype->dtype, prototype->rank, tfr_dims(prototype));
    tfr_order_like(&shape, tfr_layout(prototype));
    int64_t dims[TC_MAX_RANK];
    tfr_index_map index_maps[TC_MAX_RANK];
    for (size_t i = 0; i < shape.rank; i++) {
        dims[i] = shape.dims[shape.order[i]];
        index_maps[i] = (tfr_index_map){.step = 1, .source_axis = shape.order[i]};
    }
    return tfr_window(scope, tfr_reshape(scope, vector, shape.rank, dims), index_maps, shape.rank, shape.dims);
}

/* The inverse of unflatten_like. */
static tfr_tensor *flatten_like(tfr_scope *scope, tfr_tensor *x, const tfr_tensor *prototype) {
    tfr_shape shape;
    tfr_shape_set(&shape, prototype->dtype, prototype->rank, tfr_dims(prototype));
    tfr_order_like(&shape, tfr_layout(prototype));
    int64_t axes[TC_MAX_RANK];
    for (size_t i = 0; i < shape.rank; i++) {
        axes[i] = (int64_t)shape.order[i];
    }
    tfr_mark mark = tfr_get_mark(scope);
    tfr_tensor *transposed = tfr_transpose(scope, x, shape.rank, axes);
    return tfr_unwind(scope, mark, tfr_reshape(scope, transposed, TFR_DIMS(count_elements(prototype))));
}

/* Applies the record's operation to the indices of its input. `result` has the shape of the record's result. */
static tfr_tensor *select_indices(tfr_scope *scope, const tfr_record *record, tfr_tensor *indices,
                                  const tfr_tensor *result) {
    if (tfr_has_descriptor(record, &tfr_conj_descriptor)) {
        return indices;
    }
    if (tfr_has_descriptor(record, &tfr_reshape_descriptor)) {
        bool is_row_major = ((const tfr_reshape_parameters *)record->parameters)->order == TC_ROW_MAJOR;
        return (is_row_major ? tfr_reshape_row_major : tfr_reshape)(scope, indices, result->rank, tfr_dims(result));
    }
    if (tfr_has_descriptor(record, &tfr_dynamic_slice_descriptor)) {
        return tfr_dynamic_slice(scope, indices, record->inputs[1], result->rank, tfr_dims(result));
    }
    tfr_tensor *operands[1 + TC_MAX_RANK];
    operands[0] = indices;
    for (size_t i = 1; i < record->count; i++) {
        operands[i] = record->inputs[i];
    }
    return tfr_apply(scope, record->descriptor, record->parameters, record->count, operands);
}

/* Returns the indices of a slot. Chains of views can be long, so this does not recurse. */
static tfr_tensor *get_indices(tfr_scope *scope, tfr_sparse_slot *slots, size_t target) {
    size_t slot = target;
    while (!slots[slot].indices && slots[slot].view) {
        size_t parent = slots[slot].view->slots[0];
        slots[parent].child = slot;
        slot = parent;
    }
    if (!slots[slot].indices) {
        tfr_sparse_slot *first_version = &slots[slots[slot].first_version];
        const tfr_tensor *root = first_version->prototype;
        tfr_tensor *indices = first_version->indices;
        if (!indices) {
            indices = unflatten_like(scope, tfr_arange(scope, TC_I64, 0, (double)count_elements(root), 1), root);
            first_version->indices = tfr_retain(indices);
        }
        if (!slots[slot].indices) {
            slots[slot].indices = tfr_retain(indices);
        }
    }
    while (slot != target) {
        tfr_sparse_slot *child = &slots[slots[slot].child];
        child->indices = tfr_retain(select_indices(scope, child->view, slots[slot].indices, child->prototype));
        slot = slots[slot].child;
    }
    return slots[target].indices;
}

bool tfr_queue_sparse_term(tfr_scope *scope, tfr_sparse_slot *slots, const tfr_record *record,
                           const tfr_cotangent *cotangent) {
    const tfr_sparse_slot *source = &slots[record->slots[0]];
    tfr_sparse_slot *root = &slots[source->root];
    int64_t count = count_elements(cotangent->value);
    if (count == 0) {
        return false;
    }
    tfr_tensor *indices =
        select_indices(scope, record, get_indices(scope, slots, record->slots[0]), cotangent->value);
    tfr_tensor *values = tfr_mask_cotangent(scope, cotangent);
    if (source->is_conjugated) {
        values = tfr_conj(scope, values);
    }
    sparse_term *term = tfr_allocate(scope, 1, sizeof *term);
    if (!term) {
        return false;
    }
    *term = (sparse_term){.next = root->queue,
                          .indices = tfr_retain(tfr_reshape(scope, indices, 1, &count)),
                          .values = tfr_retain(tfr_reshape(scope, values, 1, &count))};
    if (cotangent->support) {
        term->support = tfr_retain(tfr_reshape(scope, cotangent->support, 1, &count));
    }
    root->queue = term;
    root->term_count++;
    root->queued_elements += count;
    return scope->error.status == TC_OK && root->queued_elements >= count_elements(root->prototype);
}

/* Returns a tensor like the root: `initial`, or zeros if that is NULL, with the concatenated parts added at the
 * indices. The sum of bools is their "or". */
static tfr_tensor *scatter_parts(tfr_scope *scope, const tfr_sparse_slot *root, tfr_tensor *initial,
                                 tfr_tensor *indices, tfr_tensor *const *parts, tc_dtype dtype) {
    tfr_tensor *sum = initial ? flatten_like(scope, initial, root->prototype)
                              : tfr_create_uniform(scope, dtype, TFR_DIMS(count_elements(root->prototype)), 0);
    tfr_drop(scope, initial);
    tfr_tensor *updates = tfr_concatenate(scope, root->term_count, parts, 0);
    if (tfr_assign_add(scope, &sum, 1, &indices, NULL, updates) != TC_OK) {
        return NULL;
    }
    return unflatten_like(scope, sum, root->prototype);
}

bool tfr_has_sparse_terms(const tfr_sparse_slot *slots, size_t slot) { return slots[slot].queue != NULL; }

tfr_cotangent tfr_flush_sparse_terms(tfr_scope *scope, tfr_sparse_slot *slots, size_t slot, tfr_tensor *initial,
                                     bool needs_support) {
    tfr_sparse_slot *root = &slots[slot];
    tfr_cotangent sum = {0};
    tfr_tensor **index_parts = tfr_allocate(scope, 3 * root->term_count, sizeof(tfr_tensor *));
    if (!index_parts) {
        return sum;
    }
    tfr_tensor **value_parts = index_parts + root->term_count;
    tfr_tensor **support_parts = value_parts + root->term_count;
    size_t i = 0;
    for (const sparse_term *term = root->queue; term; term = term->next) {
        index_parts[i] = term->indices;
        value_parts[i] = term->values;
        support_parts[i] = term->support;
        if (needs_support && !term->support) {
            support_parts[i] = tfr_create_uniform(scope, TC_BOOL, 1, tfr_dims(term->values), true);
        }
        i++;
    }
    tfr_tensor *indices = tfr_concatenate(scope, root->term_count, index_parts, 0);
    sum.value = scatter_parts(scope, root, initial, indices, value_parts, root->prototype->dtype);
    if (needs_support) {
        sum.support = scatter_parts(scope, root, NULL, indices, support_parts, TC_BOOL);
    }
    free(index_parts);
    clear_queue(root);
    return sum;
}
