#include "io/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool fail_to(Draft *draft, const char *action)
{
    snprintf(draft->problem, sizeof draft->problem, "cannot %s it: %s", action, strerror(errno));
    return false;
}

static int folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash + 1 - path) : 0;
}

static int open_folder(const Draft *draft, int flags)
{
    char folder[PATH_MAX + 1];
    snprintf(folder, sizeof folder, "%.*s.", folder_length(draft->target), draft->target);
    return open(folder, flags | O_CLOEXEC, DEFFILEMODE);
}

static bool create_at_path(Draft *draft)
{
    draft->file = fopen(draft->path, "wbxe");
    return draft->file != NULL;
}

static bool link_to_path(Draft *draft)
{
    char open_file[64];
    snprintf(open_file, sizeof open_file, "/proc/self/fd/%d", fileno(draft->file));
    return linkat(AT_FDCWD, open_file, AT_FDCWD, draft->path, AT_SYMLINK_FOLLOW) == 0;
}

/* Offers hidden names to `take` until one is free. */
static bool name_draft(Draft *draft, bool (*take)(Draft *))
{
    int attempt = 0;
    do {
        snprintf(draft->path, sizeof draft->path, "%.*s.warpwise-%d-%d.partial",
                 folder_length(draft->target), draft->target, (int)getpid(), attempt++);
        if (take(draft)) {
            return true;
        }
    } while (errno == EEXIST);
    draft->path[0] = '\0';
    return false;
}

static bool create(Draft *draft)
{
    int descriptor = open_folder(draft, O_TMPFILE | O_WRONLY);
    if (descriptor < 0) {
        return name_draft(draft, create_at_path);
    }
    draft->file = fdopen(descriptor, "wb");
    if (!draft->file) {
        close(descriptor);
    }
    return draft->file != NULL;
}

static bool may_take_place_of(Draft *draft, const char *path, struct stat *old)
{
    if (!realpath(path, draft->target) || stat(path, old) != 0) {
        return fail_to(draft, "follow the link to");
    }
    if (!S_ISREG(old->st_mode)) {
        snprintf(draft->problem, sizeof draft->problem, "it is %s, and not a file",
                 S_ISDIR(old->st_mode) ? "a folder" : "a pipe or a device");
        return false;
    }
    if (!draft->may_replace) {
        snprintf(draft->problem, sizeof draft->problem, "it exists already");
        draft->is_taken = true;
        return false;
    }
    return access(path, W_OK) == 0 || fail_to(draft, "write");
}

bool draft_open(Draft *draft, const char *path, bool may_replace)
{
    *draft = (Draft){.may_replace = may_replace};
    struct stat old;
    bool exists = lstat(path, &old) == 0;
    if (!exists && (errno != ENOENT || !path[0])) {
        return fail_to(draft, "write");
    }
    snprintf(draft->target, sizeof draft->target, "%s", path);
    if (exists && !may_take_place_of(draft, path, &old)) {
        return false;
    }
    if (!create(draft)) {
        return fail_to(draft, "write");
    }
    if (exists) {
        fchmod(fileno(draft->file), old.st_mode & ACCESSPERMS);
    }
    return true;
}

void draft_discard(Draft *draft)
{
    fclose(draft->file);
    if (draft->path[0]) {
        unlink(draft->path);
    }
}

/* A file may have appeared under the name since it was checked. */
static bool take_name(const Draft *draft)
{
    if (!draft->may_replace) {
        int result = renameat2(AT_FDCWD, draft->path, AT_FDCWD, draft->target, RENAME_NOREPLACE);
        if (result == 0 || errno == EEXIST) {
            return result == 0;
        }
        /* Some file systems do not have that call. */
    }
    return rename(draft->path, draft->target) == 0;
}

/* The new name outlives a power cut only once its folder has reached the disk too. */
static void flush_folder(const Draft *draft)
{
    int folder = open_folder(draft, O_RDONLY);
    if (folder >= 0) {
        fsync(folder);
        close(folder);
    }
}

bool draft_publish(Draft *draft)
{
    bool is_whole =
        !ferror(draft->file) && fflush(draft->file) == 0 && fsync(fileno(draft->file)) == 0;
    if (!is_whole || !(draft->path[0] || name_draft(draft, link_to_path)) || !take_name(draft)) {
        fail_to(draft, "write");
        draft_discard(draft);
        return false;
    }
    fclose(draft->file);
    flush_folder(draft);
    return true;
}
