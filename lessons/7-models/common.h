/* Small helpers for the lessons of this part. */
#pragma once

#include "../program.h"

#include <unistd.h>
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

static inline float *card_floats(long count)
{
    return (float *)card_allocate((size_t)count, sizeof(float));
}

static inline void *card_copy_of(const void *data, size_t count, size_t size)
{
    void *device_data = card_allocate(count, size);
    CHECK(cudaMemcpy(device_data, data, count * size, cudaMemcpyHostToDevice));
    return device_data;
}

/* The caller frees the copy. */
static inline void *host_copy_of(const void *device_data, long count, size_t size)
{
    void *data = host_allocate((size_t)count, size);
    CHECK(cudaMemcpy(data, device_data, (size_t)count * size, cudaMemcpyDeviceToHost));
    return data;
}

static inline size_t size_of(ww_type type)
{
    return type == WW_F32 ? 4 : 2;
}

typedef struct Workspace {
    void *device_data;
    size_t bytes;
} Workspace;

/* It grows when an operation asks for more, so run all the work once before capturing any. */
static inline void *room_for(Workspace *workspace, size_t bytes)
{
    if (bytes > workspace->bytes) {
        CHECK(cudaFree(workspace->device_data));
        CHECK(cudaMalloc(&workspace->device_data, bytes));
        workspace->bytes = bytes;
    }
    return workspace->device_data;
}

/* Calls an operation that needs a workspace, with the workspace and the stream of `net`. */
#define RUN(net, operation, workspace_bytes, args)                                                 \
    do {                                                                                           \
        size_t needed = workspace_bytes(args);                                                     \
        LIBRARY(operation(args, room_for(&(net)->workspace, needed), needed, (net)->stream));      \
    } while (0)

/* The means of what a loss has added up. It waits for the card. */
static inline ww_metrics read_metrics(const ww_loss_totals *device_totals)
{
    ww_loss_totals totals;
    CHECK(cudaMemcpy(&totals, device_totals, sizeof totals, cudaMemcpyDeviceToHost));
    double labels = (double)totals.labels;
    ww_metrics metrics = {totals.loss / labels, (double)totals.right_answers / labels,
                          totals.labels};
    return metrics;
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

/* The path in that environment variable, or else the usual one. If nothing is there, this prints
 * the advice and exits. */
static inline const char *find_data(const char *variable, const char *usual, const char *advice)
{
    const char *path = getenv(variable);
    path = path && *path ? path : usual;
    if (access(path, F_OK) != 0) {
        fprintf(stderr, "The lesson's data is not in %s. Do one of these:\n%s", path, advice);
        exit(EXIT_CANNOT_RUN);
    }
    return path;
}

static inline ww_dataset *open_data(const char *path, const ww_config *config)
{
    ww_dataset *data = NULL;
    if (ww_dataset_open(path, config, NULL, &data) != WW_SUCCESS) {
        fprintf(stderr, "%s\n", ww_last_error());
        exit(EXIT_BAD_INPUT);
    }
    return data;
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
