/* A greedy search that shrinks one loop at a time, and returns the block sizes with the best score. */
#include "partition.h"

#include <math.h>

#define TARGET_BALANCE 0.94
/* A thread without any task costs more than its fraction of the time. */
#define IDLE_THREAD_PENALTY 0.85
/* The relative time lost to smaller tiles and repeated packing with twice the necessary number of blocks. */
#define OVERHEAD_PER_DOUBLING 0.04

/* Returns the extra traffic, in elements, from halving a loop's block. An input without the loop is read again, and
 * the other operands get shorter runs. Short runs of D cost most: threads that write neighbouring ones suffer false
 * sharing, the more so as the hardware prefetches beyond their ends. */
static double estimate_split_cost(const ce_step *step, const int64_t *size, const ce_loop *loop,
                                  int64_t block_size) {
    enum { REPACKING_COST = 4 };
    /* The cost per element of very short runs, and the length at which it has fallen to a half. */
    static const struct {
        double cost;
        double bytes;
    } short_runs[CE_OPERAND_COUNT] = {[CE_A] = {2, 128}, [CE_B] = {2, 128}, [CE_D] = {8, 1024}};
    double cost = 0;
    for (int operand = 0; operand < CE_OPERAND_COUNT; operand++) {
        double element_cost = step->method.packs[operand] ? REPACKING_COST : 1;
        if (ce_operand_has_dim(operand, loop->dim)) {
            double run_bytes = (double)(llabs(loop->stride[operand]) * block_size * step->element_bytes) / 2;
            element_cost = short_runs[operand].cost / (1 + run_bytes / short_runs[operand].bytes);
        }
        cost += element_cost * (double)ce_count_elements(size, operand);
    }
    return cost;
}

/* Returns the loop of `dims` that is cheapest to split, or -1. */
static int choose_loop_to_split(const ce_step *step, const int64_t *block_sizes, unsigned dims) {
    int64_t size[CE_DIM_COUNT] = {1, 1, 1, 1};
    for (int i = 0; i < step->rank; i++) {
        size[step->loops[i].dim] *= block_sizes[i];
    }
    int best = -1;
    double best_cost = INFINITY;
    for (int i = 0; i < step->rank; i++) {
        const ce_loop *loop = &step->loops[i];
        if (!(dims & CE_DIM_BIT(loop->dim)) || block_sizes[i] <= loop->block_multiple) {
            continue;
        }
        double cost = estimate_split_cost(step, size, loop, block_sizes[i]);
        if (cost <= best_cost) {
            best = i;
            best_cost = cost;
        }
    }
    return best;
}

static ce_partition evaluate_partition(const ce_step *step, const int64_t *block_sizes, unsigned dims,
                                       int64_t repetitions, int64_t threads) {
    int64_t task_count = repetitions;
    double fill = 1; /* the mean block divided by a full one */
    for (int i = 0; i < step->rank; i++) {
        const ce_loop *loop = &step->loops[i];
        if (!(dims & CE_DIM_BIT(loop->dim)) || block_sizes[i] == loop->extent) {
            continue;
        }
        int64_t block_count = ce_ceil_div(loop->extent, block_sizes[i]);
        task_count *= block_count;
        fill *= (double)loop->extent / (double)(block_count * block_sizes[i]);
    }
    if (threads == 1) {
        return (ce_partition){.task_count = task_count, .balance = 1};
    }
    double rounds = (double)task_count / (double)threads;
    double lockstep_balance = fill * rounds / (double)ce_ceil_div(task_count, threads);
    /* Over several rounds the partial blocks are distributed among the threads, until only the last round is
     * uneven. */
    double dynamic_balance = rounds * fill / (rounds * fill + 1);
    return (ce_partition){.task_count = task_count,
                          .balance = lockstep_balance > dynamic_balance ? lockstep_balance : dynamic_balance};
}

static double get_score(ce_partition partition, int64_t threads) {
    return partition.task_count < threads ? partition.balance * IDLE_THREAD_PENALTY : partition.balance;
}

/* Returns a smaller block size, which doubles the loop's number of blocks or adds one. */
static int64_t shrink_block(const ce_loop *loop, int64_t block_size, bool doubles_count) {
    int64_t count = ce_ceil_div(loop->extent, block_size);
    int64_t size =
        ce_round_up(ce_ceil_div(loop->extent, doubles_count ? 2 * count : count + 1), loop->block_multiple);
    return ce_min(size, ce_round_up(block_size, loop->block_multiple) - loop->block_multiple);
}

ce_partition ce_partition_blocks(const ce_step *step, int64_t *block_sizes, unsigned dims, int64_t repetitions,
                                 int64_t threads) {
    int64_t trial_sizes[CE_MAX_AXES];
    size_t array_bytes = (size_t)step->rank * sizeof *block_sizes;
    memcpy(trial_sizes, block_sizes, array_bytes);
    ce_partition best = evaluate_partition(step, block_sizes, dims, repetitions, threads);
    ce_partition trial = best;
    double necessary_tasks = (double)ce_max(best.task_count, threads);
    double best_score = get_score(best, threads);
    double overhead = 0;
    while (best_score * (1 + overhead) < TARGET_BALANCE) {
        int i = choose_loop_to_split(step, trial_sizes, dims);
        if (i < 0) {
            break;
        }
        trial_sizes[i] = shrink_block(&step->loops[i], trial_sizes[i], 2 * trial.task_count <= threads);
        trial = evaluate_partition(step, trial_sizes, dims, repetitions, threads);
        double task_count = (double)trial.task_count;
        overhead = task_count > necessary_tasks ? OVERHEAD_PER_DOUBLING * (task_count / necessary_tasks - 1) : 0;
        double score = get_score(trial, threads) / (1 + overhead);
        if (score > best_score) {
            best = trial;
            best_score = score;
            memcpy(block_sizes, trial_sizes, array_bytes);
        }
    }
    return best;
}
