/* The table of functions that each variant exports. A variant is a dtype, compiled for an ISA or for one lane. */
#ifndef TL_VARIANT_TABLE_H
#define TL_VARIANT_TABLE_H

#include "group.h"

/* One member in the caller's memory, after the regular kernels have stored its results. */
typedef struct tl_member {
    const tl_worker *worker; /* is polled for cancellation */
    const tc_linalg *operation;
    matrix inputs[TC_LINALG_MAX_INPUTS];
    matrix outputs[TC_LINALG_MAX_OUTPUTS];
    unsigned range_flags;
    tc_outcome outcome;
} tl_member;

/* Overwrites the results that the exponent range may have limited, and returns the member's new outcome. */
typedef tc_outcome tl_recompute_fn(const tl_member *member, tl_context scratch);

/* Maps one real number of a member to a vector of its group. */
typedef struct tl_map_entry {
    int64_t offset; /* in the member, in real numbers */
    int32_t slot;   /* the index of the vector */
} tl_map_entry;

typedef struct tl_map {
    tl_map_entry *entries; /* in memory order */
    int count;
    bool is_dense; /* the offsets are 0, 1, 2, ... */
} tl_map;

/* `members` has a valid address for every lane. A scatter stores only to the first `count`. */
typedef void tl_gather_fn(const tl_map *map, char *const *members, void *slots);
typedef void tl_scatter_fn(const tl_map *map, const void *slots, char *const *members, int count);

struct tl_descriptor;

typedef struct tl_kernels {
    int lanes;
    const struct tl_descriptor *const *descriptors; /* indexed by tc_family; NULL if there is none for the dtype */
    /* Calls descriptor->run, and restores the vector state that scalar code expects. */
    void (*run)(const struct tl_descriptor *descriptor, tl_group *group);
    /* Adds the scratch of a factorisation of lanes/factor.h to *size, apart from that of a backend. */
    void (*measure_factorisation)(const tl_requirements *requirements, tl_scratch_size *size);

    /* ---- For an ISA only ---- */
    tl_gather_fn *gather;
    tl_scatter_fn *scatter;
    const void *vector_kernels;

    /* ---- For one lane only ---- */
    const tl_backend *native;
    tl_recompute_fn *recompute;
    /* Returns the scratch of `recompute` for an m x n matrix. */
    double (*get_recomputation_bytes)(int m, int n);
} tl_kernels;

/* Returns the table for the interleaved regime. The build must include `isa`, and `dtype` is floating. */
const tl_kernels *tl_get_isa_kernels(tc_isa isa, tc_dtype dtype);

/* Returns the table for the single regime. */
const tl_kernels *tl_get_single_kernels(tc_dtype dtype);

#endif
