/* The table of operations that select or update elements by their indices. */
#include "operation.h"

#include <tenferro/library.h>

#include "module.h"

static bool check_count(tfr_scope *scope, const char *name, size_t count, size_t expected_count) {
    if (count != expected_count) {
        tc_error error;
        tc_error_set(&error, TC_INVALID, "%s has %zu items, but needs %zu", name, count, expected_count);
        tfr_set_error(scope, &error);
    }
    return count == expected_count;
}

static tfr_tensor *select_index(tfr_scope *scope, const tfp_argument *arguments) {
    return tfr_select(scope, arguments[0].tensor, arguments[1].integer, arguments[2].integer);
}

static tfr_tensor *slice_axis(tfr_scope *scope, const tfp_argument *arguments) {
    return tfr_slice(scope, arguments[0].tensor, arguments[1].integer, arguments[2].integer, arguments[3].integer,
                     arguments[4].integer);
}

/* The arguments of the next three begin with x, the index arrays and their axes. */
static tfr_tensor *gather_elements(tfr_scope *scope, const tfp_argument *arguments) {
    if (!check_count(scope, "axes", arguments[2].count, arguments[1].count)) {
        return NULL;
    }
    return tfr_gather_nd(scope, arguments[0].tensor, arguments[1].count, arguments[1].tensors,
                         arguments[2].integers);
}

static tfr_tensor *scatter_elements(tfr_scope *scope, const tfp_argument *arguments) {
    if (!check_count(scope, "axes", arguments[2].count, arguments[1].count)) {
        return NULL;
    }
    return tfr_scatter_nd(scope, arguments[0].tensor, arguments[1].count, arguments[1].tensors,
                          arguments[2].integers, arguments[3].tensor);
}

static tfr_tensor *add_to_elements(tfr_scope *scope, const tfp_argument *arguments) {
    if (!check_count(scope, "axes", arguments[2].count, arguments[1].count)) {
        return NULL;
    }
    return tfr_scatter_add_nd(scope, arguments[0].tensor, arguments[1].count, arguments[1].tensors,
                              arguments[2].integers, arguments[3].tensor);
}

static tfr_tensor *gather_on_axis(tfr_scope *scope, const tfp_argument *arguments) {
    return tfr_gather(scope, arguments[0].tensor, arguments[1].tensor, arguments[2].integer);
}

static tfr_tensor *gather_along_axis(tfr_scope *scope, const tfp_argument *arguments) {
    return tfr_take_along_axis(scope, arguments[0].tensor, arguments[1].tensor, arguments[2].integer);
}

static tfr_tensor *scatter_along_axis(tfr_scope *scope, const tfp_argument *arguments) {
    return tfr_put_along_axis(scope, arguments[0].tensor, arguments[1].tensor, arguments[2].tensor,
                              arguments[3].integer);
}

static tfr_tensor *slice_dynamically(tfr_scope *scope, const tfp_argument *arguments) {
    return tfr_dynamic_slice(scope, arguments[0].tensor, arguments[1].tensor, arguments[2].count,
                             arguments[2].integers);
}

static const tfp_operation operations[] = {
    {"select", .general = select_index, .format = "txi", .cost = TFP_COST_CONSTANT,
     .error_domain = TFP_INDEX_ERRORS},
    {"slice_axis", .general = slice_axis, .format = "txiii", .cost = TFP_COST_CONSTANT},
    {"gather", .general = gather_elements, .format = "tTn", .error_domain = TFP_INDEX_ERRORS},
    {"scatter", .general = scatter_elements, .format = "tTnt", .error_domain = TFP_INDEX_ERRORS},
    {"scatter_add", .general = add_to_elements, .format = "tTnt", .error_domain = TFP_INDEX_ERRORS},
    {"take", .general = gather_on_axis, .format = "ttx", .error_domain = TFP_INDEX_ERRORS},
    {"take_along_axis", .general = gather_along_axis, .format = "ttx", .error_domain = TFP_INDEX_ERRORS},
    {"put_along_axis", .general = scatter_along_axis, .format = "tttx", .error_domain = TFP_INDEX_ERRORS},
    {"dynamic_slice", .general = slice_dynamically, .format = "ttn"},
    {"dynamic_update", .ternary = tfr_dynamic_update},
};

bool tfp_add_indexing(PyObject *module) { return tfp_add_operations(module, TFP_COUNT_OF(operations), operations); }
