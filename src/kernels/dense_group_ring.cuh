/* The ring through which a tile's operands pass, 64 examples at a time. */
#pragma once

#include "kernels/dense_group_tiles.cuh"
#include "kernels/stage_ring.cuh"

enum { STAGES = 4 };

template <int PANELS> struct Ring {
    struct {
        Panel grad_output[PANELS], input[input_panels(PANELS)], ones;
    } stages[STAGES];
    /* For dense_group_norm.cuh: each example's rate, and the parameters of two inputs at a time. */
    uint4 rates[STAGES][PANEL_ROWS / 8];
    float4 parameters[input_panels(PANELS) * PANEL_ROWS / 2];
    StageRing<STAGES> barriers;
};

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

/* wgmma reads only the first piece of each row of the ones, which the swizzle has moved. */
__device__ inline uint4 *piece_of_ones(Panel *ones, unsigned example)
{
    return &ones->pieces[example][example % 8];
}

template <Format FORMAT, int PANELS>
__device__ void set_up_ring(Ring<PANELS> *ring, unsigned producers)
{
    const unsigned two_ones = FORMAT == FORMAT_F16 ? 0x3c003c00 : 0x3f803f80;
    for (unsigned i = threadIdx.x; i < STAGES * PANEL_ROWS; i += blockDim.x) {
        *piece_of_ones(&ring->stages[i / PANEL_ROWS].ones, i % PANEL_ROWS) =
            make_uint4(two_ones, two_ones, two_ones, two_ones);
    }
    if (threadIdx.x == 0) {
        ring->barriers.set_up(producers, PANELS * WARPGROUP_WARPS);
    }
    fence_for_async_readers();
    __syncthreads();
}

template <int PANELS>
__device__ void fill_ring(Ring<PANELS> *ring, Tile tile, Stint stint, Eviction eviction)
{
    const unsigned bytes = (PANELS + input_panels(PANELS)) * PANEL_BYTES;
    for (int slab = 0; slab < stint.slabs; slab++) {
        auto *stage = &ring->stages[slab % STAGES];
        Mbarrier *filled = ring->barriers.claim(turn_after(slab, STAGES), bytes);
        int example = (stint.first_slab + slab) * PANEL_ROWS;
        for (int panel = 0; panel < PANELS; panel++) {
            tma_load(&stage->grad_output[panel], &tile.layer->grad_output,
                     Place{tile.output + panel * PANEL_ROWS, example, 0}, filled, eviction);
            if (panel < input_panels(PANELS)) {
                tma_load(&stage->input[panel], &tile.layer->input,
                         Place{tile.input + panel * PANEL_ROWS, example, 0}, filled, eviction);
            }
        }
    }
}

template <Format FORMAT, int PANELS, int COUNT>
__device__ void multiply_slabs(Ring<PANELS> *ring, int warpgroup, int slabs, float (&sums)[COUNT])
{
#pragma unroll 1
    for (int slab = 0; slab < slabs; slab++) {
        const auto *stage = &ring->stages[slab % STAGES];
        ring->barriers.wait_until_filled(turn_after(slab, STAGES));
        wgmma_fence();
#pragma unroll
        for (int step = 0; step < SLAB_STEPS; step++) {
            wgmma<FORMAT, false, false>(
                sums, step_descriptor<false>(&stage->grad_output[warpgroup], step),
                step_descriptor<false>(stage->input, step), slab > 0 || step > 0);
        }
        wgmma_commit();
        wgmma_wait<1>(); /* for the slab before, so that the tensor cores never run dry */
        if (slab > 0) {
            ring->barriers.release((slab - 1) % STAGES);
        }
    }
    wgmma_wait<0>();
    pin_registers(sums);
}

#endif
