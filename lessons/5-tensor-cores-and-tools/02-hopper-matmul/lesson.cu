/* C = A B^T in bf16, by the instructions that only an H100 and its kin have. */
#include "harness/lesson.h"
#include "kernels/matmul_tuning.h"
#include "kernels/ptx_tma.cuh"
#include "kernels/ptx_wgmma.cuh"
#include "kernels/tensor_map.h"
#include "reference/reference.h"

#include <cuda_bf16.h>
#include <sys/param.h>

typedef __nv_bfloat16 bf16;

enum {
    TILE_ROWS = 128,
    TILE_COLUMNS = 256,
    DEPTH = 64, /* of a slab: 128 bytes of k */
    STAGES = 4,
    BOX_ROWS = 128,
    VECTOR = VECTOR_BYTES / sizeof(bf16),
    CONSUMER_THREADS = 2 * WARPGROUP_THREADS,
    CONSUMER_WARPS = CONSUMER_THREADS / WARP_LANES,
    ALL_THREADS = CONSUMER_THREADS + WARP_LANES, /* with a warp for the producer */
    SUMS = TILE_ROWS * TILE_COLUMNS / CONSUMER_THREADS,
};

/* A has m rows and B has n, each of k elements. Their rows start `stride` elements apart. */
typedef struct Product {
    CUtensorMap a_map, b_map;
    const bf16 *a, *b;
    bf16 *c;
    int m, n, k, stride;
} Product;

typedef struct Stage {
    bf16 a[TILE_ROWS][DEPTH], b[TILE_COLUMNS][DEPTH];
} Stage;

typedef struct Shared {
    Stage stages[STAGES];
    Mbarrier filled[STAGES], emptied[STAGES];
} Shared;

/* Where a tile of C starts. */
typedef struct Tile {
    int top, left;
} Tile;

static ww_matmul_args library_arguments(const Problem *problem)
{
    int64_t k = setting(problem, "k");
    return {
        .type = WW_BF16,
        .m = setting(problem, "m"),
        .n = setting(problem, "n"),
        .k = k,
        .a = {problem->input[0], k},
        .b = {problem->input[1], k, true},
        .c = problem->output[0],
        .c_stride = setting(problem, "n"),
    };
}

static const ww_matmul_choice by_mma_sync = {.avoids_wgmma = true};

static void launch_mma_sync(const Problem *problem)
{
    ww_matmul_args args = library_arguments(problem);
    check_library(
        ww_matmul_with(&args, by_mma_sync, problem->workspace, problem->workspace_bytes, NULL));
}

/* Rows must start at multiples of 16 bytes. If they have to move, multiples of 128 are faster. */
static int aligned_stride(int64_t k)
{
    return (int)(k % VECTOR == 0 ? k : blocks_for(k, DEPTH) * DEPTH);
}

/* The matrix itself if it has that stride, and otherwise a copy in `room` that has. */
static const bf16 *align_rows(const void *matrix, int rows, int k, bf16 *room)
{
    if (k == aligned_stride(k)) {
        return (const bf16 *)matrix;
    }
    cudaMemcpy2DAsync(room, aligned_stride(k) * sizeof(bf16), matrix, k * sizeof(bf16),
                      k * sizeof(bf16), rows, cudaMemcpyDeviceToDevice);
    return room;
}

static void map_matrix(CUtensorMap *map, const bf16 *data, int rows, int k)
{
    ww_tensor tensor = {.data = data,
                        .type = WW_BF16,
                        .rows = rows,
                        .columns = k,
                        .batches = 1,
                        .stride = aligned_stride(k),
                        .box_rows = BOX_ROWS};
    check_library(ww_map_tensor("hopper-matmul", tensor, map));
}

static Product prepare_product(const Problem *problem)
{
    ww_matmul_args args = library_arguments(problem);
    Product p = {.c = (bf16 *)args.c, .m = (int)args.m, .n = (int)args.n, .k = (int)args.k};
    p.stride = aligned_stride(p.k);
    bf16 *room = (bf16 *)problem->workspace;
    p.a = align_rows(args.a.data, p.m, p.k, room);
    p.b = align_rows(args.b.data, p.n, p.k, room + args.m * p.stride);
    map_matrix(&p.a_map, p.a, p.m, p.k);
    map_matrix(&p.b_map, p.b, p.n, p.k);
    return p;
}

/* A kernel must ask before it can have more than 48 KB. */
static size_t allow_shared(void (*kernel)(Product))
{
    cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, sizeof(Shared));
    return sizeof(Shared);
}

/* The swizzle goes by address, and its pattern repeats every 1,024 bytes. */
__device__ Shared *shared_memory(void)
{
    extern __shared__ __align__(1024) char memory[];
    return (Shared *)memory;
}

__host__ __device__ int count_tiles(const Product &p, int rows)
{
    return ((p.m + rows - 1) / rows) * ((p.n + TILE_COLUMNS - 1) / TILE_COLUMNS);
}

/* Tiles of `rows` rows are numbered across C, and then down. */
__device__ Tile tile_at(const Product &p, int index, int rows)
{
    int across = (p.n + TILE_COLUMNS - 1) / TILE_COLUMNS;
    return {index / across * rows, index % across * TILE_COLUMNS};
}

/* Each of the two warpgroups multiplies its own 64 rows of A by all 256 rows of B. */
__device__ void multiply_stage(float (&sums)[SUMS], const Stage *stage)
{
    int top = threadIdx.x / WARPGROUP_THREADS * 64;
    wgmma_fence();
#pragma unroll
    for (int k = 0; k < DEPTH; k += 16) {
        wgmma<FORMAT_BF16, true, true>(sums, matrix_descriptor(&stage->a[top][k], 0),
                                       matrix_descriptor(&stage->b[0][k], 0), true);
    }
    wgmma_commit();
    wgmma_wait<0>();
    pin_registers(sums);
}

__device__ void store_two(const Product &p, int row, int column, const float *sums)
{
    if (row >= p.m || column >= p.n) {
        return;
    }
    bf16 *to = &p.c[(int64_t)row * p.n + column];
    __nv_bfloat162 pair = __floats2bfloat162_rn(sums[0], sums[1]);
    if (p.n % 2 == 0) {
        *(__nv_bfloat162 *)to = pair;
        return;
    }
    to[0] = pair.x;
    if (column + 1 < p.n) {
        to[1] = pair.y;
    }
}

/* A warp has 16 rows, and holds each 8 columns of them as mma.sync does. */
__device__ void store_tile(const Product &p, Tile tile, const float (&sums)[SUMS])
{
    int warp = threadIdx.x / WARP_LANES, lane = threadIdx.x % WARP_LANES;
    int row = tile.top + 16 * warp + lane / 4, column = tile.left + lane % 4 * 2;
#pragma unroll
    for (int j = 0; j < TILE_COLUMNS / 8; j++) {
        store_two(p, row, column + 8 * j, &sums[4 * j]);
        store_two(p, row + 8, column + 8 * j, &sums[4 * j + 2]);
    }
}

/* Piece p of a row, 16 bytes, goes to place p ^ (row % 8). Beyond the matrix there are zeros. */
template <int ROWS>
__device__ void copy_swizzled(bf16 (&slab)[ROWS][DEPTH], const Product &p, const bf16 *matrix,
                              int top, int rows, int first_k)
{
    int piece = threadIdx.x % 8, k = first_k + piece * VECTOR;
    for (int row = threadIdx.x / 8; row < ROWS; row += CONSUMER_THREADS / 8) {
        int count = top + row < rows ? max(0, min(p.k - k, VECTOR)) : 0;
        const bf16 *from = count ? &matrix[(int64_t)(top + row) * p.stride + k] : matrix;
        copy_some_to_shared(&slab[row][(piece ^ row % 8) * VECTOR], from, count * sizeof(bf16));
    }
}

__global__ void __launch_bounds__(CONSUMER_THREADS) matmul_wgmma(const __grid_constant__ Product p)
{
    Stage *stage = &shared_memory()->stages[0];
    Tile tile = tile_at(p, blockIdx.x, TILE_ROWS);
    float sums[SUMS] = {};
    for (int k = 0; k < p.k; k += DEPTH) {
        copy_swizzled(stage->a, p, p.a, tile.top, p.m, k);
        copy_swizzled(stage->b, p, p.b, tile.left, p.n, k);
        wait_for_copies();
        fence_for_async_readers();
        __syncthreads();
        multiply_stage(sums, stage);
        __syncthreads();
    }
    store_tile(p, tile, sums);
}

static void launch_wgmma(const Problem *problem)
{
    Product p = prepare_product(problem);
    matmul_wgmma<<<count_tiles(p, TILE_ROWS), CONSUMER_THREADS, allow_shared(matmul_wgmma)>>>(p);
}

/* A stage is filled when one thread and the bytes that it announces have arrived, and emptied when
 * all its `readers` have. */
__device__ Shared *set_up_shared(unsigned readers)
{
    Shared *shared = shared_memory();
    if (threadIdx.x == 0) {
        for (int stage = 0; stage < STAGES; stage++) {
            mbarrier_init(&shared->filled[stage], 1);
            mbarrier_init(&shared->emptied[stage], readers);
        }
        fence_for_async_readers();
    }
    __syncthreads();
    return shared;
}

/* One thread calls this. It returns at once, and TMA counts the bytes off on `filled`. */
__device__ void request_stage(const Product &p, Tile tile, int k, Stage *stage, Mbarrier *filled)
{
    mbarrier_arrive_expecting(filled, sizeof(Stage));
    tma_load(stage->a, &p.a_map, {k, tile.top}, filled);
    for (int row = 0; row < TILE_COLUMNS; row += BOX_ROWS) {
        tma_load(stage->b[row], &p.b_map, {k, tile.left + row}, filled);
    }
}

__global__ void __launch_bounds__(CONSUMER_THREADS) matmul_tma(const __grid_constant__ Product p)
{
    Shared *shared = set_up_shared(CONSUMER_WARPS);
    Tile tile = tile_at(p, blockIdx.x, TILE_ROWS);
    float sums[SUMS] = {};
    for (int slab = 0; slab * DEPTH < p.k; slab++) {
        if (threadIdx.x == 0) {
            request_stage(p, tile, slab * DEPTH, &shared->stages[0], &shared->filled[0]);
        }
        mbarrier_wait(&shared->filled[0], slab % 2);
        multiply_stage(sums, &shared->stages[0]);
        __syncthreads(); /* everyone has read the stage before it is overwritten */
    }
    store_tile(p, tile, sums);
}

static void launch_tma(const Problem *problem)
{
    Product p = prepare_product(problem);
    matmul_tma<<<count_tiles(p, TILE_ROWS), CONSUMER_THREADS, allow_shared(matmul_tma)>>>(p);
}

__global__ void __launch_bounds__(CONSUMER_THREADS) matmul_ring(const __grid_constant__ Product p)
{
    Shared *shared = set_up_shared(CONSUMER_WARPS);
    Tile tile = tile_at(p, blockIdx.x, TILE_ROWS);
    float sums[SUMS] = {};
    for (int slab = 0; threadIdx.x == 0 && slab < STAGES && slab * DEPTH < p.k; slab++) {
        request_stage(p, tile, slab * DEPTH, &shared->stages[slab], &shared->filled[slab]);
    }
    for (int slab = 0; slab * DEPTH < p.k; slab++) {
        int stage = slab % STAGES, lap = slab / STAGES, next_k = (slab + STAGES) * DEPTH;
        mbarrier_wait(&shared->filled[stage], lap % 2);
        multiply_stage(sums, &shared->stages[stage]);
        __syncthreads();
        if (threadIdx.x == 0 && next_k < p.k) {
            request_stage(p, tile, next_k, &shared->stages[stage], &shared->filled[stage]);
        }
    }
    store_tile(p, tile, sums);
}

static void launch_ring(const Problem *problem)
{
    Product p = prepare_product(problem);
    matmul_ring<<<count_tiles(p, TILE_ROWS), CONSUMER_THREADS, allow_shared(matmul_ring)>>>(p);
}

/* `turn` counts the slabs that have gone through the ring. */
__device__ void produce(const Product &p, Tile tile, Shared *shared, unsigned *turn)
{
    for (int k = 0; k < p.k; k += DEPTH, ++*turn) {
        unsigned stage = *turn % STAGES, lap = *turn / STAGES;
        /* For the lap before, which on a new mbarrier counts as over. */
        mbarrier_wait(&shared->emptied[stage], (lap + 1) % 2);
        request_stage(p, tile, k, &shared->stages[stage], &shared->filled[stage]);
    }
}

/* One lane speaks for its warp. */
__device__ void release(Mbarrier *emptied)
{
    if (threadIdx.x % WARP_LANES == 0) {
        mbarrier_arrive(emptied);
    }
}

template <void RELEASE(Mbarrier *)>
__device__ void consume(const Product &p, Tile tile, Shared *shared, unsigned *turn)
{
    float sums[SUMS] = {};
    for (int k = 0; k < p.k; k += DEPTH, ++*turn) {
        unsigned stage = *turn % STAGES, lap = *turn / STAGES;
        mbarrier_wait(&shared->filled[stage], lap % 2);
        multiply_stage(sums, &shared->stages[stage]);
        RELEASE(&shared->emptied[stage]);
    }
    store_tile(p, tile, sums);
}

__global__ void __launch_bounds__(ALL_THREADS) matmul_specialised(const __grid_constant__ Product p)
{
    Shared *shared = set_up_shared(CONSUMER_WARPS);
    Tile tile = tile_at(p, blockIdx.x, TILE_ROWS);
    unsigned turn = 0;
    if (threadIdx.x < CONSUMER_THREADS) {
        consume<release>(p, tile, shared, &turn);
    } else if (threadIdx.x == CONSUMER_THREADS) {
        produce(p, tile, shared, &turn);
    }
}

static void launch_specialised(const Problem *problem)
{
    Product p = prepare_product(problem);
    size_t bytes = allow_shared(matmul_specialised);
    matmul_specialised<<<count_tiles(p, TILE_ROWS), ALL_THREADS, bytes>>>(p);
}

__global__ void __launch_bounds__(ALL_THREADS) matmul_persistent(const __grid_constant__ Product p)
{
    Shared *shared = set_up_shared(CONSUMER_WARPS);
    unsigned turn = 0; /* the ring goes on from one tile to the next */
    for (int index = blockIdx.x; index < count_tiles(p, TILE_ROWS); index += gridDim.x) {
        Tile tile = tile_at(p, index, TILE_ROWS);
        if (threadIdx.x < CONSUMER_THREADS) {
            consume<release>(p, tile, shared, &turn);
        } else if (threadIdx.x == CONSUMER_THREADS) {
            produce(p, tile, shared, &turn);
        }
    }
}

/* One block for each multiprocessor, unless the experiment asks for fewer. */
static int persistent_blocks(const Problem *problem)
{
    return MIN(ww_current_device().multiprocessors, (int)setting(problem, "blocks"));
}

static void launch_persistent(const Problem *problem)
{
    Product p = prepare_product(problem);
    int blocks = MIN(persistent_blocks(problem), count_tiles(p, TILE_ROWS));
    matmul_persistent<<<blocks, ALL_THREADS, allow_shared(matmul_persistent)>>>(p);
}

/* A block fetches its own A, and half of B for both. It still expects a whole stage. */
__device__ void produce_for_pair(const Product &p, Tile tile, Shared *shared, unsigned *turn)
{
    int row = blockIdx.x % 2 * BOX_ROWS;
    for (int k = 0; k < p.k; k += DEPTH, ++*turn) {
        unsigned stage = *turn % STAGES, lap = *turn / STAGES;
        Mbarrier *filled = &shared->filled[stage];
        mbarrier_wait(&shared->emptied[stage], (lap + 1) % 2);
        mbarrier_arrive_expecting(filled, sizeof(Stage));
        tma_load(shared->stages[stage].a, &p.a_map, {k, tile.top}, filled);
        tma_multicast(shared->stages[stage].b[row], &p.b_map, {k, tile.left + row}, filled, 0b11);
    }
}

/* Both producers write to this stage, so both must hear that it is free. */
__device__ void release_to_pair(Mbarrier *emptied)
{
    unsigned lane = threadIdx.x % WARP_LANES;
    if (lane < 2) {
        mbarrier_arrive_in_block(emptied, lane);
    }
}

__global__ void __cluster_dims__(2, 1, 1) __launch_bounds__(ALL_THREADS)
    matmul_clusters(const __grid_constant__ Product p)
{
    Shared *shared = set_up_shared(2 * CONSUMER_WARPS);
    publish_mbarriers();
    sync_cluster(); /* the other block's mbarriers are ready too */
    unsigned turn = 0;
    for (int index = blockIdx.x / 2; index < count_tiles(p, 2 * TILE_ROWS);
         index += gridDim.x / 2) {
        Tile tile = tile_at(p, index, 2 * TILE_ROWS);
        tile.top += blockIdx.x % 2 * TILE_ROWS;
        if (threadIdx.x < CONSUMER_THREADS) {
            consume<release_to_pair>(p, tile, shared, &turn);
        } else if (threadIdx.x == CONSUMER_THREADS) {
            produce_for_pair(p, tile, shared, &turn);
        }
    }
    __syncwarp();
    sync_cluster(); /* neither block ends while the other may still reach into it */
}

static void launch_clusters(const Problem *problem)
{
    Product p = prepare_product(problem);
    int clusters = MIN(persistent_blocks(problem) / 2, count_tiles(p, 2 * TILE_ROWS));
    matmul_clusters<<<2 * clusters, ALL_THREADS, allow_shared(matmul_clusters)>>>(p);
}

static void launch_library(const Problem *problem)
{
    ww_matmul_args args = library_arguments(problem);
    check_library(ww_matmul(&args, problem->workspace, problem->workspace_bytes, NULL));
}

static Shape shape(const Problem *problem)
{
    ww_matmul_args args = library_arguments(problem);
    int64_t m = args.m, n = args.n, k = args.k;
    size_t aligned_copies = (size_t)(m + n) * aligned_stride(k) * sizeof(bf16);
    size_t for_library =
        MAX(ww_matmul_workspace_bytes(&args), ww_matmul_workspace_bytes_with(&args, by_mma_sync));
    return {
        .input = {m * k, n * k},
        .output = {m * n},
        .workspace_bytes = MAX(aligned_copies, for_library),
        .terms = k,
        .bytes = (double)(m * k + n * k + m * n) * sizeof(bf16),
        .flops = 2.0 * (double)(m * n) * (double)k,
    };
}

static double reference_element(const Problem *problem, int64_t index)
{
    ww_matmul_args args = library_arguments(problem);
    return reference_matmul_element(args.a, args.b, args.k, index / args.n, index % args.n);
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"m", "n", "k"},
    .shape = shape,
    .input_type = {ELEMENT_BF16, ELEMENT_BF16},
    .output_type = {ELEMENT_BF16},
    .reference_element = reference_element,
    .limit = LIMIT_BF16,
    .rungs =
        {
            {"mma-sync", launch_mma_sync},
            {"wgmma", launch_wgmma},
            {"tma", launch_tma},
            {"ring", launch_ring},
            {"specialised", launch_specialised},
            {"persistent", launch_persistent},
            {"clusters", launch_clusters},
            {"library", launch_library},
        },
    .vendor = "cuBLAS",
};
