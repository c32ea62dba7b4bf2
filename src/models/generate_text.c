#include "models/generate_text.h"

#include <string.h>

static ww_status append_prompt(const Tokenizer *tokenizer, const ww_generation *generation,
                               Buffer *tokens)
{
    int64_t count = generation->prompt_token_count;
    if (count < 0 || count > INT32_MAX) {
        return ww_fail(WW_INVALID_ARGUMENT, "ww_generate: prompt_token_count is %lld",
                       (long long)count);
    }
    if (count > 0 && !generation->prompt_tokens) {
        return ww_fail(WW_INVALID_ARGUMENT, "ww_generate: prompt_tokens is NULL");
    }
    if (generation->prompt && count > 0) {
        return ww_fail(WW_INVALID_ARGUMENT,
                       "ww_generate: give either prompt or prompt_tokens, and not both");
    }
    if (count > 0) {
        return buffer_append(tokens, generation->prompt_tokens, (size_t)count * sizeof(int32_t));
    }
    const char *prompt = generation->prompt ? generation->prompt : "";
    return tokenizer_encode(tokenizer, prompt, strlen(prompt), tokens);
}

ww_status encode_prompt(const Tokenizer *tokenizer, int64_t vocabulary,
                        const ww_generation *generation, Buffer *tokens)
{
    WW_TRY(append_prompt(tokenizer, generation, tokens));
    int32_t end_of_text = tokenizer_end_of_text(tokenizer);
    if (tokens->bytes == 0) {
        int32_t first = end_of_text >= 0 ? end_of_text : '\n';
        WW_TRY(buffer_append(tokens, &first, sizeof first));
    }
    const int32_t *ids = tokens->data;
    for (int64_t i = 0; i < BUFFER_COUNT(*tokens, int32_t); i++) {
        if (ids[i] < 0 || ids[i] >= vocabulary) {
            return ww_fail(
                WW_INVALID_ARGUMENT,
                "ww_generate: the prompt has the token %d, and the model knows only 0 to %lld",
                (int)ids[i], (long long)vocabulary - 1);
        }
    }
    return WW_SUCCESS;
}

/* The length of the character that starts with this byte. */
static size_t character_bytes(unsigned char first)
{
    return 1 + (first >= 0xc0) + (first >= 0xe0) + (first >= 0xf0);
}

/* How many bytes at the end start a character that more bytes could complete. */
static size_t unfinished_bytes(const unsigned char *text, size_t count)
{
    for (size_t tail = 1; tail <= count && tail < 4; tail++) {
        unsigned char byte = text[count - tail];
        if ((byte & 0xc0) != 0x80) {
            return tail < character_bytes(byte) ? tail : 0;
        }
    }
    return 0;
}

ww_status take_characters(Buffer *pending, const char *bytes, size_t count, bool is_last,
                          Buffer *text)
{
    WW_TRY(buffer_append(pending, count ? bytes : "", count));
    size_t kept = is_last ? 0 : unfinished_bytes(pending->data, pending->bytes);
    size_t whole = pending->bytes - kept;
    text->bytes = 0;
    WW_TRY(append_as_utf8(text, pending->data, whole));
    memmove(pending->data, (char *)pending->data + whole, kept);
    pending->bytes = kept;
    return WW_SUCCESS;
}
