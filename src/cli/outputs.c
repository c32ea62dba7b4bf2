#include "cli/outputs.h"

#include "cli/sources.h"
#include "commands/handover.h"
#include "support/files.h"
#include "support/output.h"

/* No list can have every header that a source includes, or every layer of settings. */
static bool is_input_name(const char *path)
{
    return is_source_name(path) || is_settings_name(path) || ends_with(path, ".h") ||
           ends_with(path, ".cuh") || ends_with(path, ".hpp");
}

static TextList named_inputs(const Options *options)
{
    const ModelOptions *model = &options->model;
    const char *of_model[] = {model->data, model->reading.test, model->reading.tokenizer};
    TextList paths = {0};
    for (size_t i = 0; i < COUNT_OF(of_model); i++) {
        if (of_model[i]) {
            list_add(&paths, of_model[i]);
        }
    }
    list_add_all(&paths, options->overrides.files);
    list_add_all(&paths, options->files);
    for (size_t i = 0; i < options->operands.count; i++) {
        const char *operand = options->operands.items[i];
        /* train may go on from a checkpoint, and replace it. */
        if (!model->out || !is_same_file(operand, model->out)) {
            list_add(&paths, operand);
        }
    }
    for (size_t i = 0; i < options->program_arguments.count; i++) {
        const char *argument = options->program_arguments.items[i];
        if (text_equals(options->command, "run") && is_file(argument)) {
            list_add(&paths, argument);
        }
    }
    return paths;
}

bool is_an_input(const Options *options, const char *path, bool is_own_output)
{
    TextList inputs = named_inputs(options);
    for (size_t i = 0; is_file(path) && i < inputs.count; i++) {
        if (is_same_file(path, inputs.items[i]) ||
            (!is_own_output && is_inside(path, inputs.items[i]))) {
            return true;
        }
    }
    return is_input_name(path) || is_input_name(resolved_path(path));
}

static bool is_checkpoint(const ModelOptions *options, const char *path)
{
    return ends_with(path, ".safetensors") || (options->out && is_same_file(path, options->out));
}

/* Any file in a folder of texts is taken for one, now or when the run is resumed. */
static void check_stays_out_of_texts(const ModelOptions *options, const char *path, OutputKind kind)
{
    const char *folders[] = {options->data, options->reading.test};
    for (size_t i = 0; options->reads_texts && i < COUNT_OF(folders); i++) {
        if (folders[i] && is_inside(path, folders[i])) {
            fail(EXIT_BAD_INPUT, "%s would put %s among the texts in %s: write it elsewhere",
                 output_option(kind), path, folders[i]);
        }
    }
}

/* "--json a.cu b.cu" is an easy slip, and must not cost the file. */
static void check_one(const Options *options, const char *path, OutputKind kind)
{
    if (is_an_input(options, path, is_earlier_output(path, kind)) ||
        is_checkpoint(&options->model, path)) {
        refuse_output(path, kind);
    }
    check_stays_out_of_texts(&options->model, path, kind);
    check_output(path, kind);
}

void check_outputs(const Options *options, const char *log_file)
{
    const char *paths[] = {[OUTPUT_RESULTS] = options->json,
                           [OUTPUT_REPORT] = options->report,
                           [OUTPUT_LOG] = *log_file ? log_file : NULL};
    for (OutputKind kind = 0; kind < COUNT_OF(paths); kind++) {
        if (!paths[kind] || own_stream_at(paths[kind])) {
            continue;
        }
        check_one(options, paths[kind], kind);
        for (OutputKind other = 0; other < kind; other++) {
            if (paths[other] && is_same_file(paths[other], paths[kind])) {
                fail(EXIT_BAD_INPUT, "%s and %s both name %s: give each its own file",
                     output_option(other), output_option(kind), paths[kind]);
            }
        }
    }
}
