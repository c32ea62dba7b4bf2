/* The command `check`: which files to judge, and when. */
#include "cli/build.h"
#include "cli/catalog.h"
#include "cli/commands.h"
#include "cli/judge.h"
#include "cli/outputs.h"
#include "cli/session.h"
#include "config.h"
#include "course/results.h"
#include "support/files.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct Task {
    Exercise exercise;
    const char *file;
    const char *judged_text; /* what the file held when --watch last judged it */
} Task;

typedef struct Tasks {
    Task *items;
    size_t count;
} Tasks;

static void add_task(Tasks *tasks, Exercise exercise, const char *file)
{
    if (!is_file(file) || !ends_with(file, ".cu")) {
        fail(EXIT_BAD_INPUT,
             "%s is no .cu file that exists; `warpwise exercise %s` writes a starter", file,
             exercise.lesson.slug);
    }
    check_source_path(file); /* now, and not half way through a class */
    tasks->items[tasks->count++] = (Task){exercise, file, NULL};
}

static Tasks list_tasks(const Options *options)
{
    bool names_one = options->operands.count == 1;
    if (options->operands.count > 1 ||
        (options->files.count && (!names_one || options->solution))) {
        fail(EXIT_BAD_INPUT,
             "check takes one lesson, and then --solution or --file PATH for each file");
    }
    TextList names = names_one ? options->operands : lesson_slugs();
    Tasks tasks = {allocate(names.count + options->files.count, sizeof(Task)), 0};
    for (size_t i = 0; i < options->files.count; i++) {
        add_task(&tasks, exercise_load(names.items[0]), options->files.items[i]);
    }
    for (size_t i = 0; i < names.count && !options->files.count; i++) {
        LessonInfo lesson = find_lesson(names.items[i]);
        if (names_one ||
            (has_exercise(&lesson) && (options->solution || is_file(exercise_path(&lesson))))) {
            Exercise exercise = exercise_load(names.items[i]);
            add_task(&tasks, exercise,
                     options->solution ? solution_path(&exercise) : exercise_path(&lesson));
        }
    }
    if (!tasks.count) {
        fail(EXIT_BAD_INPUT,
             "there is no exercise in ./exercises; `warpwise exercise LESSON` starts one");
    }
    return tasks;
}

static Options with_seed(Options options)
{
    uint32_t fresh = 0;
    if (!options.has_seed && getrandom(&fresh, sizeof fresh, 0) == sizeof fresh) {
        options.seed = fresh % 1000000;
    }
    return options;
}

static json_t *judge_task(const Task *task, const Options *options)
{
    json_t *record = judge_file(&task->exercise, task->file, options);
    bool is_learners = !options->solution && !options->files.count;
    if (is_learners && verdict_status(record) == EXIT_OK) {
        Progress progress = progress_load(&task->exercise.lesson);
        progress.has_passed = true;
        progress_save(&task->exercise.lesson, progress);
    } else if (is_learners) {
        printf("  --seed %llu repeats this run. For help: warpwise hint %s\n",
               (unsigned long long)options->seed, task->exercise.lesson.slug);
    }
    return record;
}

/* Each check has a process of its own, so that a long watch gathers nothing. It returns only when
 * nobody can read the verdicts. */
static void watch(Tasks tasks, const Options *options)
{
    enum { PAUSE_MICROSECONDS = 150000 };
    for (size_t turn = 0; !ferror(stdout); turn++, usleep(PAUSE_MICROSECONDS / tasks.count)) {
        Task *task = &tasks.items[turn % tasks.count];
        char *text = read_file(task->file, NULL);
        /* An editor may leave the file missing or empty for a moment as it saves. */
        if (!text || !*text || text_equals(text, task->judged_text)) {
            free(text);
            continue;
        }
        free((void *)task->judged_text);
        task->judged_text = text;
        fflush(stdout);
        pid_t child = fork();
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            Options seeded = with_seed(*options);
            exit(verdict_status(judge_task(task, &seeded)));
        }
        waitpid(child, NULL, 0);
        printf("Watching for a save. Ctrl-C stops.\n\n");
        fflush(stdout);
    }
}

int command_check(const Options *options)
{
    if (options->overrides.files.count || options->overrides.assignments.count ||
        (options->watch && options->json)) {
        fail(EXIT_BAD_INPUT, "check takes no --set or --config, and no --json with --watch");
    }
    Tasks tasks = list_tasks(options);
    check_outputs(options, experiment_load(NULL, options->overrides, true)->log_file);
    if (options->watch) {
        watch(tasks, options);
        return EXIT_OK;
    }
    Options seeded = with_seed(*options);
    json_t *checks = json_array();
    json_t *deciding = NULL; /* the first that does not pass */
    for (size_t i = 0; i < tasks.count; i++) {
        json_t *record = judge_task(&tasks.items[i], &seeded);
        json_array_append_new(checks, record);
        deciding = !deciding || verdict_status(deciding) == EXIT_OK ? record : deciding;
    }
    if (options->json) {
        json_t *results =
            json_pack("{s:s, s:I}", "version", WARPWISE_VERSION, "seed", (json_int_t)seeded.seed);
        json_object_update(results, deciding);
        json_object_set_new(results, "checks", checks);
        write_json(options->json, results);
    }
    return verdict_status(deciding);
}
