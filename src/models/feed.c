#include "models/feed.h"

#include "models/config.h"

#include <string.h>
#include <zlib.h>

ww_status check_kind_of_data(ww_model_kind kind, const ww_dataset *data)
{
    static const char *const HOLDS[] = {"labelled images", "labelled rows of numbers",
                                        "text with no labels", "labelled texts"};
    static const char *const SUITS[] = {"mlp or cnn", "mlp", "gpt or gru", "encoder"};
    bool suits[] = {
        [DATA_PIXELS] = kind == WW_MLP || kind == WW_CNN,
        [DATA_ROWS] = kind == WW_MLP || (kind == WW_CNN && data->height > 1),
        [DATA_STREAM] = kind == WW_GPT || kind == WW_GRU,
        [DATA_TEXTS] = kind == WW_ENCODER,
    };
    if (!suits[data->kind]) {
        return ww_fail(WW_INVALID_ARGUMENT, "this data is %s, which suits %s, and not %s",
                       HOLDS[data->kind], SUITS[data->kind], ww_model_kind_name(kind));
    }
    return WW_SUCCESS;
}

static bool has_features(const ww_dataset *data)
{
    return data->kind == DATA_PIXELS || data->kind == DATA_ROWS;
}

void take_sizes_from_data(ww_config *config, const ww_dataset *data)
{
    if (has_features(data)) {
        config->image_height = data->height;
        config->image_width = data->width;
        config->image_channels = data->channels;
    } else {
        config->vocabulary = ww_max(config->vocabulary, data->vocabulary);
    }
    config->classes = data->kind == DATA_STREAM ? 0 : data->classes;
}

static ww_status check_same_names(const ww_model *model, const ww_dataset *data)
{
    for (int64_t i = 0; data->class_names && model->class_names && i < data->classes; i++) {
        if (strcmp(data->class_names[i], model->class_names[i]) != 0) {
            return ww_fail(WW_INVALID_ARGUMENT, "its class %lld is '%s', and the model's is '%s'",
                           (long long)i, data->class_names[i], model->class_names[i]);
        }
    }
    if (data->encoding && model->encoding && strcmp(data->encoding, model->encoding) != 0) {
        return ww_fail(WW_INVALID_ARGUMENT, "it has other %s than the model was made for",
                       has_features(data) ? "columns" : "tokens");
    }
    return WW_SUCCESS;
}

ww_status check_data_suits(const ww_model *model, const ww_dataset *data)
{
    WW_TRY(check_kind_of_data(model->config.model, data));
    ww_config sized = model->config;
    take_sizes_from_data(&sized, data);
    if (config_check_same_sizes(&model->config, &sized) != WW_SUCCESS ||
        check_same_names(model, data) != WW_SUCCESS) {
        return ww_fail(WW_INVALID_ARGUMENT, "the data does not suit the model: %s",
                       ww_last_error());
    }
    return WW_SUCCESS;
}

/* There must be at least one example. */
static size_t values_bytes(const ww_dataset *data, const Examples *examples)
{
    size_t features = (size_t)(examples->count * data->height * data->width * data->channels);
    switch (data->kind) {
    case DATA_PIXELS:
        return features;
    case DATA_ROWS:
        return features * sizeof(float);
    case DATA_STREAM:
        return (size_t)examples->count * sizeof(int32_t);
    default:
        return (size_t)examples->starts[examples->count] * sizeof(int32_t);
    }
}

/* zlib takes NULL as a request to start again. */
static uLong add_to_checksum(uLong checksum, const void *data, size_t bytes)
{
    return data ? crc32_z(checksum, data, bytes) : checksum;
}

uint32_t checksum_of(const ww_dataset *data, const Examples *examples)
{
    if (examples->count == 0) {
        return 0;
    }
    size_t count = (size_t)examples->count;
    uLong checksum = add_to_checksum(0, examples->values, values_bytes(data, examples));
    checksum = add_to_checksum(checksum, examples->starts, count * sizeof *examples->starts);
    return (uint32_t)add_to_checksum(checksum, examples->labels, count * sizeof *examples->labels);
}

static ww_status allocate(Feed *feed, size_t bytes)
{
    size_t free_bytes = 0;
    size_t all_bytes = 0;
    WW_TRY(check_cuda("asking for free memory", cudaMemGetInfo(&free_bytes, &all_bytes)));
    feed->is_on_host = bytes > free_bytes / 2;
    if (feed->is_on_host) {
        return check_cuda("pinning the data set", cudaMallocHost(&feed->memory, bytes));
    }
    feed->device_bytes = bytes;
    return device_allocate(&feed->memory, bytes, "the data set");
}

ww_status feed_open(const ww_model *model, const ww_dataset *data, const Examples *examples,
                    Feed *feed)
{
    static const ww_examples_kind KINDS[] = {WW_BYTE_FEATURES, WW_FLOAT_FEATURES, WW_TOKEN_STREAM,
                                             WW_TOKEN_TEXTS};
    int64_t length = has_features(data) ? data->height * data->width * data->channels
                                        : config_sequence(&model->config);
    *feed = (Feed){.source = {KINDS[data->kind], examples->count, length}};
    if (examples->count == 0) {
        return WW_SUCCESS;
    }
    /* The widest elements come first, which keeps all three aligned. */
    size_t count = (size_t)examples->count;
    size_t starts = data->kind == DATA_TEXTS ? (count + 1) * sizeof(int64_t) : 0;
    size_t labels = data->kind == DATA_STREAM ? 0 : count * sizeof(int32_t);
    size_t values = values_bytes(data, examples);
    WW_TRY(allocate(feed, starts + labels + values));

    char *memory = feed->memory;
    if (starts) {
        feed->source.starts = feed->memory;
        WW_TRY(upload(memory, examples->starts, starts));
    }
    if (labels) {
        feed->source.labels = (const int32_t *)(memory + starts);
        WW_TRY(upload(memory + starts, examples->labels, labels));
    }
    feed->source.values = memory + starts + labels;
    return upload(memory + starts + labels, examples->values, values);
}

void feed_close(Feed *feed)
{
    if (feed->is_on_host) {
        cudaFreeHost(feed->memory);
    } else {
        cudaFree(feed->memory);
    }
    *feed = (Feed){0};
}

ww_status gather_into(const Pass *pass, ww_examples_args examples, ww_stream stream)
{
    const ww_model *model = pass->model;
    if (architecture_of(model->config.model)->input == TAKES_FEATURES) {
        examples.mean = model->master + model_find(model, "input.mean")->offset;
        examples.scale = model->master + model_find(model, "input.scale")->offset;
        examples.channels = model->config.image_channels;
    }
    examples.type = model->type;
    examples.batch = pass->batch;
    examples.batch_values = pass->features;
    examples.batch_labels = pass->labels;
    examples.batch_lengths = pass->lengths;
    return ww_examples_gather(&examples, stream);
}
