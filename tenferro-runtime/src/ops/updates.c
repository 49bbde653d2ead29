/* Applies scatters and dynamic updates, in place if the caller gives up the last reference to the operand. */
#include "updates.h"

tfr_tensor *tfr_separate_updates(tfr_scope *scope, const tfr_tensor *x, tfr_tensor *updates) {
    bool is_small_view = scope->recorder && tfr_get_owner(updates) == tfr_get_owner(x) &&
                         tfr_count_elements(updates) < tfr_count_elements(x);
    return is_small_view ? tfr_copy(scope, updates) : updates;
}

/* Any other operand that views x has a reference to its memory, so only x itself remains to be excluded. */
static bool can_overwrite(tfr_scope *scope, const tfr_op *op, const tfr_tensor *x) {
    if (op->operands[0] != x || !tfr_is_exclusive(scope, x)) {
        return false;
    }
    for (size_t i = 1; i < op->count; i++) {
        if (!op->operands[i] || op->operands[i] == x) {
            return false;
        }
    }
    return true;
}

/* A cancellation that arrives during the call is left to the next operation, so that x is never partly updated. */
static tc_status overwrite_operand(tfr_scope *scope, const tfr_op *op) {
    enum { MAX_OPERANDS = 2 + TC_MAX_RANK }; /* x, the updates, and an index tensor for each axis */
    tfr_tensor *operands[MAX_OPERANDS];
    for (size_t i = 0; i < op->count; i++) {
        operands[i] = tfr_to_scope_device(scope, tfr_unwrap(op->operands[i]), i);
        if (!operands[i]) {
            return tfr_error_status(scope);
        }
    }
    tfr_call call;
    tfr_init_call(scope, op, &call);
    call.operands = operands;
    call.results[0] = tfr_stored(op->operands[0]);
    const tc_cancellation *cancellation = scope->threads.cancellation;
    TC_TRY(tc_check_cancellation(cancellation, tfr_get_error_slot(scope)));
    scope->threads.cancellation = NULL;
    tfr_buffer unused_buffer = {0};
    tc_status status = tfr_execute(scope, &call, &unused_buffer);
    scope->threads.cancellation = cancellation;
    return status;
}

tfr_tensor *tfr_apply_update(tfr_scope *scope, tfr_mark mark, const tfr_op *op, tfr_tensor *x,
                             tfr_update_mode mode) {
    if (mode == TFR_UPDATE_COPY || !can_overwrite(scope, op, x)) {
        return tfr_unwind(scope, mark, tfr_apply(scope, op->descriptor, op->parameters, op->count, op->operands));
    }
    /* A tape records the update first, so that x is unchanged if that fails. */
    tfr_op recorded_op = *op;
    recorded_op.is_in_place = true;
    tfr_tensor *result;
    bool ok = tfr_apply_all(scope, &recorded_op, 1, &result) && overwrite_operand(scope, op) == TC_OK;
    return tfr_unwind(scope, mark, ok ? result : NULL);
}

tc_status tfr_finish_assignment(tfr_scope *scope, tfr_tensor **x, tfr_tensor *result) {
    if (!result) {
        return tfr_error_status(scope);
    }
    /* An update always returns memory that nothing else can see yet. */
    ((tfr_tensor *)tfr_get_owner(result))->is_assigned = true;
    tfr_drop(scope, *x);
    *x = result;
    return TC_OK;
}
