/* Whether two accesses that nothing plainly orders are a race, and one that is worth a finding. */
#include "checks/async_order.h"
#include "checks/blame.h"
#include "checks/checks.h"
#include "checks/describe.h"

static Time launch_start;
static uint8_t reported_sources[STAMP_SOURCES]; /* in this launch */
static bool any_is_reported;

void race_verdicts_begin(Time start)
{
    launch_start = start;
    if (any_is_reported) {
        memset(reported_sources, 0, sizeof reported_sources);
        any_is_reported = false;
    }
}

bool stores_same_value(const Access *access, uint32_t lane)
{
    uint8_t own[MAX_ACCESS_BYTES];
    uint8_t other[MAX_ACCESS_BYTES];
    size_t size = access->request->size;
    access_written_bytes(access, lane, own);
    memcpy(other, access->host + access->offsets[lane], size);
    FOR_LANES_IN (before, access->mask & (lane_bits[lane] - 1)) {
        if (access->offsets[before] == access->offsets[lane]) {
            access_written_bytes(access, before, other);
            break;
        }
    }
    return memcmp(own, other, size) == 0;
}

static bool is_in_library(Stamp stamp)
{
    Source source = source_get(stamp_source(stamp));
    return source.file && source.in_library;
}

static bool is_benign(const Access *access, uint32_t lane, Stamp earlier, Stamp mine)
{
    /* Thrust's algorithms that work in place race with themselves, in ways that they allow for. */
    if (stamp_time(earlier) >= launch_start && is_in_library(earlier) && is_in_library(mine)) {
        return true;
    }
    return access->request->kind == ACCESS_WRITE && earlier & STAMP_WRITE &&
           stores_same_value(access, lane);
}

bool race_is_new(SourceId one, SourceId other)
{
    SourceId sources[] = {one, other};
    bool is_new = !launch_is_blamed();
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        is_new &= !reported_sources[sources[i] % STAMP_SOURCES];
    }
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        reported_sources[sources[i] % STAMP_SOURCES] = any_is_reported = true;
        blame_line(sources[i]);
    }
    return is_new;
}

void race_examine(const Access *access, uint32_t lane, Stamp earlier, Stamp mine)
{
    const Warp *warp = access->request->warp;
    SourceId blamed = stamp_source(earlier & STAMP_WRITE ? mine : earlier);
    if (!can_conflict(earlier, mine) || reported_sources[blamed] || launch_is_blamed()) {
        return;
    }
    Time time = stamp_time(earlier);
    bool is_ordered = time < launch_start ? !order_find_unordered(time)
                                          : happens_before(stamp_thread(earlier), time, warp, lane);
    if (is_ordered || is_benign(access, lane, earlier, mine)) {
        return;
    }
    /* One missing barrier makes a race of each line with the next. */
    SourceId writer = stamp_source(earlier & STAMP_WRITE ? earlier : mine);
    if (reported_sources[writer]) {
        blame_line(blamed);
    } else if (time < launch_start) {
        report_stream_order(describe_lane(warp, lane).text, stamp_source(mine),
                            access->request->kind, access->region,
                            access->start + access->offsets[lane], earlier);
    } else {
        report_race(access, lane, earlier, mine);
    }
    reported_sources[blamed] = reported_sources[writer] = any_is_reported = true;
}
