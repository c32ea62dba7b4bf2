/* What a compiler can be given. */
#pragma once

#include <stdbool.h>

/* nvcc and hipcc hand their arguments to a shell, in double quotes, where these keep a meaning. */
#define SHELL_CHARACTERS "$`\"\\\n"

bool is_source_name(const char *path);

/* These end the program if the text has a forbidden character. */
void check_for_compiler(const char *compiler, const char *text, const char *forbidden);
void check_for_nvcc(const char *text, const char *forbidden);
void check_source_path(const char *path);

/* The path as an argument that cannot be taken for an option, or for a file of options. */
const char *source_argument(const char *path);

/* Why a file's contents are no source, or NULL. The compiler would complain of each byte. */
const char *source_problem(const char *path);
