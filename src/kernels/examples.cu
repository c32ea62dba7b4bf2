/* Gathering a batch. No shuffled list is ever stored: a block works out which example stands at
 * its place, so the batch depends on the seed and the step alone. */
#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"
#include "kernels/vectors.cuh"

#include <warpwise/examples.h>

enum { THREADS = 128, TURNS = 8, TILE = THREADS * TURNS, ROUNDS = 4, BLANK = -1 };

typedef struct Order {
    int64_t examples; /* in an epoch */
    int half_bits;    /* twice as many bits can number them */
} Order;

typedef struct Choice {
    int64_t example; /* or BLANK */
    uint64_t epoch_key;
} Choice;

/* The last step of SplitMix64: every bit of the result depends on every bit of the argument. */
__device__ uint64_t scramble(uint64_t x)
{
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

/* A Feistel network: each round changes one half by a function of the other, which can be undone,
 * and so no two numbers end up the same. A result beyond the examples goes through it again. */
__device__ int64_t permute(uint64_t index, Order order, uint64_t key)
{
    uint32_t mask = (1u << order.half_bits) - 1;
    do {
        uint32_t high = (uint32_t)(index >> order.half_bits);
        uint32_t low = (uint32_t)index & mask;
        for (uint32_t round = 0; round < ROUNDS; round++) {
            uint32_t mixed = high ^ ((uint32_t)scramble(key + low * ROUNDS + round) & mask);
            high = low;
            low = mixed;
        }
        index = (uint64_t)high << order.half_bits | low;
    } while (index >= (uint64_t)order.examples);
    return (int64_t)index;
}

__device__ Choice choose(const ww_examples_args *args, Order order)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t step = args->device_step ? *args->device_step : 0;
    uint64_t place = (uint64_t)(args->first + blockIdx.x + step * args->step_stride);
    if (!args->shuffle || !order.examples) {
        return {place < (uint64_t)order.examples ? (int64_t)place : (int64_t)BLANK, 0};
    }
    uint64_t epoch = place / (uint64_t)order.examples;
    uint64_t key = scramble(scramble(args->seed + 1) + epoch);
    return {permute(place - epoch * (uint64_t)order.examples, order, key), key};
}

__device__ bool leads_its_row(void)
{
    return blockIdx.y == 0 && threadIdx.x == 0;
}

__device__ int32_t label_of(const ww_examples_args *args, int64_t example)
{
    return example != BLANK && args->labels ? args->labels[example] : (int32_t)BLANK;
}

template <typename Stored, typename T>
__global__ void __launch_bounds__(THREADS) gather_features(ww_examples_args args, Order order)
{
    int64_t example = choose(&args, order).example;
    int length = (int)args.length;
    int first = (int)(blockIdx.y * TILE + threadIdx.x);
    /* All the loads come first, so that their waits overlap. */
    float values[TURNS] = {};
    if (example != BLANK) {
        const Stored *from = (const Stored *)args.values + example * length;
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            int i = first + turn * THREADS;
            values[turn] = i < length ? (float)from[i] : 0;
        }
    }
    if (example != BLANK && args.mean) {
#pragma unroll
        for (int turn = 0; turn < TURNS; turn++) {
            int channel = args.channels == 1 ? 0 : (first + turn * THREADS) % (int)args.channels;
            values[turn] = (values[turn] - args.mean[channel]) * args.scale[channel];
        }
    }
    if (leads_its_row()) {
        args.batch_labels[blockIdx.x] = label_of(&args, example);
    }
    T *to = (T *)args.batch_values + (int64_t)blockIdx.x * length;
#pragma unroll
    for (int turn = 0; turn < TURNS; turn++) {
        if (first + turn * THREADS < length) {
            to[first + turn * THREADS] = (T)values[turn];
        }
    }
}

/* Where an example's tokens start, and how many it has. */
__device__ int64_t find_tokens(const ww_examples_args *args, Order order, Choice choice,
                               int64_t *start)
{
    if (choice.example == BLANK) {
        return 0;
    }
    if (args->kind == WW_TOKEN_TEXTS) {
        *start = args->starts[choice.example];
        return min(args->length, args->starts[choice.example + 1] - *start);
    }
    int64_t labelled = args->count - 1;
    int64_t spare = max((int64_t)0, labelled - order.examples * args->length);
    *start = choice.example * args->length + (int64_t)(choice.epoch_key % (uint64_t)(spare + 1));
    return min(args->length, labelled - *start);
}

__global__ void __launch_bounds__(THREADS) gather_tokens(ww_examples_args args, Order order)
{
    Choice choice = choose(&args, order);
    int64_t start = 0;
    int64_t present = find_tokens(&args, order, choice, &start);
    const int32_t *from = (const int32_t *)args.values + start;
    int64_t row = blockIdx.x * args.length;
    for (int64_t i = blockIdx.y * THREADS + threadIdx.x; i < args.length;
         i += gridDim.y * THREADS) {
        ((int32_t *)args.batch_values)[row + i] = i < present ? from[i] : (int32_t)BLANK;
        if (args.kind == WW_TOKEN_STREAM) {
            args.batch_labels[row + i] = i < present ? from[i + 1] : (int32_t)BLANK;
        }
    }
    if (args.kind == WW_TOKEN_TEXTS && leads_its_row()) {
        args.batch_labels[blockIdx.x] = label_of(&args, choice.example);
        args.batch_lengths[blockIdx.x] = (int32_t)present;
    }
}

static bool has_tokens(const ww_examples_args *args)
{
    return args->kind == WW_TOKEN_STREAM || args->kind == WW_TOKEN_TEXTS;
}

static ww_status check_shape(const char *operation, const ww_examples_args *args)
{
    WW_TRY(ww_check_pointer(operation, "args", args, 1, false));
    if (args->kind < WW_BYTE_FEATURES || args->kind > WW_TOKEN_TEXTS) {
        return ww_refuse(operation, "kind is %d, which is no ww_examples_kind", (int)args->kind);
    }
    if (args->length < 1 || args->length > 1 << 24) {
        return ww_refuse(operation, "length is %lld, and must be from 1 to 2^24",
                         (long long)args->length);
    }
    return ww_check_size(operation, "count", args->count);
}

static ww_status check_source(const char *operation, const ww_examples_args *args)
{
    size_t alignment = args->kind == WW_BYTE_FEATURES ? 1 : WORD_BYTES;
    bool needs_starts = args->kind == WW_TOKEN_TEXTS && args->count;
    WW_TRY(ww_check_pointer(operation, "values", args->values, alignment, !args->count));
    WW_TRY(ww_check_pointer(operation, "starts", args->starts, sizeof(int64_t), !needs_starts));
    WW_TRY(ww_check_pointer(operation, "labels", args->labels, WORD_BYTES, true));
    WW_TRY(ww_check_buffer(operation, "mean", args->mean, WW_F32, !args->scale));
    WW_TRY(ww_check_buffer(operation, "scale", args->scale, WW_F32, !args->mean));
    if (args->mean && (args->channels < 1 || args->channels > args->length)) {
        return ww_refuse(operation, "channels must be from 1 to length");
    }
    WW_TRY(ww_check_size(operation, "first", args->first));
    WW_TRY(ww_check_size(operation, "step_stride", args->step_stride));
    return ww_check_pointer(operation, "device_step", args->device_step, sizeof(int64_t), true);
}

static ww_status check_batch(const char *operation, const ww_examples_args *args)
{
    if (args->batch < 0 || args->batch > 1 << 30) {
        return ww_refuse(operation, "batch is %lld, and must be from 0 to 2^30",
                         (long long)args->batch);
    }
    WW_TRY(ww_check_type(operation, args->type));
    bool is_empty = !args->batch;
    size_t alignment = has_tokens(args) ? (size_t)WORD_BYTES : ww_type_bytes(args->type);
    WW_TRY(ww_check_pointer(operation, "batch_values", args->batch_values, alignment, is_empty));
    WW_TRY(ww_check_pointer(operation, "batch_labels", args->batch_labels, WORD_BYTES, is_empty));
    return ww_check_pointer(operation, "batch_lengths", args->batch_lengths, WORD_BYTES,
                            is_empty || args->kind != WW_TOKEN_TEXTS);
}

int64_t ww_examples_in_epoch(const ww_examples_args *args)
{
    if (check_shape(__func__, args) != WW_SUCCESS) {
        return 0;
    }
    if (args->kind != WW_TOKEN_STREAM) {
        return args->count;
    }
    if (args->count < 2) {
        return 0;
    }
    /* Shuffled windows leave length - 1 tokens or more to spare, so that any shift is possible. */
    return args->shuffle ? ww_max(1, args->count / args->length - 1)
                         : ww_ceil_div(args->count - 1, args->length);
}

template <typename T>
static ww_status launch_features(Launch launch, const ww_examples_args *args, Order order)
{
    bool has_bytes = args->kind == WW_BYTE_FEATURES;
    return launch_kernel(
        launch, has_bytes ? gather_features<uint8_t, T> : gather_features<float, T>, *args, order);
}

ww_status ww_examples_gather(const ww_examples_args *args, ww_stream stream)
{
    WW_TRY(check_shape(__func__, args));
    WW_TRY(check_source(__func__, args));
    WW_TRY(check_batch(__func__, args));
    if (!args->batch) {
        return WW_SUCCESS;
    }
    Order order = {ww_examples_in_epoch(args), 1};
    while ((int64_t)1 << 2 * order.half_bits < order.examples) {
        order.half_bits++;
    }
    dim3 grid((unsigned)args->batch, (unsigned)ww_ceil_div(args->length, TILE));
    Launch launch = {__func__, grid, THREADS, 0, stream, true};
    if (has_tokens(args)) {
        return launch_kernel(launch, gather_tokens, *args, order);
    }
    return CALL_FOR_TYPE(args->type, launch_features, launch, args, order);
}
