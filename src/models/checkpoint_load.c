/* Nothing in a file is believed until it is checked: its settings may ask for any amount of memory,
 * so they are held against its tensors before any is taken. */
#include "io/reading.h"
#include "models/checkpoint.h"
#include "models/config.h"
#include "models/gpt2_folder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static ww_status check_format(const Safetensors *file)
{
    const char *format = safetensors_metadata(file, "format");
    const char *version = safetensors_metadata(file, "version");
    if (!format || strcmp(format, CHECKPOINT_FORMAT) != 0) {
        return FILE_ERROR(file->path, "it is a safetensors file, but no checkpoint of Warpwise's. "
                                      "For GPT-2's published weights, name their folder");
    }
    if (!version || strcmp(version, CHECKPOINT_VERSION) != 0) {
        return FILE_ERROR(file->path, "its format has version '%.20s', and this Warpwise reads %s",
                          version ? version : "", CHECKPOINT_VERSION);
    }
    return WW_SUCCESS;
}

static ww_status describe_model(const Safetensors *file, ww_model **model)
{
    WW_TRY(check_format(file));
    const char *text = safetensors_metadata(file, "config");
    if (!text) {
        return FILE_ERROR(file->path, "its metadata has no 'config'");
    }
    ww_config config;
    ww_status status = config_parse(&config, "config", text, strlen(text), true);
    status = status ? status : model_describe(&config, model);
    return status ? FILE_ERROR(file->path, "%s", ww_last_error()) : WW_SUCCESS;
}

static ww_status check_tensors(const Safetensors *file, const ww_model *model)
{
    for (int i = 0; i < model->parameter_count; i++) {
        const ww_parameter *wanted = &model->parameters[i].about;
        const StoredTensor *found = safetensors_find(file, wanted->name);
        if (!found) {
            return FILE_ERROR(file->path, "it has no tensor '%s'", wanted->name);
        }
        if (tensor_elements(found) != wanted->count) {
            return FILE_ERROR(file->path, "tensor '%s' has %lld elements, and its config says %lld",
                              wanted->name, (long long)tensor_elements(found),
                              (long long)wanted->count);
        }
    }
    for (size_t i = 0; i < file->count; i++) {
        const char *name = file->tensors[i].name;
        if (!model_find(model, name) && strncmp(name, "optimizer.", strlen("optimizer.")) != 0) {
            return FILE_ERROR(file->path, "its config has no place for its tensor '%.80s'", name);
        }
    }
    return WW_SUCCESS;
}

static ww_status read_names(const Safetensors *file, ww_model *model)
{
    size_t classes = (size_t)model->config.classes;
    const char *text = safetensors_metadata(file, "classes");
    json_t *list = text ? json_loads(text, 0, NULL) : NULL;
    const char **names = calloc(classes + 1, sizeof *names);
    bool is_right = json_is_array(list) && json_array_size(list) == classes;
    for (size_t i = 0; names && is_right && i < classes; i++) {
        names[i] = json_string_value(json_array_get(list, i));
        is_right = names[i] != NULL;
    }
    ww_status status = check_host_memory(names);
    if (status == WW_SUCCESS) {
        status = is_right ? model_name_things(model, names, safetensors_metadata(file, "encoding"))
                          : FILE_ERROR(file->path, "'classes' is no list of %zu names", classes);
    }
    free(names);
    json_decref(list);
    return status;
}

static ww_status read_aspect(const Safetensors *file, ww_model *model, Aspect aspect, float *values)
{
    for (int i = 0; i < model->parameter_count; i++) {
        const Parameter *parameter = &model->parameters[i];
        if (aspect != ASPECT_VALUES && !parameter->about.is_trained) {
            continue;
        }
        TensorName name;
        StoredTensor wanted = tensor_of(parameter, aspect, &name);
        WW_TRY(safetensors_read(file, &wanted, values));
        if (!are_finite(values, parameter->about.count)) {
            return FILE_ERROR(file->path, "tensor '%s' holds a NaN or an infinity", name.text);
        }
        WW_TRY(upload(array_of(model, aspect) + parameter->offset, values,
                      (size_t)parameter->about.count * sizeof *values));
    }
    return WW_SUCCESS;
}

static ww_status read_spread(const Safetensors *file, ww_model *model)
{
    const char *text = safetensors_metadata(file, "ranks");
    char *end = NULL;
    long ranks = strtol(text ? text : "1", &end, 10);
    if (*end || ranks < 1 || ranks > 1 << 20) {
        return FILE_ERROR(file->path, "its 'ranks' is no count of processes");
    }
    model->spread = (Spread){(int)ranks, model->config.batch};
    return WW_SUCCESS;
}

static ww_status read_data_checksum(const Safetensors *file, ww_model *model)
{
    const char *text = safetensors_metadata(file, "data");
    char *end = NULL;
    model->data_checksum = (uint32_t)strtoul(text ? text : "0", &end, 16);
    model->is_resuming = true;
    return *end ? FILE_ERROR(file->path, "its 'data' is no checksum") : WW_SUCCESS;
}

static ww_status read_optimiser(const Safetensors *file, ww_model *model, float *values)
{
    int64_t counts[3];
    StepState state = {0};
    WW_TRY(safetensors_read(file, &STORED_COUNTS, counts));
    WW_TRY(safetensors_read(file, &STORED_LOSS_SCALE, &state.loss_scale));
    bool are_in_order = counts[2] >= 0 && counts[2] <= counts[1] && counts[1] <= counts[0];
    if (!are_in_order || counts[0] > (int64_t)1 << 40 ||
        !(state.loss_scale > 0 && isfinite(state.loss_scale))) {
        return FILE_ERROR(file->path, "its optimiser's counts or loss scale make no sense");
    }
    state.progress = (ww_optimizer_progress){counts[0], counts[1], counts[2]};
    WW_TRY(read_spread(file, model));
    WW_TRY(read_data_checksum(file, model));
    WW_TRY(model_prepare_training(model));
    WW_TRY(upload(model->state, &state, sizeof state));
    WW_TRY(read_aspect(file, model, ASPECT_FIRST_MOMENT, values));
    return read_aspect(file, model, ASPECT_SECOND_MOMENT, values);
}

static ww_status read_model(const Safetensors *file, ww_purpose purpose, ww_model *model)
{
    WW_TRY(check_tensors(file, model));
    WW_TRY(read_names(file, model));
    WW_TRY(model_allocate(model));
    float *values = malloc((size_t)model_largest_count(model) * sizeof *values);
    if (!values) {
        return check_host_memory(false);
    }
    ww_status status = read_aspect(file, model, ASPECT_VALUES, values);
    if (!status && purpose == WW_FOR_RESUMING && safetensors_find(file, STORED_COUNTS.name)) {
        status = read_optimiser(file, model, values);
    }
    free(values);
    return status ? status : model_round_weights(model, 0, model->trained_end);
}

ww_status ww_model_load(const char *path, ww_purpose purpose, ww_model **model)
{
    REQUIRE(model);
    *model = NULL;
    REQUIRE(path);
    if (path_is_folder(path)) {
        return gpt2_load(path, purpose, model);
    }
    Safetensors file;
    WW_TRY(safetensors_open(path, &file));
    ww_status status = describe_model(&file, model);
    if (*model) {
        status = read_model(&file, purpose, *model);
    }
    safetensors_close(&file);
    return model_keep_if_made(status, model);
}
