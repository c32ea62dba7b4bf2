/* What the readers share: their errors, memory that grows, and whole files. */
#pragma once

#include "kernels/host.h"

#include <jansson.h>

/* "PATH: CAUSE" and "PATH:LINE: CAUSE", for ww_last_error(). */
#define FILE_ERROR(path, format, ...)                                                              \
    ww_fail(WW_FILE_ERROR, "%s: " format, path __VA_OPT__(, ) __VA_ARGS__)
#define LINE_ERROR(path, line, format, ...)                                                        \
    ww_fail(WW_FILE_ERROR, "%s:%lld: " format, path, (long long)(line)__VA_OPT__(, ) __VA_ARGS__)

static inline ww_status no_memory(void)
{
    ww_fail(WW_OUT_OF_MEMORY, "the host has too little memory for this data");
    return WW_OUT_OF_MEMORY;
}

/* An array that grows. Start it zeroed, and free `data` whatever happens. */
typedef struct Buffer {
    void *data;
    size_t bytes, capacity;
} Buffer;

/* Makes room for `bytes` more and a NUL, after which `data` is not NULL. */
ww_status buffer_reserve(Buffer *buffer, size_t bytes);

/* A NUL always follows what was appended, so that text can be used as a string. */
ww_status buffer_append(Buffer *buffer, const void *data, size_t bytes);

#define BUFFER_COUNT(buffer, type) ((int64_t)((buffer).bytes / sizeof(type)))

/* Appends text, as printf makes it. */
__attribute__((format(printf, 2, 3))) ww_status buffer_print(Buffer *buffer, const char *format,
                                                             ...);

/* A list of strings that grows. Start it zeroed. Adding one may move the others. */
typedef struct Strings {
    Buffer characters, starts;
    int64_t count;
} Strings;

ww_status strings_add(Strings *strings, const char *text, size_t bytes);
const char *strings_at(const Strings *strings, int64_t index);
void strings_free(Strings *strings);

/* The most that one file may hold, after it is unzipped. */
#define MAX_FILE_BYTES ((size_t)1 << 31)

/* Fills an empty buffer with a file or a pipe, unzipped if it is gzipped. "-" is standard input. */
ww_status read_bytes(const char *path, size_t limit, Buffer *contents);

/* As read_bytes, and converts the text to UTF-8 with "\n" between lines. A byte order mark names
 * the file's encoding, or else `encoding` does (a name that iconv knows). With neither, the bytes
 * are left as they are. */
ww_status read_text(const char *path, const char *encoding, Buffer *text);

/* Fails with the line of the first bytes that are not UTF-8. */
ww_status check_utf8(const char *path, const Buffer *text);

/* Appends the text, with U+FFFD for each broken sequence, as Python's errors="replace" does. */
ww_status append_as_utf8(Buffer *valid, const char *text, size_t bytes);

/* The caller drops the reference to `value`. */
ww_status read_json(const char *path, json_t **value);

/* Folders and names: reading_folders.c */

enum { MAX_FOLDER_FILES = 2000000 };

bool path_is_folder(const char *path);

/* Whether the name ends so, in either case, with or without ".gz" after it. */
bool path_has_ending(const char *path, const char *ending);

/* Writes "FOLDER/NAME" to `path`, which has room for PATH_MAX characters. */
ww_status path_join(char *path, const char *folder, const char *name);

/* What follows the last slash. */
const char *path_name(const char *path);

/* Adds the paths of a folder's files in the order of their names, and of its subfolders' down to
 * `depth` levels. At the last level it adds the subfolders themselves. Hidden ones are left out. */
ww_status list_folder(const char *folder, int depth, Strings *paths);
