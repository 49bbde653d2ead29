/* The backward pass: visits the records of a tape in reverse order, and accumulates the cotangent of every slot. */
#include <math.h>
#include <stdlib.h>

#include "accuracy.h"
#include "tape.h"

typedef struct slot_state {
    const tfr_record *producer;
    tfr_tensor *support;
    tfr_dependency dependency; /* of the producer */
    bool needs_masking;
    bool needs_support; /* a rule between this slot and the variables can turn a zero cotangent into NaN */
} slot_state;

/* The values of the cotangents are the tape's gradients. */
typedef struct backward_pass {
    tfr_scope *scope;
    tfr_tape *tape;
    slot_state *slots;
    tfr_sparse_slot *sparse_slots;
    bool tracks_support;
} backward_pass;

/* ---- Accumulation ---- */

static tfr_cotangent get_cotangent(const backward_pass *pass, size_t slot) {
    return (tfr_cotangent){.value = pass->tape->gradients[slot],
                           .support = pass->slots[slot].support,
                           .needs_masking = pass->slots[slot].needs_masking};
}

static void set_cotangent(const backward_pass *pass, size_t slot, tfr_cotangent cotangent) {
    tfr_retain(cotangent.value);
    tfr_release(pass->tape->gradients[slot]);
    pass->tape->gradients[slot] = cotangent.value;
    slot_state *state = &pass->slots[slot];
    if (state->support != cotangent.support) {
        tfr_retain(cotangent.support);
        tfr_release(state->support);
        state->support = cotangent.support;
    }
    state->needs_masking = cotangent.needs_masking;
}

static void mask_term(tfr_scope *scope, tfr_cotangent *term) {
    if (term->needs_masking) {
        term->value = tfr_mask_cotangent(scope, term);
        term->needs_masking = false;
    }
}

static void accumulate_term(const backward_pass *pass, size_t slot, tfr_cotangent term) {
    tfr_scope *scope = pass->scope;
    tfr_cotangent sum = get_cotangent(pass, slot);
    if (!pass->slots[slot].needs_support || pass->slots[slot].producer->result_count == 0) {
        mask_term(scope, &term);
    }
    if (!pass->slots[slot].needs_support) {
        term.support = NULL;
    }
    if (sum.value && sum.support != term.support) {
        mask_term(scope, &sum);
        mask_term(scope, &term);
        term.support = sum.support && term.support ? tfr_or(scope, sum.support, term.support) : NULL;
    }
    if (sum.value) {
        term.value = tfr_add(scope, sum.value, term.value);
        term.needs_masking |= sum.needs_masking;
    }
    set_cotangent(pass, slot, term);
}

/* Undoes the broadcasting and the promotion of an input, and adds the term to the cotangent of its slot. */
static void accumulate_gradient(const backward_pass *pass, size_t slot, tfr_cotangent term, const tfr_tensor *input,
                                const char *name) {
    tfr_scope *scope = pass->scope;
    const tfr_tensor *gradient = term.value;
    if (!gradient) {
        tc_error_set(tfr_get_error_slot(scope), TC_UNSUPPORTED,
                     "the derivative rule of %s gives no gradient for an input", name);
        return;
    }
    uint64_t axes = 0;
    size_t added_rank = gradient->rank - input->rank;
    bool is_compatible = gradient->rank >= input->rank;
    for (size_t axis = 0; is_compatible && axis < gradient->rank; axis++) {
        int64_t extent = axis < added_rank ? 1 : tfr_dims(input)[axis - added_rank];
        axes |= (uint64_t)(axis < added_rank || extent != tfr_dims(gradient)[axis]) << axis;
        is_compatible = extent == 1 || extent == tfr_dims(gradient)[axis];
    }
    if (!is_compatible) {
        tc_error_set(tfr_get_error_slot(scope), TC_SHAPE,
                     "the derivative rule of %s gives a gradient of shape %s for an input of shape %s", name,
                     tfr_format_shape(gradient).text, tfr_format_shape(input).text);
        return;
    }
    if (tc_dtype_is_complex(gradient->dtype) && !tc_dtype_is_complex(input->dtype)) {
        term.value = tfr_real(scope, term.value);
    }
    if (axes) {
        mask_term(scope, &term);
        term.value = tfr_sum_like(scope, term.value, axes, input);
        bool keeps_support = term.support && pass->slots[slot].needs_support;
        term.support =
            keeps_support ? tfr_convert(scope, tfr_sum_like(scope, term.support, axes, input), TC_BOOL) : NULL;
    }
    term.value = tfr_ensure_dtype(scope, term.value, input->dtype);
    accumulate_term(pass, slot, term);
}

/* Moves the reference to a slot's cotangent, which may be NULL, to the scope. It can then be overwritten. */
static tfr_tensor *move_cotangent_to_scope(const backward_pass *pass, size_t slot) {
    tfr_tensor *value = pass->tape->gradients[slot];
    value = value ? tfr_keep(pass->scope, value) : NULL;
    set_cotangent(pass, slot, (tfr_cotangent){0});
    return value;
}

static void flush_sparse_terms(const backward_pass *pass, size_t slot) {
    if (!tfr_has_sparse_terms(pass->sparse_slots, slot)) {
        return;
    }
    bool needs_support = pass->tracks_support && pass->slots[slot].needs_support;
    tfr_tensor *initial = pass->tracks_support ? NULL : move_cotangent_to_scope(pass, slot);
    tfr_cotangent term = tfr_flush_sparse_terms(pass->scope, pass->sparse_slots, slot, initial, needs_support);
    if (term.value) {
        accumulate_term(pass, slot, term);
    }
}

/* ---- One record ---- */

static void apply_rule(const backward_pass *pass, const tfr_record *record) {
    enum { INLINE_CAPACITY = 4 };
    tfr_scope *scope = pass->scope;
    tfr_tensor *inline_gradients[INLINE_CAPACITY];
    tfr_tensor **gradients = inline_gradients;
    if (record->count > INLINE_CAPACITY) {
        gradients = tfr_allocate(scope, record->count, sizeof(tfr_tensor *));
    }
    if (!gradients) {
        return;
    }
    for (size_t i = 0; i < record->count; i++) {
        gradients[i] = NULL;
    }
    tfr_pullback pullback = {.count = record->count,
                             .inputs = record->inputs,
                             .outputs = record->outputs,
                             .cotangents = pass->tape->gradients + record->first_slot,
                             .is_wanted = record->needs_gradient};
    tfr_vjp_fn *rule = record->descriptor->vjp;
    tfr_tensor *moved_cotangent;
    if (record->descriptor->overwriting_vjp) {
        rule = record->descriptor->overwriting_vjp;
        moved_cotangent = move_cotangent_to_scope(pass, record->first_slot);
        pullback.cotangents = &moved_cotangent;
    }
    rule(scope, record->parameters, &pullback, gradients);
    for (size_t i = 0; i < record->count && scope->error.status == TC_OK; i++) {
        if (record->needs_gradient[i]) {
            accumulate_gradient(pass, record->slots[i], (tfr_cotangent){.value = gradients[i]}, record->inputs[i],
                                record->descriptor->name);
        }
    }
    if (gradients != inline_gradients) {
        free(gradients);
    }
}

static void apply_rule_with_support(const backward_pass *pass, const tfr_record *record) {
    tfr_scope *scope = pass->scope;
    tfr_cotangent *cotangents =
        tfr_allocate(scope, record->result_count + record->count, sizeof(tfr_cotangent) + sizeof(bool));
    if (!cotangents) {
        return;
    }
    tfr_cotangent *terms = cotangents + record->result_count;
    bool *needs_support = (bool *)(terms + record->count);
    for (size_t i = 0; i < record->result_count; i++) {
        cotangents[i] = get_cotangent(pass, record->first_slot + i);
    }
    for (size_t i = 0; i < record->count; i++) {
        needs_support[i] = record->needs_gradient[i] && pass->slots[record->slots[i]].needs_support;
    }
    tfr_apply_rule_with_support(scope, record, cotangents, needs_support, terms);
    for (size_t i = 0; i < record->count && scope->error.status == TC_OK; i++) {
        if (record->needs_gradient[i]) {
            accumulate_gradient(pass, record->slots[i], terms[i], record->inputs[i], record->descriptor->name);
        }
    }
    free(cotangents);
}

static bool is_map(const tfr_record *record, tfr_map map) {
    return tfr_has_descriptor(record, &tfr_map_descriptor) &&
           ((const tfr_map_parameters *)record->parameters)->map == map;
}

static bool is_norm(const tfr_record *record) {
    return tfr_has_descriptor(record, &tfr_reduce_descriptor) &&
           ((const tfr_reduce_parameters *)record->parameters)->reduction == TFR_REDUCE_NORM;
}

static void squared_abs_vjp(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                            tfr_tensor **gradients) {
    (void)context;
    tfr_tensor *doubled = tfr_add(scope, pullback->cotangents[0], pullback->cotangents[0]);
    gradients[0] = tfr_mul(scope, doubled, pullback->inputs[0]);
}

static void squared_norm_vjp(tfr_scope *scope, const void *context, const tfr_pullback *pullback,
                             tfr_tensor **gradients) {
    uint64_t axes = ((const tfr_reduce_parameters *)context)->axes;
    tfr_tensor *doubled = tfr_add(scope, pullback->cotangents[0], pullback->cotangents[0]);
    gradients[0] =
        tfr_mul(scope, tfr_expand_reduced(scope, doubled, axes, pullback->inputs[0]), pullback->inputs[0]);
}

/* The square of abs or norm is smooth at 0, but the chain rule through the kink would make its second derivative 0
 * there. For such a square, fills `merged` with one record for both operations and returns it. Otherwise returns
 * `record`. */
static const tfr_record *merge_squared_magnitude(const backward_pass *pass, const tfr_record *record,
                                                 tfr_record *merged) {
    static const tfr_descriptor squared_abs = {
        .name = "abs", .vjp = squared_abs_vjp, .dependency = TFR_DEPENDENCY_ELEMENTWISE_SCALE};
    static const tfr_descriptor squared_norm = {
        .name = "norm", .vjp = squared_norm_vjp, .dependency = TFR_DEPENDENCY_REDUCE_SCALE};
    if (!is_map(record, TFR_MAP_MUL) || record->slots[0] != record->slots[1]) {
        return record;
    }
    const tfr_record *magnitude = pass->slots[record->slots[0]].producer;
    if (!is_map(magnitude, TFR_MAP_ABS) && !is_norm(magnitude)) {
        return record;
    }
    *merged = *magnitude;
    merged->descriptor = is_norm(magnitude) ? &squared_norm : &squared_abs;
    merged->first_slot = record->first_slot;
    return merged;
}

static void propagate_cotangents(const backward_pass *pass, const tfr_record *record) {
    if (!record->descriptor->vjp) {
        tc_error_set(tfr_get_error_slot(pass->scope), TC_UNSUPPORTED,
                     "the operation %s has no derivative rule; pass its operands through tfr_stop_gradient",
                     record->descriptor->name);
        return;
    }
    tfr_cotangent first = get_cotangent(pass, record->first_slot);
    size_t root = pass->sparse_slots ? tfr_find_sparse_root(pass->sparse_slots, record, first.value) : TFR_NO_SLOT;
    if (root != TFR_NO_SLOT) {
        if (tfr_queue_sparse_term(pass->scope, pass->sparse_slots, record, &first)) {
            flush_sparse_terms(pass, root);
        }
    } else if (pass->tracks_support) {
        apply_rule_with_support(pass, record);
    } else {
        apply_rule(pass, record);
    }
}

static size_t get_end_slot(const tfr_record *record) {
    return record->first_slot + (record->descriptor ? record->result_count : 1);
}

static void visit_record(const backward_pass *pass, const tfr_record *record) {
    tfr_mark mark = tfr_get_mark(pass->scope);
    bool has_cotangent = false;
    for (size_t slot = record->first_slot; slot < get_end_slot(record); slot++) {
        if (pass->sparse_slots) {
            flush_sparse_terms(pass, slot);
            tfr_retire_sparse_slot(pass->sparse_slots, slot);
            tfr_unwind(pass->scope, mark, NULL); /* so that the slot has the only reference to its cotangent */
        }
        has_cotangent |= pass->tape->gradients[slot] != NULL;
    }
    if (has_cotangent && pass->slots[record->first_slot].dependency != TFR_DEPENDENCY_NONE &&
        pass->scope->error.status == TC_OK) {
        tfr_record merged;
        propagate_cotangents(pass, merge_squared_magnitude(pass, record, &merged));
    }
    for (size_t i = 0; i < record->result_count; i++) {
        set_cotangent(pass, record->first_slot + i, (tfr_cotangent){0});
    }
    tfr_unwind(pass->scope, mark, NULL);
}

/* ---- The whole tape ---- */

/* Initializes the slots. Returns whether a structural zero can reach a rule that could turn it into NaN. */
static bool analyze_tape(const backward_pass *pass, bool variables_need_support) {
    const tfr_tape *tape = pass->tape;
    for (const tfr_record *record = tape->last; record; record = record->previous) {
        tfr_dependency dependency = record->descriptor ? tfr_get_dependency(record) : TFR_DEPENDENCY_NONE;
        for (size_t slot = record->first_slot; slot < get_end_slot(record); slot++) {
            pass->slots[slot] = (slot_state){.producer = record, .dependency = dependency};
        }
    }
    bool has_structural_zeros = false;
    for (size_t slot = 0; slot < tape->slot_count; slot++) {
        slot_state *state = &pass->slots[slot];
        const tfr_record *record = state->producer;
        if (slot != record->first_slot) {
            state->needs_support = pass->slots[record->first_slot].needs_support;
            continue;
        }
        if (state->dependency == TFR_DEPENDENCY_NONE) {
            state->needs_support = variables_need_support && !record->descriptor;
            continue;
        }
        bool input_needs_support = state->dependency == TFR_DEPENDENCY_CHECKPOINT;
        for (size_t i = 0; i < record->count; i++) {
            input_needs_support |= record->needs_gradient[i] && pass->slots[record->slots[i]].needs_support;
        }
        state->needs_support = input_needs_support || tfr_scales_cotangent(state->dependency);
        has_structural_zeros |= input_needs_support && tfr_creates_structural_zeros(record, state->dependency);
    }
    return has_structural_zeros;
}

typedef struct seed_list {
    size_t count;
    tfr_tensor *const *results;
    tfr_tensor *const *cotangents;
    tfr_tensor *const *supports; /* may be NULL */
} seed_list;

static void seed_result(const backward_pass *pass, const tfr_tensor *result, tfr_cotangent cotangent) {
    if (!tfr_has_dims(cotangent.value, result->rank, tfr_dims(result))) {
        tc_error_set(tfr_get_error_slot(pass->scope), TC_SHAPE,
                     "the result has shape %s, but its cotangent has shape %s", tfr_format_shape(result).text,
                     tfr_format_shape(cotangent.value).text);
        return;
    }
    const tfr_tensor *wrapper = tfr_find_wrapper(pass->tape, result);
    if (!wrapper) {
        return;
    }
    const tfr_tensor *cotangent_wrapper = tfr_find_wrapper(pass->tape, cotangent.value);
    if (cotangent_wrapper) {
        cotangent.value = cotangent_wrapper->inner;
    }
    if (!result->device && !cotangent.value->is_literal) {
        cotangent.value = tfr_upload(pass->scope, cotangent.value);
    }
    accumulate_gradient(pass, wrapper->tag_index, cotangent, result, "a result");
}

/* Computes the gradients of the tape from scratch. */
static void sweep_tape(backward_pass *pass, const seed_list *seeds) {
    tfr_scope *scope = pass->scope;
    tfr_tape *tape = pass->tape;
    if (!tfr_plan_sparse_slots(scope, tape, &pass->sparse_slots)) {
        return;
    }
    for (size_t i = 0; i < seeds->count && scope->error.status == TC_OK; i++) {
        if (seeds->cotangents[i]) {
            tfr_tensor *support = seeds->supports ? seeds->supports[i] : NULL;
            seed_result(pass, seeds->results[i],
                        (tfr_cotangent){.value = seeds->cotangents[i], .support = support});
        }
    }
    for (const tfr_record *record = tape->last; record && scope->error.status == TC_OK; record = record->previous) {
        visit_record(pass, record);
    }
    tfr_free_sparse_slots(pass->sparse_slots, tape->slot_count);
}

static void clear_cotangents(const backward_pass *pass) {
    for (size_t slot = 0; slot < pass->tape->slot_count; slot++) {
        set_cotangent(pass, slot, (tfr_cotangent){0});
    }
}

/* Returns true if a gradient contains NaN. Infinities of both signs give a harmless false positive. */
static bool may_contain_nan(const backward_pass *pass) {
    for (size_t slot = 0; slot < pass->tape->slot_count; slot++) {
        tfr_tensor *gradient = pass->tape->gradients[slot];
        if (!gradient) {
            continue;
        }
        const tfr_tensor *sum = tfr_sum(pass->scope, gradient, TFR_ALL_AXES);
        tc_scalar value = sum ? tc_scalar_load(sum->dtype, sum->buffer.data) : (tc_scalar){0};
        if (isnan(value.re) || isnan(value.im)) {
            return true;
        }
    }
    return false;
}

/* Supports only change gradients that would be NaN without them, or whose rule asks for them. So a pass whose
 * values are known, and that is not differentiated again, first runs without that cost. */
static void sweep_tape_with_structural_zeros(backward_pass *pass, const seed_list *seeds) {
    tfr_scope *scope = pass->scope;
    if (!scope->device && !tfr_get_tape(scope) && !pass->tracks_support) {
        bool enclosing_pass_omits_supports = scope->omits_supports;
        scope->omits_supports = true;
        sweep_tape(pass, seeds);
        scope->omits_supports = enclosing_pass_omits_supports;
        tc_status status = scope->error.status;
        bool needs_support = status == TC_OK ? may_contain_nan(pass) : status == TC_NUMERIC;
        if (!needs_support) {
            return;
        }
        tfr_error_clear(scope);
        clear_cotangents(pass);
    }
    pass->tracks_support = true;
    sweep_tape(pass, seeds);
}

/* Gives the supports of the variables to `owner`. A variable without a gradient has an empty support. */
static void export_supports(const backward_pass *pass, tfr_scope *owner, const tfr_boundary_supports *boundary) {
    size_t variable = 0;
    for (size_t slot = 0; slot < pass->tape->slot_count && variable < boundary->variable_count; slot++) {
        if (!pass->slots[slot].producer->descriptor) {
            tfr_cotangent sum = get_cotangent(pass, slot);
            tfr_tensor *support =
                sum.value ? sum.support : tfr_create_uniform(pass->scope, TC_BOOL, 0, NULL, false);
            boundary->of_variables[variable++] = tfr_keep(owner, support);
        }
    }
}

typedef struct sweep_context {
    backward_pass *pass;
    const seed_list *seeds;
    bool has_structural_zeros;
} sweep_context;

/* The `run` of a tfr_backward_pass whose variables are indexed by slot. */
static bool run_sweep(tfr_scope *scope, void *context, tfr_tensor **gradients) {
    const sweep_context *sweep = context;
    clear_cotangents(sweep->pass);
    if (sweep->has_structural_zeros) {
        sweep_tape_with_structural_zeros(sweep->pass, sweep->seeds);
    } else {
        sweep_tape(sweep->pass, sweep->seeds);
    }
    for (size_t slot = 0; slot < sweep->pass->tape->slot_count; slot++) {
        tfr_tensor *gradient = sweep->pass->tape->gradients[slot];
        gradients[slot] = gradient ? tfr_keep(scope, gradient) : NULL;
    }
    return scope->error.status == TC_OK;
}

static void sweep_with_accuracy_check(sweep_context *sweep) {
    const backward_pass *pass = sweep->pass;
    size_t slot_count = pass->tape->slot_count;
    tfr_tensor **variables = tfr_allocate(pass->scope, 2 * slot_count, sizeof(tfr_tensor *));
    if (!variables) {
        return;
    }
    tfr_tensor **gradients = variables + slot_count;
    for (size_t slot = 0; slot < slot_count; slot++) {
        const tfr_record *producer = pass->slots[slot].producer;
        variables[slot] = producer->descriptor ? NULL : producer->inputs[0];
    }
    tfr_backward_pass checked = {
        .run = run_sweep, .context = sweep, .variable_count = slot_count, .variables = variables};
    bool ok = tfr_run_checked_pass(pass->scope, &checked, gradients);
    for (size_t slot = 0; ok && slot < slot_count; slot++) {
        if (variables[slot]) {
            set_cotangent(pass, slot, (tfr_cotangent){.value = gradients[slot]});
        }
    }
    free(variables);
}

/* The pass has its own scope, so that the rules can test for their own errors. */
bool tfr_run_backward_pass(tfr_scope *scope, size_t count, tfr_tensor *const *results,
                           tfr_tensor *const *cotangents, const tfr_boundary_supports *boundary) {
    tfr_tape *tape = tfr_get_tape(scope);
    tfr_clear_gradients(tape);
    backward_pass pass = {.scope = tfr_scope_nest(scope), .tape = tape, .tracks_support = boundary != NULL};
    if (!pass.scope) {
        return false;
    }
    pass.scope->interceptor = tape->interceptor.below;
    tape->gradients = tfr_allocate(pass.scope, tape->slot_count, sizeof(tfr_tensor *) + sizeof(slot_state));
    if (!tape->gradients) {
        tfr_scope_close(pass.scope);
        return false;
    }
    pass.slots = (slot_state *)(tape->gradients + tape->slot_count);
    while (tape->gradient_count < tape->slot_count) {
        tape->gradients[tape->gradient_count++] = NULL;
    }

    seed_list seeds = {.count = count, .results = results, .cotangents = cotangents};
    bool has_structural_zeros = analyze_tape(&pass, boundary != NULL);
    if (boundary) {
        seeds.supports = boundary->of_results;
        sweep_tape(&pass, &seeds);
        export_supports(&pass, scope, boundary);
    } else {
        sweep_context sweep = {.pass = &pass, .seeds = &seeds, .has_structural_zeros = has_structural_zeros};
        sweep_with_accuracy_check(&sweep);
    }

    for (size_t slot = 0; pass.tracks_support && slot < tape->slot_count; slot++) {
        tfr_release(pass.slots[slot].support);
    }
    bool ok = pass.scope->error.status == TC_OK;
    tfr_scope_close(pass.scope);
    if (!ok) {
        tfr_clear_gradients(tape);
    }
    return ok;
}

bool tfr_backpropagate(tfr_scope *scope, size_t count, tfr_tensor *const *results, tfr_tensor *const *cotangents) {
    return tfr_run_backward_pass(scope, count, results, cotangents, NULL);
}
