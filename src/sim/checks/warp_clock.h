/* What the lanes of a warp know of the other threads' progress. */
#pragma once

#include "checks/happens_before.h"

enum { BLOCK_SCOPE, DEVICE_SCOPE };

typedef struct WarpClock {
    Time whole_warp; /* its last __syncwarp of all lanes */

    Time warps[MAX_WARPS];    /* through barriers for part of the block */
    Time lanes[LANES][LANES]; /* [who knows][about whom], through __syncwarp for part of the warp */
    Time group_times[LANES];
    uint32_t groups[LANES];

    uint32_t fenced[2]; /* by scope: the lanes that have passed a fence, and their view there */
    View fences[2][LANES];

    bool has_learnt; /* or all of `known` are NULL */
    Knowledge *known[LANES];
} WarpClock;

static inline WarpClock *warp_clock(const Warp *warp)
{
    return warp->notes[NOTE_RACE];
}

static inline uint64_t cluster_index(const Block *block)
{
    return block->cluster->blocks[0]->index;
}

static inline View view_now(const Warp *warp, uint32_t lane)
{
    const WarpClock *clock = warp_clock(warp);
    return (View){.cluster = cluster_index(warp->block),
                  .thread = thread_slot(warp->block, (uint32_t)warp->index * LANES + lane),
                  .block_start = thread_slot(warp->block, 0),
                  .block_slots = block_slots(warp->block),
                  .known = clock->known[lane],
                  .own = order_now,
                  .whole_block = block_clock(warp->block)->barrier,
                  .whole_warp = (Time)larger(clock->whole_warp, clock->warps[warp->index]),
                  .group = clock->group_times[lane],
                  .group_lanes = clock->groups[lane]};
}
