/* Starts MPI, gives each rank a card, and chooses the transport. */
#include "mpi/launcher.h"
#include "mpi/link.h"

#include <limits.h>
#include <string.h>

ww_status check_mpi(const char *action, int error)
{
    if (error == MPI_SUCCESS) {
        return WW_SUCCESS;
    }
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    MPI_Error_string(error, text, &length);
    return ww_fail(WW_CUDA_ERROR, "%s: %s", action, text);
}

static ww_status gather(ww_ranks *ranks, const void *own, size_t bytes, void *all)
{
    Link *link = (Link *)ranks;
    if (bytes > INT_MAX) {
        return ww_fail(WW_INVALID_ARGUMENT, "%zu bytes are too many to gather", bytes);
    }
    WW_TRY(link->transport ? link->transport->check(link) : WW_SUCCESS);
    int count = (int)bytes;
    return check_mpi("hearing from the other ranks",
                     MPI_Allgather(own, count, MPI_BYTE, all, count, MPI_BYTE, link->world));
}

static ww_status start_mpi(Link *link)
{
    int is_started = 0;
    int has_ended = 0;
    int threading = MPI_THREAD_SINGLE;
    MPI_Initialized(&is_started);
    MPI_Finalized(&has_ended);
    if (has_ended) {
        return ww_fail(WW_INVALID_ARGUMENT, "MPI has ended, and cannot start twice in a process");
    }
    link->has_started_mpi = !is_started;
    WW_TRY(check_mpi("starting MPI",
                     is_started ? MPI_Query_thread(&threading)
                                : MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading)));
    if (threading < MPI_THREAD_SERIALIZED) {
        return ww_fail(WW_INVALID_ARGUMENT,
                       "MPI must be started with MPI_THREAD_SERIALIZED or above");
    }
    WW_TRY(check_mpi("starting MPI", MPI_Comm_dup(MPI_COMM_WORLD, &link->world)));
    MPI_Comm_set_errhandler(link->world, MPI_ERRORS_RETURN);
    MPI_Comm_rank(link->world, &link->ranks.rank);
    MPI_Comm_size(link->world, &link->ranks.count);

    /* Under the launcher of another MPI, each process would believe itself to be the only one. */
    Launch launch = launch_of_this_process();
    if (launch.count > 1 && link->ranks.count == 1) {
        return ww_fail(WW_INVALID_ARGUMENT,
                       "%d processes were started, but MPI finds this one alone: use the mpirun "
                       "that belongs to this mpicc",
                       launch.count);
    }
    return WW_SUCCESS;
}

/* A rank's card goes by its place among the ranks of its own machine. */
static ww_status take_card(const Link *link, int *card)
{
    const char *action = "choosing a card";
    MPI_Comm machine = MPI_COMM_NULL;
    int local_rank = 0;
    int cards = 0;
    WW_TRY(check_mpi(action, MPI_Comm_split_type(link->world, MPI_COMM_TYPE_SHARED, 0,
                                                 MPI_INFO_NULL, &machine)));
    MPI_Comm_rank(machine, &local_rank);
    MPI_Comm_free(&machine);
    WW_TRY(check_cuda(action, cudaGetDeviceCount(&cards)));
    *card = local_rank % cards;
    return check_cuda(action, cudaSetDevice(*card));
}

/* What a rank has to offer. A card's number would not tell it apart: a scheduler may show each
 * rank one card, which is then number 0 to all of them. */
typedef struct Seat {
    cudaUUID_t card;
    bool is_simulated, has_nccl;
} Seat;

static ww_status take_seat(const Link *link, Seat *seat)
{
    int card = 0;
    struct cudaDeviceProp properties;
    WW_TRY(take_card(link, &card));
    WW_TRY(check_cuda("asking about the card", cudaGetDeviceProperties(&properties, card)));
    *seat = (Seat){properties.uuid, is_simulated(), &nccl_transport != NULL};
    return WW_SUCCESS;
}

/* What is used instead of NCCL, and why. NULL if NCCL will do. */
static const char *fallback_for(const Seat *seats, int count)
{
    for (int rank = 0; rank < count; rank++) {
        if (seats[rank].is_simulated) {
            return "MPI, as NCCL needs real cards";
        }
        for (int other = 0; other < rank; other++) {
            if (memcmp(&seats[rank].card, &seats[other].card, sizeof seats->card) == 0) {
                return "MPI, as ranks share a card";
            }
        }
        if (!seats[rank].has_nccl) {
            return "MPI, as this was built without NCCL";
        }
    }
    return NULL;
}

/* All ranks see the same seats, and so make the same choice. */
static ww_status find_fallback(Link *link, const char **fallback)
{
    ww_ranks *ranks = &link->ranks;
    Seat own = {0};
    ww_status status = take_seat(link, &own);
    Seat *seats = calloc((size_t)ranks->count, sizeof *seats);
    status = ww_ranks_agree(ranks, status ? status : check_host_memory(seats));
    status = status ? status : gather(ranks, &own, sizeof own, seats);
    if (seats && status == WW_SUCCESS) {
        *fallback = fallback_for(seats, ranks->count);
    }
    free(seats);
    return status;
}

static ww_status open_transport(Link *link, ww_transport wish)
{
    const char *fallback = NULL;
    WW_TRY(find_fallback(link, &fallback));
    if (wish == WW_NCCL && fallback) {
        return ww_fail(WW_INVALID_ARGUMENT, "the sums can only go by %s", fallback);
    }
    fallback = wish == WW_MPI ? "MPI" : fallback;
    link->transport = fallback ? &mpi_transport : &nccl_transport;
    link->ranks.description = fallback ? fallback : "NCCL";
    link->ranks.sum = link->transport->sum;
    return ww_ranks_agree(&link->ranks, link->transport->open(link));
}

ww_status ww_ranks_join(ww_transport transport, ww_ranks **ranks)
{
    REQUIRE(ranks);
    *ranks = NULL;
    if (transport != WW_BEST_TRANSPORT && transport != WW_MPI && transport != WW_NCCL) {
        return ww_fail(WW_INVALID_ARGUMENT, "%s: %d is no transport", __func__, (int)transport);
    }
    Link *link = malloc(sizeof *link);
    if (!link) {
        return check_host_memory(false);
    }
    *link = (Link){{.gather = gather}, MPI_COMM_NULL};
    ww_status status = start_mpi(link);
    status = status ? status : open_transport(link, transport);
    if (status != WW_SUCCESS) {
        ww_ranks_leave(&link->ranks);
        return status;
    }
    *ranks = &link->ranks;
    return WW_SUCCESS;
}

void ww_ranks_leave(ww_ranks *ranks)
{
    Link *link = (Link *)ranks;
    if (!link) {
        return;
    }
    if (link->transport) {
        link->transport->close(link);
    }
    /* These two wait for all the ranks. */
    if (!ranks->is_cut_off && link->world != MPI_COMM_NULL) {
        MPI_Comm_free(&link->world);
    }
    if (!ranks->is_cut_off && link->has_started_mpi) {
        MPI_Finalize();
    }
    free(link);
}
