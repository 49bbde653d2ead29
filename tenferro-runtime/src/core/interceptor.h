/* The two hooks through which upper layers take part in dispatch. An operation passes through the scope's stack of
 * interceptors, from the top. Below the stack the core infers the results, and then passes the operation to the
 * scope's recorder if there is one, and otherwise to the engine. */
#ifndef TFR_CORE_INTERCEPTOR_H
#define TFR_CORE_INTERCEPTOR_H

#include "tensor.h"

typedef struct tfr_op tfr_op;
typedef struct tfr_interceptor tfr_interceptor;
typedef struct tfr_recorder tfr_recorder;

/* The first member of an interceptor's own struct. An interceptor tracks tensors by wrapping them: a wrapper is a
 * view whose `inner` is the wrapped tensor and whose `tag` is the interceptor's identity. */
struct tfr_interceptor {
    /* Applies `op`, usually through tfr_apply_below. The contract is that of tfr_apply_all. */
    size_t (*apply)(tfr_scope *scope, const tfr_op *op, size_t capacity, tfr_tensor **results);
    /* Calls tfr_deactivate_interceptor, and frees the interceptor. */
    void (*destroy)(tfr_interceptor *interceptor);
    tfr_interceptor *below;
    tfr_tensor *identity; /* retained by the wrappers; its memory stores whether the interceptor is active */
};

/* The first member of a recorder's own struct. A scope with a recorder is on tfr_placeholder_device. */
struct tfr_recorder {
    /* Records `op`, whose results are placeholders. Returns false after a failure, which the scope holds. */
    bool (*record)(tfr_scope *scope, const tfr_op *op, size_t result_count, tfr_tensor *const *results);
    /* Recorded work is merged only with equal work of the same region. */
    size_t region;
};

/* Pushes an interceptor, whose two functions are set, on the stack of a new scope. The scope destroys it when it
 * closes, also after a failure. Returns false if memory runs out. */
bool tfr_register_interceptor(tfr_scope *scope, tfr_interceptor *interceptor);

/* Releases the interceptor's identity. From then on its wrappers behave as ordinary tensors. */
void tfr_deactivate_interceptor(tfr_interceptor *interceptor);

/* Returns whether the interceptor that has created the wrapper is still active. */
static inline bool tfr_is_wrapper_active(const tfr_tensor *wrapper) {
    return *(atomic_bool *)wrapper->tag->buffer.data;
}

/* Returns the wrapper of x that belongs to the interceptor, or NULL if that does not track x. */
static inline const tfr_tensor *tfr_get_wrapper(const tfr_interceptor *interceptor, const tfr_tensor *x) {
    while (x->inner && x->tag != interceptor->identity) {
        x = x->inner;
    }
    return x->inner ? x : NULL;
}

/* Returns x without any wrappers. */
static inline tfr_tensor *tfr_unwrap(tfr_tensor *x) {
    while (x->inner) {
        x = x->inner;
    }
    return x;
}

/* Returns whether any interceptor of the scope tracks any of the tensors, which may be NULL. */
bool tfr_is_tracked(const tfr_scope *scope, size_t count, tfr_tensor *const *tensors);

/* Checks tensors that are about to be used below all interceptors. Fails with TC_INVALID if an active interceptor
 * tracks one, since it would miss that use. */
bool tfr_check_untracked(tfr_scope *scope, size_t count, tfr_tensor *const *tensors);

/* Makes the scope's recorder current: later operations of the scope are recorded instead of executed, and bypass
 * the inherited interceptors. The recorder must outlive the scope. */
void tfr_register_recorder(tfr_scope *scope, tfr_recorder *recorder);

/* Starts a new region in the scope's recorder, if there is one. */
void tfr_begin_recorder_region(tfr_scope *scope);

#endif
