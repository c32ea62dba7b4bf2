/* The first layer of a network has so few channels that a patch is a handful of numbers, and most
 * of a tensor core's slab would be zeros. These kernels use the fp32 cores, and wait for memory.
 *
 * A warp has 32 pixels and 32 filters at a time. Each lane gathers one pixel's patch, nine numbers
 * at a time, and then multiplies four pixels by eight filters. */
#include "kernels/convolution_views.cuh"
#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"
#include "kernels/vectors.cuh"

enum {
    THREADS = 128, /* and pixels in a tile */
    TILE_FILTERS = 32,
    OWN_PIXELS = 4,
    OWN_FILTERS = 8,
    TEAM = TILE_FILTERS / OWN_FILTERS, /* the lanes that have the same pixels */
    GROUP = 9,
    MAX_PATCH = 4 * GROUP,
    MAX_CHANNELS = 4,
    MAX_FILTERS = 1 << 16,
    MOST_16_BIT_WEIGHTS = 1024, /* beyond which the tensor cores win all the same */
    SUMMING_BLOCKS_AT_ONCE = 3,
};

template <typename T> constexpr int OWN_VECTORS = OWN_FILTERS / VECTOR_ELEMENTS<T>;

/* A lane's i-th filter in the tile. A team's vectors lie side by side. */
template <typename T> __device__ int own_filter(int lane, int i)
{
    const int width = VECTOR_ELEMENTS<T>;
    return (i / width * TEAM + lane % TEAM) * width + i % width;
}

__device__ inline int first_own_pixel(void)
{
    return (int)threadIdx.x / TEAM * OWN_PIXELS;
}

template <typename T> struct Group {
    T values[GROUP];
};

template <typename T> __device__ Group<T> gather(const View &patches, Spot pixel, const Spot *taps)
{
    const T *corner = (const T *)patches.data + pixel.offset;
    Group<T> group;
#pragma unroll
    for (int i = 0; i < GROUP; i++) {
        Spot tap = taps[i];
        group.values[i] = is_inside(patches, pixel, tap) ? corner[tap.offset] : T{};
    }
    return group;
}

typedef struct alignas(VECTOR_BYTES) OwnPixels {
    float values[OWN_PIXELS];
} OwnPixels;

typedef struct Exchange {
    OwnPixels of_teams[GROUP][THREADS / TEAM];
} Exchange;

/* The members of a team have gathered one each of its pixels. */
template <typename T> __device__ void share_with_team(Exchange *exchange, const Group<T> &group)
{
    __syncwarp(); /* the last group has been read */
    for (int i = 0; i < GROUP; i++) {
        exchange->of_teams[i][threadIdx.x / TEAM].values[threadIdx.x % TEAM] = group.values[i];
    }
    __syncwarp();
}

typedef struct alignas(VECTOR_BYTES) TileWeights {
    float of_taps[MAX_PATCH][TILE_FILTERS];
    float biases[TILE_FILTERS];
} TileWeights;

template <typename T> __device__ void load_weights(const Product &product, TileWeights *weights)
{
    int size = (int)product.b.columns.count;
    int in_tile = (int)threadIdx.x % TILE_FILTERS;
    int filter = (int)blockIdx.y * TILE_FILTERS + in_tile;
    bool exists = filter < product.b.lines.count;
    const T *weight = (const T *)product.b.data + filter * size;
#pragma unroll
    for (int first = 0; first < MAX_PATCH; first += THREADS / TILE_FILTERS) {
        int i = first + (int)threadIdx.x / TILE_FILTERS;
        weights->of_taps[i][in_tile] = exists && i < size ? (float)weight[i] : 0;
    }
    if (threadIdx.x < TILE_FILTERS) {
        const T *bias = (const T *)product.bias;
        weights->biases[in_tile] = exists && bias ? (float)bias[filter] : 0;
    }
}

template <typename T>
__device__ void store_outputs(const View &output, const float (&sums)[OWN_PIXELS][OWN_FILTERS])
{
    int filters = (int)output.columns.count;
    int64_t pixel = (int64_t)blockIdx.x * THREADS + first_own_pixel();
#pragma unroll
    for (int p = 0; p < OWN_PIXELS && pixel + p < output.lines.count; p++) {
        for (int f = 0; f < OWN_FILTERS; f += VECTOR_ELEMENTS<T>) {
            int filter = (int)blockIdx.y * TILE_FILTERS + own_filter<T>((int)threadIdx.x, f);
            Floats<T> values;
            memcpy(&values, &sums[p][f], sizeof values);
            store_up_to((T *)output.data + (pixel + p) * filters + filter, filters - filter,
                        pack(values));
        }
    }
}

template <typename T>
__global__ void __launch_bounds__(THREADS, 6)
    convolve_directly(const __grid_constant__ Product product)
{
    __shared__ Spot taps[MAX_PATCH];
    __shared__ TileWeights weights;
    __shared__ Exchange exchange;
    const View &patches = product.a;
    if (threadIdx.x < MAX_PATCH) {
        taps[threadIdx.x] = spot_at(patches.columns, threadIdx.x);
    }
    Spot pixel = spot_at(patches.lines, (int64_t)blockIdx.x * THREADS + threadIdx.x);
    __syncthreads();
    wait_for_previous_kernel();
    allow_next_kernel();
    Group<T> group = gather<T>(patches, pixel, taps);
    load_weights<T>(product, &weights);
    __syncthreads();

    float sums[OWN_PIXELS][OWN_FILTERS];
    for (int i = 0; i < OWN_PIXELS * OWN_FILTERS; i++) {
        int f = i % OWN_FILTERS;
        sums[i / OWN_FILTERS][f] = weights.biases[own_filter<T>((int)threadIdx.x, f)];
    }
    int size = (int)patches.columns.count;
#pragma unroll 1
    for (int first = 0; first < size; first += GROUP) {
        share_with_team(&exchange, group);
        if (first + GROUP < size) {
            group = gather<T>(patches, pixel, &taps[first + GROUP]);
        }
#pragma unroll
        for (int i = 0; i < GROUP; i++) {
            OwnPixels own = exchange.of_teams[i][threadIdx.x / TEAM];
            for (int f = 0; f < OWN_FILTERS; f++) {
                float weight = weights.of_taps[first + i][own_filter<T>((int)threadIdx.x, f)];
                for (int p = 0; p < OWN_PIXELS; p++) {
                    sums[p][f] = fmaf(own.values[p], weight, sums[p][f]);
                }
            }
        }
    }
    store_outputs<T>(product.c, sums);
}

/* The weight's gradient. blockIdx.x is the part, and blockIdx.z the group. The bias is one more
 * number of each group, whose input is always 1. */
enum { GROUP_SUMS = (GROUP + 1) * OWN_FILTERS };

template <typename T> struct Loaded {
    Group<T> group;
    Packed<T> gradients[OWN_PIXELS][OWN_VECTORS<T>];
};

/* What lies beyond the last pixel is zero. */
template <typename T>
__device__ Loaded<T> load_tile(const Product &product, const Spot *taps, int64_t first)
{
    const View &output = product.b;
    int filters = (int)output.columns.count;
    Loaded<T> loaded;
#pragma unroll
    for (int p = 0; p < OWN_PIXELS; p++) {
        int64_t pixel = first + first_own_pixel() + p;
        for (int v = 0; v < OWN_VECTORS<T>; v++) {
            int filter = (int)blockIdx.y * TILE_FILTERS +
                         own_filter<T>((int)threadIdx.x, v * VECTOR_ELEMENTS<T>);
            const T *from = (const T *)output.data + pixel * filters + filter;
            int count = pixel < output.lines.count ? filters - filter : 0;
            if (output.has_vectors) {
                loaded.gradients[p][v] = count > 0 ? load_vector(from) : Packed<T>{};
            } else {
                loaded.gradients[p][v] = load_elements(from, count, 0);
            }
        }
    }
    loaded.group = gather<T>(product.a, spot_at(product.a.lines, first + threadIdx.x), taps);
    return loaded;
}

template <typename T>
__device__ void widen_gradients(const Loaded<T> &loaded,
                                float (&gradients)[OWN_PIXELS][OWN_FILTERS])
{
    for (int p = 0; p < OWN_PIXELS; p++) {
        for (int v = 0; v < OWN_VECTORS<T>; v++) {
            Floats<T> values = unpack(loaded.gradients[p][v]);
            memcpy(&gradients[p][v * VECTOR_ELEMENTS<T>], &values, sizeof values);
        }
    }
}

__device__ inline void add_tile(const Exchange *exchange,
                                const float (&gradients)[OWN_PIXELS][OWN_FILTERS], float *sums)
{
#pragma unroll
    for (int i = 0; i <= GROUP; i++) {
        OwnPixels own =
            i < GROUP ? exchange->of_teams[i][threadIdx.x / TEAM] : OwnPixels{{1, 1, 1, 1}};
        for (int p = 0; p < OWN_PIXELS; p++) {
            for (int f = 0; f < OWN_FILTERS; f++) {
                float *sum = &sums[i * OWN_FILTERS + f];
                *sum = fmaf(own.values[p], gradients[p][f], *sum);
            }
        }
    }
}

/* Adds up the sums of all the teams. */
template <typename T> __device__ void store_part(const Product &product, const float *sums)
{
    __shared__ float table[GROUP_SUMS][THREADS + TEAM];
#pragma unroll
    for (int i = 0; i < GROUP_SUMS; i++) {
        table[i][threadIdx.x] = sums[i];
    }
    __syncthreads();
    int size = (int)product.c.columns.count;
    int filters = (int)product.c.lines.count;
    float *part = (float *)product.c.data + (int64_t)blockIdx.x * filters * (size + 1);
    for (int i = (int)threadIdx.x / TEAM; i < GROUP_SUMS; i += THREADS / TEAM) {
        float total = 0;
#pragma unroll
        for (int team = 0; team < THREADS / TEAM; team++) {
            total += table[i][team * TEAM + threadIdx.x % TEAM];
        }
        int filter =
            (int)blockIdx.y * TILE_FILTERS + own_filter<T>((int)threadIdx.x, i % OWN_FILTERS);
        int column = (int)blockIdx.z * GROUP + i / OWN_FILTERS;
        bool is_bias = i / OWN_FILTERS == GROUP;
        if (filter < filters && (is_bias ? blockIdx.z == 0 : column < size)) {
            part[is_bias ? filters * size + filter : filter * size + column] = total;
        }
    }
}

template <typename T>
__global__ void __launch_bounds__(THREADS, SUMMING_BLOCKS_AT_ONCE)
    sum_weight_gradient(const __grid_constant__ Product product)
{
    __shared__ Spot taps[GROUP];
    __shared__ Exchange exchange;
    if (threadIdx.x < GROUP) {
        taps[threadIdx.x] = spot_at(product.a.columns, blockIdx.z * GROUP + threadIdx.x);
    }
    __syncthreads();
    wait_for_previous_kernel();
    allow_next_kernel();
    float sums[GROUP_SUMS] = {};
    int64_t step = (int64_t)gridDim.x * THREADS;
    int64_t first = (int64_t)blockIdx.x * THREADS;
    Loaded<T> loaded = load_tile<T>(product, taps, first);
#pragma unroll 1
    for (; first < product.a.lines.count; first += step) {
        float gradients[OWN_PIXELS][OWN_FILTERS];
        widen_gradients(loaded, gradients);
        share_with_team(&exchange, loaded.group);
        loaded = load_tile<T>(product, taps, first + step); /* it arrives during the arithmetic */
        add_tile(&exchange, gradients, sums);
    }
    store_part<T>(product, sums);
}

static int64_t patch_size(const Convolution *c)
{
    return (int64_t)c->down.taps * c->across.taps * c->channels;
}

static bool suits(const Convolution *c)
{
    bool is_faster = c->type == WW_F32 || patch_size(c) * c->filters <= MOST_16_BIT_WEIGHTS;
    return is_faster && c->result != IMAGE && c->channels > 0 && c->channels <= MAX_CHANNELS &&
           patch_size(c) <= MAX_PATCH && c->filters <= MAX_FILTERS;
}

static dim3 grid_for(const Convolution *c, int parts)
{
    unsigned filter_tiles = (unsigned)ww_ceil_div(c->filters, TILE_FILTERS);
    return c->result == WEIGHT
               ? dim3(parts, filter_tiles, (unsigned)ww_ceil_div(patch_size(c), GROUP))
               : dim3((unsigned)ww_ceil_div(output_pixels(c), THREADS), filter_tiles);
}

static Plan plan(const Convolution *c, int)
{
    dim3 grid = grid_for(c, 1);
    int at_once = SUMMING_BLOCKS_AT_ONCE * ww_current_device().multiprocessors;
    int64_t parts = ww_min(at_once / (grid.y * grid.z), output_pixels(c) / THREADS);
    return {.parts = c->result == WEIGHT ? (int)ww_max(parts, 1) : 1, .sums_bias = true};
}

template <typename T> static ww_status launch_typed(Launch launch, const Convolution *c)
{
    return launch_kernel(launch,
                         c->result == WEIGHT ? sum_weight_gradient<T> : convolve_directly<T>,
                         product_of_patches(c));
}

static ww_status launch(const Convolution *c, Plan plan, ww_stream stream)
{
    Launch launch = {c->operation, grid_for(c, plan.parts), THREADS, 0, stream, true};
    return CALL_FOR_TYPE(c->type, launch_typed, launch, c);
}

const Engine *direct_convolution(void)
{
    static const Engine engine = {suits, plan, launch};
    return &engine;
}
