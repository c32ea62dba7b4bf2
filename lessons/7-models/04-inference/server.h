/* A network that answers requests: pictures in the host's memory, and probabilities back to it. */
#pragma once

#include "../network.h"

enum { MAX_GRAPHS = 13 };

typedef struct Design {
    long most_rows;
    ww_type type;
    bool uses_graphs;
    bool takes_bytes; /* and not floats */
} Design;

typedef struct Server {
    Design design;
    Network net;
    size_t request_bytes;
    void *pinned_pixels, *device_pixels;
    float *pinned_answers, *device_answers;
    cudaGraphExec_t graphs[MAX_GRAPHS]; /* graph g takes 2^g rows */
} Server;

/* In, through the network, and out. The softmax is in fp32, whatever the layers are in. */
static inline void enqueue(Server *server, long rows)
{
    Network *net = &server->net;
    CHECK(cudaMemcpyAsync(server->device_pixels, server->pinned_pixels,
                          rows * server->request_bytes, cudaMemcpyHostToDevice, net->stream));
    ww_examples_args input = batch_of(net, &(Examples){rows, server->device_pixels}, 0, rows);
    input.kind = server->design.takes_bytes ? WW_BYTE_FEATURES : WW_FLOAT_FEATURES;
    LIBRARY(ww_examples_gather(&input, net->stream));

    network_forward(net, rows, false);
    const void *logits = net->values[net->layout.layers];
    if (net->type != WW_F32) {
        convert(net->type, logits, WW_F32, server->device_answers, rows * CLASSES, net->stream);
        logits = server->device_answers;
    }
    ww_softmax_args softmax = {WW_F32, rows, CLASSES, .input = logits,
                               .output = server->device_answers};
    LIBRARY(ww_softmax_forward(&softmax, net->stream));
    CHECK(cudaMemcpyAsync(server->pinned_answers, server->device_answers,
                          rows * CLASSES * sizeof(float), cudaMemcpyDeviceToHost, net->stream));
}

/* A graph's sizes are fixed, so there is one for each power of two. */
static inline void capture_graphs(Server *server)
{
    long most_rows = server->design.most_rows;
    for (long rows = 1; rows <= most_rows; rows *= 2) {
        enqueue(server, rows); /* loads the kernels, and grows the workspace */
    }
    CHECK(cudaStreamSynchronize(server->net.stream));
    for (int g = 0; 1 << g <= most_rows; g++) {
        cudaGraph_t graph;
        CHECK(cudaStreamBeginCapture(server->net.stream, cudaStreamCaptureModeGlobal));
        enqueue(server, 1 << g);
        CHECK(cudaStreamEndCapture(server->net.stream, &graph));
        CHECK(cudaGraphInstantiate(&server->graphs[g], graph, 0));
        CHECK(cudaGraphDestroy(graph));
    }
}

static inline Server server_create(const Layout *layout, const float *parameters, Design design)
{
    Server server = {design, network_create(layout, parameters, design.type, design.most_rows),
                     layout->sizes[0] * (design.takes_bytes ? 1 : sizeof(float))};
    size_t input_bytes = design.most_rows * server.request_bytes;
    size_t output_bytes = design.most_rows * CLASSES * sizeof(float);
    CHECK(cudaMallocHost(&server.pinned_pixels, input_bytes));
    CHECK(cudaMallocHost((void **)&server.pinned_answers, output_bytes));
    memset(server.pinned_pixels, 0, input_bytes);
    server.device_pixels = card_allocate(input_bytes, 1);
    server.device_answers = card_allocate(output_bytes, 1);
    if (design.uses_graphs) {
        capture_graphs(&server);
    }
    return server;
}

static inline void server_destroy(const Server *server)
{
    for (int g = 0; g < MAX_GRAPHS && server->graphs[g]; g++) {
        CHECK(cudaGraphExecDestroy(server->graphs[g]));
    }
    CHECK(cudaFreeHost(server->pinned_pixels));
    CHECK(cudaFreeHost(server->pinned_answers));
    CHECK(cudaFree(server->device_pixels));
    CHECK(cudaFree(server->device_answers));
    network_destroy(&server->net);
}

/* Takes the smallest graph that has room. Its spare rows hold old pictures, and are ignored. */
static inline void answer(Server *server, const void *pixels, long rows, float *answers)
{
    memcpy(server->pinned_pixels, pixels, rows * server->request_bytes);
    if (server->design.uses_graphs) {
        int g = 0;
        while (1 << g < rows) {
            g++;
        }
        CHECK(cudaGraphLaunch(server->graphs[g], server->net.stream));
    } else {
        enqueue(server, rows);
    }
    CHECK(cudaStreamSynchronize(server->net.stream));
    memcpy(answers, server->pinned_answers, rows * CLASSES * sizeof(float));
}
