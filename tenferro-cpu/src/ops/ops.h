/* The implementations of the runtime's primitives, and the functions that they share. <tenferro/primitives.h>
 * specifies the operands and parameters of each. */
#ifndef TFR_CPU_OPS_H
#define TFR_CPU_OPS_H

#include <tcontract/machine.h>

#include "engine.h"

static inline int64_t tfr_cpu_ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t tfr_cpu_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t tfr_cpu_max(int64_t a, int64_t b) { return a > b ? a : b; }

static inline double tfr_cpu_cycles_to_ns(double cycle_count) { return cycle_count * tc_get_machine()->cycle_ns; }

/* Returns the estimated time to read and write `bytes` in a cache. */
static inline double tfr_cpu_estimate_copy_ns(double bytes) { return 2 * bytes * tc_get_machine()->l2_byte_ns; }

/* Returns the estimated time of one random access to a table. */
static inline double tfr_cpu_estimate_access_ns(bool exceeds_cache) {
    const double cached_cycles = 1.5;
    const tc_machine *machine = tc_get_machine();
    return exceeds_cache ? (double)machine->line_bytes * machine->memory_byte_ns
                         : tfr_cpu_cycles_to_ns(cached_cycles);
}

/* ---- Traversals: the primitives with one result and little scratch ---- */

/* Computes `call` into `result`, whose data is allocated. A NULL `exec` runs it on the calling thread. */
typedef tc_status tfr_cpu_traversal_fn(const tfr_cpu *cpu, const tfr_call *call, tc_view result, tc_error *error,
                                       tc_exec *exec);

tfr_cpu_traversal_fn tfr_cpu_run_map;
tfr_cpu_traversal_fn tfr_cpu_run_combine;
tfr_cpu_traversal_fn tfr_cpu_run_sequence;
tfr_cpu_traversal_fn tfr_cpu_run_reduce;
tfr_cpu_traversal_fn tfr_cpu_run_assemble;
tfr_cpu_traversal_fn tfr_cpu_run_gather;
tfr_cpu_traversal_fn tfr_cpu_run_scatter;
tfr_cpu_traversal_fn tfr_cpu_run_dynamic_slice;
tfr_cpu_traversal_fn tfr_cpu_run_dynamic_update;
tfr_cpu_traversal_fn tfr_cpu_run_fused;
tfr_cpu_traversal_fn tfr_cpu_run_normalize;
tfr_cpu_traversal_fn tfr_cpu_run_multi_gather;
tfr_cpu_traversal_fn tfr_cpu_run_multi_scatter;
tfr_cpu_traversal_fn tfr_cpu_run_scan;
tfr_cpu_traversal_fn tfr_cpu_run_sort;
tfr_cpu_traversal_fn tfr_cpu_run_search;
tfr_cpu_traversal_fn tfr_cpu_run_nonzero;

/* Sets the shape, the kernel and the first array of `map` from `output`. The caller appends the inputs. */
void tfr_cpu_init_map(ce_map *map, tc_view output, tfr_cpu_map_kernel kernel, const void *context);

/* Returns `x` broadcast to `rank` axes. The array refers to `strides`, to which `rank` values are written. */
ce_array tfr_cpu_broadcast_view(const tc_view *x, size_t rank, int64_t *strides);

/* Returns the kernel of `map` for operands of `input_dtype`. Only a conversion depends on `output_dtype`. */
tfr_cpu_map_kernel tfr_cpu_get_map_kernel(const tfr_cpu *cpu, tfr_map map, tc_dtype input_dtype,
                                          tc_dtype output_dtype);

/* Reduces `x` into `result`. If `source` is not NULL it produces the elements, and x.data is ignored. */
tc_status tfr_cpu_reduce_view(const tfr_cpu *cpu, const tfr_reduce_parameters *parameters, tc_view x,
                              const ce_map *source, tc_view result, tc_error *error, tc_exec *exec);

/* Copies `source`, which may be a conjugated view, to `destination` of the same shape and dtype. */
tc_status tfr_cpu_copy_tensor(const tfr_cpu *cpu, const tfr_tensor *source, tc_view destination, tc_error *error,
                              tc_exec *exec);

/* Fails with TC_SHAPE at the first element of `indices` that is out of range for an `axis` of that `extent`. */
tc_status tfr_cpu_check_indices(const tfr_tensor *indices, size_t axis, int64_t extent, tc_error *error);

/* ---- Contractions ---- */

/* The result of tfr_cpu_prepare: a cached plan of cpueinsum, or one small plan. */
typedef struct tfr_cpu_einsum_state {
    tfr_cache_entry *plan;
    bool has_small_plan;
    tfr_cpu_small_plan small_plan[];
} tfr_cpu_einsum_state;

/* Implements tfr_engine_ops.prepare. Only contractions have a prepared state. */
tc_status tfr_cpu_prepare(tfr_engine *engine, const tfr_call *call, tfr_buffer *prepared, tc_error *error);

/* Fills `plan` and returns true if `call` contracts two operands with the default options, in at most
 * TFR_CPU_MAX_SMALL_MULADDS multiply-adds. */
bool tfr_cpu_build_small_plan(const tfr_call *call, tfr_cpu_small_plan *plan);

/* Computes `call` and returns true if it has a small plan, its result is allocated, and no provider applies.
 * Otherwise it writes nothing. */
bool tfr_cpu_try_small_einsum(const tfr_cpu *cpu, const tfr_call *call);

/* Calls ce_plan_run, with the engine's dot_general provider if it has one. */
tc_status tfr_cpu_run_plan(const tfr_cpu *cpu, const ce_plan *plan, const ce_data *data, tc_error *error,
                           tc_exec *exec);

/* ---- The primitives that allocate their results and scratch together. `exec` is not NULL. ---- */

/* Runs TFR_PRIMITIVE_EINSUM, and on success stores the buffer of its result in `result`. */
tc_status tfr_cpu_run_einsum(tfr_cpu *cpu, const tfr_call *call, tfr_buffer *result, tc_error *error,
                             tc_exec *exec);

/* Runs TFR_PRIMITIVE_LINALG, and on success stores the buffers of its results in `results`. */
tc_status tfr_cpu_run_linalg(tfr_cpu *cpu, const tfr_call *call, tfr_buffer *results, tc_error *error,
                             tc_exec *exec);

/* Runs any of the grouped primitives, and on success stores the buffers of its results in `results`. */
tc_status tfr_cpu_run_grouped(tfr_cpu *cpu, const tfr_call *call, tfr_buffer *results, tc_error *error,
                              tc_exec *exec);

/* Runs TFR_PRIMITIVE_EXTENSION, and on success stores the buffers of its results in `results`. */
tc_status tfr_cpu_run_extension(tfr_cpu *cpu, const tfr_call *call, tfr_buffer *results, tc_error *error,
                                tc_exec *exec);

#endif
