/* The data structures that the recording tape and the parts of its backward pass share. */
#ifndef TFR_TAPE_H
#define TFR_TAPE_H

#include "autodiff.h"

#define TFR_NO_SLOT SIZE_MAX

/* A recorded operation, or if it has no descriptor a variable, whose value is its one input. Its arrays follow it
 * in memory. */
typedef struct tfr_record {
    struct tfr_record *previous;
    const tfr_descriptor *descriptor;
    const void *parameters;
    size_t count;
    size_t result_count;
    size_t first_slot;
    tfr_tensor **inputs;  /* those that the rule does not read have a layout but no data */
    tfr_tensor **outputs; /* NULL where the rule does not read them */
    size_t *slots;        /* of the inputs; TFR_NO_SLOT for constants */
    bool *needs_gradient;
} tfr_record;

typedef struct tfr_tape {
    tfr_interceptor interceptor;
    tfr_record *last;
    size_t slot_count;      /* one for each variable and result */
    tfr_tensor **gradients; /* of the slots that existed at the last backward pass */
    size_t gradient_count;
} tfr_tape;

/* Returns the scope's innermost tape, or NULL. Every interceptor on a scope's stack is a tape. */
static inline tfr_tape *tfr_get_tape(const tfr_scope *scope) { return (tfr_tape *)scope->interceptor; }

/* Returns whether the record is an application of that primitive. */
static inline bool tfr_has_descriptor(const tfr_record *record, const tfr_descriptor *descriptor) {
    return record->descriptor == descriptor;
}

/* ---- tape.c ---- */

/* Returns the wrapper of x that belongs to the tape, or NULL if x is a constant for that tape. */
static inline const tfr_tensor *tfr_find_wrapper(const tfr_tape *tape, const tfr_tensor *x) {
    return tfr_get_wrapper(&tape->interceptor, x);
}

/* Releases the gradients of the tape's last backward pass. */
void tfr_clear_gradients(tfr_tape *tape);

/* ---- support.c ----
 *
 * The support of a cotangent is a TC_BOOL tensor of its shape that is false at the structural zeros: the elements
 * that the differentiated results do not depend on. NULL means true everywhere. */

typedef struct tfr_cotangent {
    tfr_tensor *value;
    tfr_tensor *support;
    bool needs_masking; /* outside the support, value may be NaN instead of 0 */
} tfr_cotangent;

/* Classifies a recorded operation. */
tfr_dependency tfr_get_dependency(const tfr_record *record);

/* Returns whether the rule of such an operation can turn a zero cotangent into NaN. */
bool tfr_scales_cotangent(tfr_dependency dependency);

/* Returns whether the operation can introduce structural zeros in the cotangents of its inputs. */
bool tfr_creates_structural_zeros(const tfr_record *record, tfr_dependency dependency);

/* Returns the cotangent's value with exact zeros outside its support. */
tfr_tensor *tfr_mask_cotangent(tfr_scope *scope, const tfr_cotangent *cotangent);

/* Calls the record's rule on the cotangents of its results, and sets terms[i] for each input that needs a gradient.
 * The support of a term is computed at least where needs_support[i] is true. Any error is left in the scope. */
void tfr_apply_rule_with_support(tfr_scope *scope, const tfr_record *record, const tfr_cotangent *cotangents,
                                 const bool *needs_support, tfr_cotangent *terms);

/* ---- backward.c ---- */

/* The supports at the boundary of a backward pass that is part of another. */
typedef struct tfr_boundary_supports {
    tfr_tensor *const *of_results;
    size_t variable_count;
    tfr_tensor **of_variables; /* output, in the order of the tfr_watch calls; the scope of the tape owns them */
} tfr_boundary_supports;

/* Runs tfr_backpropagate with structural zeros in the cotangents. boundary may be NULL. */
bool tfr_run_backward_pass(tfr_scope *scope, size_t count, tfr_tensor *const *results,
                           tfr_tensor *const *cotangents, const tfr_boundary_supports *boundary);

/* ---- custom_vjp.c ---- */

/* The rule of a checkpoint. supports has an entry for each result, and input_supports gets one for each input. Both
 * may be NULL. */
void tfr_checkpoint_vjp(tfr_scope *scope, const void *parameters, const tfr_pullback *pullback,
                        tfr_tensor *const *supports, tfr_tensor **gradients, tfr_tensor **input_supports);

/* ---- sparse.c ---- */

/* What the sparse accumulation knows of one slot. */
typedef struct tfr_sparse_slot tfr_sparse_slot;

/* Sets *slots to an array for tfr_free_sparse_slots, or to NULL if the tape has too few slices to need one. Returns
 * false if memory runs out. */
bool tfr_plan_sparse_slots(tfr_scope *scope, const tfr_tape *tape, tfr_sparse_slot **slots);
void tfr_free_sparse_slots(tfr_sparse_slot *slots, size_t slot_count);

/* If the record selects a small part of a tensor that is sliced many times, returns the slot of that tensor, and
 * otherwise TFR_NO_SLOT. value is the cotangent of the record's result. */
size_t tfr_find_sparse_root(const tfr_sparse_slot *slots, const tfr_record *record, const tfr_tensor *value);

/* Queues the masked cotangent of such a record at its root, in place of calling its rule. Returns whether the queue
 * has become as large as the root. Any error is left in the scope. */
bool tfr_queue_sparse_term(tfr_scope *scope, tfr_sparse_slot *slots, const tfr_record *record,
                           const tfr_cotangent *cotangent);

/* Returns whether the queue of a slot has any terms. */
bool tfr_has_sparse_terms(const tfr_sparse_slot *slots, size_t slot);

/* Empties such a queue, and returns its dense sum plus `initial`, which may be NULL. It gives up the scope's
 * reference to `initial`. The value is NULL after an error. */
tfr_cotangent tfr_flush_sparse_terms(tfr_scope *scope, tfr_sparse_slot *slots, size_t slot, tfr_tensor *initial,
                                     bool needs_support);

/* Releases the cached indices of a slot that the pass has finished. */
void tfr_retire_sparse_slot(tfr_sparse_slot *slots, size_t slot);

#endif
