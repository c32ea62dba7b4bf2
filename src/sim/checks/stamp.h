/* The record of an access to one 4-byte word, as the race check keeps it. */
#pragma once

#include "checks/order.h"
#include "exec/memory.h"

/* From the top: time 32, source 15, compare-and-swap 1, thread 10, bytes 4, write 1, atomic 1.
 * The time also tells the block and the launch. */
typedef uint64_t Stamp;

enum {
    STAMP_ATOMIC = 1,
    STAMP_WRITE = 2,
    STAMP_BYTES_SHIFT = 2,
    STAMP_BYTES = 0xf << STAMP_BYTES_SHIFT,
    STAMP_THREAD_SHIFT = 6,
    STAMP_THREAD = 0x3ff << STAMP_THREAD_SHIFT,
    STAMP_SWAP = 1 << 16,
    STAMP_SOURCE_SHIFT = 17,
    STAMP_SOURCES = 1 << 15,
};

static inline Stamp stamp_now(SourceId source)
{
    return (Stamp)order_now << 32 | (Stamp)(source < STAMP_SOURCES ? source : 0)
                                        << STAMP_SOURCE_SHIFT;
}

static inline Time stamp_time(Stamp stamp)
{
    return (Time)(stamp >> 32);
}

static inline uint32_t stamp_thread(Stamp stamp)
{
    return (stamp & STAMP_THREAD) >> STAMP_THREAD_SHIFT;
}

static inline SourceId stamp_source(Stamp stamp)
{
    return (uint32_t)stamp >> STAMP_SOURCE_SHIFT;
}

static inline AccessKind stamp_kind(Stamp stamp)
{
    if (!(stamp & STAMP_WRITE)) {
        return ACCESS_READ;
    }
    return stamp & STAMP_ATOMIC ? ACCESS_ATOMIC : ACCESS_WRITE;
}

static inline bool can_conflict(Stamp a, Stamp b)
{
    /* A compare-and-swap loop starts with a plain read, whose value is only a guess. */
    bool is_guess = (a | b) & STAMP_SWAP && !(a & b & STAMP_WRITE);
    return a & b & STAMP_BYTES && (a | b) & STAMP_WRITE && !(a & b & STAMP_ATOMIC) && !is_guess;
}

typedef struct Span {
    uint64_t start, end;
} Span;

/* Three arrays and not one, so that those that a kernel does not need stay untouched. */
typedef struct Shadow {
    Stamp *writes, *reads, *others;
    size_t bytes;
    Time latest_write, latest_read;
    Time latest_remote; /* of shared memory: when another block last used it */
    uint32_t *writing_copies, *reading_copies; /* likewise, once an asynchronous copy has used it */
    Span used[2]; /* by this launch, for reading and for writing, of memory that the host shares */
} Shadow;

/* race_ranges.c */
Shadow *shadow_create(Region *region);

static inline Shadow *shadow_of(Region *region)
{
    return region->notes[NOTE_RACE] ? region->notes[NOTE_RACE] : shadow_create(region);
}

/* race_verdicts.c */
void race_verdicts_begin(Time launch_start);
void race_examine(const Access *access, uint32_t lane, Stamp earlier, Stamp mine);

/* Whether a lane's store leaves the bytes as they were, or as a lane before it does. */
bool stores_same_value(const Access *access, uint32_t lane);

/* race_report.c */
void report_race(const Access *access, uint32_t lane, Stamp earlier, Stamp later);

/* `actor` does `kind` to the byte at `offset`, which other work may still be using. */
void report_stream_order(const char *actor, SourceId where, AccessKind kind, const Region *region,
                         uint64_t offset, Stamp earlier);
