/* An update reuses the memory of an operand that nothing else refers to, eagerly and in compiled programs. The
 * tests count the bytes of the results that the engine has to write in full. */
#include <tenferro/engine.h>

#include "compare.h"

enum { LENGTH = 1000, STEP_COUNT = 20, TENSOR_BYTES = LENGTH * sizeof(double) };

/* ---- Counting ---- */

static const tfr_engine_ops *original_ops;
static tfr_engine_ops counting_ops;
static size_t written_bytes;

static tc_status count_and_execute(tfr_engine *engine, const tfr_call *call, tfr_buffer *results, tc_error *error) {
    if (call->count == 0 || !tfr_is_in_place(call)) {
        written_bytes += (size_t)tc_layout_count(&call->results[0].layout) * tc_dtype_size(call->results[0].dtype);
    }
    return original_ops->execute(engine, call, results, error);
}

/* A replayed program would not pass through `execute`. */
static void start_counting(void) {
    original_ops = test_engine->ops;
    counting_ops = *original_ops;
    counting_ops.execute = count_and_execute;
    counting_ops.run_program = NULL;
    test_engine->ops = &counting_ops;
    written_bytes = 0;
}

/* Returns how many times a tensor of LENGTH elements has been written. */
static size_t stop_counting(void) {
    test_engine->ops = original_ops;
    return written_bytes / TENSOR_BYTES;
}

/* ---- Loops ---- */

typedef enum update_kind { UPDATE_SET, UPDATE_ADD, UPDATE_BLOCK, UPDATE_KIND_COUNT } update_kind;

static tfr_tensor *create_range(tfr_scope *scope) { return tfr_arange(scope, TC_F64, 0, LENGTH, 1); }

/* Applies x[index] = value, or +=. */
static tc_status update_element(tfr_scope *scope, update_kind kind, tfr_tensor **x, int64_t index,
                                tfr_tensor *value) {
    tfr_tensor *indices = tfr_expand_dims(scope, tfr_scalar_int(scope, index), TFR_AXES(0));
    if (kind == UPDATE_BLOCK) {
        return tfr_assign_block(scope, x, indices, tfr_reshape(scope, value, TFR_DIMS(1)));
    }
    return (kind == UPDATE_ADD ? tfr_assign_add : tfr_assign)(scope, x, 1, &indices, NULL, value);
}

/* Applies x[i] = x[i - 1] + 2, or +=, for i from 1 to STEP_COUNT. */
static void run_recurrence(tfr_scope *scope, update_kind kind, tfr_tensor **x) {
    for (int64_t i = 1; i <= STEP_COUNT; i++) {
        tfr_tensor *previous = tfr_select(scope, *x, 0, i - 1);
        tfr_tensor *value = tfr_add(scope, previous, tfr_scalar(scope, 2));
        tfr_drop(scope, previous);
        ck_assert_msg(update_element(scope, kind, x, i, value) == TC_OK, "%s", tfr_error_message(scope));
    }
}

/* Expects the result of run_recurrence on the range. */
static void expect_recurrence(update_kind kind, tfr_tensor *actual) {
    double expected[LENGTH] = {0};
    for (int i = 1; i < LENGTH; i++) {
        expected[i] = i;
        if (i <= STEP_COUNT) {
            expected[i] = expected[i - 1] + 2 + (kind == UPDATE_ADD ? i : 0);
        }
    }
    expect_identical(test_scope, "x", actual, tfr_from_host(test_scope, TC_F64, TFR_DIMS(LENGTH), expected));
}

START_TEST(a_loop_of_assignments_copies_nothing) {
    tfr_tensor *x = create_range(test_scope);
    start_counting();
    run_recurrence(test_scope, (update_kind)_i, &x);
    ck_assert_uint_eq(stop_counting(), 0);
    expect_recurrence((update_kind)_i, x);
}
END_TEST

START_TEST(the_only_view_of_a_tensor_is_updated_in_place) {
    tfr_tensor *base = tfr_arange(test_scope, TC_F64, LENGTH - 1, -1, -1);
    tfr_tensor *x = tfr_reverse(test_scope, base, TFR_ALL_AXES);
    tfr_drop(test_scope, base);
    start_counting();
    run_recurrence(test_scope, (update_kind)_i, &x);
    ck_assert_uint_eq(stop_counting(), 0);
    expect_recurrence((update_kind)_i, x);
}
END_TEST

/* ---- Other holders ---- */

typedef enum holder { HOLDER_RETAIN, HOLDER_VIEW, HOLDER_BASE, HOLDER_OUTER_SCOPE, HOLDER_COUNT } holder;

START_TEST(another_holder_sees_no_change_and_costs_one_copy) {
    tfr_scope *scope = tfr_scope_nest(test_scope);
    tfr_tensor *x = create_range(_i == HOLDER_OUTER_SCOPE ? test_scope : scope);
    tfr_tensor *held = x;
    if (_i == HOLDER_RETAIN) {
        tfr_retain(x);
    } else if (_i == HOLDER_VIEW) {
        held = tfr_slice(test_scope, x, 0, 0, TFR_END, 1);
    } else if (_i == HOLDER_BASE) {
        x = tfr_slice(scope, held, 0, 0, TFR_END, 1);
    }
    start_counting();
    run_recurrence(scope, UPDATE_SET, &x);
    ck_assert_uint_eq(stop_counting(), 1);
    expect_recurrence(UPDATE_SET, x);
    expect_identical(test_scope, "the held tensor", held, create_range(test_scope));
    tfr_release(_i == HOLDER_RETAIN ? held : NULL);
    tfr_scope_close(scope);
}
END_TEST

START_TEST(borrowed_memory_is_never_written) {
    double memory[] = {1, 2, 3};
    tc_view view = {.data = memory, .dtype = TC_F64, .layout = {TFR_DIMS(3), NULL}};
    tfr_tensor *borrowed = tfr_borrow(test_scope, &view, NULL, NULL);
    tfr_tensor *x = tfr_upload(test_scope, borrowed);
    tfr_drop(test_scope, borrowed);
    ck_assert_int_eq(update_element(test_scope, (update_kind)_i, &x, 1, tfr_scalar(test_scope, 7)), TC_OK);
    ck_assert_double_eq(memory[1], 2);
}
END_TEST

START_TEST(a_broadcast_is_not_updated_in_place) {
    tfr_scope *s = test_scope;
    tfr_tensor *element = tfr_zeros(s, TC_F64, TFR_DIMS(1));
    tfr_tensor *x = tfr_broadcast(s, element, TFR_DIMS(2));
    tfr_drop(s, element);
    ck_assert_int_eq(update_element(s, UPDATE_SET, &x, 1, tfr_scalar(s, 1)), TC_OK);
    expect_identical(s, "x", x, tfr_arange(s, TC_F64, 0, 2, 1));
}
END_TEST

START_TEST(a_tensor_can_be_its_own_indices_and_updates) {
    tfr_scope *s = test_scope;
    tfr_tensor *x = tfr_arange(s, TC_I64, LENGTH - 1, -1, -1);
    ck_assert_int_eq(tfr_assign(s, &x, 1, &x, NULL, x), TC_OK);
    expect_identical(s, "x", x, tfr_arange(s, TC_I64, 0, LENGTH, 1));
}
END_TEST

START_TEST(a_tape_keeps_the_values_that_it_has_saved) {
    tfr_scope *tape = tfr_scope_tape(test_scope);
    tfr_tensor *x = create_range(tape);
    tfr_tensor *weights = tfr_watch(tape, tfr_ones_like(tape, x));
    tfr_tensor *products = tfr_mul(tape, weights, x);
    ck_assert_int_eq(update_element(tape, UPDATE_SET, &x, 1, tfr_scalar(tape, 7)), TC_OK);
    ck_assert_int_eq(update_element(tape, UPDATE_SET, &x, 2, tfr_select(tape, weights, 0, 0)), TC_OK);
    ck_assert_int_eq(tfr_backward(tape, tfr_sum(tape, tfr_add(tape, products, x), TFR_ALL_AXES), NULL), TC_OK);
    tfr_tensor *expected = tfr_maximum(test_scope, create_range(test_scope), tfr_scalar(test_scope, 1));
    expect_identical(tape, "the gradient", tfr_gradient(tape, weights), expected);
    tfr_scope_close(tape);
}
END_TEST

/* Applies x[i] = x[i - 1] * w, or +=, for i from 1 to `step_count`, and returns the sum of x. */
static tfr_tensor *sum_geometric_recurrence(tfr_scope *scope, update_kind kind, tfr_tensor *w, int64_t step_count) {
    tfr_tensor *x = tfr_full(scope, TC_F64, TFR_DIMS(LENGTH), tfr_scalar(scope, 1));
    for (int64_t i = 1; i <= step_count; i++) {
        tfr_tensor *previous = tfr_select(scope, x, 0, i - 1);
        tfr_tensor *value = tfr_mul(scope, previous, w);
        tfr_drop(scope, previous);
        ck_assert_msg(update_element(scope, kind, &x, i, value) == TC_OK, "%s", tfr_error_message(scope));
    }
    return tfr_sum(scope, x, TFR_ALL_AXES);
}

/* Returns a derivative of that sum at w = 2. `order` is 1 or 2. */
static double differentiate_recurrence(update_kind kind, int order, int step_count) {
    double x[] = {1, 0, 0}; /* an element, and its derivatives */
    double sum = 0;
    for (int i = 1; i <= step_count; i++) {
        x[2] = 2 * x[2] + 2 * x[1];
        x[1] = 2 * x[1] + x[0];
        x[0] = 2 * x[0] + (kind == UPDATE_ADD);
        sum += x[order];
    }
    return sum;
}

static void expect_number(tfr_scope *scope, tfr_tensor *x, double expected) {
    double actual;
    ck_assert_msg(tfr_read_f64(scope, x, &actual) == TC_OK, "%s", tfr_error_message(scope));
    ck_assert_double_eq(actual, expected);
}

/* On a device the backward pass tracks structural zeros, and copies. */
START_TEST(a_taped_loop_copies_a_constant_number_of_times) {
    enum { MAX_COPY_COUNT = 8 };
    tfr_scope *tape = tfr_scope_tape(test_scope);
    tfr_tensor *w = tfr_watch(tape, tfr_full(tape, TC_F64, 0, NULL, tfr_scalar(test_scope, 2)));
    start_counting();
    tfr_tensor *sum = sum_geometric_recurrence(tape, (update_kind)_i, w, STEP_COUNT);
    ck_assert_uint_le(stop_counting(), 2);
    start_counting();
    ck_assert_int_eq(tfr_backward(tape, sum, NULL), TC_OK);
    size_t copy_count = stop_counting();
    if (!test_engine->device) {
        ck_assert_uint_le(copy_count, MAX_COPY_COUNT);
    }
    expect_number(tape, tfr_gradient(tape, w), differentiate_recurrence((update_kind)_i, 1, STEP_COUNT));
    ck_assert_int_eq(tfr_backward(tape, sum, NULL), TC_OK);
    expect_number(tape, tfr_gradient(tape, w), differentiate_recurrence((update_kind)_i, 1, STEP_COUNT));
    tfr_scope_close(tape);
}
END_TEST

START_TEST(a_loop_of_assignments_has_a_second_derivative) {
    tfr_scope *outer = tfr_scope_tape(test_scope);
    tfr_tensor *outer_w = tfr_watch(outer, tfr_full(outer, TC_F64, 0, NULL, tfr_scalar(test_scope, 2)));
    tfr_scope *inner = tfr_scope_tape(outer);
    tfr_tensor *w = tfr_watch(inner, outer_w);
    ck_assert_int_eq(tfr_backward(inner, sum_geometric_recurrence(inner, (update_kind)_i, w, STEP_COUNT), NULL),
                     TC_OK);
    tfr_tensor *gradient = tfr_keep(outer, tfr_gradient(inner, w));
    tfr_scope_close(inner);
    ck_assert_int_eq(tfr_backward(outer, gradient, NULL), TC_OK);
    expect_number(outer, tfr_gradient(outer, outer_w), differentiate_recurrence((update_kind)_i, 2, STEP_COUNT));
    tfr_scope_close(outer);
}
END_TEST

START_TEST(the_backward_pass_keeps_the_cotangent_of_the_caller) {
    tfr_scope *tape = tfr_scope_tape(test_scope);
    tfr_tensor *variable = tfr_watch(tape, create_range(tape));
    tfr_tensor *x = tfr_keep(tape, variable);
    run_recurrence(tape, (update_kind)_i, &x);
    tfr_tensor *cotangent = create_range(tape);
    ck_assert_int_eq(tfr_backward(tape, x, cotangent), TC_OK);
    expect_identical(test_scope, "the cotangent", cotangent, create_range(test_scope));
    expect_identical(test_scope, "the variable", tfr_stop_gradient(tape, variable), cotangent);
    expect_number(tape, tfr_select(tape, tfr_gradient(tape, variable), 0, 0), STEP_COUNT * (STEP_COUNT + 1) / 2.0);
    tfr_scope_close(tape);
}
END_TEST

/* A device reports the error later, when the assignment has succeeded. */
START_TEST(a_failed_assignment_changes_nothing) {
    tfr_scope *s = test_scope;
    tfr_tensor *x = create_range(s);
    tfr_tensor *indices = tfr_arange(s, TC_I64, 0, 2 * LENGTH, 1);
    tfr_tensor *updates = test_engine->device ? x : tfr_scalar(s, -1);
    ck_assert_int_eq(tfr_assign(s, &x, 1, &indices, NULL, updates), TC_SHAPE);
    tfr_error_clear(s);
    ck_assert_int_eq(tfr_assign(s, NULL, 1, &indices, NULL, updates), TC_INVALID);
    tfr_error_clear(s);
    expect_identical(s, "x", x, create_range(s));
}
END_TEST

/* ---- Compiled programs ---- */

static void call_recurrence(tfr_scope *scope, void *context, tfr_tensor *const *inputs, tfr_tensor **outputs) {
    outputs[0] = tfr_keep(scope, inputs[0]);
    run_recurrence(scope, *(const update_kind *)context, &outputs[0]);
}

static void call_sum_of_recurrence(tfr_scope *scope, void *context, tfr_tensor *const *inputs,
                                   tfr_tensor **outputs) {
    call_recurrence(scope, context, inputs, outputs);
    outputs[0] = tfr_sum(scope, outputs[0], TFR_ALL_AXES);
}

START_TEST(a_compiled_loop_copies_its_input_once) {
    update_kind kind = (update_kind)_i;
    tfr_function function = {.call = call_recurrence, .context = &kind, .input_count = 1, .output_count = 1};
    tfr_tensor *x = create_range(test_scope);
    tfr_tensor *result;
    start_counting();
    ck_assert_int_eq(run_in_mode(test_scope, MODE_COMPILED, &function, &x, &result), TC_OK);
    ck_assert_uint_eq(stop_counting(), 1);
    expect_recurrence(kind, result);

    tfr_tensor *expected_sum = tfr_sum(test_scope, result, TFR_ALL_AXES);
    function.call = call_sum_of_recurrence;
    start_counting();
    ck_assert_int_eq(run_in_mode(test_scope, MODE_COMPILED, &function, &x, &result), TC_OK);
    ck_assert_uint_eq(stop_counting(), 1);
    expect_identical(test_scope, "the sum", result, expected_sum);
    expect_identical(test_scope, "the input", x, create_range(test_scope));
}
END_TEST

/* Each version of x is read after it has been updated: as an output, by a later node, or as the updates. */
static void call_shared_versions(tfr_scope *scope, void *context, tfr_tensor *const *inputs, tfr_tensor **outputs) {
    (void)context;
    tfr_tensor *indices = tfr_arange(scope, TC_I64, LENGTH - 1, -1, -1);
    tfr_tensor *index = tfr_scalar_int(scope, 3);
    tfr_tensor *first = tfr_neg(scope, inputs[0]);
    tfr_tensor *second = tfr_scatter_add(scope, first, index, tfr_scalar(scope, 1), 0);
    tfr_tensor *third = tfr_scatter_add(scope, second, index, tfr_select(scope, second, 0, -1), 0);
    tfr_tensor *fourth = tfr_scatter_nd(scope, third, 1, &indices, NULL, third);
    tfr_tensor *fifth = tfr_scatter_add(scope, fourth, index, tfr_scalar(scope, 1), 0);
    outputs[0] = first;
    outputs[1] = tfr_sub(scope, tfr_neg(scope, fourth), fifth);
}

START_TEST(a_compiled_program_keeps_the_values_that_it_reads_later) {
    tfr_tensor *x = create_range(test_scope);
    tfr_function function = {.call = call_shared_versions, .input_count = 1, .output_count = 2};
    expect_modes_agree(test_scope, "shared versions", &function, &x);
}
END_TEST

void add_assignment_tests(TCase *tcase) {
    tcase_add_loop_test(tcase, a_loop_of_assignments_copies_nothing, 0, UPDATE_KIND_COUNT);
    tcase_add_loop_test(tcase, the_only_view_of_a_tensor_is_updated_in_place, 0, UPDATE_KIND_COUNT);
    tcase_add_loop_test(tcase, another_holder_sees_no_change_and_costs_one_copy, 0, HOLDER_COUNT);
    tcase_add_loop_test(tcase, borrowed_memory_is_never_written, 0, UPDATE_KIND_COUNT);
    tcase_add_test(tcase, a_broadcast_is_not_updated_in_place);
    tcase_add_test(tcase, a_tensor_can_be_its_own_indices_and_updates);
    tcase_add_test(tcase, a_tape_keeps_the_values_that_it_has_saved);
    tcase_add_loop_test(tcase, a_taped_loop_copies_a_constant_number_of_times, 0, UPDATE_KIND_COUNT);
    tcase_add_loop_test(tcase, a_loop_of_assignments_has_a_second_derivative, 0, UPDATE_KIND_COUNT);
    tcase_add_loop_test(tcase, the_backward_pass_keeps_the_cotangent_of_the_caller, 0, UPDATE_KIND_COUNT);
    tcase_add_test(tcase, a_failed_assignment_changes_nothing);
    tcase_add_loop_test(tcase, a_compiled_loop_copies_its_input_once, 0, UPDATE_KIND_COUNT);
    tcase_add_test(tcase, a_compiled_program_keeps_the_values_that_it_reads_later);
}
