/* Several ways to one result: the mean gradient of a batch. */
#pragma once

#include "../network.h"

/* vendor.cu defines it. It is weak, and so null in a program that is built without that. */
__attribute__((weak)) void multiply_by_cublas(const ww_matmul_args *product, cudaStream_t stream);

/* The first `rows` examples. */
typedef struct Batch {
    Network *net;
    const Examples *on_card;
    long rows;
    float *device_shares; /* element r is r / rows */
    float *device_each;   /* room for one layer's gradient, for every example */
    bool uses_cublas;
} Batch;

static inline Batch batch_create(Network *net, const Examples *on_card, long rows)
{
    float *shares = (float *)host_allocate(rows + 1, sizeof(float));
    for (long r = 0; r <= rows; r++) {
        shares[r] = (float)r / (float)rows;
    }
    Batch batch = {net, on_card, rows, (float *)card_copy_of(shares, rows + 1, sizeof(float))};
    free(shares);
    return batch;
}

/* Each part's mean gradient counts in proportion to its rows, for the last may be short. */
static inline void in_parts(const Batch *batch, long part_rows)
{
    Network *net = batch->net;
    for (long first = 0; first < batch->rows; first += part_rows) {
        long rows = smaller(part_rows, batch->rows - first);
        network_load(net, batch->on_card, first, rows);
        network_forward(net, rows, true);
        network_loss(net, rows, batch->device_shares + rows);
        network_backward(net, rows, first == 0 ? OVERWRITE_GRADIENT : ADD_TO_GRADIENT);
    }
}

static inline void one_by_one(void *batch)
{
    in_parts((Batch *)batch, 1);
}

static inline void micro_batches(void *batch)
{
    in_parts((Batch *)batch, (((Batch *)batch)->rows + 2) / 3);
}

/* All of both passes but the weights' gradients, with a row for each example. */
static inline void run_passes(const Batch *batch)
{
    network_load(batch->net, batch->on_card, 0, batch->rows);
    network_forward(batch->net, batch->rows, true);
    network_loss(batch->net, batch->rows, NULL);
    network_backward(batch->net, batch->rows, ALL_BUT_WEIGHTS);
}

/* X^T dZ of layer l, once for each group of `rows` examples. */
static inline void multiply_groups(const Batch *batch, int l, long rows, float *device_results)
{
    Network *net = batch->net;
    long inputs = net->layout.sizes[l];
    long outputs = net->layout.sizes[l + 1];
    ww_matmul_args product = {
        .type = WW_F32,
        .m = inputs,
        .n = outputs,
        .k = rows,
        .a = {net->values[l], inputs, true, rows * inputs},
        .b = {net->grad_z[l], outputs, false, rows * outputs},
        .c = device_results,
        .c_stride = outputs,
        .batches = batch->rows / rows,
        .c_batch_stride = inputs * outputs,
    };
    if (batch->uses_cublas) {
        multiply_by_cublas(&product, net->stream);
    } else {
        RUN(net, ww_matmul, ww_matmul_workspace_bytes, &product);
    }
}

static inline void batched(void *problem)
{
    const Batch *batch = (const Batch *)problem;
    Network *net = batch->net;
    run_passes(batch);
    for (int l = 0; l < net->layout.layers; l++) {
        multiply_groups(batch, l, 1, batch->device_each);
        ww_column_sum_args sum = {
            .type = WW_F32,
            .rows = batch->rows,
            .columns = net->layout.sizes[l] * net->layout.sizes[l + 1],
            .input = batch->device_each,
            .output = net->gradient + net->layout.weight_at[l],
        };
        RUN(net, ww_column_sum, ww_column_sum_workspace_bytes, &sum);
    }
}

static inline void one_product(void *problem)
{
    const Batch *batch = (const Batch *)problem;
    Network *net = batch->net;
    run_passes(batch);
    for (int l = 0; l < net->layout.layers; l++) {
        multiply_groups(batch, l, batch->rows, net->gradient + net->layout.weight_at[l]);
    }
}
