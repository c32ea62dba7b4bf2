/* The same MLP on the card, in any type, made of the library's operations. Nothing here waits for
 * the card unless it returns a result. */
#pragma once

#include "plain.h"

typedef struct Network {
    Layout layout;
    ww_type type;
    bool tf32;
    long most_rows;
    long planned_rows; /* the layers' workspace is known to do for these */
    cudaStream_t stream;

    /* All that follow are on the card. */
    float *parameters, *gradient;
    void *weights;                /* the parameters in `type`, which the layers read */
    void *values[MAX_LAYERS + 1]; /* each layer's input, and then the logits */
    void *z[MAX_LAYERS];          /* each hidden layer's output, before the activation */
    void *grad_z[MAX_LAYERS];     /* its gradient, and then that of the logits */
    int32_t *labels;
    float *mean_and_scale;
    ww_loss_totals *totals;
    Workspace workspace;
} Network;

static inline long smaller(long a, long b)
{
    return a < b ? a : b;
}

static inline void convert(ww_type from_type, const void *from, ww_type to_type, void *to,
                           long count, cudaStream_t stream)
{
    ww_convert_args args = {1, count, from_type, from, 0, to_type, to};
    LIBRARY(ww_convert(&args, stream));
}

static inline Network network_create(const Layout *layout, const float *parameters, ww_type type,
                                     long most_rows)
{
    Network net = {*layout, type, false, most_rows};
    size_t count = (size_t)layout->count;
    size_t row_bytes = (size_t)most_rows * size_of(type);
    CHECK(cudaStreamCreate(&net.stream));
    net.parameters = (float *)card_copy_of(parameters, count, sizeof(float));
    net.gradient = (float *)card_allocate(count, sizeof(float));
    net.weights = net.parameters;
    if (type != WW_F32) {
        net.weights = card_allocate(count, size_of(type));
        convert(WW_F32, net.parameters, type, net.weights, layout->count, net.stream);
    }
    net.values[0] = card_allocate((size_t)layout->sizes[0], row_bytes);
    for (int l = 0; l < layout->layers; l++) {
        net.values[l + 1] = card_allocate((size_t)layout->sizes[l + 1], row_bytes);
        net.z[l] = card_allocate((size_t)layout->sizes[l + 1], row_bytes);
        net.grad_z[l] = card_allocate((size_t)layout->sizes[l + 1], row_bytes);
    }
    const float mean_and_scale[] = {layout->mean, layout->scale};
    net.mean_and_scale = (float *)card_copy_of(mean_and_scale, 2, sizeof(float));
    net.labels = (int32_t *)card_allocate((size_t)most_rows, sizeof(int32_t));
    net.totals = (ww_loss_totals *)card_allocate(1, sizeof(ww_loss_totals));
    return net;
}

static inline void network_destroy(const Network *net)
{
    for (int l = 0; l < net->layout.layers; l++) {
        CHECK(cudaFree(net->values[l + 1]));
        CHECK(cudaFree(net->z[l]));
        CHECK(cudaFree(net->grad_z[l]));
    }
    void *others[] = {net->parameters,
                      net->gradient,
                      net->values[0],
                      net->labels,
                      net->mean_and_scale,
                      net->totals,
                      net->workspace.device_data};
    for (int i = 0; i < COUNT_OF(others); i++) {
        CHECK(cudaFree(others[i]));
    }
    if (net->type != WW_F32) {
        CHECK(cudaFree(net->weights));
    }
    CHECK(cudaStreamDestroy(net->stream));
}

/* Standardises `rows` pictures from `first` on, as the network's input. The caller may change the
 * arguments before it passes them to ww_examples_gather. */
static inline ww_examples_args batch_of(const Network *net, const Examples *on_card, long first,
                                        long rows)
{
    ww_examples_args args = {WW_BYTE_FEATURES, on_card->count, net->layout.sizes[0]};
    args.values = on_card->values;
    args.labels = on_card->labels;
    args.mean = net->mean_and_scale;
    args.scale = net->mean_and_scale + 1;
    args.channels = 1;
    args.batch = rows;
    args.first = first;
    args.type = net->type;
    args.batch_values = net->values[0];
    args.batch_labels = net->labels;
    return args;
}

static inline void network_load(const Network *net, const Examples *on_card, long first, long rows)
{
    ww_examples_args args = batch_of(net, on_card, first, rows);
    LIBRARY(ww_examples_gather(&args, net->stream));
}

/* What both passes of layer l have in common. */
static inline ww_dense_args layer_of(const Network *net, int l, long rows)
{
    const Layout *layout = &net->layout;
    const char *weights = (const char *)net->weights;
    ww_dense_args args = {net->type, rows, layout->sizes[l], layout->sizes[l + 1], net->tf32};
    args.input = net->values[l];
    args.weight = weights + layout->weight_at[l] * size_of(net->type);
    args.bias = weights + layout->bias_at[l] * size_of(net->type);
    args.output = net->values[l + 1];
    if (l + 1 < layout->layers) {
        args.activation = layout->activation;
        args.before_activation = net->z[l];
        args.grad_output_has_slope = true; /* the next layer applies it, to its grad_input */
    }
    if (l > 0) {
        args.previous_activation = layout->activation;
        args.previous_before_activation = net->z[l - 1];
    }
    return args;
}

/* What the layers need changes only with the rows, so the host need not ask at every step. */
static inline void plan_layers(Network *net, long rows)
{
    for (int l = 0; l < net->layout.layers && rows != net->planned_rows; l++) {
        ww_dense_args args = layer_of(net, l, rows);
        room_for(&net->workspace, ww_dense_workspace_bytes(&args));
    }
    net->planned_rows = rows;
}

/* Only training must keep what each activation was given, for its slope. */
static inline void network_forward(Network *net, long rows, bool is_training)
{
    plan_layers(net, rows);
    for (int l = 0; l < net->layout.layers; l++) {
        ww_dense_args args = layer_of(net, l, rows);
        args.before_activation = is_training ? args.before_activation : NULL;
        LIBRARY(
            ww_dense_forward(&args, net->workspace.device_data, net->workspace.bytes, net->stream));
    }
}

/* Adds to the totals, and leaves the gradient of the rows' mean loss, times *device_factor if that
 * is given, in the last of grad_z. */
static inline void network_loss(Network *net, long rows, const float *device_factor)
{
    ww_cross_entropy_args args = {net->type, rows, CLASSES};
    args.logits = net->values[net->layout.layers];
    args.labels = net->labels;
    args.grad_loss = device_factor;
    args.grad_logits = net->grad_z[net->layout.layers - 1];
    args.totals = net->totals;
    RUN(net, ww_cross_entropy_backward, ww_cross_entropy_workspace_bytes, &args);
}

typedef enum Backward { OVERWRITE_GRADIENT, ADD_TO_GRADIENT, ALL_BUT_WEIGHTS } Backward;

static inline void network_backward(Network *net, long rows, Backward how)
{
    const Layout *layout = &net->layout;
    for (int l = layout->layers - 1; l >= 0; l--) {
        ww_dense_args args = layer_of(net, l, rows);
        args.grad_output = net->grad_z[l];
        args.grad_weight = how == ALL_BUT_WEIGHTS ? NULL : net->gradient + layout->weight_at[l];
        args.grad_bias = net->gradient + layout->bias_at[l];
        args.accumulate = how == ADD_TO_GRADIENT;
        args.grad_input = l > 0 ? net->grad_z[l - 1] : NULL;
        LIBRARY(ww_dense_backward(&args, net->workspace.device_data, net->workspace.bytes,
                                  net->stream));
    }
}

static inline void clear_totals(const Network *net)
{
    CHECK(cudaMemsetAsync(net->totals, 0, sizeof *net->totals, net->stream));
}

static inline ww_metrics network_measure(Network *net, const Examples *on_card)
{
    clear_totals(net);
    for (long first = 0; first < on_card->count; first += net->most_rows) {
        long rows = smaller(net->most_rows, on_card->count - first);
        network_load(net, on_card, first, rows);
        network_forward(net, rows, false);
        network_loss(net, rows, NULL);
    }
    return read_metrics(net->totals);
}

/* The caller frees the copy. */
static inline float *read_gradient(const Network *net)
{
    return (float *)host_copy_of(net->gradient, net->layout.count, sizeof(float));
}
