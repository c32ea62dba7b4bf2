/* Times one pass of one operation, called again and again with no graph. */
#pragma once

#include "call.h"

enum { MAX_SIZES = 5, ROUNDS = 3, DELAYS = 3 };

typedef ww_status Operation(Call *call);

typedef struct Bench {
    char *pool;
    void *workspace;
    size_t pool_bytes;
    cudaEvent_t start, stop;
} Bench;

/* For one call. */
typedef struct Times {
    double host_us, device_us;
    double bytes, flops;
} Times;

/* Numbers from -1/4 to 1/4 in bf16, which is the upper half of a float. So they serve as floats
 * too. */
static void fill_pool(const Bench *bench)
{
    enum { COUNT = 1 << 16 };
    static float values[COUNT];
    static uint16_t halves[COUNT];
    fill_random(values, COUNT, 1);
    for (int i = 0; i < COUNT; i++) {
        float value = values[i] / 4;
        memcpy(&halves[i], (char *)&value + sizeof halves[i], sizeof halves[i]);
    }
    CHECK(cudaMemcpy(bench->pool, halves, sizeof halves, cudaMemcpyHostToDevice));
    for (size_t filled = sizeof halves; filled < bench->pool_bytes; filled *= 2) {
        CHECK(cudaMemcpy(bench->pool + filled, bench->pool, filled, cudaMemcpyDeviceToDevice));
    }
}

/* The size is a power of two. */
static Bench bench_create(size_t pool_bytes)
{
    Bench bench = {.pool_bytes = pool_bytes};
    CHECK(cudaMalloc((void **)&bench.pool, pool_bytes));
    CHECK(cudaMalloc(&bench.workspace, pool_bytes / 2));
    CHECK(cudaEventCreate(&bench.start));
    CHECK(cudaEventCreate(&bench.stop));
    return bench;
}

static void bench_destroy(const Bench *bench)
{
    CHECK(cudaFree(bench->pool));
    CHECK(cudaFree(bench->workspace));
    CHECK(cudaEventDestroy(bench->start));
    CHECK(cudaEventDestroy(bench->stop));
}

/* Returns it with its bytes and operations counted. */
static Call make_call(Operation *operation, Call call)
{
    if (operation(&call) != WW_SUCCESS) {
        fprintf(stderr, "%s\n", ww_last_error());
        exit(EXIT_WRONG);
    }
    return call;
}

/* The best of a few rounds. The card is kept busy while the host queues a round, so that neither
 * one's time includes waiting for the other. */
static Times time_calls(const Bench *bench, Operation *operation, Call call, int repeats)
{
    call.pool = bench->pool;
    call.pool_end = bench->pool + bench->pool_bytes;
    call.workspace = bench->workspace;
    call.workspace_bytes = bench->pool_bytes / 2;
    call.is_first = true;
    Call counted = make_call(operation, call);
    call.is_first = false;

    Times best = {INFINITY, INFINITY, counted.bytes, counted.flops};
    for (int round = 0; round < ROUNDS; round++) {
        for (int delay = 0; delay < DELAYS; delay++) {
            CHECK(cudaMemsetAsync(call.workspace, 0, call.workspace_bytes, NULL));
        }
        CHECK(cudaEventRecord(bench->start, NULL));
        double start_ms = now_ms();
        for (int repeat = 0; repeat < repeats; repeat++) {
            make_call(operation, call);
        }
        best.host_us = fmin(best.host_us, 1e3 * (now_ms() - start_ms) / repeats);
        float ms = 0;
        CHECK(cudaEventRecord(bench->stop, NULL));
        CHECK(cudaEventSynchronize(bench->stop));
        CHECK(cudaEventElapsedTime(&ms, bench->start, bench->stop));
        best.device_us = fmin(best.device_us, 1e3 * ms / repeats);
    }
    return best;
}
