/* GPT-2's byte-pair encoding. A pattern cuts the text into pieces, about a word each. A piece
 * starts as a token for each byte. Then, again and again, the two neighbours that come earliest in
 * a list of merges become one token. */
#include "io/tokenizer_kinds.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Unicode's White_Space. PCRE2's own \s has U+180E as well. */
#define SPACE "\\t-\\r\\x{85}\\p{Z}"
static const char piece_pattern[] = "'s|'t|'re|'ve|'m|'ll|'d| ?\\p{L}+| ?\\p{N}+"
                                    "| ?[^" SPACE "\\p{L}\\p{N}]+"
                                    "|[" SPACE "]+(?![^" SPACE "])|[" SPACE "]+";
static const char end_of_text[] = "<|endoftext|>";

enum { MAX_MERGE_BYTES = 1024, NONE = -1 };

/* A slot of a hash table. Ranks start at 1, so that zero marks an empty slot. */
struct Merge {
    int32_t left, right, result, rank;
};

static Merge *slot_of(const Tokenizer *tokenizer, int32_t left, int32_t right)
{
    uint64_t hash = ((uint64_t)left << 32 | (uint32_t)right) * 0x9e3779b97f4a7c15 >> 32;
    for (;; hash++) {
        Merge *slot = &tokenizer->merges[hash % tokenizer->merge_slots];
        if (slot->rank == 0 || (slot->left == left && slot->right == right)) {
            return slot;
        }
    }
}

/* A token of the piece, at the place of its first byte. One that was merged away is NONE. */
typedef struct Symbol {
    int32_t token, previous, next;
} Symbol;

/* Looking over the whole piece before each merge would take time with the square of its length.
 * So possible merges wait in a heap, as rank << 32 | place, the least on top. */
typedef struct Merger {
    Buffer *tokens;
    Buffer symbols, heap;
    size_t waiting;
} Merger;

static void heap_push(Merger *merger, uint64_t entry)
{
    uint64_t *heap = merger->heap.data;
    size_t at = merger->waiting++;
    for (; at > 0 && heap[(at - 1) / 2] > entry; at = (at - 1) / 2) {
        heap[at] = heap[(at - 1) / 2];
    }
    heap[at] = entry;
}

static uint64_t heap_pop(Merger *merger)
{
    uint64_t *heap = merger->heap.data;
    uint64_t top = heap[0];
    uint64_t last = heap[--merger->waiting];
    size_t at = 0;
    for (size_t child = 1; child < merger->waiting; child = 2 * at + 1) {
        child += child + 1 < merger->waiting && heap[child + 1] < heap[child];
        if (heap[child] >= last) {
            break;
        }
        heap[at] = heap[child];
        at = child;
    }
    heap[at] = last;
    return top;
}

/* The merge of the symbol at a place with the next one, or NULL. */
static const Merge *merge_at(const Tokenizer *tokenizer, const Symbol *symbols, int32_t place)
{
    if (place == NONE || symbols[place].token == NONE || symbols[place].next == NONE) {
        return NULL;
    }
    const Merge *merge =
        slot_of(tokenizer, symbols[place].token, symbols[symbols[place].next].token);
    return merge->rank ? merge : NULL;
}

static void offer(const Tokenizer *tokenizer, Merger *merger, int32_t place)
{
    const Merge *merge = merge_at(tokenizer, merger->symbols.data, place);
    if (merge) {
        heap_push(merger, (uint64_t)merge->rank << 32 | (uint32_t)place);
    }
}

static void merge_all(const Tokenizer *tokenizer, Merger *merger)
{
    Symbol *symbols = merger->symbols.data;
    while (merger->waiting > 0) {
        uint64_t entry = heap_pop(merger);
        int32_t place = (int32_t)entry;
        const Merge *merge = merge_at(tokenizer, symbols, place);
        if (!merge || merge->rank != (int32_t)(entry >> 32)) {
            continue; /* One of the two has changed since. */
        }
        Symbol *right = &symbols[symbols[place].next];
        symbols[place].token = merge->result;
        symbols[place].next = right->next;
        right->token = NONE;
        if (right->next != NONE) {
            symbols[right->next].previous = place;
        }
        offer(tokenizer, merger, symbols[place].previous);
        offer(tokenizer, merger, place);
    }
}

static ww_status encode_piece(const Tokenizer *tokenizer, const char *piece, size_t bytes,
                              void *context)
{
    Merger *merger = context;
    if (bytes > INT32_MAX) {
        return ww_fail(WW_INVALID_ARGUMENT, "the text has a word of over 2 GiB");
    }
    /* Each merge takes one entry from the heap, and adds two at most. */
    WW_TRY(buffer_reserve(&merger->heap, 2 * bytes * sizeof(uint64_t)));
    WW_TRY(buffer_reserve(&merger->symbols, bytes * sizeof(Symbol)));
    Symbol *symbols = merger->symbols.data;
    int32_t count = (int32_t)bytes;
    for (int32_t i = 0; i < count; i++) {
        int32_t token = tokenizer->byte_tokens[(unsigned char)piece[i]];
        symbols[i] = (Symbol){token, i - 1, i + 1 < count ? i + 1 : NONE};
    }
    for (int32_t i = 0; i < count; i++) {
        offer(tokenizer, merger, i);
    }
    merge_all(tokenizer, merger);
    for (int32_t i = 0; i != NONE; i = symbols[i].next) {
        WW_TRY(buffer_append(merger->tokens, &symbols[i].token, sizeof(int32_t)));
    }
    return WW_SUCCESS;
}

static ww_status encode_documents(const Tokenizer *tokenizer, const char *text, const char *end,
                                  Merger *merger)
{
    while (tokenizer->end_of_text != NONE) {
        const char *mark = memmem(text, end - text, end_of_text, strlen(end_of_text));
        if (!mark) {
            break;
        }
        WW_TRY(tokenizer_split(tokenizer, text, mark - text, encode_piece, merger));
        WW_TRY(buffer_append(merger->tokens, &tokenizer->end_of_text, sizeof(int32_t)));
        text = mark + strlen(end_of_text);
    }
    return tokenizer_split(tokenizer, text, end - text, encode_piece, merger);
}

static ww_status encode_bpe(const Tokenizer *tokenizer, const char *text, size_t bytes,
                            Buffer *tokens)
{
    Merger merger = {.tokens = tokens};
    ww_status status = encode_documents(tokenizer, text, text + bytes, &merger);
    free(merger.symbols.data);
    free(merger.heap.data);
    return status;
}

/* GPT-2's files spell every byte as a visible character: a visible one of Latin-1 as itself, and
 * the other 68, in their order, as U+0100 and up. */
enum { ALPHABET_END = 256 + 68 };

static void list_alphabet(int byte_of[ALPHABET_END])
{
    int next = 256;
    for (int byte = 0; byte < 256; byte++) {
        bool is_visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
        byte_of[byte] = is_visible ? byte : NONE;
        if (!is_visible) {
            byte_of[next++] = byte;
        }
    }
}

static ww_status add_token(Tokenizer *tokenizer, const char *token, const int *byte_of)
{
    size_t start = tokenizer->spellings.bytes;
    int byte = NONE;
    for (const unsigned char *at = (const unsigned char *)token; *at; at += *at < 0x80 ? 1 : 2) {
        int character = *at < 0x80 ? *at : (at[0] & 0x3f) << 6 | (at[1] & 0x3f);
        byte = character < ALPHABET_END ? byte_of[character] : NONE;
        if (byte == NONE) {
            return ww_fail(WW_FILE_ERROR, "the token '%.60s' is not in GPT-2's alphabet", token);
        }
        WW_TRY(buffer_append(&tokenizer->spellings, &(char){(char)byte}, 1));
    }
    if (tokenizer->spellings.bytes == start + 1) {
        tokenizer->byte_tokens[byte] = tokenizer_size(tokenizer);
    }
    return tokenizer_add(tokenizer, "", 0);
}

/* A merge is "LEFT RIGHT". */
static ww_status add_merge(Tokenizer *tokenizer, const char *text, int32_t rank)
{
    const char *space = text ? strchr(text, ' ') : NULL;
    if (space && strlen(text) < MAX_MERGE_BYTES) {
        char token[MAX_MERGE_BYTES];
        char *left_end = token + sprintf(token, "%.*s", (int)(space - text), text);
        Merge merge = {tokenizer_find(tokenizer, token), tokenizer_find(tokenizer, space + 1)};
        sprintf(left_end, "%s", space + 1);
        merge.result = tokenizer_find(tokenizer, token);
        merge.rank = rank;
        if (merge.left != NONE && merge.right != NONE && merge.result != NONE) {
            *slot_of(tokenizer, merge.left, merge.right) = merge;
            return WW_SUCCESS;
        }
    }
    return ww_fail(WW_FILE_ERROR, "merge %d, '%.60s', is not two tokens that make a third", rank,
                   text ? text : "");
}

ww_status bpe_create(Tokenizer *tokenizer, const json_t *description)
{
    int byte_of[ALPHABET_END];
    list_alphabet(byte_of);
    memset(tokenizer->byte_tokens, NONE, sizeof tokenizer->byte_tokens);
    const json_t *tokens = json_object_get(description, "tokens");
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        WW_TRY(add_token(tokenizer, json_string_value(json_array_get(tokens, i)), byte_of));
    }
    for (int byte = 0; byte < 256; byte++) {
        if (tokenizer->byte_tokens[byte] == NONE) {
            return ww_fail(WW_FILE_ERROR, "the vocabulary has no token for the byte %d", byte);
        }
    }
    const json_t *merges = json_object_get(description, "merges");
    tokenizer->merge_slots = 2 * json_array_size(merges) + 1;
    tokenizer->merges = calloc(tokenizer->merge_slots, sizeof(Merge));
    if (!tokenizer->merges) {
        return no_memory();
    }
    for (size_t i = 0; i < json_array_size(merges); i++) {
        WW_TRY(add_merge(tokenizer, json_string_value(json_array_get(merges, i)), (int32_t)i + 1));
    }
    tokenizer->end_of_text = tokenizer_find(tokenizer, end_of_text);
    tokenizer->encode = encode_bpe;
    return tokenizer_compile(piece_pattern, &tokenizer->piece);
}
