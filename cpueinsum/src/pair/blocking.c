/* Increases a step's block from one element, by requirements in order of priority: the vectors of a register tile,
 * full cache lines of every operand, all of k, and then alternately reuse and longer contiguous runs. */
#include "blocking.h"

#include "solvers/solvers.h"
#include "strided/block_copy.h"

enum {
    MAX_RUN_BYTES = 16 << 10,
    LONG_RUN_BYTES = 16 * CE_LINE_BYTES, /* amortizes the latency of its first line */
};

typedef struct blocking_state {
    ce_step *step;
    const ce_block_limits *limits;
    int64_t size[CE_DIM_COUNT]; /* of the block */
    uint8_t loops_by_stride[CE_OPERAND_COUNT][CE_MAX_AXES];
    int run_shift[CE_OPERAND_COUNT];            /* log2 of the factor by which an operand's runs may be shorter */
    uint8_t operands_by_size[CE_OPERAND_COUNT]; /* the largest first */
} blocking_state;

/* ---- Increasing block sizes ---- */

/* A copy plan lists a loop's block in a table, unless it is part of one contiguous unit. */
static bool is_loop_tabulated(const ce_step *step, const ce_loop *loop) {
    bool is_tabulated = ce_step_is_copy(step) && (loop->stride[CE_A] != 1 || loop->stride[CE_D] != 1);
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        is_tabulated |= step->method.packs[operand] && ce_operand_has_dim(operand, loop->dim);
    }
    return is_tabulated;
}

static int64_t get_max_block_size(const blocking_state *state, const ce_loop *loop) {
    int64_t other_size = state->size[loop->dim] / loop->block_size;
    int64_t max_size = state->limits->dim[loop->dim] / other_size;
    if (is_loop_tabulated(state->step, loop)) {
        /* Loops that fill no vector share their table with the next one, as one side of a transposition. */
        bool shares_table =
            !ce_step_is_copy(state->step) && other_size * state->step->element_bytes < CE_LINE_BYTES;
        max_size = ce_min(max_size, CE_MAX_TABLE_LENGTH / (shares_table ? other_size : 1));
    }
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        if (ce_operand_has_dim(operand, loop->dim)) {
            int64_t other_elements = ce_count_elements(state->size, operand) / loop->block_size;
            max_size = ce_min(max_size, state->limits->operand[operand] / other_elements);
        }
    }
    return max_size;
}

/* Increases a loop's block to target_size, or to its extent if that is at most a half more. It respects the limits,
 * and makes the blocks nearly equal. Returns whether the loop is unsplit. */
static bool increase_block_size(blocking_state *state, int index, int64_t target_size) {
    ce_loop *loop = &state->step->loops[index];
    if (target_size <= loop->block_size || loop->block_size == loop->extent) {
        return loop->block_size == loop->extent;
    }
    int64_t max_size = get_max_block_size(state, loop);
    int64_t size = loop->extent;
    if (size > max_size || size > target_size + target_size / 2) {
        int64_t multiple = loop->block_multiple;
        size = ce_min(ce_next_multiple(target_size, multiple), max_size - max_size % multiple);
        if (size <= loop->block_size) {
            return false;
        }
        int64_t block_count = ce_ceil_div(loop->extent, size);
        size = ce_min(loop->extent, ce_next_multiple(ce_ceil_div(loop->extent, block_count), multiple));
    }
    if (size > loop->block_size) {
        state->size[loop->dim] = state->size[loop->dim] / loop->block_size * size;
        loop->block_size = size;
    }
    return loop->block_size == loop->extent;
}

/* Extends an operand's contiguous run to target_bytes. */
static void extend_run(blocking_state *state, int operand, int64_t target_bytes) {
    int64_t run_bytes = state->step->element_bytes;
    for (int i = 0; i < state->step->rank && run_bytes < target_bytes; i++) {
        int index = state->loops_by_stride[operand][i];
        const ce_loop *loop = &state->step->loops[index];
        if (loop->stride[operand] != 0 &&
            !increase_block_size(state, index, ce_ceil_div(target_bytes, run_bytes))) {
            break;
        }
        run_bytes *= loop->stride[operand] != 0 ? loop->extent : 1;
    }
}

/* Doubles the runs of all operands in turn. An operand that is a small part of the traffic gets shorter runs. */
static void extend_all_runs(blocking_state *state, int64_t first_bytes, int64_t last_bytes) {
    for (int64_t bytes = first_bytes; bytes <= last_bytes; bytes *= 2) {
        for (int i = 0; i < CE_OPERAND_COUNT; i++) {
            int operand = state->operands_by_size[i];
            extend_run(state, operand, ce_max(CE_LINE_BYTES, bytes >> state->run_shift[operand]));
        }
    }
}

static void extend_dim(blocking_state *state, ce_dim dim, int64_t target_size) {
    const ce_step *step = state->step;
    for (int i = step->first_loop[dim]; i < step->first_loop[dim + 1] && state->size[dim] < target_size; i++) {
        increase_block_size(state, i, target_size / (state->size[dim] / step->loops[i].block_size));
    }
}

/* ---- The order of priority ---- */

/* Non-temporal stores are posted and need only a few consecutive lines, so the rest of the block goes to long runs
 * of reads. */
static void choose_copy_blocks(blocking_state *state) {
    enum { PACKED_BLOCK_DIVISOR = 4 }; /* reads and writes then alternate, and short phases overlap better */
    const ce_step *step = state->step;
    int64_t size = state->limits->operand[CE_A];
    extend_all_runs(state, CE_LINE_BYTES, LONG_RUN_BYTES / 4);
    if (step->method.packs[CE_D]) {
        extend_run(state, CE_D, CE_PAGE_BYTES);
        extend_run(state, CE_A, 2 * LONG_RUN_BYTES);
        size /= PACKED_BLOCK_DIVISOR;
    } else if (!step->method.combines_writes) {
        extend_all_runs(state, LONG_RUN_BYTES / 2,
                        step->has_nontemporal_output ? LONG_RUN_BYTES / 2 : LONG_RUN_BYTES);
    }
    for (int64_t bytes = LONG_RUN_BYTES; bytes <= size * step->element_bytes && state->size[CE_DIM_M] < size;
         bytes *= 2) {
        extend_run(state, CE_A, bytes);
    }
    extend_dim(state, CE_DIM_M, size);
}

/* Spends the rest of the target working set alternately on longer runs and on reuse, and then on batch items. */
static void fill_working_set(blocking_state *state) {
    enum { RUN_BYTES_PER_ROW = 8 };
    const int64_t target = state->limits->target_working_set;
    for (int64_t bytes = 4 * CE_LINE_BYTES; bytes <= MAX_RUN_BYTES && ce_count_working_set(state->size) < target;
         bytes *= 2) {
        extend_all_runs(state, bytes, bytes);
        extend_dim(state, CE_DIM_M, bytes / RUN_BYTES_PER_ROW);
        extend_dim(state, CE_DIM_N, bytes / RUN_BYTES_PER_ROW);
    }
    int64_t item_elements = ce_count_working_set(state->size) / state->size[CE_DIM_BATCH];
    extend_dim(state, CE_DIM_BATCH, ce_min(target / item_elements, state->limits->dim[CE_DIM_BATCH]));
}

static void choose_product_blocks(blocking_state *state) {
    enum {
        MIN_VECTORS = 8,
        SUFFICIENT_K = 32, /* amortizes storing a tile */
        SUFFICIENT_N = 48, /* amortizes loading A */
    };
    const ce_method *method = &state->step->method;
    const ce_dim vector_dim = method->vector_dim;
    const int64_t lanes = state->step->kernels->vector_bytes / state->step->element_bytes;
    extend_dim(state, vector_dim, lanes);
    extend_all_runs(state, CE_LINE_BYTES, CE_LINE_BYTES);
    extend_dim(state, CE_DIM_M, CE_MAX_MR);
    extend_dim(state, vector_dim, MIN_VECTORS * lanes);
    extend_dim(state, CE_DIM_N, CE_MAX_NR);
    if (method->prefers_runs) {
        extend_all_runs(state, 2 * CE_LINE_BYTES, 2 * CE_LINE_BYTES);
        extend_dim(state, CE_DIM_K, SUFFICIENT_K);
        extend_all_runs(state, 4 * CE_LINE_BYTES, LONG_RUN_BYTES);
    }
    if (method->solver->follows_runs) {
        extend_dim(state, CE_DIM_K, 2 * CE_STREAM_COUNT);
        extend_dim(state, vector_dim, state->limits->dim[vector_dim]);
    }
    extend_dim(state, CE_DIM_K, state->limits->dim[CE_DIM_K]);
    extend_dim(state, CE_DIM_N, SUFFICIENT_N);
    extend_all_runs(state, 2 * CE_LINE_BYTES, 2 * CE_LINE_BYTES);
    fill_working_set(state);
}

/* ---- The entry point ---- */

ce_block_limits ce_get_default_limits(const ce_step *step, int64_t vector_size, int64_t kc) {
    enum { MAX_SIZE = CE_MAX_TABLE_LENGTH / 4 }; /* whose table stays in L1 */
    int64_t elements = ce_get_l2_elements(step) / 2;
    ce_block_limits limits = {.dim = {MAX_SIZE, MAX_SIZE, MAX_SIZE},
                              .operand = {elements, elements, elements},
                              .target_working_set = elements / 2};
    limits.dim[step->method.vector_dim] = vector_size;
    limits.dim[CE_DIM_K] = kc;
    return limits;
}

static bool fits_one_block(const ce_step *step, const ce_block_limits *limits) {
    bool fits = ce_count_working_set(step->size) <= limits->target_working_set;
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        fits &= step->size[dim] <= ce_min(limits->dim[dim], CE_MAX_TABLE_LENGTH);
    }
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        fits &= ce_step_count_elements(step, operand) <= limits->operand[operand];
    }
    return fits;
}

static void sort_loops_by_stride(const ce_step *step, int operand, uint8_t *order) {
    int64_t keys[CE_MAX_AXES];
    keys[0] = 0;
    for (int i = 0; i < step->rank; i++) {
        order[i] = (uint8_t)i;
        keys[i] = llabs(step->loops[i].stride[operand]);
    }
    ce_sort_indices(order, step->rank, keys);
}

/* Starts with a block of one element, or with all of k if that must not be split. */
static void init_block(blocking_state *state) {
    enum { SIZE_RATIO_PER_RUN_RATIO = 4 };
    ce_step *step = state->step;
    for (ce_dim dim = 0; dim < CE_DIM_COUNT; dim++) {
        state->size[dim] = 1;
    }
    for (ce_loop *loop = step->loops; loop < step->loops + step->rank; loop++) {
        loop->block_size = step->has_sequential_k && loop->dim == CE_DIM_K ? loop->extent : 1;
        state->size[loop->dim] *= loop->block_size;
    }
    int64_t max_elements = ce_step_count_elements(step, state->operands_by_size[0]);
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        int64_t size_ratio = max_elements / ce_step_count_elements(step, operand);
        state->run_shift[operand] = ce_floor_log2(1 + size_ratio / SIZE_RATIO_PER_RUN_RATIO);
        sort_loops_by_stride(step, operand, state->loops_by_stride[operand]);
    }
}

/* Blocks follow the largest operand through memory. The loops that it lacks are innermost, so it is read once. */
static void choose_block_order(ce_step *step, int largest) {
    /* In the caches D wins a tie, since threads whose blocks interleave in D would suffer false sharing.
     * Write combining needs the next block to continue the rows of D. */
    if ((!step->exceeds_llc[largest] || step->method.combines_writes) &&
        ce_step_count_elements(step, CE_D) == ce_step_count_elements(step, largest)) {
        largest = CE_D;
    }
    uint8_t order[CE_MAX_AXES];
    sort_loops_by_stride(step, largest, order);
    for (int i = 0; i < step->rank; i++) {
        step->loops[i].block_order = order[i];
    }
}

void ce_choose_blocks(ce_step *step, ce_block_limits limits) {
    blocking_state state;
    state.step = step;
    state.limits = &limits;
    int64_t keys[CE_OPERAND_COUNT];
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        state.operands_by_size[operand] = (uint8_t)operand;
        keys[operand] = -ce_step_count_elements(step, operand);
    }
    ce_sort_indices(state.operands_by_size, CE_OPERAND_COUNT, keys);
    choose_block_order(step, state.operands_by_size[0]);
    if (fits_one_block(step, &limits)) {
        for (int i = 0; i < step->rank; i++) {
            step->loops[i].block_size = step->loops[i].extent;
        }
        return;
    }
    init_block(&state);
    if (ce_step_is_copy(step)) {
        choose_copy_blocks(&state);
    } else {
        choose_product_blocks(&state);
    }
}
