/* Adds up the parts that blocks have left of the gradients of layer norms' parameters. */
#include "kernels/launch.cuh"
#include "kernels/layer_norm_parts.h"
#include "kernels/ptx.cuh"
#include "kernels/units.cuh"

enum { ADDING_WARPS = 32, LOADS_IN_FLIGHT = 8 };

typedef struct Totals {
    struct {
        float *to;
        bool accumulate;
    } of[2 * MOST_ADDED_NORMS];
} Totals;

/* blockIdx.y says which parameter. A lane has a column. */
static __global__ void add_layer_norm_parts(const __grid_constant__ Totals totals,
                                            const float *parts, int64_t count, int64_t columns)
{
    __shared__ float of_warps[ADDING_WARPS][WARP_LANES];
    int64_t column = (int64_t)blockIdx.x * WARP_LANES + threadIdx.x;
    float *result = totals.of[blockIdx.y].to;
    bool is_wanted = result && column < columns;
    wait_for_previous_kernel();
    allow_next_kernel();
    float sum = 0;
    for (int first = (int)threadIdx.y; is_wanted && first < count;
         first += LOADS_IN_FLIGHT * ADDING_WARPS) {
        float loaded[LOADS_IN_FLIGHT];
        for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
            int part = first + load * ADDING_WARPS;
            loaded[load] = part < count ? parts[(blockIdx.y * count + part) * columns + column] : 0;
        }
        for (int load = 0; load < LOADS_IN_FLIGHT; load++) {
            sum += loaded[load];
        }
    }
    of_warps[threadIdx.y][threadIdx.x] = sum;
    __syncthreads();
    if (threadIdx.y == 0 && is_wanted) {
        for (int warp = 1; warp < ADDING_WARPS; warp++) {
            sum += of_warps[warp][threadIdx.x];
        }
        result[column] = totals.of[blockIdx.y].accumulate ? result[column] + sum : sum;
    }
}

ww_status add_norm_parts(const char *operation, const ww_layer_norm_args *norms, int norm_count,
                         const float *parts, int64_t part_count, ww_stream stream)
{
    Totals totals = {};
    for (int64_t i = 0; i < norm_count; i++) {
        totals.of[2 * i] = {norms[i].grad_weight, norms[i].accumulate};
        totals.of[2 * i + 1] = {norms[i].grad_bias, norms[i].accumulate};
    }
    dim3 grid((unsigned)ww_ceil_div(norms->columns, WARP_LANES), 2 * norm_count);
    Launch launch = {operation, grid, dim3(WARP_LANES, ADDING_WARPS), 0, stream, true};
    return launch_kernel(launch, add_layer_norm_parts, totals, parts, part_count, norms->columns);
}
