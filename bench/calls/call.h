/* What an operation is given to make one call with. Its arrays are slices of a pool of random
 * numbers. It takes them in the same order in every pass, and so finds what the last one left. */
#pragma once

#include "../../lessons/program.h"

#include <warpwise/warpwise.h>

/* The passes of an operation. Most have the first two. */
enum { FORWARD = 1, BACKWARD = 2, BOTH = FORWARD | BACKWARD, THIRD = 4 };

typedef struct Call {
    ww_type type;
    const int64_t *sizes;
    int pass;
    bool is_first; /* of this pass, and so not timed */
    char *pool, *pool_end;
    void *workspace;
    size_t workspace_bytes;
    double bytes, flops; /* that this pass cannot do without */
} Call;

/* `users` are the passes that must read or write it. */
static void *take_bytes(Call *call, int users, size_t bytes)
{
    const size_t alignment = 256; /* as cudaMalloc gives */
    char *slice = call->pool;
    if (bytes > (size_t)(call->pool_end - slice)) {
        fprintf(stderr, "the pool has no room for %zu more bytes\n", bytes);
        exit(EXIT_CANNOT_RUN);
    }
    call->pool += (bytes + alignment - 1) / alignment * alignment;
    call->bytes += users & call->pass ? (double)bytes : 0;
    return slice;
}

static void *array(Call *call, int users, int64_t count)
{
    return take_bytes(call, users, (size_t)count * (call->type == WW_F32 ? 4 : 2));
}

static float *floats(Call *call, int users, int64_t count)
{
    return take_bytes(call, users, (size_t)count * sizeof(float));
}

/* Random numbers from zero up to `limit`, as labels and tokens are. */
static int32_t *numbers(Call *call, int users, int64_t count, int64_t limit)
{
    size_t bytes = (size_t)count * sizeof(int32_t);
    int32_t *device = take_bytes(call, users, bytes);
    if (call->is_first) {
        int32_t *host = host_allocate((size_t)count, sizeof *host);
        for (int64_t i = 0; i < count; i++) {
            host[i] = (int32_t)((((uint64_t)i + 1) * 0x9e3779b97f4a7c15u >> 33) % (uint64_t)limit);
        }
        CHECK(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
        free(host);
    }
    return device;
}

/* The last arguments of a call that takes a workspace. */
#define SCRATCH(call) (call)->workspace, (call)->workspace_bytes, NULL

/* Calls this pass of ww_NAME_forward and ww_NAME_backward. */
#define EITHER_PASS(call, name, ...)                                                               \
    ((call)->pass == FORWARD ? name##_forward : name##_backward)(__VA_ARGS__)
