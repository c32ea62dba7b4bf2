/* What fences and atomic accesses add to the graph of releases.c. */
#include "checks/warp_clock.h"

void clocks_fence(Warp *warp, const Instruction *fence)
{
    WarpClock *clock = warp_clock(warp);
    int widest = HAS(fence, cta) ? BLOCK_SCOPE : DEVICE_SCOPE;
    order_tick();
    for (int scope = BLOCK_SCOPE; scope <= widest; scope++) {
        clock->fenced[scope] |= warp->mask;
        FOR_LANES_IN (lane, warp->mask) {
            knowledge_assign(&clock->fences[scope][lane].known, clock->known[lane]);
            clock->fences[scope][lane] = view_now(warp, lane);
        }
    }
}

static void publish_fences(const WarpClock *clock, const void *address, uint32_t lane)
{
    const View *near = &clock->fences[BLOCK_SCOPE][lane];
    const View *far = &clock->fences[DEVICE_SCOPE][lane];
    bool has_far = clock->fenced[DEVICE_SCOPE] & lane_bits[lane];
    if (has_far) {
        releases_publish(address, far, true);
    }
    if (clock->fenced[BLOCK_SCOPE] & lane_bits[lane] && (!has_far || near->own != far->own)) {
        releases_publish(address, near, false);
    }
}

/* A writer needs a fence or a release. A reader is taken to acquire even without one: NVIDIA's own
 * samples leave that fence out, and the card does not run loads ahead of a branch. */
void clocks_atomic_access(const Access *access)
{
    const Request *request = access->request;
    const Instruction *instruction = request->instruction;
    const Warp *warp = request->warp;
    bool releases = HAS(instruction, release) || HAS(instruction, acq_rel);
    FOR_LANES_IN (lane, access->mask) {
        const void *address = access->host + access->offsets[lane];
        if (instruction->result_count) {
            releases_acquire(address, cluster_index(warp->block),
                             thread_slot(warp->block, (uint32_t)warp->index * LANES + lane));
        }
        if (request->kind != ACCESS_READ && releases) {
            order_tick();
            View view = view_now(warp, lane);
            releases_publish(address, &view, !HAS(instruction, cta));
        } else if (request->kind != ACCESS_READ) {
            publish_fences(warp_clock(warp), address, lane);
        }
    }
}
