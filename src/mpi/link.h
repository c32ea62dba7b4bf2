/* libwarpwise-mpi: ranks that mpirun has started. MPI always carries the few bytes on which they
 * must agree, and one of two transports carries the gradients. */
#pragma once

#include "models/model.h"

#include <mpi.h>
#include <warpwise/ranks.h>

typedef struct Link {
    ww_ranks ranks; /* first, so that a pointer to it is also one to this */
    MPI_Comm world; /* a copy, which keeps our messages apart from the caller's */
    bool has_started_mpi;
    const struct Transport *transport; /* NULL until one is opened */
    void *state;                       /* the transport's */
} Link;

typedef struct Transport {
    /* All ranks open and close together. Close it whether or not opening succeeds. */
    ww_status (*open)(Link *link);
    void (*close)(Link *link);
    ww_status (*sum)(ww_ranks *ranks, float *values, int64_t count, ww_stream stream);
    /* Whether a sum has failed since it was queued. */
    ww_status (*check)(Link *link);
} Transport;

extern const Transport mpi_transport;
/* Its address is NULL in a build without NCCL. */
extern const Transport nccl_transport __attribute__((weak));

/* Turns MPI's error into a status, with a message that starts with `action`. */
ww_status check_mpi(const char *action, int error);
