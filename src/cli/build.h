/* Builds lessons and users' programs with nvcc. A compile error ends the program, as nvcc gave it.
 */
#pragma once

#include "cli/backend.h"
#include "cli/sources.h"

/* From this folder, a lesson that was copied elsewhere still finds "../../program.h". */
#define COPIED_LESSON_INCLUDE "lessons/1-foundations/01-device-query"

typedef struct Executable {
    const char *path;
    const char *resources; /* a file with ptxas's report, which has the register counts */
} Executable;

/* For a folder among the sources. */
const char *include_flag(const char *folder);

/* For a lesson with a script, the path is that of a shared library. */
Executable build_lesson(const LessonInfo *lesson, const Backend *backend, const Options *options);

/* An answer to an exercise, with its judge. A compile error is shown, and gives a NULL path. */
Executable build_answer(const LessonInfo *judge, const char *file, const Backend *backend,
                        const Options *options);

Executable build_files(TextList files, const Backend *backend, const Options *options);

/* The program that runs train, predict and generate for one architecture. */
Executable build_commands(const char *architecture, const Backend *backend, const Options *options);
