/* Chooses between a fused kernel and the calls that it stands for. Anything unusual goes to those,
 * and so it is they that name a bad argument. */
#include "kernels/fused.h"

#include <math.h>

enum {
    LEAST_FUSED_CLASSES = 4096, /* with fewer, a pass over the scores is as quick */
    LEAST_TILED_INPUTS = 136,   /* with fewer, the tiles' epilogues have nothing to hide behind */
    MOST_CHEAP_WIDTH = 384,
};

ww_status check_output_size(const char *operation, const ww_dense_args *dense)
{
    WW_TRY(ww_check_size(operation, "rows", dense->rows));
    WW_TRY(ww_check_size(operation, "outputs", dense->outputs));
    return ww_check_size(operation, "rows x outputs",
                         (int64_t)fmin((double)dense->rows * (double)dense->outputs, 0x1p62));
}

size_t matrix_bytes(ww_type type, int64_t rows, int64_t columns)
{
    int64_t bytes = rows * columns * (int64_t)ww_type_bytes(type);
    return (size_t)ww_ceil_div(bytes, LINE_BYTES) * LINE_BYTES;
}

static bool suits_norm_kernel(const ww_dense_norm_args *args)
{
    const ww_layer_norm_args *norm = &args->norm;
    return suits_strips(&args->dense) && !args->dense.activation && !norm->residual && !norm->sum &&
           norm->epsilon >= 0 && are_vectors(norm->weight, norm->bias) &&
           ww_is_aligned(norm->statistics, 2 * sizeof(float)) &&
           fills_hopper(strips_for(norm->rows) * norm_cluster_blocks(norm->columns));
}

static ww_status check_meeting(const char *operation, const ww_dense_norm_args *args, int64_t width,
                               bool shares_buffer)
{
    if (args->dense.type != args->norm.type || args->dense.rows != args->norm.rows ||
        width != args->norm.columns || !shares_buffer) {
        return ww_refuse(operation, "dense and norm must have the same type, rows and width, and "
                                    "share the buffer between them");
    }
    return WW_SUCCESS;
}

static size_t parts_bytes(const ww_layer_norm_args *norm)
{
    if (has_back_kernel(norm->columns)) {
        return back_parts_bytes(norm);
    }
    return (size_t)(strips_for(norm->rows) * 2 * norm->columns) * sizeof(float);
}

size_t ww_dense_norm_workspace_bytes(const ww_dense_norm_args *args)
{
    if (!args) {
        return 0;
    }
    int64_t bytes = ww_layer_norm_workspace_bytes(&args->norm);
    if (bytes && norm_cluster_blocks(args->norm.columns)) {
        bytes = ww_max(bytes, parts_bytes(&args->norm));
    }
    return (size_t)ww_max(bytes, ww_dense_workspace_bytes(&args->dense));
}

ww_status ww_dense_norm_forward(const ww_dense_norm_args *args, void *workspace,
                                size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(ww_check_pointer(__func__, "args", args, 1, false));
    const ww_dense_args *dense = &args->dense;
    WW_TRY(check_meeting(__func__, args, dense->outputs, dense->output == args->norm.input));
    if (suits_norm_kernel(args) && !dense->before_activation &&
        dense->output != args->norm.output &&
        are_vectors(dense->input, dense->weight, dense->bias, dense->residual, dense->output,
                    args->norm.output)) {
        return launch_dense_norm(args, stream);
    }
    WW_TRY(ww_dense_forward(dense, workspace, workspace_bytes, stream));
    return ww_layer_norm_forward(&args->norm, NULL, 0, stream);
}

bool suits_norm_gradients(const ww_dense_norm_args *args)
{
    const ww_layer_norm_args *norm = &args->norm;
    return suits_norm_kernel(args) && !args->dense.previous_activation && norm->statistics &&
           are_vectors(args->dense.grad_output, args->dense.weight, norm->input, norm->grad_input,
                       norm->grad_weight, norm->grad_bias) &&
           ww_is_aligned(norm->grad_sum, VECTOR_BYTES) &&
           (!norm->rewrites_output || are_vectors(norm->output));
}

ww_status ww_dense_norm_backward(const ww_dense_norm_args *args, void *workspace,
                                 size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(ww_check_pointer(__func__, "args", args, 1, false));
    ww_dense_args dense = input_gradient_alone(args->dense);
    const ww_layer_norm_args *norm = &args->norm;
    WW_TRY(check_meeting(__func__, args, dense.inputs, dense.grad_input == norm->grad_output));
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes,
                              ww_dense_norm_workspace_bytes(args)));
    if (suits_norm_gradients(args) && has_back_kernel(norm->columns)) {
        return launch_back_through_norm(args, (float *)workspace, stream);
    }
    if (suits_norm_gradients(args) && norm->grad_sum) {
        return launch_norm_gradients(args, (float *)workspace, stream);
    }
    WW_TRY(ww_dense_backward(&dense, workspace, workspace_bytes, stream));
    return ww_layer_norm_backward(norm, workspace, workspace_bytes, stream);
}

static bool suits_pair_kernel(const ww_dense_pair_args *args)
{
    const ww_dense_args *first = &args->first;
    const ww_dense_args *second = &args->second;
    return suits_strips(first) && suits_strips(second) && first->activation == WW_GELU &&
           !second->activation && first->inputs == second->outputs &&
           first->inputs >= LEAST_TILED_INPUTS && fills_hopper(tiles_of(first));
}

static bool takes_pair_kernel(const ww_dense_pair_args *args)
{
    return suits_pair_kernel(args) &&
           are_vectors(args->first.input, args->first.weight, args->first.bias, args->first.output,
                       args->second.weight, args->second.grad_output, args->second.grad_input);
}

bool ww_dense_pair_is_cheap(const ww_dense_pair_args *args)
{
    return args && suits_pair_kernel(args) && args->first.inputs <= MOST_CHEAP_WIDTH;
}

static ww_status check_pair(const char *operation, const ww_dense_pair_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    const ww_dense_args *first = &args->first;
    if (first->type != args->second.type || first->rows != args->second.rows ||
        first->outputs != args->second.inputs) {
        return ww_refuse(operation, "second must have first's type and rows, and take its outputs");
    }
    if (!first->activation || first->residual) {
        return ww_refuse(operation, "first must have an activation, and no residual");
    }
    return check_output_size(operation, first);
}

/* Without the kernel, the activation's argument passes through the start of the workspace. */
static ww_dense_pair_args as_two_calls(ww_dense_pair_args args, void *argument)
{
    args.first.before_activation = argument;
    args.second = input_gradient_alone(args.second);
    args.second.previous_activation = args.first.activation;
    args.second.previous_before_activation = argument;
    return args;
}

size_t ww_dense_pair_workspace_bytes(const ww_dense_pair_args *args)
{
    if (check_pair(__func__, args) != WW_SUCCESS || takes_pair_kernel(args)) {
        return 0;
    }
    ww_dense_pair_args calls = as_two_calls(*args, NULL);
    return output_bytes(&args->first) + (size_t)ww_max(ww_dense_workspace_bytes(&calls.first),
                                                       ww_dense_workspace_bytes(&calls.second));
}

ww_status ww_dense_pair_backward(const ww_dense_pair_args *args, void *workspace,
                                 size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_pair(__func__, args));
    if (takes_pair_kernel(args)) {
        return launch_pair_gradients(args, stream);
    }
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes,
                              ww_dense_pair_workspace_bytes(args)));
    ww_dense_pair_args calls = as_two_calls(*args, workspace);
    size_t used = output_bytes(&args->first);
    void *rest = workspace ? (char *)workspace + used : NULL;
    WW_TRY(ww_dense_forward(&calls.first, rest, workspace_bytes - used, stream));
    return ww_dense_backward(&calls.second, rest, workspace_bytes - used, stream);
}

static bool suits_classifier_kernel(const ww_classifier_args *args)
{
    const ww_dense_args *head = &args->head;
    return suits_strips(head, true) && !head->activation && !head->previous_activation &&
           head->inputs >= LEAST_TILED_INPUTS && args->loss.columns >= LEAST_FUSED_CLASSES &&
           args->loss.columns <= head->outputs && fills_hopper(tiles_of(head));
}

size_t ww_classifier_workspace_bytes(const ww_classifier_args *args)
{
    if (!args) {
        return 0;
    }
    int64_t bytes = ww_max(ww_dense_workspace_bytes(&args->head),
                           ww_cross_entropy_workspace_bytes(&args->loss));
    return (size_t)ww_max(bytes,
                          suits_classifier_kernel(args) ? classifier_workspace_bytes(args) : 0);
}

ww_status ww_classifier_backward(const ww_classifier_args *args, void *workspace,
                                 size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(ww_check_pointer(__func__, "args", args, 1, false));
    const ww_dense_args *head = &args->head;
    const ww_cross_entropy_args *loss = &args->loss;
    if (head->type != loss->type || head->rows != loss->rows ||
        head->outputs != ww_max(loss->columns, loss->padded_columns) ||
        loss->logits != head->output || loss->grad_logits != head->output ||
        head->grad_output != head->output) {
        return ww_refuse(__func__, "head and loss must have the same type, rows and padded width, "
                                   "and share one buffer for the scores and their gradient");
    }
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes,
                              ww_classifier_workspace_bytes(args)));
    bool is_bare = !head->bias && !head->grad_bias && !head->residual && !head->before_activation;
    if (suits_classifier_kernel(args) && is_bare && !loss->loss && !loss->row_losses &&
        are_vectors(head->input, head->weight, head->output, head->grad_input, loss->labels)) {
        return launch_classifier(args, workspace, stream);
    }
    WW_TRY(ww_dense_forward(head, workspace, workspace_bytes, stream));
    WW_TRY(ww_cross_entropy_backward(loss, workspace, workspace_bytes, stream));
    return ww_dense_backward(head, workspace, workspace_bytes, stream);
}
