#include "cli/program_lesson.h"

#include "cli/broken_rung.h"
#include "course/extras.h"
#include "course/figures.h"
#include "course/rung_lines.h"
#include "support/files.h"

#include <stdlib.h>
#include <string.h>

typedef struct Reader {
    Session *session;
    Executable executable;
    json_t *broken_rungs;    /* by name: each runs once, however many points announce it */
    size_t earlier_launches; /* those of the points before this one */
} Reader;

/* The counters of the kernel's latest launch, or for NAME@K of its Kth. NULL if there is none. */
static json_t *counters_of(const Reader *reader, const char *wanted)
{
    const char *mark = strchrnul(wanted, '@');
    const char *kernel = format_text("%.*s", (int)(mark - wanted), wanted);
    long ordinal = *mark ? strtol(mark + 1, NULL, 10) : 0;
    const json_t *launches = json_object_get(reader->session->results, "kernels");
    const json_t *found = NULL;
    long seen = 0;
    for (size_t i = reader->earlier_launches; i < json_array_size(launches); i++) {
        const json_t *launch = json_array_get(launches, i);
        const char *name = text_at(launch, "name");
        name += starts_with(name, "void ") ? strlen("void ") : 0; /* as a template's does */
        if (text_equals(name, kernel) || starts_with(name, format_text("%s(", kernel))) {
            seen++;
            found = !*mark || seen == ordinal ? launch : found;
        }
    }
    return json_deep_copy(found);
}

static json_t *read_broken_rung(const Reader *reader, const char *name, const char *kind)
{
    if (!experiment_wants_rung(reader->session->experiment, name)) {
        return rung_record(name, "skipped", NULL);
    }
    if (!json_object_get(reader->broken_rungs, name)) {
        json_object_set_new(reader->broken_rungs, name,
                            run_broken_rung(reader->session, reader->executable, name, kind));
    }
    return json_object_get(reader->broken_rungs, name);
}

static _Noreturn void refuse_line(const char *line, const char *form)
{
    fail(EXIT_BAD_INPUT, "the lesson printed '%s', which is not of the form: %s", line, form);
}

static json_t *read_rung(const Reader *reader, const char *line)
{
    RungLine rung;
    if (!rung_line_read(line, !reader->session->backend.is_simulator, &rung)) {
        refuse_line(line, RUNG_LINE_FORM);
    }
    if (rung.finding) {
        return read_broken_rung(reader, rung.name, rung.finding);
    }
    if (rung.kernel) {
        json_object_set_new(rung.record, "counters", counters_of(reader, rung.kernel));
    }
    return rung.record;
}

static void read_ceilings(const Session *session, const char *line, json_t *point)
{
    json_t *ceilings = ceilings_line_read(line, !session->backend.is_simulator);
    if (!ceilings) {
        refuse_line(line, CEILINGS_LINE_FORM);
    }
    if (json_object_size(ceilings)) {
        json_object_set_new(point, "limit", json_pack("{s:o}", "ceilings", ceilings));
    }
}

/* Adds "rungs", and as "output" all the other lines. */
static void read_output(const Reader *reader, const char *text, json_t *point)
{
    json_t *rungs = json_array();
    TextList lines = split_lines(text);
    TextList others = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (starts_with(line, "rung ")) {
            json_array_append(rungs, read_rung(reader, line));
        } else if (starts_with(line, "ceilings ")) {
            read_ceilings(reader->session, line, point);
        } else {
            list_add(&others, format_text("%s\n", line));
        }
    }
    json_object_set_new(point, "rungs", rungs);
    json_object_set_new(point, "output", json_of_text(list_join(others, "")));
}

/* A program that dies cannot name the rung that it was in, but the lesson's record lists them. */
static void add_unreported_rungs(const Session *session, Outcome outcome, json_t *point)
{
    const json_t *recorded = lesson_record(session->lesson, text_at(session->results, "backend"));
    const char *ending =
        outcome.signal ? format_text("the program was stopped (%s)", strsignal(outcome.signal))
                       : format_text("the program ended with status %d", outcome.status);
    json_t *rungs = json_object_get(point, "rungs");
    size_t reported = json_array_size(rungs);
    for (size_t i = 0; rung_at(recorded, i); i++) {
        const char *name = text_at(rung_at(recorded, i), "name");
        if (!rung_named(point, name)) {
            const char *status = json_array_size(rungs) == reported ? "wrong" : "skipped";
            json_array_append_new(
                rungs,
                rung_record(name, status, format_text("%s before it reported this", ending)));
        }
    }
    if (results_are_right(point)) {
        json_array_append_new(rungs, rung_record("(unfinished)", "wrong", ending));
    }
}

static void keep_wanted_rungs(const Experiment *experiment, bool has_failed, json_t *point)
{
    json_t *wanted = json_array();
    TextList names = {0};
    for (size_t i = 0; rung_at(point, i); i++) {
        json_t *rung = json_array_get(json_object_get(point, "rungs"), i);
        list_add(&names, text_at(rung, "name"));
        /* The rung that fails the run is shown, whether or not it was asked for. */
        if (experiment_wants_rung(experiment, text_at(rung, "name")) ||
            (has_failed && text_equals(text_at(rung, "status"), "wrong"))) {
            json_array_append(wanted, rung);
        }
    }
    if (names.count && !has_failed) {
        experiment_check_rungs(experiment, names);
    }
    json_object_set_new(point, "rungs", wanted);
}

/* All the ranks stay on this machine, however few cores it has and whoever the user is, and talk
 * through shared memory. The variables are Open MPI's, and other MPIs ignore them. */
static void start_with_mpirun(Command *command, long long ranks)
{
    list_add(&command->arguments, format_text("%s/mpirun", folder_of(extra_find("mpi").program)));
    const char *options = format_text("-n %lld -host localhost:%lld --bind-to none", ranks, ranks);
    list_add_all(&command->arguments, split_text(options, " "));
    list_add_all(&command->environment,
                 split_text("OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
                            "OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader "
                            "OMPI_MCA_btl_vader_single_copy_mechanism=none "
                            "OMPI_MCA_mpi_yield_when_idle=1",
                            " "));
}

/* A script is told where the library is that was built for it. -B keeps its folder clean. */
static Command command_for(const LessonInfo *lesson, Executable executable, const Point *point)
{
    Command command = {.output = scratch_file()};
    if (lesson->is_mpi) {
        start_with_mpirun(&command, point->values[lesson_setting_index(lesson, "ranks")]);
    }
    if (!lesson->script) {
        list_add(&command.arguments, executable.path);
        return command;
    }
    const char *python = "python3";
    for (size_t i = 0; i < lesson->needs.count; i++) {
        const char *program = extra_find(lesson->needs.items[i]).program;
        python = program && text_equals(name_of(program), "python3") ? program : python;
    }
    list_add(&command.arguments, python);
    list_add(&command.arguments, "-B");
    list_add(&command.arguments, format_text("%s/%s", lesson->folder, lesson->script));
    list_add(&command.environment, format_text("WARPWISE_EXTENSION=%s", executable.path));
    return command;
}

static int run_point(const Reader *reader, const LessonInfo *lesson, const Point *point)
{
    Session *session = reader->session;
    Command command = command_for(lesson, reader->executable, point);
    for (size_t i = 0; i < lesson->setting_count; i++) {
        list_add(&command.arguments,
                 format_text("%s=%lld", lesson->settings[i].name, (long long)point->values[i]));
    }
    Outcome outcome = session_run(session, command, reader->executable.resources);
    int status = outcome.status;
    json_t *record = point_record(lesson, point);
    read_output(reader, read_file(command.output, NULL), record);
    if (status != EXIT_OK && status != EXIT_BAD_INPUT && status != EXIT_CANNOT_RUN) {
        status = EXIT_WRONG;
        add_unreported_rungs(session, outcome, record);
    }
    keep_wanted_rungs(session->experiment, status != EXIT_OK, record);
    if (status == EXIT_OK && !rung_at(record, 0)) {
        log_message(LOG_ERROR, "the lesson reported no rung");
        status = EXIT_WRONG;
    }
    results_add_point(session->results, record);
    return status;
}

int run_program_lesson(Session *session, const LessonInfo *lesson, Executable executable)
{
    session->counting = session->counting ? session->counting : COUNT_LAUNCHES;
    Reader reader = {session, executable, json_object()};
    /* Each run has a profile of its own, so only the main point gets one. */
    size_t count = session->options->profile ? 1 : session->experiment->point_count;
    for (size_t p = 0; p < count; p++) {
        reader.earlier_launches = json_array_size(json_object_get(session->results, "kernels"));
        int status = run_point(&reader, lesson, &session->experiment->points[p]);
        if (status != EXIT_OK) {
            return status;
        }
    }
    return results_are_right(session->results) ? EXIT_OK : EXIT_WRONG;
}
