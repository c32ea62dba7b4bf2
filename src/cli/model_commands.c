/* train, predict and generate. This half checks the command line, and builds the program in
 * src/commands with one architecture's kernels. That program gets the same command line. */
#include "cli/checkpoint_path.h"
#include "cli/commands.h"
#include "cli/session.h"
#include "commands/handover.h"
#include "course/extras.h"
#include "course/results.h"
#include "io/safetensors.h"
#include "mpi/launcher.h"
#include "support/files.h"

#include <string.h>
#include <strings.h>
#include <unistd.h>

#define ARCHITECTURE_NAMES "mlp cnn gru encoder gpt"

/* NULL if there is none. */
static const char *architecture_named(const char *name)
{
    TextList names = split_text(ARCHITECTURE_NAMES, " ");
    for (size_t i = 0; i < names.count; i++) {
        if (strcasecmp(name, names.items[i]) == 0) {
            return names.items[i];
        }
    }
    return NULL;
}

static const char *architecture_of_checkpoint(const char *path)
{
    if (is_folder(path)) {
        if (!is_file(format_text("%s/config.json", path))) {
            fail(EXIT_BAD_INPUT, "%s is a folder with no config.json, so it holds no GPT-2", path);
        }
        return "gpt";
    }
    Safetensors file;
    if (safetensors_open(path, &file) != WW_SUCCESS) {
        fail(EXIT_BAD_INPUT, "%s", ww_last_error());
    }
    const char *config = safetensors_metadata(&file, "config");
    TextList words = split_text(config ? config : "", " \n");
    safetensors_close(&file);
    if (words.count < 2 || !architecture_named(words.items[1])) {
        fail(EXIT_BAD_INPUT,
             "%s is no checkpoint of Warpwise's. For GPT-2's published weights, name their folder",
             path);
    }
    return architecture_named(words.items[1]);
}

static const char *architecture_to_train(const char *model)
{
    if (architecture_named(model)) {
        return architecture_named(model);
    }
    if (access(model, F_OK) != 0) {
        fail(
            EXIT_BAD_INPUT,
            "there is no model '%s'%s: give mlp, cnn, gru, encoder, gpt, a YAML file, a checkpoint "
            "or a folder with GPT-2",
            model, suggestion(model, split_text(ARCHITECTURE_NAMES, " ")));
    }
    if (!is_settings_name(model)) {
        return architecture_of_checkpoint(model);
    }
    Value name = value_require(value_of_file(model), "model");
    if (!architecture_named(value_text(name))) {
        value_fail(name, "model must be mlp, cnn, gru, encoder or gpt, not '%s'", value_text(name));
    }
    return architecture_named(value_text(name));
}

/* Before the kernels are built, which can take a minute. */
static void check_exists(const char *path)
{
    if (path && !text_equals(path, "-") && access(path, R_OK) != 0) {
        fail(EXIT_BAD_INPUT, "%s: cannot read it: %m", path);
    }
}

static void check_resumes_as(const char *out, const char *architecture)
{
    const char *found = is_file(out) ? architecture_of_checkpoint(out) : architecture;
    if (!text_equals(found, architecture)) {
        fail(EXIT_BAD_INPUT, "the model in %s is %s, so it cannot resume as %s", out, found,
             architecture);
    }
}

/* A program that was killed has written no results of its own. */
static const char *cause_of_death(Outcome outcome)
{
    if (outcome.timed_out) {
        return "it ran for longer than --timeout allows";
    }
    return outcome.signal ? strsignal(outcome.signal) : NULL;
}

static int run_with_kernels(const Options *given, const char *architecture)
{
    if (given->program_arguments.count) {
        fail(EXIT_BAD_INPUT, "%s takes nothing after --", given->command);
    }
    Options options = *given;
    options.no_check = given->no_check || !(given->model.checks || given->profile);
    options.overrides = (Overrides){0};
    for (size_t i = 0; i < given->overrides.assignments.count; i++) {
        if (is_global_assignment(given->overrides.assignments.items[i])) {
            list_add(&options.overrides.assignments, given->overrides.assignments.items[i]);
        }
    }
    Session session = session_begin(&options, NULL);
    session.counting = options.profile ? session.counting : COUNT_NOTHING;
    Executable executable = build_commands(architecture, &session.backend, &options);

    const char *results = scratch_file();
    Command command = {.passes_on_signals = true};
    list_add(&command.arguments, executable.path);
    list_add_all(&command.arguments, options.words);
    list_add(&command.environment, format_text(HANDOVER_RESULTS "=%s", results));
    list_add(&command.environment,
             format_text(HANDOVER_LOG_LEVEL "=%s", log_level_names[session.experiment->log_level]));
    const char *log_file = launch_of_this_process().rank == 0 ? session.experiment->log_file : "";
    list_add(&command.environment, format_text(HANDOVER_LOG_FILE "=%s", log_file));
    Outcome outcome = session_run(&session, command, options.debug ? NULL : executable.resources);
    json_object_update_new(session.results,
                           json_pack("{s:s, s:s, s:s*}", "command", options.command, "model",
                                     architecture, "error", cause_of_death(outcome)));
    /* A model may write any character. */
    json_object_update_new(session.results, json_load_file(results, JSON_ALLOW_NUL, NULL));
    options.seed = json_integer_value(json_object_get(session.results, "seed"));
    return session_end(&session, outcome.status);
}

/* Under mpirun each rank runs this program. Rank 0 alone prints and writes. */
static Options options_of_rank(Options options, Launch launch)
{
    const char *missing = launch.is_launched ? missing_extra(split_text("mpi", " ")) : NULL;
    if (missing && launch.count > 1) {
        fail(EXIT_CANNOT_RUN, "training on %d ranks %s", launch.count, missing);
    }
    if (launch.is_launched && !missing) {
        list_add(&options.link_flags, "-lwarpwise-mpi");
    }
    if (launch.rank > 0) {
        options.json = options.report = NULL;
        options.profile = false;
        list_add(&options.overrides.assignments, "log_level=error");
    }
    return options;
}

int command_train(const Options *given)
{
    Launch launch = launch_of_this_process();
    Options own = options_of_rank(*given, launch);
    const Options *options = &own;
    if (options->operands.count != 1 || !options->model.data) {
        fail(EXIT_BAD_INPUT, "train needs one model and its data, as in: warpwise train mlp --data "
                             "FOLDER --out m.safetensors");
    }
    const char *architecture = architecture_to_train(options->operands.items[0]);
    own.model.reads_texts =
        is_language_model_name(architecture) || text_equals(architecture, "encoder");
    if (launch.rank > 0) {
        /* It writes nothing, and will tell rank 0 of any file that it cannot read. */
        return run_with_kernels(options, architecture);
    }
    check_exists(options->model.data);
    check_exists(options->model.reading.test);
    if (options->model.reading.test && is_file(options->model.data) &&
        is_same_file(options->model.data, options->model.reading.test)) {
        log_message(LOG_WARNING, "--test names the training data, so nothing is truly held out");
    }
    if (options->model.out) {
        claim_checkpoint_path(options);
    } else if (options->model.resume) {
        fail(EXIT_BAD_INPUT, "--resume needs --out FILE, the checkpoint to go on from");
    }
    if (options->model.resume) {
        check_resumes_as(options->model.out, architecture);
    }
    return run_with_kernels(options, architecture);
}

int command_predict(const Options *options)
{
    TextList operands = options->operands;
    if (operands.count == 0 || (operands.count > 1) == (options->model.texts.count > 0)) {
        fail(EXIT_BAD_INPUT, "predict needs a checkpoint, and then either files or --text TEXT, as "
                             "in: warpwise predict m.safetensors shoe.png");
    }
    const char *architecture = architecture_of_checkpoint(operands.items[0]);
    if (is_language_model_name(architecture)) {
        fail(EXIT_BAD_INPUT, "%s is a %s, which writes text: use warpwise generate",
             operands.items[0], architecture);
    }
    for (size_t i = 1; i < operands.count; i++) {
        if (text_equals(architecture, "encoder") && strchr(operands.items[i], ' ') &&
            access(operands.items[i], F_OK) != 0) {
            fail(EXIT_BAD_INPUT, "there is no file '%s': to classify these words, put --text first",
                 operands.items[i]);
        }
        check_exists(operands.items[i]);
    }
    return run_with_kernels(options, architecture);
}

int command_generate(const Options *options)
{
    if (options->operands.count != 1) {
        fail(EXIT_BAD_INPUT, "generate needs one checkpoint or GPT-2's folder, as in: warpwise "
                             "generate m.safetensors --prompt 'In the beginning'");
    }
    const char *architecture = architecture_of_checkpoint(options->operands.items[0]);
    if (!is_language_model_name(architecture)) {
        fail(EXIT_BAD_INPUT, "%s is a classifier (%s): use warpwise predict",
             options->operands.items[0], architecture);
    }
    return run_with_kernels(options, architecture);
}
