/* ce_gemm and its variants. They plan their one step on the stack, so they need no plan object. */
#include <cpueinsum/gemm.h>

#include <inttypes.h>
#include <tcontract/call_name.h>

#include "checks.h"
#include "gemm_nest.h"
#include "pair/small_gemm.h"
#include "plan/alpha_beta.h"

enum { ROW_AXIS, COLUMN_AXIS, BATCH_AXIS, AXIS_COUNT };

typedef struct gemm_call {
    const ce_gemm_args *args;
    int64_t dims[CE_OPERAND_COUNT][AXIS_COUNT];
    int64_t strides[CE_OPERAND_COUNT][AXIS_COUNT];
    tc_view views[CE_OPERAND_COUNT];
    ce_alpha_beta scalars;
    const ce_pair *prologue; /* NULL if there is none */
    const ce_pair *product;  /* NULL if there is none, or if is_small */
    bool is_small;           /* small_gemm computes the product */
    ce_matrix_gemm small_gemm;
    ce_pair_storage prologue_storage;
    ce_pair_storage product_storage;
} gemm_call;

static const char *const operand_names[CE_OPERAND_COUNT] = {[CE_A] = "A", [CE_B] = "B", [CE_D] = "D"};

/* Sets and validates call->views[operand]. */
static tc_status init_view(gemm_call *call, int operand, const void *data, int64_t row_count, int64_t column_count,
                           int64_t batch, ce_strides strides, tc_error *error) {
    call->dims[operand][ROW_AXIS] = row_count;
    call->dims[operand][COLUMN_AXIS] = column_count;
    call->dims[operand][BATCH_AXIS] = batch;
    call->strides[operand][ROW_AXIS] = strides.row;
    call->strides[operand][COLUMN_AXIS] = strides.column;
    call->strides[operand][BATCH_AXIS] = strides.batch;
    tc_view *view = &call->views[operand];
    *view = (tc_view){
        .data = (void *)data,
        .dtype = call->args->dtype,
        .layout = {.rank = batch == 1 ? AXIS_COUNT - 1 : AXIS_COUNT,
                   .dims = call->dims[operand],
                   .strides = call->strides[operand]},
    };
    return tc_layout_check(&view->layout, view->dtype, operand_names[operand], error);
}

static void plan_product(gemm_call *call, int64_t batch, const ce_kernels *kernels) {
    const ce_gemm_args *args = call->args;
    const bool conjugate[] = {[CE_A] = args->conjugate_a, [CE_B] = args->conjugate_b};
    ce_axis axes[CE_DIM_COUNT];
    ce_get_gemm_axes(batch, args, axes);
    call->is_small = ce_matrix_gemm_init(&call->small_gemm, kernels, args->dtype, axes, conjugate) &&
                     ce_is_small_gemm(&call->small_gemm);
    if (!call->is_small) {
        ce_nest nest;
        ce_build_gemm_nest(&nest, kernels, args->dtype, axes, conjugate);
        nest.is_single_use = true;
        call->product = ce_pair_plan(&call->product_storage, &nest);
    }
}

/* Validates all arguments except the data pointers, and plans the call. */
static tc_status plan_call(gemm_call *call, int64_t batch, const ce_gemm_args *args, tc_error *error) {
    if (!args) {
        return TC_FAIL(error, TC_INVALID, "args is NULL");
    }
    call->args = args;
    call->prologue = NULL;
    call->product = NULL;
    call->is_small = false;
    TC_TRY(init_view(call, CE_A, args->a, args->m, args->k, batch, args->a_strides, error));
    TC_TRY(init_view(call, CE_B, args->b, args->k, args->n, batch, args->b_strides, error));
    TC_TRY(init_view(call, CE_D, args->d, args->m, args->n, batch, args->d_strides, error));
    TC_TRY(ce_check_output(args->dtype, &call->views[CE_D].layout, error));
    int64_t output_elements = args->m * args->n * batch;
    if ((double)output_elements * (double)args->k > CE_MAX_MULADDS) {
        return TC_FAIL(error, TC_TOO_LARGE,
                       "%" PRId64 " output elements with k = %" PRId64 " exceed %.3g multiply-adds",
                       output_elements, args->k, CE_MAX_MULADDS);
    }
    ce_update_flags flags = {.is_sum_empty = args->k == 0, .is_addend_identical = true};
    TC_TRY(ce_alpha_beta_init(&call->scalars, args->dtype, args->alpha, args->beta, flags, error));
    tc_isa isa;
    TC_TRY(tc_isa_choose(TC_ISA_AUTO, &isa, error));
    if (output_elements == 0) {
        return TC_OK;
    }
    const ce_kernels *kernels = ce_get_kernels(isa);
    if (call->scalars.prologue != CE_PROLOGUE_NONE) {
        call->prologue = ce_prologue_plan(&call->prologue_storage, call->scalars.prologue, kernels,
                                          &call->views[CE_D], call->strides[CE_D], false);
    }
    if (call->scalars.has_product) {
        plan_product(call, batch, kernels);
    }
    return TC_OK;
}

static size_t get_scratch_bytes(const gemm_call *call, size_t budget) {
    size_t prologue_bytes = call->prologue ? ce_pair_scratch_bytes(call->prologue, budget) : 0;
    size_t product_bytes = 0;
    if (call->is_small) {
        product_bytes = budget * ce_matrix_gemm_scratch_bytes(&call->small_gemm);
    } else if (call->product) {
        product_bytes = ce_pair_scratch_bytes(call->product, budget);
    }
    return prologue_bytes > product_bytes ? prologue_bytes : product_bytes;
}

static tc_status run_call(void *context, void *scratch, tc_error *error, tc_exec *exec) {
    (void)error;
    const gemm_call *call = context;
    const ce_gemm_args *args = call->args;
    if (call->prologue) {
        ce_prologue_run(&call->scalars, call->prologue, args->d, args->d, scratch, exec);
    }
    ce_operands operands = ce_make_output_operands(&call->scalars, args->a, args->b, args->d);
    if (call->is_small) {
        ce_small_gemm_run(&call->small_gemm, &operands, scratch, exec);
    } else if (call->product) {
        ce_pair_run(call->product, &operands, scratch, exec);
    }
    return TC_OK;
}

static tc_status run_gemm(int64_t batch, const ce_gemm_args *args, tc_error *error, tc_exec *exec) {
    gemm_call call;
    TC_TRY(plan_call(&call, batch, args, error));
    TC_TRY(tc_view_check_data(&call.views[CE_D], operand_names[CE_D], error));
    if (call.product || call.is_small) {
        TC_TRY(ce_check_input(&call.views[CE_A], &call.views[CE_D], operand_names[CE_A], error));
        TC_TRY(ce_check_input(&call.views[CE_B], &call.views[CE_D], operand_names[CE_B], error));
    }
    return tc_exec_run(get_scratch_bytes(&call, tc_exec_budget(exec)), run_call, &call, error, exec);
}

tc_status ce_gemm_batched(int64_t batch, const ce_gemm_args *args, tc_error *error, tc_exec *exec) {
    return tc_name_failure(__func__, run_gemm(batch, args, error, exec), error);
}

tc_status ce_gemm(const ce_gemm_args *args, tc_error *error, tc_exec *exec) {
    return tc_name_failure(__func__, run_gemm(1, args, error, exec), error);
}

tc_status ce_gemm_workspace_bytes(int64_t batch, const ce_gemm_args *args, size_t budget, size_t *bytes,
                                  tc_error *error) {
    gemm_call call;
    if (!bytes) {
        return TC_FAIL(error, TC_INVALID, "ce_gemm_workspace_bytes: bytes is NULL");
    }
    TC_TRY(tc_name_failure(__func__, plan_call(&call, batch, args, error), error));
    *bytes = get_scratch_bytes(&call, budget ? budget : 1);
    return TC_OK;
}
