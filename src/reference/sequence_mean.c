#include "reference/sequence_mean.h"

/* How much of its sequence's mean an element of the input makes up. */
static double share_of(const ww_sequence_mean_args *args, int64_t element)
{
    int64_t token = element / args->width % args->tokens;
    int64_t sequence = element / args->width / args->tokens;
    int64_t length = args->lengths ? args->lengths[sequence] : args->tokens;
    return token < length ? 1.0 / (double)(length < args->tokens ? length : args->tokens) : 0;
}

static int64_t output_of(const ww_sequence_mean_args *args, int64_t element)
{
    return element / args->width / args->tokens * args->width + element % args->width;
}

void reference_sequence_mean_forward(const ww_sequence_mean_args *args, double *output)
{
    for (int64_t i = 0; i < args->batch * args->width; i++) {
        output[i] = 0;
    }
    for (int64_t i = 0; i < args->batch * args->tokens * args->width; i++) {
        output[output_of(args, i)] += share_of(args, i) * ((const float *)args->input)[i];
    }
}

void reference_sequence_mean_backward(const ww_sequence_mean_args *args, double *grad_input)
{
    for (int64_t i = 0; i < args->batch * args->tokens * args->width; i++) {
        grad_input[i] = share_of(args, i) * ((const float *)args->grad_output)[output_of(args, i)];
    }
}
