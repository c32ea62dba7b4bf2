/* Files and folders. A function that returns nothing about failure ends the program on one. */
#pragma once

#include "support/text.h"

#include <jansson.h>
#include <stdio.h>

bool is_file(const char *path);
bool is_folder(const char *path);
char *folder_of(const char *path);
const char *name_of(const char *path);
void make_folders(const char *path);

/* False, with errno set, if they cannot be made. */
bool try_making_folders(const char *path);

/* From the root and with no links, if the file or at least its folder exists. */
const char *resolved_path(const char *path);

/* These see through any link or spelling, and whether or not the file exists yet. */
bool is_same_file(const char *first, const char *second);
bool is_inside(const char *path, const char *folder);

/* stdout or stderr, if that is where the path leads. Otherwise NULL. */
FILE *own_stream_at(const char *path);

/* The paths that match `pattern` inside a folder, sorted. The folder's own name is no pattern. */
TextList find_paths(const char *folder, const char *pattern);

/* The whole file with a NUL after it, or NULL with errno set. `length` may be NULL. */
char *read_file(const char *path, size_t *length);

/* The same with no byte order mark, and with "\n" between lines. */
char *read_text_file(const char *path);

/* Up to 4 KiB with a NUL after them. Nothing, for what is no file or cannot be read. */
const char *start_of_file(const char *path, size_t *length);

/* In place, which suits only scratch files and the cache. */
void write_file(const char *path, const char *text);

/* These make the folder if need be. A reader, a crash or a full disk sees the old text or the new,
 * and never a part. A pipe or a device is simply written to. */
void replace_file(const char *path, const char *text);
void write_json(const char *path, const json_t *value);

/* The path of a new, empty file that lasts as long as this process and leaves nothing behind. */
const char *scratch_file(void);

/* Warpwise's folder under an XDG one, such as ("XDG_CACHE_HOME", ".cache"). It may not exist. */
char *xdg_folder(const char *variable, const char *under_home);
