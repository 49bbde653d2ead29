/* Processes a batch one group of members at a time: load, compute, store. Each lane of the batch policy has a slot
 * in the workspace, and runs one group at a time in it. */
#include "run.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>
#include <tcontract/loop_nest.h>
#include <tcontract/machine.h>

#include "parallel.h"
#include "transfer.h"

/* In tc_machine.task_ns. A shorter range of groups costs more to schedule than it gains in load balance. */
#define MIN_RANGE_TASKS 5.0

#define NO_FAILURE UINT64_MAX

enum { OUTCOME_BITS = 3 };
_Static_assert(TC_BACKEND_FAILED < 1 << OUTCOME_BITS, "an outcome must fit OUTCOME_BITS");

/* What all tasks of one call share. */
typedef struct batch_state {
    const tl_plan *plan;
    int32_t *outcomes;
    const tc_policy *policy;
    const tc_cancellation *cancellation;
    tc_decision decision;
    tl_map maps[TL_MAX_OPERANDS];
    char *group_memory;
    char *thread_scratch;
    _Alignas(TC_ALIGNMENT) atomic_size_t next_group;
    _Atomic uint64_t first_failure; /* the minimum of member << OUTCOME_BITS | outcome */
    atomic_bool has_unwound;
} batch_state;

/* ---- The members of a group ---- */

/* The batch indices of a member, and its offset in bytes in each operand. */
typedef struct batch_cursor {
    int64_t indices[TC_MAX_RANK];
    int64_t offsets[TL_MAX_OPERANDS];
} batch_cursor;

/* The address of each operand in each lane's member. It is undefined for an empty operand. */
typedef struct member_addresses {
    char *operands[TL_MAX_OPERANDS][TL_MAX_LANES];
} member_addresses;

static void move_cursor(batch_cursor *cursor, const tl_problem *p, size_t axis, int64_t steps) {
    cursor->indices[axis] += steps;
    for (int i = 0; i < p->operand_count; i++) {
        cursor->offsets[i] += steps * p->operands[i].batch_strides[axis];
    }
}

static void initialise_cursor(batch_cursor *cursor, const tl_problem *p, int64_t member) {
    memset(cursor->offsets, 0, sizeof cursor->offsets);
    for (size_t axis = 0; axis < p->batch_rank; axis++) {
        cursor->indices[axis] = 0;
        move_cursor(cursor, p, axis, tc_unravel_axis(&member, p->batch_dims[axis]));
    }
}

/* Advances by `steps` members, at most to the end of the first batch axis, and carries into the other axes. */
static void advance_cursor(batch_cursor *cursor, const tl_problem *p, int steps) {
    if (p->batch_rank == 0) {
        return;
    }
    move_cursor(cursor, p, 0, steps);
    for (size_t axis = 0; axis + 1 < p->batch_rank && cursor->indices[axis] == p->batch_dims[axis]; axis++) {
        move_cursor(cursor, p, axis, -cursor->indices[axis]);
        move_cursor(cursor, p, axis + 1, 1);
    }
}

/* Stores the addresses of the next `count` members, and advances the cursor. Further lanes repeat the last one. */
static void list_members(batch_cursor *cursor, const tl_problem *p, int lanes, int count,
                         member_addresses *addresses) {
    int first_lane = 0;
    while (first_lane < count) {
        int length = count - first_lane; /* of a run of members along the first batch axis */
        if (p->batch_rank > 0 && p->batch_dims[0] - cursor->indices[0] < length) {
            length = (int)(p->batch_dims[0] - cursor->indices[0]);
        }
        for (int i = 0; i < p->operand_count; i++) {
            const tl_operand *operand = &p->operands[i];
            if (is_empty(operand->view)) {
                continue;
            }
            char *first_member = (char *)operand->view.data + cursor->offsets[i];
            int64_t stride = operand->batch_strides[0];
            for (int l = 0; l < length; l++) {
                addresses->operands[i][first_lane + l] = first_member + l * stride;
            }
            for (int l = first_lane + length; l < lanes; l++) {
                addresses->operands[i][l] = first_member + (length - 1) * stride;
            }
        }
        advance_cursor(cursor, p, length);
        first_lane += length;
    }
}

/* ---- One group ---- */

/* A range of groups, which runs in one slot. */
typedef struct group_task {
    batch_state *batch;
    size_t slot;
    size_t begin;
    size_t end;
    tt_exec *token; /* the threads for one member, or NULL */
} group_task;

static void initialise_group(const group_task *task, tl_recovery_point *recovery, tl_group *g) {
    const batch_state *batch = task->batch;
    const tl_plan *plan = batch->plan;
    const tl_problem *p = &plan->problem;
    char *memory = batch->group_memory + task->slot * plan->group_bytes;
    size_t first_thread = task->slot * batch->decision.threads_per_item;
    *g = (tl_group){.operation = p->operation,
                    .backend = plan->backend,
                    .input_backend = plan->input_backend,
                    .has_real_input = p->dtype != p->operands[0].dtype};
    g->worker = (tl_worker){.context = {.dtype = p->dtype,
                                        .scratch = memory + plan->scratch_offset,
                                        .scratch_end = memory + plan->group_bytes,
                                        .has_backend_failed = &g->has_backend_failed,
                                        .recovery = recovery},
                            .isa = plan->isa,
                            .vector_kernels = tl_get_isa_kernels(plan->isa, p->dtype)->vector_kernels,
                            .token = task->token,
                            .policy = batch->policy,
                            .cancellation = batch->cancellation,
                            .thread_scratch = batch->thread_scratch + first_thread * plan->thread_bytes,
                            .thread_bytes = plan->thread_bytes,
                            .gemm_bytes = plan->gemm_bytes};
    for (int i = 0; i < p->operand_count; i++) {
        matrix view = p->operands[i].view;
        matrix *operand = i < p->input_count ? &g->inputs[i] : &g->outputs[i - p->input_count];
        *operand =
            tl_view_workspace(memory + plan->offsets[i], view.rows, view.columns, tl_get_entry_bytes(plan, i));
    }
}

/* Runs the operation on the loaded inputs, and invalidates the outputs of those of `count` members that fail. */
static void compute_group(const tl_plan *plan, tl_group *g, int count) {
    char *scratch = g->worker.context.scratch;
    plan->kernels->run(plan->descriptor, g);
    g->worker.context.scratch = scratch;
    if (g->has_backend_failed) {
        g->outcomes[0] = TC_BACKEND_FAILED;
        g->has_failure = true;
        g->has_backend_failed = false;
    }
    for (int l = 0; g->has_failure && l < count; l++) {
        if (g->outcomes[l] != TC_COMPUTED) {
            tl_invalidate_lane(plan, g, l);
        }
    }
}

/* The results of the group have been stored, so all its memory serves as scratch. */
static void recompute_flagged_members(const tl_problem *p, tl_group *g, const member_addresses *addresses,
                                      int count) {
    tl_context scratch = g->worker.context;
    scratch.scratch = g->inputs[0].data;
    for (int l = 0; l < count; l++) {
        if (!g->range_flags[l] || (g->outcomes[l] != TC_COMPUTED && g->outcomes[l] != TC_SINGULAR)) {
            continue;
        }
        tl_member member = {.worker = &g->worker,
                            .operation = p->operation,
                            .range_flags = g->range_flags[l],
                            .outcome = (tc_outcome)g->outcomes[l]};
        for (int i = 0; i < p->operand_count; i++) {
            matrix *operand = i < p->input_count ? &member.inputs[i] : &member.outputs[i - p->input_count];
            *operand = p->operands[i].view;
            operand->data = is_empty(*operand) ? NULL : addresses->operands[i][l];
        }
        g->outcomes[l] = (int32_t)tl_get_single_kernels(p->dtype)->recompute(&member, scratch);
        g->has_failure |= g->outcomes[l] != TC_COMPUTED;
    }
    memset(g->range_flags, 0, sizeof g->range_flags);
    g->has_range_flags = false;
}

static void record_failure(batch_state *batch, int64_t member, int32_t outcome) {
    uint64_t failure = (uint64_t)member << OUTCOME_BITS | (uint64_t)outcome;
    uint64_t first_failure = batch->first_failure;
    while (failure < first_failure) {
        if (atomic_compare_exchange_weak(&batch->first_failure, &first_failure, failure)) {
            return;
        }
    }
}

/* Reports the outcomes of `count` members, and resets those of `g` for the next group. */
static void store_outcomes(batch_state *batch, tl_group *g, int64_t first_member, int count) {
    if (batch->outcomes) {
        memcpy(batch->outcomes + first_member, g->outcomes, (size_t)count * sizeof *g->outcomes);
    }
    if (!g->has_failure) {
        return;
    }
    for (int l = 0; l < count; l++) {
        if (g->outcomes[l] != TC_COMPUTED) {
            record_failure(batch, first_member + l, g->outcomes[l]);
        }
    }
    memset(g->outcomes, 0, sizeof g->outcomes);
    g->has_failure = false;
}

static void run_groups(void *context, tl_recovery_point *recovery) {
    const group_task *task = context;
    batch_state *batch = task->batch;
    const tl_plan *plan = batch->plan;
    const tl_problem *p = &plan->problem;
    int lanes = plan->kernels->lanes;
    tl_group g;
    initialise_group(task, recovery, &g);
    batch_cursor cursor;
    initialise_cursor(&cursor, p, (int64_t)task->begin * lanes);
    for (size_t group = task->begin; group < task->end; group++) {
        tl_poll_cancellation(&g.worker);
        int64_t first_member = (int64_t)group * lanes;
        int count = p->member_count - first_member < lanes ? (int)(p->member_count - first_member) : lanes;
        member_addresses addresses;
        list_members(&cursor, p, lanes, count, &addresses);
        for (int i = 0; i < p->input_count; i++) {
            if (!is_empty(p->operands[i].view)) {
                tl_load_operand(plan, i, &batch->maps[i], addresses.operands[i], &g);
            }
        }
        compute_group(plan, &g, count);
        for (int i = p->input_count; i < p->operand_count; i++) {
            if (!is_empty(p->operands[i].view)) {
                tl_store_operand(plan, i, &batch->maps[i], &g, addresses.operands[i], count);
            }
        }
        if (g.has_range_flags) {
            recompute_flagged_members(p, &g, &addresses, count);
        }
        store_outcomes(batch, &g, first_member, count);
    }
}

/* ---- The batch ---- */

static void run_task(group_task *task) {
    if (!tl_run_guarded(run_groups, task)) {
        task->batch->has_unwound = true;
    }
}

static int run_serial_groups(void *context, size_t slot, size_t begin, size_t end) {
    run_task(&(group_task){.batch = context, .slot = slot, .begin = begin, .end = end});
    return 0;
}

static void run_threaded_groups(void *context, size_t slot, tt_exec *token) {
    batch_state *batch = context;
    for (size_t group = batch->next_group++; group < batch->plan->group_count; group = batch->next_group++) {
        run_task(&(group_task){.batch = batch, .slot = slot, .begin = group, .end = group + 1, .token = token});
        if (batch->has_unwound) {
            return;
        }
    }
}

static void distribute_groups(void *context, size_t task_index, tt_exec *token) {
    (void)task_index;
    batch_state *batch = context;
    if (batch->decision.threads_per_item > 1) {
        tl_ignore_status(tt_fork(batch->decision.lanes, run_threaded_groups, batch, token));
        return;
    }
    double min_range_ns = MIN_RANGE_TASKS * tc_get_machine()->task_ns;
    size_t grain = batch->policy->strategy == TC_AUTO ? (size_t)(1 + min_range_ns / batch->plan->group_ns) : 1;
    tl_ignore_status(tt_for_slots(batch->plan->group_count, grain, run_serial_groups, batch, NULL, token));
}

static void partition_workspace(batch_state *batch, char *workspace) {
    const tl_plan *plan = batch->plan;
    for (int i = 0; !plan->backend && i < plan->problem.operand_count; i++) {
        batch->maps[i].entries = (tl_map_entry *)workspace;
        tl_fill_map(plan, i, &batch->maps[i]);
        workspace += tc_align((size_t)batch->maps[i].count * sizeof(tl_map_entry));
    }
    batch->group_memory = workspace;
    batch->thread_scratch = workspace + batch->decision.lanes * plan->group_bytes;
}

tc_status tl_report_failure(const tl_problem *problem, int64_t member, tc_outcome outcome, tc_error *error) {
    const char *name = tc_family_name(problem->operation->family);
    const char *cause = tc_outcome_phrase(outcome);
    if (problem->batch_rank == 0) {
        return TC_FAIL(error, TC_NUMERIC, "%s: the input %s", name, cause);
    }
    return TC_FAIL(error, TC_NUMERIC, "%s: member %" PRId64 " of the batch %s", name, member, cause);
}

static tc_status get_batch_status(const batch_state *batch, tc_error *error) {
    const tl_problem *p = &batch->plan->problem;
    TC_TRY(tc_check_cancellation(batch->cancellation, error));
    if (batch->has_unwound) {
        return TC_FAIL(error, TC_NO_MEMORY, "%s: internal error: the planned scratch is too small for A of %d x %d",
                       tc_family_name(p->operation->family), p->operands[0].view.rows, p->operands[0].view.columns);
    }
    uint64_t failure = batch->first_failure;
    if (batch->outcomes || failure == NO_FAILURE) {
        return TC_OK;
    }
    tc_outcome outcome = (tc_outcome)(failure & ((1 << OUTCOME_BITS) - 1));
    return tl_report_failure(p, (int64_t)(failure >> OUTCOME_BITS), outcome, error);
}

static tc_status execute_batch(void *context, void *workspace, tc_error *error, tc_exec *exec) {
    batch_state *batch = context;
    const tl_plan *plan = batch->plan;
    tc_decision *decision = &batch->decision;
    exec->decision = *decision;
    if (plan->group_count == 0) {
        return TC_OK;
    }
    if (!plan->backend) {
        decision->threads_per_item = 1; /* the interleaved kernels are serial, even if the policy forces threads */
    }
    if (decision->lanes > plan->group_count) {
        decision->lanes = plan->group_count;
    }
    partition_workspace(batch, workspace);
    tl_ignore_status(
        tt_narrow(decision->lanes * decision->threads_per_item, distribute_groups, batch, exec->token));
    return get_batch_status(batch, error);
}

tc_status tl_run_members(const tl_plan *plan, int32_t *outcomes, tc_error *error, tc_exec *exec) {
    const tc_work work = {.items = (size_t)plan->problem.member_count,
                          .item_ns = plan->group_ns / plan->kernels->lanes,
                          .item_threads = plan->backend ? 0 : 1};
    batch_state batch; /* an initializer would also clear the maps, which is slow compared with a small call */
    batch.plan = plan;
    batch.outcomes = outcomes;
    batch.policy = &exec->policy;
    batch.cancellation = exec->cancellation;
    batch.decision = tc_decide(&exec->policy, &work, exec->token);
    atomic_init(&batch.next_group, 0);
    atomic_init(&batch.first_failure, NO_FAILURE);
    atomic_init(&batch.has_unwound, false);
    size_t thread_count = batch.decision.lanes * batch.decision.threads_per_item;
    return tc_exec_run(tl_get_plan_bytes(plan, batch.decision.lanes, thread_count), execute_batch, &batch, error,
                       exec);
}
