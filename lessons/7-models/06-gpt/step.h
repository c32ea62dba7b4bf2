/* One step of training a GPT, with each optimisation behind a test of the level. */
#pragma once

#include "attention.h"
#include "gpt.h"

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

static void chain_forward(Gpt *gpt, ww_between_attentions_args chain)
{
    if (gpt->level >= CHAINS) {
        /* An output with no buffer stays on the chip. The head needs the very last norm's. */
        chain.middle_norm.output = chain.wide.output = NULL;
        chain.last_norm.output = has_next(&chain) ? NULL : chain.last_norm.output;
        RUN(&gpt->net, ww_between_attentions_forward, ww_between_attentions_forward_workspace_bytes,
            &chain);
        return;
    }
    dense_add_and_norm(gpt, chain.projection, chain.middle_norm);
    dense_and_gelu(gpt, chain.wide);
    dense_add_and_norm(gpt, chain.narrow, chain.last_norm);
    if (has_next(&chain)) {
        dense_forward(&gpt->net, chain.next);
    }
}

static void forward(Gpt *gpt)
{
    Transformer *net = &gpt->net;
    const Stack *stack = &gpt->stack;
    embedding_forward(net, embedding_of(stack));
    norm_forward(net, first_norm_of(stack, 0));
    dense_forward(net, qkv_of(stack, 0));
    for (int b = 0; b < net->config.layers; b++) {
        if (gpt->level >= FLASH) {
            attention_forward(net, attention_of(stack, b));
        } else {
            separate_forward(net, attention_of(stack, b), gpt->weights[b]);
        }
        chain_forward(gpt, chain_of(stack, b));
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

/* Leaves out the parameters' gradients, if a group will find them. */
static ww_dense_args urgent_part(const Gpt *gpt, ww_dense_args args)
{
    if (gpt->level >= GROUPED) {
        args.grad_weight = args.grad_bias = NULL;
    }
    return args;
}

static void find_grouped_gradients(Gpt *gpt, const ww_dense_args *group, int count)
{
    if (gpt->level >= GROUPED) {
        size_t bytes = ww_dense_gradients_workspace_bytes(group, count);
        void *workspace = room_for(&gpt->net.workspace, bytes);
        LIBRARY(ww_dense_gradients(group, count, workspace, bytes, gpt->net.stream));
    }
}

/* Each layer comes with the norm that made its input, if one did. */
static void find_implied_gradients(Gpt *gpt, const ww_dense_norm_gradient_args *group, int count)
{
    size_t bytes = ww_dense_norm_gradients_workspace_bytes(group, count);
    void *workspace = room_for(&gpt->net.workspace, bytes);
    LIBRARY(ww_dense_norm_gradients(group, count, workspace, bytes, gpt->net.stream));
}

static bool rewrites_norms(const Gpt *gpt)
{
    return gpt->level >= RECOMPUTE && gpt->level < IMPLIED;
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
        dense.activation = WW_IDENTITY; /* the gradient has come through GELU already */
        ww_dense_norm_args both = {dense, norm};
        RUN(&gpt->net, ww_dense_norm_backward, ww_dense_norm_workspace_bytes, &both);
    } else {
        dense_backward(&gpt->net, dense);
        norm_backward(&gpt->net, norm);
    }
}

static void chain_backward(Gpt *gpt, ww_between_attentions_args chain)
{
    chain.last_norm.rewrites_output = rewrites_norms(gpt) && has_next(&chain);
    if (gpt->level >= CHAINS) {
        chain.middle_norm.rewrites_output = rewrites_norms(gpt);
        RUN(&gpt->net, ww_between_attentions_backward,
            ww_between_attentions_backward_workspace_bytes, &chain);
        return;
    }
    if (has_next(&chain)) {
        back_through_norm(gpt, urgent_part(gpt, chain.next), chain.last_norm);
    } else {
        norm_backward(&gpt->net, chain.last_norm);
    }
    back_through_gelu(gpt, urgent_part(gpt, chain.narrow), chain.wide);
    back_through_norm(gpt, urgent_part(gpt, chain.wide), chain.middle_norm);
    dense_backward(&gpt->net, urgent_part(gpt, chain.projection));
}

static void chain_and_its_weights(Gpt *gpt, ww_between_attentions_args chain)
{
    int layers = has_next(&chain) ? 4 : 3;
    if (gpt->level >= IMPLIED) {
        chain.wide.input = chain.middle_norm.output = NULL;
        chain_backward(gpt, chain);
        ww_dense_norm_gradient_args group[] = {{chain.projection},
                                               {chain.wide, chain.middle_norm},
                                               {chain.narrow},
                                               {chain.next, chain.last_norm}};
        find_implied_gradients(gpt, group, layers);
    } else {
        chain_backward(gpt, chain);
        ww_dense_args group[] = {chain.projection, chain.wide, chain.narrow, chain.next};
        find_grouped_gradients(gpt, group, layers);
    }
}

static void block_backward(Gpt *gpt, int b)
{
    chain_and_its_weights(gpt, chain_of(&gpt->stack, b));
    if (gpt->level >= FLASH) {
        attention_backward(&gpt->net, attention_of(&gpt->stack, b));
    } else {
        separate_backward(&gpt->net, attention_of(&gpt->stack, b), gpt->weights[b],
                          gpt->grad_scores);
    }
}

static void backward(Gpt *gpt)
{
    Transformer *net = &gpt->net;
    for (int b = (int)net->config.layers - 1; b >= 0; b--) {
        block_backward(gpt, b);
    }
    ww_dense_args first_qkv = qkv_of(&gpt->stack, 0);
    ww_layer_norm_args first_norm = first_norm_of(&gpt->stack, 0);
    first_norm.rewrites_output = rewrites_norms(gpt);
    back_through_norm(gpt, urgent_part(gpt, first_qkv), first_norm);
    if (gpt->level >= IMPLIED) {
        ww_dense_norm_gradient_args both = {first_qkv, first_norm};
        find_implied_gradients(gpt, &both, 1);
    } else {
        find_grouped_gradients(gpt, &first_qkv, 1);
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
