/* The problem, and where its elements lie. In every kernel blockIdx.z is the sequence and
 * blockIdx.y the head. */
#pragma once

#include "harness/lesson.h"

#include <cuda_fp16.h>

enum { QKV, GRAD_OUTPUT, LENGTHS };
enum { OUTPUT, GRAD_QKV };
enum { Q, K, V, PARTS };
enum { SIZE = 64 };             /* features of a head */
constexpr float SCALE = 0.125f; /* 1 / sqrt(SIZE) */

typedef struct Attention {
    const __half *qkv;         /* [sequence][token][Q, K, V][head][SIZE] */
    const __half *grad_output; /* [sequence][token][head][SIZE] */
    const int *lengths;        /* of each sequence, without its padding */
    __half *output, *grad_qkv;
    int batch, heads, tokens;
    bool is_causal;
    float *log_sum_exp, *mean_grad; /* [sequence][head][token], in the workspace */
} Attention;

static inline int64_t query_count(Attention a)
{
    return (int64_t)a.batch * a.heads * a.tokens;
}

static inline Attention attention_of(const Problem *problem)
{
    return {(const __half *)problem->input[QKV],  (const __half *)problem->input[GRAD_OUTPUT],
            (const int *)problem->input[LENGTHS], (__half *)problem->output[OUTPUT],
            (__half *)problem->output[GRAD_QKV],  (int)setting(problem, "batch"),
            (int)setting(problem, "heads"),       (int)setting(problem, "tokens"),
            setting(problem, "causal") != 0};
}

/* Splitting the heads takes no more than this arithmetic. */
__device__ inline int64_t in_qkv(Attention a, int token, int part)
{
    int64_t row = (int64_t)blockIdx.z * a.tokens + token;
    return ((row * PARTS + part) * a.heads + blockIdx.y) * SIZE;
}

__device__ inline int64_t in_output(Attention a, int token)
{
    return (((int64_t)blockIdx.z * a.tokens + token) * a.heads + blockIdx.y) * SIZE;
}

/* In an array that has one head's tokens together. */
__device__ inline int64_t by_head(Attention a, int token)
{
    return ((int64_t)blockIdx.z * a.heads + blockIdx.y) * a.tokens + token;
}

/* The tokens from `begin` up to, and not including, `end`. */
typedef struct Span {
    int begin, end;
} Span;

__device__ inline Span keys_seen_by(Attention a, int query)
{
    int length = a.lengths[blockIdx.z];
    return {0, a.is_causal ? min(length, query + 1) : length};
}

__device__ inline Span queries_that_see(Attention a, int key)
{
    return {a.is_causal ? key : 0, key < a.lengths[blockIdx.z] ? a.tokens : 0};
}

__device__ inline bool holds(Span span, int token)
{
    return token >= span.begin && token < span.end;
}
