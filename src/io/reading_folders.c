#include "io/reading.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

bool path_is_folder(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

bool path_has_ending(const char *path, const char *ending)
{
    size_t length = strlen(path);
    if (length >= 3 && strcasecmp(path + length - 3, ".gz") == 0) {
        length -= 3;
    }
    return length >= strlen(ending) &&
           strncasecmp(path + length - strlen(ending), ending, strlen(ending)) == 0;
}

ww_status path_join(char *path, const char *folder, const char *name)
{
    bool has_slash = folder[0] && folder[strlen(folder) - 1] == '/';
    int length = snprintf(path, PATH_MAX, "%s%s%s", folder, has_slash ? "" : "/", name);
    return length < PATH_MAX ? WW_SUCCESS : FILE_ERROR(name, "its path is too long");
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* The others are what archivers and file managers leave behind. */
static int is_shown(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return name[0] != '.' && strcmp(name, "__MACOSX") != 0 && strcasecmp(name, "Thumbs.db") != 0 &&
           strcasecmp(name, "desktop.ini") != 0;
}

/* alphasort() would follow the locale, and so could change a seeded run. */
static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static ww_status list_entry(const char *folder, const char *name, int depth, Strings *paths)
{
    char path[PATH_MAX];
    struct stat about;
    WW_TRY(path_join(path, folder, name));
    if (stat(path, &about) != 0) {
        return FILE_ERROR(path, "cannot read it: %s", strerror(errno));
    }
    if (S_ISDIR(about.st_mode) && depth > 1) {
        return list_folder(path, depth - 1, paths);
    }
    if (paths->count == MAX_FOLDER_FILES) {
        return FILE_ERROR(folder, "there are over %d files, which is the limit", MAX_FOLDER_FILES);
    }
    bool is_wanted = S_ISREG(about.st_mode) || S_ISDIR(about.st_mode);
    return is_wanted ? strings_add(paths, path, strlen(path)) : WW_SUCCESS;
}

ww_status list_folder(const char *folder, int depth, Strings *paths)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_shown, by_name);
    if (count < 0) {
        return FILE_ERROR(folder, "cannot read it: %s", strerror(errno));
    }
    ww_status status = WW_SUCCESS;
    for (int i = 0; i < count; i++) {
        if (status == WW_SUCCESS) {
            status = list_entry(folder, entries[i]->d_name, depth, paths);
        }
        free(entries[i]);
    }
    free(entries);
    return status;
}
