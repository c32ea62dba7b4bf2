/* What editors and systems leave in text: byte order marks, line ends, and bytes of no character.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define REPLACEMENT_CHARACTER "\xef\xbf\xbd"

/* For these three, a NUL must follow the text. */
bool has_utf8_mark(const char *text);
bool has_utf16_mark(const char *text);

/* Drops UTF-8's mark and ends every line with "\n", in place. Gives the new length. */
size_t make_text_plain(char *text, size_t bytes);

/* Gives the length of the valid start, and that of the broken sequence after it, if any. */
size_t utf8_valid_length(const char *text, size_t bytes, size_t *broken);
