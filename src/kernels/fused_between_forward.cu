/* Chooses between fused_chain.cu and the calls that it stands for. */
#include "kernels/fused.h"

static bool follows(const ww_dense_args *before, ww_type type, int64_t rows, int64_t columns)
{
    return type == before->type && rows == before->rows && columns == before->outputs;
}

static bool takes_output(const ww_dense_args *before, const ww_dense_args *dense)
{
    return follows(before, dense->type, dense->rows, dense->inputs);
}

static bool takes_output(const ww_dense_args *before, const ww_layer_norm_args *norm)
{
    return follows(before, norm->type, norm->rows, norm->columns);
}

ww_status check_chain(const char *operation, const ww_between_attentions_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    const ww_dense_args *projection = &args->projection;
    if (!takes_output(projection, &args->middle_norm) || !takes_output(projection, &args->wide) ||
        !takes_output(&args->wide, &args->narrow) || args->narrow.outputs != projection->outputs ||
        !takes_output(projection, &args->last_norm) ||
        (has_next(args) && !takes_output(projection, &args->next))) {
        return ww_refuse(operation,
                         "all layers must have the same type and rows, each must take "
                         "the width of the one before, and narrow give the projection's");
    }
    WW_TRY(ww_check_type(operation, projection->type));
    WW_TRY(check_output_size(operation, projection));
    return check_output_size(operation, &args->wide);
}

/* On an H100 the kernel is ahead of the plain calls from there on, even with a small last wave. */
static bool has_enough_strips(int64_t rows)
{
    return 8 * strips_for(rows) >= 3 * ww_current_device().multiprocessors;
}

bool ww_between_attentions_forward_is_fused(const ww_between_attentions_args *args)
{
    if (check_chain(__func__, args) != WW_SUCCESS) {
        return false;
    }
    const ww_dense_args *projection = &args->projection;
    bool next_suits = !has_next(args) || (suits_strips(&args->next) && !args->next.activation);
    return suits_strips(projection) && suits_strips(&args->wide) && suits_strips(&args->narrow) &&
           next_suits && !projection->activation && args->wide.activation == WW_GELU &&
           !args->narrow.activation && projection->inputs == projection->outputs &&
           is_chain_width(projection->outputs) && has_enough_strips(projection->rows) &&
           has_wgmma();
}

static bool is_vector_or_null(const void *pointer)
{
    return ww_is_aligned(pointer, VECTOR_BYTES);
}

static bool has_plain_buffers(const ww_dense_args *dense)
{
    return are_vectors(dense->weight) && is_vector_or_null(dense->bias) &&
           !dense->before_activation;
}

static bool has_plain_buffers(const ww_layer_norm_args *norm)
{
    return are_vectors(norm->weight, norm->bias) && is_vector_or_null(norm->output) &&
           ww_is_aligned(norm->statistics, 2 * sizeof(float)) && !norm->residual && !norm->sum &&
           norm->epsilon >= 0;
}

static bool takes_kernel(const ww_between_attentions_args *args)
{
    const ww_dense_args *projection = &args->projection;
    const ww_dense_args *next = &args->next;
    bool end_suits = has_next(args)
                         ? has_plain_buffers(next) && are_vectors(next->output) && !next->residual
                         : args->last_norm.output != NULL;
    return ww_between_attentions_forward_is_fused(args) && end_suits &&
           has_plain_buffers(projection) && has_plain_buffers(&args->middle_norm) &&
           has_plain_buffers(&args->wide) && has_plain_buffers(&args->narrow) &&
           has_plain_buffers(&args->last_norm) && !args->wide.output && !args->wide.residual &&
           are_vectors(projection->input, projection->residual, projection->output,
                       args->narrow.output);
}

typedef struct PlainCalls {
    ww_dense_norm_args first;
    ww_dense_args wide;
    ww_dense_norm_args second;
    ww_dense_args next;
    size_t lent_bytes; /* at the start of the workspace, for the outputs that were not given */
} PlainCalls;

static void *given_or_lent(void *output, const ww_dense_args *like, char *workspace, size_t *lent)
{
    if (output) {
        return output;
    }
    size_t offset = *lent;
    *lent += output_bytes(like);
    return workspace ? workspace + offset : NULL;
}

static PlainCalls as_plain_calls(const ww_between_attentions_args *args, char *workspace)
{
    PlainCalls calls = {{args->projection, args->middle_norm},
                        args->wide,
                        {args->narrow, args->last_norm},
                        args->next};
    size_t *lent = &calls.lent_bytes;
    calls.first.norm.input = calls.second.dense.residual = args->projection.output;
    calls.wide.input = calls.first.norm.output =
        given_or_lent(args->middle_norm.output, &args->projection, workspace, lent);
    calls.second.dense.input = calls.wide.output =
        given_or_lent(args->wide.output, &args->wide, workspace, lent);
    calls.second.norm.input = args->narrow.output;
    if (has_next(args)) {
        calls.next.input = calls.second.norm.output =
            given_or_lent(args->last_norm.output, &args->narrow, workspace, lent);
    }
    return calls;
}

size_t ww_between_attentions_forward_workspace_bytes(const ww_between_attentions_args *args)
{
    if (check_chain(__func__, args) != WW_SUCCESS || takes_kernel(args)) {
        return 0;
    }
    int64_t most = has_next(args) ? ww_dense_workspace_bytes(&args->next) : 0;
    most = ww_max(most, ww_dense_workspace_bytes(&args->projection));
    most = ww_max(most, ww_dense_workspace_bytes(&args->wide));
    most = ww_max(most, ww_dense_workspace_bytes(&args->narrow));
    return as_plain_calls(args, NULL).lent_bytes + (size_t)most;
}

ww_status ww_between_attentions_forward(const ww_between_attentions_args *args, void *workspace,
                                        size_t workspace_bytes, ww_stream stream)
{
    WW_TRY(check_chain(__func__, args));
    if (takes_kernel(args)) {
        return launch_chain_forward(args, stream);
    }
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes,
                              ww_between_attentions_forward_workspace_bytes(args)));
    PlainCalls calls = as_plain_calls(args, (char *)workspace);
    void *rest = workspace ? (char *)workspace + calls.lent_bytes : NULL;
    size_t bytes = workspace_bytes - calls.lent_bytes;
    WW_TRY(ww_dense_norm_forward(&calls.first, rest, bytes, stream));
    WW_TRY(ww_dense_forward(&calls.wide, rest, bytes, stream));
    WW_TRY(ww_dense_norm_forward(&calls.second, rest, bytes, stream));
    return has_next(args) ? ww_dense_forward(&calls.next, rest, bytes, stream) : WW_SUCCESS;
}
