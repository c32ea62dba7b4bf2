/* Turns text into tokens, and tokens back into text.
 *
 * A model keeps its tokenizer as an "encoding": JSON whose "tokenizer" is one of
 *   "bytes"  a token for each of the 256 bytes;
 *   "words"  "tokens" lists lower-case words and signs, and token 0 stands for all others;
 *   "bpe"    GPT-2's byte-pair encoding, with its "tokens" and "merges". */
#pragma once

#include "io/reading.h"

typedef struct Tokenizer Tokenizer;

/* A NULL encoding means bytes. */
ww_status tokenizer_create(const char *encoding, Tokenizer **tokenizer);
void tokenizer_destroy(Tokenizer *tokenizer);

/* Appends the text's tokens to a buffer of int32_t. For words and BPE, bytes that are not UTF-8
 * count as U+FFFD. */
ww_status tokenizer_encode(const Tokenizer *tokenizer, const char *text, size_t bytes,
                           Buffer *tokens);

/* What a token stands for, which may be a part of a character. An unknown token has no bytes. */
const char *tokenizer_bytes(const Tokenizer *tokenizer, int32_t token, size_t *bytes);

int32_t tokenizer_size(const Tokenizer *tokenizer);

/* The token that parts documents, or -1. */
int32_t tokenizer_end_of_text(const Tokenizer *tokenizer);

/* Each of these makes an encoding, which the caller frees. */

/* From a folder's vocab.json and merges.txt, or else its tokenizer.json. */
ww_status tokenizer_read_gpt2(const char *folder, char **encoding);

/* The commonest words of the texts, `size` tokens at most. A word that comes once is left out. */
ww_status tokenizer_learn_words(const char *const *texts, int64_t count, int64_t size,
                                char **encoding);
