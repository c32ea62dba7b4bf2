/* A fused call is held to the calls that it stands for, which have tests of their own. This has the
 * arrays of such a test. With `is_direct` it launches Hopper's kernel itself, since the public
 * calls keep that for many rows. */
#pragma once

#include "kernels/fused.h"
#include "support.h"

#include <math.h>

enum { MOST_ARRAYS = 48 };

static Array arrays[MOST_ARRAYS];
static int array_count;
static void *workspace;
static const size_t WORKSPACE_BYTES = 64 << 20;

static inline Array *given(ww_type type, int64_t count, float scale, float mean)
{
    Array *array = &arrays[array_count++];
    *array = array_random(type, count, 0);
    for (int64_t i = 0; i < count; i++) {
        array->host[i] = array->host[i] * scale + mean;
    }
    array_upload(array);
    return array;
}

/* One for the plain calls, and after it one for the fused call. */
static inline Array *two_results(ww_type type, int64_t count)
{
    arrays[array_count++] = array_of_nan(type, count, 0);
    arrays[array_count++] = array_of_nan(type, count, 0);
    return &arrays[array_count - 2];
}

static inline void free_arrays(void)
{
    while (array_count > 0) {
        array_free(&arrays[--array_count]);
    }
}

/* The fused kernels leave a rounding out, so `error` is of the largest value. */
static inline void assert_alike(const char *name, Array *both, double error)
{
    array_download(&both[0]);
    array_download(&both[1]);
    double largest = 0;
    for (int64_t i = 0; i < both->count; i++) {
        largest = fmax(largest, fabsf(both[0].host[i]));
    }
    for (int64_t i = 0; i < both->count; i++) {
        if (!(fabsf(both[0].host[i] - both[1].host[i]) <= error * largest)) {
            fail_msg("%s[%lld] is %g, and should be %g", name, (long long)i, both[1].host[i],
                     both[0].host[i]);
        }
    }
}

#define assert_runs(call) assert_int_equal(call, WW_SUCCESS)

typedef struct Shape {
    ww_type type;
    int64_t rows, width, depth;
    bool is_direct;
} Shape;

static inline int make_workspace(void **state)
{
    (void)state;
    return cudaMalloc(&workspace, WORKSPACE_BYTES) != cudaSuccess;
}

static inline int free_workspace(void **state)
{
    (void)state;
    return cudaFree(workspace) != cudaSuccess;
}
