/* Finds two accesses to the same byte, one of them a write, that nothing puts in order.
 * This is the observer, which turns each event into stamps on the words that it touches. */
#include "checks/async_order.h"
#include "checks/checks.h"
#include "checks/describe.h"
#include "checks/race_words.h"

static Time launch_floor;
static LIST(Region *) host_regions_used;

/* Volatile accesses count as atomic in global memory, where libraries build flags on them. */
static bool is_atomic(const Access *access)
{
    const Instruction *instruction = access->request->instruction;
    return access->request->kind == ACCESS_ATOMIC || HAS(instruction, relaxed) ||
           HAS(instruction, acquire) || HAS(instruction, release) ||
           (HAS(instruction, volatile) && access->region->kind != REGION_SHARED);
}

static void note_host_use(const Access *access, Shadow *shadow)
{
    if (!shadow->used[0].end && !shadow->used[1].end) {
        LIST_PUSH(host_regions_used, access->region);
    }
    Span *span = &shadow->used[access->request->kind != ACCESS_READ];
    FOR_ALL_LANES (lane) {
        uint64_t offset = access->start + access->offsets[lane];
        span->start = span->end ? smaller(span->start, offset) : offset;
        span->end = larger(span->end, offset + access->request->size);
    }
}

INLINE Visit plan_visit(const Access *access, Shadow *shadow)
{
    const Block *block = access->request->warp->block;
    const BlockClock *clock = block_clock(block);
    Visit visit = {access, shadow, launch_floor, clock->run_start, 0};
    if (access->region->kind == REGION_SHARED) {
        /* While no other block has used it, its own block's barrier settles everything. */
        if (!shadow->latest_remote ||
            shadow->latest_remote < cluster_clock(block->cluster)->start) {
            visit.floor = visit.own_start = clock->barrier;
            return visit;
        }
        visit.floor = cluster_clock(block->cluster)->start;
    }
    if (clock->barrier > clock->run_start) {
        visit.own_length = clock->barrier - clock->run_start;
    }
    return visit;
}

/* What only shared memory needs. False if the access leaves no stamps. */
static bool check_shared(const Access *access, Shadow *shadow)
{
    const Request *request = access->request;
    if (request->is_async) {
        check_copy_to_shared(access);
        return false;
    }
    if (access->region->owner != request->warp->block) {
        shadow->latest_remote = order_now;
        check_remote_use(request->warp, access->mask, access->region->owner,
                         request_source(request), true);
    }
    if (shadow->writing_copies) {
        check_against_copies(access);
    }
    if (request->is_by_wgmma) {
        check_proxy_fence(access);
    }
    return true;
}

static void on_access(const Access *access)
{
    const Request *request = access->request;
    RegionKind kind = access->region->kind;
    if (kind >= REGION_STACK || kind == REGION_CONSTANT || order_is_exhausted()) {
        return;
    }
    Shadow *shadow = shadow_of(access->region);
    if (kind == REGION_SHARED && !check_shared(access, shadow)) {
        return;
    }
    Visit visit = plan_visit(access, shadow);
    Stamp stamp = stamp_now(request_source(request));
    stamp |= (Stamp)request->warp->index * LANES << STAMP_THREAD_SHIFT;
    stamp |= request->kind == ACCESS_READ ? 0 : STAMP_WRITE;
    stamp |= is_atomic(access) ? STAMP_ATOMIC : 0;
    stamp |= HAS(request->instruction, cas) ? STAMP_SWAP : 0;
    /* First, since the lanes of this access can race with each other. */
    *(stamp & STAMP_WRITE ? &visit.shadow->latest_write : &visit.shadow->latest_read) = order_now;
    visit_lanes(visit, stamp);
    if (stamp & STAMP_ATOMIC) {
        clocks_atomic_access(access);
    }
    if (region_is_on_host(access->region)) {
        note_host_use(access, visit.shadow);
    }
}

/* In global memory a bulk copy counts as its thread's own accesses, made as it starts. */
static void visit_bulk_copy(const BulkCopy *bulk, Region *region, AccessKind kind)
{
    uint8_t buffer[LANES][MAX_ACCESS_BYTES];
    uint32_t lane = bulk->lane;
    Request request = {bulk->warp, bulk->instruction, kind, SPACE_GLOBAL, .buffer = buffer};
    Access access = {.request = &request, .region = region, .mask = lane_bits[lane]};
    Visit visit = plan_visit(&access, shadow_of(region));
    Stamp stamp = stamp_now(request_source(&request)) | (kind == ACCESS_READ ? 0 : STAMP_WRITE) |
                  (kind == ACCESS_ATOMIC ? STAMP_ATOMIC : 0) |
                  ((Stamp)bulk->warp->index * LANES + lane) << STAMP_THREAD_SHIFT;
    bool only_reads_so_far = visit.shadow->latest_write < visit.floor;
    *(stamp & STAMP_WRITE ? &visit.shadow->latest_write : &visit.shadow->latest_read) = order_now;
    for (const Piece *piece = bulk->pieces; piece < bulk->pieces + bulk->piece_count; piece++) {
        request.size = piece->source_bytes;
        if (!request.size) {
            continue;
        }
        access.start = kind == ACCESS_READ ? piece->from : piece->to;
        access.host = region->host + access.start;
        if (kind == ACCESS_WRITE) {
            memcpy(buffer[lane], bulk->from->host + piece->from, request.size);
        }
        for (uint32_t done = 0; done < request.size; done += 4) {
            Stamp bytes = ((1u << smaller(request.size - done, 4)) - 1) << STAMP_BYTES_SHIFT;
            visit_word(&visit, lane, (access.start + done) / 4, stamp | bytes, stamp & STAMP_WRITE,
                       only_reads_so_far);
        }
        if (region_is_on_host(region)) {
            note_host_use(&access, visit.shadow);
        }
    }
}

static void on_bulk_copy(const BulkCopy *bulk)
{
    if (order_is_exhausted()) {
        return;
    }
    check_bulk_copy_in_shared(bulk);
    if (bulk->to->kind != REGION_SHARED) {
        visit_bulk_copy(bulk, bulk->to, bulk->kind);
    } else if (bulk->from && bulk->from->kind != REGION_SHARED) {
        visit_bulk_copy(bulk, bulk->from, ACCESS_READ);
    }
}

static void on_launch_begin(Launch *launch)
{
    launch_floor = order_floor();
    Time launch_start = order_tick();
    /* A child grid follows its parent, which is part of the same work. */
    launch_floor = launch_floor == work_current()->start ? launch_start : launch_floor;
    race_verdicts_begin(launch_start);
    clocks_launch_begin(launch);
}

static void on_launch_end(Launch *launch)
{
    for (size_t i = 0; i < host_regions_used.count; i++) {
        Region *region = host_regions_used.items[i];
        Span *used = shadow_of(region)->used;
        host_guard_add(region, used[0].start, used[0].end, ACCESS_READ);
        host_guard_add(region, used[1].start, used[1].end, ACCESS_WRITE);
        used[0] = used[1] = (Span){0, 0};
    }
    host_regions_used.count = 0;
    clocks_launch_end(launch);
    finding_release_held();
}

static void on_block_pause(Block *block)
{
    (void)block;
    finding_release_held();
}

static void on_block_end(Block *block)
{
    order_block_end(block);
    on_block_pause(block);
}

const Observer race_observer = {
    .launch_begin = on_launch_begin,
    .launch_end = on_launch_end,
    .cluster_begin = order_cluster_begin,
    .cluster_destroy = order_cluster_destroy,
    .block_begin = clocks_block_begin,
    .block_resume = clocks_block_resume,
    .block_yield = on_block_pause,
    .block_end = on_block_end,
    .block_destroy = clocks_block_destroy,
    .access = on_access,
    .fence = clocks_fence,
    .collective = clocks_collective,
    .barrier_arrival = clocks_barrier_arrival,
    .barrier_release = clocks_barrier_release,
    .bulk_copy = on_bulk_copy,
    .commit_group = order_commit_group,
    .wait_group = order_wait_group,
    .proxy_fence = order_proxy_fence,
    .mbarrier = order_mbarrier,
    .cluster_arrival = order_cluster_arrival,
    .cluster_release = order_cluster_release,
    .cluster_departure = order_cluster_departure,
};
