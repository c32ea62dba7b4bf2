#include "course/places.h"

#include "config.h"
#include "support/files.h"
#include "support/process.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SHARED_FOLDER "share/warpwise"
#define PRIVATE_FOLDER "lib/warpwise"

/* NULL in a checkout. */
static const char *prefix(void)
{
    static const char *found;
    static bool has_looked;
    if (!has_looked) {
        has_looked = true;
        const char *program = realpath("/proc/self/exe", NULL);
        const char *shared =
            program ? realpath(format_text("%s/../" SHARED_FOLDER, folder_of(program)), NULL)
                    : NULL;
        found = shared ? folder_of(folder_of(shared)) : NULL;
    }
    return found;
}

bool is_installed(void)
{
    return prefix() != NULL;
}

const char *source_path(const char *name)
{
    return prefix() ? format_text("%s/" SHARED_FOLDER "/%s", prefix(), name)
                    : format_text(WARPWISE_ROOT "/%s", name);
}

const char *archive_path(const char *name)
{
    return prefix() ? format_text("%s/" PRIVATE_FOLDER "/%s", prefix(), name)
                    : format_text(WARPWISE_ARCHIVES "/%s", name);
}

const char *simulator_folder(void)
{
    return prefix() ? archive_path("sim") : WARPWISE_SIM_DIR;
}

const char *download_path(const char *name)
{
    const char *folder =
        prefix() ? xdg_folder("XDG_DATA_HOME", ".local/share") : source_path("build");
    return format_text("%s/%s", folder, name);
}

void link_to_installation(const char *folder)
{
    const char *link = format_text("%s/share", folder);
    if (prefix() && symlink(format_text("%s/share", prefix()), link) != 0 && errno != EEXIST) {
        fail(EXIT_BAD_INPUT, "cannot make %s: %s", link, strerror(errno));
    }
}

/* The archives and the simulator suit any toolkit of the major version that they were built with.
 */
static Toolkit other_toolkit(void)
{
    Command setup = {.output = scratch_file()};
    list_add(&setup.arguments, source_path("tools/setup"));
    list_add(&setup.arguments, format_text("--toolkit=%d", WARPWISE_TOOLKIT_MAJOR));
    int status = run_command(&setup).status;
    TextList lines = split_text(read_file(setup.output, NULL), "\n");
    if (status != 0 || lines.count != 3) {
        fail(EXIT_CANNOT_RUN, "this needs the nvcc of CUDA %d: put it in PATH, or set CUDACXX",
             WARPWISE_TOOLKIT_MAJOR);
    }
    return (Toolkit){lines.items[0], lines.items[1], lines.items[2]};
}

/* On another machine, the same folder may hold no toolkit, or one of another version. */
static bool is_still_there(Toolkit toolkit)
{
    return access(toolkit.nvcc, X_OK) == 0 &&
           is_file(format_text("%s/libcudart.so.%d", toolkit.libraries, WARPWISE_TOOLKIT_MAJOR));
}

const Toolkit *cuda_toolkit(void)
{
    static Toolkit toolkit;
    if (!toolkit.nvcc) {
        toolkit = (Toolkit){WARPWISE_NVCC, WARPWISE_TOOLKIT_VERSION, WARPWISE_TOOLKIT_LIBRARIES};
        if (prefix() && (getenv("CUDACXX") || !is_still_there(toolkit))) {
            toolkit = other_toolkit();
        }
    }
    return &toolkit;
}
