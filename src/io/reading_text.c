/* From the bytes of a file to UTF-8 text. */
#include "io/plain_text.h"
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
        *to = '\0';
        text->bytes = to - (char *)text->data;
        if (source.bytes > 0) {
            status = LINE_ERROR(path, line_at(text, text->bytes), "this is not %s text", encoding);
        }
    }
    free(source.data);
    iconv_close(converter);
    return status;
}

ww_status read_text(const char *path, const char *encoding, Buffer *text)
{
    WW_TRY(read_bytes(path, MAX_FILE_BYTES, text));
    if (has_utf16_mark(text->data)) {
        WW_TRY(convert(path, "UTF-16", text));
    } else if (encoding && !has_utf8_mark(text->data)) {
        WW_TRY(convert(path, encoding, text));
    }
    text->bytes = make_text_plain(text->data, text->bytes);
    size_t length = strlen(text->data);
    if (length < text->bytes) {
        return LINE_ERROR(path, line_at(text, length),
                          "a zero byte shows that this is not text. If it is UTF-16, give the "
                          "encoding: --encoding UTF-16LE");
    }
    return WW_SUCCESS;
}

ww_status check_utf8(const char *path, const Buffer *text)
{
    size_t broken;
    size_t valid = utf8_valid_length(text->data, text->bytes, &broken);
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
        size_t length = utf8_valid_length(text + at, bytes - at, &broken);
        WW_TRY(buffer_append(valid, text + at, length));
        WW_TRY(buffer_append(valid, REPLACEMENT_CHARACTER, broken ? 3 : 0));
        at += length + broken;
    } while (at < bytes);
    return WW_SUCCESS;
}
