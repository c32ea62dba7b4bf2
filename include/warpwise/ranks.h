/**
 * @file
 * Data parallelism: several processes, the ranks, train copies of one model as if they were one.
 *
 * ww_ranks_join() and ww_ranks_leave() are in libwarpwise-mpi, which is built where MPI is
 * installed. The rest is in libwarpwise-models, and needs no MPI.
 */
#pragma once

#include "core.h"

#ifdef __cplusplus
extern "C" {
#endif

/**
 * One rank's link to the others. ww_ranks_join() makes one. For another means of exchange, start
 * from zero and set the first four members.
 *
 * Every rank must make the same calls, in the same order. If an exchange fails, the status is
 * WW_CUDA_ERROR.
 */
typedef struct ww_ranks {
    int rank; /**< From 0 up to `count`. */
    int count;
    /**
     * Puts work in `stream` that replaces these floats, in device memory, by their sum over the
     * ranks. Every rank must get the same bits. Two sums must not run at once, nor a sum and a
     * `gather`. Unless the work can be captured in a graph, turn the setting `graph` off.
     */
    ww_status (*sum)(struct ww_ranks *ranks, float *values, int64_t count, ww_stream stream);
    /** Gives `all` each rank's `own` bytes, in the order of the ranks. Both are on the host. */
    ww_status (*gather)(struct ww_ranks *ranks, const void *own, size_t bytes, void *all);

    /** Layers' gradients wait to be summed until they come to this many floats. Zero means 2^20. */
    int64_t bucket_floats;
    /** For people: what carries the sums, and if that is not NCCL, why. */
    const char *description;
    /** This rank has failed where it could not tell the others, which may wait for it for ever.
     * End the process with a status other than zero: mpirun then ends them. */
    bool is_cut_off;
} ww_ranks;

/** What carries the sums. */
typedef enum ww_transport {
    WW_BEST_TRANSPORT, /**< NCCL where it can be used, and otherwise MPI. */
    WW_MPI,            /**< Through the host's memory. It always works. */
    WW_NCCL            /**< From card to card. It needs a real card for each rank. */
} ww_transport;

/**
 * Joins the processes that mpirun has started, and makes a card current: rank k of each machine
 * gets that machine's card k, counting round if there are fewer. Call it before making a model.
 *
 * It starts MPI, unless the caller has, with at least MPI_THREAD_SERIALIZED. The caller must then
 * make no call of MPI's while a sum may be running. Without mpirun there is one rank.
 */
WW_API ww_status ww_ranks_join(ww_transport transport, ww_ranks **ranks);

/** Undoes ww_ranks_join(), and ends MPI if that started it. NULL is allowed. */
WW_API void ww_ranks_leave(ww_ranks *ranks);

/**
 * Makes one rank's failure that of all. Each passes the status of what it has just done, such as
 * opening a file. Each gets the status and the message of the first rank that failed, if any did.
 *
 * @param ranks With NULL, or a rank that is cut off, this returns `status`.
 */
WW_API ww_status ww_ranks_agree(ww_ranks *ranks, ww_status status);

#ifdef __cplusplus
}
#endif
