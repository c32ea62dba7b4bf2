/* Ranks exchange gradients and never parameters. If they started from different models or data,
 * nothing would fail, and they would train nonsense. */
#include "models/feed.h"
#include "models/ranks.h"

#include <stdlib.h>
#include <string.h>
#include <zlib.h>

/* What a rank is about to train. */
typedef struct Fingerprint {
    char settings[2048];
    int64_t step;
    uLong training, held_out, parameters;
} Fingerprint;

static ww_status add_parameters(uLong *checksum, const ww_model *model)
{
    float piece[1 << 14];
    int64_t most = sizeof piece / sizeof *piece;
    for (int64_t first = 0; first < model->trained_end; first += most) {
        size_t bytes = (size_t)ww_min(most, model->trained_end - first) * sizeof *piece;
        WW_TRY(download(piece, model->master + first, bytes));
        *checksum = crc32_z(*checksum, (const Bytef *)piece, bytes);
    }
    return WW_SUCCESS;
}

static ww_status take_fingerprint(const ww_model *model, const ww_dataset *data, Fingerprint *print)
{
    ww_config_format(&model->config, print->settings, sizeof print->settings);
    print->training = checksum_of(data, &data->training);
    print->held_out = checksum_of(data, &data->held_out);
    WW_TRY(download(&print->step, &model->state->progress.calls, sizeof print->step));
    return add_parameters(&print->parameters, model);
}

/* The settings are one to a line. */
static ww_status compare_settings(const char *first, const char *other, int rank)
{
    while (*first || *other) {
        int length = (int)strcspn(first, "\n");
        int other_length = (int)strcspn(other, "\n");
        if (length != other_length || memcmp(first, other, (size_t)length) != 0) {
            return ww_fail(WW_INVALID_ARGUMENT,
                           "rank %d has the setting '%.*s', and rank 0 has '%.*s'", rank,
                           other_length, other, length, first);
        }
        first += length + (first[length] == '\n');
        other += length + (other[length] == '\n');
    }
    return WW_SUCCESS;
}

static ww_status compare(const Fingerprint *first, const Fingerprint *other, int rank)
{
    if (other->training != first->training || other->held_out != first->held_out) {
        return ww_fail(WW_INVALID_ARGUMENT,
                       "rank %d has other data than rank 0: each needs all of the same data set",
                       rank);
    }
    WW_TRY(compare_settings(first->settings, other->settings, rank));
    if (other->step != first->step || other->parameters != first->parameters) {
        return ww_fail(WW_INVALID_ARGUMENT,
                       "rank %d starts from another model, at step %lld, than rank 0, at step "
                       "%lld: each needs the same checkpoint",
                       rank, (long long)other->step, (long long)first->step);
    }
    return WW_SUCCESS;
}

ww_status ranks_check_alike(ww_ranks *ranks, const ww_model *model, const ww_dataset *data)
{
    if (rank_count(ranks) == 1) {
        return WW_SUCCESS;
    }
    Fingerprint own = {0};
    WW_TRY(ww_ranks_agree(ranks, take_fingerprint(model, data, &own)));
    ww_status status = WW_SUCCESS;
    Fingerprint *all = ranks_gather(ranks, &own, sizeof own, &status);
    for (int rank = 1; all && status == WW_SUCCESS && rank < ranks->count; rank++) {
        status = compare(&all[0], &all[rank], rank);
    }
    free(all);
    return status;
}
