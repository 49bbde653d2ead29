/* Dispatches an operation to the scope's interceptors, and below them to its recorder or its engine. */
#include "dispatch.h"

#include <stdlib.h>

#include "device.h"
#include "extension_plans.h"
#include "promote.h"
#include "results.h"

tc_status tfr_execute(tfr_scope *scope, tfr_call *call, tfr_buffer *buffers) {
    TC_TRY(tc_check_cancellation(scope->threads.cancellation, tfr_get_error_slot(scope)));
    call->scope = scope;
    tc_error error;
    tc_status status;
    if (call->primitive == TFR_PRIMITIVE_EXTENSION) {
        const tfr_extension_parameters *parameters = call->parameters;
        const tfr_extension_entry *entry = tfr_find_extension(scope, parameters->extension);
        if (!entry) {
            return TC_UNSUPPORTED;
        }
        status = tfr_execute_extension(entry, call, buffers, &error);
    } else {
        status = scope->engine->ops->execute(scope->engine, call, buffers, &error);
    }
    if (status != TC_OK) {
        tfr_fail(scope, &error);
    }
    return status;
}

static size_t upload_and_apply(tfr_scope *scope, const tfr_op *op, tfr_tensor **results);

/* Returns whether the scope's engine takes the operand x by value. */
static bool is_immediate(const tfr_scope *scope, const tfr_op *op, const tfr_tensor *x) {
    tfr_primitive primitive = op->descriptor->primitive;
    return scope->engine->ops->accepts_immediate_scalars && !x->device && x->is_literal && tfr_is_uniform(x) &&
           (primitive == TFR_PRIMITIVE_MAP || primitive == TFR_PRIMITIVE_ASSEMBLE);
}

static bool needs_transfer(const tfr_scope *scope, const tfr_op *op) {
    for (size_t i = 0; i < op->count; i++) {
        if (op->operands[i]->device != scope->device && !is_immediate(scope, op, op->operands[i])) {
            return true;
        }
    }
    return false;
}

/* Infers and creates the results of a primitive, and records or executes it. Returns their count, or 0. */
static size_t apply_primitive(tfr_scope *scope, const tfr_op *op, tfr_tensor **results) {
    tfr_call call;
    if (!tfr_init_call(scope, op, &call) && !scope->recorder && needs_transfer(scope, op)) {
        return upload_and_apply(scope, op, results);
    }
    tfr_shape shapes[TFR_MAX_RESULTS];
    if (op->descriptor->shape_rule(&call, shapes, tfr_get_error_slot(scope)) != TC_OK) {
        return 0;
    }
    size_t result_count = call.result_count;
    for (size_t i = 0; i < result_count; i++) {
        tfr_tensor *result = tfr_new_result(scope, &shapes[i]);
        if (!result) {
            return 0;
        }
        results[i] = result;
        call.results[i] =
            (tc_view){.data = result->buffer.data, .dtype = result->dtype, .layout = tfr_layout(result)};
        call.is_tiny &= result->is_tiny;
        result->weak_type = (uint8_t)tfr_infer_weak_type(&call, result->dtype);
    }
    if (scope->recorder) {
        return scope->recorder->record(scope, op, result_count, results) ? result_count : 0;
    }
    tfr_buffer buffers[TFR_MAX_RESULTS];
    if (tfr_execute(scope, &call, buffers) != TC_OK) {
        return 0;
    }
    for (size_t i = 0; i < result_count; i++) {
        if (!results[i]->buffer.data) {
            results[i]->buffer = buffers[i];
        }
    }
    return result_count;
}

/* Applies a primitive whose operands are not all on the scope's device. */
static size_t upload_and_apply(tfr_scope *scope, const tfr_op *op, tfr_tensor **results) {
    tfr_tensor **operands = tfr_allocate(scope, op->count, sizeof(tfr_tensor *));
    if (!operands) {
        return 0;
    }
    tfr_mark mark = tfr_get_mark(scope);
    tfr_op uploaded_op = *op;
    uploaded_op.operands = operands;
    size_t result_count = 0;
    for (size_t i = 0; i < op->count; i++) {
        tfr_tensor *x = op->operands[i];
        operands[i] = is_immediate(scope, op, x) ? x : tfr_to_scope_device(scope, x, i);
        if (!operands[i]) {
            goto cleanup;
        }
    }
    result_count = apply_primitive(scope, &uploaded_op, results);
cleanup:
    tfr_unwind_with_results(scope, mark, result_count, results);
    free(operands);
    return result_count;
}

/* Applies an operation that needs no engine. */
static size_t evaluate_op(tfr_scope *scope, const tfr_op *op, size_t result_count, tfr_tensor **results) {
    for (size_t i = 0; i < result_count; i++) {
        results[i] = NULL;
    }
    op->descriptor->evaluate(scope, op, results);
    for (size_t i = 0; i < result_count; i++) {
        if (!results[i]) {
            return 0;
        }
    }
    return result_count;
}

static size_t dispatch_op(tfr_scope *scope, const tfr_op *op, size_t capacity, tfr_tensor **results) {
    if (scope->interceptor) {
        return scope->interceptor->apply(scope, op, capacity, results);
    }
    for (size_t i = 0; i < op->count; i++) {
        if (op->operands[i]->inner && !tfr_check_untracked(scope, 1, &op->operands[i])) {
            return 0;
        }
    }
    if (op->is_in_place) {
        results[0] = tfr_keep(scope, op->operands[0]);
        return results[0] != NULL;
    }
    if (op->descriptor->evaluate) {
        return evaluate_op(scope, op, capacity, results);
    }
    return apply_primitive(scope, op, results);
}

size_t tfr_apply_all(tfr_scope *scope, const tfr_op *op, size_t capacity, tfr_tensor **results) {
    tfr_mark mark = tfr_get_mark(scope);
    size_t result_count = 0;
    if (tfr_check_operands(scope, op->count, op->operands)) {
        result_count = dispatch_op(scope, op, capacity, results);
    }
    if (result_count == 0) {
        tfr_unwind(scope, mark, NULL);
    }
    for (size_t i = result_count; i < capacity; i++) {
        results[i] = NULL;
    }
    return result_count;
}

tfr_tensor *tfr_apply(tfr_scope *scope, const tfr_descriptor *descriptor, const void *parameters, size_t count,
                      tfr_tensor *const *operands) {
    tfr_op op = {.descriptor = descriptor, .parameters = parameters, .count = count, .operands = operands};
    tfr_tensor *result;
    tfr_apply_all(scope, &op, 1, &result);
    return result;
}
