/* Scans. A dense operand is an array [inner, length, outer], whose lines run along the middle axis and are
 * distributed among tasks. A sum over a few long contiguous lines is divided into blocks instead: one pass adds up
 * each block, and a second one adds the total of the earlier blocks to the running sums. */
#include "ops.h"

enum {
    ELEMENTS_PER_TASK = 1 << 12,
    LINE_GROUP = 4,            /* the kernels interleave this many separate lines */
    MAX_ADJACENT_BYTES = 4096, /* of one task; the previous values stay in L1 */
    /* The lengths of blocks decide the bits of a sum. They are not powers of two, so that interleaved blocks use
     * different cache sets. Short blocks leave fewer elements that are not interleaved, and long ones suit the
     * hardware prefetcher. */
    SHORT_BLOCK_LENGTH = 136,
    LONG_BLOCK_LENGTH = 8216,
    MIN_LONG_LINE_LENGTH = 1 << 18,
    MIN_BLOCKED_LINE_LENGTH = 1 << 11, /* a shorter line does not amortize the second pass */
    MAX_BLOCKED_LINES = 3,
};

static const double ELEMENT_CYCLES = 0.5; /* estimated, beyond the loads and stores */

/* The lines form `batch_count` batches of args.line_count. A task has up to `group_size` lines of one batch. */
typedef struct scan_task {
    void (*kernel)(const tfr_cpu_scan_args *args);
    tfr_cpu_scan_args args;
    int64_t element_bytes;
    int64_t batch_count;
    int64_t group_size;
} scan_task;

static void *offset_address(const void *address, int64_t bytes) { return address ? (char *)address + bytes : NULL; }

/* Returns the arguments for the lines from `first_line` on, at `offset` elements into the arrays. */
static tfr_cpu_scan_args select_lines(const scan_task *task, int64_t offset, int64_t first_line, int64_t count) {
    tfr_cpu_scan_args args = task->args;
    int64_t bytes = (offset + first_line * args.line_stride) * task->element_bytes;
    args.x = offset_address(args.x, bytes);
    args.terms = offset_address(args.terms, bytes);
    args.result = offset_address(args.result, bytes);
    args.carries = offset_address(args.carries, first_line * task->element_bytes);
    args.line_count = count;
    return args;
}

static int run_groups(void *context, size_t slot, size_t begin, size_t end) {
    (void)slot;
    const scan_task *task = context;
    int64_t line_count = task->args.line_count;
    int64_t group_count = tfr_cpu_ceil_div(line_count, task->group_size);
    int64_t batch = (int64_t)begin / group_count;
    int64_t first_line = (int64_t)begin % group_count * task->group_size;
    for (size_t i = begin; i < end; i++) {
        tfr_cpu_scan_args args = select_lines(task, batch * line_count * task->args.length, first_line,
                                              tfr_cpu_min(task->group_size, line_count - first_line));
        task->kernel(&args);
        first_line += task->group_size;
        if (first_line >= line_count) {
            first_line = 0;
            batch++;
        }
    }
    return 0;
}

/* Returns false if the call is cancelled. */
static bool run_lines(scan_task *task, tc_exec *exec) {
    int64_t task_count = task->batch_count * tfr_cpu_ceil_div(task->args.line_count, task->group_size);
    double element_count = (double)(task->batch_count * task->args.line_count * task->args.length);
    double ns = element_count *
                (tfr_cpu_cycles_to_ns(ELEMENT_CYCLES) + tfr_cpu_estimate_copy_ns((double)task->element_bytes));
    return ce_share_blocks(task_count, ns, run_groups, task, exec);
}

/* Returns how many contiguous lines of that length form a task. */
static int64_t get_group_size(int64_t length) {
    return LINE_GROUP * tfr_cpu_ceil_div(ELEMENTS_PER_TASK / LINE_GROUP, length);
}

static int64_t get_block_length(int64_t line_length) {
    return line_length < MIN_LONG_LINE_LENGTH ? SHORT_BLOCK_LENGTH : LONG_BLOCK_LENGTH;
}

/* Scans one line, which starts at `offset`. `totals` has an element for each of its complete blocks. */
static void sum_line_in_blocks(const scan_task *lines, int64_t offset, char *totals, tc_exec *exec) {
    int64_t block_length = get_block_length(lines->args.length);
    int64_t block_count = lines->args.length / block_length;
    scan_task blocks = *lines;
    blocks.args = select_lines(lines, offset, 0, block_count);
    blocks.args.length = block_length;
    blocks.args.line_stride = block_length;
    blocks.group_size = get_group_size(block_length);
    void *result = blocks.args.result;

    /* The first block needs no carry, so this pass already computes it. */
    tfr_cpu_scan_args first_block = select_lines(&blocks, 0, 0, 1);
    blocks.kernel(&first_block);
    blocks.args.result = NULL;
    blocks.args.carries = totals;
    if (!run_lines(&blocks, exec)) {
        return;
    }
    blocks.kernel(&(tfr_cpu_scan_args){
        .scan = TFR_SCAN_SUM, .x = totals, .result = totals, .length = block_count, .stride = 1, .line_count = 1});

    /* The total up to block i is the carry of block i + 1. */
    blocks.args.result = result;
    blocks.args = select_lines(&blocks, block_length, 0, block_count - 1);
    tfr_cpu_scan_args last_block = select_lines(&blocks, 0, block_count - 1, 1);
    last_block.length = lines->args.length % block_length;
    if (run_lines(&blocks, exec) && last_block.length > 0) {
        blocks.kernel(&last_block);
    }
}

static tc_status sum_in_blocks(void *context, void *scratch, tc_error *error, tc_exec *exec) {
    (void)error;
    const scan_task *lines = context;
    for (int64_t line = 0; line < lines->args.line_count; line++) {
        sum_line_in_blocks(lines, line * lines->args.length, scratch, exec);
    }
    return TC_OK;
}

tc_status tfr_cpu_run_scan(const tfr_cpu *cpu, const tfr_call *call, tc_view result, tc_error *error,
                           tc_exec *exec) {
    const tfr_scan_parameters *parameters = call->parameters;
    int64_t length = result.layout.dims[parameters->axis];
    int64_t inner_count = result.layout.strides[parameters->axis];
    int64_t outer_count = tc_layout_count(&result.layout) / (length * inner_count);
    scan_task task = {.kernel = cpu->kernels[result.dtype].scan,
                      .args = {.scan = parameters->scan,
                               .x = tfr_stored(call->operands[0]).data,
                               .terms = call->count > 1 ? tfr_stored(call->operands[1]).data : NULL,
                               .result = result.data,
                               .length = length,
                               .stride = inner_count},
                      .element_bytes = (int64_t)tc_dtype_size(result.dtype),
                      .batch_count = 1};
    if (inner_count > 1) {
        task.args.line_count = inner_count;
        task.args.line_stride = 1;
        task.batch_count = outer_count;
        task.group_size = MAX_ADJACENT_BYTES / task.element_bytes;
    } else {
        task.args.line_count = outer_count;
        task.args.line_stride = length;
        task.group_size = get_group_size(length);
    }
    if (parameters->scan == TFR_SCAN_SUM && inner_count == 1 && outer_count <= MAX_BLOCKED_LINES &&
        length >= MIN_BLOCKED_LINE_LENGTH) {
        return tc_exec_run((size_t)(length / get_block_length(length) * task.element_bytes), sum_in_blocks, &task,
                           error, exec);
    }
    tc_exec serial_exec = {0};
    run_lines(&task, exec ? exec : &serial_exec);
    return TC_OK;
}
