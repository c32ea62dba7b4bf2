/* The text side of generating: a prompt into tokens, and tokens into whole characters. */
#pragma once

#include "io/tokenizer.h"

#include <warpwise/generate.h>

/* Appends at least one token to a buffer of int32_t, and all of them lie in the vocabulary. */
ww_status encode_prompt(const Tokenizer *tokenizer, int64_t vocabulary,
                        const ww_generation *generation, Buffer *tokens);

/* Adds a token's bytes to `pending`, and moves the characters that are now whole from there to
 * `text`, which is emptied first. With `is_last` nothing stays behind. */
ww_status take_characters(Buffer *pending, const char *bytes, size_t count, bool is_last,
                          Buffer *text);
