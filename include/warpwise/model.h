/**
 * @file
 * libwarpwise-models: whole models, made of libwarpwise's operations.
 *
 * A model lives on the device that is current when it is made, and owns its memory. Every pointer
 * here is to the host's memory, and every call returns when its work is done. One thread at a time
 * may use a model. Nothing prints or exits: ww_last_error() says why a call failed.
 */
#pragma once

#include "model_config.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct ww_model ww_model;
typedef struct ww_dataset ww_dataset;

/**
 * Makes a model with random parameters. Gradients and moments get memory when training starts.
 *
 * @param data Gives the sizes of an example, the classes or the tokenizer, and the mean and the
 * deviation by which inputs are standardised. With NULL, `config` must hold the sizes.
 */
WW_API ww_status ww_model_create(const ww_config *config, const ww_dataset *data, ww_model **model);

/** NULL is allowed. */
WW_API void ww_model_destroy(ww_model *model);

/** What to take from a checkpoint. */
typedef enum ww_purpose {
    WW_FOR_INFERENCE, /**< The parameters. Training would start from them at step zero. */
    WW_FOR_RESUMING   /**< The optimiser's state too, so that training goes on where it stopped. */
} ww_purpose;

/** Opens a checkpoint, or a folder with GPT-2's weights as Hugging Face ships them. */
WW_API ww_status ww_model_load(const char *path, ww_purpose purpose, ww_model **model);

/** Writes a safetensors file, whole or not at all. It refuses parameters that are not finite. */
WW_API ww_status ww_model_save(const ww_model *model, const char *path);

/** The model's settings, with the sizes that its data gave. */
WW_API const ww_config *ww_model_config(const ww_model *model);

/** Changes settings. It refuses a change of the architecture or of its sizes. */
WW_API ww_status ww_model_configure(ww_model *model, const ww_config *config);

/** The name of a classifier's class, or NULL if there is no such class. */
WW_API const char *ww_model_class_name(const ww_model *model, int64_t index);

/** A named array of a model. */
typedef struct ww_parameter {
    const char *name;
    int rank;
    int64_t shape[4];
    int64_t count;
    bool is_trained; /**< Statistics are not, and have no gradient. */
} ww_parameter;

/** The arrays in the order of the layers, or NULL beyond the last. */
WW_API const ww_parameter *ww_model_parameter(const ww_model *model, int index);

/** The count of trained numbers. */
WW_API int64_t ww_model_size(const ww_model *model);

/** Copies a parameter out. `count` must be its own. */
WW_API ww_status ww_model_read(const ww_model *model, const char *name, float *values,
                               int64_t count);

/** Replaces a parameter. */
WW_API ww_status ww_model_write(ww_model *model, const char *name, const float *values,
                                int64_t count);

/** Examples that the caller provides. */
typedef struct ww_batch {
    int64_t count;
    /** For `mlp` and `cnn`: count x height x width x channels, on the scale of the training data.
     * That is 0 to 255 for pixels. */
    const float *features;
    /** For the others: count x length. For `encoder`, -1 fills the end of a shorter text. */
    const int32_t *tokens;
    int64_t length; /**< At most the model's context. */
    /** The right class of each example, or the token that follows each token. -1 is left out. */
    const int32_t *labels;
} ww_batch;

/**
 * Works out the probability of each class for each example, `config.batch` examples at a time.
 * For `gru` and `gpt` it is that of each token of the vocabulary, after each token of the batch.
 */
WW_API ww_status ww_model_predict(ww_model *model, const ww_batch *batch, float *probabilities);

/** Runs the forward and the backward pass of training, and leaves the parameters as they are. */
WW_API ww_status ww_model_backward(ww_model *model, const ww_batch *batch, float *loss);

/** Copies out what the latest backward pass gave, without the loss scale. */
WW_API ww_status ww_model_read_gradient(const ww_model *model, const char *name, float *values,
                                        int64_t count);

/** A step of the optimiser with those gradients. The schedule spans `config.steps`, if set. */
WW_API ww_status ww_model_update(ww_model *model);

#ifdef __cplusplus
}
#endif
