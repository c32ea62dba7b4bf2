/* Runs one warp: its lanes split into paths at branches, and paths that meet merge again. */
#include "exec/observer.h"

/* A warp lets others run after this many turns of its loops, or 16 polls of one address. */
enum { PATIENCE = 1 << 16, POLL_COST = PATIENCE / 16 };

void warp_park(Warp *warp, uint32_t lanes, const Instruction *at, Frame *frame, PathState state)
{
    warp->active &= ~lanes;
    warp->stop_rank = 0;
    for (int i = 0; i < warp->path_count; i++) {
        Path *path = &warp->paths[i];
        if (path->next == at && path->frame == frame && path->state == state) {
            path->lanes |= lanes;
            return;
        }
    }
    warp->paths[warp->path_count++] = (Path){at, frame, lanes, state};
}

void warp_jump(Warp *warp, const Instruction *from, uint32_t lanes, const Instruction *target)
{
    /* Every loop jumps backwards somewhere, if not always to its head. */
    bool is_loop = target <= from;
    if (is_loop && --warp->patience < -PATIENCE) {
        warp->patience = 0;
        warp->block->has_yielded = true;
        warp_park(warp, lanes, target, warp->frame, PATH_YIELDED);
    } else if (lanes == warp->active) {
        warp->next = target;
    } else {
        warp_park(warp, lanes, target, warp->frame, PATH_READY);
    }
}

void warp_poll(Warp *warp, uint64_t address)
{
    size_t count = COUNT_OF(warp->polled);
    for (size_t i = 0; i < count; i++) {
        if (warp->polled[i] == address) {
            warp->patience -= warp->patience > -PATIENCE ? POLL_COST : 0;
            warp->block->has_polled = true;
            return;
        }
    }
    memmove(warp->polled + 1, warp->polled, (count - 1) * sizeof address);
    warp->polled[0] = address;
}

bool warp_fail(Warp *warp, Fault fault)
{
    Fault none = FAULT_NONE;
    warp->stop_rank = 0;
    return atomic_compare_exchange_strong(&warp->launch->fault, &none, fault);
}

SourceId frame_source(const Frame *frame, const Instruction *instruction)
{
    SourceId source = instruction->source;
    if (!frame->caller) {
        return source;
    }
    for (; !source_is_users(source) && frame->caller; frame = frame->caller) {
        source = frame->call->source;
    }
    return source_is_users(source) ? source : instruction->source;
}

bool warp_can_run(const Warp *warp)
{
    for (int i = 0; i < warp->path_count; i++) {
        if (warp->paths[i].state <= PATH_YIELDED) {
            return true;
        }
    }
    return false;
}

/* Calls finish before their callers go on, and within a call the lanes behind catch up. */
static bool runs_before(const Path *a, const Path *b)
{
    if (a->frame->depth != b->frame->depth) {
        return a->frame->depth > b->frame->depth;
    }
    return a->next->rank < b->next->rank;
}

static bool resume_path(Warp *warp)
{
    Path *best = NULL;
    for (Path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (path->state == PATH_READY && (!best || runs_before(path, best))) {
            best = path;
        }
    }
    if (!best) {
        return false;
    }
    warp->next = best->next;
    warp->frame = best->frame;
    warp->active = best->lanes;
    *best = warp->paths[--warp->path_count];

    warp->stop_rank = UINT32_MAX;
    for (Path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (path->state == PATH_READY && path->frame == warp->frame) {
            warp->stop_rank = (uint32_t)smaller(warp->stop_rank, path->next->rank);
        }
    }
    return true;
}

static void run_path(Warp *warp)
{
    do {
        const Instruction *instruction = warp->next++;
        warp->mask = warp->active;
        if (instruction->guarded) {
            warp->mask &= predicate_mask(warp->frame, &instruction->guard);
        }
        if (warp->watched | instruction->may_read_unset) {
            NOTIFY(warp->launch, instruction, warp, instruction);
        }
        if (warp->mask) {
            instruction->run(warp, instruction);
        }
    } while (warp->next->rank < warp->stop_rank);

    if (warp->active) {
        warp_park(warp, warp->active, warp->next, warp->frame, PATH_READY);
    }
}

static void wake_yielded_paths(Warp *warp)
{
    for (int i = warp->path_count - 1; i >= 0; i--) {
        Path path = warp->paths[i];
        if (path.state == PATH_YIELDED) {
            warp->paths[i] = warp->paths[--warp->path_count];
            warp_park(warp, path.lanes, path.next, path.frame, PATH_READY);
        }
    }
}

/* Returns when every lane has exited, yielded, or waits for another warp. */
void warp_run(Warp *warp)
{
    wake_yielded_paths(warp);
    while (!warp->launch->fault) {
        if (resume_path(warp)) {
            run_path(warp);
        } else if (!warp->live) {
            barrier_warp_exited(warp);
            return;
        } else if (!collectives_complete(warp)) {
            barrier_check_arrival(warp);
            return;
        }
    }
}
