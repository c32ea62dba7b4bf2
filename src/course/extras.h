/* The optional libraries and tools that lessons/extras.yaml describes, and the search for them. */
#pragma once

#include "support/text.h"

typedef struct Extra {
    const char *name;     /* as a lesson.yaml has it */
    const char *title;    /* as people write it */
    const char *use;      /* for `doctor` to print */
    const char *install;  /* the command that installs it */
    const char *variable; /* where the user can name its folder, or NULL */
    const char *header;   /* under include/, or NULL */
    const char *program;  /* under bin/, or NULL */
    TextList libraries;
    TextList probe;       /* arguments with which the program must succeed */
    TextList shows_flags; /* arguments with which the program prints a compiler's command line */
    TextList flags;       /* what nvcc needs for its headers */
} Extra;

/* What the search for an extra came to. */
typedef struct Installation {
    const char *problem; /* NULL if it was found */
    const char *fix;
    const char *program; /* its path */
    TextList compile_flags, link_flags;
    TextList library_folders; /* for the linker, and again for the loader */
} Installation;

TextList extra_names(void);

/* The program ends if there is none of that name. */
Extra extra_named(const char *name);

/* Their titles, for a list of names. */
TextList extra_titles(TextList names);

/* Where its variable says and nowhere else, if that is set. Otherwise in build/extras/NAME, and
 * then among what the machine has. */
Installation extra_find(const char *name);

/* "needs X, ...", with the fix, for the first of these that is not found. NULL if all are. */
const char *missing_extra(TextList names);

/* Whether all can be linked to. Each is an extra's name, or a plain library's such as "m". */
bool has_libraries(TextList names);
