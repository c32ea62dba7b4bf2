#include "reference/generation.h"
#include "reference/parameters.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int largest_first(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a < b) - (a > b);
}

static bool keep_top_k(double *scores, int64_t columns, int64_t k)
{
    double *sorted = malloc((size_t)columns * sizeof *sorted);
    if (!sorted) {
        return false;
    }
    memcpy(sorted, scores, (size_t)columns * sizeof *sorted);
    qsort(sorted, (size_t)columns, sizeof *sorted, largest_first);
    for (int64_t column = 0; column < columns; column++) {
        scores[column] = scores[column] < sorted[k - 1] ? -INFINITY : scores[column];
    }
    free(sorted);
    return true;
}

static double gumbel_noise(const ww_sample_args *args, int64_t row, int64_t column)
{
    uint64_t offset = args->offset + (args->draws ? (uint64_t)args->draws[row] : 0);
    uint32_t key[] = {(uint32_t)args->seed, (uint32_t)(args->seed >> 32)};
    uint32_t words[] = {(uint32_t)column, (uint32_t)row, (uint32_t)offset,
                        (uint32_t)(offset >> 32)};
    reference_philox(key, words);
    return -log(-log(((words[0] >> 9) + 0.5) / 0x1p23));
}

bool reference_sample_scores(const ww_sample_args *args, int64_t row, double *scores)
{
    const float *logits = (const float *)args->logits;
    logits += row * (args->stride ? args->stride : args->columns);
    for (int64_t column = 0; column < args->columns; column++) {
        scores[column] = isnan(logits[column]) ? -INFINITY : logits[column];
    }
    bool has_top_k = args->top_k > 0 && args->top_k < args->columns;
    if (has_top_k && !keep_top_k(scores, args->columns, args->top_k)) {
        return false;
    }
    for (int64_t column = 0; column < args->columns && args->temperature > 0; column++) {
        scores[column] = scores[column] / args->temperature + gumbel_noise(args, row, column);
    }
    return true;
}
