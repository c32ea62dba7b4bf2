/* A small JSON file for each lesson, so that work on one can never spoil the record of another. */
#include "cli/exercise.h"
#include "support/files.h"

#include <unistd.h>

enum { FORMAT_VERSION = 1 };

static const char *progress_path(const LessonInfo *lesson)
{
    return format_text("%s/progress/%s.json", xdg_folder("XDG_STATE_HOME", ".local/state"),
                       lesson->slug);
}

Progress progress_load(const LessonInfo *lesson)
{
    const char *path = progress_path(lesson);
    int version = 0;
    int has_passed = 0;
    int hints_shown = 0;
    if (access(path, F_OK) != 0) {
        return (Progress){0};
    }
    const char *text = is_file(path) ? read_text_file(path) : NULL;
    if (json_unpack(json_loads(text, 0, NULL), "{s:i, s:b, s:i}", "format", &version, "passed",
                    &has_passed, "hints_shown", &hints_shown) != 0 ||
        version != FORMAT_VERSION || hints_shown < 0) {
        log_message(LOG_WARNING,
                    "%s is damaged, or from a later version: until you move it away, this "
                    "lesson's progress is not kept",
                    path);
        return (Progress){.is_unreadable = true};
    }
    return (Progress){has_passed, hints_shown};
}

void progress_save(const LessonInfo *lesson, Progress progress)
{
    json_t *record = json_pack("{s:i, s:b, s:i}", "format", FORMAT_VERSION, "passed",
                               progress.has_passed, "hints_shown", progress.hints_shown);
    if (!progress.is_unreadable) {
        replace_file(progress_path(lesson), json_dumps(record, 0));
    }
}

const char *progress_text(const LessonInfo *lesson)
{
    if (!has_exercise(lesson)) {
        return "none";
    }
    Progress progress = progress_load(lesson);
    if (progress.is_unreadable || progress.has_passed) {
        return progress.has_passed ? "passed" : "unknown";
    }
    return is_file(exercise_path(lesson)) ? "started" : "to do";
}
