/* The representation of a tensor, and the functions on it that need no scope. */
#ifndef TFR_CORE_TENSOR_H
#define TFR_CORE_TENSOR_H

#include <stdatomic.h>
#include <tenferro/engine.h>

/* A weakly typed tensor is a host scalar, or is computed from host scalars only. It adopts the precision of the
 * strongly typed operands that it is combined with. The weak type never depends on a computed value, so that a
 * trace can infer it. */
typedef enum tfr_weak_type {
    TFR_STRONG,
    TFR_WEAK,
    TFR_WEAK_WIDE, /* TC_I64 that derives from a host scalar outside the range of TC_I32 */
} tfr_weak_type;

struct tfr_tensor {
    atomic_size_t references;
    tfr_buffer buffer;
    tfr_device_context *device; /* NULL for the host */
    tc_dtype dtype;
    bool is_conjugated;
    bool is_tiny; /* has at most TFR_TINY_ELEMENTS elements */
    bool is_host_scalar;
    bool is_literal;   /* a host scalar, a constant that the runtime creates, or a view of either */
    bool is_variable;  /* a wrapper that tfr_watch has returned */
    bool is_writable;  /* the library has allocated its memory, so the last reference may overwrite that */
    bool is_assigned;  /* it owns the memory of an assignment's result, so further assignments are likely */
    uint8_t weak_type; /* a tfr_weak_type */

    /* These three belong to the interceptor that has created the tensor; see interceptor.h. */
    tfr_tensor *inner; /* the wrapped tensor; NULL unless this is a wrapper */
    tfr_tensor *tag;   /* the identity of the interceptor */
    size_t tag_index;  /* the index by which the interceptor knows the tensor */

    ptrdiff_t offset; /* of a placeholder: the distance in bytes from the start of the value that it views */
    size_t rank;
    int64_t dims_and_strides[]; /* the extents, then the strides, then any inline elements */
};

/* The device of placeholders: tensors that have a dtype and a layout but no data. */
extern const tfr_device_context tfr_placeholder_device;

static inline bool tfr_is_placeholder(const tfr_tensor *x) {
    return x->device && x->device->id.type == TFR_DEVICE_PLACEHOLDER;
}

static inline const int64_t *tfr_dims(const tfr_tensor *x) { return x->dims_and_strides; }

static inline const int64_t *tfr_strides(const tfr_tensor *x) { return x->dims_and_strides + x->rank; }

static inline tc_layout tfr_layout(const tfr_tensor *x) {
    return (tc_layout){.rank = x->rank, .dims = tfr_dims(x), .strides = tfr_strides(x)};
}

static inline int64_t tfr_count_elements(const tfr_tensor *x) {
    tc_layout layout = tfr_layout(x);
    return tc_layout_count(&layout);
}

static inline bool tfr_has_elements(const tfr_tensor *x) { return tfr_count_elements(x) > 0; }

/* Returns the size of a dense tensor with the dtype and extents of x. */
static inline size_t tfr_count_dense_bytes(const tfr_tensor *x) {
    return (size_t)tfr_count_elements(x) * tc_dtype_size(x->dtype);
}

/* Returns the size to allocate for `bytes` of elements: at least 1, so that an empty tensor has an address too. */
static inline size_t tfr_get_allocation_bytes(size_t bytes) { return bytes > 0 ? bytes : 1; }

/* Returns the inline capacity for `bytes` of elements, or 0 if they are too many to be stored inline. Inline
 * storage avoids a call of the engine's allocator. */
static inline size_t tfr_get_inline_bytes(size_t bytes) {
    return bytes > TFR_TINY_ELEMENTS * sizeof(tc_scalar) ? 0 : tfr_get_allocation_bytes(bytes);
}

/* Returns a new tensor with one reference, or NULL if memory runs out. The layout must be valid and have strides.
 * The tensor's data is `inline_bytes` of inline storage, or NULL if that is 0. */
tfr_tensor *tfr_tensor_new(tc_dtype dtype, const tc_layout *layout, size_t inline_bytes);

/* Makes the new tensor `view` share the memory and the attributes of x. */
void tfr_share_memory(tfr_tensor *view, const tfr_tensor *x);

/* Returns the tensor that owns the memory of x, which is x unless it is a view. */
const tfr_tensor *tfr_get_owner(const tfr_tensor *x);

/* Adds `bytes` to the address of the first element of a new view. */
void tfr_offset_view(tfr_tensor *view, ptrdiff_t bytes);

/* Returns whether x has that rank and those extents. */
bool tfr_has_dims(const tfr_tensor *x, size_t rank, const int64_t *dims);

/* Returns whether x is not empty and all its elements have the same address. */
bool tfr_is_uniform(const tfr_tensor *x);

/* Returns whether two views of one value have the same dtype and select the same elements in the same order.
 * Conjugation is ignored. */
bool tfr_is_same_view(const tfr_tensor *a, const tfr_tensor *b);

#endif
