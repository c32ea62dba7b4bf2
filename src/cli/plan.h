/* What goes into one program. build.c makes a plan, and the two files named below serve it. */
#pragma once

#include "cli/build.h"

#define MPI_SOURCES "src/mpi"

typedef struct Plan {
    const char *name;
    const Options *options;
    const Backend *backend;
    TextList own_sources;    /* the user's */
    TextList course_sources; /* the course's, which get its flags */
    TextList extra_flags;    /* for the headers of the extras that it uses */
    TextList archives;
    TextList link_flags;
    TextList library_folders;  /* searched before the toolkit's */
    const char *lesson_folder; /* for an answer, which may include that lesson's headers */
    bool is_relocatable;
    bool is_shared_library;
    /* It is an exercise's: it sees the library's PTX wrappers, and a compile error gives an
     * executable with no path and does not end the program. */
    bool is_answer;
} Plan;

/* plan_libraries.c */

void add_course_sources(Plan *plan, TextList sources);
void add_operation(Plan *plan, const char *name);
void add_link_flag(Plan *plan, const char *flag);
void add_link_flags(Plan *plan, TextList flags);

/* Each is the name of an extra, or what would follow -l. */
void add_libraries(Plan *plan, TextList libraries);

/* plan_compile.c: compiles and links whatever the cache lacks. */
Executable compile_plan(Plan plan);
