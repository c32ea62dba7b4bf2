/* Barriers that only some threads reach, and warp primitives with a wrong mask. */
#include "checks/blame.h"
#include "checks/checks.h"
#include "checks/describe.h"

/* The compiler may copy one __syncthreads to several places, which then share its line. */
static bool is_same_barrier(const Path *a, const Path *b)
{
    return a->next == b->next || (a->next->source && a->next->source == b->next->source);
}

static void report_split_barrier(const Warp *warp, const Path *path, const Warp *other_warp,
                                 const Path *other)
{
    Text thread = describe_lane(warp, (uint32_t)first_lane(path->lanes));
    Text other_thread = describe_lane(other_warp, (uint32_t)first_lane(other->lanes));
    Finding *finding = finding_begin(FINDING_BARRIER, frame_source(path->frame, path->next),
                                     "%s waits at this barrier while %s waits at another",
                                     thread.text, other_thread.text);
    finding_note(finding, frame_source(other->frame, other->next), "the other barrier");
    finding_end(finding,
                "every thread that has not exited must reach the same __syncthreads: move "
                "it out of the branch, or give the loop one trip count for the whole block");
    blame_launch(true);
}

static void on_barrier_release(Block *block, const Barrier *barrier)
{
    if (barrier->expected || !barrier->waiting || launch_is_blamed()) {
        return; /* a barrier with a thread count is made to be reached from different places */
    }
    const Warp *first = &block->warps[first_lane(barrier->waiting)];
    FOR_LANES_IN (index, barrier->waiting) {
        const Warp *warp = &block->warps[index];
        for (const Path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
            if (HAS(path->next, aligned) && !is_same_barrier(first->paths, path)) {
                report_split_barrier(first, first->paths, warp, path);
                return;
            }
        }
    }
}

static void report_mask(const Collective *all, uint32_t lane, const char *problem)
{
    const Path *member = all->members;
    while (!(member->lanes & lane_bits[lane])) {
        member++;
    }
    Finding *finding = finding_begin(FINDING_WARP_SYNC, frame_source(member->frame, member->next),
                                     "%s, lane %u of its warp, passes the mask 0x%08x, %s",
                                     describe_lane(all->warp, lane).text, lane,
                                     (uint32_t)all->masks[lane], problem);
    finding_end(finding, "the lanes that call it must all pass one mask, which names exactly them: "
                         "compute it with __ballot_sync before the branch");
    blame_launch(true);
}

static void on_collective(const Collective *all)
{
    uint32_t checked = 0;
    FOR_LANES_IN (lane, launch_is_blamed() ? 0 : all->lanes) {
        uint32_t mask = (uint32_t)all->masks[lane];
        if (!(mask & lane_bits[lane])) {
            report_mask(all, lane, "which leaves that lane out");
            return;
        }
        FOR_LANES_IN (partner, mask == checked ? 0 : mask & all->lanes) {
            if (all->masks[partner] != mask) {
                report_mask(all, lane, text_format("but lane %u passes another", partner).text);
                return;
            }
        }
        checked = mask;
    }
}

const Observer sync_observer = {.barrier_release = on_barrier_release, .collective = on_collective};
