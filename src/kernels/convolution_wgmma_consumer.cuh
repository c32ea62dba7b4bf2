/* The warps of Hopper's convolution that multiply what the ring holds. A consumer is a warpgroup,
 * and has one panel of A and WIDTH panels of B. */
#pragma once

#include "kernels/convolution_wgmma_job.cuh"
#include "kernels/fragments.cuh"
#include "kernels/vectors.cuh"

enum { PANEL_SUMS = PANEL_SIDE * PANEL_SIDE / WARPGROUP_THREADS, SLAB_STEPS = PANEL_SIDE / 16 };

template <bool ALONG_K> __device__ uint64_t step_descriptor(const Panel *panel, int step)
{
    const int step_bytes = (ALONG_K ? sizeof panel->pieces[0] : sizeof *panel) / SLAB_STEPS;
    return matrix_descriptor(panel, sizeof *panel) + step * step_bytes / 16;
}

template <typename T, int WIDTH> struct Consumer {
    static constexpr Format FORMAT = FORMAT_OF<T>;

    const Job &job;
    Shared *shared;
    unsigned number, warp;     /* its warps are numbered from zero */
    unsigned a_panel, b_panel; /* within a tile */
    Turn turn;
    float sums[WIDTH * PANEL_SUMS];

    __device__ static unsigned lane()
    {
        return threadIdx.x % WARP_LANES;
    }

    /* A lane has two columns of every eight, in this row and the eighth after it. */
    __device__ int first_row(const Unit &unit) const
    {
        return (int)((unit.first_a + a_panel) * PANEL_SIDE + warp * 16 + lane() / 4);
    }

    __device__ void start_from_bias(const Unit &unit)
    {
        const T *bias = (const T *)job.c.data[BIAS];
        float of_row[2];
        for (int half = 0; half < 2; half++) {
            int filter = first_row(unit) + 8 * half;
            of_row[half] = bias && filter < job.c.filters ? (float)bias[filter] : 0;
        }
#pragma unroll
        for (int i = 0; i < WIDTH * PANEL_SUMS; i++) {
            sums[i] = of_row[i / 2 % 2];
        }
        pin_registers(sums);
    }

    template <bool A_ALONG_K, bool B_ALONG_K> __device__ void multiply(unsigned slabs)
    {
        unsigned previous_stage = 0;
#pragma unroll 1
        for (unsigned slab = 0; slab < slabs; slab++) {
            const Panel *stage = stage_at(job, shared, turn);
            shared->ring.wait_until_filled(turn);
            wgmma_fence();
#pragma unroll
            for (int step = 0; step < SLAB_STEPS; step++) {
                wgmma<FORMAT, A_ALONG_K, B_ALONG_K>(
                    sums, step_descriptor<A_ALONG_K>(&stage[a_panel], step),
                    step_descriptor<B_ALONG_K>(&stage[job.a_panels + b_panel], step), true);
            }
            wgmma_commit();
            wgmma_wait<1>(); /* for the slab before, so that the tensor cores never run dry */
            if (slab > 0) {
                shared->ring.release(previous_stage);
            }
            previous_stage = turn.stage;
            advance(&turn, job.stages);
        }
        wgmma_wait<0>();
        pin_registers(sums);
        if (slabs > 0) {
            shared->ring.release(previous_stage);
        }
    }

    /* Each pixel becomes a line of a panel, swizzled as TMA wants it. */
    __device__ void write_panels(Panel *outbox) const
    {
        unsigned line = lane() % 8 + lane() / 16 * 8;
        uint4 *first = &outbox->pieces[line][(2 * warp + lane() / 8 % 2) ^ line % 8];
#pragma unroll
        for (int column = 0; column < WIDTH * PANEL_SIDE; column += 16) {
            unsigned words[4];
            for (int i = 0; i < 4; i++) {
                words[i] = narrow_to_word<T>(&sums[column / 2 + 2 * i]);
            }
            store_transposed_matrices(first + column * 8, words);
        }
    }

    /* TMA takes the panels away while the next tile is multiplied. Each warp sends one. */
    __device__ void send_boxes(const Unit &unit) const
    {
        Panel *outbox = &shared->panels[PANELS - (number + 1) * WIDTH];
        wait_for_tma_stores<0>();
        sync_some(1 + number, WARPGROUP_THREADS); /* the last tile has left */
        write_panels(outbox);
        fence_for_async_readers();
        sync_some(1 + number, WARPGROUP_THREADS); /* each panel has all four warps' rows */
        if (warp < WIDTH && lane() == 0) {
            Pixel corner = corner_of(job, unit.first_b + b_panel + warp);
            Place4d place = {{(int)(unit.first_a + a_panel) * PANEL_SIDE,
                              corner.x * unit.across.write_scale + unit.across.write_start,
                              corner.y * unit.down.write_scale + unit.down.write_start,
                              corner.image}};
            tma_store_4d(&job.maps[job.c.result], place, &outbox[warp]);
        }
    }

    __device__ void store_part(const Unit &unit) const
    {
        const Convolution &c = job.c;
        int taps = c.down.taps * c.across.taps;
        int64_t filter_elements = (int64_t)taps * c.channels;
        int filter = first_row(unit);
        float *row = (float *)c.data[WEIGHT] +
                     ((int64_t)unit.layer * c.filters + filter) * filter_elements + lane() % 4 * 2;
#pragma unroll
        for (int panel = 0; panel < WIDTH; panel++) {
            unsigned column = unit.first_b + b_panel + panel;
            int tap = (int)(column / job.channel_panels);
            int channel = (int)(column % job.channel_panels) * PANEL_SIDE;
            int channels_left = tap < taps ? c.channels - channel : 0;
            float *start = row + (int64_t)tap * c.channels + channel;
#pragma unroll
            for (int pair = 0; pair < PANEL_SUMS / 2; pair++) {
                int down = pair % 2 * 8;
                int across = pair / 2 * 8;
                const float *values = &sums[panel * PANEL_SUMS + 2 * pair];
                if (across < channels_left && filter + down < c.filters) {
                    store_global_pair(start + down * filter_elements + across, values[0],
                                      values[1]);
                }
            }
        }
    }

    __device__ void run()
    {
        for (unsigned index = blockIdx.x; index < unit_count(job); index += gridDim.x) {
            Unit unit = unit_at(job, index);
            start_from_bias(unit);
            if (job.c.result == WEIGHT) {
                multiply<false, false>(unit.slabs);
                store_part(unit);
                continue;
            }
            if (job.c.result == OUTPUT) {
                multiply<true, true>(unit.slabs);
            } else {
                multiply<false, true>(unit.slabs);
            }
            send_boxes(unit);
        }
        wait_for_tma_stores<0>();
    }
};

template <typename T, int WIDTH>
__device__ void consume(const Job &job, Shared *shared, unsigned warp)
{
    unsigned number = warp / WARPGROUP_WARPS;
    bool shares_a = job.a_panels == 1;
    Consumer<T, WIDTH> consumer = {job,
                                   shared,
                                   number,
                                   warp % WARPGROUP_WARPS,
                                   shares_a ? 0 : number,
                                   shares_a ? number * WIDTH : 0};
    consumer.run();
}
