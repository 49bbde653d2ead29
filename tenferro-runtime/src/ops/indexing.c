/* Operations whose indices are tensors: gather, scatter, and dynamic slices and updates. The primitives take one
 * vector of indices, so the public calls flatten the index tensor and reshape the updates or the result. */
#include "common.h"
#include "updates.h"
#include "vjp.h"

/* The inputs of the indexing primitives. */
enum { DATA, INDICES, UPDATES };

static tfr_saved_tensors save_indices(const tfr_op *op, const bool *needs_gradient) {
    (void)op;
    (void)needs_gradient;
    return (tfr_saved_tensors){.inputs = (uint64_t)1 << INDICES};
}

/* ---- Gather and scatter ---- */

static tc_status infer_gather_shape(tfr_call *call, tfr_shape *result, tc_error *error) {
    (void)error;
    const tfr_index_parameters *parameters = call->parameters;
    tfr_set_shape_like(result, call->operands[0]);
    result->dims[parameters->axis] = tfr_dims(call->operands[1])[0];
    return TC_OK;
}

/* If the updates cover more than 1 / MAX_SPARSE_RATIO of the axis, the result takes their axis order: x can be
 * transposed in blocks, but the updates only element by element. */
static tc_status infer_scatter_shape(tfr_call *call, tfr_shape *result, tc_error *error) {
    enum { MAX_SPARSE_RATIO = 8 };
    (void)error;
    const tfr_tensor *updates = call->operands[2];
    size_t axis = ((const tfr_index_parameters *)call->parameters)->axis;
    tfr_set_shape_like(result, call->operands[0]);
    if (tfr_dims(updates)[axis] > 1 + result->dims[axis] / MAX_SPARSE_RATIO && tfr_strides(updates)[axis] != 0) {
        tfr_order_like(result, tfr_layout(updates));
    }
    return TC_OK;
}

static void write_index_key(tfr_byte_buffer *key, const tfr_op *op) {
    const tfr_index_parameters *parameters = op->parameters;
    tfr_append_integer(key, parameters->axis);
    tfr_append_integer(key, parameters->accumulates);
}

static void print_index_parameters(tfr_byte_buffer *text, const tfr_op *op) {
    const tfr_index_parameters *parameters = op->parameters;
    tfr_append_format(text, "%s[axis %zu]", parameters->accumulates ? "_add" : "", parameters->axis);
}

/* Sets *axis to the non-negative axis, and the rank and extents of `shape` to those of x with the axes of `indices`
 * in place of it. */
static bool infer_gathered_dims(tfr_scope *scope, const tfr_tensor *x, const tfr_tensor *indices,
                                int64_t requested_axis, size_t *axis, tfr_shape *shape) {
    if (!tfr_check_integer_dtype(scope, indices, "indices") ||
        !tfr_find_axis(scope, x->rank, requested_axis, axis) ||
        !tfr_check_result_rank(scope, x->rank - 1 + indices->rank)) {
        return false;
    }
    size_t rank = 0;
    for (size_t i = 0; i < *axis; i++) {
        shape->dims[rank++] = tfr_dims(x)[i];
    }
    for (size_t i = 0; i < indices->rank; i++) {
        shape->dims[rank++] = tfr_dims(indices)[i];
    }
    for (size_t i = *axis + 1; i < x->rank; i++) {
        shape->dims[rank++] = tfr_dims(x)[i];
    }
    shape->rank = rank;
    return true;
}

static tfr_tensor *flatten_indices(tfr_scope *scope, tfr_tensor *indices) {
    if (indices->rank != 1) {
        indices = tfr_reshape(scope, indices, TFR_DIMS(-1));
    }
    return tfr_dense_like(scope, indices, indices);
}

static void compute_gather_vjp(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                               tfr_tensor **gradients) {
    int64_t axis = (int64_t)((const tfr_index_parameters *)context)->axis;
    tfr_tensor *zeros = tfr_broadcast_zeros(scope, pullback->inputs[DATA]);
    gradients[DATA] = tfr_scatter_add(scope, zeros, pullback->inputs[INDICES], pullback->cotangents[0], axis);
}

const tfr_descriptor tfr_gather_descriptor = {
    .name = "gather",
    .primitive = TFR_PRIMITIVE_GATHER,
    .shape_rule = infer_gather_shape,
    .parameter_bytes = sizeof(tfr_index_parameters),
    .write_key = write_index_key,
    .print = print_index_parameters,
    .vjp = compute_gather_vjp,
    .get_saved_tensors = save_indices,
    .dependency = TFR_DEPENDENCY_SELECT,
};

tfr_tensor *tfr_gather(tfr_scope *scope, tfr_tensor *x, tfr_tensor *indices, int64_t axis) {
    TFR_PREFIX_ERRORS(scope);
    tfr_index_parameters parameters = {0};
    tfr_shape shape;
    if (!tfr_check_operands(scope, TFR_TENSORS(x, indices)) ||
        !infer_gathered_dims(scope, x, indices, axis, &parameters.axis, &shape)) {
        return NULL;
    }
    tfr_mark mark = tfr_get_mark(scope);
    /* For a conjugated view, only the gathered elements are conjugated, not all of x. */
    tfr_tensor *stored = x->is_conjugated ? tfr_conj(scope, x) : x;
    tfr_tensor *index_vector = flatten_indices(scope, indices);
    tfr_tensor *result = tfr_apply(scope, &tfr_gather_descriptor, &parameters, TFR_TENSORS(stored, index_vector));
    if (x->is_conjugated) {
        result = tfr_to_unconjugated(scope, tfr_conj(scope, result), x->dtype);
    }
    if (indices->rank != 1) {
        result = tfr_reshape(scope, result, shape.rank, shape.dims);
    }
    return tfr_unwind(scope, mark, result);
}

/* Returns a mask with the shape of the updates that is true where no later update has the same index. */
static tfr_tensor *find_last_updates(tfr_scope *scope, const tfr_pullback *pullback, size_t axis) {
    tfr_tensor *indices = pullback->inputs[INDICES];
    const tfr_tensor *updates = pullback->inputs[UPDATES];
    tfr_tensor *positions = tfr_arange(scope, TC_I64, 0, (double)tfr_dims(indices)[0], 1);
    tfr_tensor *zeros = tfr_create_uniform(scope, TC_I64, 1, &tfr_dims(pullback->inputs[DATA])[axis], 0);
    tfr_tensor *last_positions = tfr_scatter(scope, zeros, indices, positions, 0);
    tfr_tensor *is_last = tfr_equal(scope, tfr_gather(scope, last_positions, indices, 0), positions);
    tfr_index_map index_map = tfr_make_unit_index_map(0, axis);
    return tfr_window(scope, is_last, &index_map, updates->rank, tfr_dims(updates));
}

/* The gather comes first, so that a compiled program can then update the cotangent in place. */
static void compute_scatter_vjp(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                                tfr_tensor **gradients) {
    const tfr_index_parameters *parameters = context;
    int64_t axis = (int64_t)parameters->axis;
    tfr_tensor *indices = pullback->inputs[INDICES];
    tfr_tensor *cotangent = pullback->cotangents[0];
    if (pullback->is_wanted[UPDATES]) {
        gradients[UPDATES] = tfr_gather(scope, cotangent, indices, axis);
        if (!parameters->accumulates && tfr_dims(indices)[0] > 1) {
            tfr_tensor *is_last = find_last_updates(scope, pullback, parameters->axis);
            gradients[UPDATES] = tfr_select_or_zero(scope, is_last, gradients[UPDATES]);
        }
    }
    if (pullback->is_wanted[DATA]) {
        gradients[DATA] = parameters->accumulates
                              ? cotangent
                              : tfr_scatter(scope, cotangent, indices, tfr_scalar(scope, 0), axis);
    }
}

static tfr_tensor *apply_scatter(tfr_scope *scope, tfr_tensor *x, tfr_tensor *indices, tfr_tensor *updates,
                                 int64_t axis, bool accumulates) {
    static const tfr_descriptor descriptor = {
        .name = "scatter",
        .primitive = TFR_PRIMITIVE_SCATTER,
        .shape_rule = infer_scatter_shape,
        .parameter_bytes = sizeof(tfr_index_parameters),
        .write_key = write_index_key,
        .print = print_index_parameters,
        .vjp = compute_scatter_vjp,
        .get_saved_tensors = save_indices,
        .dependency = TFR_DEPENDENCY_SELECT,
    };
    tfr_index_parameters parameters = {.accumulates = accumulates};
    tfr_shape shape;
    if (!tfr_check_operands(scope, TFR_TENSORS(x, indices, updates)) ||
        !infer_gathered_dims(scope, x, indices, axis, &parameters.axis, &shape)) {
        return NULL;
    }
    tc_dtype dtype = tfr_common_dtype(TFR_TENSORS(x, updates));
    tfr_mark mark = tfr_get_mark(scope);
    updates = tfr_to_unconjugated(scope, tfr_separate_updates(scope, x, updates), dtype);
    updates = tfr_broadcast(scope, updates, shape.rank, shape.dims);
    if (indices->rank != 1) {
        tfr_shape_set(&shape, dtype, x->rank, tfr_dims(x));
        shape.dims[parameters.axis] = tfr_count_elements(indices);
        updates = tfr_reshape(scope, updates, shape.rank, shape.dims);
    }
    tfr_tensor *input = tfr_to_unconjugated(scope, x, dtype);
    tfr_tensor *index_vector = flatten_indices(scope, indices);
    return tfr_unwind(scope, mark,
                      tfr_apply(scope, &descriptor, &parameters, TFR_TENSORS(input, index_vector, updates)));
}

tfr_tensor *tfr_scatter(tfr_scope *scope, tfr_tensor *x, tfr_tensor *indices, tfr_tensor *updates, int64_t axis) {
    TFR_PREFIX_ERRORS(scope);
    return apply_scatter(scope, x, indices, updates, axis, false);
}

tfr_tensor *tfr_scatter_add(tfr_scope *scope, tfr_tensor *x, tfr_tensor *indices, tfr_tensor *updates,
                            int64_t axis) {
    TFR_PREFIX_ERRORS(scope);
    return apply_scatter(scope, x, indices, updates, axis, true);
}

/* ---- Dynamic slices and updates ---- */

static tc_status infer_block_shape(tfr_call *call, tfr_shape *result, tc_error *error) {
    (void)error;
    const tc_layout *block = call->parameters;
    tfr_set_shape_like(result, call->operands[0]);
    for (size_t axis = 0; axis < result->rank; axis++) {
        result->dims[axis] = block->dims[axis];
    }
    return TC_OK;
}

/* Checks that the block fits into x, and returns `starts` as a dense TC_I64 vector. */
static tfr_tensor *convert_starts(tfr_scope *scope, const tfr_tensor *x, tfr_tensor *starts, tc_layout block) {
    if (!tfr_check_integer_dtype(scope, starts, "starts") ||
        !tfr_check_dims(scope, x->dtype, block.rank, block.dims)) {
        return NULL;
    }
    if (!tfr_has_dims(starts, TFR_DIMS((int64_t)x->rank))) {
        return TFR_FAIL(scope, TC_SHAPE, "x has rank %zu, but starts has shape %s", x->rank,
                        tfr_format_shape(starts).text);
    }
    bool fits = block.rank == x->rank;
    for (size_t axis = 0; fits && axis < x->rank; axis++) {
        fits = block.dims[axis] <= tfr_dims(x)[axis];
    }
    if (!fits) {
        return TFR_FAIL(scope, TC_SHAPE, "a block of shape %s does not fit into x of shape %s",
                        tfr_format_dims(block.rank, block.dims).text, tfr_format_shape(x).text);
    }
    return tfr_dense_like(scope, tfr_ensure_dtype(scope, starts, TC_I64), starts);
}

static void compute_dynamic_slice_vjp(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                                      tfr_tensor **gradients) {
    (void)context;
    tfr_tensor *zeros = tfr_broadcast_zeros(scope, pullback->inputs[DATA]);
    gradients[DATA] = tfr_dynamic_update(scope, zeros, pullback->inputs[INDICES], pullback->cotangents[0]);
}

const tfr_descriptor tfr_dynamic_slice_descriptor = {
    .name = "dynamic_slice",
    .primitive = TFR_PRIMITIVE_DYNAMIC_SLICE,
    .shape_rule = infer_block_shape,
    .vjp = compute_dynamic_slice_vjp,
    .get_saved_tensors = save_indices,
    .dependency = TFR_DEPENDENCY_SELECT,
};

tfr_tensor *tfr_dynamic_slice(tfr_scope *scope, tfr_tensor *x, tfr_tensor *starts, size_t rank,
                              const int64_t *dims) {
    TFR_PREFIX_ERRORS(scope);
    if (!tfr_check_operands(scope, TFR_TENSORS(x, starts))) {
        return NULL;
    }
    tfr_mark mark = tfr_get_mark(scope);
    tc_layout block = {.rank = rank, .dims = dims};
    tfr_tensor *start_vector = convert_starts(scope, x, starts, block);
    return tfr_unwind(scope, mark,
                      tfr_apply(scope, &tfr_dynamic_slice_descriptor, &block, TFR_TENSORS(x, start_vector)));
}

static tfr_tensor *update_block(tfr_scope *scope, tfr_tensor *x, tfr_tensor *starts, tfr_tensor *block,
                                tfr_update_mode mode);

static void differentiate_dynamic_update(tfr_scope *scope, const tfr_pullback *pullback, tfr_tensor **gradients,
                                         tfr_update_mode mode) {
    tfr_tensor *starts = pullback->inputs[INDICES];
    const tfr_tensor *block = pullback->inputs[UPDATES];
    tfr_tensor *cotangent = pullback->cotangents[0];
    if (pullback->is_wanted[UPDATES]) {
        gradients[UPDATES] = tfr_dynamic_slice(scope, cotangent, starts, block->rank, tfr_dims(block));
    }
    if (pullback->is_wanted[DATA]) {
        gradients[DATA] = update_block(scope, cotangent, starts, tfr_broadcast_zeros(scope, block), mode);
    }
}

static void compute_dynamic_update_vjp(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                                       tfr_tensor **gradients) {
    (void)context;
    differentiate_dynamic_update(scope, pullback, gradients, TFR_UPDATE_COPY);
}

static void compute_dynamic_update_vjp_in_place(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                                                tfr_tensor **gradients) {
    (void)context;
    differentiate_dynamic_update(scope, pullback, gradients, TFR_UPDATE_ASSIGN);
}

static tfr_tensor *update_block(tfr_scope *scope, tfr_tensor *x, tfr_tensor *starts, tfr_tensor *block,
                                tfr_update_mode mode) {
    static const tfr_descriptor descriptor = {
        .name = "dynamic_update",
        .primitive = TFR_PRIMITIVE_DYNAMIC_UPDATE,
        .shape_rule = tfr_infer_shape_like_input,
        .vjp = compute_dynamic_update_vjp,
        .overwriting_vjp = compute_dynamic_update_vjp_in_place,
        .get_saved_tensors = save_indices,
        .dependency = TFR_DEPENDENCY_SELECT,
    };
    if (!tfr_check_operands(scope, TFR_TENSORS(x, starts, block))) {
        return NULL;
    }
    tc_dtype dtype = tfr_common_dtype(TFR_TENSORS(x, block));
    tfr_mark mark = tfr_get_mark(scope);
    tfr_tensor *operands[UPDATES + 1];
    operands[DATA] = tfr_ensure_dtype(scope, x, dtype);
    operands[INDICES] = convert_starts(scope, x, starts, tfr_layout(block));
    operands[UPDATES] = tfr_ensure_dtype(scope, tfr_separate_updates(scope, x, block), dtype);
    tfr_op op = {.descriptor = &descriptor, .count = UPDATES + 1, .operands = operands};
    return tfr_apply_update(scope, mark, &op, x, mode);
}

tfr_tensor *tfr_dynamic_update(tfr_scope *scope, tfr_tensor *x, tfr_tensor *starts, tfr_tensor *block) {
    TFR_PREFIX_ERRORS(scope);
    return update_block(scope, x, starts, block, TFR_UPDATE_COPY);
}

tc_status tfr_assign_block(tfr_scope *scope, tfr_tensor **x, tfr_tensor *starts, tfr_tensor *block) {
    TFR_PREFIX_ERRORS(scope);
    return tfr_finish_assignment(scope, x, update_block(scope, x ? *x : NULL, starts, block, TFR_UPDATE_ASSIGN));
}
