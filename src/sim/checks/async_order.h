/* The race check's part for mbarriers, clusters and asynchronous copies. */
#pragma once

#include "checks/happens_before.h"
#include "checks/stamp.h"

/* A copy that may still be running, by one thread. One record serves the cp.async copies of a line
 * within a group. It is complete for whoever follows either of its two ends. */
typedef struct Copy {
    const Block *block; /* of its thread */
    uint32_t thread;
    SourceId source;
    bool is_bulk, reduces;
    const Block *reads, *writes; /* whose shared memory, if any */

    uint32_t group;
    uint32_t earlier; /* the thread's previous copy that no wait has covered, or zero */
    Time awaited;     /* when its thread waited for its group, or zero */

    uint32_t mbarrier_slot;
    Time signalled; /* when it told that mbarrier, or zero */
} Copy;

typedef struct ThreadQueue {
    uint32_t latest_copy, groups;
} ThreadQueue;

typedef struct MbarrierClock {
    Knowledge *arrived, *ended; /* what the arrivals knew: so far, and when a phase last ended */
    uint32_t initialiser;
    Time initialised;
} MbarrierClock;

/* A thread's latest use of another block's shared memory. */
typedef struct RemoteUse {
    Time time;
    SourceId source;
} RemoteUse;

typedef struct ClusterClock {
    Time start;
    Knowledge *arrived, *released;                   /* at its barrier */
    Knowledge *fenced;                               /* what came before some fence.proxy.async */
    LIST(MbarrierClock) mbarriers;                   /* by slot, after the threads */
    LIST(RemoteUse) remote_uses[MAX_CLUSTER_BLOCKS]; /* of each block's memory, by slot */

    LIST(Copy) copies; /* numbered on from those of the clusters that had this storage before */
    uint32_t earlier_copies;
    LIST(ThreadQueue) queues; /* by slot and then CopyQueue */
    bool has_bulk_copies;
} ClusterClock;

static inline ClusterClock *cluster_clock(const Cluster *cluster)
{
    return cluster->notes[NOTE_RACE];
}

/* cluster_order.c. Most are the race observer's events. */
void order_cluster_begin(Cluster *cluster);
void order_cluster_destroy(Cluster *cluster);
void order_cluster_arrival(Warp *warp);
void order_cluster_release(Cluster *cluster);
void order_cluster_departure(Warp *warp);
void order_mbarrier(const MbarrierUse *use);
void order_proxy_fence(Warp *warp);
void order_block_end(Block *block);
uint32_t mbarrier_slot(const Block *owner, const Mbarrier *mbarrier);

/* Checks that another block is sure to be running. With `is_noted`, that block must later learn of
 * the use before it exits. */
void check_remote_use(const Warp *warp, uint32_t lanes, const Block *owner, SourceId where,
                      bool is_noted);

/* copy_order.c: the records of copies. */
uint32_t copy_begin(const Warp *warp, uint32_t lane, Copy copy);
void order_commit_group(Warp *warp, CopyQueue queue);
void order_wait_group(Warp *warp, CopyQueue queue, uint32_t groups_left);
void copies_signal(const Warp *warp, uint32_t lanes, uint32_t slot);
bool copy_is_complete(const Copy *copy, const Warp *warp, uint32_t lane);

/* NULL for zero, and for a copy of an earlier cluster. */
static inline Copy *copy_numbered(const ClusterClock *clock, uint32_t number)
{
    return number > clock->earlier_copies ? &clock->copies.items[number - clock->earlier_copies - 1]
                                          : NULL;
}

/* race_copies.c: shared memory that copies use. */
void check_against_copies(const Access *access);
void check_copy_to_shared(const Access *access); /* by cp.async */
void check_bulk_copy_in_shared(const BulkCopy *bulk);
void check_proxy_fence(const Access *access); /* of wgmma's read */

/* A use of a shared word, by a thread or by a copy that it starts. */
typedef struct WordUse {
    const Warp *warp;
    uint32_t lane;
    SourceId source;
    AccessKind kind;
    const char *agent; /* "a bulk copy" and the like, or NULL for the thread itself */
    Region *region;
    uint64_t offset;
    uint32_t element_bytes;
} WordUse;

/* race_async_report.c */
void report_unfinished_copy(const WordUse *use, const Copy *copy, bool copy_writes);
void report_early_copy(const WordUse *use, Stamp earlier, bool is_refill);
void report_missing_proxy_fence(const WordUse *use, SourceId writer);
void report_early_mbarrier(const MbarrierUse *use, uint32_t lane);
void report_absent_block(const Warp *warp, uint32_t thread, const Block *owner, SourceId where,
                         bool may_have_exited);
void report_abandoned_copy(const Copy *copy, const Block *exiting);

/* race_verdicts.c: whether a race between two lines is yet to be reported in this launch. From then
 * on it is not, and neither is any other race of those lines. */
bool race_is_new(SourceId one, SourceId other);
