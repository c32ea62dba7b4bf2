/* Attention, forward and backward. The first rung is in separate.h. */
#include "attention.h"
#include "check.h"
#include "kernels/attention_engine.h"
#include "kernels/reduce.cuh"
#include "separate.h"
#include "strips.h"

#include <float.h>

/* All that the later rungs keep between the passes: two floats for each query. */
static Attention attention_with_notes(const Problem *problem)
{
    Attention a = attention_of(problem);
    a.log_sum_exp = (float *)problem->workspace;
    a.mean_grad = a.log_sum_exp + query_count(a);
    return a;
}

/* Every lane gets the dot product of two rows. */
__device__ float dot(float2 x, float2 y)
{
    return warp_sum(x.x * y.x + x.y * y.y);
}

__device__ float2 add_multiple(float2 sum, float factor, float2 row)
{
    return {sum.x + factor * row.x, sum.y + factor * row.y};
}

/* Saves what the backward pass needs, and returns the factor that makes the weights add up to 1.
 * A query that sees no key has a total of zero, and gets an output of zeros. */
__device__ float finish_row(Attention a, int query, float peak, float total, bool saves)
{
    if (saves) {
        a.log_sum_exp[by_head(a, query)] = peak + __logf(total);
    }
    return total == 0 ? 0 : 1 / total;
}

__global__ void forward_online(Attention a)
{
    int query = token_of_warp();
    if (query >= a.tokens) {
        return;
    }
    float2 q = load_pair(a.qkv + in_qkv(a, query, Q));
    float peak = -FLT_MAX;
    float total = 0;
    float2 sum = {0, 0};
    Span keys = keys_seen_by(a, query);
    for (int key = keys.begin; key < keys.end; key++) {
        float score = SCALE * dot(q, load_pair(a.qkv + in_qkv(a, key, K)));
        float higher = fmaxf(peak, score);
        float shrink = __expf(peak - higher);
        float weight = __expf(score - higher);
        total = total * shrink + weight;
        sum = {sum.x * shrink, sum.y * shrink};
        sum = add_multiple(sum, weight, load_pair(a.qkv + in_qkv(a, key, V)));
        peak = higher;
    }
    float factor = finish_row(a, query, peak, total, threadIdx.x % WARP_LANES == 0);
    store_pair(a.output + in_output(a, query), sum, factor);
}

__global__ void find_mean_grads(Attention a)
{
    int query = token_of_warp();
    if (query < a.tokens) {
        int64_t row = in_output(a, query);
        float mean = dot(load_pair(a.output + row), load_pair(a.grad_output + row));
        if (threadIdx.x % WARP_LANES == 0) {
            a.mean_grad[by_head(a, query)] = mean;
        }
    }
}

typedef struct Cell {
    float weight, grad_score;
} Cell;

/* One cell of P and of dS, from q . k and dO . v. */
__device__ Cell recompute(Attention a, int query, float product, float grad_weight)
{
    float weight = __expf(SCALE * product - a.log_sum_exp[by_head(a, query)]);
    return {weight, weight * (grad_weight - a.mean_grad[by_head(a, query)])};
}

__global__ void query_gradient_online(Attention a)
{
    int query = token_of_warp();
    if (query >= a.tokens) {
        return;
    }
    float2 q = load_pair(a.qkv + in_qkv(a, query, Q));
    float2 grad_o = load_pair(a.grad_output + in_output(a, query));
    float2 grad_q = {0, 0};
    Span keys = keys_seen_by(a, query);
    for (int key = keys.begin; key < keys.end; key++) {
        float2 k = load_pair(a.qkv + in_qkv(a, key, K));
        float2 v = load_pair(a.qkv + in_qkv(a, key, V));
        grad_q = add_multiple(grad_q, recompute(a, query, dot(q, k), dot(grad_o, v)).grad_score, k);
    }
    store_pair(a.grad_qkv + in_qkv(a, query, Q), grad_q, SCALE);
}

__global__ void key_gradients_online(Attention a)
{
    int key = token_of_warp();
    if (key >= a.tokens) {
        return;
    }
    float2 k = load_pair(a.qkv + in_qkv(a, key, K));
    float2 v = load_pair(a.qkv + in_qkv(a, key, V));
    float2 grad_k = {0, 0};
    float2 grad_v = {0, 0};
    Span queries = queries_that_see(a, key);
    for (int query = queries.begin; query < queries.end; query++) {
        float2 q = load_pair(a.qkv + in_qkv(a, query, Q));
        float2 grad_o = load_pair(a.grad_output + in_output(a, query));
        Cell cell = recompute(a, query, dot(q, k), dot(grad_o, v));
        grad_k = add_multiple(grad_k, cell.grad_score, q);
        grad_v = add_multiple(grad_v, cell.weight, grad_o);
    }
    store_pair(a.grad_qkv + in_qkv(a, key, K), grad_k, SCALE);
    store_pair(a.grad_qkv + in_qkv(a, key, V), grad_v, 1);
}

static void launch_online(const Problem *problem)
{
    Attention a = attention_with_notes(problem);
    forward_online<<<warp_a_token(a), BLOCK>>>(a);
    find_mean_grads<<<warp_a_token(a), BLOCK>>>(a);
    query_gradient_online<<<warp_a_token(a), BLOCK>>>(a);
    key_gradients_online<<<warp_a_token(a), BLOCK>>>(a);
}

/* Says which tokens a block visits, if it owns the tile from `first` on. */
typedef Span Visits(Attention a, int first);

__device__ Span every_token(Attention a, int)
{
    return {0, a.tokens};
}

/* The online softmax, for one of this lane's two rows. It leaves weights in place of products. */
__device__ void weigh_row(Strip *products, Strip *sums, int half, Span seen, int first_key,
                          float *peak, float *total)
{
    float higher = *peak;
    for (int group = 0; group < GROUPS; group++) {
        for (int i = 2 * half; i < 2 * half + 2; i++) {
            bool is_seen = first_key + column_of(group, i) < seen.end;
            products->at[group][i] = is_seen ? SCALE * products->at[group][i] : -INFINITY;
            higher = fmaxf(higher, products->at[group][i]);
        }
    }
    higher = row_max(higher);
    float shrink = __expf(*peak - higher);
    *peak = higher;
    *total *= shrink;
    for (int group = 0; group < GROUPS; group++) {
        for (int i = 2 * half; i < 2 * half + 2; i++) {
            products->at[group][i] = __expf(products->at[group][i] - higher);
            *total += products->at[group][i];
            sums->at[group][i] *= shrink;
        }
    }
}

template <Visits KEYS> __global__ void forward_tiles(Attention a)
{
    __shared__ Tile q, k, v;
    int first = blockIdx.x * TILE;
    load_part(&q, a, first, Q);
    Span seen[2] = {keys_seen_by(a, first + row_of(0)), keys_seen_by(a, first + row_of(1))};
    float peak[2] = {-FLT_MAX, -FLT_MAX};
    float total[2] = {0, 0};
    Strip sums = {};
    Span keys = KEYS(a, first);
    for (int key = keys.begin; key < keys.end; key += TILE) {
        load_part(&k, a, key, K);
        load_part(&v, a, key, V);
        __syncthreads(); /* the tiles are whole */
        Strip weights = dot_rows(&q, &k);
        weigh_row(&weights, &sums, 0, seen[0], key, &peak[0], &total[0]);
        weigh_row(&weights, &sums, 1, seen[1], key, &peak[1], &total[1]);
        add_weighted_rows(&sums, &weights, &v);
        __syncthreads(); /* every warp is done with them */
    }
    for (int half = 0; half < 2; half++) {
        int query = first + row_of(half);
        float whole = row_sum(total[half]);
        if (query < a.tokens) {
            float factor = finish_row(a, query, peak[half], whole, threadIdx.x % 4 == 0);
            store_row(a.output + in_output(a, query), &sums, half, factor);
        }
    }
}

/* Turns q . k into P, and dO . v into dS. Each row belongs to a token of the block's own, and
 * `partners` are the tokens of the other kind that the masks leave to this lane's two. */
__device__ void recompute_strip(Attention a, Strip *products, Strip *grads, bool rows_are_keys,
                                int first_other, const Span partners[2])
{
#pragma unroll
    for (int group = 0; group < GROUPS; group++) {
        for (int i = 0; i < 4; i++) {
            int own = blockIdx.x * TILE + row_of(i / 2);
            int other = first_other + column_of(group, i);
            int query = min(rows_are_keys ? other : own, a.tokens - 1);
            Cell cell = recompute(a, query, products->at[group][i], grads->at[group][i]);
            bool is_seen = holds(partners[i / 2], other);
            products->at[group][i] = is_seen ? cell.weight : 0;
            grads->at[group][i] = is_seen ? cell.grad_score : 0;
        }
    }
}

__device__ void store_gradient(Attention a, int part, const Strip *strip, float factor)
{
    for (int half = 0; half < 2; half++) {
        int token = blockIdx.x * TILE + row_of(half);
        if (token < a.tokens) {
            store_row(a.grad_qkv + in_qkv(a, token, part), strip, half, factor);
        }
    }
}

template <Visits KEYS> __global__ void query_gradient_tiles(Attention a)
{
    __shared__ Tile q, grad_o, k, v;
    int first = blockIdx.x * TILE;
    load_part(&q, a, first, Q);
    load_grad_output(&grad_o, a, first);
    Span seen[2] = {keys_seen_by(a, first + row_of(0)), keys_seen_by(a, first + row_of(1))};
    Strip grad_q = {};
    Span keys = KEYS(a, first);
    for (int key = keys.begin; key < keys.end; key += TILE) {
        load_part(&k, a, key, K);
        load_part(&v, a, key, V);
        __syncthreads();
        Strip weights = dot_rows(&q, &k);
        Strip grads = dot_rows(&grad_o, &v);
        recompute_strip(a, &weights, &grads, false, key, seen);
        add_weighted_rows(&grad_q, &grads, &k);
        __syncthreads();
    }
    store_gradient(a, Q, &grad_q, SCALE);
}

template <Visits QUERIES> __global__ void key_gradients_tiles(Attention a)
{
    __shared__ Tile k, v, q, grad_o;
    int first = blockIdx.x * TILE;
    load_part(&k, a, first, K);
    load_part(&v, a, first, V);
    Span seers[2] = {queries_that_see(a, first + row_of(0)),
                     queries_that_see(a, first + row_of(1))};
    Strip grad_k = {};
    Strip grad_v = {};
    Span queries = QUERIES(a, first);
    for (int query = queries.begin; query < queries.end; query += TILE) {
        load_part(&q, a, query, Q);
        load_grad_output(&grad_o, a, query);
        __syncthreads();
        Strip weights = dot_rows(&k, &q); /* transposed: a row for each key */
        Strip grads = dot_rows(&v, &grad_o);
        recompute_strip(a, &weights, &grads, true, query, seers);
        add_weighted_rows(&grad_v, &weights, &grad_o);
        add_weighted_rows(&grad_k, &grads, &q);
        __syncthreads();
    }
    store_gradient(a, K, &grad_k, SCALE);
    store_gradient(a, V, &grad_v, 1);
}

template <Visits KEYS, Visits QUERIES> static void launch_tiles(const Problem *problem)
{
    Attention a = attention_with_notes(problem);
    dim3 grid(blocks_for(a.tokens, TILE), a.heads, a.batch);
    forward_tiles<KEYS><<<grid, TILE_THREADS>>>(a);
    find_mean_grads<<<warp_a_token(a), BLOCK>>>(a);
    query_gradient_tiles<KEYS><<<grid, TILE_THREADS>>>(a);
    key_gradients_tiles<QUERIES><<<grid, TILE_THREADS>>>(a);
}

/* A tile's last query sees the most keys, and its first key is seen by the most queries. */
__device__ Span keys_seen_by_tile(Attention a, int first)
{
    return keys_seen_by(a, first + TILE - 1);
}

__device__ Span queries_that_see_tile(Attention a, int first)
{
    return queries_that_see(a, first);
}

static ww_attention_args library_shape(Attention a)
{
    int64_t width = (int64_t)a.heads * SIZE;
    ww_attention_strides packed = {a.tokens * PARTS * width, PARTS * width, SIZE};
    return {.type = WW_F16,
            .batch = a.batch,
            .heads = a.heads,
            .queries = a.tokens,
            .keys = a.tokens,
            .head_size = SIZE,
            .scale = SCALE,
            .is_causal = a.is_causal,
            .query_strides = packed,
            .key_strides = packed,
            .value_strides = packed,
            .output_strides = {a.tokens * width, width, SIZE}};
}

/* The library's scratch memory comes first in the workspace, and log_sum_exp after it. */
static ww_attention_args library_args(const Problem *problem, size_t *scratch_bytes)
{
    Attention a = attention_of(problem);
    int64_t width = (int64_t)a.heads * SIZE;
    ww_attention_args args = library_shape(a);
    args.key_lengths = a.lengths;
    args.query = a.qkv + Q * width;
    args.key = a.qkv + K * width;
    args.value = a.qkv + V * width;
    args.output = a.output;
    args.grad_output = a.grad_output;
    args.grad_query = a.grad_qkv + Q * width;
    args.grad_key = a.grad_qkv + K * width;
    args.grad_value = a.grad_qkv + V * width;
    *scratch_bytes = ww_attention_workspace_bytes(&args);
    args.log_sum_exp = (float *)((char *)problem->workspace + *scratch_bytes);
    return args;
}

/* The library's mma.sync kernels, even on a card for which it has faster ones. */
static void launch_pipelined(const Problem *problem)
{
    size_t bytes = 0;
    ww_attention_args args = library_args(problem, &bytes);
    const AttentionEngine *engine = attention_mma_engine();
    check_library(engine->forward(__func__, &args, uncut_keys(&args, false), NULL));
    KeyParts keys = uncut_keys(&args, true);
    check_library(engine->backward(__func__, &args, keys, problem->workspace, NULL));
}

static void launch_library(const Problem *problem)
{
    size_t bytes = 0;
    ww_attention_args args = library_args(problem, &bytes);
    check_library(ww_attention_forward(&args, NULL, 0, NULL));
    check_library(ww_attention_backward(&args, problem->workspace, bytes, NULL));
}

static Shape shape(const Problem *problem)
{
    Attention a = attention_of(problem);
    int64_t count = query_count(a) * SIZE;
    ww_attention_args args = library_shape(a);
    size_t library_bytes = ww_attention_workspace_bytes(&args) + query_count(a) * sizeof(float);
    double flops = 6 * 2.0 * SIZE * visible_pairs(problem); /* six products */
    return {
        .input = {PARTS * count, count, a.batch},
        .output = {count, PARTS * count},
        .output_columns = (int64_t)a.heads * SIZE,
        .workspace_bytes = (size_t)ww_max(separate_workspace_bytes(a), library_bytes),
        .bytes = 12.0 * (double)count * sizeof(__half),
        .flops = flops,
        /* Weights are rounded to fp16 on their way to the tensor cores, and in rung 1 scores too.
         */
        .tolerance = {{.error = 3e-3}, {.error = 6e-3, .relative = 4e-3}},
        .is_large = flops > 1e9,
    };
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"tokens", "heads", "batch"},
    .shape = shape,
    .input_type = {ELEMENT_F16, ELEMENT_F16, ELEMENT_INT32},
    .output_type = {ELEMENT_F16, ELEMENT_F16},
    .prepare = prepare,
    .reference = reference,
    .reference_at = reference_at,
    .gradient_check = {.results = {{"output", OUTPUT, GRAD_OUTPUT}},
                       .gradients = {{"Q, K and V", GRAD_QKV, QKV}},
                       .sizes = {4, 2, 1}},
    .limit = LIMIT_F16,
    .rungs =
        {
            {"separate", launch_separate},
            {"online", launch_online},
            {"tiles", launch_tiles<every_token, every_token>},
            {"skipping", launch_tiles<keys_seen_by_tile, queries_that_see_tile>},
            {"pipelined", launch_pipelined},
            {"library", launch_library},
        },
    .awkward_sizes = {{1, 1, 1}, {17, 2, 2}, {64, 1, 1}, {97, 1, 1}},
};
