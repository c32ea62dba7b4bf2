/* What the files behind tokenizer.h share. */
#pragma once

#include "io/tokenizer.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

typedef struct Merge Merge;

struct Tokenizer {
    /* The text is UTF-8. NULL for the tokenizer of bytes. */
    ww_status (*encode)(const Tokenizer *tokenizer, const char *text, size_t bytes, Buffer *tokens);
    json_t *ids;      /* from each token, as the encoding spells it, to its number */
    Buffer spellings; /* every token's bytes, in a row */
    Buffer ends;      /* a size_t for each token: where its bytes end */
    int32_t end_of_text;
    pcre2_code *piece; /* no token spans two of its matches */

    pcre2_code *capitals; /* for words */

    int32_t byte_tokens[256]; /* for BPE */
    Merge *merges;
    size_t merge_slots;
};

/* tokenizer.c */
ww_status tokenizer_add(Tokenizer *tokenizer, const char *spelling, size_t bytes);
int32_t tokenizer_find(const Tokenizer *tokenizer, const char *token); /* -1 if there is none */
ww_status tokenizer_compile(const char *pattern, pcre2_code **code);
ww_status tokenizer_refuse(const char *cause);

/* Takes over the reference to `description`. */
ww_status tokenizer_dump(json_t *description, char **encoding);

typedef ww_status (*PieceVisitor)(const Tokenizer *tokenizer, const char *piece, size_t bytes,
                                  void *context);
ww_status tokenizer_split(const Tokenizer *tokenizer, const char *text, size_t bytes,
                          PieceVisitor visit, void *context);

/* tokenizer_words.c and tokenizer_bpe.c. The description's "tokens" is a list of strings. */
ww_status words_create(Tokenizer *tokenizer, const json_t *description);
ww_status bpe_create(Tokenizer *tokenizer, const json_t *description);
