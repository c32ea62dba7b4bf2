/* Attention for one query in each head, over the cached keys and the new one. A block takes a head
 * of one row. A long cache is cut into parts, a block each, and the last of those to finish merges
 * them all, in their order.
 *
 * A team of TEAM lanes holds one key, a vector each. A head with more vectors than a warp has lanes
 * is cut into slices, whose blocks all work out the same scores. */
#pragma once

#include "kernels/decode_linear.cuh"

#include <float.h>

enum {
    CACHE_WARPS = 8, /* and one more for the new key */
    ATTENTION_THREADS = (CACHE_WARPS + 1) * WARP_LANES,
    ROUND_KEYS = 8, /* that a team has in flight */
    MOST_PARTS = 16,
    MOST_SLICE_ELEMENTS = WARP_LANES * VECTOR_BYTES / 2,
};

/* Attention over some of the keys, before the division. A key weighs 2^(score - peak). */
typedef struct alignas(VECTOR_BYTES) Partial {
    float sums[MOST_SLICE_ELEMENTS];
    float peak, total;
} Partial;

typedef struct Attention {
    void *keys, *values; /* [row][head][position], each padded with zeros to whole vectors */
    int context, heads, head_size, head_vectors, slices;
    float scale; /* of the scores, to base 2 */
    const int32_t *positions;
    const void *qkv;
    void *output;
    int qkv_stride, output_stride;
    Partial *parts;     /* [row][head][slice][part] */
    unsigned *arrivals; /* [row][head][slice], zero between launches */
} Attention;

__host__ __device__ constexpr int block_round_keys(int team_lanes)
{
    return ROUND_KEYS * CACHE_WARPS * WARP_LANES / team_lanes;
}

__device__ inline int clamp_position(int position, int context)
{
    return max(0, min(position, context - 1));
}

/* A lane's view of its block's head. */
template <typename T> struct Head {
    const T *query; /* the new key and value follow, a width apart */
    T *keys, *values, *output;
    int size, key_stride;
    int slice_start, element; /* the first elements of the block's slice and the lane's vector */
};

template <typename T, int TEAM> __device__ Head<T> head_of_block(const Attention *job)
{
    int slices = TEAM == WARP_LANES ? job->slices : 1;
    int index = blockIdx.x / slices;
    int64_t row = blockIdx.y;
    int key_stride = job->head_vectors * VECTOR_ELEMENTS<T>;
    int slice_start = blockIdx.x % slices * TEAM * VECTOR_ELEMENTS<T>;
    int64_t start = (row * job->heads + index) * job->context * key_stride;
    return {(const T *)job->qkv + row * job->qkv_stride + index * job->head_size,
            (T *)job->keys + start,
            (T *)job->values + start,
            (T *)job->output + row * job->output_stride + index * job->head_size,
            job->head_size,
            key_stride,
            slice_start,
            slice_start + (int)(threadIdx.x % TEAM) * VECTOR_ELEMENTS<T>};
}

/* The lane's part of a score from the slices that are not its block's. */
template <typename T>
__device__ __noinline__ float dot_in_other_slices(const T *query, const T *key, int own, int size)
{
    const int slice = WARP_LANES * VECTOR_ELEMENTS<T>;
    float sum = 0;
    for (int at = own % slice; at < size; at += slice) {
        for (int i = at; i < min(at + VECTOR_ELEMENTS<T>, size) && at != own; i++) {
            sum += (float)query[i] * (float)key[i];
        }
    }
    return sum;
}

/* The whole warp must call it. `whole_key` is NULL for a key that does not exist. */
template <typename T, int TEAM>
__device__ float score_of(const Attention *job, Head<T> head, Floats<T> query, Packed<T> key,
                          const T *whole_key)
{
    float sum = dot(query, unpack(key));
    if (TEAM == WARP_LANES && job->slices > 1 && whole_key) {
        sum += dot_in_other_slices(head.query, whole_key, head.element, head.size);
    }
    for (int distance = 1; distance < TEAM; distance *= 2) {
        sum += __shfl_xor_sync(0xffffffff, sum, distance);
    }
    return sum * job->scale;
}

/* A team's share of a Partial. The peak is the whole warp's. */
template <typename T> struct Running {
    float peak, total;
    Floats<T> sums;
};

template <typename T, int TEAM>
__device__ void add_round(Running<T> *running, const float *scores, const Packed<T> *values)
{
    float peak = running->peak;
    for (int i = 0; i < ROUND_KEYS; i++) {
        peak = fmaxf(peak, scores[i]);
    }
    for (int distance = TEAM; distance < WARP_LANES; distance *= 2) {
        peak = fmaxf(peak, __shfl_xor_sync(0xffffffff, peak, distance));
    }
    float shrink = quick_exp2(running->peak - peak);
    running->peak = peak;
    running->total *= shrink;
    for (int j = 0; j < VECTOR_ELEMENTS<T>; j++) {
        running->sums.elements[j] *= shrink;
    }
#pragma unroll
    for (int i = 0; i < ROUND_KEYS; i++) {
        float weight = quick_exp2(scores[i] - peak);
        Floats<T> value = unpack(values[i]);
        running->total += weight;
        for (int j = 0; j < VECTOR_ELEMENTS<T>; j++) {
            running->sums.elements[j] += weight * value.elements[j];
        }
    }
}

/* The cached keys date from before this step, so the first round's are read before the wait. */
template <typename T, int TEAM>
__device__ Running<T> attend_to_cache(const Attention *job, Head<T> head, int start, int end)
{
    enum { TEAMS = CACHE_WARPS * WARP_LANES / TEAM };
    Running<T> running = {-FLT_MAX};
    do {
        int first = start + (int)threadIdx.x / TEAM;
        Packed<T> keys[ROUND_KEYS];
        Packed<T> values[ROUND_KEYS];
#pragma unroll
        for (int i = 0; i < ROUND_KEYS; i++) {
            int64_t at = (int64_t)(first + i * TEAMS) * head.key_stride + head.element;
            bool exists = first + i * TEAMS < end && head.element < head.key_stride;
            keys[i] = exists ? load_once((const Packed<T> *)(head.keys + at)) : Packed<T>{};
            values[i] = exists ? load_once((const Packed<T> *)(head.values + at)) : Packed<T>{};
        }
        wait_for_previous_kernel();
        Floats<T> query = unpack(load_up_to(head.query + head.element, head.size - head.element));
        float scores[ROUND_KEYS];
#pragma unroll
        for (int i = 0; i < ROUND_KEYS; i++) {
            int key = first + i * TEAMS;
            const T *whole_key = key < end ? head.keys + (int64_t)key * head.key_stride : NULL;
            float score = score_of<T, TEAM>(job, head, query, keys[i], whole_key);
            scores[i] = key < end ? score : -INFINITY;
        }
        add_round<T, TEAM>(&running, scores, values);
        start += block_round_keys(TEAM);
    } while (start < end);

    for (int distance = TEAM; distance < WARP_LANES; distance *= 2) {
        running.total += __shfl_xor_sync(0xffffffff, running.total, distance);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            float *sum = &running.sums.elements[i];
            *sum += __shfl_xor_sync(0xffffffff, *sum, distance);
        }
    }
    return running;
}

/* It also puts that key and its value in the cache. */
template <typename T, int TEAM>
__device__ Running<T> attend_to_new_key(const Attention *job, Head<T> head, int position)
{
    int width = job->heads * head.size;
    int left = head.size - head.element;
    int64_t at = (int64_t)position * head.key_stride + head.element;
    wait_for_previous_kernel();
    Packed<T> query = load_up_to(head.query + head.element, left);
    Packed<T> key = load_up_to(head.query + width + head.element, left);
    Packed<T> value = load_up_to(head.query + 2 * width + head.element, left);
    if (threadIdx.x % WARP_LANES < TEAM && head.element < head.key_stride) {
        store_vector(head.keys + at, key);
        store_vector(head.values + at, value);
    }
    return {score_of<T, TEAM>(job, head, unpack(query), key, head.query + width), 1, unpack(value)};
}

/* One element of a Partial. */
typedef struct Merged {
    float peak, total, sum;
} Merged;

/* It is unrolled so that all the loads are in flight at once. */
template <int MOST> __device__ Merged merge_partials(const Partial *partials, int count)
{
    Merged each[MOST];
    Merged merged = {-FLT_MAX, 0, 0};
#pragma unroll
    for (int i = 0; i < MOST; i++) {
        const Partial *from = &partials[i];
        each[i] = i < count ? Merged{from->peak, from->total, from->sums[threadIdx.x]}
                            : Merged{-FLT_MAX, 0, 0};
        merged.peak = fmaxf(merged.peak, each[i].peak);
    }
#pragma unroll
    for (int i = 0; i < MOST; i++) {
        float shrink = quick_exp2(each[i].peak - merged.peak);
        merged.total += shrink * each[i].total;
        merged.sum += shrink * each[i].sum;
    }
    return merged;
}

/* atomicInc with a fence on each side, in one instruction. The last to arrive leaves zero. */
__device__ inline int arrive(unsigned *arrivals, int parts)
{
    int earlier;
    asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                 : "=r"(earlier)
                 : "l"(__cvta_generic_to_global(arrivals)), "r"(parts - 1)
                 : "memory");
    return earlier;
}

/* Stores the block's part. If all the others' were there before it, this merges them and returns
 * `has_element`. The whole block must call it. */
__device__ inline bool merge_parts(const Attention *job, Merged *merged, bool has_element,
                                   int parts)
{
    int64_t slice = (int64_t)blockIdx.y * gridDim.x + blockIdx.x;
    Partial *all = job->parts + slice * gridDim.z;
    if (has_element) {
        all[blockIdx.z].sums[threadIdx.x] = merged->sum;
    }
    if (threadIdx.x == 0) {
        all[blockIdx.z].peak = merged->peak;
        all[blockIdx.z].total = merged->total;
    }
    __syncthreads();
    bool is_last = threadIdx.x == 0 && arrive(&job->arrivals[slice], parts) == parts - 1;
    if (!__syncthreads_or(is_last) || !has_element) {
        return false;
    }
    *merged = merge_partials<MOST_PARTS>(all, parts);
    return true;
}

template <typename T, int TEAM> __device__ void store_partial(Partial *to, Running<T> running)
{
    int lane = threadIdx.x % WARP_LANES;
    for (int i = 0; i < VECTOR_ELEMENTS<T> && lane < TEAM; i++) {
        to->sums[lane * VECTOR_ELEMENTS<T> + i] = running.sums.elements[i];
    }
    if (lane == 0) {
        to->peak = running.peak;
        to->total = running.total;
    }
}

/* The grid is (heads x slices, rows, the most parts). */
template <typename T, int TEAM>
__global__ void __launch_bounds__(ATTENTION_THREADS)
    decode_attention(const __grid_constant__ Attention job)
{
    __shared__ Partial of_warps[CACHE_WARPS + 1];
    allow_next_kernel();
    int position = clamp_position(job.positions[blockIdx.y], job.context);
    int rounds = (position + block_round_keys(TEAM) - 1) / block_round_keys(TEAM);
    int parts = max(1, min(rounds, (int)gridDim.z));
    if (blockIdx.z >= parts) {
        return;
    }
    int part_keys = (position + parts - 1) / parts;
    int start = blockIdx.z * part_keys;
    Head<T> head = head_of_block<T, TEAM>(&job);
    int element = head.slice_start + threadIdx.x;
    bool has_element = threadIdx.x < TEAM * VECTOR_ELEMENTS<T> && element < head.size;

    Running<T> running = {-FLT_MAX};
    if (threadIdx.x < CACHE_WARPS * WARP_LANES) {
        running = attend_to_cache<T, TEAM>(&job, head, start, min(start + part_keys, position));
    } else if (blockIdx.z == 0) {
        running = attend_to_new_key<T, TEAM>(&job, head, position);
    }
    store_partial<T, TEAM>(&of_warps[threadIdx.x / WARP_LANES], running);
    __syncthreads();
    Merged merged = {};
    if (has_element) {
        merged = merge_partials<CACHE_WARPS + 1>(of_warps, CACHE_WARPS + 1);
    }
    if (parts > 1 ? merge_parts(&job, &merged, has_element, parts) : has_element) {
        head.output[element] = (T)(merged.sum * quick_reciprocal(merged.total));
    }
}
