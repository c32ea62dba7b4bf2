/* Sums through the host's memory, by MPI. They are work in a stream like any other, so they can
 * overlap with kernels, and be part of a graph. */
#include "mpi/link.h"

#include <stdlib.h>

enum { STAGING_FLOATS = 1 << 22 };

/* A host function's argument. A graph may call it at any time, so it lasts as long as the link. */
typedef struct Piece {
    struct Staging *staging;
    int count;
    struct Piece *next;
} Piece;

typedef struct Staging {
    MPI_Comm world;
    float *floats; /* pinned */
    Piece *pieces; /* one for each count so far */
    int error;     /* the first that a host function met */
} Staging;

/* A thread of the CUDA runtime's calls this, when the stream gets to it. */
static void CUDART_CB add_staged(void *argument)
{
    const Piece *piece = argument;
    Staging *staging = piece->staging;
    if (staging->error == MPI_SUCCESS) {
        staging->error = MPI_Allreduce(MPI_IN_PLACE, staging->floats, piece->count, MPI_FLOAT,
                                       MPI_SUM, staging->world);
    }
}

static ww_status sum_piece(Piece *piece, float *values, cudaStream_t stream)
{
    const char *action = "summing through the host";
    float *staged = piece->staging->floats;
    size_t bytes = (size_t)piece->count * sizeof *values;
    WW_TRY(check_cuda(action, cudaMemcpyAsync(staged, values, bytes, cudaMemcpyDefault, stream)));
    WW_TRY(check_cuda(action, cudaLaunchHostFunc(stream, add_staged, piece)));
    return check_cuda(action, cudaMemcpyAsync(values, staged, bytes, cudaMemcpyDefault, stream));
}

/* NULL if the host has no memory. */
static Piece *piece_of(Staging *staging, int count)
{
    for (Piece *known = staging->pieces; known; known = known->next) {
        if (known->count == count) {
            return known;
        }
    }
    Piece *piece = malloc(sizeof *piece);
    if (piece) {
        *piece = (Piece){staging, count, staging->pieces};
        staging->pieces = piece;
    }
    return piece;
}

static ww_status sum_by_mpi(ww_ranks *ranks, float *values, int64_t count, ww_stream stream)
{
    Staging *staging = ((Link *)ranks)->state;
    for (int64_t first = 0; first < count; first += STAGING_FLOATS) {
        Piece *piece = piece_of(staging, (int)ww_min(count - first, STAGING_FLOATS));
        WW_TRY(piece ? sum_piece(piece, values + first, stream) : check_host_memory(false));
    }
    return WW_SUCCESS;
}

static ww_status open_staging(Link *link)
{
    Staging *staging = link->state = calloc(1, sizeof *staging);
    if (!staging) {
        return check_host_memory(false);
    }
    staging->world = link->world;
    return check_cuda("pinning memory for the sums",
                      cudaMallocHost((void **)&staging->floats, STAGING_FLOATS * sizeof(float)));
}

static void close_staging(Link *link)
{
    Staging *staging = link->state;
    /* A rank that is cut off may have a sum under way, which would use these and never end. */
    if (!staging || link->ranks.is_cut_off) {
        return;
    }
    cudaFreeHost(staging->floats);
    while (staging->pieces) {
        Piece *piece = staging->pieces;
        staging->pieces = piece->next;
        free(piece);
    }
    free(staging);
}

static ww_status check_sums(Link *link)
{
    const Staging *staging = link->state;
    return check_mpi("summing over the ranks", staging ? staging->error : MPI_SUCCESS);
}

const Transport mpi_transport = {open_staging, close_staging, sum_by_mpi, check_sums};
