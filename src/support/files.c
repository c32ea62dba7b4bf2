#include "support/files.h"

#include "io/draft.h"
#include "io/plain_text.h"

#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

bool is_file(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

char *folder_of(const char *path)
{
    return dirname(format_text("%s", path));
}

const char *name_of(const char *path)
{
    return basename(format_text("%s", path));
}

bool is_same_file(const char *first, const char *second)
{
    struct stat a;
    struct stat b;
    if (stat(first, &a) == 0 && stat(second, &b) == 0) {
        return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
    }
    return text_equals(name_of(first), name_of(second)) && stat(folder_of(first), &a) == 0 &&
           stat(folder_of(second), &b) == 0 && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

const char *resolved_path(const char *path)
{
    const char *real = realpath(path, NULL);
    const char *folder = real ? NULL : realpath(folder_of(path), NULL);
    if (folder) {
        return format_text("%s/%s", folder, name_of(path));
    }
    return real ? real : path;
}

bool is_inside(const char *path, const char *folder)
{
    return is_folder(folder) &&
           starts_with(resolved_path(path), format_text("%s/", resolved_path(folder)));
}

bool try_making_folders(const char *path)
{
    if (is_folder(path)) {
        return true;
    }
    const char *parent = folder_of(path);
    if (!text_equals(parent, path) && !try_making_folders(parent)) {
        return false;
    }
    if (mkdir(path, 0777) != 0 && errno != EEXIST) {
        return false;
    }
    errno = ENOTDIR; /* if something else has the name */
    return is_folder(path);
}

void make_folders(const char *path)
{
    if (!try_making_folders(path)) {
        fail(EXIT_BAD_INPUT, "cannot make the folder %s: %s", path, strerror(errno));
    }
}

TextList find_paths(const char *folder, const char *pattern)
{
    char *escaped = allocate(2 * strlen(folder) + 1, 1);
    for (char *out = escaped; *folder; folder++) {
        if (strchr("*?[\\", *folder)) {
            *out++ = '\\';
        }
        *out++ = *folder;
    }
    TextList paths = {0};
    glob_t found = {0};
    glob(format_text("%s/%s", escaped, pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        list_add(&paths, format_text("%s", found.gl_pathv[i]));
    }
    globfree(&found);
    free(escaped);
    return paths;
}

char *read_file(const char *path, size_t *length)
{
    FILE *file = fopen(path, "rb");
    if (!file) {
        return NULL;
    }
    char *text = NULL;
    size_t total = 0;
    FILE *copy = open_memstream(&text, &total);
    while (!feof(file) && !ferror(file)) {
        char chunk[1 << 16];
        fwrite(chunk, 1, fread(chunk, 1, sizeof chunk, file), copy);
    }
    int error = ferror(file) ? errno : 0;
    fclose(file);
    fclose(copy);
    if (error) {
        free(text);
        errno = error;
        return NULL;
    }
    if (length) {
        *length = total;
    }
    return text;
}

char *read_text_file(const char *path)
{
    size_t length = 0;
    char *text = read_file(path, &length);
    if (text) {
        make_text_plain(text, length);
    }
    return text;
}

const char *start_of_file(const char *path, size_t *length)
{
    enum { START_BYTES = 4096 };
    char *start = allocate(START_BYTES + 1, 1);
    FILE *file = is_file(path) ? fopen(path, "rb") : NULL;
    *length = 0;
    if (file) {
        *length = fread(start, 1, START_BYTES, file);
        fclose(file);
    }
    return start;
}

void write_file(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    if (!file || fputs(text, file) < 0 || fclose(file) != 0) {
        fail(EXIT_BAD_INPUT, "cannot write %s: %s", path, strerror(errno));
    }
}

FILE *own_stream_at(const char *path)
{
    if (is_same_file(path, "/proc/self/fd/1")) {
        return stdout;
    }
    return is_same_file(path, "/proc/self/fd/2") ? stderr : NULL;
}

/* A draft takes a file's place by its name in a folder. A scratch file has no name, and the folder
 * of a file that may be written need not allow a new one. */
static bool suits_a_draft(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0) {
        return true;
    }
    const char *real = realpath(path, NULL);
    return real && is_file(real) && access(folder_of(real), W_OK) == 0;
}

void replace_file(const char *path, const char *text)
{
    if (own_stream_at(path)) {
        fputs(text, own_stream_at(path));
        return;
    }
    if (!suits_a_draft(path)) {
        write_file(path, text);
        return;
    }
    make_folders(folder_of(path));
    Draft draft;
    bool is_open = draft_open(&draft, path, true);
    if (is_open) {
        fputs(text, draft.file);
    }
    if (!is_open || !draft_publish(&draft)) {
        fail(EXIT_BAD_INPUT, "%s: %s", path, draft.problem);
    }
}

void write_json(const char *path, const json_t *value)
{
    const char *text = json_dumps(value, JSON_INDENT(1) | JSON_REAL_PRECISION(6));
    replace_file(path, format_text("%s\n", text));
}

const char *scratch_file(void)
{
    int file = memfd_create("warpwise", MFD_CLOEXEC);
    if (file < 0) {
        fail(EXIT_CANNOT_RUN, "cannot make a temporary file: %s", strerror(errno));
    }
    return format_text("/proc/%d/fd/%d", (int)getpid(), file);
}

char *xdg_folder(const char *variable, const char *under_home)
{
    const char *chosen = getenv(variable);
    if (chosen && chosen[0] == '/') {
        return format_text("%s/warpwise", chosen);
    }
    const char *home = getenv("HOME");
    if (!home || !*home) {
        const struct passwd *user = getpwuid(getuid());
        home = user ? user->pw_dir : "";
    }
    return format_text("%s/%s/warpwise", home, under_home);
}
