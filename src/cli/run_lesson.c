/* The commands for lessons: `run LESSON`, `record` and `build`. */
#include "cli/amd.h"
#include "cli/catalog.h"
#include "cli/commands.h"
#include "cli/harness_lesson.h"
#include "cli/program_lesson.h"
#include "course/extras.h"
#include "course/results.h"
#include "support/files.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void print_output(const json_t *results)
{
    const char *output = text_at(results, "output");
    if (output && *output) {
        printf("\n%s", output);
    }
}

/* `recorded` is a GPU's results to show beside the simulator's counts, or NULL. */
static void print_results(const json_t *results, const LessonInfo *lesson, const json_t *recorded)
{
    if (lesson->is_program) {
        print_output(results);
    }
    if (!json_array_size(json_object_get(results, "rungs"))) {
        return;
    }
    printf("\n%s: ", lesson->slug);
    results_print_ladder(results, recorded, TABLE_TEXT, stdout);
    if (json_array_size(json_object_get(results, "sweep"))) {
        putchar('\n');
        results_print_sweep(results, TABLE_TEXT, stdout);
    }
    if (!lesson->is_program) {
        print_output(results);
    }
}

static void print_next_steps(const LessonInfo *lesson)
{
    const char *page = format_text("%s/README.md", lesson->folder);
    const char *here = format_text("%s/", getcwd(NULL, 0));
    if (is_file(page)) {
        printf("\nRead: %s\n", starts_with(page, here) ? page + strlen(here) : page);
    }
    if (next_lesson(lesson)) {
        printf("Next lesson: %s\n", next_lesson(lesson));
    }
}

/* "needs ...", or NULL if the lesson can run here. */
static const char *obstacle_to(const LessonInfo *lesson, const Backend *backend)
{
    if (lesson->needs_gpu && backend->is_simulator) {
        return format_text("needs a GPU, and the simulator was chosen because %s", backend->reason);
    }
    return missing_extra(lesson->needs);
}

/* A learner who cannot run a lesson can still read what it showed on a card. */
static void print_record(const LessonInfo *lesson)
{
    const json_t *record = lesson_record(lesson, "gpu");
    if (record) {
        printf("\nNothing ran here. This is the lesson as it was recorded on an %s.\n",
               text_at(record, "device"));
        print_results(record, lesson, NULL);
        print_next_steps(lesson);
        fflush(stdout);
    }
}

static int run_lesson(Session *session, const LessonInfo *lesson)
{
    const char *obstacle = obstacle_to(lesson, &session->backend);
    if (obstacle) {
        print_record(lesson);
        log_message(LOG_ERROR, "%s %s", lesson->slug, obstacle);
        return session_end(session, EXIT_CANNOT_RUN);
    }
    Executable executable = build_lesson(lesson, &session->backend, session->options);
    int status = lesson->is_program ? run_program_lesson(session, lesson, executable)
                                    : run_harness_lesson(session, executable);
    print_results(session->results, lesson,
                  session->backend.is_simulator ? lesson_record(lesson, "gpu") : NULL);
    /* A program cannot see findings, so its table can be all "ok" after one has scrolled away. */
    const char *kind = session_first_error(session);
    if (kind && status == EXIT_OK) {
        fflush(stdout);
        log_message(LOG_ERROR, "the answers are right, but the simulator reports [%s], above",
                    kind);
    }
    return session_end(session, status);
}

int command_run_lesson(const Options *options)
{
    LessonInfo lesson = find_lesson(options->operands.items[0]);
    bool has_arguments = options->program_arguments.count;
    if (options->operands.count > 1) {
        fail(EXIT_BAD_INPUT, "run takes one lesson; %s",
             lesson.application.count ? "put its application's arguments after --"
                                      : "change its settings with --set KEY=VALUE");
    }
    if (has_arguments && !lesson.application.count) {
        fail(EXIT_BAD_INPUT, "%s takes no arguments; change its settings with --set KEY=VALUE",
             lesson.slug);
    }
    /* The ladder is where the kernels are checked. On the user's own data, speed matters more. */
    Options chosen = *options;
    chosen.no_check |= has_arguments && !options->profile && !options->report && !options->debug;
    Session session = session_begin(&chosen, &lesson);
    int status = run_lesson(&session, &lesson);
    if (status == EXIT_OK && !has_arguments) {
        print_next_steps(&lesson);
    }
    return status;
}

/* The simulator's counts repeat, so its record has no date and changes only when they do. */
static void keep_record(const Session *session, const LessonInfo *lesson)
{
    if (!session->backend.is_simulator) {
        char date[16];
        time_t now = time(NULL);
        strftime(date, sizeof date, "%Y-%m-%d", gmtime(&now));
        json_object_set_new(session->results, "date", json_string(date));
    }
    const char *path = lesson_record_path(lesson, text_at(session->results, "backend"));
    write_json(path, session->results);
    log_message(LOG_INFO, "wrote %s", path);
}

int command_record(const Options *options)
{
    TextList names = chosen_lessons(options);
    if (options->program_arguments.count) {
        fail(EXIT_BAD_INPUT, "record takes no arguments after --");
    }
    for (size_t i = 0; i < names.count; i++) {
        LessonInfo lesson = find_lesson(names.items[i]);
        Session session = session_begin(options, &lesson);
        const char *obstacle = options->all ? obstacle_to(&lesson, &session.backend) : NULL;
        if (obstacle) {
            log_message(LOG_INFO, "skipping %s, which %s", lesson.slug, obstacle);
            continue;
        }
        int status = run_lesson(&session, &lesson);
        if (status != EXIT_OK) {
            log_message(LOG_ERROR, "%s did not pass, so its record stays as it was", lesson.slug);
            return status;
        }
        keep_record(&session, &lesson);
    }
    return EXIT_OK;
}

/* With the architecture given, building for a GPU needs none here. */
static Backend backend_to_build_for(const Options *options, const LessonInfo *lesson, int device)
{
    Backend backend = amd_backend(options, lesson, device, false);
    if (backend.amd_arch) {
        return backend;
    }
    backend.arch = options->arch;
    if (options->wish != WISH_GPU || !options->arch) {
        backend = backend_choose(options, device);
    }
    return backend_for_lesson(backend, options->all ? WISH_ANY : options->wish, lesson);
}

int command_build(const Options *options)
{
    TextList names = chosen_lessons(options);
    const Experiment *settings = experiment_load(NULL, options->overrides, false);
    log_set_level(settings->log_level);
    for (size_t i = 0; i < names.count; i++) {
        LessonInfo lesson = find_lesson(names.items[i]);
        /* What a script needs, it needs only to run. */
        const char *missing = lesson.script ? NULL : missing_extra(lesson.needs);
        if (!missing) {
            Backend backend = backend_to_build_for(options, &lesson, settings->device);
            puts(build_lesson(&lesson, &backend, options).path);
        } else if (options->all) {
            log_message(LOG_INFO, "skipping %s, which %s", lesson.slug, missing);
        } else {
            fail(EXIT_CANNOT_RUN, "%s %s", lesson.slug, missing);
        }
    }
    return EXIT_OK;
}
