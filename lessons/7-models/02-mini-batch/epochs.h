/* One pass over the training data, in a given order and with batches of a given size. */
#pragma once

#include "../network.h"

typedef enum Order { BY_CLASS, AS_STORED, SHUFFLED } Order;

/* Fisher and Yates's way: each place takes one of the numbers that are left, all equally likely. */
static inline void shuffle(int *order, long count, uint64_t random)
{
    for (long i = count - 1; i > 0; i--) {
        long other = (long)(next_uniform(&random) * (double)(i + 1));
        int kept = order[i];
        order[i] = order[other];
        order[other] = kept;
    }
}

/* The examples' numbers, on the card. SHUFFLED starts from the worst case, BY_CLASS. */
static inline int *make_order(const Examples *examples, Order kind)
{
    int *order = (int *)host_allocate(examples->count, sizeof(int));
    long placed = 0;
    for (int label = 0; label < CLASSES; label++) {
        for (int i = 0; i < examples->count; i++) {
            if (kind == AS_STORED ? label == 0 : examples->labels[i] == label) {
                order[placed++] = i;
            }
        }
    }
    if (kind == SHUFFLED) {
        shuffle(order, examples->count, 4);
    }
    int *device_order = (int *)card_copy_of(order, examples->count, sizeof(int));
    free(order);
    return device_order;
}

/* A block for each row of the batch. Rows come from anywhere, but each is read in one piece. */
__global__ void gather(Examples examples, const int *order, long length, float *inputs,
                       int32_t *labels)
{
    long example = order[blockIdx.x];
    const uint8_t *pixels = (const uint8_t *)examples.values + example * length;
    for (long i = threadIdx.x; i < length; i += blockDim.x) {
        inputs[blockIdx.x * length + i] = (pixels[i] - PIXEL_MEAN) * PIXEL_SCALE;
    }
    if (threadIdx.x == 0) {
        labels[blockIdx.x] = examples.labels[example];
    }
}

/* SGD with momentum. The rate rises for a tenth of the steps, and then falls to zero. */
static inline void update(Network *net, float *device_velocity, float rate, long step, long steps)
{
    ww_optimizer_args args = {
        .kind = WW_SGD,
        .count = net->layout.count,
        .parameters = net->parameters,
        .gradient = net->gradient,
        .first_moment = device_velocity,
        .beta1 = 0.9f,
        .learning_rate = rate,
        .warmup_steps = steps / 10,
        .total_steps = steps + 1,
        .step = step + 1,
    };
    RUN(net, ww_optimizer_step, ww_optimizer_step_workspace_bytes, &args);
}

static inline void train_epoch(Network *net, const Examples *on_card, const int *device_order,
                               long batch, float rate)
{
    float *device_velocity = (float *)card_allocate(net->layout.count, sizeof(float));
    long steps = blocks_for(on_card->count, batch);
    for (long step = 0; step < steps; step++) {
        long rows = smaller(batch, on_card->count - step * batch);
        gather<<<rows, 128, 0, net->stream>>>(*on_card, device_order + step * batch,
                                              net->layout.sizes[0], (float *)net->values[0],
                                              net->labels);
        network_forward(net, rows, true);
        network_loss(net, rows, NULL);
        network_backward(net, rows, OVERWRITE_GRADIENT);
        update(net, device_velocity, rate, step, steps);
    }
    CHECK(cudaStreamSynchronize(net->stream));
    CHECK(cudaFree(device_velocity));
}
