#include "checks/happens_before.h"

#include "checks/warp_clock.h"

#include <stdlib.h>

typedef struct Run {
    Time start;
    uint32_t rank;
    uint64_t block, cluster;
} Run;

static LIST(Run) runs;

void clocks_launch_begin(Launch *launch)
{
    (void)launch;
    runs.count = 0;
}

void clocks_launch_end(Launch *launch)
{
    (void)launch;
    releases_clear();
}

void clocks_block_resume(Block *block)
{
    block_clock(block)->run_start = order_tick();
    LIST_PUSH(runs, (Run){order_now, block->rank, block->index, cluster_index(block)});
}

static void forget_knowledge(Block *block)
{
    for (int i = 0; i < block->warp_count; i++) {
        WarpClock *clock = warp_clock(&block->warps[i]);
        for (int lane = 0; lane < LANES && clock->has_learnt; lane++) {
            knowledge_assign(&clock->known[lane], NULL);
            knowledge_assign(&clock->fences[BLOCK_SCOPE][lane].known, NULL);
            knowledge_assign(&clock->fences[DEVICE_SCOPE][lane].known, NULL);
        }
        for (size_t id = 0; id < COUNT_OF(block_clock(block)->arrivals_know) && clock->has_learnt;
             id++) {
            knowledge_assign(&block_clock(block)->arrivals_know[id], NULL);
        }
        clock->has_learnt = false;
    }
}

void clocks_block_begin(Block *block)
{
    bool is_new = !block_clock(block);
    if (is_new) {
        block->notes[NOTE_RACE] = allocate(sizeof(BlockClock));
    }
    for (Warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        if (is_new) {
            warp->notes[NOTE_RACE] = allocate(sizeof(WarpClock));
        }
        /* Old times say nothing about this block, whose accesses all come later. */
        warp_clock(warp)->fenced[BLOCK_SCOPE] = warp_clock(warp)->fenced[DEVICE_SCOPE] = 0;
    }
    forget_knowledge(block);
    clocks_block_resume(block);
    block_clock(block)->barrier = order_now;
}

void clocks_block_destroy(Block *block)
{
    forget_knowledge(block);
    for (int i = 0; i < block->warp_count; i++) {
        free(warp_clock(&block->warps[i]));
    }
    free(block_clock(block));
}

static void join_times(Time *into, const Time *other)
{
    FOR_ALL_LANES (i) {
        into[i] = other[i] > into[i] ? other[i] : into[i];
    }
}

const Knowledge *clocks_known(const Warp *warp, uint32_t lane)
{
    return warp_clock(warp)->known[lane];
}

/* Takes from `*lanes` those that share the vector of the first of them. */
static uint32_t take_sharers(const WarpClock *clock, uint32_t *lanes)
{
    const Knowledge *first = clock->known[first_lane(*lanes)];
    uint32_t sharers = 0;
    FOR_ALL_LANES (lane) {
        sharers |= clock->known[lane] == first ? lane_bits[lane] : 0;
    }
    sharers &= *lanes;
    *lanes &= ~sharers;
    return sharers;
}

static void gather_knowledge(const WarpClock *clock, uint32_t lanes, Knowledge **into)
{
    while (lanes && clock->has_learnt) {
        knowledge_join(into, clock->known[first_lane(take_sharers(clock, &lanes))]);
    }
}

/* For knowledge that includes what the lanes had. */
static void hand_out(WarpClock *clock, uint32_t lanes, Knowledge *knowledge)
{
    FOR_LANES_IN (lane, knowledge ? lanes : 0) {
        knowledge_assign(&clock->known[lane], knowledge);
        clock->has_learnt = true;
    }
}

void clocks_learn(Warp *warp, uint32_t lanes, Knowledge *knowledge)
{
    WarpClock *clock = warp_clock(warp);
    while (lanes && knowledge) {
        uint32_t sharers = take_sharers(clock, &lanes);
        Knowledge *joint = NULL;
        knowledge_join(&joint, knowledge);
        knowledge_join(&joint, clock->known[first_lane(sharers)]);
        hand_out(clock, sharers, joint);
        knowledge_assign(&joint, NULL);
    }
}

void clocks_publish(const Warp *warp, uint32_t lanes, Knowledge **into)
{
    const Block *block = warp->block;
    const WarpClock *clock = warp_clock(warp);
    Time own_warp[LANES];
    FOR_ALL_LANES (lane) {
        own_warp[lane] = clock->whole_warp;
    }
    order_tick();
    FOR_LANES_IN (lane, lanes) {
        join_times(own_warp, clock->lanes[lane]);
        own_warp[lane] = order_now;
    }
    gather_knowledge(clock, lanes, into);
    for (uint32_t i = 0; i < (uint32_t)block->warp_count; i++) {
        knowledge_raise(into, thread_slot(block, i * LANES), LANES,
                        (Time)larger(clock->warps[i], block_clock(block)->barrier));
    }
    knowledge_raise_each(into, thread_slot(block, (uint32_t)warp->index * LANES), LANES, own_warp);
}

void clocks_barrier_arrival(Warp *warp, const Barrier *barrier)
{
    gather_knowledge(warp_clock(warp), ALL_LANES,
                     &block_clock(warp->block)->arrivals_know[barrier->id]);
    if (barrier->expected) {
        Time *joint = block_clock(warp->block)->arrivals[barrier->id];
        join_times(joint, warp_clock(warp)->warps);
        joint[warp->index] = order_tick();
    }
}

void clocks_barrier_release(Block *block, const Barrier *barrier)
{
    BlockClock *clock = block_clock(block);
    if (clock->arrivals_know[barrier->id]) {
        FOR_LANES_IN (index, barrier->waiting) {
            hand_out(warp_clock(&block->warps[index]), ALL_LANES,
                     clock->arrivals_know[barrier->id]);
        }
        knowledge_assign(&clock->arrivals_know[barrier->id], NULL);
    }
    if ((block->live_warps & ~barrier->waiting) == 0) {
        clock->barrier = order_tick();
        return;
    }
    FOR_LANES_IN (index, barrier->waiting) {
        join_times(warp_clock(&block->warps[index])->warps, clock->arrivals[barrier->id]);
    }
    memset(clock->arrivals[barrier->id], 0, sizeof clock->arrivals[0]);
}

static void sync_group(WarpClock *clock, uint32_t group)
{
    Time joint[LANES] = {0};
    FOR_LANES_IN (lane, group) {
        join_times(joint, clock->lanes[lane]);
        joint[lane] = order_now;
    }
    FOR_LANES_IN (lane, group) {
        memcpy(clock->lanes[lane], joint, sizeof joint);
        clock->group_times[lane] = order_now;
        clock->groups[lane] = group;
    }
}

/* Of the collectives only __syncwarp orders memory, and only it has no result. */
void clocks_collective(const Collective *all)
{
    if (all->instruction->result_count) {
        return;
    }
    WarpClock *clock = warp_clock(all->warp);
    order_tick();
    for (uint32_t left = all->lanes; left;) {
        uint32_t lane = (uint32_t)first_lane(left);
        uint32_t group = ((uint32_t)all->masks[lane] & all->lanes) | lane_bits[lane];
        if (group == all->warp->live) {
            clock->whole_warp = order_now;
        } else {
            sync_group(clock, group);
        }
        if (clock->has_learnt) {
            Knowledge *joint = NULL;
            gather_knowledge(clock, group, &joint);
            hand_out(clock, group, joint);
            knowledge_assign(&joint, NULL);
        }
        left &= ~group;
    }
}

static const Run *run_at(Time time)
{
    static size_t last_found;
    if (last_found + 1 < runs.count && runs.items[last_found].start <= time &&
        time < runs.items[last_found + 1].start) {
        return &runs.items[last_found];
    }
    size_t low = 0;
    size_t high = runs.count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (runs.items[middle].start <= time) {
            low = middle;
        } else {
            high = middle - 1;
        }
    }
    last_found = low;
    return &runs.items[low];
}

uint64_t block_running_at(Time time)
{
    return run_at(time)->block;
}

const Block *cluster_block_at(const Cluster *cluster, Time time)
{
    return cluster->blocks[run_at(time)->rank];
}

bool happens_before(uint32_t thread, Time time, const Warp *warp, uint32_t lane)
{
    const Block *block = warp->block;
    const WarpClock *clock = warp_clock(warp);
    const Run *run =
        time >= block_clock(block)->run_start ? &runs.items[runs.count - 1] : run_at(time);
    uint32_t slot = run->rank * block_slots(block) + thread;
    bool same_cluster = run->cluster == cluster_index(block);
    if (same_cluster && time < known_time(clock->known[lane], slot)) {
        return true;
    }
    if (run->block == block->index) {
        bool same_warp = thread / LANES == (uint32_t)warp->index;
        if (time < clock->warps[thread / LANES] ||
            (same_warp && time < clock->lanes[lane][thread % LANES])) {
            return true;
        }
    }
    View view = view_now(warp, lane);
    view.own = UINT32_MAX;
    return (same_cluster && view_covers(&view, slot, time)) ||
           releases_connect(run->cluster, slot, time, &view);
}
