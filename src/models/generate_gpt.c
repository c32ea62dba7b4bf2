/* A gpt reads its prompt with the layers that train it, and keeps each block's keys and values.
 * After that, ww_decode_step takes a token at a time. */
#include "models/generate_stepper.h"
#include "models/pass.h"

#include <stdlib.h>
#include <string.h>
#include <warpwise/decode.h>

/* Several samples are read in one pass, up to this many tokens in all. */
enum { PASS_TOKENS = 8192 };

typedef struct Gpt {
    ww_decode_args args;
    void *workspace;
    size_t workspace_bytes;
    int32_t *host_positions;
    Pass *pass;         /* the latest, in case the next has the same sizes */
    int64_t row, block; /* where the next keys and values of its first text go */
} Gpt;

static ww_decode_layer layer_of(const Stepping *stepping, int block, const char *name)
{
    return (ww_decode_layer){stepping_weights(stepping, "h.%d.%s.weight", block, name),
                             stepping_weights(stepping, "h.%d.%s.bias", block, name)};
}

static ww_status pack(const Stepping *stepping, ww_decode_args args)
{
    ww_decode_block *blocks = calloc((size_t)args.depth + 1, sizeof *blocks);
    WW_TRY(check_host_memory(blocks));
    for (int i = 0; i < args.depth; i++) {
        blocks[i] = (ww_decode_block){
            .attention_norm = layer_of(stepping, i, "ln_1"),
            .qkv = layer_of(stepping, i, "attn.c_attn"),
            .out = layer_of(stepping, i, "attn.c_proj"),
            .mlp_norm = layer_of(stepping, i, "ln_2"),
            .up = layer_of(stepping, i, "mlp.c_fc"),
            .down = layer_of(stepping, i, "mlp.c_proj"),
        };
    }
    args.blocks = blocks;
    args.final_norm = (ww_decode_layer){stepping_weights(stepping, "ln_f.weight"),
                                        stepping_weights(stepping, "ln_f.bias")};
    ww_status status = ww_decode_pack(&args, stepping->stream);
    free(blocks);
    return status;
}

static ww_status allocate(Stepping *stepping, Gpt *gpt)
{
    ww_decode_args *args = &gpt->args;
    size_t samples = (size_t)stepping->samples;
    size_t logits_bytes = samples * (size_t)args->vocabulary * sizeof(float);
    gpt->workspace_bytes = ww_decode_workspace_bytes(args);
    gpt->host_positions = calloc(samples, sizeof(int32_t));
    WW_TRY(check_host_memory(gpt->host_positions));
    WW_TRY(stepping_allocate(stepping, &args->packed, ww_decode_packed_bytes(args),
                             "the packed weights"));
    WW_TRY(stepping_allocate(stepping, &args->cache, ww_decode_cache_bytes(args),
                             "the samples' keys and values"));
    WW_TRY(stepping_allocate(stepping, &args->logits, logits_bytes, "the samples' logits"));
    WW_TRY(stepping_allocate(stepping, &args->positions, samples * sizeof(int32_t), "positions"));
    return stepping_allocate(stepping, &gpt->workspace, gpt->workspace_bytes, "a step");
}

static ww_status create(Stepping *stepping)
{
    const ww_config *config = &stepping->model->config;
    Gpt *gpt = stepping->own = calloc(1, sizeof *gpt);
    WW_TRY(check_host_memory(gpt));
    /* A gpt may have no blocks, and then any size will do. */
    const Parameter *hidden_bias = model_find(stepping->model, "h.0.mlp.c_fc.bias");
    gpt->args = (ww_decode_args){
        .type = stepping->model->type,
        .batch = stepping->samples,
        .vocabulary = config->vocabulary,
        .context = config->context,
        .width = config->width,
        .heads = config->heads,
        .hidden = hidden_bias ? hidden_bias->about.count : 1,
        .depth = config->layers,
        .token_table = stepping_weights(stepping, "wte.weight"),
        .position_table = stepping_weights(stepping, "wpe.weight"),
        .tokens = stepping->tokens,
    };
    WW_TRY(allocate(stepping, gpt));
    stepping->logits_type = WW_F32;
    stepping->logits = gpt->args.logits;
    stepping->context = config->context;
    return pack(stepping, gpt->args);
}

static void destroy(Stepping *stepping)
{
    Gpt *gpt = stepping->own;
    if (gpt) {
        pass_destroy(gpt->pass);
        free(gpt->host_positions);
        free(gpt);
    }
}

static ww_status remember_qkv(const char *layer, const void *output, ww_stream stream,
                              void *context)
{
    Gpt *gpt = context;
    if (!strstr(layer, ".c_attn")) {
        return WW_SUCCESS;
    }
    int64_t count = gpt->pass->length;
    size_t text_bytes = (size_t)(count * 3 * gpt->args.width) * ww_type_bytes(gpt->args.type);
    for (int64_t text = 0; text < gpt->pass->batch; text++) {
        const char *qkv = (const char *)output + (size_t)text * text_bytes;
        WW_TRY(ww_decode_remember(&gpt->args, gpt->block, gpt->row + text, qkv, count, stream));
    }
    gpt->block++;
    return WW_SUCCESS;
}

/* The texts go to the rows from `row` on. Each has `count` tokens. */
static ww_status fill_cache(Stepping *stepping, int64_t row, int64_t texts, const int32_t *tokens,
                            int64_t count)
{
    Gpt *gpt = stepping->own;
    if (gpt->pass && (gpt->pass->batch != texts || gpt->pass->length != count)) {
        WW_TRY(check_cuda("reading a prompt", cudaStreamSynchronize(stepping->stream)));
        pass_destroy(gpt->pass);
        gpt->pass = NULL;
    }
    if (!gpt->pass) {
        WW_TRY(pass_create(stepping->model, PASS_HIDDEN, texts, count, &gpt->pass));
    }
    gpt->pass->watch = remember_qkv;
    gpt->pass->watch_context = gpt;
    gpt->row = row;
    gpt->block = 0;
    WW_TRY(stepping_upload(stepping, gpt->pass->tokens, tokens, texts * count));
    return pass_run(gpt->pass, stepping->stream);
}

static ww_status set_positions(Stepping *stepping, int64_t position)
{
    Gpt *gpt = stepping->own;
    for (int64_t i = 0; i < stepping->samples; i++) {
        gpt->host_positions[i] = (int32_t)position;
    }
    return stepping_upload(stepping, gpt->args.positions, gpt->host_positions, stepping->samples);
}

static ww_status read_prompt(Stepping *stepping, const int32_t *tokens, int64_t count)
{
    if (count > 0) {
        WW_TRY(fill_cache(stepping, WW_DECODE_ALL_ROWS, 1, tokens, count));
    }
    return set_positions(stepping, count);
}

static ww_status read_each(Stepping *stepping, const int32_t *tokens, int64_t count)
{
    int64_t passes = ww_min(ww_ceil_div(stepping->samples * count, PASS_TOKENS), stepping->samples);
    for (int64_t i = 0; i < passes; i++) {
        int64_t texts = ww_ceil_div(stepping->samples, passes);
        /* The last ones overlap, so that all have the same size. */
        int64_t row = ww_min(i * texts, stepping->samples - texts);
        WW_TRY(fill_cache(stepping, row, texts, tokens + row * count, count));
    }
    return set_positions(stepping, count);
}

static ww_status step(Stepping *stepping)
{
    Gpt *gpt = stepping->own;
    return ww_decode_step(&gpt->args, gpt->workspace, gpt->workspace_bytes, stepping->stream);
}

const Stepper gpt_stepper = {create, destroy, read_prompt, read_each, step};
