/* Two warps go through the laps of fused_back.cuh side by side. One has TMA fill the ring, and the
 * other asks L2 for what will be needed later. */
#pragma once

#include "kernels/fused_back.cuh"

/* The product that goes back through a dense layer starts with the last columns of its gradient,
 * since those were written last and L2 may have them still. */
__device__ inline int first_column_of_lap(const BackNorm &norm, int lap)
{
    return (norm.laps - 1 - lap) * LAP_DEPTH;
}

template <int CHUNKS> struct BackProducer {
    static constexpr int64_t NORM_VECTOR_BYTES = sizeof(uint16_t) * CHUNKS * CHUNK_COLUMNS;
    const BackJob &job;
    BackShared<CHUNKS> *shared;
    bool loads, prefetches;
    unsigned laps;

    __device__ Place strip_place(int chunk, int group) const
    {
        return {chunk * CHUNK_COLUMNS, (int)blockIdx.x * STRIP_ROWS + group * PANEL_ROWS, 0};
    }

    /* `place_of(stage, panel)` says where in the matrix each panel is. */
    template <typename PlaceOf>
    __device__ void load_lap(const CUtensorMap *map, Eviction eviction, PlaceOf place_of)
    {
#pragma unroll 1
        for (unsigned stage = 0; stage < CHUNKS && loads; stage++) {
            Turn turn = {stage, laps % 2};
            shared->ring.wait_until_empty(turn);
            if (is_elected()) {
                Mbarrier *filled = shared->ring.announce(turn, sizeof shared->stages[0]);
                for (int panel = 0; panel < 2; panel++) {
                    tma_load(&shared->stages[stage][panel], map, place_of((int)stage, panel),
                             filled, eviction);
                }
            }
        }
        laps++;
        sync_some(1 + GROUPS, 2 * WARP_LANES);
    }

    /* 128 of a weight's rows, and a stage for each 64 of their columns. */
    __device__ void load_weight_rows(const CUtensorMap *map, int lap)
    {
        load_lap(map, EVICT_AS_USUAL, [&](int stage, int panel) {
            return Place{stage * CHUNK_COLUMNS, lap * LAP_DEPTH + panel * PANEL_ROWS, 0};
        });
    }

    __device__ void load_input(const BackNorm &norm)
    {
        load_lap(&norm.input, EVICT_FIRST,
                 [&](int stage, int panel) { return strip_place(stage, panel); });
    }

    __device__ void load_gradient(int chunk) const
    {
        if (!loads || !is_elected()) {
            return;
        }
        unsigned bytes = job.starts_from_zero ? 0 : sizeof shared->gradient[0];
        mbarrier_arrive_expecting(&shared->has_gradient, bytes);
        for (int group = 0; group < GROUPS && bytes; group++) {
            tma_load(&shared->gradient[chunk][group], &job.gradient, strip_place(chunk, group),
                     &shared->has_gradient, EVICT_FIRST);
        }
    }

    /* Every block needs a piece of a weight at the same moment, so all would wait for its way from
     * HBM. Between them they ask for the whole of it, and again before L2 has let it go. */
    __device__ void prefetch_weight(const Bytes &weight) const
    {
        int64_t at = (int64_t)(blockIdx.x * WARP_LANES + threadIdx.x % WARP_LANES) * SECTOR_BYTES;
#pragma unroll 1
        for (; prefetches && at < weight.count; at += gridDim.x * WARP_LANES * SECTOR_BYTES) {
            prefetch_to_l2(weight.data + at);
        }
    }

    /* The wide layer's input is worked out from these, and meanwhile nothing else runs. */
    __device__ void prefetch_notes(const BackNorm &norm) const
    {
        int row =
            (int)(blockIdx.x * STRIP_ROWS + threadIdx.x % WARP_LANES * STRIP_ROWS / WARP_LANES);
        if (prefetches && row < job.rows) {
            prefetch_to_l2(&norm.statistics[row]);
        }
        prefetch_weight({(const char *)norm.norm_weight, NORM_VECTOR_BYTES});
        prefetch_weight({(const char *)norm.norm_bias, NORM_VECTOR_BYTES});
        prefetch_weight(
            {(const char *)job.wide_bias, job.hidden_columns * (int64_t)sizeof(uint16_t)});
    }

    /* 128 columns of the strip. */
    __device__ void prefetch_columns(const Bytes &matrix, int first) const
    {
        const int row_lanes = LAP_DEPTH * 2 / SECTOR_BYTES;
        int lane = (int)threadIdx.x % WARP_LANES;
        int64_t row = (int64_t)blockIdx.x * STRIP_ROWS + lane / row_lanes;
        int64_t at = row * matrix.of_row + 2 * first + lane % row_lanes * SECTOR_BYTES;
#pragma unroll 1
        for (int i = 0; prefetches && i < STRIP_ROWS * row_lanes / WARP_LANES; i++) {
            if (at < matrix.count) {
                prefetch_to_l2(matrix.data + at);
            }
            at += WARP_LANES / row_lanes * matrix.of_row;
        }
    }

    /* G comes a chunk at a time during the last laps. All at once, it would hold up the product's
     * own operands. */
    __device__ void feed_norm(const BackNorm &norm, bool loads_gradient)
    {
        const int stages_of_slab = CHUNKS / LAP_CHUNKS;
        prefetch_weight({(const char *)norm.norm_weight, NORM_VECTOR_BYTES});
#pragma unroll 1
        for (int lap = 0; lap < norm.laps; lap++) {
            if (lap % 4 == 0) {
                prefetch_weight(norm.weight_bytes);
            }
            load_lap(&norm.weight, EVICT_AS_USUAL, [&](int stage, int panel) {
                return Place{first_column_of_lap(norm, lap) + stage / stages_of_slab * PANEL_ROWS,
                             (stage % stages_of_slab * 2 + panel) * PANEL_ROWS, 0};
            });
#pragma unroll 1
            for (int chunk = 0; chunk < CHUNKS && loads_gradient; chunk++) {
                if (lap == max(norm.laps - CHUNKS + chunk, 0)) {
                    load_gradient(chunk);
                }
            }
        }
        load_input(norm);
    }

    __device__ void feed_pair(bool loads_gradient)
    {
        const BackNorm &norm = job.norms[NORM_OF_WIDE];
        prefetch_notes(norm);
#pragma unroll 1
        for (int first = 0; first < CHUNKS * CHUNK_COLUMNS && !loads_gradient; first += LAP_DEPTH) {
            prefetch_columns(norm.input_bytes, first);
        }
        prefetch_weight(norm.weight_bytes);
        prefetch_weight(job.narrow_bytes);
        load_input(norm);
#pragma unroll 1
        for (int chunk = 0; chunk < CHUNKS && loads_gradient; chunk++) {
            load_gradient(chunk);
        }
#pragma unroll 1
        for (int lap = 0; lap < norm.laps; lap++) {
            load_lap(&norm.weight, EVICT_AS_USUAL, [&](int stage, int panel) {
                return Place{lap * LAP_DEPTH + panel * PANEL_ROWS, stage * PANEL_ROWS, 0};
            });
            load_weight_rows(&job.narrow_weight, lap);
            if (lap % 2 == 1) {
                prefetch_weight(norm.weight_bytes);
                prefetch_weight(job.narrow_bytes);
            }
        }
    }

    __device__ void run()
    {
#pragma unroll 1
        for (int which = job.first_norm; which < job.end_norm; which++) {
            if (which == NORM_OF_WIDE) {
                feed_pair(which == job.first_norm);
            }
            feed_norm(job.norms[which], which == NORM_OF_QKV);
        }
        prefetch_weight(job.projection_bytes);
#pragma unroll 1
        for (int lap = 0; lap < job.projection_laps; lap++) {
            load_weight_rows(&job.projection_weight, lap);
        }
    }
};
