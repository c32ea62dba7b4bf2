/* nvcc's container for a file's device code. Only its length is taken from its header: the PTX in
 * it is found by its first word. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A NUL must follow data that is shorter than the mark. */
bool is_fat_binary(const char *data);

/* Whether it is as long as it says. */
bool fat_binary_is_whole(const char *data, size_t bytes);

/* The text in a whole one that best suits a card, such as 90, or NULL. It sets `has_ptx` if there
 * is any, though it be for later cards. */
const char *fat_binary_ptx(const char *data, int arch, bool *has_ptx);
