/* How the four weights of fused_chain.cu stream past a strip.
 *
 * A weight is cut into bands, which span the model's width one way and 64 places the other. A flat
 * band has 64 of k, and adds to all of a row's sums. A tall band has 64 columns, and completes
 * them. Either comes as stages of two panels. The two blocks of a cluster need the same stages, so
 * each reads one panel from L2 and multicasts it: L2 could not feed every block by itself. */
#pragma once

#include "kernels/stage_ring.cuh"
#include "kernels/strip.cuh"

enum { CHAIN_BLOCKS = 2, CHAIN_STAGES = 8, STAGE_PANELS = CHAIN_BLOCKS };

/* In the order of their first use. The even ones come in flat bands. */
enum { PROJECTION, WIDE, NARROW, NEXT, CHAIN_LAYERS };

typedef struct ChainWeights {
    CUtensorMap maps[CHAIN_LAYERS];
    const char *data[CHAIN_LAYERS];
    int bands[CHAIN_LAYERS], cache_lines[CHAIN_LAYERS];
    unsigned stages; /* of all four */
} ChainWeights;

typedef struct WeightRing {
    Panel stages[CHAIN_STAGES][STAGE_PANELS];
    StageRing<CHAIN_STAGES> barriers;
} WeightRing;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* A warp's place in the stream, for a width of PANELS x 64.
 *
 * wgmma cannot use a thread's first 24 registers, and this kernel needs 224 more for it. That is
 * more than a third warpgroup would leave. So there is no producer: while its own products run,
 * warp w of the first warpgroup refills stage w of the band before. */
template <int PANELS> struct WeightStream {
    static constexpr int BAND_STAGES = PANELS / STAGE_PANELS;
    const ChainWeights &weights;
    WeightRing *ring;
    int warp;
    unsigned read; /* stages, so far */

    /* The wide and the narrow layer's bands alternate. */
    __device__ void find_band(int index, int *layer, int *band) const
    {
        int past_projection = index - PANELS;
        int past_narrow = past_projection - 2 * weights.bands[WIDE];
        bool is_next = past_narrow >= 0;
        *layer = index < PANELS ? PROJECTION : is_next ? NEXT : WIDE + (past_projection & 1);
        *band = index < PANELS ? index : is_next ? past_narrow : past_projection >> 1;
    }

    __device__ void load_stage(unsigned count) const
    {
        int layer;
        int band;
        find_band((int)(count / BAND_STAGES), &layer, &band);
        int rank = (int)(blockIdx.x % CHAIN_BLOCKS);
        int along = ((int)(count % BAND_STAGES) * STAGE_PANELS + rank) * PANEL_ROWS;
        int across = band * PANEL_ROWS;
        Place place = {layer & 1 ? across : along, layer & 1 ? along : across, 0};
        Turn turn = turn_after(count, CHAIN_STAGES);
        ring->barriers.wait_until_empty(turn);
        if (is_elected()) {
            Mbarrier *filled = ring->barriers.announce(turn, sizeof ring->stages[0]);
            tma_multicast(&ring->stages[turn.stage][rank], &weights.maps[layer], place, filled,
                          (1 << CHAIN_BLOCKS) - 1);
        }
    }

    __device__ void refill() const
    {
        unsigned count = read + CHAIN_STAGES - BAND_STAGES + warp;
        if (warp < BAND_STAGES && read > 0 && count < weights.stages) {
            load_stage(count);
        }
    }

    __device__ void start()
    {
        static_assert((int)CHAIN_STAGES == STRIP_WARPS, "each warp loads one");
        if ((unsigned)warp < weights.stages) {
            load_stage(warp);
        }
        if (warp >= WARPGROUP_WARPS) {
            pass_tensor_cores();
        }
    }

    __device__ void finish()
    {
        if (warp == 0) {
            ring->barriers.wait_until_all_empty(turn_after(read, CHAIN_STAGES), CHAIN_STAGES);
        }
        if (warp < WARPGROUP_WARPS) {
            take_tensor_cores();
        }
    }

    /* The warpgroups take the tensor cores by turns, a band at a time. Left alone they would keep
     * in step, and work out their GELUs at the same time. */
    __device__ void take_tensor_cores() const
    {
        sync_some(1 + warp / WARPGROUP_WARPS, STRIP_THREADS);
    }

    __device__ void pass_tensor_cores() const
    {
        asm volatile("bar.arrive %0, %1;"
                     :
                     : "r"(2 - warp / WARPGROUP_WARPS), "n"((int)STRIP_THREADS)
                     : "memory");
    }

    __device__ const Panel *stage(int part) const
    {
        return ring->stages[(read + part) % CHAIN_STAGES];
    }

    /* Takes the tensor cores, and calls start_products(part, panels) for each stage of a band. */
    template <typename Start> __device__ void start_band(Start start_products) const
    {
#pragma unroll
        for (int part = 0; part < BAND_STAGES; part++) {
            ring->barriers.wait_until_filled(turn_after(read + part, CHAIN_STAGES));
            wgmma_fence();
            if (part == 0) {
                take_tensor_cores();
            }
            start_products(part, stage(part));
            wgmma_commit();
        }
    }

    /* Waits for the band's products. A lane of its own gives each stage back to each block. */
    __device__ void end_band()
    {
        pass_tensor_cores();
        refill();
        unsigned lane = threadIdx.x % WARP_LANES;
        Mbarrier *emptied = &ring->barriers.emptied[(read + lane / CHAIN_BLOCKS) % CHAIN_STAGES];
        wgmma_wait<0>();
        __syncwarp();
        if (lane < BAND_STAGES * CHAIN_BLOCKS) {
            mbarrier_arrive_in_block(emptied, lane % CHAIN_BLOCKS);
        }
        read += BAND_STAGES;
    }

    /* Every block needs a band at the same moment, so all would wait for its way from HBM. Between
     * them they ask L2 for the whole weight beforehand. */
    __device__ void prefetch(int layer) const
    {
        int first = (int)(blockIdx.x * STRIP_THREADS + threadIdx.x);
#pragma unroll 1
        for (int line = first; line < weights.cache_lines[layer];
             line += (int)gridDim.x * STRIP_THREADS) {
            prefetch_to_l2(weights.data[layer] + (size_t)line * LINE_BYTES);
        }
    }
};

#endif
