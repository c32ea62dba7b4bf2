/* What the tests of data sets share. They need no device. */
#pragma once

#include "models/dataset.h"
#include "models/model.h"
#include "unit/scratch.h"

#include <warpwise/dataset.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline ww_config config_of(ww_model_kind kind)
{
    return (ww_config){.model = kind, .context = 8, .seed = 1};
}

static inline ww_dataset *opened(const char *path, ww_model_kind kind, ww_data_options options)
{
    ww_config config = config_of(kind);
    ww_dataset *data = NULL;
    assert_succeeds(ww_dataset_open(path, &config, &options, &data));
    return data;
}

static inline void assert_not_opened(const char *path, ww_model_kind kind, const char *part)
{
    ww_config config = config_of(kind);
    ww_dataset *data;
    assert_fails_with(ww_dataset_open(path, &config, NULL, &data), part);
    assert_null(data);
}

/* As much of a model as reading needs. It borrows from the data set. */
static inline ww_model model_of(const ww_dataset *data, ww_model_kind kind)
{
    ww_model model = {config_of(kind), .class_names = data->class_names,
                      .encoding = data->encoding};
    model.config.image_height = data->height;
    model.config.image_width = data->width;
    model.config.image_channels = data->channels;
    model.config.classes = data->classes;
    model.config.vocabulary = data->vocabulary;
    return model;
}

static inline ww_inputs *inputs_of(const ww_model *model, const char *path)
{
    ww_inputs *inputs = NULL;
    assert_succeeds(ww_inputs_read(model, &path, 1, NULL, &inputs));
    return inputs;
}

static inline void assert_sound_examples(const ww_dataset *data, const Examples *examples)
{
    for (int64_t i = 0; examples->labels && i < examples->count; i++) {
        assert_in_range(examples->labels[i], 0, data->classes - 1);
        assert_true(data->kind != DATA_TEXTS || examples->starts[i + 1] > examples->starts[i]);
    }
    int64_t tokens = data->kind == DATA_TEXTS    ? examples->starts[examples->count]
                     : data->kind == DATA_STREAM ? examples->count
                                                 : 0;
    for (int64_t i = 0; i < tokens; i++) {
        assert_in_range(((const int32_t *)examples->values)[i], 0, data->vocabulary - 1);
    }
}

/* For a damaged file: it is refused by name, or gives what the trainer can rely on. */
static inline void assert_sound_or_refused(const char *path, ww_model_kind kind)
{
    ww_config config = config_of(kind);
    ww_dataset *data;
    ww_status status = ww_dataset_open(path, &config, NULL, &data);
    if (status != WW_SUCCESS) {
        assert_fails_with(status, path);
        return;
    }
    assert_true(data->training.count > 0);
    assert_sound_examples(data, &data->training);
    assert_sound_examples(data, &data->held_out);
    ww_dataset_close(data);
}
