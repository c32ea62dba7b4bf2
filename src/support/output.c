#include "support/output.h"

#include "support/files.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

static const struct {
    const char *option, *harm, *example;
    const char *start; /* a pattern for the text */
} kinds[] = {
    [OUTPUT_RESULTS] = {"--json", "overwrite", "results.json", "{\n \"*"},
    [OUTPUT_REPORT] = {"--report", "overwrite", "report.html",
                       "<!DOCTYPE html>*<title>* - Warpwise</title>*"},
    [OUTPUT_LOG] = {"log_file", "add to", "run.log", "2[0-9-]???????? ??:??:?? [diwe]*"},
};

const char *output_option(OutputKind kind)
{
    return kinds[kind].option;
}

bool is_earlier_output(const char *path, OutputKind kind)
{
    size_t length;
    const char *start = start_of_file(path, &length);
    return length == 0 || fnmatch(kinds[kind].start, start, 0) == 0;
}

void refuse_output(const char *path, OutputKind kind)
{
    fail(EXIT_BAD_INPUT, "%s would %s %s: give it a name such as %s", kinds[kind].option,
         kinds[kind].harm, path, kinds[kind].example);
}

static bool holds_other_work(const char *path, OutputKind kind)
{
    const char *ending = strrchr(kinds[kind].example, '.');
    return !ends_with(resolved_path(path), ending) && !own_stream_at(path) &&
           !is_earlier_output(path, kind);
}

void check_output(const char *path, OutputKind kind)
{
    if (!*path || is_folder(path) || ends_with(path, "/")) {
        fail(EXIT_BAD_INPUT, "cannot write '%s': it needs the name of a file", path);
    }
    if (holds_other_work(path, kind)) {
        refuse_output(path, kind);
    }
    if (access(path, W_OK) != 0 && (errno != ENOENT || access(folder_of(path), W_OK | X_OK) != 0)) {
        fail(EXIT_BAD_INPUT, "cannot write %s: %s", path, strerror(errno));
    }
}
