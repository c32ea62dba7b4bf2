/* The threads of Hopper's convolution that have TMA fill the ring. There are four, each in a warp
 * of its own, and each looks after one panel of B and perhaps one of A. */
#pragma once

#include "kernels/convolution_wgmma_job.cuh"

typedef struct Producer {
    const Job &job;
    Shared *shared;
    unsigned panel;
    Turn turn;
} Producer;

__device__ inline void load_slab(Producer &producer, Tensor a, Place4d a_place, Tensor b,
                                 Place4d b_place)
{
    const Job &job = producer.job;
    Panel *stage = stage_at(job, producer.shared, producer.turn);
    bool has_a = producer.panel < job.a_panels;
    bool has_b = producer.panel < job.b_panels;
    Mbarrier *filled = producer.shared->ring.claim(producer.turn, (has_a + has_b) * sizeof(Panel));
    if (has_b) {
        tma_load_4d(&stage[job.a_panels + producer.panel], &job.maps[b], b_place, filled);
    }
    if (has_a) {
        tma_load_4d(&stage[producer.panel], &job.maps[a], a_place, filled);
    }
    advance(&producer.turn, job.stages);
}

__device__ inline Place4d read_place(const Unit &unit, Pixel corner, int i, int j, int channel)
{
    return {{channel,
             corner.x * unit.across.read_scale + unit.across.read_start + j * unit.across.read_step,
             corner.y * unit.down.read_scale + unit.down.read_start + i * unit.down.read_step,
             corner.image}};
}

/* For OUTPUT and IMAGE, the box stays and the taps change. */
__device__ inline void sweep_taps(Producer &producer, const Unit &unit)
{
    const Job &job = producer.job;
    bool is_forward = job.c.result == OUTPUT;
    int depth = is_forward ? job.c.channels : job.c.filters;
    int row = (int)(unit.first_a + producer.panel) * PANEL_SIDE;
    Pixel corner = corner_of(job, unit.first_b + producer.panel);
#pragma unroll 1
    for (int i = 0; i < unit.down.taps; i++) {
#pragma unroll 1
        for (int j = 0; j < unit.across.taps; j++) {
#pragma unroll 1
            for (int k = 0; k < depth; k += PANEL_SIDE) {
                Place4d tap = {
                    {is_forward ? k : row, unit.across.first_tap + j * unit.across.tap_step,
                     unit.down.first_tap + i * unit.down.tap_step, is_forward ? row : k}};
                load_slab(producer, WEIGHT, tap, is_forward ? IMAGE : OUTPUT,
                          read_place(unit, corner, i, j, k));
            }
        }
    }
}

__device__ inline void move_to_next_box(const Job &job, Pixel *corner)
{
    corner->x += (int)job.box.width;
    if (corner->x >= job.c.across.outputs) {
        corner->x = 0;
        corner->y += (int)job.box.height;
    }
    if (corner->y >= job.c.down.outputs) {
        corner->y = 0;
        corner->image += (int)job.box.images;
    }
}

/* For WEIGHT, the tap stays and the boxes change. Beyond the last tap, it loads what is not there.
 */
__device__ inline void sweep_boxes(Producer &producer, const Unit &unit)
{
    const Job &job = producer.job;
    int filter = (int)(unit.first_a + producer.panel) * PANEL_SIDE;
    unsigned column = unit.first_b + producer.panel;
    int tap = (int)(column / job.channel_panels);
    int i = tap / unit.across.taps;
    int j = tap % unit.across.taps;
    unsigned channel_panel = i < unit.down.taps ? column % job.channel_panels : job.channel_panels;
    Pixel corner = corner_of(job, unit.first_box);
#pragma unroll 1
    for (unsigned slab = 0; slab < unit.slabs; slab++) {
        load_slab(producer, OUTPUT, {{filter, corner.x, corner.y, corner.image}}, IMAGE,
                  read_place(unit, corner, i, j, (int)channel_panel * PANEL_SIDE));
        move_to_next_box(job, &corner);
    }
}

__device__ inline void produce(const Job &job, Shared *shared, unsigned warp)
{
    Producer producer = {job, shared, warp};
    for (unsigned index = blockIdx.x; index < unit_count(job); index += gridDim.x) {
        Unit unit = unit_at(job, index);
        if (job.c.result == WEIGHT) {
            sweep_boxes(producer, unit);
        } else {
            sweep_taps(producer, unit);
        }
    }
}
