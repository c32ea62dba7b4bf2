/* Sorts the tokens by id, and those of one id by their place. A block sorts each tile, and then
 * every key finds its own place among several sorted runs at once. Few keys need neither step:
 * each is compared with all the others. */
#pragma once

#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"

#include <warpwise/embedding.h>

/* The id is above the token's index, so no two are equal. Ids out of range become the largest. */
typedef unsigned long long Key;
constexpr Key LAST_KEY = ~0ull;
constexpr unsigned NO_ID = ~0u;

enum { SORT_TILE = 1024, MERGE_WAYS = 16, MERGE_THREADS = 128, LANE_WAYS = 4 };
enum { FEW_KEYS = 4096, RANK_WARPS = 16 };
enum { KEY_LANES = MERGE_WAYS / LANE_WAYS }; /* that share the searches for one key */

__device__ inline unsigned id_of(Key key)
{
    return (unsigned)(key >> 32);
}

__device__ inline unsigned token_of(Key key)
{
    return (unsigned)key;
}

__device__ inline Key key_of(const int32_t *ids, unsigned token, unsigned vocabulary)
{
    unsigned id = (unsigned)ids[token];
    return (Key)(id < vocabulary ? id : NO_ID) << 32 | token;
}

/* A key's place is the number of keys below it. A block finds that for one key in each lane, and
 * its warps share out the others. */
__global__ void __launch_bounds__(RANK_WARPS *WARP_LANES)
    rank_keys(const int32_t *ids, unsigned tokens, unsigned vocabulary, Key *sorted)
{
    __shared__ Key keys[FEW_KEYS];
    __shared__ unsigned places[WARP_LANES];
    wait_for_previous_kernel();
    allow_next_kernel();
#pragma unroll
    for (unsigned first = 0; first < FEW_KEYS; first += RANK_WARPS * WARP_LANES) {
        unsigned token = first + threadIdx.y * WARP_LANES + threadIdx.x;
        keys[token] = token < tokens ? key_of(ids, token, vocabulary) : LAST_KEY;
    }
    if (threadIdx.y == 0) {
        places[threadIdx.x] = 0;
    }
    __syncthreads();
    const unsigned at_once = 8;
    Key key = keys[blockIdx.x * WARP_LANES + threadIdx.x];
    unsigned below = 0;
    for (unsigned first = threadIdx.y * at_once; first < tokens; first += RANK_WARPS * at_once) {
        for (unsigned i = 0; i < at_once; i++) {
            below += keys[first + i] < key;
        }
    }
    atomicAdd(&places[threadIdx.x], below);
    __syncthreads();
    if (threadIdx.y == 0 && key != LAST_KEY) {
        sorted[places[threadIdx.x]] = key;
    }
}

/* A bitonic network, with a key in each thread. */
__global__ void __launch_bounds__(SORT_TILE)
    sort_tiles(const int32_t *ids, unsigned tokens, unsigned vocabulary, Key *sorted)
{
    __shared__ Key cells[2][SORT_TILE]; /* used in turn, so that an exchange needs one barrier */
    wait_for_previous_kernel();
    allow_next_kernel();
    unsigned token = blockIdx.x * SORT_TILE + threadIdx.x;
    Key key = token < tokens ? key_of(ids, token, vocabulary) : LAST_KEY;
    int turn = 0;
#pragma unroll
    for (unsigned run = 2; run <= SORT_TILE; run *= 2) {
#pragma unroll
        for (unsigned gap = run / 2; gap > 0; gap /= 2) {
            Key other = 0;
            if (gap < WARP_LANES) {
                other = __shfl_xor_sync(0xffffffff, key, (int)gap);
            } else {
                cells[turn][threadIdx.x] = key;
                __syncthreads();
                other = cells[turn][threadIdx.x ^ gap];
                turn ^= 1;
            }
            bool keeps_lesser = !(threadIdx.x & gap) == !(threadIdx.x & run);
            key = (other < key) == keeps_lesser ? other : key;
        }
    }
    if (token < tokens) {
        sorted[token] = key;
    }
}

/* A binary search finds how many keys of each run are below a key. A lane's searches advance
 * together, so that their loads are in flight together. */
__global__ void __launch_bounds__(MERGE_THREADS, 1)
    merge_runs(const Key *runs, unsigned tokens, unsigned run, Key *merged)
{
    allow_next_kernel();
    unsigned i = blockIdx.x * (MERGE_THREADS / KEY_LANES) + threadIdx.x / KEY_LANES;
    unsigned first = i / run / MERGE_WAYS * MERGE_WAYS * run;
    unsigned starts[LANE_WAYS];
    unsigned places[LANE_WAYS];
    for (unsigned way = 0; way < LANE_WAYS; way++) {
        uint64_t start = first + (uint64_t)(way * KEY_LANES + threadIdx.x % KEY_LANES) * run;
        starts[way] = places[way] = (unsigned)min(start, (uint64_t)tokens);
    }
    wait_for_previous_kernel();
    Key key = runs[min(i, tokens - 1)];
    /* The steps are half a run, a quarter and so on down to 1, and then 1 again. */
#pragma unroll 1
    for (unsigned left = run; left > 0; left /= 2) {
        unsigned step = (left + 1) / 2;
        Key found[LANE_WAYS];
        for (int way = 0; way < LANE_WAYS; way++) {
            found[way] = runs[min(places[way] + step, tokens) - 1];
        }
        for (int way = 0; way < LANE_WAYS; way++) {
            places[way] = found[way] < key ? min(places[way] + step, tokens) : places[way];
        }
    }
    unsigned below = 0;
    for (int way = 0; way < LANE_WAYS; way++) {
        below += places[way] - starts[way];
    }
    for (int distance = KEY_LANES / 2; distance > 0; distance /= 2) {
        below += __shfl_xor_sync(0xffffffff, below, distance);
    }
    if (i < tokens && threadIdx.x % KEY_LANES == 0) {
        merged[first + below] = key;
    }
}

/* `room` holds two keys for each token. The kernel that reads `*sorted` may start early. */
static ww_status launch_sort(const char *operation, const ww_embedding_args *args, Key *room,
                             const Key **sorted, ww_stream stream)
{
    unsigned tokens = (unsigned)args->tokens;
    if (tokens <= FEW_KEYS) {
        *sorted = room;
        unsigned blocks = (unsigned)ww_ceil_div(tokens, WARP_LANES);
        Launch ranks = {operation, blocks, dim3(WARP_LANES, RANK_WARPS), 0, stream, true};
        return launch_kernel(ranks, rank_keys, args->ids, tokens, (unsigned)args->vocabulary, room);
    }
    Key *keys = room;
    Launch tiles = {operation, (unsigned)ww_ceil_div(tokens, SORT_TILE), SORT_TILE, 0, stream,
                    true};
    WW_TRY(launch_kernel(tiles, sort_tiles, args->ids, tokens, (unsigned)args->vocabulary, keys));
    for (int64_t run = SORT_TILE; run < tokens; run *= MERGE_WAYS) {
        Key *merged = keys == room ? room + tokens : room;
        unsigned blocks = (unsigned)ww_ceil_div(tokens, MERGE_THREADS / KEY_LANES);
        Launch merge = {operation, blocks, MERGE_THREADS, 0, stream, true};
        WW_TRY(launch_kernel(merge, merge_runs, keys, tokens, (unsigned)run, merged));
        keys = merged;
    }
    *sorted = keys;
    return WW_SUCCESS;
}
