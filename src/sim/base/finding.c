#include "base/finding.h"

#include "base/table.h"
#include "control.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const kind_names[] = {"out-of-bounds",  "invalid-pointer",
                                         "use-after-free", "misaligned",
                                         "uninitialized",  "race",
                                         "barrier",        "warp-sync",
                                         "deadlock",       "stream-order",
                                         "launch",         "api",
                                         "unsupported",    "leak",
                                         "uncoalesced",    "bank-conflict",
                                         "divergence"};

bool leaks_are_errors;

static Arena arena;
static Table reported;
static uint64_t error_count;
static const char *latest_error_kind;

static const HostTrace *launch_trace;

static struct {
    Finding *finding;
    SourceId where;
    const char *cure;
} held;

void finding_set_launch(const HostTrace *trace)
{
    launch_trace = trace;
}

static bool is_error(FindingKind kind)
{
    return kind < FINDING_LEAK || (kind == FINDING_LEAK && leaks_are_errors);
}

/* File names need not be UTF-8, which JSON demands. */
static json_t *text_value(const char *text)
{
    json_t *value = json_string(text);
    return value ? value : json_string("(not UTF-8)");
}

static const char *from_working_folder(const char *file)
{
    char folder[PATH_MAX];
    size_t length = getcwd(folder, sizeof folder) ? strlen(folder) : 0;
    bool inside = length && strncmp(file, folder, length) == 0 && file[length] == '/';
    return inside ? file + length + 1 : file;
}

void record_source(json_t *record, SourceId where)
{
    Source source = source_get(where);
    if (source.file) {
        json_object_set_new(record, "file", text_value(from_working_folder(source.file)));
        json_object_set_new(record, "line", json_integer(source.line));
    }
}

static json_t *placed_message(SourceId where, const char *format, va_list arguments)
{
    char message[1024];
    vsnprintf(message, sizeof message, format, arguments);
    json_t *record = json_object();
    record_source(record, where);
    json_object_set_new(record, "message", text_value(message));
    return record;
}

Finding *finding_begin(FindingKind kind, SourceId where, const char *format, ...)
{
    if (is_error(kind)) {
        error_count++;
        latest_error_kind = kind_names[kind];
    }
    if (launch_trace && !source_is_users(where) && host_trace_source(launch_trace)) {
        where = host_trace_source(launch_trace);
    }
    uint32_t key[] = {kind, where};
    void **seen = table_slot(&reported, &arena, key, sizeof key);
    if (*seen) {
        return NULL;
    }
    *seen = &reported;

    va_list arguments;
    va_start(arguments, format);
    Finding *finding = placed_message(where, format, arguments);
    va_end(arguments);
    json_object_set_new(finding, "kind", json_string(kind_names[kind]));
    json_object_set_new(finding, "severity", json_string(is_error(kind) ? "error" : "warning"));
    json_object_set_new(finding, "notes", json_array());
    return finding;
}

void finding_note(Finding *finding, SourceId where, const char *format, ...)
{
    if (!finding) {
        return;
    }
    va_list arguments;
    va_start(arguments, format);
    json_t *note = placed_message(where, format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(finding, "notes"), note);
}

static const char *text_of(const json_t *record, const char *key)
{
    return json_string_value(json_object_get(record, key));
}

static void quote_line(const char *file, int wanted)
{
    FILE *stream = fopen(file, "r");
    if (!stream) {
        return;
    }
    char *text = NULL;
    size_t capacity = 0;
    for (int line = 1; getline(&text, &capacity, stream) >= 0; line++) {
        if (line == wanted) {
            fprintf(stderr, "%5d | %.*s\n", line, (int)smaller(strcspn(text, "\r\n"), 200), text);
            break;
        }
    }
    free(text);
    fclose(stream);
}

static void print_message(const json_t *record, const char *severity, const char *kind)
{
    const char *file = text_of(record, "file");
    int line = (int)json_integer_value(json_object_get(record, "line"));
    if (file) {
        fprintf(stderr, "%s:%d: ", file, line);
    } else {
        fprintf(stderr, "%s: ", program_invocation_short_name);
    }
    fprintf(stderr, "%s: %s", severity, text_of(record, "message"));
    if (kind) {
        fprintf(stderr, " [%s]", kind);
    }
    fputc('\n', stderr);
    if (file) {
        quote_line(file, line);
    }
}

static void show_finding(Finding *finding, const char *cure)
{
    fflush(stdout);
    print_message(finding, text_of(finding, "severity"), text_of(finding, "kind"));
    const json_t *notes = json_object_get(finding, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++) {
        const json_t *note = json_array_get(notes, i);
        if (text_of(note, "file")) {
            print_message(note, "note", NULL);
        } else {
            fprintf(stderr, "      = note: %s\n", text_of(note, "message"));
        }
    }
    fprintf(stderr, "      = cure: %s\n", cure);
    json_object_set_new(finding, "cure", json_string(cure));
    report_record("finding", finding);
}

void finding_release_held(void)
{
    if (held.finding) {
        show_finding(held.finding, held.cure);
        held.finding = NULL;
    }
}

void finding_end(Finding *finding, const char *cure)
{
    if (finding) {
        finding_release_held();
        show_finding(finding, cure);
    }
}

void finding_hold(Finding *finding, SourceId where, const char *cure)
{
    if (finding) {
        finding_release_held();
        held.finding = finding;
        held.where = where;
        held.cure = cure;
    }
}

void finding_withdraw_held(SourceId where)
{
    if (held.finding && held.where == where) {
        json_decref(held.finding);
        held.finding = NULL;
    }
}

void print_remark(SourceId where, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *remark = placed_message(where, format, arguments);
    va_end(arguments);
    fflush(stdout);
    print_message(remark, "note", NULL);
    json_decref(remark);
}

uint64_t finding_error_count(void)
{
    return error_count;
}

const char *finding_latest_error_kind(void)
{
    return latest_error_kind;
}

void report_record(const char *type, json_t *record)
{
    const char *path = getenv(SIM_ENV_REPORT);
    int file = path ? open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (file >= 0) {
        json_object_set_new(record, "type", json_string(type));
        char *line = json_dumps(record, JSON_COMPACT);
        size_t length = strlen(line);
        line[length] = '\n';
        /* One write a record, since several processes may share the file. */
        if (write(file, line, length + 1) < 0) {
            perror(path);
        }
        free(line);
        close(file);
    }
    json_decref(record);
}
