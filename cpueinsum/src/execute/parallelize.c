/* Distributes a step's blocks among threads according to the batch policy. */
#include "parallelize.h"

#include "block_loop.h"
#include "partition.h"
#include "strided/parallel_blocks.h"

enum {
    MIN_TASK_NS = 20000,  /* amortizes building the scatter tables */
    MIN_TASK_ROWS = 2048, /* amortizes packing B, which costs as much as a dozen rows */
    MAX_TASKS_PER_THREAD = 16,
};

typedef struct parallel_step {
    ce_block_schedule schedule;
    char *scratch;
    int64_t lanes;
    int64_t threads_per_lane;
    int64_t batch_blocks; /* consecutive ranges of the schedule, which the lanes share; 1 under TC_AUTO */
} parallel_step;

/* The range of the schedule that the threads of one lane share. */
typedef struct lane_range {
    const ce_block_schedule *schedule;
    char *scratch;
    int64_t begin;
    int64_t count;
    int64_t task_count;
} lane_range;

static void add_to_level(ce_block_schedule *schedule, int level_index, int loop_index) {
    int64_t extent = schedule->step->loops[loop_index].extent;
    int64_t block_size = schedule->block_sizes[loop_index];
    if (block_size == extent) {
        return;
    }
    ce_loop_level *level = &schedule->levels[level_index];
    level->loops[level->rank++] = (uint8_t)loop_index;
    level->block_count *= ce_ceil_div(extent, block_size);
}

/* Assigns the loops to levels. Returns the number of batch blocks if is_batch_outermost, and otherwise 1. */
static int64_t build_levels(ce_block_schedule *schedule, bool is_batch_outermost) {
    const ce_step *step = schedule->step;
    ce_loop_level *levels = schedule->levels;
    for (int level = 0; level < CE_LEVEL_COUNT; level++) {
        levels[level].block_count = 1;
        levels[level].rank = 0;
    }
    for (int position = 0; position < step->rank; position++) {
        int i = step->loops[position].block_order;
        ce_dim dim = step->loops[i].dim;
        if (dim != CE_DIM_BATCH || !is_batch_outermost) {
            add_to_level(schedule, ce_get_loop_level(step, dim), i);
        }
    }
    int64_t blocks_per_batch_block = levels[CE_LEVEL_OUTER].block_count;
    for (int i = step->first_loop[CE_DIM_BATCH]; is_batch_outermost && i < step->first_loop[CE_DIM_BATCH + 1];
         i++) {
        add_to_level(schedule, CE_LEVEL_OUTER, i);
    }
    schedule->triple_count =
        levels[CE_LEVEL_OUTER].block_count * step->k_splits * levels[CE_LEVEL_INNER].block_count;
    return levels[CE_LEVEL_OUTER].block_count / blocks_per_batch_block;
}

static int run_tasks(void *context, size_t slot, size_t begin, size_t end) {
    const lane_range *range = context;
    ce_run_block_range(range->schedule,
                       range->begin + ce_get_range_start(range->count, (int64_t)begin, range->task_count),
                       range->begin + ce_get_range_start(range->count, (int64_t)end, range->task_count),
                       range->scratch + slot * range->schedule->step->scratch_bytes);
    return 0;
}

static int64_t choose_tasks_per_thread(const parallel_step *parallel, int64_t triple_count) {
    const ce_step *step = parallel->schedule.step;
    double min_task_ns = MIN_TASK_NS;
    if (step->method.packs[CE_B]) {
        int64_t total_rows =
            step->size[CE_DIM_M] * parallel->schedule.levels[CE_LEVEL_OUTER].block_count * step->k_splits;
        min_task_ns += MIN_TASK_ROWS * step->method.ns / (double)total_rows;
    }
    double tasks = step->method.ns / (double)(parallel->batch_blocks * parallel->threads_per_lane) / min_task_ns;
    int64_t max_tasks = tasks < MAX_TASKS_PER_THREAD ? (int64_t)tasks : MAX_TASKS_PER_THREAD;
    return ce_max(1, ce_min(max_tasks, triple_count / parallel->threads_per_lane));
}

static void run_lane(void *context, size_t lane, tt_exec *share) {
    const parallel_step *parallel = context;
    const ce_block_schedule *schedule = &parallel->schedule;
    int64_t threads = parallel->threads_per_lane;
    int64_t count = schedule->triple_count / parallel->batch_blocks;
    int64_t begin = ce_get_range_start(parallel->batch_blocks, (int64_t)lane, parallel->lanes);
    int64_t end = ce_get_range_start(parallel->batch_blocks, (int64_t)lane + 1, parallel->lanes);
    char *scratch = parallel->scratch + lane * (size_t)threads * schedule->step->scratch_bytes;
    if (threads == 1) {
        ce_run_block_range(schedule, begin * count, end * count, scratch);
        return;
    }
    lane_range range = {.schedule = schedule,
                        .scratch = scratch,
                        .count = count,
                        .task_count = ce_min(count, threads * choose_tasks_per_thread(parallel, count))};
    for (int64_t batch_block = begin; batch_block < end && !tc_is_cancelled(schedule->cancellation);
         batch_block++) {
        range.begin = batch_block * count;
        ce_discard_status(tt_for_slots((size_t)range.task_count, 1, run_tasks, &range, NULL, share));
    }
}

static void fork_lanes(void *context, size_t job, tt_exec *share) {
    (void)job;
    const parallel_step *parallel = context;
    ce_discard_status(tt_fork((size_t)parallel->lanes, run_lane, context, share));
}

void ce_step_run(const ce_step *step, const ce_operands *operands, char *scratch, tc_exec *exec) {
    parallel_step parallel;
    ce_block_schedule *schedule = &parallel.schedule;
    schedule->step = step;
    schedule->operands = *operands;
    schedule->cancellation = exec->cancellation;
    if (step->method.swaps_inputs) {
        schedule->operands.a = operands->b;
        schedule->operands.b = operands->a;
    }
    schedule->is_nontemporal = !operands->accumulates && step->has_nontemporal_output;
    ce_step_get_block_sizes(step, schedule->block_sizes);

    tc_work work = {.items = (size_t)step->size[CE_DIM_BATCH],
                    .item_ns = step->method.ns / (double)step->size[CE_DIM_BATCH]};
    exec->decision = tc_decide(&exec->policy, &work, exec->token);
    int64_t budget = (int64_t)(exec->decision.lanes * exec->decision.threads_per_item);
    if (budget == 1) {
        build_levels(schedule, false);
        ce_run_block_range(schedule, 0, schedule->triple_count, scratch);
        return;
    }
    bool is_forced = exec->policy.strategy != TC_AUTO;
    if (is_forced) {
        parallel.lanes = (int64_t)exec->decision.lanes;
        parallel.threads_per_lane = (int64_t)exec->decision.threads_per_item;
        ce_partition_blocks(step, schedule->block_sizes, CE_DIM_BIT(CE_DIM_BATCH), 1, parallel.lanes);
        ce_partition_blocks(step, schedule->block_sizes, CE_MATRIX_DIMS, step->k_splits, parallel.threads_per_lane);
    } else { /* one loop over all blocks balances the load best */
        parallel.lanes = 1;
        parallel.threads_per_lane = budget;
        ce_partition_blocks(step, schedule->block_sizes, CE_OUTPUT_DIMS, step->k_splits, budget);
    }
    parallel.scratch = scratch;
    parallel.batch_blocks = build_levels(schedule, is_forced);
    ce_discard_status(tt_narrow((size_t)budget, fork_lanes, &parallel, exec->token));
}
