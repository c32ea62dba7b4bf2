/* Exercises, and what is remembered of the learner's work on them. */
#pragma once

#include "cli/options.h"

typedef struct Exercise {
    LessonInfo lesson;
    LessonInfo judge; /* the lesson's folder "judge" */
} Exercise;

bool has_exercise(const LessonInfo *lesson);
Exercise exercise_load(const char *lesson_name);

/* Where the learner's file is, or will be. */
const char *exercise_path(const LessonInfo *lesson);

/* A file in the cache with the model answer. */
const char *solution_path(const Exercise *exercise);

/* progress.c */
typedef struct Progress {
    bool has_passed;
    int hints_shown;
    bool is_unreadable; /* so its file is left as it is */
} Progress;

Progress progress_load(const LessonInfo *lesson);
void progress_save(const LessonInfo *lesson, Progress progress);
const char *progress_text(const LessonInfo *lesson);
