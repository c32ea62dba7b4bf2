/* Writing a batch of texts, a token at a time: by hand, without and with a cache. */
#pragma once

#include "step.h"

#define TEMPERATURE 0.8f
enum { TOP_K = 5, FIRST_TOKEN = '\n' };

typedef struct Sampler {
    Gpt *gpt;
    int32_t *texts;           /* batch x context */
    char *caches[MAX_BLOCKS]; /* batch x context x (a key and a value), or NULL */
} Sampler;

static void copy_columns(const Transformer *net, void *to, size_t to_stride, const void *from,
                         size_t from_stride, size_t bytes)
{
    CHECK(cudaMemcpy2DAsync(to, to_stride, from, from_stride, bytes, (size_t)net->batch,
                            cudaMemcpyDeviceToDevice, net->stream));
}

/* Adds the newest token's key and value to the cache, and has its query look through all of that.
 */
static ww_attention_args through_cache(const Transformer *net, ww_attention_args args, char *cache,
                                       long position)
{
    long width = net->config.width;
    long context = net->config.context;
    size_t vector = (size_t)width * element_bytes(net);
    copy_columns(net, cache + position * 2 * vector, context * 2 * vector, args.key, 3 * vector,
                 2 * vector);
    args.keys = position + 1;
    args.key = cache;
    args.value = cache + vector;
    args.key_strides = args.value_strides = {context * 2 * width, 2 * width, args.head_size};
    return args;
}

/* Runs `count` tokens of each text through the blocks, from position `first` on. */
static void read_tokens(const Sampler *sampler, long first, long count)
{
    Gpt *gpt = sampler->gpt;
    Transformer *net = &gpt->net;
    const Stack *stack = &gpt->stack;
    net->length = count;
    copy_columns(net, net->tokens, count * sizeof(int32_t), sampler->texts + first,
                 net->config.context * sizeof(int32_t), count * sizeof(int32_t));
    ww_embedding_args embedding = embedding_of(stack);
    embedding.first_position = first;
    embedding_forward(net, embedding);
    norm_forward(net, first_norm_of(stack, 0));
    dense_forward(net, qkv_of(stack, 0));
    for (int b = 0; b < net->config.layers; b++) {
        ww_attention_args args = attention_of(stack, b);
        char *cache = sampler->caches[b];
        attention_forward(net, cache ? through_cache(net, args, cache, first) : args);
        chain_forward(gpt, chain_of(stack, b));
    }
}

/* Only the last token that was read has anything to say about the one at `position`. */
static void draw_tokens(const Sampler *sampler, long position)
{
    Gpt *gpt = sampler->gpt;
    Transformer *net = &gpt->net;
    ww_dense_args head = tied_head_of(gpt);
    size_t vector = (size_t)net->config.width * element_bytes(net);
    void *last_rows = head.grad_input; /* a buffer that sampling has no other use for */
    copy_columns(net, last_rows, vector, (const char *)head.input + (net->length - 1) * vector,
                 net->length * vector, vector);
    head.input = last_rows;
    head.rows = net->batch;
    dense_forward(net, head);

    ww_sample_args draw = {net->type, net->batch, net->config.vocabulary, 0, gpt->logits};
    draw.temperature = TEMPERATURE;
    draw.top_k = TOP_K;
    draw.offset = (uint64_t)position;
    draw.tokens = net->labels;
    RUN(net, ww_sample, ww_sample_workspace_bytes, &draw);
    copy_columns(net, sampler->texts + position, net->config.context * sizeof(int32_t), draw.tokens,
                 sizeof(int32_t), sizeof(int32_t));
}

static void write_texts(void *problem)
{
    const Sampler *sampler = (const Sampler *)problem;
    for (long position = 1; position < sampler->gpt->net.config.context; position++) {
        if (sampler->caches[0]) {
            read_tokens(sampler, position - 1, 1);
        } else {
            read_tokens(sampler, 0, position);
        }
        draw_tokens(sampler, position);
    }
}

/* gpt_destroy(sampler.gpt) frees all of it. */
static Sampler sampler_create(const ww_model *model, bool has_cache)
{
    float *parameters = read_all(model, ww_model_read);
    Sampler sampler = {gpt_create(model, parameters, RECOMPUTE)};
    free(parameters);
    Transformer *net = &sampler.gpt->net;
    sampler.texts = (int32_t *)own(net, rows_of(net), sizeof(int32_t));
    const int32_t first = FIRST_TOKEN;
    for (long text = 0; text < net->batch; text++) {
        CHECK(cudaMemcpy(sampler.texts + text * net->length, &first, sizeof first,
                         cudaMemcpyHostToDevice));
    }
    for (int b = 0; has_cache && b < net->config.layers; b++) {
        sampler.caches[b] = (char *)vectors(net, 2);
    }
    return sampler;
}

/* ---- Checks, against one pass of the library's model over a finished text ---- */

/* A row for each token of the text. The caller frees them. */
static float *probabilities_after(ww_model *model, const int32_t *text)
{
    const ww_config *config = ww_model_config(model);
    size_t count = (size_t)(config->context * config->vocabulary);
    float *probabilities = (float *)host_allocate(count, sizeof(float));
    ww_batch batch = {1, NULL, text, config->context};
    LIBRARY(ww_model_predict(model, &batch, probabilities));
    return probabilities;
}

/* Rounding can swap two tokens that nearly tie, so only those that are clearly likelier count. */
static bool kept_to_top_k(const ww_config *config, const int32_t *text, const float *probabilities)
{
    bool is_right = true;
    for (long position = 1; is_right && position < config->context; position++) {
        const float *row = probabilities + (position - 1) * config->vocabulary;
        int likelier = 0;
        for (long token = 0; token < config->vocabulary; token++) {
            likelier += row[token] > 1.5f * row[text[position]] ? 1 : 0;
        }
        is_right = is_between("the count of likelier tokens", likelier, 0, TOP_K - 1);
    }
    return is_right;
}

/* The first text's last logits. They rest on every key and value before them. */
static bool has_right_logits(const Gpt *gpt, const float *probabilities)
{
    long count = gpt->net.config.vocabulary;
    const float *row = probabilities + (gpt->net.config.context - 2) * count;
    nv_bfloat16 *logits = (nv_bfloat16 *)host_copy_of(gpt->logits, count, sizeof *logits);
    /* Softmax ignores a shift of all the logits, so take the mean from both. */
    double means[2] = {};
    for (long i = 0; i < count; i++) {
        means[0] += (float)logits[i] / (double)count;
        means[1] += log((double)row[i]) / (double)count;
    }
    float *got = (float *)host_allocate((size_t)count, sizeof *got);
    double *expected = (double *)host_allocate((size_t)count, sizeof *expected);
    for (long i = 0; i < count; i++) {
        got[i] = (float)((float)logits[i] - means[0]);
        expected[i] = log((double)row[i]) - means[1];
    }
    double error = relative_distance(got, expected, count);
    free(logits);
    free(got);
    free(expected);
    return is_between("the error of the last logits", error, 0, 0.03);
}
