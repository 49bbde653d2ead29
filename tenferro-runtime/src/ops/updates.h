/* What scatters and dynamic updates share: they return their first operand with some elements changed, and can
 * overwrite it if nothing else refers to its memory. */
#ifndef TFR_OPS_UPDATES_H
#define TFR_OPS_UPDATES_H

#include "internal.h"

typedef enum tfr_update_mode {
    TFR_UPDATE_COPY,   /* the caller keeps x */
    TFR_UPDATE_ASSIGN, /* the caller gives up the scope's reference to x, through tfr_finish_assignment */
} tfr_update_mode;

/* Returns `updates`, or in a trace a copy if they are a small view of x. A compiled program can then overwrite x.
 */
tfr_tensor *tfr_separate_updates(tfr_scope *scope, const tfr_tensor *x, tfr_tensor *updates);

/* Applies `op`, whose first operand is x or a conversion of it, and releases the tensors acquired since `mark`.
 * Returns a new reference to the result, which may have overwritten x, or NULL after a failure. */
tfr_tensor *tfr_apply_update(tfr_scope *scope, tfr_mark mark, const tfr_op *op, tfr_tensor *x,
                             tfr_update_mode mode);

/* Replaces *x with the result of an update in TFR_UPDATE_ASSIGN, unless that is NULL. Returns the status of the
 * assignment. */
tc_status tfr_finish_assignment(tfr_scope *scope, tfr_tensor **x, tfr_tensor *result);

#endif
