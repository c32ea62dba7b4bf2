/* A GRU layer. Only the product with the hidden weight depends on the step before, so all others
 * are taken over the whole sequence, outside the recurrence:
 *
 *     forward:   S_i = X W_i^T, and then the steps
 *     backward:  the steps give dS_i and dS_h, the gradients of W_i x and W_h h, and then
 *                dX = dS_i W_i      dW_i = dS_i^T X      dW_h = dS_h^T H      db = column sums */
#include "kernels/column_sum.cuh"
#include "kernels/gru_recurrence.h"
#include "kernels/layer_product.cuh"
#include "kernels/workspace.h"

/* The gradients of the parameters come in pairs, one for x and one for h. */
typedef enum Side { INPUT_SIDE, HIDDEN_SIDE } Side;

typedef struct Pass {
    Recurrence recurrence;
    bool is_on_clusters;
    size_t workspace_bytes;
} Pass;

static int64_t rows_of(const ww_gru_args *args)
{
    return args->steps * args->batch;
}

static ww_matmul_args input_product(const Recurrence *r)
{
    const ww_gru_args *args = &r->args;
    ww_matmul_args sums = product(args, rows_of(args), GATES * args->hidden, args->inputs,
                                  {args->input, args->inputs},
                                  {args->input_weight, args->inputs, true}, r->input_sums);
    sums.c_stride = r->sums_stride;
    return sums;
}

static ww_matmul_args grad_input_product(const Recurrence *r)
{
    const ww_gru_args *args = &r->args;
    return product(args, rows_of(args), args->inputs, GATES * args->hidden,
                   {r->grad_input_sums, r->sums_stride}, {args->input_weight, args->inputs},
                   args->grad_input);
}

static ww_matmul_args grad_weight_product(const Recurrence *r, Side side)
{
    const ww_gru_args *args = &r->args;
    int64_t sums = GATES * args->hidden;
    ww_matmul_args gradient =
        side == INPUT_SIDE
            ? product(args, sums, args->inputs, rows_of(args),
                      {r->grad_input_sums, r->sums_stride, true}, {args->input, args->inputs},
                      args->grad_input_weight)
            : product(args, sums, args->hidden, rows_of(args),
                      {r->grad_hidden_sums, r->sums_stride, true},
                      {r->previous_states, r->state_stride}, args->grad_hidden_weight);
    gradient.c_is_f32 = true;
    gradient.accumulate = args->accumulate;
    return gradient;
}

static ww_column_sum_args grad_bias_sum(const Pass *pass, Side side)
{
    const Recurrence *r = &pass->recurrence;
    bool is_input = side == INPUT_SIDE;
    ww_column_sum_args sum = {.type = r->args.type,
                              .rows = rows_of(&r->args),
                              .columns = GATES * r->args.hidden,
                              .input = is_input ? r->grad_input_sums : r->grad_hidden_sums,
                              .stride = r->sums_stride,
                              .output =
                                  is_input ? r->args.grad_input_bias : r->args.grad_hidden_bias,
                              .accumulate = r->args.accumulate};
    if (pass->is_on_clusters) { /* which have added up the steps already */
        sum.type = WW_F32;
        sum.rows = r->args.batch;
        sum.input = is_input ? r->grad_biases : r->grad_biases + sum.columns;
        sum.stride = 2 * sum.columns;
    }
    return sum;
}

/* The most that any one product or column sum needs. */
static size_t product_bytes(const Pass *pass)
{
    const Recurrence *r = &pass->recurrence;
    ww_column_sum_args sum = grad_bias_sum(pass, INPUT_SIDE);
    int64_t most = ww_max((int64_t)ww_column_sum_workspace_bytes(&sum),
                          pass->is_on_clusters ? 0 : (int64_t)gru_steps_product_bytes(r));
    const ww_matmul_args products[] = {input_product(r), grad_input_product(r),
                                       grad_weight_product(r, INPUT_SIDE),
                                       grad_weight_product(r, HIDDEN_SIDE)};
    for (const ww_matmul_args &each : products) {
        most = ww_max(most, (int64_t)ww_matmul_workspace_bytes(&each));
    }
    return (size_t)most;
}

/* Without a workspace, it only counts the bytes. */
static Pass plan_pass(const char *operation, const ww_gru_args *args, void *workspace)
{
    Pass pass = {.recurrence = {.operation = operation,
                                .args = *args,
                                .step_rows = args->batch_major ? 1 : args->batch,
                                .sequence_rows = args->batch_major ? ww_max(args->steps, 1) : 1,
                                .sums_stride = padded_to_vectors(GATES * args->hidden, args->type),
                                .state_stride = padded_to_vectors(args->hidden, args->type)},
                 .is_on_clusters = gru_cluster_suits(args)};
    Recurrence *r = &pass.recurrence;
    r->product_bytes = product_bytes(&pass);
    size_t column_bytes = (size_t)rows_of(args) * ww_type_bytes(args->type);
    size_t step_bytes = (size_t)(args->batch * GATES * args->hidden) * sizeof(float);
    Carver carver = {workspace};
    r->input_sums = r->grad_input_sums = carve(&carver, column_bytes * r->sums_stride);
    r->grad_hidden_sums = carve(&carver, column_bytes * r->sums_stride);
    r->previous_states = carve(&carver, column_bytes * r->state_stride);
    if (pass.is_on_clusters) {
        r->grad_biases = (float *)carve(&carver, 2 * step_bytes);
    } else {
        r->step_sums = (float *)carve(&carver, step_bytes);
        r->weight_copy = carve(&carver, gru_steps_weight_bytes(r));
    }
    r->product_room = carve(&carver, r->product_bytes);
    pass.workspace_bytes = carved_bytes(&carver);
    return pass;
}

static ww_status check_shape(const char *operation, const ww_gru_args *args)
{
    if (!args) {
        return ww_refuse(operation, "args is NULL");
    }
    WW_TRY(ww_check_type(operation, args->type));
    WW_TRY(check_matrix(operation, "steps", args->steps, "batch", args->batch));
    WW_TRY(check_matrix(operation, "hidden", args->hidden, "inputs", args->inputs));
    WW_TRY(check_matrix(operation, "hidden", args->hidden, "hidden", args->hidden));
    WW_TRY(check_matrix(operation, "batch", args->batch, "hidden", args->hidden));
    WW_TRY(check_matrix(operation, "steps x batch", rows_of(args), "inputs", args->inputs));
    return check_matrix(operation, "steps x batch", rows_of(args), "hidden", args->hidden);
}

static ww_status check_forward(const char *operation, const ww_gru_args *args)
{
    ww_type type = args->type;
    bool has_no_output = !rows_of(args) || !args->hidden;
    bool has_no_terms = has_no_output || !args->inputs;
    WW_TRY(ww_check_buffer(operation, "input", args->input, type, has_no_terms));
    WW_TRY(ww_check_buffer(operation, "input_weight", args->input_weight, type, has_no_terms));
    WW_TRY(ww_check_buffer(operation, "hidden_weight", args->hidden_weight, type, has_no_output));
    WW_TRY(ww_check_buffer(operation, "input_bias", args->input_bias, type, true));
    WW_TRY(ww_check_buffer(operation, "hidden_bias", args->hidden_bias, type, true));
    WW_TRY(ww_check_buffer(operation, "initial_state", args->initial_state, type, true));
    WW_TRY(ww_check_buffer(operation, "output", args->output, type, has_no_output));
    WW_TRY(ww_check_buffer(operation, "final_state", args->final_state, type, true));
    return ww_check_buffer(operation, "saved", args->saved, type, true);
}

static ww_status check_backward(const char *operation, const ww_gru_args *args)
{
    ww_type type = args->type;
    bool has_no_output = !rows_of(args) || !args->hidden;
    WW_TRY(check_forward(operation, args));
    if (args->initial_state && args->final_state == args->initial_state) {
        return ww_refuse(operation, "final_state is initial_state, and so has overwritten it");
    }
    WW_TRY(ww_check_buffer(operation, "saved", args->saved, type, has_no_output));
    WW_TRY(ww_check_buffer(operation, "grad_output", args->grad_output, type, true));
    WW_TRY(ww_check_buffer(operation, "grad_final_state", args->grad_final_state, type, true));
    WW_TRY(ww_check_buffer(operation, "grad_input", args->grad_input, type, true));
    WW_TRY(ww_check_buffer(operation, "grad_initial_state", args->grad_initial_state, type, true));
    WW_TRY(ww_check_buffer(operation, "grad_input_weight", args->grad_input_weight, WW_F32, true));
    WW_TRY(
        ww_check_buffer(operation, "grad_hidden_weight", args->grad_hidden_weight, WW_F32, true));
    WW_TRY(ww_check_buffer(operation, "grad_input_bias", args->grad_input_bias, WW_F32, true));
    return ww_check_buffer(operation, "grad_hidden_bias", args->grad_hidden_bias, WW_F32, true);
}

/* What a sequence of no steps does to a state, or to its gradient. */
static ww_status pass_state_on(const Recurrence *r, const void *from, void *to, ww_stream stream)
{
    size_t bytes = (size_t)(r->args.batch * r->args.hidden) * ww_type_bytes(r->args.type);
    if (!bytes || !to || to == from) {
        return WW_SUCCESS;
    }
    return ww_check_cuda(r->operation,
                         from ? cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream)
                              : cudaMemsetAsync(to, 0, bytes, stream));
}

/* A product with no C is not wanted. */
static ww_status multiply(const Recurrence *r, ww_matmul_args args, ww_stream stream)
{
    return args.c ? ww_matmul(&args, r->product_room, r->product_bytes, stream) : WW_SUCCESS;
}

size_t ww_gru_workspace_bytes(const ww_gru_args *args)
{
    bool is_sound = check_shape(__func__, args) == WW_SUCCESS;
    return is_sound ? plan_pass(__func__, args, NULL).workspace_bytes : 0;
}

ww_status ww_gru_forward(const ww_gru_args *args, void *workspace, size_t workspace_bytes,
                         ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(check_forward(__func__, args));
    Pass pass = plan_pass(__func__, args, workspace);
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, pass.workspace_bytes));
    const Recurrence *r = &pass.recurrence;
    if (!rows_of(args) || !args->hidden) {
        return pass_state_on(r, args->initial_state, args->final_state, stream);
    }
    WW_TRY(multiply(r, input_product(r), stream));
    return pass.is_on_clusters ? gru_cluster_forward(r, stream) : gru_steps_forward(r, stream);
}

ww_status ww_gru_backward(const ww_gru_args *args, void *workspace, size_t workspace_bytes,
                          ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(check_backward(__func__, args));
    Pass pass = plan_pass(__func__, args, workspace);
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, pass.workspace_bytes));
    const Recurrence *r = &pass.recurrence;
    if (!rows_of(args) || !args->hidden) {
        WW_TRY(pass_state_on(r, args->grad_final_state, args->grad_initial_state, stream));
    } else {
        WW_TRY(pass.is_on_clusters ? gru_cluster_backward(r, stream)
                                   : gru_steps_backward(r, stream));
    }
    WW_TRY(multiply(r, grad_input_product(r), stream));
    const Side sides[] = {INPUT_SIDE, HIDDEN_SIDE};
    for (Side side : sides) {
        WW_TRY(multiply(r, grad_weight_product(r, side), stream));
        ww_column_sum_args sum = grad_bias_sum(&pass, side);
        if (sum.output) {
            WW_TRY(ww_column_sum(&sum, r->product_room, r->product_bytes, stream));
        }
    }
    return WW_SUCCESS;
}
