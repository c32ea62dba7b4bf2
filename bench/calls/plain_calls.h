/* The calls that only move memory. Each has a comment that names its sizes. */
#pragma once

#include "call.h"

/* Count. */
static ww_status sum(Call *call)
{
    int64_t count = call->sizes[0];
    const void *input = array(call, FORWARD, count);
    return ww_sum(call->type, input, count, floats(call, FORWARD, 1), SCRATCH(call));
}

/* Count. */
static ww_status scan(Call *call)
{
    int64_t count = call->sizes[0];
    float *input = floats(call, BOTH, count);
    float *output = floats(call, BOTH, count);
    return call->pass == FORWARD
               ? ww_scan(WW_F32, WW_INCLUSIVE, input, output, count, SCRATCH(call))
               : ww_scan_i32(WW_EXCLUSIVE, (int32_t *)input, (int32_t *)output, count,
                             SCRATCH(call));
}

/* Count. */
static ww_status histogram(Call *call)
{
    int64_t count = call->sizes[0];
    const uint8_t *input = take_bytes(call, BOTH, (size_t)count);
    void *bins = take_bytes(call, BOTH, WW_HISTOGRAM_BINS * sizeof(uint64_t));
    return call->pass == FORWARD ? ww_histogram(input, count, bins, NULL)
                                 : ww_histogram_u32(input, count, bins, NULL);
}

/* Rows, columns. */
static ww_status transpose(Call *call)
{
    const int64_t *n = call->sizes;
    const void *input = array(call, FORWARD, n[0] * n[1]);
    return ww_transpose(call->type, input, n[0], n[1], array(call, FORWARD, n[0] * n[1]), NULL);
}

/* Rows, columns. */
static ww_status convert(Call *call)
{
    ww_convert_args args = {call->sizes[0], call->sizes[1], WW_F32, .output_type = call->type};
    args.input = floats(call, FORWARD, args.rows * args.columns);
    args.output = array(call, FORWARD, args.rows * args.columns);
    return ww_convert(&args, NULL);
}

/* Rows, columns. */
static ww_status column_sum(Call *call)
{
    ww_column_sum_args args = {call->type, call->sizes[0], call->sizes[1]};
    args.input = array(call, FORWARD, args.rows * args.columns);
    args.output = floats(call, FORWARD, args.columns);
    return ww_column_sum(&args, SCRATCH(call));
}

/* Count. */
static ww_status activation(Call *call)
{
    ww_activation_args args = {call->type, WW_GELU, call->sizes[0]};
    args.input = array(call, BOTH, args.count);
    args.output = array(call, FORWARD, args.count);
    args.grad_output = array(call, BACKWARD, args.count);
    args.grad_input = array(call, BACKWARD, args.count);
    return EITHER_PASS(call, ww_activation, &args, NULL);
}

/* Count. */
static ww_status dropout(Call *call)
{
    ww_dropout_args args = {call->type, call->sizes[0], .probability = 0.1f};
    args.input = args.grad_output = array(call, BOTH, args.count);
    args.output = args.grad_input = array(call, BOTH, args.count);
    return EITHER_PASS(call, ww_dropout, &args, NULL);
}

/* Rows, columns. */
static ww_status softmax(Call *call)
{
    ww_softmax_args args = {call->type, call->sizes[0], call->sizes[1]};
    int64_t count = args.rows * args.columns;
    args.input = args.grad_output = array(call, BOTH, count);
    args.output = array(call, BOTH, count);
    args.grad_input = array(call, BACKWARD, count);
    return EITHER_PASS(call, ww_softmax, &args, NULL);
}

/* Rows, columns. */
static ww_status cross_entropy(Call *call)
{
    ww_cross_entropy_args args = {call->type, call->sizes[0], call->sizes[1]};
    args.logits = array(call, BOTH, args.rows * args.columns);
    args.labels = numbers(call, BOTH, args.rows, args.columns);
    args.loss = floats(call, BOTH, 1);
    args.grad_logits = array(call, BACKWARD, args.rows * args.columns);
    return EITHER_PASS(call, ww_cross_entropy, &args, SCRATCH(call));
}

/* Count. */
static ww_status squared_error(Call *call)
{
    ww_squared_error_args args = {call->type, call->sizes[0]};
    args.prediction = array(call, BOTH, args.count);
    args.target = array(call, BOTH, args.count);
    args.loss = floats(call, BOTH, 1);
    args.grad_prediction = array(call, BACKWARD, args.count);
    return EITHER_PASS(call, ww_squared_error, &args, SCRATCH(call));
}

/* All but its input and the gradient of its output, which it may share with a dense layer. */
static ww_layer_norm_args norm_of(Call *call, int64_t rows, int64_t columns)
{
    ww_layer_norm_args args = {call->type, rows, columns};
    args.weight = array(call, BOTH, columns);
    args.bias = array(call, FORWARD, columns);
    args.output = array(call, FORWARD, rows * columns);
    args.statistics = floats(call, BOTH, 2 * rows);
    args.grad_input = array(call, BACKWARD, rows * columns);
    args.grad_weight = floats(call, BACKWARD, columns);
    args.grad_bias = floats(call, BACKWARD, columns);
    return args;
}

/* Rows, columns. */
static ww_status layer_norm(Call *call)
{
    ww_layer_norm_args args = norm_of(call, call->sizes[0], call->sizes[1]);
    args.input = array(call, BOTH, args.rows * args.columns);
    args.grad_output = array(call, BACKWARD, args.rows * args.columns);
    return EITHER_PASS(call, ww_layer_norm, &args, SCRATCH(call));
}

/* Rows, channels. The statistics take a pass of their own over what each pass reads. */
static ww_status batch_norm(Call *call)
{
    ww_batch_norm_args args = {call->type,       call->sizes[0], call->sizes[1],
                               .training = true, .relu = true,   .epsilon = 1e-5f};
    int64_t count = args.rows * args.channels;
    args.input = array(call, BOTH, count);
    args.grad_output = array(call, BACKWARD, count);
    call->bytes *= 2;
    args.output = args.grad_input = array(call, BOTH, count);
    args.weight = array(call, BOTH, args.channels);
    args.bias = array(call, BOTH, args.channels);
    args.mean = floats(call, BOTH, args.channels);
    args.inverse_deviation = floats(call, BOTH, args.channels);
    args.grad_weight = floats(call, BACKWARD, args.channels);
    args.grad_bias = floats(call, BACKWARD, args.channels);
    return EITHER_PASS(call, ww_batch_norm, &args, SCRATCH(call));
}

/* Batch, side, channels, window, stride. */
static ww_status pooling(Call *call)
{
    const int64_t *n = call->sizes;
    ww_pooling_args args = {call->type, WW_MAX_POOLING, n[0], n[1], n[1], n[2]};
    args.window_height = args.window_width = (int)n[3];
    args.stride_height = args.stride_width = (int)n[4];
    int64_t side = (n[1] - n[3]) / n[4] + 1;
    args.input = args.grad_input = array(call, BOTH, n[0] * n[1] * n[1] * n[2]);
    args.grad_output = args.output = array(call, BOTH, n[0] * side * side * n[2]);
    args.indices = take_bytes(call, BOTH, ww_pooling_indices_bytes(&args));
    return EITHER_PASS(call, ww_pooling, &args, NULL);
}

/* Tokens, vocabulary, width. */
static ww_status embedding(Call *call)
{
    ww_embedding_args args = {call->type, call->sizes[0], call->sizes[1], call->sizes[2]};
    args.ids = numbers(call, BOTH, args.tokens, args.vocabulary);
    args.table = array(call, FORWARD, args.vocabulary * args.width);
    args.grad_output = args.output = array(call, BOTH, args.tokens * args.width);
    args.grad_table = floats(call, BACKWARD, args.vocabulary * args.width);
    return EITHER_PASS(call, ww_embedding, &args, SCRATCH(call));
}

/* Batch, tokens, width. */
static ww_status sequence_mean(Call *call)
{
    ww_sequence_mean_args args = {call->type, call->sizes[0], call->sizes[1], call->sizes[2]};
    args.input = args.grad_input = array(call, BOTH, args.batch * args.tokens * args.width);
    args.grad_output = args.output = array(call, BOTH, args.batch * args.width);
    return EITHER_PASS(call, ww_sequence_mean, &args, NULL);
}

/* Count. It reads and writes the parameters and both moments. The second pass is a step that
 * defers half of them, and then catches up. */
static ww_status optimizer(Call *call)
{
    ww_optimizer_args args = {
        WW_ADAMW,       call->sizes[0],   .type = call->type,     .beta1 = 0.9f,
        .beta2 = 0.99f, .epsilon = 1e-8f, .learning_rate = 1e-3f, .step = 1};
    args.parameters = floats(call, BOTH, args.count);
    args.first_moment = floats(call, BOTH, args.count);
    args.second_moment = floats(call, BOTH, args.count);
    call->bytes *= 2;
    args.gradient = floats(call, BOTH, args.count);
    args.copy = array(call, BOTH, args.count);
    if (call->is_first) {
        CHECK(cudaMemset(args.second_moment, 0, (size_t)args.count * sizeof(float)));
    }
    args.deferred_count = call->pass == FORWARD ? 0 : args.count / 2;
    ww_status status = ww_optimizer_step(&args, SCRATCH(call));
    if (status != WW_SUCCESS || !args.deferred_count) {
        return status;
    }
    return ww_optimizer_catch_up(&args, args.count - args.deferred_count, args.deferred_count,
                                 call->workspace, NULL);
}

/* Rows, columns, top-k. */
static ww_status sample(Call *call)
{
    const int64_t *n = call->sizes;
    ww_sample_args args = {call->type, n[0], n[1], .temperature = 0.8f, .top_k = n[2]};
    args.logits = array(call, FORWARD, args.rows * args.columns);
    args.tokens = numbers(call, FORWARD, args.rows, 1);
    return ww_sample(&args, SCRATCH(call));
}

/* Batch, length. The batch is a whole epoch of bytes. */
static ww_status examples(Call *call)
{
    const int64_t *n = call->sizes;
    ww_examples_args args = {WW_BYTE_FEATURES,  n[0], n[1], .batch = n[0], .shuffle = true,
                             .type = call->type};
    args.values = take_bytes(call, FORWARD, (size_t)(n[0] * n[1]));
    args.labels = numbers(call, FORWARD, n[0], 10);
    args.batch_values = array(call, FORWARD, n[0] * n[1]);
    args.batch_labels = numbers(call, FORWARD, n[0], 1);
    return ww_examples_gather(&args, NULL);
}
