/* Sums from card to card, by NCCL. This file is built only where NCCL is installed. */
#include "mpi/link.h"

#include <nccl.h>

static ww_status check_nccl(const char *action, ncclResult_t result)
{
    if (result == ncclSuccess) {
        return WW_SUCCESS;
    }
    return ww_fail(WW_CUDA_ERROR, "%s: NCCL says: %s", action, ncclGetErrorString(result));
}

/* Rank 0 makes up an id, which holds its address. MPI hands that round, and all meet there. */
static ww_status open_communicator(Link *link)
{
    const char *action = "connecting the cards";
    ww_ranks *ranks = &link->ranks;
    ncclUniqueId id = {0};
    ncclResult_t made = ranks->rank == 0 ? ncclGetUniqueId(&id) : ncclSuccess;
    WW_TRY(ww_ranks_agree(ranks, check_nccl(action, made)));
    WW_TRY(check_mpi(action, MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, link->world)));

    ncclComm_t communicator = NULL;
    ncclResult_t result = ncclCommInitRank(&communicator, ranks->count, id, ranks->rank);
    link->state = communicator;
    /* The others may still be waiting for this one in that call. */
    ranks->is_cut_off = result != ncclSuccess;
    return check_nccl(action, result);
}

static ww_status sum_by_nccl(ww_ranks *ranks, float *values, int64_t count, ww_stream stream)
{
    ncclComm_t communicator = ((Link *)ranks)->state;
    ncclResult_t result =
        ncclAllReduce(values, values, (size_t)count, ncclFloat, ncclSum, communicator, stream);
    return check_nccl("summing over the ranks", result);
}

static void close_communicator(Link *link)
{
    if (link->state && link->ranks.is_cut_off) {
        ncclCommAbort(link->state); /* which does not wait for sums that can never end */
    } else if (link->state) {
        ncclCommDestroy(link->state);
    }
}

static ww_status check_sums(Link *link)
{
    ncclResult_t result = ncclSuccess;
    if (link->state) {
        ncclCommGetAsyncError(link->state, &result);
    }
    return check_nccl("summing over the ranks", result);
}

const Transport nccl_transport = {open_communicator, close_communicator, sum_by_nccl, check_sums};
