/* Writes a file so that it appears whole or not at all, whatever happens to the process or the
 * disk.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

/* A new file beside the output, which takes the output's name once it is whole. Until then it has
 * no name at all, if the file system allows, so that a killed process leaves nothing behind. */
typedef struct Draft {
    FILE *file;
    char problem[128]; /* after a failure: the cause, without the path */
    bool is_taken;     /* the cause is a file that is not to be replaced */
    bool may_replace;
    char target[PATH_MAX];    /* the output, or what it links to */
    char path[PATH_MAX + 64]; /* empty while it has no name */
} Draft;

/* After a success, write to `file`, and then either publish or discard. */
bool draft_open(Draft *draft, const char *path, bool may_replace);

/* Fails, and discards the draft, if any write to it failed. */
bool draft_publish(Draft *draft);
void draft_discard(Draft *draft);
