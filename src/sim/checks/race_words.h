/* Stamps the words of an access, and picks out the earlier stamps that need a closer look. It is
 * the race check's inner loop, and so is inlined.
 *
 * Each word remembers three accesses: a write, a read, and one more that is unordered with those.
 * That can miss a race among many threads, but what it reports is real. */
#pragma once

#include "checks/stamp.h"

/* One warp's access, and which stamps are plainly before it. */
typedef struct Visit {
    const Access *access;
    Shadow *shadow;
    Time floor;                 /* everything before this */
    Time own_start, own_length; /* and this block's accesses up to its last barrier */
} Visit;

static inline bool is_settled(const Visit *visit, Stamp stamp)
{
    Time time = stamp_time(stamp);
    return (time < visit->floor) | (time - visit->own_start < visit->own_length);
}

static inline bool is_same_thread(const Visit *visit, Stamp earlier, Stamp mine)
{
    return (stamp_time(earlier) >= visit->own_start) & (((earlier ^ mine) & STAMP_THREAD) == 0);
}

static inline void check_against(const Visit *visit, uint32_t lane, Stamp earlier, Stamp mine)
{
    if (!is_settled(visit, earlier) && !is_same_thread(visit, earlier, mine)) {
        race_examine(visit->access, lane, earlier, mine);
    }
}

static inline void record_read(const Visit *visit, size_t word, Stamp mine, bool others_is_free)
{
    Shadow *shadow = visit->shadow;
    Stamp earlier = shadow->reads[word];
    if (is_settled(visit, earlier) || is_same_thread(visit, earlier, mine)) {
        shadow->reads[word] = mine;
    } else if (others_is_free) {
        shadow->others[word] = mine;
    }
}

static inline void visit_read(const Visit *visit, uint32_t lane, size_t word, Stamp mine)
{
    Stamp other = visit->shadow->others[word];
    bool other_is_write = other & STAMP_WRITE && !is_settled(visit, other);
    check_against(visit, lane, visit->shadow->writes[word], mine);
    if (other_is_write) {
        check_against(visit, lane, other, mine);
    }
    record_read(visit, word, mine, !other_is_write);
}

static inline void visit_write(const Visit *visit, uint32_t lane, size_t word, Stamp mine)
{
    Shadow *shadow = visit->shadow;
    Stamp displaced = shadow->writes[word];
    bool is_fresh = is_settled(visit, displaced);
    if (shadow->latest_read >= visit->floor) {
        check_against(visit, lane, shadow->reads[word], mine);
    }
    if (shadow->latest_read >= visit->floor || !is_fresh) {
        check_against(visit, lane, shadow->others[word], mine);
    }
    shadow->writes[word] = mine;
    if (is_fresh) {
        /* A barrier has settled it for this block alone, and other blocks' atomics are to come. */
        if (mine & ~displaced & STAMP_ATOMIC && stamp_time(displaced) >= visit->floor) {
            shadow->others[word] = displaced;
        }
        return;
    }
    check_against(visit, lane, displaced, mine);
    bool is_superseded = is_same_thread(visit, displaced, mine) &&
                         ((displaced ^ mine) & (STAMP_BYTES | STAMP_ATOMIC)) == 0;
    /* A plain write conflicts with more than an atomic one does, so it is the one to keep. */
    Stamp other = shadow->others[word];
    bool other_is_better =
        displaced & STAMP_ATOMIC && !(other & STAMP_ATOMIC) && stamp_time(other) >= visit->floor;
    if (!is_superseded && !other_is_better) {
        shadow->others[word] = displaced;
    }
}

INLINE void visit_word(const Visit *visit, uint32_t lane, size_t word, Stamp mine, bool writes,
                       bool only_reads_so_far)
{
    if (writes) {
        visit_write(visit, lane, word, mine);
    } else if (only_reads_so_far) {
        record_read(visit, word, mine, true);
    } else {
        visit_read(visit, lane, word, mine);
    }
}

static inline uint32_t count_settled(const Visit *visit, const Stamp *stamps)
{
    Time times[GROUP];
    for (int i = 0; i < GROUP; i++) {
        times[i] = stamp_time(stamps[i]);
    }
    uint32_t count = 0;
    for (int i = 0; i < GROUP; i++) {
        count += is_settled(visit, (Stamp)times[i] << 32);
    }
    return count;
}

/* Eight lanes on eight adjacent words, with nothing there that needs a closer look, are stamped
 * as a vector. False if they must go one by one. */
static inline bool stamp_run(const Visit *visit, size_t word, Stamp first)
{
    const Shadow *shadow = visit->shadow;
    bool any_writes = shadow->latest_write >= visit->floor;
    bool any_reads = shadow->latest_read >= visit->floor;
    if (any_writes && count_settled(visit, shadow->writes + word) < GROUP) {
        return false;
    }
    uint32_t settled_reads = any_reads ? count_settled(visit, shadow->reads + word) : GROUP;
    Stamp *stamps = first & STAMP_WRITE ? shadow->writes : shadow->reads;
    if (settled_reads < GROUP) {
        if (settled_reads || any_writes || first & STAMP_WRITE ||
            is_same_thread(visit, shadow->reads[word], first)) {
            return false;
        }
        stamps = shadow->others;
    }
    for (uint32_t i = 0; i < GROUP; i++) {
        stamps[word + i] = first + (i << STAMP_THREAD_SHIFT);
    }
    return true;
}

/* Of lanes in a row that read one address, two are as many as a word can remember. */
static inline uint32_t redundant_readers(const Access *access)
{
    uint32_t repeats = 0;
    for (int lane = 1; lane < LANES; lane++) {
        repeats |=
            -(uint32_t)(access->offsets[lane] == access->offsets[lane - 1]) & lane_bits[lane];
    }
    repeats &= access->mask << 1;
    return repeats & repeats << 1;
}

/* `stamp` is complete but for the lane and the bytes. */
static inline void visit_lanes(Visit visit, Stamp stamp)
{
    const Access *access = visit.access;
    uint32_t size = access->request->size;
    Stamp bytes = (size < 4 ? (1u << size) - 1 : 0xf) << STAMP_BYTES_SHIFT;
    bool only_reads_so_far = visit.shadow->latest_write < visit.floor;
    uint32_t lanes = access->mask;
    bool has_runs = access->pattern == PATTERN_ADJACENT && !(stamp & STAMP_ATOMIC);
    for (uint32_t first = 0; first < LANES && has_runs; first += GROUP) {
        size_t word = (access->start + access->offsets[first]) / 4;
        if (stamp_run(&visit, word, stamp | bytes | first << STAMP_THREAD_SHIFT)) {
            lanes &= ~(0xffu << first);
        }
    }
    if (lanes && only_reads_so_far && !(stamp & STAMP_WRITE)) {
        lanes &= ~redundant_readers(access);
    }
    FOR_LANES_IN (lane, lanes) {
        uint64_t offset = access->start + access->offsets[lane];
        Stamp mine = stamp | (bytes << offset % 4 & STAMP_BYTES) | lane << STAMP_THREAD_SHIFT;
        for (size_t word = offset / 4; word * 4 < offset + size; word++) {
            visit_word(&visit, lane, word, mine, stamp & STAMP_WRITE, only_reads_so_far);
        }
    }
}
