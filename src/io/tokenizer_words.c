/* A token for each common word or sign, whatever its case. */
#include "io/tokenizer_kinds.h"

#include <stdlib.h>
#include <string.h>

enum { UNKNOWN_WORD = 0, MAX_WORD_BYTES = 63 };

/* Chinese and Japanese put no spaces between words, so there each character stands alone. */
#define UNSPACED "\\p{Han}\\p{Hiragana}\\p{Katakana}\\p{Thai}"
static const char word_pattern[] = "[^\\s\\p{P}\\p{S}\\p{C}" UNSPACED "]+|[^\\s\\p{C}]";

static ww_status compile_patterns(Tokenizer *tokenizer)
{
    WW_TRY(tokenizer_compile(word_pattern, &tokenizer->piece));
    return tokenizer_compile("\\p{Lu}+", &tokenizer->capitals);
}

static ww_status split_in_lower_case(const Tokenizer *tokenizer, const char *text, size_t bytes,
                                     PieceVisitor visit, void *context)
{
    size_t length = 2 * bytes + 1; /* A small letter can be a byte longer than its capital. */
    char *lower = malloc(length);
    uint32_t options = PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_EXTENDED;
    bool is_made =
        lower && pcre2_substitute(tokenizer->capitals, (PCRE2_SPTR)text, bytes, 0, options, NULL,
                                  NULL, (PCRE2_SPTR) "\\L$0", PCRE2_ZERO_TERMINATED,
                                  (PCRE2_UCHAR *)lower, &length) >= 0;
    ww_status status =
        is_made ? tokenizer_split(tokenizer, lower, length, visit, context) : no_memory();
    free(lower);
    return status;
}

/* False for a word that is too long to be worth a token. */
static bool copy_word(char word[MAX_WORD_BYTES + 1], const char *piece, size_t bytes)
{
    if (bytes > MAX_WORD_BYTES) {
        return false;
    }
    memcpy(word, piece, bytes);
    word[bytes] = '\0';
    return true;
}

static ww_status append_word(const Tokenizer *tokenizer, const char *piece, size_t bytes,
                             void *tokens)
{
    char word[MAX_WORD_BYTES + 1];
    int32_t found = copy_word(word, piece, bytes) ? tokenizer_find(tokenizer, word) : -1;
    int32_t token = found < 0 ? UNKNOWN_WORD : found;
    return buffer_append(tokens, &token, sizeof token);
}

static ww_status encode_words(const Tokenizer *tokenizer, const char *text, size_t bytes,
                              Buffer *tokens)
{
    return split_in_lower_case(tokenizer, text, bytes, append_word, tokens);
}

ww_status words_create(Tokenizer *tokenizer, const json_t *description)
{
    const json_t *tokens = json_object_get(description, "tokens");
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        const char *word = json_string_value(json_array_get(tokens, i));
        WW_TRY(tokenizer_add(tokenizer, word, strlen(word)));
    }
    tokenizer->encode = encode_words;
    return compile_patterns(tokenizer);
}

static ww_status count_word(const Tokenizer *tokenizer __attribute__((unused)), const char *piece,
                            size_t bytes, void *counts)
{
    char word[MAX_WORD_BYTES + 1];
    if (!copy_word(word, piece, bytes)) {
        return WW_SUCCESS;
    }
    json_t *count = json_object_get(counts, word);
    int result = count ? json_integer_set(count, json_integer_value(count) + 1)
                       : json_object_set_new(counts, word, json_integer(1));
    return result == 0 ? WW_SUCCESS : no_memory();
}

static ww_status count_words(Tokenizer *splitter, const char *const *texts, int64_t count,
                             json_t *counts)
{
    Buffer valid = {0};
    ww_status status = compile_patterns(splitter);
    for (int64_t i = 0; i < count && status == WW_SUCCESS; i++) {
        valid.bytes = 0;
        status = append_as_utf8(&valid, texts[i], strlen(texts[i]));
        if (status == WW_SUCCESS) {
            status = split_in_lower_case(splitter, valid.data, valid.bytes, count_word, counts);
        }
    }
    free(valid.data);
    return status;
}

typedef struct Tally {
    const char *word;
    json_int_t count;
} Tally;

static int commonest_first(const void *first, const void *second)
{
    const Tally *a = first;
    const Tally *b = second;
    if (a->count != b->count) {
        return a->count > b->count ? -1 : 1;
    }
    return strcmp(a->word, b->word);
}

static ww_status describe_commonest(json_t *counts, int64_t size, char **encoding)
{
    Tally *tallies = calloc(json_object_size(counts) + 1, sizeof *tallies);
    if (!tallies) {
        return no_memory();
    }
    int64_t repeated = 0;
    const char *word;
    json_t *count;
    json_object_foreach (counts, word, count) {
        if (json_integer_value(count) > 1) {
            tallies[repeated++] = (Tally){word, json_integer_value(count)};
        }
    }
    qsort(tallies, repeated, sizeof *tallies, commonest_first);
    json_t *tokens = json_pack("[s]", "<unknown>");
    for (int64_t i = 0; i < ww_min(repeated, size - 1); i++) {
        json_array_append_new(tokens, json_string(tallies[i].word));
    }
    free(tallies);
    return tokenizer_dump(json_pack("{s:s, s:o}", "tokenizer", "words", "tokens", tokens),
                          encoding);
}

ww_status tokenizer_learn_words(const char *const *texts, int64_t count, int64_t size,
                                char **encoding)
{
    Tokenizer *splitter = calloc(1, sizeof *splitter);
    json_t *counts = json_object();
    ww_status status =
        splitter && counts ? count_words(splitter, texts, count, counts) : no_memory();
    if (status == WW_SUCCESS) {
        status = describe_commonest(counts, size, encoding);
    }
    json_decref(counts);
    tokenizer_destroy(splitter);
    return status;
}
