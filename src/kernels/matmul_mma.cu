/* The tensor-core product for every card from sm_75 on. All threads copy slabs to shared memory,
 * some stages ahead, and each warp multiplies its 64 columns with mma.sync. */
#include "kernels/built.cuh"
#include "kernels/launch.cuh"
#include "kernels/matmul_costs.cuh"
#include "kernels/matmul_mma_feed.cuh"

template <int WARP_ROWS_, int WARPS_DOWN, int WARPS_ACROSS_> struct Tile {
    static constexpr int WARP_ROWS = WARP_ROWS_;
    static constexpr int WARPS_ACROSS = WARPS_ACROSS_;
    static constexpr int ROWS = WARP_ROWS * WARPS_DOWN;
    static constexpr int COLUMNS = CHUNK_COLUMNS * WARPS_ACROSS;
    static constexpr int THREADS = WARP_LANES * WARPS_DOWN * WARPS_ACROSS;
    static constexpr int SUMS = WARP_ROWS / CHUNK_ROWS * CHUNK_SUMS;

    struct Stage {
        Panel a[ROWS / PANEL_ROWS], b[COLUMNS / PANEL_ROWS];
    };
};

/* The small tile alone takes rows that are not aligned. The medium one is the largest that sm_75
 * has room for. */
typedef Tile<16, 4, 1> SmallTile;
typedef Tile<64, 2, 2> MediumTile;
typedef Tile<64, 2, 4> LargeTile;

template <typename T> __host__ __device__ constexpr bool is_small(void)
{
    return T::COLUMNS == SmallTile::COLUMNS;
}

template <typename T> __host__ __device__ constexpr bool is_built_for(bool has_async_copies)
{
    return has_async_copies || T::COLUMNS < LargeTile::COLUMNS;
}

/* The byte of a slab at which a lane points ldmatrix for its warp's first fragment: 16 of A's rows
 * or B's columns, from `outer` on. mma.sync wants A's four matrices in another order than B's. */
template <bool ALONG_K, bool IS_A> __device__ unsigned first_fragment(unsigned outer)
{
    unsigned row = threadIdx.x % 8;
    unsigned matrix = threadIdx.x / 8 % 4;
    unsigned outer_eight = outer % PANEL_ROWS / 8 + (IS_A ? matrix % 2 : matrix / 2);
    unsigned k_eight = IS_A ? matrix / 2 : matrix % 2;
    return outer / PANEL_ROWS * PANEL_BYTES +
           (8 * (ALONG_K ? outer_eight : k_eight) + row) * SLAB_BYTES +
           ((ALONG_K ? k_eight : outer_eight) ^ row) * VECTOR_BYTES;
}

/* Other fragments lie 16 rows further down, or two pieces along, which the swizzle makes an XOR. */
template <Format FORMAT, bool ALONG_K>
__device__ void load_fragment(unsigned words[4], const Panel *panels, unsigned first, int fragment,
                              int step)
{
    const char *row = (const char *)panels + (first ^ (ALONG_K ? step : fragment) * STEP_BYTES);
    load_matrices<!ALONG_K>(words, row + (ALONG_K ? fragment : step) * 16 * SLAB_BYTES);
    for (int i = 0; FORMAT == FORMAT_TF32 && i < 4; i++) {
        words[i] = round_to_tf32(words[i]);
    }
}

template <typename T> struct Fragments {
    unsigned a[T::WARP_ROWS / 16][4], b[CHUNK_COLUMNS / 16][4];
};

template <typename T> struct MmaLoop {
    Source a, b;
    Unit unit;
    typename T::Stage *stages;
    int stage_count; /* 2 or 3 */
    unsigned warp_row, warp_column;
    float sums[T::SUMS];

    template <Format FORMAT, bool A_ALONG_K, bool B_ALONG_K>
    __device__ Fragments<T> load_step(int stage, int step)
    {
        Fragments<T> fragments;
#pragma unroll
        for (int i = 0; i < T::WARP_ROWS / 16; i++) {
            load_fragment<FORMAT, A_ALONG_K>(fragments.a[i], stages[stage].a,
                                             first_fragment<A_ALONG_K, true>(warp_row), i, step);
        }
#pragma unroll
        for (int j = 0; j < CHUNK_COLUMNS / 16; j++) {
            load_fragment<FORMAT, B_ALONG_K>(fragments.b[j], stages[stage].b,
                                             first_fragment<B_ALONG_K, false>(warp_column), j,
                                             step);
        }
        return fragments;
    }

    template <Format FORMAT> __device__ void multiply_step(const Fragments<T> &fragments)
    {
#pragma unroll
        for (int i = 0; i < T::WARP_ROWS / 16; i++) {
#pragma unroll
            for (int j = 0; j < CHUNK_COLUMNS / 8; j++) {
                multiply_add<FORMAT>(&sums[i * CHUNK_SUMS + 4 * j], fragments.a[i],
                                     &fragments.b[j / 2][j % 2 * 2]);
            }
        }
    }

    template <Format FORMAT, bool A_ALONG_K, bool B_ALONG_K> __device__ void run()
    {
        const int element_bytes = FORMAT == FORMAT_TF32 ? 4 : 2;
        Cursor from_a =
            start_cursor<A_ALONG_K>(a, unit, unit.tile_row * T::ROWS, T::ROWS, element_bytes);
        Cursor from_b = start_cursor<B_ALONG_K>(b, unit, unit.tile_column * T::COLUMNS, T::COLUMNS,
                                                element_bytes);
#pragma unroll 1
        for (int stage = 0; stage < stage_count - 1; stage++) {
            copy_slab<T::THREADS, is_small<T>(), A_ALONG_K>(from_a, stages[stage].a);
            copy_slab<T::THREADS, is_small<T>(), B_ALONG_K>(from_b, stages[stage].b);
            commit_copies();
        }
        wait_for_groups_but(stage_count == 3);
        __syncthreads();

        int stage = 0;
        int free_stage = stage_count - 1;
        Fragments<T> present = load_step<FORMAT, A_ALONG_K, B_ALONG_K>(stage, 0);
#pragma unroll 1
        for (int left = unit.depth; left > 0; left -= SLAB_BYTES / element_bytes) {
#pragma unroll
            for (int step = 1; step <= SLAB_STEPS; step++) {
                if (step == SLAB_STEPS) {
                    commit_copies();
                    wait_for_groups_but(stage_count == 3);
                    __syncthreads(); /* the next slab has arrived, and this one is in registers */
                    free_stage = stage;
                    stage = stage + 1 < stage_count ? stage + 1 : 0;
                }
                Fragments<T> next =
                    load_step<FORMAT, A_ALONG_K, B_ALONG_K>(stage, step % SLAB_STEPS);
                multiply_step<FORMAT>(present);
                present = next;
                if (step == 1) {
                    copy_slab<T::THREADS, is_small<T>(), A_ALONG_K>(from_a, stages[free_stage].a);
                } else if (step == 2) {
                    copy_slab<T::THREADS, is_small<T>(), B_ALONG_K>(from_b, stages[free_stage].b);
                }
            }
        }
    }
};

template <typename T>
__global__ void __launch_bounds__(T::THREADS, is_small<T>() ? 4 : 1)
    multiply_mma(Source a, Source b, Work work, int stages,
                 const __grid_constant__ Epilogue epilogue)
{
#ifdef __CUDA_ARCH__
    if constexpr (is_built_for<T>(__CUDA_ARCH__ >= 800)) {
        extern __shared__ uint4 shared[];
        unsigned warp = threadIdx.x / WARP_LANES;
        MmaLoop<T> loop = {.a = a,
                           .b = b,
                           .unit = unit_at(work, blockIdx.x, 16),
                           .stages = (typename T::Stage *)shared,
                           .stage_count = stages,
                           .warp_row = warp / T::WARPS_ACROSS * T::WARP_ROWS,
                           .warp_column = warp % T::WARPS_ACROSS * CHUNK_COLUMNS};
        wait_for_previous_kernel();
        run_in_format(work, loop);
        allow_next_kernel();
        wait_for_groups<0>();
        __syncthreads(); /* the stages become the warps' chunks */
        Origin origin = {loop.unit.matrix, loop.unit.tile_row * T::ROWS + loop.warp_row,
                         loop.unit.tile_column * T::COLUMNS + loop.warp_column};
        finish_sums(epilogue, loop.sums, (float *)shared + warp * CHUNK_CELLS, origin, false);
    }
#endif
}

typedef struct Tiling {
    void (*kernel)(Source, Source, Work, int, Epilogue);
    int rows, columns, threads, stage_bytes, stages;
} Tiling;

template <typename T> static Tiling tiling_of(ww_device device)
{
    int bytes = sizeof(typename T::Stage);
    return {multiply_mma<T>, T::ROWS, T::COLUMNS,
            T::THREADS,      bytes,   3 * bytes <= device.shared_bytes ? 3 : 2};
}

enum { SMALL, MEDIUM, LARGE, TILING_COUNT };

static Tiling tiling_at(int index, ww_device device)
{
    if (index == SMALL) {
        return tiling_of<SmallTile>(device);
    }
    bool is_large = index == LARGE && has_bf16_and_tf32();
    return is_large ? tiling_of<LargeTile>(device) : tiling_of<MediumTile>(device);
}

static Plan plan_mma(const ww_matmul_args *args, int tiling, int parts)
{
    ww_device device = ww_current_device();
    bool is_aligned =
        strides_are_aligned(args->a, args->type) && strides_are_aligned(args->b, args->type);
    Tiling small = tiling_at(SMALL, device);
    Tiling large = tiling_at(LARGE, device);
    int small_blocks = device.shared_bytes / (small.stages * small.stage_bytes);
    TileCost costs[] = {
        {small.rows, small.columns, small_blocks * device.multiprocessors,
         (is_aligned ? 0.22 : 0.5) * small_blocks, 2},
        {MediumTile::ROWS, MediumTile::COLUMNS, device.multiprocessors, 0.68, 2},
        {large.rows, large.columns, device.multiprocessors, 1.15 * large.columns / 256, 3},
    };
    return cheapest_plan(args, costs, TILING_COUNT, is_aligned ? tiling : SMALL, parts);
}

static Source source_of(ww_matrix matrix, ww_type type, int64_t outer)
{
    int64_t element = (int64_t)ww_type_bytes(type);
    return {(const char *)matrix.data, matrix.stride * element, matrix.batch_stride * element,
            (int)outer, rows_are_aligned(matrix, type)};
}

static ww_status launch_mma(const ww_matmul_args *args, Plan plan, Epilogue epilogue,
                            ww_stream stream)
{
    Source a = source_of(args->a, args->type, args->m);
    Source b = source_of(args->b, args->type, args->n);
    Tiling tiling =
        tiling_at(a.is_aligned && b.is_aligned ? plan.tiling : SMALL, ww_current_device());
    Work work = work_for(args, plan, tiling.rows, tiling.columns);
    Launch launch = {"ww_matmul",
                     (unsigned)work.units,
                     (unsigned)tiling.threads,
                     (size_t)tiling.stages * tiling.stage_bytes,
                     stream,
                     true};
    return launch_kernel(launch, tiling.kernel, a, b, work, tiling.stages, epilogue);
}

const Engine *mma_engine(void)
{
    static const Engine engine = {TILING_COUNT, plan_mma, launch_mma};
    return &engine;
}

bool has_bf16_and_tf32(void)
{
    return built_attributes<multiply_mma<SmallTile>>().ptxVersion >= 80;
}
