/* A model's life: making it, changing its settings, and freeing it. */
#include "models/config.h"
#include "models/feed.h"
#include "models/pass.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FEATURES = 1 << 24, MOST_TOKENS = 1 << 26 };

static ww_type type_for(ww_precision precision)
{
    if (precision == WW_PRECISION_BF16) {
        return WW_BF16;
    }
    return precision == WW_PRECISION_FP16 ? WW_F16 : WW_F32;
}

static int64_t usual_heads(int64_t width)
{
    if (width % 64 == 0) {
        return width / 64;
    }
    return width % 32 == 0 ? width / 32 : 1;
}

static ww_status check_data_sizes(const ww_config *config, InputKind input)
{
    int64_t features = config->image_height * config->image_width * config->image_channels;
    const char *missing = NULL;
    if (input == TAKES_FEATURES && features == 0) {
        missing = "image_height, image_width and image_channels";
    } else if (input != TAKES_FEATURES && config->vocabulary == 0) {
        missing = "vocabulary";
    } else if (input != TAKES_STREAM && config->classes == 0) {
        missing = "classes";
    }
    if (missing) {
        return ww_fail(WW_INVALID_ARGUMENT, "%s must be set, or come from a data set", missing);
    }
    if (features > MOST_FEATURES) {
        return ww_fail(WW_INVALID_ARGUMENT, "an example has %lld numbers, and may have 2^24",
                       (long long)features);
    }
    return WW_SUCCESS;
}

static ww_status check_batch(const ww_config *config)
{
    if (config->batch % config->micro_batches != 0) {
        return ww_fail(WW_INVALID_ARGUMENT, "batch is %lld, which is no multiple of micro_batches",
                       (long long)config->batch);
    }
    if (config->sequence > config->context) {
        return ww_fail(WW_INVALID_ARGUMENT, "sequence is %lld, and may be at most context, %lld",
                       (long long)config->sequence, (long long)config->context);
    }
    if (config->batch * config_sequence(config) > MOST_TOKENS) {
        return ww_fail(WW_INVALID_ARGUMENT, "a batch may have 2^26 tokens: lower batch");
    }
    return WW_SUCCESS;
}

/* Checks the settings as a whole, and fills in those that follow from others. */
static ww_status settle(ww_config *config)
{
    WW_TRY(config_check(config));
    const Architecture *architecture = architecture_of(config->model);
    if (!architecture) {
        return ww_fail(WW_INVALID_ARGUMENT, "this program was built without the %s",
                       ww_model_kind_name(config->model));
    }
    config->heads = config->heads ? config->heads : usual_heads(config->width);
    WW_TRY(check_data_sizes(config, architecture->input));
    WW_TRY(check_batch(config));
    return architecture->check ? architecture->check(config) : WW_SUCCESS;
}

ww_status model_keep_if_made(ww_status status, ww_model **model)
{
    if (status != WW_SUCCESS) {
        ww_model_destroy(*model);
        *model = NULL;
    }
    return status;
}

ww_status model_describe(const ww_config *config, ww_model **model)
{
    *model = NULL;
    ww_config settled = *config;
    WW_TRY(settle(&settled));
    *model = calloc(1, sizeof **model);
    if (!*model) {
        return check_host_memory(false);
    }
    (*model)->config = settled;
    (*model)->type = type_for(settled.precision);
    return model_keep_if_made(network_build(*model), model);
}

/* Gives the model a copy of its parameters in `type`, and leaves it as it was if that fails. */
static ww_status replace_weights(ww_model *model, ww_type type)
{
    void *weights = model->master;
    if (type != WW_F32) {
        WW_TRY(device_allocate(&weights, (size_t)model->trained_end * ww_type_bytes(type),
                               "the 16-bit parameters"));
    }
    if (model->weights != model->master) {
        cudaFree(model->weights);
    }
    model->weights = weights;
    model->type = type;
    return model_round_weights(model, 0, model->trained_end);
}

ww_status model_allocate(ww_model *model)
{
    size_t bytes = (size_t)model->statistics_end * sizeof(float);
    ww_status status = device_allocate_zeros(&model->master, bytes, "the parameters");
    status = status ? status : replace_weights(model, model->type);
    if (status == WW_OUT_OF_MEMORY) {
        return ww_fail(status, "%s: lower width or layers", ww_last_error());
    }
    return status;
}

ww_status model_create_blank(const ww_config *config, ww_model **model)
{
    WW_TRY(model_describe(config, model));
    return model_keep_if_made(model_allocate(*model), model);
}

ww_status model_name_things(ww_model *model, const char *const *class_names, const char *encoding)
{
    int64_t classes = model->config.classes;
    model->class_names = calloc((size_t)classes + 1, sizeof(char *));
    model->encoding = encoding ? strdup(encoding) : NULL;
    if (!model->class_names || (encoding && !model->encoding)) {
        return check_host_memory(false);
    }
    for (int64_t i = 0; i < classes; i++) {
        char number[24];
        snprintf(number, sizeof number, "%lld", (long long)i);
        model->class_names[i] = strdup(class_names ? class_names[i] : number);
        WW_TRY(check_host_memory(model->class_names[i]));
    }
    return WW_SUCCESS;
}

ww_status ww_model_create(const ww_config *config, const ww_dataset *data, ww_model **model)
{
    REQUIRE(model);
    *model = NULL;
    REQUIRE(config);
    ww_config sized = *config;
    if (data) {
        WW_TRY(check_kind_of_data(config->model, data));
        take_sizes_from_data(&sized, data);
    }
    WW_TRY(model_create_blank(&sized, model));
    ww_status status = model_name_things(
        *model, data ? (const char *const *)data->class_names : NULL, data ? data->encoding : NULL);
    return model_keep_if_made(status ? status : model_initialise(*model, data), model);
}

void model_drop_last_pass(ww_model *model)
{
    pass_destroy(model->last_pass);
    cudaFree(model->staging);
    model->last_pass = NULL;
    model->staging = NULL;
}

void ww_model_destroy(ww_model *model)
{
    if (!model) {
        return;
    }
    model_drop_last_pass(model);
    model_drop_training(model);
    if (model->weights != model->master) {
        cudaFree(model->weights);
    }
    cudaFree(model->master);
    for (char **name = model->class_names; name && *name; name++) {
        free(*name);
    }
    free(model->class_names);
    free(model->encoding);
    free(model->parameters);
    network_destroy(model->network);
    free(model);
}

const ww_config *ww_model_config(const ww_model *model)
{
    return model ? &model->config : NULL;
}

ww_status ww_model_configure(ww_model *model, const ww_config *config)
{
    REQUIRE(model);
    REQUIRE(config);
    ww_config settled = *config;
    settled.heads = settled.heads ? settled.heads : model->config.heads;
    WW_TRY(config_check(&settled));
    WW_TRY(config_check_same_sizes(&model->config, &settled));
    WW_TRY(settle(&settled));
    if (settled.optimizer != model->config.optimizer) {
        model_drop_training(model); /* one optimiser's moments mean nothing to another */
    }
    if (type_for(settled.precision) != model->type) {
        WW_TRY(replace_weights(model, type_for(settled.precision)));
    }
    model_drop_last_pass(model);
    model->config = settled;
    return network_build(model);
}

const char *ww_model_class_name(const ww_model *model, int64_t index)
{
    bool exists = model && model->class_names && index >= 0 && index < model->config.classes;
    return exists ? model->class_names[index] : NULL;
}

size_t model_device_bytes(const ww_model *model)
{
    size_t copy = model->type == WW_F32 ? 0 : ww_type_bytes(model->type);
    size_t training = model->state ? 3 * sizeof(float) : 0;
    return (size_t)model->statistics_end * sizeof(float) +
           (size_t)model->trained_end * (copy + training);
}
