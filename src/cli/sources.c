#include "cli/sources.h"

#include "io/plain_text.h"
#include "support/files.h"

#include <string.h>
#include <sys/stat.h>

enum { MAX_SOURCE_MIB = 64 };

bool is_source_name(const char *path)
{
    TextList endings = split_text(".cu .c .cpp .cc .cxx", " ");
    return strrchr(path, '.') && list_has(endings, strrchr(path, '.'));
}

void check_for_compiler(const char *compiler, const char *text, const char *forbidden)
{
    const char *found = strpbrk(text, forbidden);
    if (found) {
        fail(EXIT_BAD_INPUT, "%s cannot safely be given the %s in: %s", compiler,
             *found == '\n' ? "line break" : format_text("character %c", *found), text);
    }
}

void check_for_nvcc(const char *text, const char *forbidden)
{
    check_for_compiler("nvcc", text, forbidden);
}

void check_source_path(const char *path)
{
    check_for_nvcc(path, SHELL_CHARACTERS);
    check_for_nvcc(name_of(path), ","); /* it makes lists with the name in them */
}

const char *source_argument(const char *path)
{
    return path[0] == '-' || path[0] == '@' ? format_text("./%s", path) : path;
}

const char *source_problem(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && status.st_size > (off_t)MAX_SOURCE_MIB << 20) {
        return format_text("it holds over %d MiB, which is the limit", MAX_SOURCE_MIB);
    }
    size_t length;
    const char *start = start_of_file(path, &length);
    if (has_utf16_mark(start)) {
        return "it is saved as UTF-16, which nvcc cannot read: save it as UTF-8";
    }
    return strlen(start) < length ? "it has zero bytes, so it is not text in UTF-8" : NULL;
}
