/* Ranks wait for each other at every sum, so whatever decides what one of them does next must be
 * the same on all. These calls make it so. */
#include "models/ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

ww_status ranks_check_members(const ww_ranks *ranks)
{
    if (own_rank(ranks) < 0 || own_rank(ranks) >= rank_count(ranks)) {
        return ww_fail(WW_INVALID_ARGUMENT, "rank is %d, and there are %d ranks", own_rank(ranks),
                       rank_count(ranks));
    }
    if (ranks && (!ranks->sum || !ranks->gather)) {
        return ww_fail(WW_INVALID_ARGUMENT, "ranks need both sum and gather");
    }
    return WW_SUCCESS;
}

void *ranks_gather(ww_ranks *ranks, const void *own, size_t bytes, ww_status *status)
{
    void *all = calloc((size_t)ranks->count, bytes);
    *status = all ? ranks->gather(ranks, own, bytes, all) : check_host_memory(false);
    if (*status != WW_SUCCESS) {
        ranks->is_cut_off = true;
        free(all);
        return NULL;
    }
    return all;
}

typedef struct Verdict {
    ww_status status;
    char message[1020];
} Verdict;

static ww_status first_failure(const Verdict *verdicts, int count)
{
    bool is_unanimous = true;
    for (int rank = 1; rank < count; rank++) {
        is_unanimous &= strcmp(verdicts[rank].message, verdicts[0].message) == 0;
    }
    for (int rank = 0; rank < count; rank++) {
        const Verdict *verdict = &verdicts[rank];
        if (verdict->status != WW_SUCCESS) {
            return is_unanimous ? ww_fail(verdict->status, "%s", verdict->message)
                                : ww_fail(verdict->status, "rank %d: %s", rank, verdict->message);
        }
    }
    return WW_SUCCESS;
}

ww_status ww_ranks_agree(ww_ranks *ranks, ww_status status)
{
    if (!ranks || ranks->is_cut_off) {
        return status;
    }
    REQUIRE(ranks->gather);
    Verdict own = {status};
    snprintf(own.message, sizeof own.message, "%s", status ? ww_last_error() : "");
    Verdict *all = ranks_gather(ranks, &own, sizeof own, &status);
    status = all ? first_failure(all, ranks->count) : status;
    free(all);
    return status;
}

ww_status ranks_add_up(ww_ranks *ranks, double *numbers, size_t count)
{
    ww_status status = WW_SUCCESS;
    double *all = ranks ? ranks_gather(ranks, numbers, count * sizeof *numbers, &status) : NULL;
    for (size_t i = 0; all && i < count; i++) {
        numbers[i] = 0;
        for (size_t rank = 0; rank < (size_t)ranks->count; rank++) {
            numbers[i] += all[rank * count + i];
        }
    }
    free(all);
    return status;
}

/* The others add zeros, so rank 0's own keep their bits. A mean would round them, and a resumed run
 * would then differ from an unbroken one. */
ww_status ranks_share_statistics(ww_ranks *ranks, ww_model *model, ww_stream stream)
{
    const char *action = "sharing the statistics";
    float *statistics = model->master + model->trained_end;
    int64_t count = model->statistics_end - model->trained_end;
    if (rank_count(ranks) == 1 || count == 0) {
        return WW_SUCCESS;
    }
    if (ranks->rank > 0) {
        size_t bytes = (size_t)count * sizeof *statistics;
        WW_TRY(check_cuda(action, cudaMemsetAsync(statistics, 0, bytes, stream)));
    }
    WW_TRY(ranks->sum(ranks, statistics, count, stream));
    return check_cuda(action, cudaStreamSynchronize(stream));
}

ww_status ranks_keep_batch(const ww_ranks *ranks, ww_model *model)
{
    ww_config *config = &model->config;
    Spread before = model->spread;
    int count = rank_count(ranks);
    if (before.ranks > 0 && before.ranks != count && before.batch == config->batch) {
        int64_t examples = before.ranks * before.batch;
        if (examples % (count * config->micro_batches) != 0) {
            return ww_fail(WW_INVALID_ARGUMENT,
                           "this run has taken %lld examples a step, which %d ranks cannot share "
                           "equally: use %d as before, or set another batch",
                           (long long)examples, count, before.ranks);
        }
        config->batch = examples / count;
    }
    model->spread = (Spread){count, config->batch};
    return WW_SUCCESS;
}
