/* Greedy generation from a folder, in calls that are easy to make from Python. */
#include "io/tokenizer.h"
#include "models/model.h"

#include <warpwise/generate.h>

static ww_model *model;
static ww_generator *generator;
static Tokenizer *tokenizer;

/* What the latest call gave: the prompt's tokens and the new ones, and the new text. */
static Buffer tokens, text;

WW_API void oracle_close(void)
{
    tokenizer_destroy(tokenizer);
    ww_generator_destroy(generator);
    ww_model_destroy(model);
}

WW_API ww_status oracle_open(const char *folder, const char *setting)
{
    WW_TRY(ww_model_load(folder, WW_FOR_INFERENCE, &model));
    ww_config config = *ww_model_config(model);
    WW_TRY(ww_config_set(&config, setting));
    WW_TRY(ww_model_configure(model, &config));
    WW_TRY(tokenizer_create(model->encoding, &tokenizer));
    return ww_generator_create(model, 1, &generator);
}

static bool keep_piece(const ww_piece *piece, void *context)
{
    (void)context;
    return buffer_append(&tokens, &piece->token, sizeof piece->token) == WW_SUCCESS &&
           buffer_append(&text, piece->text, piece->bytes) == WW_SUCCESS;
}

WW_API ww_status oracle_encode(const char *prompt, size_t bytes, Buffer *result)
{
    tokens.bytes = text.bytes = 0;
    WW_TRY(tokenizer_encode(tokenizer, prompt, bytes, &tokens));
    *result = tokens;
    return WW_SUCCESS;
}

WW_API ww_status oracle_generate(const char *prompt, size_t bytes, int count, Buffer results[2])
{
    WW_TRY(oracle_encode(prompt, bytes, &results[0]));
    ww_generation generation = {prompt, .tokens = count, .on_piece = keep_piece};
    WW_TRY(ww_generate(generator, &generation, NULL));
    results[0] = tokens;
    results[1] = text;
    return WW_SUCCESS;
}
