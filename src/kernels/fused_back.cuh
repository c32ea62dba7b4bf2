/* The way back from one attention to the one before it, in one kernel. Rows have nothing to do with
 * each other on that way, so a block takes a strip of 128 through all of it:
 *
 *     G += back through the queries, keys and values, and their norm      fused_back_norm.cuh
 *     dZ = (G W2^T) GELU'(Z), with Z worked out again                     fused_back_tiles.cuh
 *     G += back through the wide layer, and its norm                      fused_back_norm.cuh
 *     the gradient of attention's output = G Wp^T                         fused_back_tiles.cuh
 *
 * G is the gradient of the residual stream, and stays in shared memory. All else that a strip needs
 * comes in pieces of 128 by the width, and each is one lap of the ring: so the compiler knows which
 * stage is meant, and a single bit tells the laps apart. This file has what the parts share. */
#pragma once

#include "kernels/strip_words.cuh"

enum {
    LAP_DEPTH = 128, /* a lap's other side */
    LAP_CHUNKS = LAP_DEPTH / CHUNK_COLUMNS,
    LAP_PATCHES = LAP_DEPTH / PATCH_COLUMNS,
};

/* For prefetching, which TMA does too slowly: a matrix's bytes, and those of one row. */
typedef struct Bytes {
    const char *data;
    int64_t count, of_row;
} Bytes;

/* A dense layer and the norm before it. */
typedef struct BackNorm {
    CUtensorMap grad_output, weight; /* the dense layer's */
    CUtensorMap input, output, grad_input;
    Bytes weight_bytes, input_bytes;
    const uint32_t *norm_weight, *norm_bias; /* in pairs */
    const float2 *statistics;
    float *parts; /* of its weight's gradient from each warpgroup, and then of its bias's */
    int laps;
    bool rewrites_output;
} BackNorm;

enum { NORM_OF_QKV, NORM_OF_WIDE, BACK_NORMS };

typedef struct BackJob {
    BackNorm norms[BACK_NORMS];
    CUtensorMap gradient, narrow_weight, hidden, projection_weight, grad_attention;
    Bytes narrow_bytes, projection_bytes;
    const uint32_t *wide_bias; /* in pairs */
    int first_norm, end_norm;  /* either may be left out */
    int rows, hidden_columns, projection_laps;
    bool starts_from_zero; /* G does, and has no map */
} BackJob;

template <int CHUNKS> struct BackShared {
    Panel gradient[CHUNKS][GROUPS];
    Panel stages[CHUNKS][2];
    /* Each warp's own, for what it sends and what it fetches. */
    uint16_t boxes[STRIP_WARPS][LAP_CHUNKS][CHUNK_CELLS];
    StageRing<CHUNKS> ring;
    Mbarrier fetched[STRIP_WARPS][LAP_CHUNKS], has_gradient;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

template <int CHUNKS> struct BackWarp {
    static constexpr int WIDTH = CHUNKS * CHUNK_COLUMNS;
    const BackJob &job;
    BackShared<CHUNKS> *shared;
    int warp;
    unsigned laps, fetches; /* that are over. Each box is fetched to once a lap, if at all */

    __device__ int first_row() const
    {
        return (int)blockIdx.x * STRIP_ROWS + warp * CHUNK_ROWS;
    }

    __device__ int group() const
    {
        return warp / WARPGROUP_WARPS;
    }

    __device__ void sync_group() const
    {
        sync_some(1 + group(), WARPGROUP_THREADS);
    }

    /* The warp's rows of two panels that lie one above the other. */
    __device__ uint16_t *own_chunk(Panel *panels) const
    {
        return (uint16_t *)panels + warp * CHUNK_CELLS;
    }

    __device__ uint16_t *box(int chunk) const
    {
        return shared->boxes[warp][(unsigned)chunk % LAP_CHUNKS];
    }

    __device__ Panel *wait_for(int stage) const
    {
        shared->ring.wait_until_filled(Turn{(unsigned)stage, laps % 2});
        return shared->stages[stage];
    }

    __device__ void release(int stage) const
    {
        shared->ring.release(stage);
    }

    /* For one of a row of pairs of panels. The count of laps never reaches its top bit, but hides
     * that these are constants: the compiler would keep dozens of them in registers. */
    template <bool ALONG_K>
    __device__ uint64_t descriptor(const Panel *first, int stage, int step) const
    {
        return step_descriptor<ALONG_K>(first + (laps >> 31), step) + stage * 2 * PANEL_BYTES / 16;
    }

    /* `stage` may be CHUNKS, for the first of the next lap. */
    __device__ bool has_come(int stage) const
    {
        return mbarrier_test(&shared->ring.filled[stage % CHUNKS], (laps + stage / CHUNKS) % 2);
    }

    /* Starts the product of a stage, which `start_step(step)` does for 16 of its 64. */
    template <typename StartStep>
    __device__ void multiply(int stage, StartStep start_step, bool is_there = false) const
    {
        if (!is_there) {
            wait_for(stage);
        }
        wgmma_fence();
#pragma unroll
        for (int step = 0; step < SLAB_STEPS; step++) {
            start_step(step);
        }
        wgmma_commit();
    }

    /* Takes the patches of a lap's columns in order. */
    __device__ void box_patch(int patch, const PatchWords &words) const
    {
        if (patch == 0) {
            wait_for_sent_chunks<LAP_CHUNKS - 1>();
        } else if (patch == CHUNK_PATCHES) {
            wait_for_sent_chunks<0>();
        }
        store_matrices(place_in_patch(box(patch / CHUNK_PATCHES), patch % CHUNK_PATCHES), words);
    }

    /* The fence waits for the boxes' stores, so this should come a while after them. */
    __device__ void send_boxes(const CUtensorMap *map, int lap,
                               Eviction eviction = EVICT_AS_USUAL) const
    {
        fence_for_async_readers();
        __syncwarp();
        if (is_elected()) {
#pragma unroll
            for (int chunk = 0; chunk < LAP_CHUNKS; chunk++) {
                Place place = {lap * LAP_DEPTH + chunk * CHUNK_COLUMNS, first_row()};
                tma_store(map, place, box(chunk), eviction);
            }
        }
    }
};

#endif
