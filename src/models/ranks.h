/* What the trainer needs of its ranks. Everywhere, NULL stands for a process that trains alone. */
#pragma once

#include "models/model.h"

#include <warpwise/ranks.h>

static inline int own_rank(const ww_ranks *ranks)
{
    return ranks ? ranks->rank : 0;
}

static inline int rank_count(const ww_ranks *ranks)
{
    return ranks ? ranks->count : 1;
}

ww_status ranks_check_members(const ww_ranks *ranks);

/* Every rank's bytes, for the caller to free. If it gives NULL, `status` says what failed. This one
 * needs `ranks`. */
void *ranks_gather(ww_ranks *ranks, const void *own, size_t bytes, ww_status *status);

/* Replaces numbers on the host by their sums over the ranks. Every rank gets the same bits. */
ww_status ranks_add_up(ww_ranks *ranks, double *numbers, size_t count);

/* Fails on all the ranks unless they have the same settings, data, parameters and step. */
ww_status ranks_check_alike(ww_ranks *ranks, const ww_model *model, const ww_dataset *data);

/* Gives every rank the statistics of rank 0, such as batch norm's running means. */
ww_status ranks_share_statistics(ww_ranks *ranks, ww_model *model, ww_stream stream);

/* Where a run goes on with another number of ranks, changes `batch` so that a step takes as many
 * examples as before. A batch that the caller has changed stays as it is. */
ww_status ranks_keep_batch(const ww_ranks *ranks, ww_model *model);
