#include "cli/judge.h"

#include "cli/budget.h"
#include "cli/profile.h"
#include "cli/session.h"
#include "course/extras.h"
#include "course/results.h"
#include "support/files.h"

#include <stdlib.h>
#include <string.h>

enum { DEFAULT_TIMEOUT = 20 };
#define MEMORY_LIMIT ((size_t)2 << 30)

typedef struct Attempt {
    Session session;
    bool is_built;
    const char *resources; /* the file with ptxas's report */
    Outcome outcome;
    const json_t *rung; /* NULL if the program never got as far as its results */
} Attempt;

static void attempt(Attempt *attempt, const Exercise *exercise, const char *file,
                    const Options *options)
{
    Session *session = &attempt->session;
    *attempt = (Attempt){.session = session_begin(options, &exercise->judge)};
    session->counting = COUNT_LINES;
    Executable executable = build_answer(&exercise->judge, file, &session->backend, options);
    attempt->is_built = executable.path;
    if (!attempt->is_built) {
        return;
    }
    attempt->resources = executable.resources;
    const char *path = scratch_file();
    Command command = {.memory_limit = session->backend.is_simulator ? MEMORY_LIMIT : 0};
    list_add(&command.arguments, executable.path);
    list_add(&command.arguments, "--judge");
    list_add(&command.arguments, format_text("--json=%s", path));
    list_add(&command.arguments, format_text("--seed=%llu", (unsigned long long)options->seed));
    list_add(&command.arguments, format_text("--set=device=%d", session->experiment->device));
    attempt->outcome = session_run(session, command, executable.resources);
    json_t *results = json_load_file(path, 0, NULL);
    if (results) {
        json_object_update_new(session->results, results);
        attempt->rung = json_array_get(json_object_get(session->results, "rungs"), 0);
    }
}

static json_t *with_verdict(json_t *record, const char *verdict, const char *message)
{
    json_object_set_new(record, "verdict", json_string(verdict));
    json_object_set_new(record, "message", json_of_text(message));
    return record;
}

/* False if there is nothing against the attempt. */
static bool convict(const Attempt *attempt, json_t *record)
{
    const char *kind = session_first_error(&attempt->session);
    if (!attempt->is_built) {
        with_verdict(record, "compile-error",
                     "it does not build, as told above. The launcher must keep its name");
    } else if (kind) {
        with_verdict(record, text_equals(kind, "unsupported") ? "unsupported" : "error",
                     format_text("the simulator reports [%s], above", kind));
    } else if (attempt->outcome.timed_out) {
        with_verdict(record, "timeout", "it does not finish: look for a loop that never ends");
    } else if (attempt->outcome.signal) {
        with_verdict(record, "crash",
                     format_text("it crashes on the host: %s", strsignal(attempt->outcome.signal)));
    } else if (!attempt->rung) {
        with_verdict(record, "crash",
                     "it ends the program, or uses up its memory, before all checks are done");
    } else if (!text_equals(text_at(attempt->rung, "status"), "ok")) {
        with_verdict(record, "wrong", text_at(attempt->rung, "message"));
    } else {
        return false;
    }
    return true;
}

static void print_diagnosis(const json_t *diagnosis)
{
    printf("  The smallest size found to fail is %s.\n", text_at(diagnosis, "smallest"));
    const json_t *map = json_object_get(diagnosis, "map");
    if (map) {
        printf("  A map of %s at %s (. right, X wrong, N NaN, _ never written):\n",
               text_at(diagnosis, "output"), text_at(diagnosis, "size"));
    }
    for (size_t i = 0; i < json_array_size(map); i++) {
        printf("    %s\n", json_string_value(json_array_get(map, i)));
    }
    double mark_rows = number_at(diagnosis, "mark_rows");
    double mark_columns = number_at(diagnosis, "mark_columns");
    if (mark_rows > 1) {
        printf("    Each mark shows the worst of %.0f x %.0f elements.\n", mark_rows, mark_columns);
    } else if (mark_columns > 1) {
        printf("    Each mark shows the worst of %.0f elements.\n", mark_columns);
    }
    if (text_at(diagnosis, "pattern")) {
        printf("  Pattern: %s.\n", text_at(diagnosis, "pattern"));
    }
}

static bool has_card_for(const Exercise *exercise, const Options *options, int device)
{
    Backend chosen = backend_choose(options, device);
    return !backend_for_lesson(chosen, options->wish, &exercise->judge).is_simulator;
}

/* Only an answer that the simulator has passed goes near the card. */
static void time_on_card(const Exercise *exercise, const char *file, Options options,
                         json_t *record)
{
    Attempt own;
    Attempt model;
    options.wish = WISH_GPU;
    options.timeout += DEFAULT_TIMEOUT; /* the sizes there are large */
    attempt(&own, exercise, file, &options);
    if (convict(&own, record)) {
        return;
    }
    json_t *rungs = json_object_get(own.session.results, "rungs");
    attempt(&model, exercise, solution_path(exercise), &options);
    json_t *answer = json_deep_copy(model.rung);
    json_object_set_new(answer, "name", json_string("model answer"));
    json_array_insert_new(rungs, 1, answer);
    json_object_set(record, "rungs", rungs);
    results_print_ladder(own.session.results, NULL, TABLE_TEXT, stdout);
    putchar('\n');
}

/* The judge makes copies too, and those are not the answer's to pay for. */
static json_t *calls_in(const json_t *results, const char *file)
{
    const json_t *all = json_object_get(results, "calls");
    const char *wanted = realpath(file, NULL);
    json_t *own = json_array();
    for (size_t i = 0; wanted && i < json_array_size(all); i++) {
        json_t *call = json_array_get(all, i);
        if (text_at(call, "file") && text_equals(realpath(text_at(call, "file"), NULL), wanted)) {
            json_array_append(own, call);
        }
    }
    return own;
}

static void judge_right_answer(const Exercise *exercise, const char *file, const Attempt *simulated,
                               json_t *record)
{
    const json_t *lines = json_object_get(simulated->session.results, "lines");
    Spending spending = {lines, json_object_get(simulated->session.results, "kernels"),
                         read_file(simulated->resources, NULL)};
    spending.calls = calls_in(simulated->session.results, file);
    if (!exercise->judge.is_host_only && !json_array_size(spending.launches)) {
        with_verdict(record, "wrong", "it launches no kernel");
    } else if (!budget_is_kept(&exercise->judge, &spending, record)) {
        with_verdict(record, "over-budget",
                     "the result is right, but it does not keep to the budget");
    } else {
        with_verdict(record, "pass", "right at every size, with no finding");
    }
}

static json_t *record_for(const Exercise *exercise, const char *file)
{
    return json_pack("{s:o, s:o, s:[]}", "lesson", json_of_text(exercise->lesson.slug), "file",
                     json_of_text(file), "findings");
}

/* A student chooses a file's name, which must neither command the terminal nor start a line. */
static void print_verdict(const char *file, const json_t *record)
{
    printf("%s: %s: %s\n", make_printable(format_text("%s", file), ""), text_at(record, "verdict"),
           text_at(record, "message"));
}

json_t *judge_file(const Exercise *exercise, const char *file, const Options *options)
{
    json_t *record = record_for(exercise, file);
    const char *missing = missing_extra(exercise->judge.needs);
    if (missing) {
        with_verdict(record, "unsupported", format_text("the exercise %s", missing));
        print_verdict(file, record);
        return record;
    }
    /* The outputs are the command's to write, and no option may weaken the checks. */
    Options own = *options;
    own.json = own.report = NULL;
    own.profile = own.no_check = false;
    own.wish = WISH_SIM;
    own.timeout = own.timeout > 0 ? own.timeout : DEFAULT_TIMEOUT;
    own.overrides = (Overrides){0};
    list_add(&own.overrides.assignments, "log_level=warning");

    Attempt simulated;
    attempt(&simulated, exercise, file, &own);
    json_t *results = simulated.session.results;
    json_object_set(record, "findings", json_object_get(results, "findings"));
    json_object_set(record, "backend", json_object_get(results, "backend"));
    json_object_set(record, "device", json_object_get(results, "device"));
    if (options->profile) {
        json_object_set_new(results, "calls", calls_in(results, file));
        print_profile(results);
    }
    if (!convict(&simulated, record)) {
        judge_right_answer(exercise, file, &simulated, record);
    }
    bool is_timed = verdict_status(record) == EXIT_OK && !exercise->judge.is_host_only &&
                    !exercise->judge.is_simulator_only && options->wish != WISH_SIM;
    if (is_timed && has_card_for(exercise, options, simulated.session.experiment->device)) {
        time_on_card(exercise, file, own, record);
    }
    print_verdict(file, record);
    json_t *diagnosis = json_object_get(results, "diagnosis");
    if (diagnosis && text_equals(text_at(record, "verdict"), "wrong")) {
        print_diagnosis(diagnosis);
        json_object_set(record, "diagnosis", diagnosis);
    }
    return record;
}

int verdict_status(const json_t *record)
{
    const char *verdict = text_at(record, "verdict");
    if (text_equals(verdict, "compile-error")) {
        return EXIT_BAD_INPUT;
    }
    if (text_equals(verdict, "unsupported")) {
        return EXIT_CANNOT_RUN;
    }
    return text_equals(verdict, "pass") ? EXIT_OK : EXIT_WRONG;
}
