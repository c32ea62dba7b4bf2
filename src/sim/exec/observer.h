/* Checks and counters watch a launch through these events. None of them changes a result. */
#pragma once

#include "exec/async.h"
#include "exec/collective.h"
#include "exec/matrix.h"
#include "exec/memory.h"

/* Any member may be NULL. An event comes before its effect. */
typedef struct Observer {
    void (*launch_begin)(Launch *launch);
    void (*launch_end)(Launch *launch);

    void (*cluster_begin)(Cluster *cluster); /* before its blocks begin */
    void (*cluster_destroy)(Cluster *cluster);

    void (*block_begin)(Block *block);
    void (*block_resume)(Block *block); /* after other blocks have run */
    void (*block_yield)(Block *block);  /* it has looped for a while */
    void (*block_end)(Block *block);
    void (*block_destroy)(Block *block); /* its storage, which served many blocks in turn */

    /* Only for warps that are `watched`, and instructions that `may_read_unset`. The lanes are
     * warp->active and warp->mask. */
    void (*instruction)(Warp *warp, const Instruction *instruction);

    void (*request)(const Request *request);
    void (*access)(const Access *access);
    void (*fence)(Warp *warp, const Instruction *instruction);
    void (*collective)(const Collective *collective);
    void (*matrix)(const MatrixEvent *event);
    void (*barrier_arrival)(Warp *warp, const Barrier *barrier);
    void (*barrier_release)(Block *block, const Barrier *barrier);

    /* Asynchronous work. The simulator does it at once, but the program may not count on that. */
    void (*bulk_copy)(const BulkCopy *copy);
    void (*commit_group)(Warp *warp, CopyQueue queue);
    void (*wait_group)(Warp *warp, CopyQueue queue, uint32_t groups_left);
    void (*proxy_fence)(Warp *warp);
    void (*mbarrier)(const MbarrierUse *use);
    void (*cluster_arrival)(Warp *warp);
    void (*cluster_release)(Cluster *cluster);
    void (*cluster_departure)(Warp *warp);

    /* Why the launch failed. */
    void (*bad_access)(const Request *request, uint32_t lane);
    void (*bad_matrix)(const MatrixFault *fault);
    void (*stack_overflow)(Warp *warp, const Instruction *call);
    void (*deadlock)(Block *const *blocks, size_t count);
} Observer;

#define NOTIFY(launch, event, ...)                                                                 \
    for (const Observer *listener = (launch)->listeners; listener->event; listener++) {            \
        listener->event(__VA_ARGS__);                                                              \
    }
