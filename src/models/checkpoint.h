/* Format 1 of a checkpoint. It is a safetensors file with
 *   - the metadata "format" ("warpwise"), "version", "config" (YAML), "classes" (a JSON list of
 *     names) and perhaps "encoding";
 *   - each parameter in fp32, under its own name;
 *   - once training has begun, each trained one's two moments, under a prefix, and the
 *     optimiser's counts and loss scale. */
#pragma once

#include "io/safetensors.h"
#include "models/model.h"

#define CHECKPOINT_FORMAT "warpwise"
#define CHECKPOINT_VERSION "1"

/* What a checkpoint holds of each parameter. */
typedef enum Aspect { ASPECT_VALUES, ASPECT_FIRST_MOMENT, ASPECT_SECOND_MOMENT, ASPECTS } Aspect;

typedef struct TensorName {
    char text[80];
} TensorName;

/* The model's flat array of that aspect, on the device. */
float *array_of(const ww_model *model, Aspect aspect);

/* Describes the tensor, with no data. Its name is kept in `name`. */
StoredTensor tensor_of(const Parameter *parameter, Aspect aspect, TensorName *name);

/* The steps tried, those not skipped, and those since the loss scale last changed. */
static const StoredTensor STORED_COUNTS = {"optimizer.counts", TENSOR_I64, 1, {3}};
static const StoredTensor STORED_LOSS_SCALE = {"optimizer.loss_scale", TENSOR_F32, 1, {1}};

bool are_finite(const float *values, int64_t count);
