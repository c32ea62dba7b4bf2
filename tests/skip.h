/* cmocka's skip() ends in status 0, like a pass, so CTest is told to fail a test that calls it.
 * What needs something that a machine may lack has a file to itself, whose main returns this. */
#pragma once

#include <stdio.h>

static inline int skip_this_file(const char *reason)
{
    const int counts_as_skipped = 77;
    printf("skipped: %s\n", reason);
    return counts_as_skipped;
}
