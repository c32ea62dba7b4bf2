#include "io/reading.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

ww_status buffer_reserve(Buffer *buffer, size_t bytes)
{
    size_t needed = buffer->bytes + bytes + 1;
    if (needed <= buffer->capacity) {
        return WW_SUCCESS;
    }
    size_t capacity = needed > 2 * buffer->capacity ? needed : 2 * buffer->capacity;
    void *larger = realloc(buffer->data, capacity);
    if (!larger) {
        return no_memory();
    }
    buffer->data = larger;
    buffer->capacity = capacity;
    return WW_SUCCESS;
}

ww_status buffer_append(Buffer *buffer, const void *data, size_t bytes)
{
    WW_TRY(buffer_reserve(buffer, bytes));
    char *end = (char *)buffer->data + buffer->bytes;
    if (bytes > 0) {
        memcpy(end, data, bytes);
    }
    end[bytes] = '\0';
    buffer->bytes += bytes;
    return WW_SUCCESS;
}

ww_status buffer_print(Buffer *buffer, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        return no_memory();
    }
    ww_status status = buffer_append(buffer, text, length);
    free(text);
    return status;
}

ww_status strings_add(Strings *strings, const char *text, size_t bytes)
{
    WW_TRY(buffer_append(&strings->starts, &strings->characters.bytes, sizeof(size_t)));
    WW_TRY(buffer_append(&strings->characters, text, bytes));
    strings->characters.bytes++; /* which keeps the NUL */
    strings->count++;
    return WW_SUCCESS;
}

const char *strings_at(const Strings *strings, int64_t index)
{
    return (const char *)strings->characters.data + ((const size_t *)strings->starts.data)[index];
}

void strings_free(Strings *strings)
{
    free(strings->characters.data);
    free(strings->starts.data);
    *strings = (Strings){0};
}

static ww_status refuse_size(const char *path, size_t limit)
{
    bool is_small = limit < 1 << 20;
    return FILE_ERROR(path, "it holds over %zu %s, which is the limit",
                      limit >> (is_small ? 10 : 20), is_small ? "KiB" : "MiB");
}

static ww_status read_all(const char *path, gzFile file, size_t limit, Buffer *contents)
{
    enum { PIECE = 1 << 16 };
    for (int count = PIECE; count > 0;) {
        WW_TRY(buffer_reserve(contents, PIECE));
        count = gzread(file, (char *)contents->data + contents->bytes, PIECE);
        contents->bytes += count > 0 ? count : 0;
        if (contents->bytes > limit) {
            return refuse_size(path, limit);
        }
    }
    int error;
    gzerror(file, &error);
    if (error == Z_ERRNO) {
        return FILE_ERROR(path, "cannot read it: %s", strerror(errno));
    }
    if (error != Z_OK) {
        return FILE_ERROR(path, "its gzip data is %s",
                          error == Z_BUF_ERROR ? "cut short" : "damaged");
    }
    return buffer_append(contents, "", 0);
}

ww_status read_bytes(const char *path, size_t limit, Buffer *contents)
{
    struct stat about;
    if (stat(path, &about) == 0 && (size_t)about.st_size > limit) {
        return refuse_size(path, limit);
    }
    gzFile file = strcmp(path, "-") == 0 ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path, "rbe");
    if (!file) {
        return FILE_ERROR(path, "cannot read it: %s", strerror(errno));
    }
    ww_status status = read_all(path, file, limit, contents);
    gzclose(file);
    return status;
}

ww_status read_json(const char *path, json_t **value)
{
    Buffer text = {0};
    ww_status status = read_text(path, NULL, &text);
    if (status == WW_SUCCESS) {
        json_error_t error;
        *value = json_loads(text.data, 0, &error);
        status = *value ? WW_SUCCESS : LINE_ERROR(path, error.line, "%s", error.text);
    }
    free(text.data);
    return status;
}
