/* The files that a user names for a command to write. A slip there must not cost a file. */
#pragma once

#include <stdbool.h>

typedef enum OutputKind { OUTPUT_RESULTS, OUTPUT_REPORT, OUTPUT_LOG } OutputKind;

/* As the user asks for it, such as "--json". */
const char *output_option(OutputKind kind);

/* Whether the file holds nothing, or starts as Warpwise's own of that kind do. */
bool is_earlier_output(const char *path, OutputKind kind);

/* Ends the program, since the file is of more use as it is. */
_Noreturn void refuse_output(const char *path, OutputKind kind);

/* Ends the program if the file cannot be written, or if neither its name nor what it holds is of
 * that kind. It changes nothing. */
void check_output(const char *path, OutputKind kind);
