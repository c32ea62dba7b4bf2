/* Reads GPT-2's tokenizer from the files that Hugging Face ships, or that `transformers` saves. */
#include "io/tokenizer_kinds.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The files give a map from each token to its number. */
static ww_status list_tokens(const char *path, json_t *vocabulary, json_t *tokens)
{
    if (json_object_size(vocabulary) == 0) {
        return FILE_ERROR(path, "it has no vocabulary");
    }
    for (size_t i = 0; i < json_object_size(vocabulary); i++) {
        json_array_append_new(tokens, json_null());
    }
    const char *token;
    json_t *id;
    json_object_foreach (vocabulary, token, id) {
        size_t index = json_integer_value(id);
        if (!json_is_integer(id) || !json_is_null(json_array_get(tokens, index))) {
            return FILE_ERROR(path, "the number of the token '%.60s' is taken, or out of range",
                              token);
        }
        json_array_set_new(tokens, index, json_string(token));
    }
    return WW_SUCCESS;
}

static ww_status read_vocabulary(const char *path, json_t *tokens)
{
    json_t *vocabulary = NULL;
    WW_TRY(read_json(path, &vocabulary));
    ww_status status = list_tokens(path, vocabulary, tokens);
    json_decref(vocabulary);
    return status;
}

static ww_status list_merges(const char *path, Buffer *text, json_t *merges)
{
    WW_TRY(read_text(path, NULL, text));
    WW_TRY(check_utf8(path, text));
    char *rest = text->data;
    for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
        if (line[0] && strncmp(line, "#version", 8) != 0) {
            json_array_append_new(merges, json_string(line));
        }
    }
    return WW_SUCCESS;
}

static ww_status list_both(const char *path, json_t *whole, json_t *tokens, json_t *merges)
{
    json_t *vocabulary;
    json_t *pairs;
    const char *cutting;
    if (json_unpack(whole, "{s:{s:o, s:o}, s:{s:s}}", "model", "vocab", &vocabulary, "merges",
                    &pairs, "pre_tokenizer", "type", &cutting) != 0 ||
        strcmp(cutting, "ByteLevel") != 0) {
        return FILE_ERROR(path, "it is not a byte-level BPE tokenizer like GPT-2's");
    }
    for (size_t i = 0; i < json_array_size(pairs); i++) {
        json_t *pair = json_array_get(pairs, i);
        const char *left;
        const char *right;
        bool is_list = json_unpack(pair, "[ss!]", &left, &right) == 0;
        json_array_append_new(merges,
                              is_list ? json_sprintf("%s %s", left, right) : json_incref(pair));
    }
    return list_tokens(path, vocabulary, tokens);
}

static ww_status read_files(const char *folder, json_t *tokens, json_t *merges)
{
    char path[PATH_MAX];
    WW_TRY(path_join(path, folder, "vocab.json"));
    if (access(path, F_OK) == 0) {
        WW_TRY(read_vocabulary(path, tokens));
        WW_TRY(path_join(path, folder, "merges.txt"));
        Buffer text = {0};
        ww_status status = list_merges(path, &text, merges);
        free(text.data);
        return status;
    }
    WW_TRY(path_join(path, folder, "tokenizer.json"));
    if (access(path, F_OK) != 0) {
        return FILE_ERROR(folder, "it has neither vocab.json and merges.txt, nor tokenizer.json");
    }
    json_t *whole = NULL;
    WW_TRY(read_json(path, &whole));
    ww_status status = list_both(path, whole, tokens, merges);
    json_decref(whole);
    return status;
}

/* So that a fault is found now, when its message can name the folder. */
static ww_status check_description(const char *folder, const char *encoding)
{
    Tokenizer *tokenizer;
    ww_status status = tokenizer_create(encoding, &tokenizer);
    tokenizer_destroy(tokenizer);
    return status == WW_FILE_ERROR ? FILE_ERROR(folder, "%s", ww_last_error()) : status;
}

ww_status tokenizer_read_gpt2(const char *folder, char **encoding)
{
    *encoding = NULL;
    json_t *description = json_pack("{s:s, s:[], s:[]}", "tokenizer", "bpe", "tokens", "merges");
    ww_status status = read_files(folder, json_object_get(description, "tokens"),
                                  json_object_get(description, "merges"));
    if (status != WW_SUCCESS) {
        json_decref(description);
        return status;
    }
    WW_TRY(tokenizer_dump(description, encoding));
    status = check_description(folder, *encoding);
    if (status != WW_SUCCESS) {
        free(*encoding);
        *encoding = NULL;
    }
    return status;
}
