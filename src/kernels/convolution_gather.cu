/* The general convolution: one tiled product of views, for every pass, type, shape and card. While
 * a block multiplies one slab, it gathers the next and works out the tables of the one after. */
#include "kernels/convolution_gather_sums.cuh"
#include "kernels/launch.cuh"

#include <math.h>

enum {
    BLOCKS_AT_ONCE = 3, /* on one multiprocessor of an H100 */
    LEAST_PART_SLABS = 2,
};

template <typename T, bool A_ALONG_K, bool B_ALONG_K> struct Shared {
    union {
        struct {
            Slab<T, TILE_ROWS, A_ALONG_K> a;
            Slab<T, TILE_COLUMNS, B_ALONG_K> b;
        } stages[2];
        SumTile sums;
    };
    Spot rows[TILE_ROWS], columns[TILE_COLUMNS];
    Spot depths[2][2][SLAB_DEPTH<T>]; /* by stage, and by operand */
};

__device__ inline Table tabulate(Spot *spots, int size, const Numbering &numbering, int64_t first)
{
    if (threadIdx.x < size) {
        spots[threadIdx.x] = spot_at(numbering, first + threadIdx.x);
    }
    return {spots, (int)min(numbering.count - first, (int64_t)size)};
}

template <typename T, bool A_ALONG_K, bool B_ALONG_K> struct Loop {
    const Product &product;
    Shared<T, A_ALONG_K, B_ALONG_K> *shared;
    Table rows, columns;

    __device__ const Numbering &k_of(int operand) const
    {
        const View &view = operand ? product.b : product.a;
        return (operand ? B_ALONG_K : A_ALONG_K) ? view.columns : view.lines;
    }

    __device__ int depth_of(int64_t slab) const
    {
        return (int)min(k_of(0).count - slab * SLAB_DEPTH<T>, (int64_t)SLAB_DEPTH<T>);
    }

    /* Half of the block for each operand. */
    __device__ void tabulate_slab(int64_t slab)
    {
        int operand = (int)threadIdx.x / (THREADS / 2);
        int k = (int)threadIdx.x % (THREADS / 2);
        if (k < SLAB_DEPTH<T>) {
            shared->depths[slab & 1][operand][k] = spot_at(k_of(operand), slab * SLAB_DEPTH<T> + k);
        }
    }

    __device__ void gather_slab(int64_t slab)
    {
        int stage = slab & 1;
        copy_slab(product.a, rows, {shared->depths[stage][0], depth_of(slab)},
                  &shared->stages[stage].a);
        copy_slab(product.b, columns, {shared->depths[stage][1], depth_of(slab)},
                  &shared->stages[stage].b);
    }

    /* Leaves the sums of part blockIdx.y in shared memory. The first turn only gathers. */
    __device__ void run()
    {
        int64_t slabs = (k_of(0).count + SLAB_DEPTH<T> - 1) / SLAB_DEPTH<T>;
        int64_t first = A_ALONG_K ? 0 : slabs * blockIdx.y / gridDim.y;
        int64_t end = A_ALONG_K ? slabs : slabs * (blockIdx.y + 1) / gridDim.y;
        Sums<T, A_ALONG_K, B_ALONG_K> sums = {};
        tabulate_slab(first);
        wait_for_previous_kernel();
#pragma unroll 1
        for (int64_t next = first; next <= end; next++) {
            wait_for_copies();
            __syncthreads(); /* one stage has arrived, the other is free, and its tables are ready
                              */
            if (next < end) {
                gather_slab(next);
            }
            if (next + 1 < end) {
                tabulate_slab(next + 1);
            }
            if (next > first) {
                const auto &stage = shared->stages[(next - 1) & 1];
                sums.add(stage.a, stage.b, {rows.count, columns.count, depth_of(next - 1)});
            }
        }
        allow_next_kernel();
        __syncthreads(); /* the sums take the place of the stages */
        sums.write(&shared->sums);
    }
};

/* Neighbouring blocks have the same rows, and so share them in L2. */
template <typename T, bool A_ALONG_K, bool B_ALONG_K>
__global__ void __launch_bounds__(THREADS, BLOCKS_AT_ONCE)
    multiply_views(const __grid_constant__ Product product, unsigned tiles_across)
{
    extern __shared__ uint4 memory[];
    auto *shared = (Shared<T, A_ALONG_K, B_ALONG_K> *)memory;
    const auto &[a, b, c, bias] = product;
    int64_t top = (int64_t)(blockIdx.x / tiles_across) * TILE_ROWS;
    int64_t left = (int64_t)(blockIdx.x % tiles_across) * TILE_COLUMNS;
    Table rows = tabulate(shared->rows, TILE_ROWS, A_ALONG_K ? a.lines : a.columns, top);
    Table columns = tabulate(shared->columns, TILE_COLUMNS, B_ALONG_K ? b.lines : b.columns, left);
    Loop<T, A_ALONG_K, B_ALONG_K>{product, shared, rows, columns}.run();

    tabulate(shared->rows, TILE_ROWS, A_ALONG_K ? c.lines : c.columns, top);
    tabulate(shared->columns, TILE_COLUMNS, A_ALONG_K ? c.columns : c.lines, left);
    __syncthreads();
    const T *tile_bias = bias ? (const T *)bias + left : NULL;
    if (!A_ALONG_K) {
        float *part = (float *)c.data + blockIdx.y * c.lines.count * c.columns.count;
        store_transposed_tile(part, rows, columns, &shared->sums);
    } else if (c.has_vectors) {
        store_tile<T, VECTOR_ELEMENTS<T>>(c, rows, columns, &shared->sums, tile_bias);
    } else {
        store_tile<T, 1>(c, rows, columns, &shared->sums, tile_bias);
    }
}

template <typename T, bool A_ALONG_K, bool B_ALONG_K>
static ww_status launch_product(Launch launch, const Product &product)
{
    const View &c = product.c;
    int64_t down = ww_ceil_div((A_ALONG_K ? c.lines : c.columns).count, TILE_ROWS);
    int64_t across = ww_ceil_div((A_ALONG_K ? c.columns : c.lines).count, TILE_COLUMNS);
    launch.grid.x = (unsigned)(down * across);
    launch.shared_bytes = sizeof(Shared<T, A_ALONG_K, B_ALONG_K>);
    return launch_kernel(launch, multiply_views<T, A_ALONG_K, B_ALONG_K>, product,
                         (unsigned)across);
}

template <typename T> static ww_status launch_pass(Launch launch, const Convolution *c, Plan plan)
{
    switch (c->result) {
    case OUTPUT:
        return launch_product<T, true, true>(launch, product_of_patches(c));
    case IMAGE:
        return launch_product<T, true, false>(launch, product_of_cells(c, plan.tiling));
    default:
        return launch_product<T, false, false>(launch, product_of_patches(c));
    }
}

static bool suits(const Convolution *)
{
    return true;
}

/* With few channels, most of a tile's columns are empty. Larger cells fill them, and make fewer
 * tiles, though each is deeper and has more weights to gather. */
static int best_span(const Convolution *c)
{
    int multiprocessors = ww_current_device().multiprocessors;
    int best = 1;
    double least = INFINITY;
    for (int span = 1;; span++) {
        Product product = product_of_cells(c, span);
        int64_t columns = product.c.columns.count;
        if (columns > TILE_COLUMNS) {
            return best;
        }
        int64_t tiles = ww_max(ww_ceil_div(product.c.lines.count, TILE_ROWS), multiprocessors);
        double cost = (double)tiles * (double)(product.a.columns.count * (TILE_COLUMNS + columns));
        if (cost < least) {
            least = cost;
            best = span;
        }
    }
}

/* The tiling of IMAGE is the span of its cells. */
static Plan plan(const Convolution *c, int tiling)
{
    if (c->result != WEIGHT) {
        return {.tiling = c->result == IMAGE && !tiling ? best_span(c) : tiling, .parts = 1};
    }
    int64_t tiles = ww_ceil_div(elements_of(c, WEIGHT) / c->filters, TILE_ROWS) *
                    ww_ceil_div(c->filters, TILE_COLUMNS);
    int64_t slabs = output_pixels(c) * (int64_t)ww_type_bytes(c->type) / SLAB_BYTES;
    int at_once = BLOCKS_AT_ONCE * ww_current_device().multiprocessors;
    return {.parts = (int)ww_max(ww_min(at_once / tiles, slabs / LEAST_PART_SLABS), 1)};
}

static ww_status launch(const Convolution *c, Plan plan, ww_stream stream)
{
    Launch launch = {c->operation, dim3(1, plan.parts), THREADS, 0, stream, true};
    return CALL_FOR_TYPE(c->type, launch_pass, launch, c, plan);
}

const Engine *gathering_convolution(void)
{
    static const Engine engine = {suits, plan, launch};
    return &engine;
}
