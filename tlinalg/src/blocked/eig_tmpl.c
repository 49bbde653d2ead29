/* Reduces to Hessenberg form, and alternates aggressive early deflation with multishift sweeps. A chain of bulges
 * is chased through one diagonal window at a time, and the rest of the matrix is updated by products (Braman, Byers
 * and Mathias, 2002). */
#include "passes.h"
#include "reduce.h"
#include "schur.h"

enum {
    MAX_SMALL_ORDER = 60,  /* up to which a block is solved as one window */
    BULGE_SPACING = 3,     /* in rows */
    MAX_CHAIN_LENGTH = 12, /* in bulges; a window is twice as long as its chain */
    /* More shifts need fewer iterations, but the cost of a deflation window is cubic in its order. */
    MIN_PAIRS = 5,
    MAX_PAIRS = 40,
    ROWS_PER_PAIR = 30,
    WINDOW_ROWS_PER_PAIR = 3,
    SKIP_SWEEP_DIVISOR = 4, /* if more than this part of a window deflates, the next deflation needs no sweep */
    /* In iterations without a deflation. */
    EXCEPTIONAL_SWEEP_PERIOD = 6,
    MAX_RELATIVE_STALLS = 30, /* before the normwise floor applies */
    MAX_STALLS = 100,
    MAX_SWEEP_WINDOW = 2 * BULGE_SPACING * MAX_CHAIN_LENGTH + TL_LINE_ELEMS,
    CYCLES_PER_BULGE_STEP = 250,
};

static int choose_pair_count(int n) { return min_int(max_int(n / ROWS_PER_PAIR, MIN_PAIRS), MAX_PAIRS); }
static int choose_window_order(int n) {
    return n <= MAX_SMALL_ORDER ? n : WINDOW_ROWS_PER_PAIR * choose_pair_count(n);
}

/* A chain of bulges in the block [begin, end), and its steps [first_step, end_step) within one window. At a step,
 * bulge b is in row begin + step - BULGE_SPACING * b. */
typedef struct bulge_chain {
    matrix h;
    int begin;
    int end;
    const tl_shifts *shifts;
    int count;
    int first_step;
    int end_step;
    tl_window window;
} bulge_chain;

static int count_chain_steps(const bulge_chain *chain) {
    return chain->end - chain->begin - 1 + BULGE_SPACING * (chain->count - 1);
}

/* Selects the steps after the current ones, and their window, whose matrix will be stored in `buffer`. */
static void select_next_window(bulge_chain *chain, void *buffer) {
    int offset = max_int(chain->end_step - BULGE_SPACING * (chain->count - 1), 0);
    int order = round_up(2 * BULGE_SPACING * chain->count, TL_LINE_ELEMS);
    int row = chain->begin + offset;
    chain->first_step = chain->end_step;
    chain->end_step = offset + order - 2;
    if (row + order >= chain->end) {
        order = chain->end - row;
        chain->end_step = count_chain_steps(chain);
    }
    chain->window = (tl_window){.row = row, .u = tl_view_workspace(buffer, order, order, sizeof(elem))};
}

/* Runs the selected steps of a bulge_chain on its window, and stores their similarity. */
static void advance_chain(void *context, const tl_worker *w) {
    const bulge_chain *chain = context;
    const tl_vector_kernels *kernels = get_kernels(w);
    matrix h = chain->h;
    matrix u = chain->window.u;
    int window_begin = chain->window.row;
    int window_end = window_begin + u.rows;
    store_identity(w, u);
    for (int step = chain->first_step; step < chain->end_step; step++) {
        /* Only the rows of u that the leading bulge has reached are nonzero. */
        int nonzero_rows =
            min_int(u.rows, round_up(chain->begin + step + BULGE_SPACING - window_begin, TL_LINE_ELEMS));
        for (int b = 0; b < chain->count; b++) {
            int row = chain->begin + step - BULGE_SPACING * b;
            if (row < chain->begin || row + 1 >= chain->end) {
                continue;
            }
            tl_small_reflector reflector = move_bulge(h, chain->begin, chain->end, row, &chain->shifts[b]);
            int end_row = min_int(row + BULGE_SPACING + 1, chain->end);
            kernels->reflect_rows(&reflector, ADDRESS_OF(block(h, row, row, reflector.order, window_end - row)));
            kernels->reflect_columns(
                &reflector, ADDRESS_OF(block(h, window_begin, row, end_row - window_begin, reflector.order)));
            kernels->reflect_columns(&reflector,
                                     ADDRESS_OF(block(u, 0, row - window_begin, nonzero_rows, reflector.order)));
        }
    }
}

/* Chases the chain to the end of its block. Each window runs while the other threads apply the previous one. */
static void chase_chain(tl_worker w, const tl_schur *s, bulge_chain chain) {
    int max_order = min_int(chain.end - chain.begin, MAX_SWEEP_WINDOW);
    void *buffers[2];
    for (int i = 0; i < 2; i++) {
        buffers[i] = allocate_matrix(&w.context, max_order, max_order).data;
    }
    select_next_window(&chain, buffers[0]);
    advance_chain(&chain, &w);
    for (int index = 1; chain.end_step < count_chain_steps(&chain); index++) {
        tl_window previous = chain.window;
        select_next_window(&chain, buffers[index % 2]);
        int bulge_steps = chain.count * (chain.end_step - chain.first_step);
        const tl_concurrent_job job = {.run = advance_chain,
                                       .context = &chain,
                                       .ns = tl_estimate_scalar_ns(CYCLES_PER_BULGE_STEP * bulge_steps),
                                       .required_columns =
                                           chain.window.row + chain.window.u.rows - previous.row - previous.u.rows};
        BLOCKED(update_outside_window)(&w, s, chain.begin, chain.end, previous, &job);
    }
    BLOCKED(update_outside_window)(&w, s, chain.begin, chain.end, chain.window, NULL);
}

/* Applies the shifts of `d` to the block [begin, end), in chains of equal length. */
static void run_sweep(const tl_worker *w, const tl_schur *s, int begin, int end, const tl_deflation *d) {
    int first_pair = 0;
    for (int chain_count = (d->pair_count + MAX_CHAIN_LENGTH - 1) / MAX_CHAIN_LENGTH; chain_count > 0;
         chain_count--) {
        int count = (d->pair_count - first_pair) / chain_count;
        chase_chain(
            *w, s,
            (bulge_chain){.h = s->h, .begin = begin, .end = end, .shifts = d->shifts + first_pair, .count = count});
        first_pair += count;
    }
}

/* Returns whether the iteration converged. */
static bool compute_schur_form(const tl_worker *w, tl_schur *s) {
    int n = s->h.rows;
    tl_shifts shifts[MAX_PAIRS];
    int stall_count = 0;
    int end = n;
    while (end > 0) {
        s->floor = stall_count < MAX_RELATIVE_STALLS ? TL_UNDERFLOW_FLOOR : s->normwise_floor;
        int begin = BLOCKED(find_block)(s, end);
        int order = end - begin;
        tl_deflation d = {.window_order = order <= MAX_SMALL_ORDER ? order : min_int(order, choose_window_order(n)),
                          .max_pairs = choose_pair_count(n),
                          .deflated_count = 1,
                          .shifts = shifts};
        if (order > 1 && !BLOCKED(deflate_window)(*w, s, begin, end, &d)) {
            return false;
        }
        end -= d.deflated_count;
        stall_count = d.deflated_count > 0 ? 0 : stall_count + 1;
        if (stall_count > MAX_STALLS) {
            return false;
        }
        if (SKIP_SWEEP_DIVISOR * d.deflated_count > d.window_order || end - begin <= MAX_SMALL_ORDER) {
            continue;
        }
        if (stall_count > 0 && stall_count % EXCEPTIONAL_SWEEP_PERIOD == 0) {
            for (int i = 0; i < d.pair_count; i++) {
                shifts[i] = BLOCKED(get_exceptional_shifts)(s->h, max_int(end - 2 - 2 * i, begin + 1));
            }
        }
        run_sweep(w, s, begin, end, &d);
    }
    BLOCKED(apply_deferred_windows)(w, s, NULL);
    return true;
}

double BLOCKED(eig_bytes)(const tl_requirements *requirements) {
    int n = requirements->rows;
    int window_order = min_int(n, max_int(choose_window_order(n), MAX_SWEEP_WINDOW));
    return 2 * get_matrix_bytes(n, n) + BLOCKED(hessenberg_bytes)(n) + BLOCKED(deflation_bytes)(window_order) +
           OF_COMPLEX(finish_eig_bytes)(n, !IS_COMPLEX);
}

tc_outcome BLOCKED(eig)(tl_worker w, matrix a, void *values, matrix vectors) {
    int n = a.rows;
    tl_schur s = {.h = allocate_matrix(&w.context, n, n)};
    tl_deferred_windows deferred = {.storage = a}; /* `a` is free after the reduction */
    if (vectors.data) {
        s.z = allocate_matrix(&w.context, n, n);
        s.deferred = n > MAX_SMALL_ORDER ? &deferred : NULL;
    }
    real upscale = tl_get_upscale_factor(n, n);
    tl_scale_matrix(&w, a, false, upscale);
    TL_ESTIMATE_NOISE(one)(&w, a, &s.noise);
    BLOCKED(hessenberg)(w, a, s.h, s.z);
    s.normwise_floor = real_max(tl_reduce_max_abs(&w, s.h, false) * EPSILON, TL_UNDERFLOW_FLOOR);
    if (!compute_schur_form(&w, &s)) {
        return TC_NO_CONVERGENCE;
    }
    OF_COMPLEX(finish_eig)(&w, &s, !IS_COMPLEX, values, vectors);
    real *value_parts = values;
    for (int i = 0; i < 2 * n; i++) {
        value_parts[i] /= upscale;
    }
    return TC_COMPUTED;
}
