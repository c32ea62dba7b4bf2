/* A model's insides: its settings, its layers and its parameters. */
#pragma once

#include "kernels/host.h"

#include <warpwise/model.h>

typedef enum ParameterKind {
    PARAMETER_MATRIX,    /* trained, with weight decay */
    PARAMETER_VECTOR,    /* trained, without */
    PARAMETER_STATISTIC, /* not trained, and always fp32 */
} ParameterKind;

/* A parameter starts as mean + deviation * a normal random number. */
typedef struct Parameter {
    ww_parameter about;
    char name[48];
    ParameterKind kind;
    float mean, deviation;
    /* Where it lies in each of the model's flat arrays. Zeros follow it: as many rows as bring a
     * table of classes or tokens to padded_rows(), and then up to a multiple of 64 elements. */
    int64_t offset, padded_count;
} Parameter;

/* What the optimiser changes from step to step, beside the arrays. */
typedef struct StepState {
    ww_optimizer_progress progress;
    float loss_scale;
} StepState;

struct ww_model {
    ww_config config; /* with `heads` filled in */
    ww_type type;     /* of `weights` and of the activations */
    char **class_names;
    char *encoding; /* see dataset.h */
    struct Network *network;

    Parameter *parameters;
    int parameter_count;
    /* The flat arrays hold all matrices, then all vectors, then the statistics. */
    int64_t matrices_end, trained_end, statistics_end;
    float *master;
    void *weights; /* the trained part of `master` rounded to `type`; in fp32, `master` itself */

    /* NULL until training needs them. The arrays end at `trained_end`. */
    float *gradient, *first_moment, *second_moment;
    StepState *state;
};

/* Scores are worked out for this many classes or tokens, so that their rows are aligned. */
static inline int64_t padded_rows(int64_t rows)
{
    int64_t multiple = rows > 1024 ? 128 : 8;
    return ww_ceil_div(rows, multiple) * multiple;
}

/* As ww_model_create, but every parameter is zero, for a caller that goes on to write them all. */
ww_status model_create_blank(const ww_config *config, ww_model **model);

/* NULL if there is none. The gpt's names and layouts are those of Hugging Face's GPT-2. */
const Parameter *model_find(const ww_model *model, const char *name);

/* A trained parameter as the layers read it: on the device, in the model's type. */
static inline const void *model_weights(const ww_model *model, const Parameter *parameter)
{
    return (const char *)model->weights + parameter->offset * ww_type_bytes(model->type);
}

/* Turns the runtime's error into a status, with a message that starts with `action`. */
ww_status check_cuda(const char *action, cudaError_t error);

/* cudaMalloc, whose failure names `what` the memory was for and says how much is free. */
ww_status device_allocate(void *pointer_to_pointer, size_t bytes, const char *what);

/* Whether the CUDA runtime is the simulator's. */
bool is_simulated(void);
