#include "io/plain_text.h"

#include <string.h>

#define UTF8_MARK "\xef\xbb\xbf"

bool has_utf8_mark(const char *text)
{
    return strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0;
}

bool has_utf16_mark(const char *text)
{
    return strncmp(text, "\xff\xfe", 2) == 0 || strncmp(text, "\xfe\xff", 2) == 0;
}

/* Windows ends a line with "\r\n", and old Macs with "\r". */
size_t make_text_plain(char *text, size_t bytes)
{
    size_t kept = 0;
    for (size_t i = has_utf8_mark(text) ? strlen(UTF8_MARK) : 0; i < bytes; i++) {
        bool is_return = text[i] == '\r';
        text[kept++] = is_return ? '\n' : text[i];
        i += is_return && text[i + 1] == '\n';
    }
    text[kept] = '\0';
    return kept;
}

/* The length of the character at `text`, or else of as much as could have begun one. The ranges
 * are those of table 3-7 in the Unicode standard. */
static size_t sequence_length(const unsigned char *text, size_t bytes, bool *is_valid)
{
    unsigned char first = text[0];
    size_t needed = first < 0x80 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    bool can_begin = first < 0x80 || (first >= 0xc2 && first <= 0xf4);
    unsigned char low = first == 0xe0 ? 0xa0 : first == 0xf0 ? 0x90 : 0x80;
    unsigned char high = first == 0xed ? 0x9f : first == 0xf4 ? 0x8f : 0xbf;
    size_t length = 1;
    while (can_begin && length < needed && length < bytes && text[length] >= low &&
           text[length] <= high) {
        length++;
        low = 0x80;
        high = 0xbf;
    }
    *is_valid = can_begin && length == needed;
    return length;
}

size_t utf8_valid_length(const char *text, size_t bytes, size_t *broken)
{
    for (size_t at = 0; at < bytes; at += *broken) {
        bool is_valid;
        *broken = sequence_length((const unsigned char *)text + at, bytes - at, &is_valid);
        if (!is_valid) {
            return at;
        }
    }
    *broken = 0;
    return bytes;
}
