/* The wiring of a transformer: what each of a block's seven layers reads and writes, in both
 * passes. A lesson then only has to call them in order. */
#pragma once

#include "transformer.h"

/* A block's buffers. Each has a row for every token of the batch. */
typedef struct Buffers {
    /* What the backward pass needs of the forward pass. The block's output is the next's input. */
    void *input, *first_normed, *qkv, *attended;
    void *middle, *second_normed, *z, *hidden; /* z is GELU's argument, and hidden its result */
    float *first_statistics, *log_sum_exp, *second_statistics;
    /* Gradients are soon done with, so the blocks share these. */
    void *grad_input, *grad_normed, *grad_qkv, *grad_attended, *grad_middle, *grad_z;
} Buffers;

typedef struct Stack {
    Transformer *net;
    Buffers at[MAX_BLOCKS + 1]; /* the one after the last serves the final norm */
} Stack;

static inline long rows_of(const Transformer *net)
{
    return net->batch * net->length;
}

/* Room for this many vectors for each token. */
static inline void *vectors(Transformer *net, long count)
{
    return own(net, rows_of(net) * count * net->config.width, element_bytes(net));
}

static inline float *floats(Transformer *net, long count)
{
    return (float *)own(net, rows_of(net) * count, sizeof(float));
}

static inline Buffers up_to_first_norm(Transformer *net, Buffers at, void *grad_input)
{
    at.input = vectors(net, 1);
    at.first_normed = at.first_normed ? at.first_normed : vectors(net, 1);
    at.first_statistics = floats(net, 2);
    at.grad_input = grad_input;
    return at;
}

/* What the backward pass works out again. The blocks share one buffer for each such thing, and z
 * is then never stored. */
typedef enum Recomputed { NOTHING, GELU_AND_FIRST_NORM, GELU_AND_BOTH_NORMS } Recomputed;

static inline Stack stack_create(Transformer *net, Recomputed recomputed)
{
    bool recomputes = recomputed != NOTHING;
    Stack stack = {net};
    Buffers shared = {NULL};
    shared.grad_normed = vectors(net, 1);
    shared.grad_qkv = vectors(net, 3);
    shared.grad_attended = vectors(net, 1);
    shared.grad_middle = vectors(net, 1);
    shared.grad_z = vectors(net, 4);
    shared.first_normed = recomputes ? vectors(net, 1) : NULL;
    shared.second_normed = recomputed == GELU_AND_BOTH_NORMS ? vectors(net, 1) : NULL;
    shared.hidden = recomputes ? vectors(net, 4) : NULL;
    void *grad_inputs[] = {vectors(net, 1), vectors(net, 1)};

    size_t blocks = (size_t)net->config.layers;
    for (size_t b = 0; b < blocks; b++) {
        Buffers *at = &stack.at[b];
        *at = up_to_first_norm(net, shared, grad_inputs[b % 2]);
        at->qkv = vectors(net, 3);
        at->attended = vectors(net, 1);
        at->log_sum_exp = floats(net, net->config.heads);
        at->middle = vectors(net, 1);
        at->second_normed = shared.second_normed ? shared.second_normed : vectors(net, 1);
        at->second_statistics = floats(net, 2);
        at->z = recomputes ? NULL : vectors(net, 4);
        at->hidden = recomputes ? shared.hidden : vectors(net, 4);
    }
    stack.at[blocks] = up_to_first_norm(net, shared, grad_inputs[blocks % 2]);
    return stack;
}

/* A buffer, and where its gradient goes. */
typedef struct Wire {
    void *values, *gradient;
} Wire;

static inline Wire wire(void *values, void *gradient)
{
    Wire both = {values, gradient};
    return both;
}

static inline ww_dense_args dense_between(const Transformer *net, Layer layer, Wire from,
                                          long inputs, Wire to, long outputs)
{
    ww_dense_args args = {net->type, rows_of(net), inputs, outputs};
    args.tf32 = net->config.precision == WW_PRECISION_TF32;
    args.input = from.values;
    args.weight = weights_at(net, layer.weight);
    args.bias = weights_at(net, layer.bias);
    args.output = to.values;
    args.grad_output = to.gradient;
    args.grad_input = from.gradient;
    args.grad_weight = net->gradient + layer.weight;
    args.grad_bias = net->gradient + layer.bias;
    return args;
}

static inline ww_layer_norm_args norm_between(const Transformer *net, Layer layer, Wire from,
                                              Wire to, float *statistics)
{
    ww_layer_norm_args args = {net->type, rows_of(net), net->config.width};
    args.input = from.values;
    args.weight = weights_at(net, layer.weight);
    args.bias = weights_at(net, layer.bias);
    args.output = to.values;
    args.statistics = statistics;
    args.grad_output = to.gradient;
    args.grad_input = from.gradient;
    args.grad_weight = net->gradient + layer.weight;
    args.grad_bias = net->gradient + layer.bias;
    return args;
}

static inline ww_embedding_args embedding_of(const Stack *stack)
{
    const Transformer *net = stack->net;
    ww_embedding_args args = {net->type, rows_of(net), net->config.vocabulary, net->config.width};
    args.ids = net->tokens;
    args.table = weights_at(net, net->token_table);
    args.output = stack->at[0].input;
    args.positions = WW_LEARNED_POSITIONS;
    args.sequence = net->length;
    args.position_table = weights_at(net, net->position_table);
    args.position_rows = net->config.context;
    args.grad_output = stack->at[0].grad_input;
    args.grad_table = net->gradient + net->token_table;
    args.grad_position_table = net->gradient + net->position_table;
    return args;
}

/* ---- The attention branch: middle = input + out(attention(qkv(norm(input)))) ---- */

static inline ww_layer_norm_args first_norm_of(const Stack *stack, int b)
{
    const Transformer *net = stack->net;
    const Buffers *at = &stack->at[b];
    ww_layer_norm_args args =
        norm_between(net, net->blocks[b].first_norm, wire(at->input, at->grad_input),
                     wire(at->first_normed, at->grad_normed), at->first_statistics);
    /* The input also went round the branch, and the gradient of that path joins here. */
    args.grad_sum = b < net->config.layers ? at->grad_middle : NULL;
    return args;
}

static inline ww_dense_args qkv_of(const Stack *stack, int b)
{
    const Transformer *net = stack->net;
    const Buffers *at = &stack->at[b];
    long width = net->config.width;
    return dense_between(net, net->blocks[b].qkv, wire(at->first_normed, at->grad_normed), width,
                         wire(at->qkv, at->grad_qkv), 3 * width);
}

/* A row of `qkv` is a token's query, key and value, so strides take the place of any copying. */
static inline ww_attention_args attention_of(const Stack *stack, int b)
{
    const Transformer *net = stack->net;
    const Buffers *at = &stack->at[b];
    long width = net->config.width;
    long head_size = width / net->config.heads;
    size_t part = (size_t)width * element_bytes(net);
    ww_attention_strides strides = {net->length * 3 * width, 3 * width, head_size};
    ww_attention_args args = {net->type,   net->batch,  net->config.heads,
                              net->length, net->length, head_size};
    args.is_causal = net->config.model == WW_GPT;
    args.query = at->qkv;
    args.key = (char *)at->qkv + part;
    args.value = (char *)at->qkv + 2 * part;
    args.query_strides = args.key_strides = args.value_strides = strides;
    args.output = at->attended;
    args.log_sum_exp = at->log_sum_exp;
    args.grad_output = at->grad_attended;
    args.grad_query = at->grad_qkv;
    args.grad_key = (char *)at->grad_qkv + part;
    args.grad_value = (char *)at->grad_qkv + 2 * part;
    return args;
}

static inline ww_dense_args out_of(const Stack *stack, int b)
{
    const Transformer *net = stack->net;
    const Buffers *at = &stack->at[b];
    long width = net->config.width;
    ww_dense_args args =
        dense_between(net, net->blocks[b].out, wire(at->attended, at->grad_attended), width,
                      wire(at->middle, at->grad_middle), width);
    args.residual = at->input;
    return args;
}

/* ---- The MLP branch: output = middle + down(GELU(up(norm(middle)))) ---- */

static inline ww_layer_norm_args second_norm_of(const Stack *stack, int b)
{
    const Transformer *net = stack->net;
    const Buffers *at = &stack->at[b];
    ww_layer_norm_args args =
        norm_between(net, net->blocks[b].second_norm, wire(at->middle, at->grad_middle),
                     wire(at->second_normed, at->grad_normed), at->second_statistics);
    args.grad_sum = stack->at[b + 1].grad_input;
    return args;
}

static inline ww_dense_args up_of(const Stack *stack, int b)
{
    const Transformer *net = stack->net;
    const Buffers *at = &stack->at[b];
    long width = net->config.width;
    ww_dense_args args =
        dense_between(net, net->blocks[b].up, wire(at->second_normed, at->grad_normed), width,
                      wire(at->hidden, at->grad_z), 4 * width);
    args.activation = WW_GELU;
    args.before_activation = at->z;
    args.grad_output_has_slope = true;
    return args;
}

static inline ww_dense_args down_of(const Stack *stack, int b)
{
    const Transformer *net = stack->net;
    const Buffers *at = &stack->at[b];
    const Buffers *next = &stack->at[b + 1];
    long width = net->config.width;
    ww_dense_args args = dense_between(net, net->blocks[b].down, wire(at->hidden, at->grad_z),
                                       4 * width, wire(next->input, next->grad_input), width);
    args.residual = at->middle;
    args.previous_activation = at->z ? WW_GELU : WW_IDENTITY;
    args.previous_before_activation = at->z;
    return args;
}

/* ---- The calls ---- */

static inline void embedding_forward(Transformer *net, ww_embedding_args args)
{
    LIBRARY(ww_embedding_forward(&args, NULL, 0, net->stream));
}

static inline void embedding_backward(Transformer *net, ww_embedding_args args)
{
    RUN(net, ww_embedding_backward, ww_embedding_workspace_bytes, &args);
}

static inline void norm_forward(Transformer *net, ww_layer_norm_args args)
{
    LIBRARY(ww_layer_norm_forward(&args, NULL, 0, net->stream));
}

static inline void norm_backward(Transformer *net, ww_layer_norm_args args)
{
    RUN(net, ww_layer_norm_backward, ww_layer_norm_workspace_bytes, &args);
}

static inline void dense_forward(Transformer *net, ww_dense_args args)
{
    RUN(net, ww_dense_forward, ww_dense_workspace_bytes, &args);
}

static inline void dense_backward(Transformer *net, ww_dense_args args)
{
    RUN(net, ww_dense_backward, ww_dense_workspace_bytes, &args);
}

static inline void attention_forward(Transformer *net, ww_attention_args args)
{
    LIBRARY(ww_attention_forward(&args, NULL, 0, net->stream));
}

static inline void attention_backward(Transformer *net, ww_attention_args args)
{
    RUN(net, ww_attention_backward, ww_attention_workspace_bytes, &args);
}
