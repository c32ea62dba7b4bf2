#include "io/tokenizer_kinds.h"

#include <stdlib.h>
#include <string.h>

ww_status tokenizer_refuse(const char *cause)
{
    return ww_fail(WW_FILE_ERROR, "the tokenizer is damaged: %s", cause);
}

ww_status tokenizer_add(Tokenizer *tokenizer, const char *spelling, size_t bytes)
{
    WW_TRY(buffer_append(&tokenizer->spellings, spelling, bytes));
    return buffer_append(&tokenizer->ends, &tokenizer->spellings.bytes, sizeof(size_t));
}

int32_t tokenizer_find(const Tokenizer *tokenizer, const char *token)
{
    const json_t *id = json_object_get(tokenizer->ids, token);
    return id ? (int32_t)json_integer_value(id) : -1;
}

ww_status tokenizer_compile(const char *pattern, pcre2_code **code)
{
    int error;
    size_t offset;
    *code = pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, PCRE2_UTF | PCRE2_UCP, &error,
                          &offset, NULL);
    if (!*code) {
        return ww_fail(WW_INVALID_ARGUMENT, "PCRE2 refuses the tokenizer's pattern: error %d",
                       error);
    }
    pcre2_jit_compile(*code, PCRE2_JIT_COMPLETE); /* Where this fails, matching is only slower. */
    return WW_SUCCESS;
}

ww_status tokenizer_dump(json_t *description, char **encoding)
{
    *encoding = json_dumps(description, JSON_COMPACT);
    json_decref(description);
    return *encoding ? WW_SUCCESS : no_memory();
}

ww_status tokenizer_split(const Tokenizer *tokenizer, const char *text, size_t bytes,
                          PieceVisitor visit, void *context)
{
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    ww_status status = match ? WW_SUCCESS : no_memory();
    for (size_t at = 0; at < bytes && status == WW_SUCCESS;) {
        /* Its check would go over all the rest of the text again for every piece. */
        int result = pcre2_match(tokenizer->piece, (PCRE2_SPTR)text, bytes, at, PCRE2_NO_UTF_CHECK,
                                 match, NULL);
        if (result == PCRE2_ERROR_NOMATCH) {
            break;
        }
        const size_t *span = pcre2_get_ovector_pointer(match);
        status =
            result < 0 ? no_memory() : visit(tokenizer, text + span[0], span[1] - span[0], context);
        at = span[1];
    }
    pcre2_match_data_free(match);
    return status;
}

static ww_status bytes_create(Tokenizer *tokenizer)
{
    for (int byte = 0; byte < 256; byte++) {
        WW_TRY(tokenizer_add(tokenizer, &(char){(char)byte}, 1));
    }
    return WW_SUCCESS;
}

static ww_status number_tokens(Tokenizer *tokenizer, const json_t *tokens)
{
    tokenizer->ids = json_object();
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const char *token = json_string_value(json_array_get(tokens, i));
        if (!token) {
            return tokenizer_refuse("a token is not text");
        }
        if (json_object_set_new(tokenizer->ids, token, json_integer((json_int_t)i)) != 0) {
            return no_memory();
        }
    }
    return json_array_size(tokens) ? WW_SUCCESS : tokenizer_refuse("it has no tokens");
}

static ww_status create(Tokenizer *tokenizer, const json_t *description)
{
    tokenizer->end_of_text = -1;
    const char *kind = json_string_value(json_object_get(description, "tokenizer"));
    if (!kind) {
        return tokenizer_refuse("it does not say of which kind it is");
    }
    if (strcmp(kind, "bytes") == 0) {
        return bytes_create(tokenizer);
    }
    WW_TRY(number_tokens(tokenizer, json_object_get(description, "tokens")));
    if (strcmp(kind, "words") == 0) {
        return words_create(tokenizer, description);
    }
    return strcmp(kind, "bpe") == 0 ? bpe_create(tokenizer, description)
                                    : tokenizer_refuse("it is of an unknown kind");
}

ww_status tokenizer_create(const char *encoding, Tokenizer **tokenizer)
{
    json_t *description = json_loads(encoding ? encoding : "{\"tokenizer\":\"bytes\"}", 0, NULL);
    *tokenizer = calloc(1, sizeof **tokenizer);
    ww_status status = *tokenizer ? create(*tokenizer, description) : no_memory();
    json_decref(description);
    if (status != WW_SUCCESS) {
        tokenizer_destroy(*tokenizer);
        *tokenizer = NULL;
    }
    return status;
}

void tokenizer_destroy(Tokenizer *tokenizer)
{
    if (!tokenizer) {
        return;
    }
    json_decref(tokenizer->ids);
    free(tokenizer->spellings.data);
    free(tokenizer->ends.data);
    pcre2_code_free(tokenizer->piece);
    pcre2_code_free(tokenizer->capitals);
    free(tokenizer->merges);
    free(tokenizer);
}

static ww_status encode_bytes(const char *text, size_t bytes, Buffer *tokens)
{
    WW_TRY(buffer_reserve(tokens, bytes * sizeof(int32_t)));
    int32_t *added = (int32_t *)tokens->data + BUFFER_COUNT(*tokens, int32_t);
    for (size_t i = 0; i < bytes; i++) {
        added[i] = (unsigned char)text[i];
    }
    tokens->bytes += bytes * sizeof(int32_t);
    return WW_SUCCESS;
}

ww_status tokenizer_encode(const Tokenizer *tokenizer, const char *text, size_t bytes,
                           Buffer *tokens)
{
    if (!tokenizer->encode) {
        return encode_bytes(text, bytes, tokens);
    }
    Buffer valid = {0};
    ww_status status = append_as_utf8(&valid, text, bytes);
    if (status == WW_SUCCESS) {
        status = tokenizer->encode(tokenizer, valid.data, valid.bytes, tokens);
    }
    free(valid.data);
    return status;
}

const char *tokenizer_bytes(const Tokenizer *tokenizer, int32_t token, size_t *bytes)
{
    if (token < 0 || token >= tokenizer_size(tokenizer)) {
        *bytes = 0;
        return "";
    }
    const size_t *ends = tokenizer->ends.data;
    size_t start = token ? ends[token - 1] : 0;
    *bytes = ends[token] - start;
    return (const char *)tokenizer->spellings.data + start;
}

int32_t tokenizer_size(const Tokenizer *tokenizer)
{
    return (int32_t)BUFFER_COUNT(tokenizer->ends, size_t);
}

int32_t tokenizer_end_of_text(const Tokenizer *tokenizer)
{
    return tokenizer->end_of_text;
}
