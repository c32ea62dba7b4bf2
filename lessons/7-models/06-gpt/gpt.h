/* A GPT at one level of optimisation: its buffers, and the layers that block.h does not wire. */
#pragma once

#include "../block.h"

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
    CHAINS,
    IMPLIED,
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

static Recomputed recomputed_at(Level level)
{
    if (level >= CHAINS) {
        return GELU_AND_BOTH_NORMS;
    }
    return level >= RECOMPUTE ? GELU_AND_FIRST_NORM : NOTHING;
}

static Gpt *gpt_create(const ww_model *model, const float *parameters, Level level)
{
    ww_config config = *ww_model_config(model);
    config.precision = level == FP32   ? WW_PRECISION_FP32
                       : level == TF32 ? WW_PRECISION_TF32
                                       : WW_PRECISION_BF16;
    Gpt *gpt = (Gpt *)host_allocate(1, sizeof *gpt);
    Transformer *net = &gpt->net;
    *net = transformer_create(model, &config, parameters);
    gpt->stack = stack_create(net, recomputed_at(level));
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

/* The layers from block b's attention to the next block's. After the last block, `next` is empty.
 */
static ww_between_attentions_args chain_of(const Stack *stack, int b)
{
    ww_between_attentions_args chain = {out_of(stack, b), second_norm_of(stack, b), up_of(stack, b),
                                        down_of(stack, b), first_norm_of(stack, b + 1)};
    if (b + 1 < stack->net->config.layers) {
        chain.next = qkv_of(stack, b + 1);
    }
    return chain;
}

static bool has_next(const ww_between_attentions_args *chain)
{
    return chain->next.outputs > 0;
}
