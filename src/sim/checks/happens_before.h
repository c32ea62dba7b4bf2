/* Which accesses within one launch are ordered: by barriers, __syncwarp, mbarriers, fences and
 * atomics. */
#pragma once

#include "checks/knowledge.h"
#include "exec/observer.h"

/* The threads of a cluster are numbered by slots, block after block. */
static inline uint32_t block_slots(const Block *block)
{
    return (uint32_t)block->warp_count * LANES;
}

static inline uint32_t thread_slot(const Block *block, uint32_t thread)
{
    return block->rank * block_slots(block) + thread;
}

/* What a thread knows at some time about the threads of its own cluster. */
typedef struct View {
    uint64_t cluster; /* the index of its first block */
    uint32_t thread;  /* as a slot */
    uint32_t block_start, block_slots;
    Knowledge *known;
    Time own;         /* its own accesses before this */
    Time whole_block; /* those of every thread of its block before this */
    Time whole_warp;
    Time group; /* and those of the lanes that it last synchronised with */
    uint32_t group_lanes;
} View;

static inline bool view_covers(const View *view, uint32_t thread, Time time)
{
    bool in_block = thread - view->block_start < view->block_slots;
    if ((in_block && time < view->whole_block) || (thread == view->thread && time < view->own) ||
        time < known_time(view->known, thread)) {
        return true;
    }
    bool in_group = view->group_lanes >> thread % LANES & 1;
    return thread / LANES == view->thread / LANES &&
           (time < view->whole_warp || (in_group && time < view->group));
}

typedef struct BlockClock {
    Time run_start; /* accesses since then are this block's own */
    Time barrier;   /* of its last full barrier, or its start */
    Time arrivals[BARRIERS][MAX_WARPS];
    Knowledge *arrivals_know[BARRIERS];
} BlockClock;

static inline BlockClock *block_clock(const Block *block)
{
    return block->notes[NOTE_RACE];
}

/* happens_before.c. These are the race observer's events. */
void clocks_launch_begin(Launch *launch);
void clocks_launch_end(Launch *launch);
void clocks_block_begin(Block *block);
void clocks_block_resume(Block *block);
void clocks_block_destroy(Block *block);
void clocks_barrier_arrival(Warp *warp, const Barrier *barrier);
void clocks_barrier_release(Block *block, const Barrier *barrier);
void clocks_collective(const Collective *collective);

/* Adds all that some lanes know, and have done, to a vector clock; or the reverse. */
void clocks_publish(const Warp *warp, uint32_t lanes, Knowledge **into);
void clocks_learn(Warp *warp, uint32_t lanes, Knowledge *knowledge);
const Knowledge *clocks_known(const Warp *warp, uint32_t lane);

/* The block that was running at a time within this launch, or within a cluster's life. */
uint64_t block_running_at(Time time);
const Block *cluster_block_at(const Cluster *cluster, Time time);

/* Whether an access of this launch, by a thread at a time, must precede what a lane does now. */
bool happens_before(uint32_t thread, Time time, const Warp *warp, uint32_t lane);

/* fences.c */
void clocks_fence(Warp *warp, const Instruction *fence);

/* An atomic access passes knowledge on through the address that it touches. */
void clocks_atomic_access(const Access *access);

/* releases.c: the graph of fenced atomic writes, and of the atomic reads that saw them. Threads are
 * given by their slots. */
void releases_publish(const void *address, const View *view, bool reaches_other_blocks);
void releases_acquire(const void *address, uint64_t cluster, uint32_t thread);
bool releases_connect(uint64_t cluster, uint32_t thread, Time time, const View *observer);
void releases_clear(void);
