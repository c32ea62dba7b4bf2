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
    ww_square_sum squares; /* zero between steps */
} StepState;

/* How the steps so far were shared out. Both are zero before the first. */
typedef struct Spread {
    int ranks;
    int64_t batch; /* of each */
} Spread;

struct ww_model {
    ww_config config; /* with `heads` filled in */
    ww_type type;     /* of `weights` and of the activations */
    char **class_names;
    char *encoding; /* see dataset.h */
    struct Network *network;

    Parameter *parameters;
    int parameter_count;
    /* The flat arrays hold all vectors, then all matrices, then the statistics. */
    int64_t vectors_end, trained_end, statistics_end;
    float *master;
    void *weights; /* the trained part of `master` rounded to `type`; in fp32, `master` itself */

    /* NULL until training needs them. The arrays end at `trained_end`. */
    float *gradient, *first_moment, *second_moment;
    StepState *state;
    void *update_workspace;
    Spread spread;
    /* Of the examples that a run with a checkpoint trained on, or zero if they are not known. */
    uint32_t data_checksum;
    bool is_resuming; /* it was loaded with its optimiser's state, and has not trained since */

    struct Pass *last_pass; /* kept, since the caller's next batch is likely to have its sizes */
    void *staging;          /* for that pass: a batch of features as the caller gave them */
};

/* Scores are worked out for this many classes or tokens, so that their rows are aligned. */
static inline int64_t padded_rows(int64_t rows)
{
    int64_t multiple = rows > 1024 ? 128 : 8;
    return ww_ceil_div(rows, multiple) * multiple;
}

static inline bool scales_loss(const ww_config *config)
{
    return config->precision == WW_PRECISION_FP16 && config->loss_scaling;
}

/* The two halves of making a model. The first builds its layers and its table of parameters, and
 * takes nothing on the device. The second allocates the parameters, and sets them to zero. */
ww_status model_describe(const ww_config *config, ww_model **model);
ww_status model_allocate(ww_model *model);

/* Both halves, for a caller that goes on to write every parameter. */
ww_status model_create_blank(const ww_config *config, ww_model **model);

/* Passes a status on, and leaves no half-made model behind a failure. */
ww_status model_keep_if_made(ww_status status, ww_model **model);
/* Copies the names, or with NULL numbers the classes. The encoding may be NULL. */
ww_status model_name_things(ww_model *model, const char *const *class_names, const char *encoding);

/* Random parameters, and the statistics of the data if that is given. */
ww_status model_initialise(ww_model *model, const ww_dataset *data);

/* Rounds a range of `master` into `weights`. */
ww_status model_round_weights(ww_model *model, int64_t offset, int64_t count);

/* Allocates the gradient, the moments and the state, unless that is done. */
ww_status model_prepare_training(ww_model *model);
void model_drop_training(ww_model *model);

/* A step of the optimiser. The schedule spans `steps`, unless that is zero. The gradient is the sum
 * of those of `summed_batches`, and the step takes their mean. */
ww_optimizer_args model_update_args(const ww_model *model, int64_t steps, int64_t summed_batches);
ww_status model_update(ww_model *model, const ww_optimizer_args *args, ww_stream stream);

void model_drop_last_pass(ww_model *model);

/* The elements of the largest parameter. */
int64_t model_largest_count(const ww_model *model);

size_t model_device_bytes(const ww_model *model);

/* NULL if there is none. The gpt's names and layouts are those of Hugging Face's GPT-2. */
const Parameter *model_find(const ww_model *model, const char *name);

/* A trained parameter as the layers read it: on the device, in the model's type. */
static inline const void *model_weights(const ww_model *model, const Parameter *parameter)
{
    return (const char *)model->weights + parameter->offset * ww_type_bytes(model->type);
}

/* A new seed for each `index`, with no likeness to the others. This is SplitMix64. */
static inline uint64_t mix_seed(uint64_t seed, int64_t index)
{
    uint64_t x = seed + ((uint64_t)index + 1) * 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

/* ---- device.c ---- */

/* Turns the runtime's error into a status, with a message that starts with `action`. */
ww_status check_cuda(const char *action, cudaError_t error);

/* cudaMalloc, whose failure names `what` the memory was for and says how much is free. */
ww_status device_allocate(void *pointer_to_pointer, size_t bytes, const char *what);

/* These three return when they are done, and so need no care about streams. */
ww_status device_allocate_zeros(void *pointer_to_pointer, size_t bytes, const char *what);
ww_status upload(void *device, const void *host, size_t bytes);
ww_status download(void *host, const void *device, size_t bytes);

/* From some fixed moment. */
double seconds_now(void);

/* Whether the CUDA runtime is the simulator's. */
bool is_simulated(void);

static inline ww_status check_host_memory(bool was_allocated)
{
    if (!was_allocated) {
        ww_fail(WW_OUT_OF_MEMORY, "the host is out of memory");
        return WW_OUT_OF_MEMORY;
    }
    return WW_SUCCESS;
}

/* Refuses a NULL argument of a public function. */
#define REQUIRE(pointer)                                                                           \
    do {                                                                                           \
        if (!(pointer)) {                                                                          \
            ww_fail(WW_INVALID_ARGUMENT, "%s: %s is NULL", __func__, #pointer);                    \
            return WW_INVALID_ARGUMENT;                                                            \
        }                                                                                          \
    } while (0)
