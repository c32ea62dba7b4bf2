/* The classifier's first product, whose scores leave as exponentials. */
#include "kernels/fused_classifier.h"
#include "kernels/fused_tiles.cuh"

enum { STAGES = 5, OUTBOXES = 1 };

typedef struct ExponentialJob {
    CUtensorMap input, weight, output;
    Work work;
    const float *shifts;
    float *row_parts;
    int rows, classes, slabs, band;
} ExponentialJob;

typedef TileShared<STAGES, OUTBOXES> ExponentialShared;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

__device__ inline Place tile_place(const ExponentialJob &job, unsigned tile)
{
    Unit unit = unit_at(job.work, tile, job.band);
    return {(int)unit.tile_column * TILE_COLUMNS, (int)unit.tile_row * STRIP_ROWS};
}

__device__ void produce_tiles(const ExponentialJob &job, ExponentialShared *shared)
{
    unsigned turn = 0;
#pragma unroll 1
    for (unsigned tile = blockIdx.x; tile < job.work.units; tile += gridDim.x) {
        Place place = tile_place(job, tile);
#pragma unroll 1
        for (int slab = 0; slab < job.slabs; slab++) {
            shared->ring.load_slab<true>(turn++, &job.input, &job.weight, place.row, place.column,
                                         slab * PANEL_ROWS);
        }
    }
}

struct ExponentialWarp : TileWarp<STAGES, OUTBOXES> {
    const ExponentialJob &job;
    /* Of the tile whose sums are on their way out, and the lane's two rows of it. */
    Place tile;
    float shifts[2], totals[2];

    __device__ int row_of(int half) const
    {
        return tile.row + warp * CHUNK_ROWS + half * 8 + (int)threadIdx.x % WARP_LANES / QUAD_LANES;
    }

    __device__ void send_exponentials(const TileSums &sums, int chunk)
    {
        Place place = chunk_place(tile, chunk);
        int classes_left = job.classes - place.column - (int)threadIdx.x % QUAD_LANES * 2;
        uint16_t *outbox = next_outbox();
#pragma unroll
        for (int patch = 0; patch < CHUNK_PATCHES; patch++) {
            float values[PATCH_SUMS];
            for (int i = 0; i < PATCH_SUMS; i++) {
                float score = sums[chunk * CHUNK_SUMS + patch * PATCH_SUMS + i];
                bool is_class = patch * PATCH_COLUMNS + i / 4 * 8 + i % 2 < classes_left;
                values[i] = is_class ? quick_exp2(score * TO_BASE_2 - shifts[row_of_sum(i)]) : 0;
                totals[row_of_sum(i)] += values[i];
            }
            write_patch(outbox, patch, values);
        }
        send_chunk_to(&job.output, place.row, place.column, outbox);
        for (int half = 0; chunk == TILE_CHUNKS - 1 && half < 2; half++) {
            float total = quad_sum(totals[half]);
            if (threadIdx.x % QUAD_LANES == 0 && row_of(half) < job.rows) {
                job.row_parts[(int64_t)(tile.column / TILE_COLUMNS) * job.rows + row_of(half)] =
                    total;
            }
        }
    }

    /* Fills `sums` for that tile, and meanwhile sends off those of the one before. */
    __device__ void run_tile(unsigned index, TileSums &sums, const TileSums &before)
    {
#pragma unroll
        for (int chunk = 0; chunk < TILE_CHUNKS; chunk++) {
            multiply<true>(sums, chunk > 0, chunk > 0);
            if (index != blockIdx.x) {
                send_exponentials(before, chunk);
            }
        }
        tile = tile_place(job, index);
        for (int half = 0; half < 2; half++) {
            shifts[half] = job.shifts[min(row_of(half), job.rows - 1)];
            totals[half] = 0;
        }
#pragma unroll 1
        for (int slab = TILE_CHUNKS; slab < job.slabs; slab++) {
            multiply<true>(sums, true, true);
        }
        finish_product(sums);
    }

    __device__ void send_last(const TileSums &sums)
    {
#pragma unroll
        for (int chunk = 0; chunk < TILE_CHUNKS; chunk++) {
            send_exponentials(sums, chunk);
        }
    }

    __device__ void run()
    {
        TileSums even = {};
        TileSums odd = {};
#pragma unroll 1
        for (unsigned index = blockIdx.x;; index += 2 * gridDim.x) {
            run_tile(index, even, odd);
            if (index + gridDim.x >= job.work.units) {
                return send_last(even);
            }
            run_tile(index + gridDim.x, odd, even);
            if (index + 2 * gridDim.x >= job.work.units) {
                return send_last(odd);
            }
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
            produce_tiles(job, shared);
        }
    } else {
        grow_registers<232>();
        ExponentialWarp own = {{shared, warp}, job};
        own.run();
        wait_for_sent_chunks<0>();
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
        .band = 32,
    };
    WW_TRY(map_matrix(head->input, head->rows, head->inputs, PANEL_ROWS, &job.input));
    WW_TRY(map_matrix(head->weight, head->outputs, head->inputs, PANEL_ROWS, &job.weight));
    WW_TRY(map_matrix(head->output, head->rows, head->outputs, CHUNK_ROWS, &job.output));
    unsigned blocks = (unsigned)ww_min(job.work.units, ww_current_device().multiprocessors);
    Launch launch = {"ww_classifier_backward",  blocks, BLOCK_THREADS,
                     sizeof(ExponentialShared), stream, true};
    return launch_kernel(launch, exponentials, job);
}
