/* The rungs: each puts one step of training in a rank's streams. README.md explains them. */
#pragma once

#include "network.h"

#include <mpi.h>
#include <warpwise/ranks.h>

typedef struct Trainer {
    ww_ranks *ranks;
    Network network;
    long bucket_floats;
    cudaStream_t compute, exchange;
    cudaEvent_t event;
    cudaGraphExec_t graph;
    float *staging; /* pinned, and as long as the gradient */
    long sums;      /* how many it has asked for */
} Trainer;

typedef void Step(Trainer *trainer);

static void step_alone(Trainer *trainer)
{
    forward(&trainer->network, trainer->compute);
    backward(&trainer->network, trainer->compute);
    update(&trainer->network, 1, trainer->compute);
}

static void step_and_sum_at_end(Trainer *trainer)
{
    const Network *network = &trainer->network;
    cudaStream_t stream = trainer->compute;
    float *staging = trainer->staging;
    size_t bytes = (size_t)network->floats * sizeof(float);
    forward(network, stream);
    backward(network, stream);

    CHECK(cudaMemcpyAsync(staging, network->gradient, bytes, cudaMemcpyDeviceToHost, stream));
    CHECK(cudaStreamSynchronize(stream)); /* MPI knows nothing of streams */
    MPI_Allreduce(MPI_IN_PLACE, staging, (int)network->floats, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(cudaMemcpyAsync(network->gradient, staging, bytes, cudaMemcpyHostToDevice, stream));
    trainer->sums++;

    update(network, trainer->ranks->count, stream);
}

/* What comes next in `waiter` follows all that is now in `awaited`. */
static void make_wait(const Trainer *trainer, cudaStream_t waiter, cudaStream_t awaited)
{
    CHECK(cudaEventRecord(trainer->event, awaited));
    CHECK(cudaStreamWaitEvent(waiter, trainer->event, 0));
}

/* The gradient fills from its end. All from `sent_from` on has gone to a sum. */
static void step_with_sums(Trainer *trainer, long bucket_floats, cudaStream_t exchange)
{
    const Network *network = &trainer->network;
    ww_ranks *ranks = trainer->ranks;
    long sent_from = network->floats;
    forward(network, trainer->compute);
    for (long layer = network->layers - 1; layer >= 0; layer--) {
        backward_through(network, layer, trainer->compute);
        long first = layer * network->layer_floats;
        if (sent_from - first >= bucket_floats || layer == 0) {
            make_wait(trainer, exchange, trainer->compute);
            LIBRARY(ranks->sum(ranks, network->gradient + first, sent_from - first, exchange));
            sent_from = first;
            trainer->sums++;
        }
    }
    make_wait(trainer, trainer->compute, exchange);
    update(network, ranks->count, trainer->compute);
}

static void step_by_layers(Trainer *trainer)
{
    step_with_sums(trainer, 1, trainer->compute);
}

static void step_overlapped(Trainer *trainer)
{
    step_with_sums(trainer, 1, trainer->exchange);
}

static void step_in_buckets(Trainer *trainer)
{
    step_with_sums(trainer, trainer->bucket_floats, trainer->exchange);
}

/* The capture follows the events into the second stream, and out of it again. */
static void step_as_graph(Trainer *trainer)
{
    if (!trainer->graph) {
        cudaGraph_t graph = NULL;
        CHECK(cudaStreamBeginCapture(trainer->compute, cudaStreamCaptureModeThreadLocal));
        step_in_buckets(trainer);
        CHECK(cudaStreamEndCapture(trainer->compute, &graph));
        CHECK(cudaGraphInstantiate(&trainer->graph, graph, 0));
        CHECK(cudaGraphDestroy(graph));
    }
    CHECK(cudaGraphLaunch(trainer->graph, trainer->compute));
}
