/* The layers that architectures are built from. Each function adds one to the network, with its
 * parameters, and returns it. An output may feed one layer, and a later one's `residual`. */
#pragma once

#include "models/network.h"

/* The batch's images or rows, standardised. */
Layer *add_features(Network *network);

/* The batch's tokens as vectors. `positions` names a table of learned positions, or is NULL. */
Layer *add_embedding(Network *network, const char *name, const char *positions, float deviation);

typedef struct DensePlan {
    int64_t outputs;
    ww_activation activation;
    float deviation; /* of the first weights. Zero means 1 / sqrt(inputs) */
} DensePlan;

Layer *add_dense(Network *network, const char *name, Layer *input, DensePlan plan);

/* The same with GELU, for a layer whose output only another dense layer reads. */
Layer *add_dense_gelu(Network *network, const char *name, Layer *input, int64_t outputs,
                      float deviation);

/* A dense layer that ends a branch: its output, after dropout, is added to `residual`. */
Layer *add_dense_to(Network *network, const char *name, Layer *input, Layer *residual,
                    float deviation);

/* A score for each class or token. The tied one multiplies by an embedding's own table. */
Layer *add_head(Network *network, Layer *input, int64_t choices);
Layer *add_tied_head(Network *network, Layer *input, Layer *embedding);

Layer *add_activation(Network *network, Layer *input, ww_activation activation);

/* Dropout, and then an optional residual. If that would change nothing, it returns `input`. */
Layer *add_dropout(Network *network, Layer *input, Layer *residual);

Layer *add_layer_norm(Network *network, const char *name, Layer *input);

/* Its input holds each token's query, key and value side by side. */
Layer *add_attention(Network *network, Layer *input, bool is_causal);

/* One vector for each text: the mean of its tokens'. */
Layer *add_sequence_mean(Network *network, Layer *input);

/* 3 x 3, with a padding that keeps the image's size. */
Layer *add_convolution(Network *network, const char *name, Layer *input, int64_t filters);
/* Batch norm, a ReLU and max pooling. With the setting `fuse` they are one layer. */
Layer *add_batch_norm_and_pooling(Network *network, const char *name, Layer *input);
/* 2 x 2. */
Layer *add_max_pooling(Network *network, Layer *input);

Layer *add_gru(Network *network, const char *name, Layer *input);

/* The deviation of a transformer's first weights, as in GPT-2. */
#define TRANSFORMER_DEVIATION 0.02f

/* `config.layers` transformer blocks, and a last layer norm. */
Layer *add_transformer(Network *network, Layer *input, bool is_causal);
ww_status check_transformer(const ww_config *config);
bool transformer_recomputes_cheaply(const Pass *pass);
