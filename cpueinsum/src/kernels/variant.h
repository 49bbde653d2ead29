/* The kernels that the templates of one ISA export to its table. */
#ifndef CE_VARIANT_H
#define CE_VARIANT_H

#include <tcontract/kernel/simd.h>

#include "kernels.h"

/* Marks a function that is inlined so that each call is specialized for its constant arguments. A sanitizer build
 * has one copy for all arguments instead, which checks the same accesses and compiles many times faster. */
#ifdef CE_SANITIZED
#define CE_SPECIALIZED static __attribute__((noinline))
#undef TC_UNROLL
#define TC_UNROLL
#else
#define CE_SPECIALIZED TC_INLINE
#endif

/* Marks a function that many kernels call rarely, and that would add to the compile time of each. */
#define CE_SHARED static __attribute__((noinline))

/* The portable ISA is a fallback, for which the rarer specializations do not justify their compile time. */
#ifdef TC_SIMD_PORTABLE
enum { IS_FALLBACK_ISA = true };
#else
enum { IS_FALLBACK_ISA = false };
#endif

/* CE_KERNEL_SHUFFLE needs an instruction that permutes lanes by a vector of indices. */
#if defined(TC_SIMD_AVX2) || defined(TC_SIMD_AVX512)
#define HAS_SHUFFLE 1
#else
#define HAS_SHUFFLE 0
#endif

ce_multiply_fn TC_PER_ISA(ce_multiply_f32);
ce_multiply_fn TC_PER_ISA(ce_multiply_f64);
ce_multiply_fn TC_PER_ISA(ce_multiply_c64);
ce_multiply_fn TC_PER_ISA(ce_multiply_c128);
ce_copy_fn TC_PER_ISA(ce_copy_contiguous);
ce_copy_fn TC_PER_ISA(ce_copy_strided);
ce_copy_fn TC_PER_ISA(ce_transpose_f32);
ce_copy_fn TC_PER_ISA(ce_transpose_f64);
ce_copy_nontemporal_fn TC_PER_ISA(ce_copy_nontemporal);
/* Copies a row with non-temporal stores, except for a partial line at its end, which the combiner holds back. */
void TC_PER_ISA(ce_copy_combined)(const char *source, char *target, size_t bytes, ce_write_combiner *combiner,
                                  ce_prefetch_queue *prefetch);
extern const ce_kernels TC_PER_ISA(ce_kernels);

/* All ISAs share the integer multiplications, which are compiled with the portable vectors. */
enum { CE_BASELINE_VECTOR_BYTES = 16, CE_BASELINE_REGISTERS = 16 };
ce_multiply_fn ce_multiply_i32_baseline;
ce_multiply_fn ce_multiply_i64_baseline;

#endif
