/* The tape: an interceptor that records operations for a backward pass. Its variables wrap the tensors of the layer
 * below it. It unwraps the operands of an operation, applies that below, and wraps and records the results. The
 * backward pass runs the rules below too. So a tape over a trace gives the graph of a derivative, and a tape over a
 * tape gives a second derivative. */
#include <stdlib.h>

#include "tape.h"

/* ---- Wrappers ---- */

static tfr_tensor *create_wrapper(tfr_scope *scope, tfr_tensor *identity, tfr_tensor *value, size_t slot) {
    tc_layout layout = tfr_layout(value);
    tfr_tensor *wrapper = tfr_create_view(scope, value, &layout, 0);
    if (wrapper) {
        wrapper->inner = tfr_retain(value);
        wrapper->tag = tfr_retain(identity);
        wrapper->tag_index = slot;
    }
    return wrapper;
}

/* Returns x without the wrappers of closed tapes, which would otherwise pile up on a variable that is watched on
 * one tape after another. The recursion has one level for each open tape. */
static tfr_tensor *remove_closed_wrappers(tfr_scope *scope, tfr_tensor *x) {
    while (x->inner && !tfr_is_wrapper_active(x)) {
        x = x->inner;
    }
    if (!x->inner) {
        return x;
    }
    tfr_tensor *inner = remove_closed_wrappers(scope, x->inner);
    if (inner == x->inner) {
        return x;
    }
    tfr_tensor *wrapper = inner ? create_wrapper(scope, x->tag, inner, x->tag_index) : NULL;
    if (wrapper) {
        wrapper->is_variable = x->is_variable;
    }
    return wrapper;
}

bool tfr_depends_on_variable(const tfr_tensor *x) {
    while (x && x->inner && !tfr_is_wrapper_active(x)) {
        x = x->inner;
    }
    return x && x->inner;
}

tfr_tensor *tfr_stop_gradient(tfr_scope *scope, tfr_tensor *x) {
    if (!tfr_check_argument(scope, x, __func__, "x")) {
        return NULL;
    }
    return tfr_keep(scope, tfr_unwrap(x));
}

/* ---- Recording ---- */

/* Returns an empty record with storage for its parameters and arrays, or NULL with the error in the scope. */
static tfr_record *create_record(tfr_scope *scope, size_t input_count, size_t output_capacity,
                                 size_t parameter_bytes) {
    size_t array_bytes =
        (input_count + output_capacity) * sizeof(tfr_tensor *) + input_count * (sizeof(size_t) + sizeof(bool));
    tfr_record *record = tfr_allocate(scope, 1, sizeof *record + parameter_bytes + array_bytes);
    if (!record) {
        return NULL;
    }
    char *parameters = (char *)(record + 1);
    *record = (tfr_record){.parameters = parameters, .inputs = (tfr_tensor **)(parameters + parameter_bytes)};
    record->outputs = record->inputs + input_count;
    record->slots = (size_t *)(record->outputs + output_capacity);
    record->needs_gradient = (bool *)(record->slots + input_count);
    return record;
}

static void free_record(tfr_record *record) {
    for (size_t i = 0; i < record->count; i++) {
        tfr_release(record->inputs[i]);
    }
    for (size_t i = 0; i < record->result_count; i++) {
        tfr_release(record->outputs[i]);
    }
    tfr_release_parameters(record->descriptor, record->parameters);
    free(record);
}

static void append_record(tfr_tape *tape, tfr_record *record, size_t slot_count) {
    record->previous = tape->last;
    record->first_slot = tape->slot_count;
    tape->last = record;
    tape->slot_count += slot_count;
}

static bool is_input_saved(tfr_saved_tensors saved, size_t index) {
    enum { HIGHEST_BIT = 63 };
    return saved.inputs >> (index < HIGHEST_BIT ? index : HIGHEST_BIT) & 1;
}

/* Returns a new reference to the value of `input`, or NULL after a failure. A saved view would force the next
 * assignment to copy the whole tensor, so a small view of an assigned tensor is copied instead. */
static tfr_tensor *save_input(tfr_scope *scope, tfr_tensor *input) {
    const tfr_tensor *owner = tfr_get_owner(input);
    if (!owner->is_assigned || tfr_count_elements(input) > tfr_count_elements(owner) / 2) {
        return tfr_retain(input);
    }
    tfr_interceptor *interceptor = scope->interceptor;
    scope->interceptor = interceptor->below;
    tfr_tensor *copy = tfr_copy(scope, input);
    scope->interceptor = interceptor;
    return tfr_retain(copy);
}

/* Completes a record whose inputs are borrowed. It retains the tensors that the rule reads, and replaces the other
 * inputs with tensors that have only their dtype and layout. Returns false if memory runs out. */
static bool save_tensors(tfr_scope *scope, tfr_record *record, const tfr_op *op, size_t result_count,
                         tfr_tensor *const *results) {
    tfr_saved_tensors saved = op->descriptor->get_saved_tensors
                                  ? op->descriptor->get_saved_tensors(op, record->needs_gradient)
                                  : (tfr_saved_tensors){0};
    record->descriptor = op->descriptor;
    record->count = op->count;
    record->result_count = result_count;
    tfr_copy_parameters(op, record + 1);
    bool ok = true;
    for (size_t i = 0; i < op->count; i++) {
        tfr_tensor *input = record->inputs[i];
        tc_layout layout = tfr_layout(input);
        record->inputs[i] =
            is_input_saved(saved, i) ? save_input(scope, input) : tfr_tensor_new(input->dtype, &layout, 0);
        ok &= record->inputs[i] != NULL;
    }
    for (size_t i = 0; i < result_count; i++) {
        record->outputs[i] = saved.outputs ? tfr_retain(results[i]) : NULL;
    }
    if (!ok) {
        tfr_fail_out_of_memory(scope);
    }
    return ok;
}

static bool tracks_any_operand(const tfr_tape *tape, const tfr_op *op) {
    for (size_t i = 0; i < op->count; i++) {
        if (tfr_find_wrapper(tape, op->operands[i])) {
            return true;
        }
    }
    return false;
}

/* Stores the operands in the record without this tape's wrappers, and without retaining them. */
static void unwrap_operands(const tfr_tape *tape, const tfr_op *op, tfr_record *record) {
    for (size_t i = 0; i < op->count; i++) {
        const tfr_tensor *wrapper = tfr_find_wrapper(tape, op->operands[i]);
        record->inputs[i] = wrapper ? wrapper->inner : op->operands[i];
        record->slots[i] = wrapper ? wrapper->tag_index : TFR_NO_SLOT;
        record->needs_gradient[i] = wrapper != NULL;
    }
}

static bool has_floating_tensor(size_t count, tfr_tensor *const *tensors) {
    for (size_t i = 0; i < count; i++) {
        if (tc_dtype_is_floating(tensors[i]->dtype)) {
            return true;
        }
    }
    return false;
}

static size_t apply_on_tape(tfr_scope *scope, const tfr_op *op, size_t capacity, tfr_tensor **results) {
    tfr_tape *tape = tfr_get_tape(scope);
    if (!tracks_any_operand(tape, op)) {
        return tfr_apply_below(scope, op, capacity, results);
    }
    tfr_record *record = create_record(scope, op->count, capacity, tfr_parameter_bytes(op));
    if (!record) {
        return 0;
    }
    unwrap_operands(tape, op, record);
    tfr_op unwrapped_op = *op;
    unwrapped_op.operands = record->inputs;
    tfr_mark mark = tfr_get_mark(scope);
    size_t result_count = tfr_apply_below(scope, &unwrapped_op, capacity, results);
    if (!has_floating_tensor(result_count, results)) {
        free_record(record);
        return result_count;
    }
    if (!save_tensors(scope, record, &unwrapped_op, result_count, results)) {
        free_record(record);
        return 0;
    }
    append_record(tape, record, result_count);
    for (size_t i = 0; i < result_count; i++) {
        if (tc_dtype_is_floating(results[i]->dtype)) {
            results[i] = create_wrapper(scope, tape->interceptor.identity, results[i], record->first_slot + i);
        }
        if (!results[i]) {
            return 0;
        }
    }
    tfr_unwind_with_results(scope, mark, result_count, results);
    return result_count;
}

void tfr_clear_gradients(tfr_tape *tape) {
    while (tape->gradient_count > 0) {
        tfr_release(tape->gradients[--tape->gradient_count]);
    }
    free(tape->gradients);
    tape->gradients = NULL;
}

static void destroy_tape(tfr_interceptor *interceptor) {
    tfr_tape *tape = (tfr_tape *)interceptor;
    while (tape->last) {
        tfr_record *record = tape->last;
        tape->last = record->previous;
        free_record(record);
    }
    tfr_clear_gradients(tape);
    tfr_deactivate_interceptor(interceptor);
    free(tape);
}

tfr_scope *tfr_scope_tape(tfr_scope *parent) {
    tfr_scope *scope = tfr_scope_nest(parent);
    tfr_tape *tape = scope ? tfr_allocate(scope, 1, sizeof *tape) : NULL;
    if (tape) {
        *tape = (tfr_tape){.interceptor = {.apply = apply_on_tape, .destroy = destroy_tape}};
        if (tfr_register_interceptor(scope, &tape->interceptor)) {
            return scope;
        }
    }
    tfr_scope_close(scope);
    return NULL;
}

/* Returns the scope's tape. Returns NULL, with the error in the scope, if there is none or x is NULL. `name` is
 * that of x in the public function `call`. */
static tfr_tape *require_tape(tfr_scope *scope, const char *call, const tfr_tensor *x, const char *name) {
    if (!tfr_check_argument(scope, x, call, name)) {
        return NULL;
    }
    if (!tfr_get_tape(scope)) {
        return TFR_FAIL(scope, TC_INVALID, "%s: scope has no tape; tfr_scope_tape opens one", call);
    }
    return tfr_get_tape(scope);
}

tfr_tensor *tfr_watch(tfr_scope *scope, tfr_tensor *x) {
    tfr_tape *tape = require_tape(scope, __func__, x, "x");
    if (!tape) {
        return NULL;
    }
    if (!tc_dtype_is_floating(x->dtype)) {
        return TFR_FAIL(scope, TC_DTYPE, "tfr_watch: x has dtype %s, which has no gradient",
                        tc_dtype_name(x->dtype));
    }
    if (tfr_find_wrapper(tape, x)) {
        return TFR_FAIL(scope, TC_INVALID,
                        "tfr_watch: x already depends on a variable; tfr_stop_gradient detaches it");
    }
    tfr_tensor *value = remove_closed_wrappers(scope, x);
    tfr_record *record = value ? create_record(scope, 1, 0, 0) : NULL;
    if (!record) {
        return NULL;
    }
    record->count = 1;
    record->inputs[0] = tfr_retain(value);
    append_record(tape, record, 1);
    tfr_tensor *variable = create_wrapper(scope, tape->interceptor.identity, value, record->first_slot);
    if (variable) {
        variable->is_variable = true;
    }
    return variable;
}

/* ---- Gradients ---- */

tc_status tfr_backward(tfr_scope *scope, tfr_tensor *y, tfr_tensor *cotangent) {
    TFR_PREFIX_UNNAMED_ERRORS(scope);
    if (!require_tape(scope, __func__, y, "y")) {
        return tfr_error_status(scope);
    }
    bool is_real_scalar = tfr_count_elements(y) == 1 && (y->dtype == TC_F32 || y->dtype == TC_F64);
    if (!cotangent && !is_real_scalar) {
        return TC_FAIL(tfr_get_error_slot(scope), TC_INVALID,
                       "without a cotangent, y must be one real number, but it is %s of shape %s",
                       tc_dtype_name(y->dtype), tfr_format_shape(y).text);
    }
    tfr_mark mark = tfr_get_mark(scope);
    if (!cotangent) {
        cotangent = tfr_create_uniform(scope, y->dtype, y->rank, tfr_dims(y), 1);
    }
    bool ok = cotangent && tfr_backpropagate(scope, 1, &y, &cotangent);
    tfr_unwind(scope, mark, NULL);
    return ok ? TC_OK : tfr_error_status(scope);
}

tc_status tfr_backward_all(tfr_scope *scope, size_t count, tfr_tensor *const *results,
                           tfr_tensor *const *cotangents) {
    TFR_PREFIX_UNNAMED_ERRORS(scope);
    if (!scope || !tfr_check_operands(scope, count, results)) {
        return tfr_error_status(scope);
    }
    if (!tfr_get_tape(scope)) {
        return TC_FAIL(tfr_get_error_slot(scope), TC_INVALID, "scope has no tape; tfr_scope_tape opens one");
    }
    if (count > 0 && !cotangents) {
        return TC_FAIL(tfr_get_error_slot(scope), TC_INVALID, "cotangents is NULL, but count is %zu", count);
    }
    return tfr_backpropagate(scope, count, results, cotangents) ? TC_OK : tfr_error_status(scope);
}

tfr_tensor *tfr_gradient(tfr_scope *scope, tfr_tensor *x) {
    const tfr_tape *tape = require_tape(scope, __func__, x, "x");
    if (!tape) {
        return NULL;
    }
    const tfr_tensor *wrapper = tfr_find_wrapper(tape, x);
    if (!wrapper || !wrapper->is_variable) {
        return TFR_FAIL(scope, TC_INVALID, "tfr_gradient: x is not a result of tfr_watch on this tape");
    }
    if (wrapper->tag_index >= tape->gradient_count) {
        return TFR_FAIL(scope, TC_INVALID, "tfr_gradient: there has been no backward pass since x was watched");
    }
    tfr_tensor *gradient = tape->gradients[wrapper->tag_index];
    tfr_mark mark = tfr_get_mark(scope);
    gradient = tfr_dense_like(scope, gradient ? gradient : tfr_broadcast_zeros(scope, x), x);
    if (scope->device && !x->device && !x->is_literal) {
        gradient = tfr_download(scope, gradient);
    }
    return tfr_unwind(scope, mark, tfr_set_weak_type(scope, gradient, x->weak_type));
}
