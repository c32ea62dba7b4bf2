/* Files for the tests of readers and writers, in a folder that goes when the tests end. */
#pragma once

#include "unit/unit.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>
#include <warpwise/core.h>

static inline int enter_scratch_folder(void **state)
{
    static char folder[] = "/tmp/warpwise-unit-XXXXXX";
    *state = folder;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static inline int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                               int kind __attribute__((unused)),
                               struct FTW *place __attribute__((unused)))
{
    return remove(path);
}

static inline int remove_scratch_folder(void **state)
{
    return nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* In the current folder, hidden ones too. */
static inline int count_files(void)
{
    struct dirent **entries = NULL;
    int count = scandir(".", &entries, NULL, NULL);
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free((void *)entries);
    return count;
}

static inline void put_bytes(const char *path, const void *bytes, size_t count)
{
    remove(path); /* Some file systems wait for the disk when a file is emptied and refilled. */
    FILE *file = fopen(path, "wb");
    if (!file) {
        fail_msg("cannot write %s", path);
        return;
    }
    assert_int_equal(fwrite(bytes, 1, count, file), count);
    fclose(file);
}

static inline void put_text(const char *path, const char *text)
{
    put_bytes(path, text, strlen(text));
}

static inline void assert_succeeds(ww_status status)
{
    if (status != WW_SUCCESS) {
        fail_msg("%s", ww_last_error());
    }
}

static inline void assert_fails_with(ww_status status, const char *part)
{
    assert_int_not_equal(status, WW_SUCCESS);
    if (!strstr(ww_last_error(), part)) {
        fail_msg("\"%s\" is not in \"%s\"", part, ww_last_error());
    }
}
