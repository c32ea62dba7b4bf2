/* Text, lists and fatal errors for the programs. They are short-lived, so most text is never freed.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

typedef enum ExitStatus {
    EXIT_OK = 0,
    EXIT_WRONG = 1,      /* a wrong result or an error finding */
    EXIT_BAD_INPUT = 2,  /* bad usage, bad input or a compile error */
    EXIT_CANNOT_RUN = 77 /* something is missing here */
} ExitStatus;

/* Prints "warpwise: error: ..." and exits. */
PRINTF_LIKE(2) __attribute__((noreturn)) void fail(ExitStatus status, const char *format, ...);

/* Zeroed memory; the program ends if there is none. */
void *allocate(size_t count, size_t size);

PRINTF_LIKE(1) char *format_text(const char *format, ...);

/* Puts '?' for each control character that is not in `kept`, so that text from a file cannot
 * command the terminal. Gives the text back. */
char *make_printable(char *text, const char *kept);

/* A copy with U+FFFD for bytes that are no character, which neither JSON nor a page can hold. */
char *as_utf8(const char *text);

bool text_equals(const char *a, const char *b);
bool starts_with(const char *text, const char *start);
bool ends_with(const char *text, const char *end);

/* Ends with a NULL once it has an item, so that it can serve as argv. Start it zeroed. */
typedef struct TextList {
    const char **items;
    size_t count;
} TextList;

void list_add(TextList *list, const char *text);
void list_add_all(TextList *list, TextList more);
bool list_has(TextList list, const char *text);
char *list_join(TextList list, const char *separator);
TextList split_text(const char *text, const char *separators);

/* Unlike split_text, it keeps the empty ones. */
TextList split_lines(const char *text);

/* " (did you mean 'x'?)" if one of the choices is a likely slip from `word`; otherwise "". */
const char *suggestion(const char *word, TextList choices);
