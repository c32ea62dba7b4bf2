/* Attention as the formulas have it: each step is a kernel, and every score is stored. */
#pragma once

#include "attention.h"
#include "kernels/host.h"
#include "kernels/units.cuh"

enum { BLOCK = 256, BLOCK_WARPS = BLOCK / WARP_LANES };

/* For kernels in which a warp has one token of one head, and a lane two of its features. */
static inline dim3 warp_a_token(Attention a)
{
    return dim3(blocks_for(a.tokens, BLOCK_WARPS), a.heads, a.batch);
}

__device__ inline int token_of_warp(void)
{
    return blockIdx.x * BLOCK_WARPS + threadIdx.x / WARP_LANES;
}

__device__ inline float2 load_pair(const __half *row)
{
    return __half22float2(((const __half2 *)row)[threadIdx.x % WARP_LANES]);
}

__device__ inline void store_pair(__half *row, float2 pair, float factor)
{
    ((__half2 *)row)[threadIdx.x % WARP_LANES] =
        __floats2half2_rn(pair.x * factor, pair.y * factor);
}

/* One matrix for each head of each sequence: tokens x SIZE, or for the last two tokens x tokens. */
typedef struct Matrices {
    __half *q, *k, *v, *o;
    __half *grad_q, *grad_k, *grad_v, *grad_o;
    __half *weights, *grad_weights;
    void *scratch; /* for ww_matmul */
    size_t scratch_bytes;
} Matrices;

/* Q takes the scale, which costs less than scaling every score. */
__global__ void split_heads(Attention a, Matrices m)
{
    int token = token_of_warp();
    if (token < a.tokens) {
        int64_t row = by_head(a, token) * SIZE;
        store_pair(m.q + row, load_pair(a.qkv + in_qkv(a, token, Q)), SCALE);
        store_pair(m.k + row, load_pair(a.qkv + in_qkv(a, token, K)), 1);
        store_pair(m.v + row, load_pair(a.qkv + in_qkv(a, token, V)), 1);
    }
}

__global__ void merge_heads(Attention a, Matrices m)
{
    int token = token_of_warp();
    if (token < a.tokens) {
        store_pair(a.output + in_output(a, token), load_pair(m.o + by_head(a, token) * SIZE), 1);
    }
}

/* The gradient of a merge is a split, and that of a split a merge. */
__global__ void split_gradient(Attention a, Matrices m)
{
    int token = token_of_warp();
    if (token < a.tokens) {
        float2 grad = load_pair(a.grad_output + in_output(a, token));
        store_pair(m.grad_o + by_head(a, token) * SIZE, grad, 1);
    }
}

__global__ void merge_gradients(Attention a, Matrices m)
{
    int token = token_of_warp();
    if (token < a.tokens) {
        int64_t row = by_head(a, token) * SIZE;
        store_pair(a.grad_qkv + in_qkv(a, token, Q), load_pair(m.grad_q + row), SCALE);
        store_pair(a.grad_qkv + in_qkv(a, token, K), load_pair(m.grad_k + row), 1);
        store_pair(a.grad_qkv + in_qkv(a, token, V), load_pair(m.grad_v + row), 1);
    }
}

__global__ void mask_scores(Attention a, __half *scores)
{
    int query = token_of_warp();
    if (query < a.tokens) {
        int first = keys_seen_by(a, query).end + threadIdx.x % WARP_LANES;
        for (int key = first; key < a.tokens; key += WARP_LANES) {
            scores[by_head(a, query) * a.tokens + key] = -INFINITY;
        }
    }
}

typedef enum Form { DOT_ROWS, WEIGH_ROWS, WEIGH_ROWS_TRANSPOSED } Form;

/* For every head at once: c = x y^T, which is tokens x tokens; or c = x y or x^T y, where x is. */
static ww_matmul_args product(Attention a, Form form, __half *c, const __half *x, const __half *y)
{
    int64_t tokens = a.tokens;
    int64_t columns = form == DOT_ROWS ? tokens : (int64_t)SIZE;
    int64_t depth = form == DOT_ROWS ? (int64_t)SIZE : tokens;
    return {.type = WW_F16,
            .m = tokens,
            .n = columns,
            .k = depth,
            .a = {x, depth, form == WEIGH_ROWS_TRANSPOSED, tokens * depth},
            .b = {y, SIZE, form == DOT_ROWS, tokens * SIZE},
            .c = c,
            .c_stride = columns,
            .batches = (int64_t)a.batch * a.heads,
            .c_batch_stride = tokens * columns};
}

static void multiply(Matrices m, ww_matmul_args args)
{
    check_library(ww_matmul(&args, m.scratch, m.scratch_bytes, NULL));
}

static void run_separately(Attention a, Matrices m)
{
    ww_softmax_args softmax = {.type = WW_F16,
                               .rows = query_count(a),
                               .columns = a.tokens,
                               .input = m.weights,
                               .output = m.weights,
                               .grad_output = m.grad_weights,
                               .grad_input = m.grad_weights};
    split_heads<<<warp_a_token(a), BLOCK>>>(a, m);
    multiply(m, product(a, DOT_ROWS, m.weights, m.q, m.k));
    mask_scores<<<warp_a_token(a), BLOCK>>>(a, m.weights);
    check_library(ww_softmax_forward(&softmax, NULL));
    multiply(m, product(a, WEIGH_ROWS, m.o, m.weights, m.v));
    merge_heads<<<warp_a_token(a), BLOCK>>>(a, m);

    split_gradient<<<warp_a_token(a), BLOCK>>>(a, m);
    multiply(m, product(a, WEIGH_ROWS_TRANSPOSED, m.grad_v, m.weights, m.grad_o));
    multiply(m, product(a, DOT_ROWS, m.grad_weights, m.grad_o, m.v));
    check_library(ww_softmax_backward(&softmax, NULL));
    multiply(m, product(a, WEIGH_ROWS, m.grad_q, m.grad_weights, m.k));
    multiply(m, product(a, WEIGH_ROWS_TRANSPOSED, m.grad_k, m.grad_weights, m.q));
    merge_gradients<<<warp_a_token(a), BLOCK>>>(a, m);
}

/* Rounded up, so that the next matrix is aligned too. */
static inline int64_t score_room(Attention a)
{
    return (query_count(a) * a.tokens + SIZE - 1) / SIZE * SIZE;
}

static size_t matrices_bytes(Attention a)
{
    return (8 * query_count(a) * SIZE + 2 * score_room(a)) * sizeof(__half);
}

static size_t separate_workspace_bytes(Attention a)
{
    size_t most = 0;
    for (int form = DOT_ROWS; form <= WEIGH_ROWS_TRANSPOSED; form++) {
        ww_matmul_args args = product(a, (Form)form, NULL, NULL, NULL);
        most = ww_max(most, ww_matmul_workspace_bytes(&args));
    }
    return matrices_bytes(a) + most;
}

static void launch_separate(const Problem *problem)
{
    Attention a = attention_of(problem);
    Matrices m = {};
    __half *next = (__half *)problem->workspace;
    __half **narrow[] = {&m.q, &m.k, &m.v, &m.o, &m.grad_q, &m.grad_k, &m.grad_v, &m.grad_o};
    for (int i = 0; i < 8; i++) {
        *narrow[i] = next;
        next += query_count(a) * SIZE;
    }
    m.weights = next;
    m.grad_weights = next + score_room(a);
    m.scratch = next + 2 * score_room(a);
    m.scratch_bytes = problem->workspace_bytes - matrices_bytes(a);
    run_separately(a, m);
}
