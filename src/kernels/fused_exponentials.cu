/* The classifier's first product, whose scores leave as exponentials. */
#include "kernels/fused_classifier.h"
#include "kernels/strip_tiles.cuh"

enum { BAND_STRIPS = 32 };

typedef struct ExponentialJob {
    CUtensorMap input, weight, output;
    Work work;
    const float *shifts;
    float *row_parts;
    int rows, classes, slabs;
} ExponentialJob;

typedef TileShared<GROUPS, 5, 1> ExponentialShared;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

__device__ inline Place tile_place(const ExponentialJob &job, unsigned tile)
{
    Unit unit = unit_at(job.work, tile, BAND_STRIPS);
    return {(int)unit.tile_column * TILE_COLUMNS, (int)unit.tile_row * STRIP_ROWS};
}

__device__ void produce_scores(const ExponentialJob &job, ExponentialShared *shared)
{
    unsigned turn = 0;
#pragma unroll 1
    for (unsigned tile = blockIdx.x; tile < job.work.units; tile += gridDim.x) {
        Place place = tile_place(job, tile);
#pragma unroll 1
        for (int slab = 0; slab < job.slabs; slab++) {
            shared->ring.load_slab<true>(turn++, &job.input, &job.weight, place, slab);
        }
    }
}

struct ExponentialWarp : TileWarp<ExponentialShared> {
    const ExponentialJob &job;

    struct Notes {
        Place tile;
        float shifts[2], totals[2]; /* of the lane's two rows */
    };

    __device__ int row_of(Place tile, int half) const
    {
        return tile.row + warp * CHUNK_ROWS + half * 8 + (int)threadIdx.x % WARP_LANES / QUAD_LANES;
    }

    __device__ Notes notes_for(int tile) const
    {
        Notes notes = {tile_place(job, blockIdx.x + tile * gridDim.x)};
        for (int half = 0; half < 2; half++) {
            notes.shifts[half] = job.shifts[min(row_of(notes.tile, half), job.rows - 1)];
        }
        return notes;
    }

    __device__ void multiply_slab(TileSums &sums, int slab)
    {
        multiply<true>(sums, slab);
    }

    __device__ void store_totals(const Notes &notes) const
    {
        float *parts = job.row_parts + (int64_t)(notes.tile.column / TILE_COLUMNS) * job.rows;
        for (int half = 0; half < 2; half++) {
            float total = quad_sum(notes.totals[half]);
            if (threadIdx.x % QUAD_LANES == 0 && row_of(notes.tile, half) < job.rows) {
                parts[row_of(notes.tile, half)] = total;
            }
        }
    }

    __device__ void finish_patch(const TileSums &sums, Notes &notes, int patch)
    {
        float values[PATCH_SUMS];
        for (int i = 0; i < PATCH_SUMS; i++) {
            float score = sums[patch * PATCH_SUMS + i];
            values[i] = quick_exp2(score * TO_BASE_2 - notes.shifts[row_of_sum(i)]);
        }
        int classes_left = job.classes - notes.tile.column - patch * PATCH_COLUMNS;
        if (classes_left < PATCH_COLUMNS) {
            for (int i = 0; i < PATCH_SUMS; i++) {
                int column = i / 4 * 8 + (int)threadIdx.x % QUAD_LANES * 2 + i % 2;
                values[i] = copy_of(column < classes_left ? values[i] : 0);
            }
        }
        for (int i = 0; i < PATCH_SUMS; i++) {
            notes.totals[row_of_sum(i)] += values[i];
        }
        send_patch(&job.output, notes.tile, patch, values, EVICT_FIRST);
        if (patch == TILE_CHUNKS * CHUNK_PATCHES - 1) {
            store_totals(notes);
        }
    }
};

#endif

__global__ void __launch_bounds__(BLOCK_THREADS, 1)
    exponentials(const __grid_constant__ ExponentialJob job)
{
#ifdef __CUDA_ARCH_FEAT_SM90_ALL
    extern __shared__ __align__(1024) char memory[]; /* the swizzle goes by address */
    ExponentialShared *shared = (ExponentialShared *)memory;
    int warp = warp_of_block();
    start_tiles(shared, &job.input, &job.weight);
    if (warp >= STRIP_WARPS) {
        shrink_registers<40>();
        if (threadIdx.x == STRIP_THREADS) {
            produce_scores(job, shared);
        }
    } else {
        grow_registers<232>();
        ExponentialWarp own = {{shared, warp}, job};
        unsigned tiles = ((unsigned)job.work.units - blockIdx.x - 1) / gridDim.x + 1;
        alternate_tiles(own, (int)tiles, job.slabs);
    }
#endif
}

ww_status launch_exponentials(const ww_classifier_args *args, const float *shifts, float *row_parts,
                              ww_stream stream)
{
    const ww_dense_args *head = &args->head;
    ExponentialJob job = {
        .work = {tiles_of(head), (unsigned)ww_ceil_div(head->rows, STRIP_ROWS),
                 (unsigned)ww_ceil_div(head->outputs, TILE_COLUMNS), 1},
        .shifts = shifts,
        .row_parts = row_parts,
        .rows = (int)head->rows,
        .classes = (int)args->loss.columns,
        .slabs = (int)ww_ceil_div(head->inputs, PANEL_ROWS),
    };
    WW_TRY(map_matrix(head->input, head->rows, head->inputs, PANEL_ROWS, &job.input));
    WW_TRY(map_matrix(head->weight, head->outputs, head->inputs, PANEL_ROWS, &job.weight));
    WW_TRY(map_matrix(head->output, head->rows, head->outputs, CHUNK_ROWS, &job.output));
    unsigned blocks = (unsigned)ww_min(job.work.units, ww_current_device().multiprocessors);
    Launch launch = {"ww_classifier_backward",  blocks, BLOCK_THREADS,
                     sizeof(ExponentialShared), stream, true};
    return launch_kernel(launch, exponentials, job);
}
