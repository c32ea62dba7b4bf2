/* All of a transformer but its wiring: the parameters, the batches and the optimiser. It borrows
 * its sizes and its first parameters from one of the library's models, so the two can be compared.
 */
#pragma once

#include "common.h"
#include "models/dataset.h"

enum { MAX_BLOCKS = 12, MAX_ALLOCATIONS = 256, ALIGNED_ELEMENTS = 64 };

/* Where a layer's two arrays start, among all the parameters. */
typedef struct Layer {
    long weight, bias;
} Layer;

typedef struct Block {
    Layer first_norm, qkv, out, second_norm, up, down;
} Block;

typedef struct Transformer {
    ww_config config;
    ww_type type;
    long batch, length; /* of the pass at hand */
    long count;         /* of the parameters, with the gaps that align them */
    long token_table, position_table;
    Block blocks[MAX_BLOCKS + 1]; /* the one after the last has only the model's final norm */
    cudaStream_t stream;

    /* On the card. */
    float *parameters, *gradient, *first_moment, *second_moment;
    char *weights; /* the parameters in `type` */
    int32_t *tokens, *labels, *lengths;
    ww_optimizer_progress *progress;
    ww_loss_totals *totals;
    Workspace workspace;

    void *allocations[MAX_ALLOCATIONS];
    int allocation_count;
    size_t allocated_bytes;
} Transformer;

/* ---- One flat array, in the order of the model's parameters ---- */

/* With no name, it gives the length of the whole. */
static inline long place_of(const ww_model *model, const char *name)
{
    long place = 0;
    for (int i = 0; ww_model_parameter(model, i); i++) {
        const ww_parameter *array = ww_model_parameter(model, i);
        if (name && strcmp(array->name, name) == 0) {
            break;
        }
        place += (long)blocks_for((size_t)array->count, ALIGNED_ELEMENTS) * ALIGNED_ELEMENTS;
    }
    return place;
}

static inline Layer layer_named(const ww_model *model, const char *scope, const char *name)
{
    char weight[64];
    char bias[64];
    snprintf(weight, sizeof weight, "%s%s.weight", scope, name);
    snprintf(bias, sizeof bias, "%s%s.bias", scope, name);
    Layer layer = {place_of(model, weight), place_of(model, bias)};
    return layer;
}

static inline void find_layers(Transformer *net, const ww_model *model)
{
    net->count = place_of(model, NULL);
    net->token_table = place_of(model, "wte.weight");
    net->position_table = place_of(model, "wpe.weight");
    for (int b = 0; b < net->config.layers; b++) {
        char scope[16];
        snprintf(scope, sizeof scope, "h.%d.", b);
        net->blocks[b].first_norm = layer_named(model, scope, "ln_1");
        net->blocks[b].qkv = layer_named(model, scope, "attn.c_attn");
        net->blocks[b].out = layer_named(model, scope, "attn.c_proj");
        net->blocks[b].second_norm = layer_named(model, scope, "ln_2");
        net->blocks[b].up = layer_named(model, scope, "mlp.c_fc");
        net->blocks[b].down = layer_named(model, scope, "mlp.c_proj");
    }
    net->blocks[net->config.layers].first_norm = layer_named(model, "", "ln_f");
}

/* ww_model_read or ww_model_read_gradient. */
typedef ww_status Reader(const ww_model *model, const char *name, float *values, int64_t count);

/* The caller frees the array. */
static inline float *read_all(const ww_model *model, Reader *read)
{
    float *values = (float *)host_allocate((size_t)place_of(model, NULL), sizeof(float));
    for (int i = 0; ww_model_parameter(model, i); i++) {
        const ww_parameter *array = ww_model_parameter(model, i);
        LIBRARY(read(model, array->name, values + place_of(model, array->name), array->count));
    }
    return values;
}

/* ---- Memory ---- */

static inline size_t element_bytes(const Transformer *net)
{
    return size_of(net->type);
}

/* It lasts as long as the transformer. */
static inline void *own(Transformer *net, long count, size_t size)
{
    net->allocated_bytes += (size_t)count * size;
    return net->allocations[net->allocation_count++] = card_allocate((size_t)count, size);
}

static inline void set_parameters(Transformer *net, const float *values)
{
    size_t bytes = (size_t)net->count * sizeof(float);
    CHECK(cudaMemcpy(net->parameters, values, bytes, cudaMemcpyHostToDevice));
    if (net->type != WW_F32) {
        ww_convert_args args = {1, net->count, WW_F32, net->parameters, 0, net->type, net->weights};
        LIBRARY(ww_convert(&args, net->stream));
    }
}

/* `config` is the model's, perhaps with fewer layers, another precision or another optimiser. */
static inline Transformer transformer_create(const ww_model *model, const ww_config *config,
                                             const float *parameters)
{
    Transformer net = {*config, config->precision == WW_PRECISION_BF16 ? WW_BF16 : WW_F32,
                       config->batch, config->context};
    find_layers(&net, model);
    CHECK(cudaStreamCreate(&net.stream));
    net.parameters = (float *)own(&net, net.count, sizeof(float));
    net.gradient = (float *)own(&net, net.count, sizeof(float));
    net.first_moment = (float *)own(&net, net.count, sizeof(float));
    net.second_moment = (float *)own(&net, net.count, sizeof(float));
    net.weights = (char *)(net.type == WW_F32 ? net.parameters : own(&net, net.count, 2));
    net.tokens = (int32_t *)own(&net, net.batch * net.length, sizeof(int32_t));
    net.labels = (int32_t *)own(&net, net.batch * net.length, sizeof(int32_t));
    net.lengths = (int32_t *)own(&net, net.batch, sizeof(int32_t));
    net.progress = (ww_optimizer_progress *)own(&net, 1, sizeof *net.progress);
    net.totals = (ww_loss_totals *)own(&net, 1, sizeof *net.totals);
    set_parameters(&net, parameters);
    return net;
}

static inline void transformer_destroy(const Transformer *net)
{
    for (int i = 0; i < net->allocation_count; i++) {
        CHECK(cudaFree(net->allocations[i]));
    }
    CHECK(cudaFree(net->workspace.device_data));
    CHECK(cudaStreamDestroy(net->stream));
}

static inline const void *weights_at(const Transformer *net, long place)
{
    return net->weights + (size_t)place * element_bytes(net);
}

/* ---- Batches ---- */

/* Copies the examples to the card, and says how the batches are taken from them, in order. */
static inline ww_examples_args feed_of(Transformer *net, const Examples *examples)
{
    ww_examples_args feed = {WW_TOKEN_STREAM, examples->count, net->length};
    long tokens = examples->starts ? examples->starts[examples->count] : examples->count;
    void *values = own(net, tokens, sizeof(int32_t));
    CHECK(cudaMemcpy(values, examples->values, (size_t)tokens * sizeof(int32_t),
                     cudaMemcpyHostToDevice));
    feed.values = values;
    if (examples->starts) {
        size_t count = (size_t)examples->count;
        int64_t *starts = (int64_t *)own(net, examples->count + 1, sizeof *starts);
        int32_t *labels = (int32_t *)own(net, examples->count, sizeof *labels);
        CHECK(cudaMemcpy(starts, examples->starts, (count + 1) * sizeof *starts,
                         cudaMemcpyHostToDevice));
        CHECK(cudaMemcpy(labels, examples->labels, count * sizeof *labels, cudaMemcpyHostToDevice));
        feed.kind = WW_TOKEN_TEXTS;
        feed.starts = starts;
        feed.labels = labels;
        feed.batch_lengths = net->lengths;
    }
    feed.batch = net->batch;
    feed.batch_values = net->tokens;
    feed.batch_labels = net->labels;
    return feed;
}

/* The optimiser's count of steps picks the batch, so these are the library's own batches. */
static inline ww_examples_args training_feed_of(Transformer *net, const ww_dataset *data)
{
    ww_examples_args feed = feed_of(net, &data->training);
    feed.shuffle = true;
    feed.seed = (uint64_t)net->config.seed;
    feed.device_step = &net->progress->calls;
    feed.step_stride = net->batch;
    return feed;
}

/* ---- Learning ---- */

static inline void update(Transformer *net)
{
    const ww_config *config = &net->config;
    ww_optimizer_args args = {config->optimizer, net->count,        net->parameters,
                              net->gradient,     net->first_moment, net->second_moment};
    args.copy = net->type == WW_F32 ? NULL : net->weights;
    args.type = net->type;
    args.beta1 = config->beta1;
    args.beta2 = config->beta2;
    args.epsilon = config->epsilon;
    args.learning_rate = config->learning_rate;
    args.warmup_steps = llround((double)config->warmup * (double)config->steps);
    args.total_steps = config->steps;
    args.final_learning_rate = config->final_rate * config->learning_rate;
    args.max_norm = config->max_norm;
    args.progress = net->progress;
    RUN(net, ww_optimizer_step, ww_optimizer_step_workspace_bytes, &args);
}

/* The means since the last call. It waits for the card. */
static inline ww_metrics take_metrics(const Transformer *net)
{
    ww_metrics metrics = read_metrics(net->totals);
    CHECK(cudaMemsetAsync(net->totals, 0, sizeof *net->totals, net->stream));
    return metrics;
}

/* ---- The library as a referee ---- */

/* The gradient that a new model of these settings finds for the batch that `net` holds. The caller
 * frees it. */
static inline float *library_gradient(const Transformer *net, const ww_config *config)
{
    long rows = net->batch * net->length;
    int32_t *tokens = (int32_t *)host_copy_of(net->tokens, rows, sizeof *tokens);
    int32_t *labels = (int32_t *)host_copy_of(net->labels, rows, sizeof *labels);
    ww_batch batch = {net->batch, NULL, tokens, net->length, labels};
    ww_model *model = NULL;
    LIBRARY(ww_model_create(config, NULL, &model));
    LIBRARY(ww_model_backward(model, &batch, NULL));
    float *gradient = read_all(model, ww_model_read_gradient);
    ww_model_destroy(model);
    free(tokens);
    free(labels);
    return gradient;
}

/* The length of the difference, as a share of the second one's length. */
static inline double gradient_error(const float *got, const float *expected, long count)
{
    double *widened = (double *)host_allocate((size_t)count, sizeof *widened);
    for (long i = 0; i < count; i++) {
        widened[i] = expected[i];
    }
    double error = relative_distance(got, widened, count);
    free(widened);
    return error;
}
