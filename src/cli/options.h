/* The command line, parsed. */
#pragma once

#include "cli/model_options.h"

typedef enum Wish { WISH_ANY, WISH_GPU, WISH_SIM } Wish;

typedef struct Options {
    TextList words; /* all of it, as it was given */
    const char *command;
    TextList operands;
    TextList program_arguments; /* after "--" */

    Wish wish;
    int arch;             /* 75 for sm_75; zero if not given */
    const char *amd_arch; /* --arch, if it is such as gfx90a */
    int devices;          /* for the simulator to have; zero if not given */
    Overrides overrides;
    uint64_t seed;
    double timeout;
    bool profile, no_check, debug, all;
    bool has_seed, watch, solution;
    TextList files; /* --file */
    const char *json, *report;

    TextList compile_flags; /* -I and -D */
    TextList link_flags;    /* -L and -l */
    TextList nvcc_flags;

    ModelOptions model;
} Options;

/* Handles --help and --version itself. */
Options options_parse(int argc, char **argv);

/* Ends the program if an option was given that the command would pass over. */
void options_check(const Options *options);

/* Whether it is the name of an AMD architecture, such as gfx90a. */
bool is_amd_arch(const char *name);
