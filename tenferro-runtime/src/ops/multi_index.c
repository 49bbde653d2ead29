/* Gather and scatter with several index tensors that broadcast together: NumPy's advanced indexing, and
 * take_along_axis. The two differ only in how tfr_multi_index_parameters aligns x and the indices. */
#include <stdlib.h>

#include "common.h"
#include "updates.h"
#include "vjp.h"

/* The inputs of the primitives. */
enum { DATA, UPDATES };
enum { FIRST_GATHER_INDEX = DATA + 1, FIRST_SCATTER_INDEX = UPDATES + 1 };

/* The arguments of a gather or a scatter, except for x and the updates. */
typedef struct selection {
    tfr_multi_index_parameters parameters;
    size_t index_count;
    tfr_tensor *const *indices; /* one for each indexed axis, in ascending order */
} selection;

static size_t count_indices(const tfr_multi_index_parameters *parameters) {
    return (size_t)__builtin_popcountll(parameters->indexed_axes);
}

/* ---- The gathered shape ---- */

/* Returns the axis of x that corresponds to a kept axis of the gathered shape. */
static size_t find_input_axis(const tfr_multi_index_parameters *parameters, size_t axis) {
    uint64_t input_axes = ~parameters->indexed_axes;
    for (uint64_t earlier = parameters->kept_axes & (tfr_get_axis_bit(axis) - 1); earlier; earlier &= earlier - 1) {
        input_axes &= input_axes - 1;
    }
    return (size_t)__builtin_ctzll(input_axes);
}

int64_t tfr_get_kept_stride(const tfr_multi_index_parameters *parameters, const tc_layout *x, size_t axis) {
    if (!tfr_mask_has_axis(parameters->kept_axes, axis)) {
        return 0;
    }
    size_t input_axis = find_input_axis(parameters, axis);
    return x->dims[input_axis] == 1 ? 0 : x->strides[input_axis];
}

int64_t tfr_get_index_stride(const tfr_multi_index_parameters *parameters, const tfr_tensor *indices, size_t axis) {
    size_t index_axis = axis + indices->rank + parameters->trailing_rank - parameters->rank;
    return index_axis >= indices->rank || tfr_dims(indices)[index_axis] == 1 ? 0 : tfr_strides(indices)[index_axis];
}

/* Sets the dtype, rank and extents of `shape`. */
static tc_status infer_gathered_dims(const selection *selected, const tfr_tensor *x, tfr_shape *shape,
                                     tc_error *error) {
    const tfr_multi_index_parameters *parameters = &selected->parameters;
    shape->dtype = x->dtype;
    shape->rank = parameters->rank;
    for (size_t axis = 0; axis < shape->rank; axis++) {
        bool is_kept = tfr_mask_has_axis(parameters->kept_axes, axis);
        shape->dims[axis] = is_kept ? tfr_dims(x)[find_input_axis(parameters, axis)] : 1;
    }
    for (size_t i = 0; i < selected->index_count; i++) {
        const tfr_tensor *indices = selected->indices[i];
        int64_t *dims = shape->dims + shape->rank - parameters->trailing_rank - indices->rank;
        for (size_t axis = 0; axis < indices->rank; axis++) {
            int64_t extent = tfr_dims(indices)[axis];
            if (dims[axis] == 1) {
                dims[axis] = extent;
            } else if (extent != 1 && extent != dims[axis]) {
                return TC_FAIL(error, TC_SHAPE,
                               "indices of shape %s do not broadcast: their axis %zu has extent %" PRId64
                               ", expected 1 or %" PRId64,
                               tfr_format_shape(indices).text, axis, extent, dims[axis]);
            }
        }
    }
    return TC_OK;
}

/* Orders the axes as they are in x. Those that only the indices have take the position of the fastest indexed axis,
 * in the order of the first index tensor that varies along them. */
static void choose_gathered_order(const selection *selected, const tfr_tensor *x, tfr_shape *shape) {
    const tfr_multi_index_parameters *parameters = &selected->parameters;
    tc_layout layout = tfr_layout(x);
    int64_t indexed_stride = INT64_MAX;
    for (size_t axis = 0; axis < x->rank; axis++) {
        if (tfr_mask_has_axis(parameters->indexed_axes, axis) && llabs(layout.strides[axis]) < indexed_stride) {
            indexed_stride = llabs(layout.strides[axis]);
        }
    }
    int64_t major_keys[TC_MAX_RANK];
    int64_t minor_keys[TC_MAX_RANK];
    for (size_t axis = 0; axis < shape->rank; axis++) {
        bool is_kept = tfr_mask_has_axis(parameters->kept_axes, axis);
        major_keys[axis] = is_kept ? llabs(layout.strides[find_input_axis(parameters, axis)]) : indexed_stride;
        minor_keys[axis] = 0;
        for (size_t i = 0; i < selected->index_count && minor_keys[axis] == 0; i++) {
            minor_keys[axis] = llabs(tfr_get_index_stride(parameters, selected->indices[i], axis));
        }
        size_t position = axis;
        for (; position > 0; position--) {
            size_t other = shape->order[position - 1];
            if (major_keys[other] < major_keys[axis] ||
                (major_keys[other] == major_keys[axis] && minor_keys[other] < minor_keys[axis])) {
                break;
            }
            shape->order[position] = (uint8_t)other;
        }
        shape->order[position] = (uint8_t)axis;
    }
}

/* ---- The primitives ---- */

static tfr_tensor *apply_gather(tfr_scope *scope, const selection *selected, tfr_tensor *x);
static tfr_tensor *apply_scatter(tfr_scope *scope, const selection *selected, tfr_tensor *x, tfr_tensor *updates,
                                 tfr_update_mode mode);

static selection get_selection(const void *parameters, tfr_tensor *const *indices, bool accumulates) {
    selection selected = {.parameters = *(const tfr_multi_index_parameters *)parameters, .indices = indices};
    selected.parameters.accumulates = accumulates;
    selected.index_count = count_indices(parameters);
    return selected;
}

static tc_status infer_gather_shape(tfr_call *call, tfr_shape *result, tc_error *error) {
    selection selected = get_selection(call->parameters, call->operands + FIRST_GATHER_INDEX, false);
    TC_TRY(infer_gathered_dims(&selected, call->operands[DATA], result, error));
    if (selected.index_count > 0 && tfr_has_dims(selected.indices[0], result->rank, result->dims)) {
        /* There is an index for each element, so only the indices can be read in sequence. */
        tfr_set_shape_like(result, selected.indices[0]);
        result->dtype = call->operands[DATA]->dtype;
    } else {
        choose_gathered_order(&selected, call->operands[DATA], result);
    }
    return TC_OK;
}

/* The zeros of a gradient have no order of axes, so there the updates decide it. */
static tc_status infer_scatter_shape(tfr_call *call, tfr_shape *result, tc_error *error) {
    (void)error;
    const tfr_tensor *updates = call->operands[UPDATES];
    tfr_set_shape_like(result, call->operands[DATA]);
    if (tfr_is_uniform(call->operands[DATA]) && updates->rank > 1 &&
        llabs(tfr_strides(updates)[0]) > llabs(tfr_strides(updates)[updates->rank - 1])) {
        tfr_order_as(result, TC_ROW_MAJOR);
    }
    return TC_OK;
}

static void write_key(tfr_byte_buffer *key, const tfr_op *op) {
    const tfr_multi_index_parameters *parameters = op->parameters;
    tfr_append_integer(key, parameters->trailing_rank);
    tfr_append_integer(key, parameters->indexed_axes);
    tfr_append_integer(key, parameters->kept_axes);
    tfr_append_integer(key, parameters->accumulates);
}

static void print_parameters(tfr_byte_buffer *text, const tfr_op *op) {
    const tfr_multi_index_parameters *parameters = op->parameters;
    tfr_append_string(text, parameters->accumulates ? "_add[axes" : "[axes");
    for (uint64_t axes = parameters->indexed_axes; axes != 0; axes &= axes - 1) {
        tfr_append_format(text, " %d", __builtin_ctzll(axes));
    }
    tfr_append_string(text, "]");
}

static tfr_saved_tensors save_indices(const tfr_op *op, const bool *needs_gradient) {
    (void)needs_gradient;
    return (tfr_saved_tensors){.inputs = TFR_EVERY_INPUT << (op->count - count_indices(op->parameters))};
}

static void compute_gather_vjp(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                               tfr_tensor **gradients) {
    selection selected = get_selection(context, pullback->inputs + FIRST_GATHER_INDEX, true);
    tfr_tensor *zeros = tfr_broadcast_zeros(scope, pullback->inputs[DATA]);
    gradients[DATA] = apply_scatter(scope, &selected, zeros, pullback->cotangents[0], TFR_UPDATE_COPY);
}

const tfr_descriptor tfr_multi_gather_descriptor = {
    .name = "multi_gather",
    .primitive = TFR_PRIMITIVE_MULTI_GATHER,
    .shape_rule = infer_gather_shape,
    .parameter_bytes = sizeof(tfr_multi_index_parameters),
    .write_key = write_key,
    .print = print_parameters,
    .vjp = compute_gather_vjp,
    .get_saved_tensors = save_indices,
    .dependency = TFR_DEPENDENCY_SELECT,
};

/* Returns whether two updates can have the same destination. */
static bool may_repeat_indices(const selection *selected) {
    for (size_t i = 0; i < selected->index_count; i++) {
        if (tfr_count_elements(selected->indices[i]) > 1) {
            return true;
        }
    }
    return false;
}

/* Returns a mask with the shape of the updates that is true where no later update has the same destination. */
static tfr_tensor *find_last_updates(tfr_scope *scope, const selection *selected, const tfr_pullback *pullback) {
    const tfr_tensor *x = pullback->inputs[DATA];
    const tfr_tensor *updates = pullback->inputs[UPDATES];
    tfr_tensor *range = tfr_arange(scope, TC_I64, 0, (double)tfr_count_elements(updates), 1);
    tfr_tensor *positions = tfr_reshape_row_major(scope, range, updates->rank, tfr_dims(updates));
    tfr_tensor *zeros = tfr_create_uniform(scope, TC_I64, x->rank, tfr_dims(x), 0);
    tfr_tensor *last_positions = apply_scatter(scope, selected, zeros, positions, TFR_UPDATE_COPY);
    return tfr_equal(scope, apply_gather(scope, selected, last_positions), positions);
}

/* The gather comes first, so that the cotangent can then be updated in place. */
static void differentiate_scatter(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                                  tfr_tensor **gradients, tfr_update_mode mode) {
    bool accumulates = ((const tfr_multi_index_parameters *)context)->accumulates;
    selection selected = get_selection(context, pullback->inputs + FIRST_SCATTER_INDEX, false);
    tfr_tensor *cotangent = pullback->cotangents[0];
    if (pullback->is_wanted[UPDATES]) {
        gradients[UPDATES] = apply_gather(scope, &selected, cotangent);
        if (!accumulates && may_repeat_indices(&selected)) {
            tfr_tensor *is_last = find_last_updates(scope, &selected, pullback);
            gradients[UPDATES] = tfr_select_or_zero(scope, is_last, gradients[UPDATES]);
        }
    }
    if (!pullback->is_wanted[DATA]) {
        return;
    }
    gradients[DATA] = cotangent;
    if (!accumulates) {
        tfr_tensor *zeros = tfr_broadcast_zeros(scope, pullback->inputs[UPDATES]);
        gradients[DATA] = apply_scatter(scope, &selected, cotangent, zeros, mode);
    }
}

static void compute_scatter_vjp(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                                tfr_tensor **gradients) {
    differentiate_scatter(scope, context, pullback, gradients, TFR_UPDATE_COPY);
}

static void compute_scatter_vjp_in_place(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                                         tfr_tensor **gradients) {
    differentiate_scatter(scope, context, pullback, gradients, TFR_UPDATE_ASSIGN);
}

static const tfr_descriptor scatter_descriptor = {
    .name = "multi_scatter",
    .primitive = TFR_PRIMITIVE_MULTI_SCATTER,
    .shape_rule = infer_scatter_shape,
    .parameter_bytes = sizeof(tfr_multi_index_parameters),
    .write_key = write_key,
    .print = print_parameters,
    .vjp = compute_scatter_vjp,
    .overwriting_vjp = compute_scatter_vjp_in_place,
    .get_saved_tensors = save_indices,
    .dependency = TFR_DEPENDENCY_SELECT,
};

/* Appends the indices to the first `count` operands, and returns the new count. */
static size_t append_indices(const selection *selected, tfr_tensor **operands, size_t count) {
    for (size_t i = 0; i < selected->index_count; i++) {
        operands[count + i] = selected->indices[i];
    }
    return count + selected->index_count;
}

static tfr_tensor *apply_gather(tfr_scope *scope, const selection *selected, tfr_tensor *x) {
    if (!tfr_check_operand(scope, x)) {
        return NULL;
    }
    tfr_mark mark = tfr_get_mark(scope);
    /* For a conjugated view, only the gathered elements are conjugated, not all of x. */
    tfr_tensor *operands[FIRST_GATHER_INDEX + TC_MAX_RANK];
    operands[DATA] = x->is_conjugated ? tfr_conj(scope, x) : x;
    size_t count = append_indices(selected, operands, FIRST_GATHER_INDEX);
    tfr_tensor *result = tfr_apply(scope, &tfr_multi_gather_descriptor, &selected->parameters, count, operands);
    if (x->is_conjugated) {
        result = tfr_to_unconjugated(scope, tfr_conj(scope, result), x->dtype);
    }
    return tfr_unwind(scope, mark, result);
}

static tfr_tensor *apply_scatter(tfr_scope *scope, const selection *selected, tfr_tensor *x, tfr_tensor *updates,
                                 tfr_update_mode mode) {
    tfr_shape shape;
    if (!tfr_check_operands(scope, TFR_TENSORS(x, updates)) || !x || !updates ||
        infer_gathered_dims(selected, x, &shape, tfr_get_error_slot(scope)) != TC_OK) {
        return NULL;
    }
    tc_dtype dtype = tfr_common_dtype(TFR_TENSORS(x, updates));
    tfr_mark mark = tfr_get_mark(scope);
    tfr_tensor *operands[FIRST_SCATTER_INDEX + TC_MAX_RANK];
    operands[DATA] = tfr_to_unconjugated(scope, x, dtype);
    operands[UPDATES] = tfr_to_unconjugated(scope, tfr_separate_updates(scope, x, updates), dtype);
    if (operands[UPDATES] && !tfr_has_dims(operands[UPDATES], shape.rank, shape.dims)) {
        operands[UPDATES] = tfr_broadcast(scope, operands[UPDATES], shape.rank, shape.dims);
    }
    tfr_op op = {.descriptor = &scatter_descriptor,
                 .parameters = &selected->parameters,
                 .count = append_indices(selected, operands, FIRST_SCATTER_INDEX),
                 .operands = operands};
    return tfr_apply_update(scope, mark, &op, x, mode);
}

/* ---- Advanced indexing ---- */

/* Returns the mask of the axes from `first` on, below `end`. */
static uint64_t get_axis_range(size_t first, size_t end) {
    return first == end ? 0 : UINT64_MAX >> (TC_MAX_RANK - (end - first)) << first;
}

/* Checks the arguments of tfr_gather_nd, and describes them in *selected. `storage` receives the sorted indices. */
static bool select_axes(tfr_scope *scope, tfr_tensor *x, size_t count, tfr_tensor *const *indices,
                        const int64_t *axes, tfr_tensor **storage, selection *selected) {
    if (!tfr_check_operand(scope, x) || !x) {
        return false;
    }
    if (count > x->rank) {
        return TFR_FAIL(scope, TC_SHAPE, "count is %zu, but x has rank %zu", count, x->rank);
    }
    uint64_t indexed_axes;
    size_t axis_list[TC_MAX_RANK];
    if (!tfr_check_operands(scope, count, indices) ||
        !tfr_find_axes(scope, axes ? x->rank : count, axes ? count : SIZE_MAX, axes, &indexed_axes, axis_list)) {
        return false;
    }
    size_t index_rank = 0;
    for (size_t i = 0; i < count; i++) {
        if (!tfr_check_integer_dtype(scope, indices[i], "indices")) {
            return false;
        }
        storage[__builtin_popcountll(indexed_axes & get_axis_range(0, axis_list[i]))] = indices[i];
        index_rank = indices[i]->rank > index_rank ? indices[i]->rank : index_rank;
    }
    size_t rank = x->rank - count + index_rank;
    if (!tfr_check_result_rank(scope, rank)) {
        return false;
    }
    size_t first_axis = count > 0 ? (size_t)__builtin_ctzll(indexed_axes) : 0;
    size_t leading_rank = indexed_axes == get_axis_range(first_axis, first_axis + count) ? first_axis : 0;
    size_t index_end = leading_rank + index_rank;
    selected->index_count = count;
    selected->indices = storage;
    selected->parameters = (tfr_multi_index_parameters){.rank = rank,
                                                        .trailing_rank = rank - index_end,
                                                        .indexed_axes = indexed_axes,
                                                        .kept_axes = get_axis_range(0, leading_rank) |
                                                                     get_axis_range(index_end, rank)};
    return true;
}

tfr_tensor *tfr_gather_nd(tfr_scope *scope, tfr_tensor *x, size_t count, tfr_tensor *const *indices,
                          const int64_t *axes) {
    TFR_PREFIX_ERRORS(scope);
    tfr_tensor *storage[TC_MAX_RANK];
    selection selected;
    return select_axes(scope, x, count, indices, axes, storage, &selected) ? apply_gather(scope, &selected, x)
                                                                           : NULL;
}

static tfr_tensor *scatter_on_axes(tfr_scope *scope, tfr_tensor *x, size_t count, tfr_tensor *const *indices,
                                   const int64_t *axes, tfr_tensor *updates, bool accumulates,
                                   tfr_update_mode mode) {
    tfr_tensor *storage[TC_MAX_RANK];
    selection selected;
    if (!select_axes(scope, x, count, indices, axes, storage, &selected)) {
        return NULL;
    }
    selected.parameters.accumulates = accumulates;
    return apply_scatter(scope, &selected, x, updates, mode);
}

tfr_tensor *tfr_scatter_nd(tfr_scope *scope, tfr_tensor *x, size_t count, tfr_tensor *const *indices,
                           const int64_t *axes, tfr_tensor *updates) {
    TFR_PREFIX_ERRORS(scope);
    return scatter_on_axes(scope, x, count, indices, axes, updates, false, TFR_UPDATE_COPY);
}

tfr_tensor *tfr_scatter_add_nd(tfr_scope *scope, tfr_tensor *x, size_t count, tfr_tensor *const *indices,
                               const int64_t *axes, tfr_tensor *updates) {
    TFR_PREFIX_ERRORS(scope);
    return scatter_on_axes(scope, x, count, indices, axes, updates, true, TFR_UPDATE_COPY);
}

tc_status tfr_assign(tfr_scope *scope, tfr_tensor **x, size_t count, tfr_tensor *const *indices,
                     const int64_t *axes, tfr_tensor *updates) {
    TFR_PREFIX_ERRORS(scope);
    tfr_tensor *result =
        scatter_on_axes(scope, x ? *x : NULL, count, indices, axes, updates, false, TFR_UPDATE_ASSIGN);
    return tfr_finish_assignment(scope, x, result);
}

tc_status tfr_assign_add(tfr_scope *scope, tfr_tensor **x, size_t count, tfr_tensor *const *indices,
                         const int64_t *axes, tfr_tensor *updates) {
    TFR_PREFIX_ERRORS(scope);
    tfr_tensor *result =
        scatter_on_axes(scope, x ? *x : NULL, count, indices, axes, updates, true, TFR_UPDATE_ASSIGN);
    return tfr_finish_assignment(scope, x, result);
}

/* ---- Indexing along one axis ---- */

static bool select_along_axis(tfr_scope *scope, tfr_tensor *x, tfr_tensor *const *indices, int64_t axis,
                              selection *selected) {
    size_t indexed_axis;
    if (!tfr_check_operands(scope, TFR_TENSORS(x, *indices)) ||
        !tfr_check_integer_dtype(scope, *indices, "indices") ||
        !tfr_find_axis(scope, x->rank, axis, &indexed_axis)) {
        return false;
    }
    if ((*indices)->rank != x->rank) {
        return TFR_FAIL(scope, TC_SHAPE, "indices has rank %zu, but x has rank %zu", (*indices)->rank, x->rank);
    }
    uint64_t indexed_axes = tfr_get_axis_bit(indexed_axis);
    selected->index_count = 1;
    selected->indices = indices;
    selected->parameters = (tfr_multi_index_parameters){
        .rank = x->rank, .indexed_axes = indexed_axes, .kept_axes = get_axis_range(0, x->rank) & ~indexed_axes};
    return true;
}

tfr_tensor *tfr_take_along_axis(tfr_scope *scope, tfr_tensor *x, tfr_tensor *indices, int64_t axis) {
    TFR_PREFIX_ERRORS(scope);
    selection selected;
    return select_along_axis(scope, x, &indices, axis, &selected) ? apply_gather(scope, &selected, x) : NULL;
}

tfr_tensor *tfr_put_along_axis(tfr_scope *scope, tfr_tensor *x, tfr_tensor *indices, tfr_tensor *updates,
                               int64_t axis) {
    TFR_PREFIX_ERRORS(scope);
    selection selected;
    if (!select_along_axis(scope, x, &indices, axis, &selected)) {
        return NULL;
    }
    return apply_scatter(scope, &selected, x, updates, TFR_UPDATE_COPY);
}
