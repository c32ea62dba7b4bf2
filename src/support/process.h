/* Starts other programs, always by argv and never through a shell. */
#pragma once

#include "support/text.h"

typedef struct Command {
    TextList arguments;
    TextList environment;   /* "NAME=value" sets a variable, and "NAME" removes one */
    const char *output;     /* a file for its stdout, or NULL to share ours */
    bool merges_errors;     /* its stderr goes there too */
    size_t memory_limit;    /* in bytes; zero for none */
    double timeout;         /* in seconds; zero for none */
    bool passes_on_signals; /* one that asks this process to stop goes to the program instead */
} Command;

typedef struct Outcome {
    int status; /* as a shell gives it: 128 plus the signal that ended it, 127 if it is not found */
    int signal;
    bool timed_out;
} Outcome;

/* If Ctrl-C ends the program, it ends this one too. */
Outcome run_command(const Command *command);

/* Its stdout and stderr, or NULL if it fails. */
char *command_output(TextList arguments);

/* An entry for Command.environment that puts a folder first in a search path. */
const char *prepend_to_path(const char *variable, const char *folder);
