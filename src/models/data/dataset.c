/* From samples to a data set: holds some examples out, and makes tokens. */
#include "models/data/builder.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { USUAL_WORDS = 20000 };
enum { LEAST_TOKENS = 2 }; /* of a text: one to read, and one to foresee */
#define USUAL_HELD_OUT 0.1

/* A model remembers the share, so that a resumed run does not learn what was held out. */
static double held_out_share(Samples *samples)
{
    double share = samples->options.held_out;
    share = share != 0 ? share : json_number_value(json_object_get(samples->layout, "held_out"));
    share = share != 0 && share < 1 ? share : USUAL_HELD_OUT;
    json_object_set_new(samples->layout, "held_out", json_real(fmax(share, -1)));
    return fmax(share, 0);
}

/* A test set is shuffled too: files are often sorted by class, and a measurement may take only the
 * first examples. */
static ww_status split(Builder *builder)
{
    Samples *samples = &builder->samples;
    int64_t *order = builder->order = calloc(samples->count, sizeof *order);
    if (!order) {
        return no_memory();
    }
    int64_t first = samples->training_count;
    for (int64_t i = 0; i < samples->count; i++) {
        uint64_t random = mix_seed(samples->config->seed, i - first);
        int64_t other = i < first ? i : first + (int64_t)(random % (i - first + 1));
        order[i] = order[other];
        order[other] = i;
    }
    int64_t held_out = (int64_t)ceil(held_out_share(samples) * (double)samples->count - 1e-6);
    builder->data->training.count = first ? first : ww_max(samples->count - held_out, 1);
    builder->data->held_out.count = samples->count - builder->data->training.count;
    return WW_SUCCESS;
}

/* Takes over the encoding. */
static ww_status adopt_tokenizer(Samples *samples, char *encoding)
{
    int result = json_object_update_new(samples->layout, json_loads(encoding, 0, NULL));
    free(encoding);
    return result == 0 ? WW_SUCCESS : no_memory();
}

/* From the training texts alone, so that the held-out ones have their share of unknown words. */
static ww_status learn_words(Builder *builder)
{
    Samples *samples = &builder->samples;
    int64_t count = builder->data->training.count;
    const char **texts = calloc(count, sizeof *texts);
    for (int64_t i = 0; texts && i < count; i++) {
        texts[i] = strings_at(&samples->texts, builder->order[i]);
    }
    char *encoding = NULL;
    int64_t size = samples->config->vocabulary ? samples->config->vocabulary : USUAL_WORDS;
    ww_status status = texts ? tokenizer_learn_words(texts, count, size, &encoding) : no_memory();
    free(texts);
    WW_TRY(status);
    return adopt_tokenizer(samples, encoding);
}

static ww_status finish_encoding(Builder *builder)
{
    const Samples *samples = &builder->samples;
    ww_dataset *data = builder->data;
    const char *known = samples->model ? samples->model->encoding : NULL;
    data->encoding = known ? strdup(known) : json_dumps(samples->layout, JSON_COMPACT);
    if (!data->encoding || !is_text_model(samples->config->model)) {
        return data->encoding ? WW_SUCCESS : no_memory();
    }
    bool has_tokenizer = json_object_get(samples->layout, "tokenizer");
    WW_TRY(tokenizer_create(has_tokenizer ? data->encoding : NULL, &builder->tokenizer));
    data->vocabulary = ww_max(tokenizer_size(builder->tokenizer),
                              samples->model ? samples->config->vocabulary : 0);
    return WW_SUCCESS;
}

static ww_status gather_texts(Builder *builder, const int64_t *order, Examples *examples)
{
    examples->starts = calloc(examples->count + 1, sizeof *examples->starts);
    ww_status status = examples->starts ? WW_SUCCESS : no_memory();
    Buffer tokens = {0};
    for (int64_t i = 0; i < examples->count && status == WW_SUCCESS; i++) {
        status = encode_example(builder->tokenizer, strings_at(&builder->samples.texts, order[i]),
                                builder->samples.config->context, &tokens);
        examples->starts[i + 1] = BUFFER_COUNT(tokens, int32_t);
    }
    examples->values = tokens.data;
    return status;
}

static ww_status gather(Builder *builder, const int64_t *order, Examples *examples)
{
    const Samples *samples = &builder->samples;
    examples->labels = calloc(examples->count + 1, sizeof *examples->labels);
    if (!examples->labels) {
        return no_memory();
    }
    for (int64_t i = 0; i < examples->count; i++) {
        examples->labels[i] = builder->renumbered[((int32_t *)samples->labels.data)[order[i]]];
    }
    if (builder->data->kind == DATA_TEXTS) {
        return gather_texts(builder, order, examples);
    }
    size_t bytes = samples->values.bytes / samples->count;
    char *values = examples->values = malloc(examples->count * bytes + 1);
    for (int64_t i = 0; values && i < examples->count; i++) {
        memcpy(values + i * bytes, (char *)samples->values.data + order[i] * bytes, bytes);
    }
    return values ? WW_SUCCESS : no_memory();
}

static ww_status build_classified(Builder *builder)
{
    Samples *samples = &builder->samples;
    ww_dataset *data = builder->data;
    WW_TRY(dataset_number_classes(builder));
    WW_TRY(split(builder));
    WW_TRY(dataset_note_rare_classes(builder));
    if (samples->config->model == WW_ENCODER) {
        data->kind = DATA_TEXTS;
        WW_TRY(samples->model ? WW_SUCCESS : learn_words(builder));
    } else {
        data->height = samples->shape.height;
        data->width = samples->shape.width;
        data->channels = samples->shape.channels;
        WW_TRY(data->height * data->width == 1 ? samples_widen(samples) : WW_SUCCESS);
        data->kind = samples->has_floats ? DATA_ROWS : DATA_PIXELS;
    }
    WW_TRY(finish_encoding(builder));
    WW_TRY(gather(builder, builder->order, &data->training));
    return gather(builder, builder->order + data->training.count, &data->held_out);
}

static ww_status join_files(Builder *builder, int64_t first, int64_t end, Examples *stream)
{
    int32_t divider = tokenizer_end_of_text(builder->tokenizer);
    Buffer tokens = {0};
    ww_status status = WW_SUCCESS;
    for (int64_t i = first; i < end && status == WW_SUCCESS; i++) {
        const char *text = strings_at(&builder->samples.texts, i);
        status = tokenizer_encode(builder->tokenizer, text, strlen(text), &tokens);
        if (status == WW_SUCCESS && divider >= 0 && i + 1 < end) {
            status = buffer_append(&tokens, &divider, sizeof divider);
        }
    }
    *stream = (Examples){BUFFER_COUNT(tokens, int32_t), tokens.data};
    return status;
}

/* The end of the text is held out. Scattered pieces would each have their neighbours learnt. */
static ww_status hold_out_end(ww_dataset *data, double share)
{
    int64_t count = (int64_t)(share * (double)data->training.count);
    if (count < LEAST_TOKENS || !data->training.values) {
        return WW_SUCCESS;
    }
    data->training.count -= count;
    Buffer end = {0};
    WW_TRY(buffer_append(&end, (int32_t *)data->training.values + data->training.count,
                         count * sizeof(int32_t)));
    data->held_out = (Examples){count, end.data};
    return WW_SUCCESS;
}

static ww_status build_stream(Builder *builder)
{
    Samples *samples = &builder->samples;
    ww_dataset *data = builder->data;
    data->kind = DATA_STREAM;
    double share = held_out_share(samples);
    int64_t first = samples->training_count;
    WW_TRY(finish_encoding(builder));
    WW_TRY(join_files(builder, 0, first ? first : samples->count, &data->training));
    WW_TRY(first ? join_files(builder, first, samples->count, &data->held_out)
                 : hold_out_end(data, share));
    if (data->training.count < LEAST_TOKENS || (first && data->held_out.count < LEAST_TOKENS)) {
        return FILE_ERROR(builder->path, "its training or its held-out text has a single token");
    }
    return WW_SUCCESS;
}

static ww_status choose_tokenizer(Samples *samples)
{
    const char *folder = samples->options.tokenizer;
    if (samples->model || !is_language_model(samples->config->model)) {
        bool is_allowed = !folder || json_object_get(samples->layout, "merges");
        return is_allowed
                   ? WW_SUCCESS
                   : ww_fail(WW_INVALID_ARGUMENT, "only a new gru or gpt can take a tokenizer");
    }
    if (!folder) {
        return json_object_set_new(samples->layout, "tokenizer", json_string("bytes")) == 0
                   ? WW_SUCCESS
                   : no_memory();
    }
    char *encoding;
    WW_TRY(tokenizer_read_gpt2(folder, &encoding));
    return adopt_tokenizer(samples, encoding);
}

static ww_status build(Builder *builder)
{
    Samples *samples = &builder->samples;
    builder->data = calloc(1, sizeof *builder->data);
    if (!builder->data) {
        return no_memory();
    }
    WW_TRY(choose_tokenizer(samples));
    WW_TRY(samples_read_data_set(samples, builder->path));
    WW_TRY((is_language_model(samples->config->model) ? build_stream : build_classified)(builder));
    WW_TRY(dataset_summarise(builder->data, &samples->notes));
    builder->data->summary = samples->notes.data;
    samples->notes = (Buffer){0};
    return WW_SUCCESS;
}

static ww_status open_data_set(const char *path, const ww_config *config, const ww_model *model,
                               const ww_data_options *options, ww_dataset **data)
{
    if (!path || !config || !data) {
        return ww_fail(WW_INVALID_ARGUMENT, "a data set needs a path, a model or its settings, and "
                                            "a place for the result: one of them is NULL");
    }
    Builder builder = {path};
    ww_status status = samples_begin(config, model, options, &builder.samples);
    if (status == WW_SUCCESS) {
        status = build(&builder);
    }
    if (status != WW_SUCCESS) {
        ww_dataset_close(builder.data);
    }
    *data = status == WW_SUCCESS ? builder.data : NULL;
    samples_end(&builder.samples);
    free(builder.order);
    free(builder.renumbered);
    tokenizer_destroy(builder.tokenizer);
    return status;
}

ww_status ww_dataset_open(const char *path, const ww_config *config, const ww_data_options *options,
                          ww_dataset **data)
{
    return open_data_set(path, config, NULL, options, data);
}

ww_status ww_dataset_open_for(const char *path, const ww_model *model,
                              const ww_data_options *options, ww_dataset **data)
{
    return open_data_set(path, model ? &model->config : NULL, model, options, data);
}

static void free_examples(Examples *examples)
{
    free(examples->values);
    free(examples->starts);
    free(examples->labels);
}

void ww_dataset_close(ww_dataset *data)
{
    if (!data) {
        return;
    }
    free_examples(&data->training);
    free_examples(&data->held_out);
    for (int64_t i = 0; data->class_names && i < data->classes; i++) {
        free(data->class_names[i]);
    }
    free(data->class_names);
    free(data->encoding);
    free(data->summary);
    free(data);
}
