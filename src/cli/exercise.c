/* The commands `exercise`, `hint` and `solution`. */
#include "cli/exercise.h"

#include "cli/cache.h"
#include "cli/catalog.h"
#include "cli/commands.h"
#include "cli/sources.h"
#include "support/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool has_exercise(const LessonInfo *lesson)
{
    return is_file(format_text("%s/exercise.cu", lesson->folder));
}

Exercise exercise_load(const char *lesson_name)
{
    Exercise exercise = {.lesson = find_lesson(lesson_name)};
    if (!has_exercise(&exercise.lesson)) {
        fail(EXIT_BAD_INPUT, "%s has no exercise", exercise.lesson.slug);
    }
    exercise.judge = lesson_info_load(format_text("%s/judge", exercise.lesson.folder));
    return exercise;
}

const char *exercise_path(const LessonInfo *lesson)
{
    return format_text("exercises/%s.cu", lesson->slug);
}

/* exercise.cu holds both texts, as "#ifdef STARTER ... #else ... #endif", which do not nest. */
static char *cut(const Exercise *exercise, bool wants_starter)
{
    const char *path = format_text("%s/exercise.cu", exercise->lesson.folder);
    const char *text = read_text_file(path);
    const char *problem = text ? source_problem(path) : strerror(errno);
    if (problem) {
        fail(EXIT_BAD_INPUT, "cannot read %s: %s", path, problem);
    }
    enum { IN_BOTH, IN_STARTER, IN_ANSWER } place = IN_BOTH;
    TextList lines = split_lines(text);
    TextList kept = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (starts_with(line, "#ifdef STARTER")) {
            place = IN_STARTER;
        } else if (place != IN_BOTH && starts_with(line, "#else")) {
            place = IN_ANSWER;
        } else if (place != IN_BOTH && starts_with(line, "#endif")) {
            place = IN_BOTH;
        } else if (place != (wants_starter ? IN_ANSWER : IN_STARTER)) {
            list_add(&kept, format_text("%s\n", line));
        }
    }
    if (place != IN_BOTH) {
        fail(EXIT_BAD_INPUT, "%s: its last #ifdef STARTER has no #endif", path);
    }
    return list_join(kept, "");
}

const char *solution_path(const Exercise *exercise)
{
    const char *path = format_text("%s/solutions/%s.cu", cache_folder(), exercise->lesson.slug);
    const char *text = cut(exercise, false);
    if (!text_equals(read_file(path, NULL), text)) {
        replace_file(path, text);
    }
    return path;
}

static Exercise only_exercise(const Options *options)
{
    if (options->operands.count != 1) {
        fail(EXIT_BAD_INPUT, "%s takes one lesson (see warpwise list)", options->command);
    }
    return exercise_load(options->operands.items[0]);
}

int command_exercise(const Options *options)
{
    Exercise exercise = only_exercise(options);
    const char *path = exercise_path(&exercise.lesson);
    const char *starter = cut(&exercise, true);
    make_folders(folder_of(path));
    /* "x" fails if anything has that name, a dangling link included. */
    FILE *file = fopen(path, "wx");
    if (!file && errno == EEXIST && !is_file(path)) {
        fail(EXIT_BAD_INPUT, "%s is a folder or a broken link: move it away", path);
    } else if (!file && errno == EEXIST) {
        printf("%s is there already, and stays as it is. For a new starter, move it away.\n", path);
    } else if (!file) {
        fail(EXIT_BAD_INPUT, "cannot write %s: %s", path, strerror(errno));
    } else if (fputs(starter, file) < 0 || fclose(file) != 0) {
        int error = errno;
        unlink(path);
        fail(EXIT_BAD_INPUT, "cannot write %s: %s", path, strerror(error));
    } else {
        printf("Wrote %s.\n", path);
    }
    printf("The task: %s. The top of the file says more.\nThen: warpwise check %s\n",
           exercise.judge.summary, options->operands.items[0]);
    return EXIT_OK;
}

int command_hint(const Options *options)
{
    Exercise exercise = only_exercise(options);
    Progress progress = progress_load(&exercise.lesson);
    size_t count = exercise.judge.hints.count;
    size_t shown = (size_t)progress.hints_shown < count ? (size_t)progress.hints_shown + 1 : count;
    for (size_t i = 0; i < shown; i++) {
        printf("Hint %zu of %zu: %s\n", i + 1, count, exercise.judge.hints.items[i]);
    }
    if (shown == count) {
        printf("There are no more. The model answer: warpwise solution %s\n",
               options->operands.items[0]);
    }
    progress.hints_shown = (int)shown;
    progress_save(&exercise.lesson, progress);
    return EXIT_OK;
}

int command_solution(const Options *options)
{
    Exercise exercise = only_exercise(options);
    fputs(cut(&exercise, false), stdout);
    return EXIT_OK;
}
