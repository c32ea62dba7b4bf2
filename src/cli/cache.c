#include "cli/cache.h"

#include "course/places.h"
#include "support/files.h"
#include "support/log.h"
#include "support/process.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

const char *cache_folder(void)
{
    return xdg_folder("XDG_CACHE_HOME", ".cache");
}

static const char *in_folder(const Product *product, const char *name)
{
    return format_text("%s/%s", product->folder, name);
}

static uint64_t hash_of(const char *data, size_t length)
{
    const Bytef *bytes = (const Bytef *)data;
    return (uint64_t)crc32_z(0, bytes, length) << 32 | adler32_z(1, bytes, length);
}

static const char *variable(const char *name)
{
    return getenv(name) ? getenv(name) : "";
}

void cache_locate(Product *product, const char *name)
{
    /* These change what nvcc does without showing in its command. */
    TextList key = split_text("NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS NVCC_CCBIN CPATH", " ");
    for (size_t i = 0; i < key.count; i++) {
        key.items[i] = variable(key.items[i]);
    }
    list_add(&key, cuda_toolkit()->version);
    list_add(&key, product->working_folder ? product->working_folder : "");
    list_add_all(&key, product->command);
    const char *text = list_join(key, "\n");
    product->folder = format_text("%s/%016" PRIx64, cache_folder(), hash_of(text, strlen(text)));
    product->path = format_text("%s/made/%s", product->folder, name);
}

/* A line of the manifest: the hash of a file's contents, and its path. */
static const char *manifest_line(const char *path)
{
    size_t length = 0;
    char *contents = read_file(path, &length);
    uint64_t hash = contents ? hash_of(contents, length) : 0;
    free(contents);
    return format_text("%016" PRIx64 " %s", hash, path);
}

bool cache_is_fresh(const Product *product)
{
    const char *manifest = read_file(in_folder(product, "manifest"), NULL);
    if (!manifest || !is_file(product->path)) {
        return false;
    }
    TextList lines = split_text(manifest, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *space = strchr(lines.items[i], ' ');
        if (!space || !text_equals(lines.items[i], manifest_line(space + 1))) {
            return false;
        }
    }
    return lines.count > 0;
}

/* The compiler writes a rule for make, with a backslash before a space in a name or a line's end.
 */
static TextList read_dependencies(const char *path)
{
    const char *rule = read_file(path, NULL);
    const char *colon = rule ? strstr(rule, ": ") : NULL;
    const char *in = colon ? colon + 1 : "";
    char *names = allocate(strlen(in) + 1, 1);
    for (char *out = names; *in; in++) {
        bool is_escaped = *in == '\\' && in[1];
        in += is_escaped;
        *out++ = *in == ' ' && !is_escaped ? '\n' : *in;
    }
    return split_text(names, "\n");
}

static bool changed_after(const char *path, const struct stat *moment)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        return true;
    }
    struct timespec own = status.st_ctim;
    struct timespec other = moment->st_ctim;
    return own.tv_sec > other.tv_sec || (own.tv_sec == other.tv_sec && own.tv_nsec > other.tv_nsec);
}

/* A file that was saved while nvcc ran may be newer than the product, which then stays stale. */
static void write_manifest(const Product *product, TextList inputs, const struct stat *start)
{
    TextList lines = {0};
    for (size_t i = 0; i < inputs.count; i++) {
        list_add(&lines, manifest_line(inputs.items[i]));
        if (changed_after(inputs.items[i], start)) {
            return;
        }
    }
    write_file(in_folder(product, "manifest.new"), list_join(lines, "\n"));
    rename(in_folder(product, "manifest.new"), in_folder(product, "manifest"));
}

static bool make(const Product *product)
{
    make_folders(folder_of(product->path));
    int lock = open(in_folder(product, "lock"), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0 || flock(lock, LOCK_EX) != 0) {
        fail(EXIT_BAD_INPUT, "cannot write to the cache %s: set XDG_CACHE_HOME", product->folder);
    }
    link_to_installation(product->folder);
    if (cache_is_fresh(product)) {
        return true;
    }
    unlink(in_folder(product, "manifest"));
    struct stat start;
    futimens(lock, NULL);
    fstat(lock, &start);

    const char *unfinished = in_folder(product, "unfinished");
    Command command = {.output = in_folder(product, "messages.new"), .merges_errors = true};
    list_add_all(&command.arguments, product->command);
    list_add(&command.arguments, "-o");
    list_add(&command.arguments, unfinished);
    if (product->is_compiled) {
        log_message(LOG_INFO, "compiling %s", product->label);
        list_add_all(&command.arguments, split_text("-MD -MT object -MF", " "));
        list_add(&command.arguments, in_folder(product, "dependencies"));
    }
    log_message(LOG_DEBUG, "%s", list_join(command.arguments, " "));
    int status = run_command(&command).status;
    /* Messages are read without the lock, so another run must never find them half written. */
    rename(command.output, in_folder(product, "messages"));
    if (status != 0 || rename(unfinished, product->path) != 0) {
        return false;
    }
    TextList inputs = product->is_compiled ? read_dependencies(in_folder(product, "dependencies"))
                                           : product->inputs;
    write_manifest(product, inputs, &start);
    return true;
}

static bool wait_for_one(void)
{
    int status = 0;
    return wait(&status) > 0 && WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

/* A process for each product, so that none ever holds two locks. */
bool cache_make(const Product *products, size_t count)
{
    long running = 0;
    bool all_made = true;
    fflush(NULL);
    for (size_t i = 0; i < count; i++) {
        if (running == sysconf(_SC_NPROCESSORS_ONLN)) {
            all_made &= wait_for_one();
            running--;
        }
        pid_t child = fork();
        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            _exit(make(&products[i]) ? EXIT_OK : EXIT_BAD_INPUT);
        }
        all_made &= child > 0;
        running += child > 0;
    }
    for (; running > 0; running--) {
        all_made &= wait_for_one();
    }
    return all_made;
}

const char *cache_messages(const Product *product)
{
    const char *messages = read_file(in_folder(product, "messages"), NULL);
    return messages ? messages : "";
}
