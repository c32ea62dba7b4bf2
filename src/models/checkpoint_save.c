#include "models/checkpoint.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A model's numbers, copied to the host. */
typedef struct Snapshot {
    float *arrays[ASPECTS];
    int64_t counts[3];
    float loss_scale;
    StoredTensor *tensors;
    TensorName *names;
    size_t count;
} Snapshot;

float *array_of(const ww_model *model, Aspect aspect)
{
    float *arrays[ASPECTS] = {model->master, model->first_moment, model->second_moment};
    return arrays[aspect];
}

StoredTensor tensor_of(const Parameter *parameter, Aspect aspect, TensorName *name)
{
    static const char *const PREFIXES[ASPECTS] = {"", "optimizer.first.", "optimizer.second."};
    snprintf(name->text, sizeof name->text, "%s%s", PREFIXES[aspect], parameter->name);
    StoredTensor tensor = {name->text, TENSOR_F32, parameter->about.rank};
    memcpy(tensor.shape, parameter->about.shape, sizeof parameter->about.shape);
    return tensor;
}

bool are_finite(const float *values, int64_t count)
{
    bool all_are = true;
    for (int64_t i = 0; i < count; i++) {
        all_are &= isfinite(values[i]) != 0;
    }
    return all_are;
}

static ww_status take_aspect(const ww_model *model, Aspect aspect, Snapshot *snapshot)
{
    int64_t end = aspect == ASPECT_VALUES ? model->statistics_end : model->trained_end;
    float *array = snapshot->arrays[aspect] = malloc((size_t)end * sizeof(float));
    if (!array) {
        return check_host_memory(false);
    }
    WW_TRY(download(array, array_of(model, aspect), (size_t)end * sizeof(float)));
    for (int i = 0; i < model->parameter_count; i++) {
        const Parameter *parameter = &model->parameters[i];
        if (parameter->offset >= end) {
            continue;
        }
        StoredTensor tensor = tensor_of(parameter, aspect, &snapshot->names[snapshot->count]);
        tensor.data = array + parameter->offset;
        if (!are_finite(tensor.data, parameter->about.count)) {
            return ww_fail(WW_DIVERGED, "'%s' is no longer finite, so the model is not saved",
                           tensor.name);
        }
        snapshot->tensors[snapshot->count++] = tensor;
    }
    return WW_SUCCESS;
}

static void add_tensor(Snapshot *snapshot, StoredTensor tensor, const void *data)
{
    tensor.data = data;
    snapshot->tensors[snapshot->count++] = tensor;
}

static ww_status take_snapshot(const ww_model *model, Snapshot *snapshot)
{
    size_t most = (size_t)model->parameter_count * ASPECTS + 2;
    snapshot->tensors = calloc(most, sizeof *snapshot->tensors);
    snapshot->names = calloc(most, sizeof *snapshot->names);
    if (!snapshot->tensors || !snapshot->names) {
        return check_host_memory(false);
    }
    if (!model->state) {
        return take_aspect(model, ASPECT_VALUES, snapshot);
    }
    StepState state;
    WW_TRY(download(&state, model->state, sizeof state));
    snapshot->counts[0] = state.progress.calls;
    snapshot->counts[1] = state.progress.steps;
    snapshot->counts[2] = state.progress.calm_steps;
    snapshot->loss_scale = state.loss_scale;
    add_tensor(snapshot, STORED_COUNTS, snapshot->counts);
    add_tensor(snapshot, STORED_LOSS_SCALE, &snapshot->loss_scale);
    for (Aspect aspect = 0; aspect < ASPECTS; aspect++) {
        WW_TRY(take_aspect(model, aspect, snapshot));
    }
    return WW_SUCCESS;
}

static char *list_classes(const ww_model *model)
{
    json_t *list = json_array();
    bool is_whole = true;
    for (char **name = model->class_names; name && *name; name++) {
        is_whole &= json_array_append_new(list, json_string(*name)) == 0;
    }
    char *text = is_whole ? json_dumps(list, JSON_COMPACT) : NULL;
    json_decref(list);
    return text;
}

/* NULL if the host has no memory, or a name is not UTF-8. */
static json_t *describe(const ww_model *model)
{
    char config[2048];
    ww_config_format(&model->config, config, sizeof config);
    char *classes = list_classes(model);
    json_t *metadata = json_pack("{s:s, s:s, s:s, s:s, s:s*}", "format", CHECKPOINT_FORMAT,
                                 "version", CHECKPOINT_VERSION, "config", config, "classes",
                                 classes, "encoding", model->encoding);
    free(classes);
    if (model->spread.ranks > 1) {
        json_object_set_new(metadata, "ranks", json_sprintf("%d", model->spread.ranks));
    }
    if (model->data_checksum) {
        json_object_set_new(metadata, "data", json_sprintf("%08x", model->data_checksum));
    }
    return metadata;
}

ww_status ww_model_save(const ww_model *model, const char *path)
{
    REQUIRE(model);
    REQUIRE(path);
    json_t *metadata = describe(model);
    if (!metadata) {
        return ww_fail(WW_FILE_ERROR, "%s: the classes' names or the tokens are not UTF-8", path);
    }
    Snapshot snapshot = {0};
    ww_status status = take_snapshot(model, &snapshot);
    if (status == WW_SUCCESS) {
        status = safetensors_write(path, snapshot.tensors, snapshot.count, metadata, true);
    }
    for (Aspect aspect = 0; aspect < ASPECTS; aspect++) {
        free(snapshot.arrays[aspect]);
    }
    free(snapshot.tensors);
    free(snapshot.names);
    json_decref(metadata);
    return status;
}
