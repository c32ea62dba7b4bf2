/* What the warps of Hopper's convolution share: the job, its units, and shared memory.
 *
 * Everything moves in panels of 64 x 64 elements. A panel of an image is 64 channels of a box of 64
 * pixels, which may span several images so that little is wasted at the edges. Moving a box by a
 * tap gives that tap's pixels, and TMA fills what then lies outside the image with zeros.
 *
 *     result   rows, from A        columns, from B          k
 *     OUTPUT   filters             boxes                    taps and channels
 *     IMAGE    channels            boxes                    taps and filters
 *     WEIGHT   filters             taps and channels        boxes
 *
 * The pixels are columns because wgmma is fastest with many of those, and filters are often few. */
#pragma once

#include "kernels/convolution_engine.h"
#include "kernels/panel.cuh"
#include "kernels/ptx_wgmma.cuh"
#include "kernels/stage_ring.cuh"

/* The first warpgroup produces, and the others consume. */
enum {
    CONSUMERS = 2,
    THREADS = (1 + CONSUMERS) * WARPGROUP_THREADS,
    PANEL_SIDE = PANEL_ROWS, /* in 16 bits a panel is square */
    PANELS = 28,
    MAX_STAGES = 8,
};

/* A box's size, or how many boxes there are. */
typedef struct Box {
    unsigned width, height, images;
} Box;

/* A unit is a tile of one layer. For WEIGHT a layer is a part of the boxes. For IMAGE it is a
 * phase: the pixels that have the same remainders by the strides, and so are read by the same taps.
 */
typedef struct Job {
    CUtensorMap maps[OUTPUT + 1];
    Convolution c;
    Box box, boxes;
    unsigned channel_panels, filter_panels;
    unsigned a_panels, b_panels; /* in a tile. With one of A, the consumers share it and split B */
    unsigned tiles_down, tiles_across, layers;
    unsigned stages;
} Job;

/* The stages come first. The last panels hold a finished tile, unless that is of WEIGHT. */
typedef struct Shared {
    Panel panels[PANELS];
    StageRing<MAX_STAGES> ring;
} Shared;

__device__ inline Panel *stage_at(const Job &job, Shared *shared, Turn turn)
{
    return &shared->panels[turn.stage * (job.a_panels + job.b_panels)];
}

/* The taps of a unit along one axis. At the i-th of them, a box that is at p among the boxes'
 * pixels is read at p read_scale + read_start + i read_step, and at the end it is written at p
 * write_scale + write_start. */
typedef struct Sweep {
    int taps, first_tap, tap_step;
    int read_scale, read_start, read_step;
    int write_scale, write_start;
} Sweep;

__device__ inline Sweep forward_sweep(Side side)
{
    return {side.taps, 0, 1, side.stride, -side.padding, 1, 1, 0};
}

__device__ inline Sweep backward_sweep(Side side, unsigned phase)
{
    unsigned stride = side.stride;
    int first_tap = (int)((phase + side.padding) % stride);
    int taps = (int)((side.taps - first_tap + stride - 1) / stride);
    int first_output = (int)((phase + side.padding) / stride);
    return {taps, first_tap, side.stride, 1, first_output, -1, side.stride, (int)phase};
}

typedef struct Unit {
    unsigned first_a, first_b; /* panels */
    unsigned layer;
    unsigned slabs;
    Sweep down, across;
    unsigned first_box; /* of WEIGHT's part */
} Unit;

__host__ __device__ inline unsigned unit_count(const Job &job)
{
    return job.tiles_down * job.tiles_across * job.layers;
}

/* Units that run together read the same pixels, and so share them in L2. */
__device__ inline Unit unit_at(const Job &job, unsigned index)
{
    const Convolution &c = job.c;
    unsigned beyond_rows = index / job.tiles_down;
    Unit unit = {.first_a = index % job.tiles_down * job.a_panels,
                 .first_b = beyond_rows % job.tiles_across * job.b_panels,
                 .layer = beyond_rows / job.tiles_across,
                 .down = forward_sweep(c.down),
                 .across = forward_sweep(c.across)};
    if (c.result == OUTPUT) {
        unit.slabs = unit.down.taps * unit.across.taps * job.channel_panels;
    } else if (c.result == IMAGE) {
        unit.down = backward_sweep(c.down, unit.layer / c.across.stride);
        unit.across = backward_sweep(c.across, unit.layer % c.across.stride);
        unit.slabs = unit.down.taps * unit.across.taps * job.filter_panels;
    } else {
        unsigned boxes = job.boxes.width * job.boxes.height * job.boxes.images;
        unit.first_box = unit.layer * (boxes / job.layers) + min(unit.layer, boxes % job.layers);
        unit.slabs = boxes / job.layers + (unit.layer < boxes % job.layers);
    }
    return unit;
}

typedef struct Pixel {
    int x, y, image;
} Pixel;

/* A box beyond the last is beyond the last image, where TMA reads zeros and writes nothing. */
__device__ inline Pixel corner_of(const Job &job, unsigned box)
{
    unsigned row = box / job.boxes.width;
    return {(int)(box % job.boxes.width * job.box.width),
            (int)(row % job.boxes.height * job.box.height),
            (int)(row / job.boxes.height * job.box.images)};
}
