/**
 * @file
 * What a model is made of, and how it is trained.
 */
#pragma once

#include "optimizer.h"

#ifdef __cplusplus
extern "C" {
#endif

/** The architectures. */
typedef enum ww_model_kind {
    WW_MLP,    /**< Classifies images or rows of numbers, with dense layers. */
    WW_CNN,    /**< Classifies images, with stages of convolution, batch norm, ReLU and pooling. */
    WW_GRU,    /**< Predicts the next token, with recurrent layers. */
    WW_GPT,    /**< Predicts the next token, with GPT-2's architecture. */
    WW_ENCODER /**< Classifies texts, with transformer blocks that see the whole text. */
} ww_model_kind;

/** The arithmetic of the layers. The optimiser always works on fp32 parameters. */
typedef enum ww_precision {
    WW_PRECISION_FP32,
    WW_PRECISION_TF32,
    WW_PRECISION_BF16,
    WW_PRECISION_FP16 /**< With dynamic loss scaling, unless `loss_scaling` is off. */
} ww_precision;

/** What the learning rate does after its warm-up. */
typedef enum ww_schedule { WW_CONSTANT, WW_COSINE } ww_schedule;

/** Whether the backward pass works out activations again, so that they need not be kept. */
typedef enum ww_recompute {
    WW_RECOMPUTE_NEVER,
    WW_RECOMPUTE_ALWAYS,
    WW_RECOMPUTE_IF_CHEAP /**< Where that costs next to no time. */
} ww_recompute;

/**
 * Start from ww_config_defaults() or ww_config_open(). A member's name is also its key in YAML.
 * Members that an architecture has no use for are ignored.
 */
typedef struct ww_config {
    ww_model_kind model;

    /* The data set fills in these. A row of numbers is an image of one pixel. */
    int64_t image_height, image_width, image_channels;
    int64_t classes;
    int64_t vocabulary;

    int64_t width;    /**< Of the hidden dense layers, the recurrent state or a token's vector. */
    int64_t layers;   /**< Hidden dense layers, convolution stages, recurrent layers or blocks. */
    int64_t heads;    /**< Of attention. Zero makes each 64 wide, or else 32. */
    int64_t channels; /**< Of the first convolution. Each further one has twice as many. */
    int64_t context;  /**< The most tokens that the model sees at once. */

    /* All that follow may change during a model's life. */
    ww_precision precision;
    bool loss_scaling; /**< For fp16 alone. Without it, small gradients round to zero. */
    float dropout;
    int64_t seed; /**< Of the first parameters, the batches and dropout. */

    int64_t batch;         /**< Examples in a step, on each rank. */
    int64_t micro_batches; /**< A batch is worked through in this many parts, to save memory. */
    int64_t sequence;      /**< Tokens in a training example. Zero means `context`. */
    /* The length of training, counted from the model's first step. */
    float epochs;        /**< Passes over the training data. */
    int64_t least_steps; /**< More epochs are taken if the data is too small to give these. */
    int64_t steps;       /**< If not zero, it takes the place of those two. */

    ww_optimizer_kind optimizer;
    float learning_rate;
    ww_schedule schedule;
    float warmup;     /**< The share of the steps in which the rate rises from zero. */
    float final_rate; /**< Where the cosine ends, as a share of `learning_rate`. */
    float beta1, beta2, epsilon;
    float weight_decay; /**< Of matrices. Biases and the norms' weights have none. */
    float max_norm;     /**< Gradients are clipped to this norm, unless it is zero. */

    int64_t evaluations;       /**< How often the held-out data is measured in a whole run. */
    int64_t held_out_examples; /**< The most that each measurement takes. Zero means all. */
    float checkpoint_seconds;  /**< Between checkpoints. Zero leaves only the last one. */

    /* These change the time and the memory that a step takes, and not what it works out. */
    bool graph;   /**< Replays a step as one CUDA graph. */
    bool overlap; /**< Finds the parameters' gradients, and updates them, beside other work. */
    bool fuse;    /**< Lets neighbouring layers share kernels. */
    ww_recompute recompute;
} ww_config;

/** "mlp", "cnn", "gru", "gpt" or "encoder". */
WW_API const char *ww_model_kind_name(ww_model_kind kind);

/** Settings that suit the current device. For the simulator they are far smaller. */
WW_API ww_status ww_config_defaults(ww_model_kind kind, ww_config *config);

/** Takes an architecture's name, or a YAML file whose `model` names one and whose other keys go
 * over its defaults. */
WW_API ww_status ww_config_open(const char *name_or_path, ww_config *config);

/** Puts a YAML file's keys over `config`. An error names the file and the line. */
WW_API ww_status ww_config_read(ww_config *config, const char *path);

/** Changes one setting, given as "key=value". Setting `epochs` clears `least_steps` and `steps`. */
WW_API ww_status ww_config_set(ww_config *config, const char *assignment);

/** Writes every setting as YAML. Like snprintf(), it returns the length that the text needs. */
WW_API size_t ww_config_format(const ww_config *config, char *text, size_t capacity);

#ifdef __cplusplus
}
#endif
