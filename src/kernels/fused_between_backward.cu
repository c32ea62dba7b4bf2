/* Chooses between the kernel of fused_back.cuh and the calls that it stands for. */
#include "kernels/fused.h"

static ww_dense_norm_args last_two(const ww_between_attentions_args *args)
{
    return {args->next, args->last_norm};
}

static ww_dense_pair_args middle_pair(const ww_between_attentions_args *args)
{
    return {args->wide, args->narrow};
}

/* By then the gradient has come through the activation, and the norm's output has been written. */
static ww_dense_norm_args wide_and_norm(const ww_between_attentions_args *args)
{
    ww_dense_norm_args both = {args->wide, args->middle_norm};
    both.dense.activation = WW_IDENTITY;
    both.norm.rewrites_output = false;
    return both;
}

static ww_status check_gradients(const char *operation, const ww_between_attentions_args *args)
{
    if (!args->wide.activation || args->wide.residual) {
        return ww_refuse(operation, "wide must have an activation, and no residual");
    }
    if ((has_next(args) && args->next.grad_input != args->last_norm.grad_output) ||
        args->last_norm.grad_input != args->narrow.grad_output ||
        args->narrow.grad_input != args->wide.grad_output ||
        args->wide.grad_input != args->middle_norm.grad_output ||
        args->middle_norm.grad_input != args->projection.grad_output) {
        return ww_refuse(operation, "each grad_input must be the grad_output of the layer before");
    }
    if (args->middle_norm.grad_sum != args->narrow.grad_output) {
        return ww_refuse(operation, "middle_norm.grad_sum must be narrow.grad_output");
    }
    if (args->middle_norm.output != args->wide.input) {
        return ww_refuse(operation, "middle_norm.output must be wide.input");
    }
    return WW_SUCCESS;
}

static bool is_plain_product(const ww_dense_args *dense)
{
    return suits_strips(dense) && !dense->activation && !dense->previous_activation &&
           are_vectors(dense->weight, dense->grad_output, dense->grad_input);
}

/* From `narrow` on. Whether it takes the last two as well is another matter. */
static bool takes_kernel(const ww_between_attentions_args *args)
{
    ww_dense_norm_args both = wide_and_norm(args);
    both.norm = args->middle_norm;
    return has_back_kernel(both.norm.columns) && suits_norm_gradients(&both) &&
           args->wide.activation == WW_GELU && are_vectors(args->wide.bias, args->wide.output) &&
           is_plain_product(&args->narrow) && is_plain_product(&args->projection);
}

static bool kernel_takes_next(const ww_between_attentions_args *args)
{
    ww_dense_norm_args last = last_two(args);
    return has_next(args) && suits_norm_gradients(&last) && takes_kernel(args);
}

/* The plain calls need the wide layer's input. If there is no buffer for it, the workspace starts
 * with one. */
static size_t lent_bytes(const ww_between_attentions_args *args)
{
    return args->wide.input ? 0 : output_bytes(&args->projection);
}

size_t ww_between_attentions_backward_workspace_bytes(const ww_between_attentions_args *args)
{
    if (check_chain(__func__, args) != WW_SUCCESS) {
        return 0;
    }
    ww_dense_norm_args last = last_two(args);
    ww_dense_norm_args middle = wide_and_norm(args);
    ww_dense_pair_args pair = middle_pair(args);
    if (kernel_takes_next(args)) {
        return 2 * back_parts_bytes(&middle.norm);
    }
    int64_t bytes = has_next(args) ? ww_dense_norm_workspace_bytes(&last)
                                   : ww_layer_norm_workspace_bytes(&last.norm);
    if (takes_kernel(args)) {
        return (size_t)ww_max(bytes, back_parts_bytes(&middle.norm));
    }
    bytes = ww_max(bytes, ww_dense_pair_workspace_bytes(&pair));
    bytes = ww_max(bytes, ww_dense_norm_workspace_bytes(&middle));
    return lent_bytes(args) + (size_t)ww_max(bytes, ww_dense_workspace_bytes(&args->projection));
}

static ww_status call_from_narrow(ww_between_attentions_args args, char *workspace, size_t bytes,
                                  ww_stream stream)
{
    if (size_t lent = lent_bytes(&args)) {
        args.wide.input = args.middle_norm.output = workspace;
        args.middle_norm.rewrites_output = true;
        workspace += lent;
        bytes -= lent;
    }
    if (args.middle_norm.rewrites_output) {
        ww_layer_norm_args norm = as_repeated(args.middle_norm);
        WW_TRY(ww_layer_norm_forward(&norm, NULL, 0, stream));
    }
    ww_dense_pair_args pair = middle_pair(&args);
    ww_dense_norm_args middle = wide_and_norm(&args);
    ww_dense_args projection = input_gradient_alone(args.projection);
    WW_TRY(ww_dense_pair_backward(&pair, workspace, bytes, stream));
    WW_TRY(ww_dense_norm_backward(&middle, workspace, bytes, stream));
    return ww_dense_backward(&projection, workspace, bytes, stream);
}

ww_status ww_between_attentions_backward(const ww_between_attentions_args *args, void *workspace,
                                         size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_chain(__func__, args));
    WW_TRY(check_gradients(__func__, args));
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes,
                              ww_between_attentions_backward_workspace_bytes(args)));
    ww_dense_norm_args last = last_two(args);
    if (kernel_takes_next(args)) {
        return launch_back_between_attentions(args, (float *)workspace, stream);
    }
    WW_TRY(has_next(args) ? ww_dense_norm_backward(&last, workspace, workspace_bytes, stream)
                          : ww_layer_norm_backward(&last.norm, workspace, workspace_bytes, stream));
    if (!takes_kernel(args)) {
        return call_from_narrow(*args, (char *)workspace, workspace_bytes, stream);
    }
    ww_between_attentions_args rest = *args;
    rest.next = {};
    return launch_back_between_attentions(&rest, (float *)workspace, stream);
}
