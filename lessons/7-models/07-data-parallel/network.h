/* The model that the ranks train: a stack of square dense layers with tanh, fitted to random
 * targets by plain SGD. Nothing here knows that there are other ranks. */
#pragma once

#include "../common.h"

typedef struct Network {
    long layers, width, rows;
    long layer_floats, floats; /* the weights of one layer, and of all */
    float *weights, *gradient; /* layer after layer, as are the next two */
    float *values;             /* the examples, and then each layer's output */
    float *before_activations;
    float *targets, *loss;
    float *grad_values[2]; /* a layer reads one, and writes the other */
    void *workspace;
    size_t workspace_bytes;
} Network;

static inline ww_dense_args dense_layer(const Network *network, long layer)
{
    long elements = network->rows * network->width;
    return (ww_dense_args){
        .rows = network->rows,
        .inputs = network->width,
        .outputs = network->width,
        .activation = WW_TANH,
        .weight = network->weights + layer * network->layer_floats,
        .input = network->values + layer * elements,
        .before_activation = network->before_activations + layer * elements,
        .output = network->values + (layer + 1) * elements,
        .grad_output = network->grad_values[(layer + 1) % 2],
        .grad_input = layer > 0 ? network->grad_values[layer % 2] : NULL,
        .grad_weight = network->gradient + layer * network->layer_floats,
    };
}

static inline ww_squared_error_args squared_error(const Network *network)
{
    return (ww_squared_error_args){
        .count = network->rows * network->width,
        .prediction = dense_layer(network, network->layers - 1).output,
        .target = network->targets,
        .loss = network->loss,
        .grad_prediction = network->grad_values[network->layers % 2],
    };
}

/* It ends with the mean loss of the network's own examples, and the last output's gradient. */
static inline void forward(const Network *network, cudaStream_t stream)
{
    for (long layer = 0; layer < network->layers; layer++) {
        ww_dense_args dense = dense_layer(network, layer);
        LIBRARY(ww_dense_forward(&dense, network->workspace, network->workspace_bytes, stream));
    }
    ww_squared_error_args loss = squared_error(network);
    LIBRARY(ww_squared_error_backward(&loss, network->workspace, network->workspace_bytes, stream));
}

static inline void backward_through(const Network *network, long layer, cudaStream_t stream)
{
    ww_dense_args dense = dense_layer(network, layer);
    LIBRARY(ww_dense_backward(&dense, network->workspace, network->workspace_bytes, stream));
}

static inline void backward(const Network *network, cudaStream_t stream)
{
    for (long layer = network->layers - 1; layer >= 0; layer--) {
        backward_through(network, layer, stream);
    }
}

/* The gradient is a sum over that many ranks. The optimiser divides as it reads it. */
static inline void update(const Network *network, int ranks, cudaStream_t stream)
{
    ww_optimizer_args sgd = {
        .kind = WW_SGD,
        .count = network->floats,
        .parameters = network->weights,
        .gradient = network->gradient,
        .gradient_scale = 1.0f / (float)ranks,
        .learning_rate = 0.25f,
    };
    LIBRARY(ww_optimizer_step(&sgd, network->workspace, network->workspace_bytes, stream));
}

/* Part of the sequence of that seed, which is the same in every process. */
static inline void upload_random(float *to, long first, long count, float scale, uint64_t seed)
{
    float *values = host_allocate((size_t)(first + count), sizeof(float));
    fill_random(values, (size_t)(first + count), seed);
    for (long i = first; i < first + count; i++) {
        values[i] *= scale;
    }
    CHECK(cudaMemcpy(to, values + first, (size_t)count * sizeof(float), cudaMemcpyHostToDevice));
    CHECK(cudaDeviceSynchronize());
    free(values);
}

/* A variance of 1 / width keeps the outputs of a deep stack from dying away at once. */
static inline void reset_weights(const Network *network)
{
    upload_random(network->weights, 0, network->floats, sqrtf(3.0f / (float)network->width), 1);
}

static inline size_t workspace_bytes_of(const Network *network)
{
    ww_dense_args dense = dense_layer(network, 0);
    ww_squared_error_args loss = squared_error(network);
    return ww_dense_workspace_bytes(&dense) + ww_squared_error_workspace_bytes(&loss) +
           ww_optimizer_step_workspace_bytes(&(ww_optimizer_args){.count = network->floats});
}

/* It holds `rows` examples, from `first_row` on. */
static inline Network network_create(long layers, long width, long first_row, long rows)
{
    long elements = rows * width;
    Network network = {layers, width, rows, width * width, layers * width * width};
    network.weights = card_floats(network.floats);
    network.gradient = card_floats(network.floats);
    network.values = card_floats((layers + 1) * elements);
    network.before_activations = card_floats(layers * elements);
    network.targets = card_floats(elements);
    network.loss = card_floats(1);
    network.grad_values[0] = card_floats(elements);
    network.grad_values[1] = card_floats(elements);
    network.workspace_bytes = workspace_bytes_of(&network);
    CHECK(cudaMalloc(&network.workspace, network.workspace_bytes));
    upload_random(network.values, first_row * width, elements, 1, 2);
    upload_random(network.targets, first_row * width, elements, 1, 3);
    return network;
}

static inline void network_destroy(const Network *network)
{
    void *buffers[] = {
        network->weights,  network->gradient, network->values,         network->before_activations,
        network->targets,  network->loss,     network->grad_values[0], network->grad_values[1],
        network->workspace};
    for (int i = 0; i < COUNT_OF(buffers); i++) {
        CHECK(cudaFree(buffers[i]));
    }
}
