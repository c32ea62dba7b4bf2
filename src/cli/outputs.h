/* Keeps what a command writes away from what it reads. */
#pragma once

#include "cli/options.h"

/* Whether the command line names this file, or a folder that has it, as something to read. An
 * earlier run's own output may be kept in such a folder. */
bool is_an_input(const Options *options, const char *path, bool is_own_output);

/* Ends the program if --json, --report or the log cannot be written, or if writing one would cost
 * the user a file. `log_file` is empty for the usual one. */
void check_outputs(const Options *options, const char *log_file);
