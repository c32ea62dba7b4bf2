/**
 * @file
 * Generating text with a `gpt` or a `gru`, in libwarpwise-models.
 */
#pragma once

#include "model.h"

#ifdef __cplusplus
extern "C" {
#endif

/** A model made ready to generate: its tokenizer, its packed weights, and its cache or state. */
typedef struct ww_generator ww_generator;

/**
 * The model must outlive the generator, and must not be trained or changed in the meantime.
 *
 * @param samples How many texts each call of ww_generate() writes side by side, from 1 to 65,535.
 */
WW_API ww_status ww_generator_create(ww_model *model, int64_t samples, ww_generator **generator);

/** NULL is allowed. */
WW_API void ww_generator_destroy(ww_generator *generator);

/** One new token of one sample. */
typedef struct ww_piece {
    int64_t sample;
    int32_t token;
    /**
     * The whole UTF-8 characters that this token completes, and a NUL. It may be empty, and is for
     * the end-of-text token. Bytes that can be no character become U+FFFD.
     */
    const char *text;
    size_t bytes;
    bool is_last; /**< Of its sample. */
} ww_piece;

/** Start from zero and set the members by name. */
typedef struct ww_generation {
    /** With no prompt, a text starts after the end-of-text token, or else after a newline. */
    const char *prompt;
    const int32_t *prompt_tokens; /**< In place of `prompt`. */
    int64_t prompt_token_count;

    int64_t tokens;    /**< The most that each sample gets. */
    float temperature; /**< Zero always takes the likeliest token. */
    int64_t top_k;     /**< Draws among the k likeliest tokens alone. Zero is all. */
    uint64_t seed;
    bool ignores_end_of_text; /**< Otherwise that token ends its sample. */

    /**
     * Optional: gets each token while the device works on the next ones, with the samples taking
     * turns. The piece lasts until it returns. Returning false ends the call, with success.
     */
    bool (*on_piece)(const ww_piece *piece, void *context);
    void *context;
} ww_generation;

/** What a call did. */
typedef struct ww_generation_report {
    int64_t prompt_tokens;
    int64_t skipped_tokens; /**< At the start of a prompt that is longer than a gpt's context. */
    int64_t tokens;         /**< Of all the samples together. */
    double first_token_ms;  /**< From the start of the call. */
    double token_ms; /**< The mean time of each later step, which gives every sample a token. */
} ww_generation_report;

/**
 * Continues the prompt. The same seed gives the same text on the same card and build.
 *
 * A gpt sees at most `config.context` tokens. Of a longer prompt it reads the end. When a text
 * fills the context, the model forgets its older half, reads the newer half again, and goes on.
 * A gru carries its state through any length.
 *
 * @param report Optional.
 */
WW_API ww_status ww_generate(ww_generator *generator, const ww_generation *generation,
                             ww_generation_report *report);

#ifdef __cplusplus
}
#endif
