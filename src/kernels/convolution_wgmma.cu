/* The convolution for Hopper, as an implicit product on wgmma. A block stays on its multiprocessor
 * and takes tile after tile. Producers have TMA fill a ring of stages, and consumers multiply. */
#include "kernels/built.cuh"
#include "kernels/convolution_tuning.h"
#include "kernels/convolution_wgmma_job.cuh"
#include "kernels/launch.cuh"
#include "kernels/tensor_map.h"

#include <algorithm>
#include <math.h>

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

#include "kernels/convolution_wgmma_consumer.cuh"
#include "kernels/convolution_wgmma_producer.cuh"

template <int WIDTH>
__global__ void __launch_bounds__(THREADS, 1) convolve_wgmma(const __grid_constant__ Job job)
{
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    Shared *shared = (Shared *)memory;
    /* The shuffle shows the compiler that this is the same in every lane. */
    unsigned warp = __shfl_sync(0xffffffff, threadIdx.x / WARP_LANES, 0);
    bool is_first_lane = threadIdx.x % WARP_LANES == 0;
    if (is_first_lane && warp <= OUTPUT && (warp != WEIGHT || job.c.result != WEIGHT)) {
        prefetch_tensor_map(&job.maps[warp]);
    }
    if (threadIdx.x == 0) {
        shared->ring.set_up(WARPGROUP_WARPS, CONSUMERS * WARPGROUP_WARPS);
    }
    fence_for_async_readers();
    __syncthreads();
    wait_for_previous_kernel();
    allow_next_kernel();
    if (warp < WARPGROUP_WARPS) {
        shrink_registers<56>();
        if (is_elected()) {
            produce(job, shared, warp);
        }
    } else {
        grow_registers<224>();
        if (job.c.type == WW_F16) {
            consume<__half, WIDTH>(job, shared, warp - WARPGROUP_WARPS);
        } else {
            consume<__nv_bfloat16, WIDTH>(job, shared, warp - WARPGROUP_WARPS);
        }
    }
}

#else

/* Other builds get a kernel that is never launched, and that `suits` knows by its bounds. */
template <int WIDTH>
__global__ void __launch_bounds__(1) convolve_wgmma(const __grid_constant__ Job)
{
    __trap();
}

#endif

/* A tile's size in panels, and roughly what it costs on an H100. */
typedef struct Tiling {
    void (*kernel)(Job);
    unsigned a_panels, b_panels;
    double slab_microseconds, other_microseconds;
} Tiling;

static constexpr Tiling tilings[WW_CONVOLUTION_TILINGS] = {
    {convolve_wgmma<4>, 2, 4, 0.65, 1.2}, {convolve_wgmma<3>, 2, 3, 0.49, 0.9},
    {convolve_wgmma<2>, 2, 2, 0.38, 0.8}, {convolve_wgmma<2>, 1, 4, 0.45, 0.8},
    {convolve_wgmma<1>, 1, 2, 0.27, 0.6},
};

enum {
    MAX_STRIDE = 8, /* TMA's limits */
    MAX_BOX_REACH = 256,
    LEAST_CHANNELS = 24, /* with fewer, most of a panel would be zeros */
    LEAST_PART_SLABS = 4,
};

static bool suits(const Convolution *c)
{
    /* So that pixels and units can be counted in 32 bits. */
    const int64_t most_pixels = 1 << 28;
    const int64_t most_weights = 1 << 30;
    return c->type != WW_F32 && c->channels >= LEAST_CHANNELS && c->filters >= LEAST_CHANNELS &&
           std::max(c->down.stride, c->across.stride) <= MAX_STRIDE && output_pixels(c) > 0 &&
           ww_max(output_pixels(c), matrix_of(c, IMAGE).rows) <= most_pixels &&
           elements_of(c, WEIGHT) <= most_weights &&
           built_attributes<convolve_wgmma<4>>().maxThreadsPerBlock == THREADS;
}

static unsigned count_of(int64_t size, int64_t each)
{
    return (unsigned)ww_ceil_div(size, each);
}

static int64_t volume_of(Box box)
{
    return (int64_t)box.width * box.height * box.images;
}

/* The box that wastes the fewest pixels, and of those the widest. */
static void choose_box(Job *job)
{
    const Convolution *c = &job->c;
    bool is_phase = c->result == IMAGE;
    int64_t width = is_phase ? count_of(c->across.size, c->across.stride) : c->across.outputs;
    int64_t height = is_phase ? count_of(c->down.size, c->down.stride) : c->down.outputs;
    for (unsigned across = 1; across <= PANEL_SIDE; across *= 2) {
        for (unsigned down = 1; across * down <= PANEL_SIDE; down *= 2) {
            Box box = {across, down, PANEL_SIDE / across / down};
            Box boxes = {count_of(width, across), count_of(height, down),
                         count_of(c->batch, box.images)};
            bool fits = std::max(across * c->across.stride, down * c->down.stride) <= MAX_BOX_REACH;
            if (fits && (!job->box.width || volume_of(boxes) <= volume_of(job->boxes))) {
                job->box = box;
                job->boxes = boxes;
            }
        }
    }
}

static Job job_for(const Convolution *c, Plan plan)
{
    Tiling tiling = tilings[plan.tiling];
    Job job = {.c = *c,
               .channel_panels = count_of(c->channels, PANEL_SIDE),
               .filter_panels = count_of(c->filters, PANEL_SIDE),
               .a_panels = tiling.a_panels,
               .b_panels = tiling.b_panels};
    choose_box(&job);
    int64_t taps = (int64_t)c->down.taps * c->across.taps;
    int64_t rows = c->result == IMAGE ? job.channel_panels : job.filter_panels;
    int64_t columns = c->result == WEIGHT ? taps * job.channel_panels : volume_of(job.boxes);
    job.tiles_down = count_of(rows, job.a_panels);
    job.tiles_across = count_of(columns, job.b_panels);
    job.layers = c->result == IMAGE ? c->down.stride * c->across.stride : plan.parts;
    unsigned ring = PANELS - (c->result == WEIGHT ? 0 : job.a_panels * job.b_panels);
    job.stages = std::min(ring / (job.a_panels + job.b_panels), (unsigned)MAX_STAGES);
    return job;
}

/* Good only for ranking plans. */
static double microseconds_for(const Job *job, Tiling tiling, int multiprocessors)
{
    const double per_part_element = 2e-6;
    const Convolution *c = &job->c;
    double taps = (double)c->down.taps * c->across.taps;
    double slabs = c->result == WEIGHT   ? (double)volume_of(job->boxes)
                   : c->result == OUTPUT ? taps * job->channel_panels
                                         : taps * job->filter_panels;
    double each = slabs / job->layers * tiling.slab_microseconds + tiling.other_microseconds;
    double part_elements = c->result == WEIGHT ? (double)elements_of(c, WEIGHT) * job->layers : 0;
    return count_of(unit_count(*job), multiprocessors) * each + part_elements * per_part_element;
}

/* Tries each tile, and for WEIGHT the parts that fill the card from one to three times. */
static Plan plan(const Convolution *c, int only_tiling)
{
    int multiprocessors = ww_current_device().multiprocessors;
    Plan best = {};
    double least = INFINITY;
    for (int tiling = 0; tiling < WW_CONVOLUTION_TILINGS; tiling++) {
        if (only_tiling && tiling != only_tiling - 1) {
            continue;
        }
        Job job = job_for(c, {tiling, 1});
        int64_t tiles = unit_count(job);
        for (int64_t fills = 0; fills <= (c->result == WEIGHT ? 3 : 0); fills++) {
            int64_t parts =
                ww_min(fills * multiprocessors / tiles, volume_of(job.boxes) / LEAST_PART_SLABS);
            job.layers = parts ? (unsigned)parts : job.layers;
            double microseconds = microseconds_for(&job, tilings[tiling], multiprocessors);
            if (microseconds < least) {
                least = microseconds;
                best = {tiling, (int)ww_max(parts, 1)};
            }
        }
    }
    return best;
}

/* The boxes of IMAGE skip pixels by the strides. A box of WEIGHT is one tap of 64 filters. */
static ww_status map_tensor(Job *job, Tensor tensor)
{
    const Convolution *c = &job->c;
    Sizes sizes = sizes_of(c, tensor);
    Box box = tensor == WEIGHT ? Box{1, 1, PANEL_SIDE} : job->box;
    int64_t row = sizes.width * sizes.last;
    ww_grid grid = {.data = c->data[tensor],
                    .type = c->type,
                    .sizes = {sizes.last, sizes.width, sizes.height, sizes.first},
                    .strides = {sizes.last, row, row * sizes.height},
                    .box = {(int)box.width, (int)box.height, (int)box.images}};
    if (tensor == IMAGE) {
        grid.steps[0] = c->across.stride;
        grid.steps[1] = c->down.stride;
    }
    return ww_map_grid(c->operation, grid, &job->maps[tensor]);
}

static ww_status launch(const Convolution *c, Plan plan, ww_stream stream)
{
    Job job = job_for(c, plan);
    WW_TRY(map_tensor(&job, IMAGE));
    WW_TRY(map_tensor(&job, OUTPUT));
    if (c->result != WEIGHT) {
        WW_TRY(map_tensor(&job, WEIGHT));
    }
    unsigned blocks = std::min(unit_count(job), (unsigned)ww_current_device().multiprocessors);
    /* For WEIGHT, neighbouring blocks read the same pixels all along. Started early, as
     * multiprocessors came free, they took up to a sixth longer on an H100. */
    bool starts_early = c->result != WEIGHT;
    Launch launch = {c->operation, blocks, THREADS, sizeof(Shared), stream, starts_early};
    return launch_kernel(launch, tilings[plan.tiling].kernel, job);
}

const Engine *wgmma_convolution(void)
{
    static const Engine engine = {suits, plan, launch, true};
    return &engine;
}
