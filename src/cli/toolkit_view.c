#include "cli/toolkit_view.h"

#include "cli/cache.h"
#include "course/places.h"
#include "support/files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

static void make_link(const char *target, const char *folder, const char *name)
{
    const char *link = format_text("%s/%s", folder, name);
    if (symlink(target, link) != 0 && errno != EEXIST) {
        fail(EXIT_BAD_INPUT, "cannot make %s: %s", link, strerror(errno));
    }
}

/* The folders on the way to nvcc and to the runtime. Any other is linked whole. */
static bool leads_to_replacement(const char *name)
{
    return list_has(split_text("bin lib lib64 targets", " "), name) || strstr(name, "-linux");
}

static void mirror(const char *from, const char *into)
{
    TextList entries = find_paths(from, "*");
    make_folders(into);
    for (size_t i = 0; i < entries.count; i++) {
        const char *entry = entries.items[i];
        const char *name = name_of(entry);
        if (is_folder(entry) && leads_to_replacement(name)) {
            mirror(entry, format_text("%s/%s", into, name));
        } else if (text_equals(name, "libcudart_static.a")) {
            make_link("libcudart.so", into, name); /* the linker goes by a file's contents */
        } else {
            make_link(entry, into, text_equals(name, "nvcc") ? "real-nvcc" : name);
        }
    }
}

/* Renamed into place, since another build may be running it. */
static void install_script(const char *path, const char *text)
{
    const char *draft = format_text("%s.%d", path, (int)getpid());
    write_file(draft, text);
    if (chmod(draft, S_IRWXU) != 0 || rename(draft, path) != 0) {
        fail(EXIT_BAD_INPUT, "cannot make %s: %s", path, strerror(errno));
    }
}

const char *toolkit_view(void)
{
    const char *script_path = source_path("src/cli/nvcc_filter.sh");
    const char *script = read_file(script_path, NULL);
    const char *nvcc = realpath(cuda_toolkit()->nvcc, NULL);
    if (!script || !nvcc) {
        fail(EXIT_CANNOT_RUN, "%s is missing", script ? cuda_toolkit()->nvcc : script_path);
    }
    unsigned long key = crc32(0, (const Bytef *)nvcc, (uInt)strlen(nvcc));
    const char *view = format_text("%s/toolkit-%08lx", cache_folder(), key);
    mirror(folder_of(folder_of(nvcc)), view);
    install_script(format_text("%s/bin/nvcc", view), script);
    return view;
}
