/* Finding, reading and writing a model's parameters. */
#include "models/model.h"

#include <string.h>
#include <warpwise/convert.h>

const Parameter *model_find(const ww_model *model, const char *name)
{
    for (int i = 0; i < model->parameter_count; i++) {
        if (strcmp(model->parameters[i].name, name) == 0) {
            return &model->parameters[i];
        }
    }
    return NULL;
}

const ww_parameter *ww_model_parameter(const ww_model *model, int index)
{
    bool exists = model && index >= 0 && index < model->parameter_count;
    return exists ? &model->parameters[index].about : NULL;
}

int64_t ww_model_size(const ww_model *model)
{
    int64_t size = 0;
    for (int i = 0; model && i < model->parameter_count; i++) {
        size += model->parameters[i].about.is_trained ? model->parameters[i].about.count : 0;
    }
    return size;
}

ww_status model_round_weights(ww_model *model, int64_t offset, int64_t count)
{
    if (model->type == WW_F32 || offset >= model->trained_end) {
        return WW_SUCCESS;
    }
    ww_convert_args rounding = {
        .rows = 1,
        .columns = count,
        .input_type = WW_F32,
        .input = model->master + offset,
        .output_type = model->type,
        .output = (char *)model->weights + (size_t)offset * ww_type_bytes(model->type),
    };
    WW_TRY(ww_convert(&rounding, NULL));
    return check_cuda("rounding the parameters", cudaStreamSynchronize(NULL));
}

/* NULL, with a message, unless the model has a parameter of that name and count. */
static const Parameter *find_for_copy(const ww_model *model, const char *name, const float *values,
                                      int64_t count)
{
    if (!model || !name || !values) {
        ww_fail(WW_INVALID_ARGUMENT, "the model, the name or the values are NULL");
        return NULL;
    }
    const Parameter *parameter = model_find(model, name);
    if (!parameter) {
        ww_fail(WW_INVALID_ARGUMENT, "the model has no parameter '%s'", name);
    } else if (parameter->about.count != count) {
        ww_fail(WW_INVALID_ARGUMENT, "'%s' has %lld elements, and count is %lld", name,
                (long long)parameter->about.count, (long long)count);
        return NULL;
    }
    return parameter;
}

ww_status ww_model_read(const ww_model *model, const char *name, float *values, int64_t count)
{
    const Parameter *parameter = find_for_copy(model, name, values, count);
    if (!parameter) {
        return WW_INVALID_ARGUMENT;
    }
    return download(values, model->master + parameter->offset, (size_t)count * sizeof(float));
}

ww_status ww_model_write(ww_model *model, const char *name, const float *values, int64_t count)
{
    const Parameter *parameter = find_for_copy(model, name, values, count);
    if (!parameter) {
        return WW_INVALID_ARGUMENT;
    }
    WW_TRY(upload(model->master + parameter->offset, values, (size_t)count * sizeof(float)));
    return model_round_weights(model, parameter->offset, count);
}

ww_status ww_model_read_gradient(const ww_model *model, const char *name, float *values,
                                 int64_t count)
{
    const Parameter *parameter = find_for_copy(model, name, values, count);
    if (!parameter) {
        return WW_INVALID_ARGUMENT;
    }
    if (!parameter->about.is_trained || !model->state) {
        return ww_fail(WW_INVALID_ARGUMENT, "'%s' has no gradient: %s", name,
                       parameter->about.is_trained ? "no backward pass has run"
                                                   : "it is not trained");
    }
    WW_TRY(download(values, model->gradient + parameter->offset, (size_t)count * sizeof(float)));
    if (scales_loss(&model->config)) {
        float scale = 1;
        WW_TRY(download(&scale, &model->state->loss_scale, sizeof scale));
        for (int64_t i = 0; i < count; i++) {
            values[i] /= scale;
        }
    }
    return WW_SUCCESS;
}

int64_t model_largest_count(const ww_model *model)
{
    int64_t largest = 1;
    for (int i = 0; i < model->parameter_count; i++) {
        largest = ww_max(largest, model->parameters[i].about.count);
    }
    return largest;
}
