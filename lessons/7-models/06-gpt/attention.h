/* Attention as it was done before FlashAttention: products and a softmax, with the weights kept. */
#pragma once

#include "../block.h"

#include <cuda_bf16.h>

/* A block takes a query's row. What the causal mask hides is set to `hidden`. */
template <typename T>
__global__ void scale_and_mask(T *scores, int length, float scale, float hidden)
{
    T *row = scores + (size_t)blockIdx.x * length;
    int query = (int)(blockIdx.x % length);
    for (int key = (int)threadIdx.x; key < length; key += (int)blockDim.x) {
        row[key] = (T)(key <= query ? (float)row[key] * scale : hidden);
    }
}

static ww_softmax_args softmax_of(const Transformer *net, void *weights, void *grad_weights)
{
    long rows = net->config.heads * rows_of(net);
    return {net->type, rows, net->length, false, weights, weights, grad_weights, grad_weights};
}

static void mask(const Transformer *net, void *scores, float hidden)
{
    const int threads = 64;
    unsigned rows = (unsigned)(net->config.heads * rows_of(net));
    int length = (int)net->length;
    float scale = 1 / sqrtf((float)net->config.width / (float)net->config.heads);
    if (net->type == WW_F32) {
        scale_and_mask<<<rows, threads, 0, net->stream>>>((float *)scores, length, scale, hidden);
    } else {
        scale_and_mask<<<rows, threads, 0, net->stream>>>((nv_bfloat16 *)scores, length, scale,
                                                          hidden);
    }
    CHECK(cudaGetLastError());
}

/* A matrix for each head and each text, with a row for each token. */
typedef struct Heads {
    const void *data;
    long columns, row_stride, head_stride;
} Heads;

/* The heads lie side by side, in rows that hold this many vectors. */
static Heads heads_in(const Transformer *net, const void *data, long vectors)
{
    long head_size = net->config.width / net->config.heads;
    return {data, head_size, vectors * net->config.width, head_size};
}

static Heads squares_in(const Transformer *net, const void *data)
{
    return {data, net->length, net->length, rows_of(net) * net->length};
}

typedef enum Transposed { NEITHER, FIRST, SECOND } Transposed;

static ww_matrix head_of(const Transformer *net, Heads heads, long head, bool is_transposed)
{
    const char *data = (const char *)heads.data + head * heads.head_stride * element_bytes(net);
    return {data, heads.row_stride, is_transposed, net->length * heads.row_stride};
}

/* A batched product has one stride from matrix to matrix, so each head takes a call. */
static void multiply(Transformer *net, Heads a, Heads b, Transposed transposed, Heads c)
{
    for (long head = 0; head < net->config.heads; head++) {
        ww_matrix result = head_of(net, c, head, false);
        ww_matmul_args args = {net->type, net->length, c.columns, a.columns};
        args.a = head_of(net, a, head, transposed == FIRST);
        args.b = head_of(net, b, head, transposed == SECOND);
        args.c = (void *)result.data;
        args.c_stride = result.stride;
        args.c_batch_stride = result.batch_stride;
        args.batches = net->batch;
        args.tf32 = net->config.precision == WW_PRECISION_TF32;
        RUN(net, ww_matmul, ww_matmul_workspace_bytes, &args);
    }
}

static void separate_forward(Transformer *net, ww_attention_args a, void *weights)
{
    Heads p = squares_in(net, weights);
    multiply(net, heads_in(net, a.query, 3), heads_in(net, a.key, 3), SECOND, p);
    mask(net, weights, -INFINITY);
    ww_softmax_args softmax = softmax_of(net, weights, NULL);
    LIBRARY(ww_softmax_forward(&softmax, net->stream));
    multiply(net, p, heads_in(net, a.value, 3), NEITHER, heads_in(net, a.output, 1));
}

static void separate_backward(Transformer *net, ww_attention_args a, void *weights, void *scratch)
{
    Heads grad_output = heads_in(net, a.grad_output, 1);
    Heads grad_scores = squares_in(net, scratch);
    multiply(net, squares_in(net, weights), grad_output, FIRST, heads_in(net, a.grad_value, 3));
    multiply(net, grad_output, heads_in(net, a.value, 3), SECOND, grad_scores);
    ww_softmax_args softmax = softmax_of(net, weights, scratch);
    LIBRARY(ww_softmax_backward(&softmax, net->stream));
    mask(net, scratch, 0);
    multiply(net, grad_scores, heads_in(net, a.key, 3), NEITHER, heads_in(net, a.grad_query, 3));
    multiply(net, grad_scores, heads_in(net, a.query, 3), FIRST, heads_in(net, a.grad_key, 3));
}
