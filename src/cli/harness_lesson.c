#include "cli/harness_lesson.h"

#include "cli/newer_rungs.h"
#include "course/places.h"
#include "course/results.h"
#include "support/files.h"

static void add_each(TextList *arguments, const char *option, TextList values)
{
    for (size_t i = 0; i < values.count; i++) {
        list_add(arguments, format_text("%s=%s", option, values.items[i]));
    }
}

static Command harness_command(const Options *options, Executable executable)
{
    Command command = {0};
    list_add(&command.arguments, executable.path);
    list_add(&command.arguments, format_text("--seed=%llu", (unsigned long long)options->seed));
    add_each(&command.arguments, "--config", options->overrides.files);
    add_each(&command.arguments, "--set", options->overrides.assignments);
    return command;
}

static int run_harness(Session *session, Command command, Executable executable)
{
    Outcome outcome = session_run(session, command, executable.resources);
    return outcome.signal ? EXIT_WRONG : outcome.status;
}

static int run_demonstration(Session *session, Executable executable)
{
    Command command = harness_command(session->options, executable);
    list_add(&command.arguments, "--demonstrate");
    command.output = scratch_file();
    int status = run_harness(session, command, executable);
    json_object_set_new(session->results, "output", json_of_text(read_file(command.output, NULL)));
    if (status != EXIT_OK) {
        log_message(LOG_ERROR, "the demonstration failed");
    }
    return status;
}

static int run_application(Session *session, Executable executable)
{
    Command command = harness_command(session->options, executable);
    list_add(&command.arguments, "--");
    list_add_all(&command.arguments, session->options->program_arguments);
    return run_harness(session, command, executable);
}

/* Gives the harness's results, or NULL if it ended with none. */
static json_t *run_ladder(Session *session, Executable executable, int *status)
{
    const char *path = scratch_file();
    Command command = harness_command(session->options, executable);
    list_add(&command.arguments, format_text("--json=%s", path));
    *status = run_harness(session, command, executable);
    return json_load_file(path, 0, NULL);
}

static int run_newer_rungs(const Session *session, TextList names)
{
    const char *listed = list_join(names, ", ");
    Options options = *session->options;
    options.overrides = (Overrides){0};
    TextList *assignments = &options.overrides.assignments;
    /* Sizes that were chosen for a real card could take the simulator hours. */
    if (session->backend.is_simulator) {
        options.overrides.files = session->options->overrides.files;
        list_add_all(assignments, session->options->overrides.assignments);
    } else {
        list_add(assignments, "sweep=[]");
        list_add(assignments, format_text("device=%d", session->experiment->device));
    }
    list_add(assignments, format_text("rungs=[%s]", listed));

    Session second = *session; /* its findings join the first run's */
    second.options = &options;
    second.backend = backend_fullest(
        format_text("these rungs are too new for sm_%d: %s", session->backend.arch, listed));
    backend_announce(&second.backend);
    int status = EXIT_OK;
    Executable executable = build_lesson(session->lesson, &second.backend, &options);
    adopt_newer_rungs(session->results, run_ladder(&second, executable, &status));
    return status;
}

int run_harness_lesson(Session *session, Executable executable)
{
    if (session->options->program_arguments.count) {
        return run_application(session, executable);
    }
    int status = EXIT_OK;
    json_t *results = run_ladder(session, executable, &status);
    if (results) {
        json_object_update_new(session->results, results);
    }
    TextList newer = newer_rungs(session->results);
    if (newer.count && is_folder(simulator_folder())) {
        int second_status = run_newer_rungs(session, newer);
        status = status == EXIT_OK ? second_status : status;
    }
    bool demonstrates = status == EXIT_OK && session->lesson->application.count;
    return demonstrates ? run_demonstration(session, executable) : status;
}
