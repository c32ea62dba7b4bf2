#include "cli/outputs.h"

#include "cli/build.h"
#include "support/files.h"

#include <stdlib.h>

static bool is_input_name(const char *path)
{
    static const char *const endings[] = {".h", ".cuh", ".hpp", ".yaml", ".yml"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        if (ends_with(path, endings[i])) {
            return true;
        }
    }
    return is_source_name(path);
}

static bool is_among(const char *path, TextList files)
{
    for (size_t i = 0; i < files.count; i++) {
        if (is_file(files.items[i]) && is_same_file(path, files.items[i])) {
            return true;
        }
    }
    return false;
}

static bool is_models_file(const ModelOptions *options, const char *path)
{
    const char *files[] = {options->data, options->reading.test, options->out};
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        if (files[i] && is_same_file(path, files[i])) {
            return true;
        }
    }
    return ends_with(path, ".safetensors");
}

/* "--json a.cu b.cu" is an easy slip, and must not cost the file. */
static void check_output(const Options *options, const char *option, const char *path,
                         const char *example)
{
    char *target = realpath(path, NULL);
    if (is_input_name(path) || (target && is_input_name(target)) ||
        is_among(path, options->overrides.files) || is_among(path, options->operands) ||
        is_among(path, options->files) || is_models_file(&options->model, path) ||
        (text_equals(options->command, "run") && is_among(path, options->program_arguments))) {
        fail(EXIT_BAD_INPUT, "%s would overwrite %s: give it a name such as %s", option, path,
             example);
    }
    free(target);
    check_writable(path);
}

void check_outputs(const Options *options)
{
    if (options->json) {
        check_output(options, "--json", options->json, "results.json");
    }
    if (options->report) {
        check_output(options, "--report", options->report, "report.html");
    }
    if (options->json && options->report && is_same_file(options->json, options->report)) {
        fail(EXIT_BAD_INPUT, "--json and --report both name %s: give each its own file",
             options->report);
    }
}
