/* The recurrence as one persistent kernel for each pass: for 16-bit layers of up to 512 units, on a
 * card that has clusters. gru_cluster_block.cuh has the plan. */
#include "kernels/gru_cluster_backward.cuh"
#include "kernels/gru_cluster_forward.cuh"
#include "kernels/launch.cuh"

/* Every card with clusters allows the first size, and most allow the second. */
enum { PORTABLE_BLOCKS = 8, MOST_BLOCKS = 16 };

template <typename T, int BLOCKS, bool IS_BACKWARD>
__global__ void __launch_bounds__(THREADS, BLOCKS == PORTABLE_BLOCKS ? 2 : 1)
    gru_persistent(const __grid_constant__ Recurrence recurrence)
{
#if __CUDA_ARCH__ >= 900
    if constexpr (IS_BACKWARD) {
        run_backward<T, BLOCKS>(recurrence);
    } else {
        run_forward<T, BLOCKS>(recurrence);
    }
#else
    (void)recurrence;
    __trap();
#endif
}

typedef void Kernel(Recurrence);

static dim3 grid_for(const ww_gru_args *args)
{
    unsigned blocks = (unsigned)ww_max(ww_ceil_div(args->hidden, UNITS), 2); /* for send_to_block */
    return dim3(blocks, (unsigned)ww_ceil_div(args->batch, SEQUENCES));
}

template <bool IS_BACKWARD> static Kernel *kernel_for(const ww_gru_args *args)
{
    if (grid_for(args).x <= PORTABLE_BLOCKS) {
        return args->type == WW_F16 ? gru_persistent<__half, PORTABLE_BLOCKS, IS_BACKWARD>
                                    : gru_persistent<__nv_bfloat16, PORTABLE_BLOCKS, IS_BACKWARD>;
    }
    return args->type == WW_F16 ? gru_persistent<__half, MOST_BLOCKS, IS_BACKWARD>
                                : gru_persistent<__nv_bfloat16, MOST_BLOCKS, IS_BACKWARD>;
}

/* How many clusters the card runs at once: none, if it or the build is too old. This also lets the
 * kernel have clusters of the larger size. */
static int resident_clusters(Kernel *kernel, dim3 grid)
{
    cudaFuncAttributes built = {};
    cudaFuncAttribute allows_large = cudaFuncAttributeNonPortableClusterSizeAllowed;
    if (cudaFuncGetAttributes(&built, kernel) != cudaSuccess || built.ptxVersion < 90 ||
        cudaFuncSetAttribute(kernel, allows_large, 1) != cudaSuccess) {
        return 0;
    }
    cudaLaunchConfig_t config = {grid, THREADS};
    int most_blocks = 0;
    if (cudaOccupancyMaxPotentialClusterSize(&most_blocks, kernel, &config) != cudaSuccess ||
        most_blocks < (int)grid.x) {
        return 0;
    }
    cudaLaunchAttribute cluster = {cudaLaunchAttributeClusterDimension};
    cluster.val.clusterDim = {grid.x, 1, 1};
    config.attrs = &cluster;
    config.numAttrs = 1;
    int clusters = 0;
    return cudaOccupancyMaxActiveClusters(&clusters, kernel, &config) == cudaSuccess ? clusters : 0;
}

bool gru_cluster_suits(const ww_gru_args *args)
{
    /* A single step gains nothing from holding the weights. And with a batch that takes this many
     * waves of clusters, a product for each step is large enough to be the faster way. */
    const int64_t most_waves = 9;
    const int64_t most_clusters = 65535;
    if (args->type == WW_F32 || args->steps < 2 || !args->batch ||
        args->batch > most_clusters * SEQUENCES || !args->hidden ||
        args->hidden > MOST_BLOCKS * UNITS) {
        return false;
    }
    dim3 grid = grid_for(args);
    int64_t at_once = ww_min(resident_clusters(kernel_for<false>(args), grid),
                             resident_clusters(kernel_for<true>(args), grid));
    return grid.y <= most_waves * at_once;
}

/* It does not start early: its blocks would crowd onto the first multiprocessors to come free, and
 * share them for all the steps. */
static ww_status launch_persistent(Kernel *kernel, const Recurrence *r, ww_stream stream)
{
    dim3 grid = grid_for(&r->args);
    return launch_kernel({r->operation, grid, THREADS, 0, stream, false, grid.x}, kernel, *r);
}

ww_status gru_cluster_forward(const Recurrence *r, ww_stream stream)
{
    return launch_persistent(kernel_for<false>(&r->args), r, stream);
}

ww_status gru_cluster_backward(const Recurrence *r, ww_stream stream)
{
    return launch_persistent(kernel_for<true>(&r->args), r, stream);
}
