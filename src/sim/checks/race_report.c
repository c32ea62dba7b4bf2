#include "checks/blame.h"
#include "checks/describe.h"
#include "checks/happens_before.h"
#include "checks/stamp.h"

static const char *race_cure(const Access *access, Stamp both, bool same_block)
{
    bool is_shared = access->region->kind == REGION_SHARED;
    if (both & STAMP_ATOMIC) {
        return "while threads update a value atomically, every access to it must be atomic. Set it "
               "before, and read it after, a barrier or (in global memory) the launch";
    }
    if (is_shared && !same_block) {
        return "synchronise the cluster between the two: __syncthreads() orders only the threads "
               "of one block";
    }
    if (!same_block) {
        return "if the threads update one value, use an atomic such as atomicAdd. Otherwise write "
               "to another array, or use two launches: __syncthreads() orders only the threads of "
               "one block, and a flag or a count needs __threadfence() between the data and itself";
    }
    /* A small test has one block, where a barrier would silence a race that a large one has. */
    if (!is_shared) {
        return "if the threads update one value, use an atomic such as atomicAdd. If they update "
               "an array in place, write to another. A barrier is enough only for cells that no "
               "other block will ever use";
    }
    if (HAS(access->request->instruction, volatile)) {
        return "volatile orders nothing between threads: put __syncwarp() between the two if they "
               "are in one warp, and otherwise __syncthreads()";
    }
    return "put __syncthreads() between the two (a shuffle is no barrier, and __syncwarp() is one "
           "only for its own warp), or if the threads update one value, use an atomic such as "
           "atomicAdd";
}

/* The finding stands at the read, where there is one, whichever access the simulator ran first. */
void report_race(const Access *access, uint32_t lane, Stamp earlier, Stamp later)
{
    const Launch *launch = access->request->warp->launch;
    bool earlier_is_read = !(earlier & STAMP_WRITE);
    Stamp first = earlier_is_read ? earlier : later;
    Stamp second = earlier_is_read ? later : earlier;
    uint64_t first_block = block_running_at(stamp_time(first));
    uint64_t second_block = block_running_at(stamp_time(second));
    bool same_block = first_block == second_block;

    int64_t offset = (int64_t)(access->start + access->offsets[lane]);
    Finding *finding = finding_begin(
        FINDING_RACE, stamp_source(first), "%s %s %s, which %s %s with no %s between",
        describe_thread(launch, first_block, stamp_thread(first)).text,
        access_verb(stamp_kind(first)),
        describe_element(access->region, offset, request_element_bytes(access->request),
                         stamp_source(first))
            .text,
        describe_thread(launch, second_block, stamp_thread(second)).text,
        earlier_is_read ? "writes" : "wrote", same_block ? "barrier" : "synchronisation");
    finding_note(finding, stamp_source(second), "written here");
    note_history(finding, access->region);
    const char *cure = race_cure(access, first | second, same_block);
    /* A line whose index overruns a tile's rows races with itself before it leaves the tile. */
    if (access->region->kind == REGION_SHARED && stamp_source(first) == stamp_source(second)) {
        finding_hold(finding, stamp_source(first), cure);
    } else {
        finding_end(finding, cure);
    }
    blame_line(stamp_source(first));
}

void report_stream_order(const char *actor, SourceId where, AccessKind kind, const Region *region,
                         uint64_t offset, Stamp earlier)
{
    const PendingWork *other = order_find_unordered(stamp_time(earlier));
    const PendingWork *own = work_current();
    Finding *finding =
        finding_begin(FINDING_STREAM_ORDER, where, "%s %s %s, which %s may still be %s", actor,
                      access_verb(kind), describe_element(region, (int64_t)offset, 1, where).text,
                      other->what, earlier & STAMP_WRITE ? "writing" : "reading");
    if (!finding) {
        return;
    }
    if (stamp_source(earlier)) {
        finding_note(finding, stamp_source(earlier), "the other access");
    }
    finding_note(finding, host_trace_source(&other->trace), "that work was started here");
    if (own && host_trace_source(&own->trace) != where) {
        finding_note(finding, host_trace_source(&own->trace), "this work was started here");
    }
    finding_end(finding, own ? "put both in one stream, or order them with cudaEventRecord and "
                               "cudaStreamWaitEvent"
                             : "a launch or an asynchronous copy returns at once: call "
                               "cudaStreamSynchronize or cudaDeviceSynchronize first");
    blame_line(where);
}
