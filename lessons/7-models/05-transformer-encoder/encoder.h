/* A classifier of texts, wired by hand, whose parts can be left out. */
#pragma once

#include "../block.h"

/* Each has all that those before it have. */
typedef enum Parts { BAG, ATTENTION, POSITIONS, WHOLE_BLOCK } Parts;

typedef struct Encoder {
    Transformer net;
    Stack stack;
    Parts parts;
    Layer head;
    Wire mean, logits;
    const int32_t *mask; /* each text's length. With NULL, padding counts as text */
} Encoder;

static Encoder *encoder_create(const ww_model *model, ww_config config, const float *parameters,
                               Parts parts)
{
    config.layers = parts == BAG ? 0 : config.layers;
    Encoder *encoder = host_allocate(1, sizeof *encoder);
    Transformer *net = &encoder->net;
    *net = transformer_create(model, &config, parameters);
    encoder->stack = stack_create(net, NOTHING);
    encoder->parts = parts;
    encoder->head = layer_named(model, "", "head");
    encoder->mean.values = own(net, config.batch * config.width, sizeof(float));
    encoder->mean.gradient = own(net, config.batch * config.width, sizeof(float));
    encoder->logits.values = own(net, config.batch * config.classes, sizeof(float));
    encoder->logits.gradient = own(net, config.batch * config.classes, sizeof(float));
    encoder->mask = net->lengths;
    /* With no MLP branch, what attention gives is the next block's input. */
    for (int b = 0; parts < WHOLE_BLOCK && b < config.layers; b++) {
        encoder->stack.at[b].middle = encoder->stack.at[b + 1].input;
        encoder->stack.at[b].grad_middle = encoder->stack.at[b + 1].grad_input;
    }
    return encoder;
}

static void encoder_destroy(Encoder *encoder)
{
    transformer_destroy(&encoder->net);
    free(encoder);
}

static ww_embedding_args words_of(const Encoder *encoder)
{
    ww_embedding_args args = embedding_of(&encoder->stack);
    if (encoder->parts < POSITIONS) {
        args.positions = WW_NO_POSITIONS;
        args.position_table = NULL;
        args.grad_position_table = NULL;
    }
    return args;
}

/* The mask is needed in the only two layers that look at more than one token. */
static ww_attention_args masked_attention_of(const Encoder *encoder, int b)
{
    ww_attention_args args = attention_of(&encoder->stack, b);
    args.key_lengths = encoder->mask;
    return args;
}

static ww_sequence_mean_args mean_of(const Encoder *encoder)
{
    const Transformer *net = &encoder->net;
    const Buffers *last = &encoder->stack.at[net->config.layers];
    return (ww_sequence_mean_args){
        .type = net->type,
        .batch = net->batch,
        .tokens = net->length,
        .width = net->config.width,
        .lengths = encoder->mask,
        .input = last->first_normed,
        .output = encoder->mean.values,
        .grad_output = encoder->mean.gradient,
        .grad_input = last->grad_normed,
    };
}

static ww_dense_args head_of(const Encoder *encoder)
{
    const Transformer *net = &encoder->net;
    ww_dense_args args = dense_between(net, encoder->head, encoder->mean, net->config.width,
                                       encoder->logits, net->config.classes);
    args.rows = net->batch;
    args.weight_is_transposed = true;
    return args;
}

/* Adds to the totals, and leaves the gradient of the logits. */
static void find_loss(Encoder *encoder)
{
    Transformer *net = &encoder->net;
    ww_cross_entropy_args args = {
        .type = net->type,
        .rows = net->batch,
        .columns = net->config.classes,
        .logits = encoder->logits.values,
        .labels = net->labels,
        .grad_logits = encoder->logits.gradient,
        .totals = net->totals,
    };
    RUN(net, ww_cross_entropy_backward, ww_cross_entropy_workspace_bytes, &args);
}

static void forward(Encoder *encoder)
{
    Transformer *net = &encoder->net;
    const Stack *stack = &encoder->stack;
    int blocks = (int)net->config.layers;
    embedding_forward(net, words_of(encoder));
    for (int b = 0; b < blocks; b++) {
        norm_forward(net, first_norm_of(stack, b));
        dense_forward(net, qkv_of(stack, b));
        attention_forward(net, masked_attention_of(encoder, b));
        dense_forward(net, out_of(stack, b));
        if (encoder->parts == WHOLE_BLOCK) {
            norm_forward(net, second_norm_of(stack, b));
            dense_forward(net, up_of(stack, b));
            dense_forward(net, down_of(stack, b));
        }
    }
    norm_forward(net, first_norm_of(stack, blocks));
    ww_sequence_mean_args mean = mean_of(encoder);
    LIBRARY(ww_sequence_mean_forward(&mean, net->stream));
    dense_forward(net, head_of(encoder));
    find_loss(encoder);
}

static void backward(Encoder *encoder)
{
    Transformer *net = &encoder->net;
    const Stack *stack = &encoder->stack;
    int blocks = (int)net->config.layers;
    dense_backward(net, head_of(encoder));
    ww_sequence_mean_args mean = mean_of(encoder);
    LIBRARY(ww_sequence_mean_backward(&mean, net->stream));
    norm_backward(net, first_norm_of(stack, blocks));
    for (int b = blocks - 1; b >= 0; b--) {
        if (encoder->parts == WHOLE_BLOCK) {
            dense_backward(net, down_of(stack, b));
            dense_backward(net, up_of(stack, b));
            norm_backward(net, second_norm_of(stack, b));
        }
        dense_backward(net, out_of(stack, b));
        attention_backward(net, masked_attention_of(encoder, b));
        dense_backward(net, qkv_of(stack, b));
        norm_backward(net, first_norm_of(stack, b));
    }
    embedding_backward(net, words_of(encoder));
}

static void take_step(Encoder *encoder, const ww_examples_args *feed)
{
    LIBRARY(ww_examples_gather(feed, encoder->net.stream));
    forward(encoder);
    backward(encoder);
    update(&encoder->net);
}
