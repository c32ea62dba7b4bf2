/* What the plain and the mma.sync kernels share. A block owns a tile of one head's queries, or of
 * its keys, and walks along the other kind. No two blocks write one element, so nothing is atomic.
 */
#pragma once

#include "kernels/attention_engine.h"
#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"

#include <float.h>
#include <math.h>

/* What the backward pass needs to know of a query. `log_sum_exp` is +infinity if it sees no key,
 * or lies past the last query, which makes each of its weights zero. */
typedef struct alignas(8) QueryNote {
    float log_sum_exp;
    float mean_grad; /* of its weights' gradients, weighted by them: output . grad_output */
} QueryNote;

/* Each head's notes are padded to a multiple of this. */
enum { NOTE_TILE = 64 };

static inline int64_t notes_per_head(const ww_attention_args *args)
{
    return ww_ceil_div(args->queries, NOTE_TILE) * NOTE_TILE;
}

/* attention_notes.cu: the first kernel of the backward pass, and the room that it fills. */
size_t query_notes_bytes(const ww_attention_args *args);
ww_status launch_query_notes(const char *operation, const ww_attention_args *args, QueryNote *notes,
                             ww_stream stream);

typedef struct TileJob {
    ww_attention_args args;
    float exponent_scale;
    QueryNote *notes;
    int notes_per_head;
    unsigned tiles;       /* of each head */
    unsigned group_heads; /* how many heads are worked on together */
    KeyParts parts;       /* blockIdx.z says which. Blocks that own keys have them uncut */
} TileJob;

/* Under a causal mask some tiles take far longer than others, and those should start first. But
 * blocks that run together should read the same few heads, which then stay in L2. So the heads go
 * in groups, and within a group the longest tiles go first. */
static inline TileJob tile_job(const ww_attention_args *args, int64_t tokens, int tile_tokens,
                               KeyParts parts, void *notes)
{
    const int64_t group_elements = 1 << 22;
    int64_t heads = args->batch * args->heads;
    int64_t head_elements = ww_max(args->queries, args->keys) * args->head_size;
    int64_t groups = ww_ceil_div(heads * head_elements, group_elements);
    return TileJob{*args,
                   exponent_scale(args),
                   (QueryNote *)notes,
                   (int)notes_per_head(args),
                   (unsigned)ww_ceil_div(tokens, tile_tokens),
                   (unsigned)ww_ceil_div(heads, ww_max(groups, 1)),
                   parts};
}

static inline dim3 grid_for(const TileJob *job)
{
    return dim3((unsigned)(job->args.batch * job->args.heads) * job->tiles, 1, job->parts.count);
}

typedef struct TilePlace {
    int64_t number; /* of the head, in the whole batch */
    int sequence, head;
    int first;     /* the first token that the block owns */
    int first_key; /* of its part */
    int key_count; /* up to the end of that, and without the padding */
    int lead;      /* a query sees the keys up to this many after its own number */
} TilePlace;

__device__ inline TilePlace place_of_block(const TileJob *job, int tile_tokens, bool owns_keys)
{
    const ww_attention_args *args = &job->args;
    unsigned in_group = blockIdx.x % (job->group_heads * job->tiles);
    unsigned first_head = (blockIdx.x - in_group) / job->tiles;
    unsigned heads = min(job->group_heads, (unsigned)(args->batch * args->heads) - first_head);
    unsigned number = first_head + in_group % heads;
    unsigned tile = owns_keys ? in_group / heads : job->tiles - 1 - in_group / heads;

    TilePlace place = {number, (int)(number / (unsigned)args->heads),
                       (int)(number % (unsigned)args->heads), (int)tile * tile_tokens};
    place.first_key = (int)blockIdx.z * job->parts.keys;
    place.key_count = min(place.first_key + job->parts.keys, (int)args->keys);
    if (args->key_lengths) {
        place.key_count = max(0, min(place.key_count, args->key_lengths[place.sequence]));
    }
    place.lead = (int)(args->is_causal ? args->keys - args->queries : args->keys);
    return place;
}

__device__ inline bool sees(TilePlace place, int query, int key)
{
    return key < place.key_count && key - query <= place.lead;
}

/* The tokens of the other kind that `count` tokens from `first` on have to do with. */
typedef struct TokenRange {
    int begin, end;
} TokenRange;

__device__ inline TokenRange partners_of(const TileJob *job, TilePlace place, int first, int count,
                                         bool owns_keys)
{
    int queries = (int)job->args.queries;
    if (owns_keys) {
        return {max(0, first - place.lead), first < place.key_count ? queries : 0};
    }
    int64_t end = min((int64_t)first + count + place.lead, (int64_t)place.key_count);
    return {place.first_key, first < queries ? (int)end : 0};
}

/* One head of one token. */
typedef struct RowPlace {
    int64_t sequence, token, head;
} RowPlace;

/* From its number in a dense array. */
__device__ inline RowPlace place_of_row(int64_t row, int64_t tokens, int64_t heads)
{
    return {row / heads / tokens, row / heads % tokens, row % heads};
}

__device__ inline int64_t start_of_row(RowPlace place, ww_attention_strides strides)
{
    return place.sequence * strides.batch + place.token * strides.token + place.head * strides.head;
}

/* One head of one sequence of an array. */
typedef struct HeadRows {
    char *data;
    int64_t step; /* in bytes, from a token to the next */
    int count;    /* later tokens read as zeros, and are not written */
} HeadRows;

__device__ inline HeadRows head_rows(const void *array, ww_attention_strides strides,
                                     TilePlace place, int64_t count, int element_bytes)
{
    int64_t start = start_of_row({place.sequence, 0, place.head}, strides);
    return {(char *)array + start * element_bytes, strides.token * element_bytes, (int)count};
}

/* The two arrays that have a row for each query, or the two that have one for each key. The first
 * of each pair meet in the scores, and the second in the gradients of the weights. */
typedef struct HeadPair {
    HeadRows first, second;
} HeadPair;

__device__ inline HeadPair head_pair(const ww_attention_args *args, TilePlace place, bool of_keys,
                                     int bytes)
{
    if (of_keys) {
        return {head_rows(args->key, args->key_strides, place, place.key_count, bytes),
                head_rows(args->value, args->value_strides, place, place.key_count, bytes)};
    }
    return {head_rows(args->query, args->query_strides, place, args->queries, bytes),
            head_rows(args->grad_output, args->output_strides, place, args->queries, bytes)};
}

/* Where this part's output or dQ goes. */
__device__ inline HeadRows query_results(const TileJob *job, TilePlace place, int bytes)
{
    place.sequence += (int)(blockIdx.z * job->args.batch);
    return head_rows(job->parts.results, job->parts.strides, place, job->args.queries, bytes);
}

/* Where the gradients of a pair go. A gradient that is not wanted has no rows. */
__device__ inline HeadPair gradient_pair(const TileJob *job, TilePlace place, bool of_keys,
                                         int bytes)
{
    if (!of_keys) {
        return {query_results(job, place, bytes)};
    }
    const ww_attention_args *args = &job->args;
    HeadPair pair = {};
    if (args->grad_key) {
        pair.first = head_rows(args->grad_key, args->key_strides, place, args->keys, bytes);
    }
    if (args->grad_value) {
        pair.second = head_rows(args->grad_value, args->value_strides, place, args->keys, bytes);
    }
    return pair;
}

__device__ inline const QueryNote *notes_of_head(const TileJob *job, TilePlace place)
{
    return job->notes + place.number * job->notes_per_head;
}

/* 2^(product * scale - less). The multiplication is rounded on its own, as it was when `less` was
 * made from the largest product: fused, a huge score would not cancel, and could overflow. */
__device__ inline float weight_of(float product, float scale, float less)
{
    return quick_exp2(__fmul_rn(product, scale) - less);
}

/* A row of a softmax that is seen a piece at a time, by LANES neighbouring lanes. */
typedef struct RunningRow {
    float peak;  /* the largest exponent so far; not -infinity, from which no mask subtracts */
    float total; /* of this lane's weights, each 2^(exponent - peak) */
} RunningRow;

/* Takes in this lane's largest product, and returns the factor for all that was summed before. */
template <int LANES> __device__ float raise_peak(RunningRow *row, float largest, float scale)
{
    for (int distance = 1; distance < LANES; distance *= 2) {
        largest = fmaxf(largest, __shfl_xor_sync(0xffffffff, largest, distance));
    }
    float peak = fmaxf(row->peak, __fmul_rn(largest, scale));
    float shrink = quick_exp2(row->peak - peak);
    *row = {peak, row->total * shrink};
    return shrink;
}

/* Saves the row's log_sum_exp, and returns the factor that makes its weights add up to 1. */
template <int LANES>
__device__ float finish_row(const TileJob *job, TilePlace place, int query, RunningRow row)
{
    for (int distance = 1; distance < LANES; distance *= 2) {
        row.total += __shfl_xor_sync(0xffffffff, row.total, distance);
    }
    const ww_attention_args *args = &job->args;
    if (job->parts.log_sum_exp && query < args->queries && threadIdx.x % LANES == 0) {
        int64_t head = blockIdx.z * args->batch * args->heads + place.number;
        job->parts.log_sum_exp[head * args->queries + query] = row.peak + __log2f(row.total);
    }
    return row.total == 0 ? 0 : quick_reciprocal(row.total);
}

/* Starts to copy 16 bytes to shared memory; or zeros, and then `from` is not read. */
__device__ inline void copy_or_clear(void *to, const void *from, bool exists)
{
#if __CUDA_ARCH__ >= 800
    copy_some_to_shared(to, from, exists ? VECTOR_BYTES : 0);
#else
    *(uint4 *)to = exists ? *(const uint4 *)from : uint4{};
#endif
}
