/* What a lesson's lesson.yaml says: everything that can be known without building it. */
#pragma once

#include "course/values.h"

#include <jansson.h>
#include <stdint.h>

enum { MAX_SETTINGS = 12 };

typedef struct Setting {
    const char *name;
    int64_t least, most;
    bool is_power_of_two;
} Setting;

/* A source that is built only where its libraries are installed. */
typedef struct OptionalSource {
    const char *source;
    TextList libraries;
    const char *use, *packages; /* for `doctor` to print */
} OptionalSource;

typedef struct LessonInfo {
    const char *folder, *slug;
    const char *part; /* the name of the folder above, such as "4-patterns" */
    const char *summary, *difficulty;
    int minutes;
    bool needs_gpu;
    const char *needs_arch; /* see arch.h; NULL if any card will do */
    TextList needs;         /* the extras without which it cannot be built or run */
    bool is_program;        /* it has its own main, and does not use the harness */
    bool is_mpi;            /* mpirun starts it, as many times as its setting `ranks` says */
    bool is_hip;            /* hipcc can build it for AMD's cards */
    const char *script; /* Python that is the program, and loads the source as a library; or NULL */
    TextList library;   /* the files of src/kernels that it calls, without ".cu" */
    const char *source; /* "lesson.cu", or "lesson.c" for a program in plain C */
    TextList libraries; /* what it links to */
    int simulated_cards;       /* how many it gets on the simulator, unless --devices says */
    TextList vendor_libraries; /* what its vendor.cu links to */
    TextList application;      /* the sources that make it an application too */
    OptionalSource *optional;
    size_t optional_count;
    Setting settings[MAX_SETTINGS];
    size_t setting_count;

    /* An exercise's judge is a lesson of one rung, with these besides. */
    TextList hints;
    Value budget;
    bool is_host_only;      /* the answer need not launch a kernel */
    bool is_simulator_only; /* the judge's own copies would swamp the answer's time on a card */
} LessonInfo;

LessonInfo lesson_info_load(const char *folder);

/* The setting's position, or -1. */
int lesson_setting_index(const LessonInfo *lesson, const char *name);

/* What `warpwise record` kept for "gpu" or "sim". The record is NULL if it cannot be read. */
const char *lesson_record_path(const LessonInfo *lesson, const char *backend);
json_t *lesson_record(const LessonInfo *lesson, const char *backend);

/* The folders of the course's lessons, in order. */
TextList lesson_folders(void);

/* "reduction", for a folder named "01-reduction". */
const char *slug_of(const char *folder);
