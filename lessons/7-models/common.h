/* Small helpers for the lessons of this part. */
#pragma once

#include "../program.h"

#include <warpwise/dataset.h>
#include <warpwise/train.h>
#include <warpwise/warpwise.h>

#define LIBRARY(call) check_status(call, __FILE__, __LINE__)

static inline void check_status(ww_status status, const char *file, int line)
{
    if (status != WW_SUCCESS) {
        fprintf(stderr, "%s:%d: %s\n", file, line, ww_last_error());
        exit(status == WW_OUT_OF_MEMORY ? EXIT_CANNOT_RUN : EXIT_WRONG);
    }
}

/* Zeroed memory on the card. It is ready for any stream. */
static inline void *card_allocate(size_t count, size_t size)
{
    void *device_data = NULL;
    CHECK(cudaMalloc(&device_data, count * size));
    CHECK(cudaMemset(device_data, 0, count * size));
    CHECK(cudaDeviceSynchronize());
    return device_data;
}

static inline void *card_copy_of(const void *data, size_t count, size_t size)
{
    void *device_data = card_allocate(count, size);
    CHECK(cudaMemcpy(device_data, data, count * size, cudaMemcpyHostToDevice));
    return device_data;
}

/* The length of the difference between two vectors, as a share of the second one's length. */
static inline double relative_distance(const float *got, const double *expected, long count)
{
    double squared_errors = 0;
    double squared_values = 0;
    for (long i = 0; i < count; i++) {
        squared_errors += (got[i] - expected[i]) * (got[i] - expected[i]);
        squared_values += expected[i] * expected[i];
    }
    return sqrt(squared_errors / squared_values);
}

/* Whether a figure is within its bounds. If it is not, or is NaN, this says so. */
static inline bool is_between(const char *what, double figure, double least, double most)
{
    if (!(figure >= least && figure <= most)) {
        fprintf(stderr, "%s is %g, and should be from %g to %g\n", what, figure, least, most);
        return false;
    }
    return true;
}

/* A number from 0 up to 1. */
static inline double next_uniform(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (double)(*state >> 11) * 0x1p-53;
}

/* Replaces logits by their probabilities. */
static inline void plain_softmax(double *logits, long count)
{
    double largest = logits[0];
    for (long i = 1; i < count; i++) {
        largest = fmax(largest, logits[i]);
    }
    double sum = 0;
    for (long i = 0; i < count; i++) {
        logits[i] = exp(logits[i] - largest);
        sum += logits[i];
    }
    for (long i = 0; i < count; i++) {
        logits[i] /= sum;
    }
}

/* A new empty folder, which the caller removes. */
static inline void make_scratch_folder(char *path, size_t capacity)
{
    const char *parent = getenv("TMPDIR");
    snprintf(path, capacity, "%s/warpwise-XXXXXX", parent && *parent ? parent : "/tmp");
    if (!mkdtemp(path)) {
        perror(path);
        exit(EXIT_CANNOT_RUN);
    }
}

/* A new model, trained by the library. */
static inline ww_model *trained_model(const ww_config *config, const ww_dataset *data,
                                      ww_progress *result)
{
    ww_model *model = NULL;
    LIBRARY(ww_model_create(config, data, &model));
    LIBRARY(ww_model_train(model, data, NULL, result));
    return model;
}
