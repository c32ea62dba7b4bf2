#include "support/text.h"

#include "io/plain_text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void fail(ExitStatus status, const char *format, ...)
{
    char message[1 << 14];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "warpwise: error: %s\n", make_printable(message, "\t\n"));
    exit((int)status);
}

static void *or_fail(void *memory)
{
    if (!memory) {
        fail(EXIT_CANNOT_RUN, "this machine is out of memory");
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    return or_fail(calloc(count ? count : 1, size));
}

char *format_text(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return or_fail(length < 0 ? NULL : text);
}

char *make_printable(char *text, const char *kept)
{
    for (unsigned char *at = (unsigned char *)text; *at; at++) {
        if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) { /* U+0080 to U+009F, in UTF-8 */
            at[0] = at[1] = '?';
        } else if ((*at < ' ' || *at == 0x7f) && !strchr(kept, *at)) {
            *at = '?';
        }
    }
    return text;
}

char *as_utf8(const char *text)
{
    char *valid = allocate(strlen(text) * strlen(REPLACEMENT_CHARACTER) + 1, 1);
    char *end = valid;
    for (size_t left = strlen(text); left > 0;) {
        size_t broken;
        size_t length = utf8_valid_length(text, left, &broken);
        end = stpcpy(mempcpy(end, text, length), broken ? REPLACEMENT_CHARACTER : "");
        text += length + broken;
        left -= length + broken;
    }
    return valid;
}

bool text_equals(const char *a, const char *b)
{
    return a && b && strcmp(a, b) == 0;
}

bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

bool ends_with(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && text_equals(text + strlen(text) - strlen(end), end);
}

void list_add(TextList *list, const char *text)
{
    /* Room doubles whenever the count reaches a power of two. */
    if ((list->count & (list->count - 1)) == 0) {
        size_t room = 2 * list->count + 2;
        list->items = (const char **)or_fail(reallocarray((void *)list->items, room, sizeof text));
    }
    list->items[list->count++] = text;
    list->items[list->count] = NULL;
}

void list_add_all(TextList *list, TextList more)
{
    for (size_t i = 0; i < more.count; i++) {
        list_add(list, more.items[i]);
    }
}

bool list_has(TextList list, const char *text)
{
    for (size_t i = 0; i < list.count; i++) {
        if (text_equals(list.items[i], text)) {
            return true;
        }
    }
    return false;
}

char *list_join(TextList list, const char *separator)
{
    char *text = NULL;
    size_t length = 0;
    FILE *stream = or_fail(open_memstream(&text, &length));
    for (size_t i = 0; i < list.count; i++) {
        fprintf(stream, "%s%s", i ? separator : "", list.items[i]);
    }
    fclose(stream);
    return text;
}

TextList split_text(const char *text, const char *separators)
{
    TextList parts = {0};
    char *rest = NULL;
    char *copy = format_text("%s", text);
    for (char *part = strtok_r(copy, separators, &rest); part;
         part = strtok_r(NULL, separators, &rest)) {
        list_add(&parts, part);
    }
    return parts;
}

TextList split_lines(const char *text)
{
    TextList lines = {0};
    for (char *rest = format_text("%s", text); rest && *rest;) {
        list_add(&lines, strsep(&rest, "\n"));
    }
    return lines;
}

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Levenshtein's, without regard to case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t length = strlen(b);
    size_t *row = allocate(length + 1, sizeof *row);
    for (size_t j = 0; j <= length; j++) {
        row[j] = j;
    }
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t replace =
                diagonal + (tolower((unsigned char)*a) != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = least(replace, least(row[j], row[j - 1]) + 1);
        }
    }
    size_t distance = row[length];
    free(row);
    return distance;
}

const char *suggestion(const char *word, TextList choices)
{
    const char *best = NULL;
    size_t best_distance = strlen(word) / 3 + 2;
    for (size_t i = 0; i < choices.count; i++) {
        bool is_part = strlen(word) >= 3 && strcasestr(choices.items[i], word);
        size_t distance = is_part ? 1 : edit_distance(word, choices.items[i]);
        if (distance < best_distance) {
            best = choices.items[i];
            best_distance = distance;
        }
    }
    return best ? format_text(" (did you mean '%s'?)", best) : "";
}
