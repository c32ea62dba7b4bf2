/* From the bytes of a file to UTF-8 text. */
#include "io/reading.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

static int64_t line_at(const Buffer *text, size_t offset)
{
    int64_t line = 1;
    for (size_t i = 0; i < offset; i++) {
        line += ((const char *)text->data)[i] == '\n';
    }
    return line;
}

static ww_status convert(const char *path, const char *encoding, Buffer *text)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if (converter == (iconv_t)-1) {
        return ww_fail(WW_INVALID_ARGUMENT, "there is no encoding '%s': `iconv -l` lists them",
                       encoding);
    }
    Buffer source = *text;
    *text = (Buffer){0};
    size_t room = 3 * source.bytes;
    ww_status status = buffer_reserve(text, room);
    if (status == WW_SUCCESS) {
        char *from = source.data;
        char *to = text->data;
        iconv(converter, &from, &source.bytes, &to, &room);
        text->bytes = to - (char *)text->data;
        if (source.bytes > 0) {
            status = LINE_ERROR(path, line_at(text, text->bytes), "this is not %s text", encoding);
        }
    }
    free(source.data);
    iconv_close(converter);
    return status;
}

static bool starts_with_mark(const Buffer *text, const char *mark)
{
    return text->bytes >= strlen(mark) && memcmp(text->data, mark, strlen(mark)) == 0;
}

/* Windows ends a line with "\r\n", and old Macs with "\r". */
static void unify_line_ends(Buffer *text, size_t start)
{
    char *characters = text->data;
    size_t kept = 0;
    for (size_t i = start; i < text->bytes; i++) {
        bool is_return = characters[i] == '\r';
        characters[kept++] = is_return ? '\n' : characters[i];
        i += is_return && i + 1 < text->bytes && characters[i + 1] == '\n';
    }
    characters[kept] = '\0';
    text->bytes = kept;
}

ww_status read_text(const char *path, const char *encoding, Buffer *text)
{
    WW_TRY(read_bytes(path, MAX_FILE_BYTES, text));
    bool has_utf8_mark = starts_with_mark(text, "\xef\xbb\xbf");
    if (starts_with_mark(text, "\xff\xfe") || starts_with_mark(text, "\xfe\xff")) {
        WW_TRY(convert(path, "UTF-16", text));
    } else if (encoding && !has_utf8_mark) {
        WW_TRY(convert(path, encoding, text));
    }
    unify_line_ends(text, has_utf8_mark ? 3 : 0);
    size_t length = strlen(text->data);
    if (length < text->bytes) {
        return LINE_ERROR(path, line_at(text, length),
                          "a zero byte shows that this is not text. If it is UTF-16, give the "
                          "encoding: --encoding UTF-16LE");
    }
    return WW_SUCCESS;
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

/* Gives the length of the valid start, and that of the broken sequence after it, if any. */
static size_t valid_length(const char *text, size_t bytes, size_t *broken)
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

ww_status check_utf8(const char *path, const Buffer *text)
{
    size_t broken;
    size_t valid = valid_length(text->data, text->bytes, &broken);
    if (broken) {
        return LINE_ERROR(path, line_at(text, valid),
                          "the byte 0x%02x is not UTF-8. Save the file as UTF-8, or give its "
                          "encoding, such as --encoding WINDOWS-1252",
                          ((const unsigned char *)text->data)[valid]);
    }
    return WW_SUCCESS;
}

ww_status append_as_utf8(Buffer *valid, const char *text, size_t bytes)
{
    size_t at = 0;
    do {
        size_t broken;
        size_t length = valid_length(text + at, bytes - at, &broken);
        WW_TRY(buffer_append(valid, text + at, length));
        WW_TRY(buffer_append(valid, "\xef\xbf\xbd", broken ? 3 : 0));
        at += length + broken;
    } while (at < bytes);
    return WW_SUCCESS;
}
