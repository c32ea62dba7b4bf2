/* The calls that multiply matrices. Each has a comment that names its sizes. */
#pragma once

#include "plain_calls.h"

/* A backward pass has two products for each one of the forward pass. */
static void count_products(Call *call, double multiply_adds)
{
    call->flops += (call->pass == FORWARD ? 2 : 4) * multiply_adds;
}

/* m, n, k. */
static ww_status matmul(Call *call)
{
    ww_matmul_args args = {call->type, call->sizes[0], call->sizes[1], call->sizes[2]};
    args.a = (ww_matrix){array(call, FORWARD, args.m * args.k), args.k};
    args.b = (ww_matrix){array(call, FORWARD, args.k * args.n), args.n};
    args.c = array(call, FORWARD, args.m * args.n);
    args.c_stride = args.n;
    count_products(call, (double)(args.m * args.n * args.k));
    return ww_matmul(&args, SCRATCH(call));
}

/* `users` are the passes that work out the parameters' gradients. */
static ww_dense_args dense_of(Call *call, int users, int64_t rows, int64_t inputs, int64_t outputs)
{
    ww_dense_args args = {call->type, rows, inputs, outputs};
    args.input = array(call, FORWARD | users, rows * inputs);
    args.weight = array(call, BOTH, inputs * outputs);
    args.bias = array(call, FORWARD, outputs);
    args.output = array(call, FORWARD, rows * outputs);
    args.grad_output = array(call, BACKWARD | THIRD, rows * outputs);
    args.grad_input = array(call, BACKWARD, rows * inputs);
    args.grad_weight = users ? floats(call, users, inputs * outputs) : NULL;
    args.grad_bias = users ? floats(call, users, outputs) : NULL;
    int products = ((call->pass & BOTH) != 0) + ((call->pass & users) != 0);
    call->flops += 2.0 * products * (double)(rows * inputs * outputs);
    return args;
}

/* Rows, inputs, outputs. */
static ww_status dense(Call *call)
{
    const int64_t *n = call->sizes;
    ww_dense_args args = dense_of(call, BACKWARD | THIRD, n[0], n[1], n[2]);
    return call->pass == THIRD ? ww_dense_gradients(&args, 1, SCRATCH(call))
                               : EITHER_PASS(call, ww_dense, &args, SCRATCH(call));
}

/* Rows, width. */
static ww_status dense_norm(Call *call)
{
    const int64_t *n = call->sizes;
    ww_dense_norm_args args = {dense_of(call, 0, n[0], n[1], n[1]), norm_of(call, n[0], n[1])};
    args.dense.residual = array(call, FORWARD, n[0] * n[1]);
    args.norm.input = args.dense.output;
    args.norm.grad_output = args.dense.grad_input;
    return EITHER_PASS(call, ww_dense_norm, &args, SCRATCH(call));
}

/* Rows, width, hidden width. */
static ww_status dense_pair(Call *call)
{
    const int64_t *n = call->sizes;
    ww_dense_pair_args args = {dense_of(call, 0, n[0], n[1], n[2])};
    call->pass = BACKWARD; /* the first layer goes forward again, and the second backward */
    args.second = dense_of(call, 0, n[0], n[2], n[1]);
    args.first.activation = WW_GELU;
    args.second.input = args.first.output;
    return ww_dense_pair_backward(&args, SCRATCH(call));
}

static ww_status go_back_between(Call *call, ww_between_attentions_args *args)
{
    call->flops += 2.0 * (double)(args->wide.rows * args->wide.inputs * args->wide.outputs);
    args->middle_norm.input = args->projection.output;
    args->last_norm.input = args->narrow.output;
    args->wide.input = args->middle_norm.output;
    args->narrow.input = args->wide.output; /* which is worked out again */
    args->last_norm.grad_output = args->next.grad_input;
    args->narrow.grad_output = args->middle_norm.grad_sum = args->last_norm.grad_input;
    args->wide.grad_output = args->narrow.grad_input;
    args->middle_norm.grad_output = args->wide.grad_input;
    args->projection.grad_output = args->middle_norm.grad_input;
    return ww_between_attentions_backward(args, SCRATCH(call));
}

/* Rows, width. Its floor is that of the products alone. */
static ww_status between_attentions(Call *call)
{
    int64_t rows = call->sizes[0];
    int64_t width = call->sizes[1];
    ww_between_attentions_args args = {0};
    args.projection = dense_of(call, 0, rows, width, width);
    args.projection.residual = array(call, FORWARD, rows * width);
    args.middle_norm = norm_of(call, rows, width);
    args.wide = dense_of(call, 0, rows, width, 4 * width);
    args.wide.activation = WW_GELU;
    args.narrow = dense_of(call, 0, rows, 4 * width, width);
    args.last_norm = norm_of(call, rows, width);
    args.next = dense_of(call, 0, rows, width, 3 * width);
    call->bytes = 0;
    if (call->pass == BACKWARD) {
        return go_back_between(call, &args);
    }
    args.wide.output = NULL;
    return ww_between_attentions_forward(&args, SCRATCH(call));
}

/* Rows, width, classes. */
static ww_status classifier(Call *call)
{
    const int64_t *n = call->sizes;
    call->pass = BACKWARD;
    ww_dense_args head = dense_of(call, BACKWARD, n[0], n[1], n[2]);
    call->flops *= 1.5; /* it goes forward too */
    head.weight_is_transposed = true;
    head.bias = head.grad_bias = NULL;
    head.grad_output = head.output;
    ww_classifier_args args = {head, {call->type, n[0], n[2]}};
    args.loss.logits = args.loss.grad_logits = head.output;
    args.loss.labels = numbers(call, BACKWARD, n[0], n[2]);
    args.loss.totals = take_bytes(call, BACKWARD, sizeof(ww_loss_totals));
    return ww_classifier_backward(&args, SCRATCH(call));
}

/* Batch, side, channels, filters, window. The output is as large as the input. */
static ww_status convolution(Call *call)
{
    const int64_t *n = call->sizes;
    ww_convolution_args args = {call->type, n[0], n[1], n[1], n[2], n[3], (int)n[4], (int)n[4]};
    args.padding_height = args.padding_width = (int)n[4] / 2;
    int64_t pixels = n[0] * n[1] * n[1];
    int64_t weights = n[2] * n[3] * n[4] * n[4];
    args.input = array(call, BOTH, pixels * args.channels);
    args.weight = array(call, BOTH, weights);
    args.grad_output = args.output = array(call, BOTH, pixels * args.filters);
    args.grad_input = array(call, BACKWARD, pixels * args.channels);
    args.grad_weight = floats(call, BACKWARD, weights);
    count_products(call, (double)(pixels * weights));
    return EITHER_PASS(call, ww_convolution, &args, SCRATCH(call));
}

/* Steps, batch, width. */
static ww_status gru(Call *call)
{
    const int64_t *n = call->sizes;
    ww_gru_args args = {call->type, n[0], n[1], n[2], n[2]};
    int64_t count = n[0] * n[1] * n[2];
    int64_t weights = 3 * n[2] * n[2];
    args.input = array(call, BOTH, count);
    args.input_weight = array(call, BOTH, weights);
    args.hidden_weight = array(call, BOTH, weights);
    args.output = array(call, BOTH, count);
    args.saved = array(call, BOTH, WW_GRU_SAVED * count);
    args.grad_output = array(call, BACKWARD, count);
    args.grad_input = array(call, BACKWARD, count);
    args.grad_input_weight = floats(call, BACKWARD, weights);
    args.grad_hidden_weight = floats(call, BACKWARD, weights);
    count_products(call, 2.0 * (double)(n[0] * n[1] * weights));
    return EITHER_PASS(call, ww_gru, &args, SCRATCH(call));
}

/* Batch, heads, length, head size. It is causal, which halves its two products. */
static ww_status attention(Call *call)
{
    const int64_t *n = call->sizes;
    ww_attention_args args = {call->type, n[0], n[1], n[2], n[2], n[3], .is_causal = true};
    int64_t count = n[0] * n[1] * n[2] * n[3];
    args.query = array(call, BOTH, count);
    args.key = array(call, BOTH, count);
    args.value = array(call, BOTH, count);
    args.output = array(call, BOTH, count);
    args.log_sum_exp = floats(call, BOTH, count / args.head_size);
    args.grad_output = array(call, BACKWARD, count);
    args.grad_query = array(call, BACKWARD, count);
    args.grad_key = array(call, BACKWARD, count);
    args.grad_value = array(call, BACKWARD, count);
    count_products(call, (double)(count * args.keys));
    return EITHER_PASS(call, ww_attention, &args, SCRATCH(call));
}

enum { PACK = FORWARD, REMEMBER = BACKWARD, STEP = THIRD, DEPTH = 3 };

static ww_decode_layer decode_layer(Call *call, int64_t weights)
{
    return (ww_decode_layer){array(call, PACK, weights)};
}

/* Batch, vocabulary, context, heads, head size. The floor of a step leaves the cache out. */
static ww_status decode(Call *call)
{
    const int64_t *n = call->sizes;
    int64_t width = n[3] * n[4];
    ww_decode_args args = {call->type, n[0], n[1], n[2], width, n[3], 4 * width, DEPTH};
    ww_decode_block blocks[DEPTH];
    for (int i = 0; i < DEPTH; i++) {
        blocks[i].attention_norm = blocks[i].mlp_norm = args.final_norm = decode_layer(call, width);
        blocks[i].qkv = decode_layer(call, 3 * width * width);
        blocks[i].out = decode_layer(call, width * width);
        blocks[i].up = decode_layer(call, width * args.hidden);
        blocks[i].down = decode_layer(call, width * args.hidden);
    }
    args.blocks = blocks;
    args.token_table = array(call, PACK, args.vocabulary * width);
    args.position_table = array(call, 0, args.context * width);
    args.packed = take_bytes(call, PACK | STEP, ww_decode_packed_bytes(&args));
    args.cache = take_bytes(call, 0, ww_decode_cache_bytes(&args));
    args.tokens = numbers(call, STEP, args.batch, args.vocabulary);
    args.positions = numbers(call, STEP, args.batch, args.context);
    args.logits = floats(call, STEP, args.batch * args.vocabulary);
    const void *qkv = array(call, REMEMBER, args.context * 3 * width);
    if (call->pass == REMEMBER) {
        call->bytes *= 2.0 * (double)(args.batch + 1) / 3; /* the queries stay where they are */
        return ww_decode_remember(&args, 0, WW_DECODE_ALL_ROWS, qkv, args.context, NULL);
    }
    return call->pass == PACK ? ww_decode_pack(&args, NULL) : ww_decode_step(&args, SCRATCH(call));
}
