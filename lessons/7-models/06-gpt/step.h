/* One step of training a GPT, with each optimisation behind a test of the level. */
#pragma once

#include "attention.h"

/* Each keeps all that those before it have gained. */
typedef enum Level {
    FP32,
    TF32,
    BF16,
    FLASH,
    EPILOGUES,
    GROUPED,
    NORMS,
    CLASSIFIER,
    RECOMPUTE,
    GRAPH,
    LEVELS
} Level;

typedef struct Gpt {
    Transformer net;
    Stack stack;
    Level level;
    ww_examples_args feed;
    void *logits;                            /* and then their gradient */
    void *weights[MAX_BLOCKS], *grad_scores; /* attention's, below FLASH */
    cudaGraphExec_t graph;
} Gpt;

static Gpt *gpt_create(const ww_model *model, const float *parameters, Level level)
{
    ww_config config = *ww_model_config(model);
    config.precision = level == FP32   ? WW_PRECISION_FP32
                       : level == TF32 ? WW_PRECISION_TF32
                                       : WW_PRECISION_BF16;
    Gpt *gpt = (Gpt *)host_allocate(1, sizeof *gpt);
    Transformer *net = &gpt->net;
    *net = transformer_create(model, &config, parameters);
    gpt->stack = stack_create(net, level >= RECOMPUTE);
    gpt->level = level;
    gpt->logits = own(net, rows_of(net) * config.vocabulary, element_bytes(net));
    if (level < FLASH) {
        long scores = config.heads * rows_of(net) * net->length;
        gpt->grad_scores = own(net, scores, element_bytes(net));
        for (int b = 0; b < config.layers; b++) {
            gpt->weights[b] = own(net, scores, element_bytes(net));
        }
    }
    return gpt;
}

static void gpt_destroy(Gpt *gpt)
{
    if (gpt->graph) {
        CHECK(cudaGraphExecDestroy(gpt->graph));
    }
    transformer_destroy(&gpt->net);
    free(gpt);
}

/* A token's score is the dot product with its own embedding, so the head has no weights to itself.
 */
static ww_dense_args tied_head_of(const Gpt *gpt)
{
    const Transformer *net = &gpt->net;
    const Buffers *last = &gpt->stack.at[net->config.layers];
    ww_dense_args args =
        dense_between(net, {net->token_table, 0}, wire(last->first_normed, last->grad_normed),
                      net->config.width, wire(gpt->logits, gpt->logits), net->config.vocabulary);
    args.weight_is_transposed = true;
    args.bias = NULL;
    args.grad_bias = NULL;
    return args;
}

/* ---- Forward ---- */

static void dense_and_gelu(Gpt *gpt, ww_dense_args up)
{
    if (gpt->level >= EPILOGUES) {
        dense_forward(&gpt->net, up);
        return;
    }
    ww_activation_args gelu = {up.type, WW_GELU, up.rows * up.outputs, up.before_activation,
                               up.output};
    up.output = up.before_activation;
    up.before_activation = NULL;
    up.activation = WW_IDENTITY;
    dense_forward(&gpt->net, up);
    LIBRARY(ww_activation_forward(&gelu, gpt->net.stream));
}

/* The end of one branch, the residual, and the start of the next branch. */
static void dense_add_and_norm(Gpt *gpt, ww_dense_args dense, ww_layer_norm_args norm)
{
    Transformer *net = &gpt->net;
    if (gpt->level >= NORMS) {
        ww_dense_norm_args both = {dense, norm};
        RUN(net, ww_dense_norm_forward, ww_dense_norm_workspace_bytes, &both);
        return;
    }
    if (gpt->level >= EPILOGUES) {
        dense_forward(net, dense);
    } else {
        ww_dropout_args add = {dense.type, dense.rows * dense.outputs}; /* it drops nothing */
        add.input = add.output = dense.output;
        add.residual = dense.residual;
        dense.residual = NULL;
        dense_forward(net, dense);
        LIBRARY(ww_dropout_forward(&add, net->stream));
    }
    norm_forward(net, norm);
}

static void forward(Gpt *gpt)
{
    Transformer *net = &gpt->net;
    const Stack *stack = &gpt->stack;
    embedding_forward(net, embedding_of(stack));
    norm_forward(net, first_norm_of(stack, 0));
    for (int b = 0; b < net->config.layers; b++) {
        dense_forward(net, qkv_of(stack, b));
        if (gpt->level >= FLASH) {
            attention_forward(net, attention_of(stack, b));
        } else {
            separate_forward(net, attention_of(stack, b), gpt->weights[b]);
        }
        dense_add_and_norm(gpt, out_of(stack, b), second_norm_of(stack, b));
        dense_and_gelu(gpt, up_of(stack, b));
        dense_add_and_norm(gpt, down_of(stack, b), first_norm_of(stack, b + 1));
    }
}

/* ---- The turn ---- */

static void classify(Gpt *gpt)
{
    Transformer *net = &gpt->net;
    ww_classifier_args args = {tied_head_of(gpt),
                               {net->type, rows_of(net), net->config.vocabulary}};
    args.loss.logits = args.loss.grad_logits = gpt->logits;
    args.loss.labels = net->labels;
    args.loss.totals = net->totals;
    if (gpt->level >= CLASSIFIER) {
        RUN(net, ww_classifier_backward, ww_classifier_workspace_bytes, &args);
    } else {
        dense_forward(net, args.head);
        RUN(net, ww_cross_entropy_backward, ww_cross_entropy_workspace_bytes, &args.loss);
        dense_backward(net, args.head);
    }
}

/* ---- Backward ---- */

/* Leaves out the parameters' gradients, if the block's group will find them. */
static ww_dense_args urgent_part(const Gpt *gpt, ww_dense_args args)
{
    if (gpt->level >= GROUPED) {
        args.grad_weight = args.grad_bias = NULL;
    }
    return args;
}

static void find_grouped_gradients(Gpt *gpt, int b)
{
    const Stack *stack = &gpt->stack;
    ww_dense_args group[] = {qkv_of(stack, b), out_of(stack, b), up_of(stack, b),
                             down_of(stack, b)};
    size_t bytes = ww_dense_gradients_workspace_bytes(group, COUNT_OF(group));
    void *workspace = room_for(&gpt->net.workspace, bytes);
    LIBRARY(ww_dense_gradients(group, COUNT_OF(group), workspace, bytes, gpt->net.stream));
}

static void back_through_gelu(Gpt *gpt, ww_dense_args down, ww_dense_args up)
{
    Transformer *net = &gpt->net;
    if (gpt->level >= RECOMPUTE) {
        ww_dense_pair_args pair = {up, down};
        RUN(net, ww_dense_pair_backward, ww_dense_pair_workspace_bytes, &pair);
    } else if (gpt->level >= EPILOGUES) {
        dense_backward(net, down);
    } else {
        ww_activation_args slope = {up.type, WW_GELU, up.rows * up.outputs, up.before_activation};
        slope.grad_output = slope.grad_input = down.grad_input;
        down.previous_activation = WW_IDENTITY;
        down.previous_before_activation = NULL;
        dense_backward(net, down);
        LIBRARY(ww_activation_backward(&slope, net->stream));
    }
}

static void back_through_norm(Gpt *gpt, ww_dense_args dense, ww_layer_norm_args norm)
{
    if (gpt->level >= NORMS) {
        ww_dense_norm_args both = {dense, norm};
        RUN(&gpt->net, ww_dense_norm_backward, ww_dense_norm_workspace_bytes, &both);
    } else {
        dense_backward(&gpt->net, dense);
        norm_backward(&gpt->net, norm);
    }
}

static void block_backward(Gpt *gpt, int b)
{
    Transformer *net = &gpt->net;
    const Stack *stack = &gpt->stack;
    back_through_gelu(gpt, urgent_part(gpt, down_of(stack, b)), up_of(stack, b));
    back_through_norm(gpt, urgent_part(gpt, up_of(stack, b)), second_norm_of(stack, b));
    dense_backward(net, urgent_part(gpt, out_of(stack, b)));
    if (gpt->level >= FLASH) {
        attention_backward(net, attention_of(stack, b));
    } else {
        separate_backward(net, attention_of(stack, b), gpt->weights[b], gpt->grad_scores);
    }
    ww_layer_norm_args norm = first_norm_of(stack, b);
    norm.rewrites_output = gpt->level >= RECOMPUTE;
    back_through_norm(gpt, urgent_part(gpt, qkv_of(stack, b)), norm);
    if (gpt->level >= GROUPED) {
        find_grouped_gradients(gpt, b);
    }
}

static void backward(Gpt *gpt)
{
    Transformer *net = &gpt->net;
    norm_backward(net, first_norm_of(&gpt->stack, (int)net->config.layers));
    for (int b = (int)net->config.layers - 1; b >= 0; b--) {
        block_backward(gpt, b);
    }
    ww_embedding_args positions = embedding_of(&gpt->stack);
    ww_embedding_args tokens = positions;
    positions.grad_table = NULL;
    embedding_backward(net, positions);
    tokens.grad_position_table = NULL;
    tokens.accumulate = true; /* the head has put its share of the table's gradient there */
    embedding_backward(net, tokens);
}

static void launch_step(Gpt *gpt)
{
    LIBRARY(ww_examples_gather(&gpt->feed, gpt->net.stream));
    forward(gpt);
    classify(gpt);
    backward(gpt);
    update(&gpt->net);
}

/* Returns the count of the step's launches. Only the last level keeps the graph. */
static size_t capture_step(Gpt *gpt)
{
    cudaGraph_t graph;
    size_t nodes = 0;
    CHECK(cudaStreamBeginCapture(gpt->net.stream, cudaStreamCaptureModeGlobal));
    launch_step(gpt);
    CHECK(cudaStreamEndCapture(gpt->net.stream, &graph));
    CHECK(cudaGraphGetNodes(graph, NULL, &nodes));
    if (gpt->level >= GRAPH) {
        CHECK(cudaGraphInstantiate(&gpt->graph, graph, 0));
    }
    CHECK(cudaGraphDestroy(graph));
    return nodes;
}

static void take_step(Gpt *gpt)
{
    if (gpt->graph) {
        CHECK(cudaGraphLaunch(gpt->graph, gpt->net.stream));
    } else {
        launch_step(gpt);
    }
}
