/* From samples to a batch for a classifier. */
#include "models/data/samples.h"

#include <stdlib.h>
#include <string.h>

typedef struct Inputs {
    ww_inputs public; /* first, so that a pointer to it is one to all of this */
    Samples samples;
    const char **names;
    int32_t *tokens;
} Inputs;

ww_status encode_example(const Tokenizer *tokenizer, const char *text, int64_t context,
                         Buffer *tokens)
{
    size_t start = tokens->bytes;
    WW_TRY(tokenizer_encode(tokenizer, text, strlen(text), tokens));
    if (tokens->bytes == start) {
        return buffer_append(tokens, &(int32_t){0}, sizeof(int32_t));
    }
    if (context > 0) {
        tokens->bytes =
            ww_min((int64_t)tokens->bytes, (int64_t)(start + context * sizeof(int32_t)));
    }
    return WW_SUCCESS;
}

static ww_status fill_tokens(Inputs *inputs, const Tokenizer *tokenizer, Buffer *text)
{
    const Samples *samples = &inputs->samples;
    int64_t context = samples->config->context;
    size_t bytes = samples->count * context * sizeof(int32_t);
    inputs->tokens = malloc(bytes + 1);
    if (!inputs->tokens) {
        return no_memory();
    }
    memset(inputs->tokens, -1, bytes);
    for (int64_t i = 0; i < samples->count; i++) {
        text->bytes = 0;
        WW_TRY(encode_example(tokenizer, strings_at(&samples->texts, i), context, text));
        memcpy(inputs->tokens + i * context, text->data, text->bytes);
    }
    inputs->public.batch.tokens = inputs->tokens;
    inputs->public.batch.length = context;
    return WW_SUCCESS;
}

static ww_status make_batch(Inputs *inputs)
{
    Samples *samples = &inputs->samples;
    inputs->names = calloc(samples->count + 1, sizeof *inputs->names);
    if (!inputs->names) {
        return no_memory();
    }
    for (int64_t i = 0; i < samples->count; i++) {
        inputs->names[i] = strings_at(&samples->names, i);
    }
    inputs->public = (ww_inputs){{samples->count, .labels = samples->labels.data}, inputs->names};
    if (samples->config->model != WW_ENCODER) {
        WW_TRY(samples_widen(samples));
        inputs->public.batch.features = samples->values.data;
        return WW_SUCCESS;
    }
    Tokenizer *tokenizer;
    Buffer text = {0};
    WW_TRY(tokenizer_create(samples->model->encoding, &tokenizer));
    ww_status status = fill_tokens(inputs, tokenizer, &text);
    free(text.data);
    tokenizer_destroy(tokenizer);
    return status;
}

static ww_status add_text(Samples *samples, const char *text)
{
    if (samples->config->model != WW_ENCODER) {
        return ww_fail(WW_INVALID_ARGUMENT, "only an encoder classifies text");
    }
    WW_TRY(strings_add(&samples->texts, text, strlen(text)));
    return samples_finish(samples, text, 0, NULL);
}

typedef ww_status (*Adder)(Samples *samples, const char *item);

static ww_status make_inputs(const ww_model *model, Adder add, const char *const *items,
                             int64_t count, const ww_data_options *options, ww_inputs **result)
{
    if (!model || !result || (!items && count > 0)) {
        return ww_fail(WW_INVALID_ARGUMENT, "the model, the inputs or the result's place is NULL");
    }
    *result = NULL;
    if (is_language_model(model->config.model)) {
        return ww_fail(WW_INVALID_ARGUMENT, "a gru or a gpt does not classify: it generates text");
    }
    Inputs *inputs = calloc(1, sizeof *inputs);
    if (!inputs) {
        return no_memory();
    }
    ww_status status = samples_begin(&model->config, model, options, &inputs->samples);
    for (int64_t i = 0; i < count && status == WW_SUCCESS; i++) {
        status = add(&inputs->samples, items[i]);
    }
    if (status == WW_SUCCESS) {
        status = make_batch(inputs);
    }
    if (status != WW_SUCCESS) {
        ww_inputs_free(&inputs->public);
        return status;
    }
    *result = &inputs->public;
    return WW_SUCCESS;
}

ww_status ww_inputs_read(const ww_model *model, const char *const *paths, int64_t count,
                         const ww_data_options *options, ww_inputs **inputs)
{
    return make_inputs(model, samples_read, paths, count, options, inputs);
}

ww_status ww_inputs_from_texts(const ww_model *model, const char *const *texts, int64_t count,
                               ww_inputs **inputs)
{
    return make_inputs(model, add_text, texts, count, NULL, inputs);
}

void ww_inputs_free(ww_inputs *public)
{
    Inputs *inputs = (Inputs *)public;
    if (inputs) {
        samples_end(&inputs->samples);
        free(inputs->names);
        free(inputs->tokens);
        free(inputs);
    }
}
