/* Operations as data: the descriptor of a primitive, one application of it, and copies of its parameters. */
#ifndef TFR_CORE_DESCRIPTOR_H
#define TFR_CORE_DESCRIPTOR_H

#include "byte_buffer.h"
#include "interceptor.h"
#include "shape.h"

typedef struct tfr_descriptor tfr_descriptor;

/* One application of a primitive. The operands have been promoted and are not NULL. */
struct tfr_op {
    const tfr_descriptor *descriptor;
    const void *parameters;
    size_t count;
    tfr_tensor *const *operands;
    /* The caller overwrites the first operand afterwards. Interceptors see the operation, and below them its result
     * is that operand. */
    bool is_in_place;
};

/* A bump allocator for a deep copy of parameters. If `memory` is NULL, it only measures the copy. */
typedef struct tfr_param_arena {
    char *memory;
    size_t used_bytes;
} tfr_param_arena;

/* Reserves `bytes` in the arena, copies `source` there, and returns the copy. Returns `source` itself if that is
 * NULL or the arena only measures. */
const void *tfr_arena_copy(tfr_param_arena *arena, const void *source, size_t bytes);

/* The tensors whose values a derivative rule reads. The dtypes and shapes of the inputs are always available. */
typedef struct tfr_saved_tensors {
    uint64_t inputs; /* bit i for input i; the highest bit also stands for all further inputs */
    bool outputs;
} tfr_saved_tensors;

typedef tfr_saved_tensors tfr_saved_tensors_fn(const tfr_op *op, const bool *needs_gradient);

/* How the elements of an operation's results depend on those of its inputs. The first is always safe. */
typedef enum tfr_dependency {
    TFR_DEPENDENCY_OPAQUE,             /* every result may depend on every input element of its batch item */
    TFR_DEPENDENCY_NONE,               /* piecewise constant */
    TFR_DEPENDENCY_ELEMENTWISE_COPY,   /* the rule multiplies by no data */
    TFR_DEPENDENCY_ELEMENTWISE_SCALE,  /* the rule multiplies by data, which can be infinite or NaN */
    TFR_DEPENDENCY_ELEMENTWISE_SELECT, /* where, maximum, minimum and clamp */
    TFR_DEPENDENCY_REARRANGE,          /* copies or sums that read every input element */
    TFR_DEPENDENCY_SELECT,             /* copies that read only some input elements */
    TFR_DEPENDENCY_REDUCE_SCALE,       /* prod, norm, var and std */
    TFR_DEPENDENCY_SCAN_SCALE,         /* each result depends on the inputs up to it along the axis */
    TFR_DEPENDENCY_ROWS,               /* each row of the result depends on that row of each input */
    TFR_DEPENDENCY_NORMALIZE,          /* each result depends on its slice of the first input */
    TFR_DEPENDENCY_COMBINE,
    TFR_DEPENDENCY_EINSUM,
    TFR_DEPENDENCY_CHECKPOINT,
} tfr_dependency;

/* All that the runtime knows about a primitive. */
struct tfr_descriptor {
    const char *name;
    tfr_primitive primitive;

    /* Validates the operands and parameters, and sets the shapes of the results. If there are several results, it
     * also sets call->result_count. */
    tc_status (*shape_rule)(tfr_call *call, tfr_shape *results, tc_error *error);

    /* Replaces `primitive` and `shape_rule` for an operation that needs no engine, such as a view. It sets the
     * results to tensors that the scope owns. */
    void (*evaluate)(tfr_scope *scope, const tfr_op *op, tfr_tensor **results);

    size_t parameter_bytes;

    /* Replaces each pointer in `copy`, a shallow copy of the parameters, with a copy in the arena. NULL if the
     * parameters have no pointers. */
    void (*clone_params)(tfr_param_arena *arena, const tfr_op *op, void *copy);

    /* Releases the references that `clone_params` has acquired for a copy. NULL if it acquires none. */
    void (*release_params)(const void *parameters);

    /* Appends every parameter that affects the results and that the layouts of the operands and results do not
     * determine. The compiler merges instructions whose keys are equal. If this is NULL, the key has the
     * `parameter_bytes` bytes as they are, which suits parameters without pointers and padding. */
    void (*write_key)(tfr_byte_buffer *key, const tfr_op *op);

    /* Appends the parameters as text, for tfr_graph_print. It may be NULL. */
    void (*print)(tfr_byte_buffer *text, const tfr_op *op);

    /* The derivative rule, whose context is the parameters. Cotangents that are zero are NULL, but never all. A
     * gradient may have the shape to which its input was broadcast, and any dtype. */
    tfr_vjp_fn *vjp;

    /* For an update, whose result is its first operand with some elements changed: the same rule, which may
     * overwrite a cotangent that the scope owns. NULL for other operations. */
    tfr_vjp_fn *overwriting_vjp;

    /* Returns what `vjp` reads to compute the gradients of the flagged inputs. NULL if it reads no values. */
    tfr_saved_tensors_fn *get_saved_tensors;

    /* The backward pass propagates structural zeros according to this. If `get_dependency` is not NULL, its result
     * applies instead. */
    tfr_dependency dependency;
    tfr_dependency (*get_dependency)(const tfr_op *op);
};

/* Returns the size of a deep copy of the operation's parameters. */
size_t tfr_parameter_bytes(const tfr_op *op);

/* Writes that copy to `memory`, and returns `memory`. */
void *tfr_copy_parameters(const tfr_op *op, void *memory);

/* Ends the lifetime of such a copy, but does not free its memory. `descriptor` may be NULL. */
static inline void tfr_release_parameters(const tfr_descriptor *descriptor, const void *parameters) {
    if (descriptor && descriptor->release_params) {
        descriptor->release_params(parameters);
    }
}

#endif
