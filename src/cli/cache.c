#include "cli/cache.h"

#include "course/places.h"
#include "support/files.h"
#include "support/log.h"
#include "support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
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

const char *cache_problem(void)
{
    bool is_usable = try_making_folders(cache_folder()) && access(cache_folder(), W_OK) == 0;
    return is_usable ? NULL : strerror(errno);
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

/* Products share most of their headers, so `confirmed` gathers the lines that were found to hold.
 * A whole manifest ends with the product itself, and so shows damage to either. */
static bool is_fresh(const Product *product, json_t *confirmed)
{
    const char *manifest = read_file(in_folder(product, "manifest"), NULL);
    if (!manifest || !ends_with(manifest, product->path)) {
        return false;
    }
    TextList lines = split_lines(manifest);
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        const char *space = strchr(line, ' ');
        if (!json_object_get(confirmed, line) &&
            !(space && text_equals(line, manifest_line(space + 1)))) {
            return false;
        }
        json_object_set_nocheck(confirmed, line, json_true());
    }
    return true;
}

bool cache_is_fresh(const Product *product)
{
    return is_fresh(product, json_object());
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
    list_add(&lines, manifest_line(in_folder(product, "messages")));
    list_add(&lines, manifest_line(product->path));
    write_file(in_folder(product, "manifest.new"), list_join(lines, "\n"));
    rename(in_folder(product, "manifest.new"), in_folder(product, "manifest"));
}

static bool make(const Product *product)
{
    make_folders(folder_of(product->path));
    int lock = open(in_folder(product, "lock"), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0 || flock(lock, LOCK_EX) != 0) {
        fail(EXIT_BAD_INPUT, "cannot write to %s: %s. The cache is safe to delete", product->folder,
             strerror(errno));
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
    if (status != 0 && !*cache_messages(product)) {
        log_message(LOG_ERROR,
                    "the compiler gave status %d and no message: is the memory full, or the disk "
                    "of %s?",
                    status, cache_folder());
    }
    if (status != 0) {
        return false;
    }
    if (rename(unfinished, product->path) != 0) {
        fail(EXIT_BAD_INPUT, "cannot make %s: %s", product->path, strerror(errno));
    }
    TextList inputs = product->is_compiled ? read_dependencies(in_folder(product, "dependencies"))
                                           : product->inputs;
    write_manifest(product, inputs, &start);
    return true;
}

/* Fewer than the machine has, under taskset or a batch system. */
static size_t usable_cores(void)
{
    cpu_set_t cores;
    bool is_known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    return (size_t)(is_known ? CPU_COUNT(&cores) : sysconf(_SC_NPROCESSORS_ONLN));
}

typedef struct Makers {
    pid_t *running;
    size_t count;
    bool has_failed;
    struct sigaction usual; /* for Ctrl-C */
} Makers;

static volatile sig_atomic_t is_interrupted;

static void on_interrupt(int number)
{
    (void)number;
    is_interrupted = true;
}

/* Ctrl-C reaches the compilers too, which then remove megabytes of temporary files. They would be
 * killed before that if this process ended at once. */
static void put_off_interrupt(Makers *makers)
{
    sigaction(SIGINT, NULL, &makers->usual);
    if (makers->usual.sa_handler != SIG_IGN) {
        sigaction(SIGINT, &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = SA_RESTART},
                  NULL);
    }
}

static void allow_interrupt(const Makers *makers)
{
    sigaction(SIGINT, &makers->usual, NULL);
    if (is_interrupted) {
        raise(SIGINT);
    }
}

/* A process for each product, so that none ever holds two locks. */
static void start_maker(Makers *makers, const Product *product)
{
    fflush(NULL);
    pid_t child = fork();
    if (child < 0) {
        fail(EXIT_CANNOT_RUN, "cannot start a process: %s", strerror(errno));
    }
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        allow_interrupt(makers);
        _exit(make(product) ? EXIT_OK : EXIT_BAD_INPUT);
    }
    makers->running[makers->count++] = child;
}

/* The child that ends may be no maker: a shell can leave its own to the program that it becomes. */
static void wait_for_a_child(Makers *makers)
{
    int status = 0;
    pid_t ended = wait(&status);
    for (size_t i = 0; i < makers->count; i++) {
        if (ended < 0 || makers->running[i] == ended) {
            makers->has_failed |= ended < 0 || status != 0;
            makers->running[i] = makers->running[--makers->count];
            return;
        }
    }
}

static void check_cache(void)
{
    const char *problem = cache_problem();
    if (problem) {
        fail(EXIT_BAD_INPUT, "cannot write to the cache %s: %s. XDG_CACHE_HOME moves it",
             cache_folder(), problem);
    }
}

bool cache_make(const Product *products, size_t count)
{
    Makers makers = {allocate(count, sizeof(pid_t))};
    json_t *confirmed = json_object();
    put_off_interrupt(&makers);
    for (size_t i = 0; i < count && !is_interrupted; i++) {
        if (is_fresh(&products[i], confirmed)) {
            continue;
        }
        check_cache();
        while (makers.count >= usable_cores()) {
            wait_for_a_child(&makers);
        }
        start_maker(&makers, &products[i]);
    }
    while (makers.count > 0) {
        wait_for_a_child(&makers);
    }
    allow_interrupt(&makers);
    json_decref(confirmed);
    return !makers.has_failed;
}

const char *cache_messages(const Product *product)
{
    const char *messages = read_file(in_folder(product, "messages"), NULL);
    return messages ? messages : "";
}
