#include "cli/budget.h"

#include "cli/profile.h"
#include "course/results.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static double global_bytes(const json_t *line)
{
    return 32 * global_sectors(line);
}

static double shared_requests(const json_t *line)
{
    return number_at(line, "shared_load_requests") + number_at(line, "shared_store_requests");
}

static double global_atomics(const json_t *line)
{
    return number_at(line, "atomic_requests") - number_at(line, "shared_atomic_requests");
}

static double global_requests(const json_t *line)
{
    return number_at(line, "global_load_requests") + number_at(line, "global_store_requests");
}

static double constant_replays(const json_t *line)
{
    return number_at(line, "constant_passes") - number_at(line, "constant_requests");
}

typedef double Cost(const json_t *line);

typedef struct Measure {
    const char *key, *meaning;
    Cost *cost;                                /* of one source line, if lines can be blamed */
    double (*spent)(const Spending *spending); /* if it is not the sum of the lines' costs */
    const char *counter;                       /* in place of `cost`, where that is one counter */
    bool is_hosts; /* its lines are the host's calls, and not a kernel's */
    bool is_least; /* the answer must reach the limit, and not stay within it */
} Measure;

static double cost_of(const Measure *measure, const json_t *line)
{
    return measure->counter ? number_at(line, measure->counter) : measure->cost(line);
}

static double total(const json_t *lines, const Measure *measure)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(lines); i++) {
        sum += cost_of(measure, json_array_get(lines, i));
    }
    return sum;
}

/* Sectors are taken against the fewest possible, so that wide loads are not held against anyone. */
static double sectors_per_request(const Spending *spending)
{
    double least = total(spending->lines, &(Measure){.counter = "least_sectors"});
    return least > 0 ? 4 * total(spending->lines, &(Measure){.cost = global_sectors}) / least : 0;
}

static double launches(const Spending *spending)
{
    return (double)json_array_size(spending->launches);
}

/* The largest of the numbers that stand just before `unit` in ptxas's report. */
static double most_reported(const char *report, const char *unit)
{
    double most = 0;
    for (const char *end = strstr(report, unit); end; end = strstr(end + 1, unit)) {
        const char *start = end;
        while (start > report && isdigit((unsigned char)start[-1])) {
            start--;
        }
        most = fmax(most, strtod(start, NULL));
    }
    return most;
}

static double registers(const Spending *spending)
{
    return most_reported(spending->ptxas_report, " registers");
}

static double stack_bytes(const Spending *spending)
{
    return most_reported(spending->ptxas_report, " bytes stack frame");
}

static double shared_bytes(const Spending *spending)
{
    double most = 0;
    for (size_t i = 0; i < json_array_size(spending->launches); i++) {
        const json_t *bytes =
            json_object_get(json_array_get(spending->launches, i), "shared_bytes");
        most = fmax(most, number_at(bytes, "static") + number_at(bytes, "dynamic"));
    }
    return most;
}

static double most_blocks(const Spending *spending)
{
    double most = 0;
    for (size_t i = 0; i < json_array_size(spending->launches); i++) {
        const json_t *grid = json_object_get(json_array_get(spending->launches, i), "grid");
        double blocks = 1;
        for (size_t axis = 0; axis < json_array_size(grid); axis++) {
            blocks *= json_number_value(json_array_get(grid, axis));
        }
        most = fmax(most, blocks);
    }
    return most;
}

static const Measure measures[] = {
    {"sectors_per_request", "sectors for each 128 bytes that a warp asks for", wasted_sectors,
     sectors_per_request},
    {"global_bytes", "bytes of global memory moved", global_bytes},
    {"global_requests", "loads and stores of global memory by a warp", global_requests},
    {"bank_conflicts", "wavefronts lost to bank conflicts", bank_conflicts},
    {"shared_requests", "loads and stores of shared memory by a warp", shared_requests},
    {"local_accesses", "loads and stores of local memory by a warp", .counter = "local_requests"},
    {"constant_replays", "extra passes through constant memory", constant_replays},
    {"barriers", "arrivals of a warp at a barrier", .counter = "barriers"},
    {"atomics", "atomic operations by a warp", .counter = "atomic_requests"},
    {"global_atomics", "atomic operations on global memory by a warp", global_atomics},
    {"instructions", "warp instructions", .counter = "instructions"},
    {"divergent_branches", "branches that split a warp", .counter = "divergent_branches"},
    {"least_tensor_multiply_adds", "multiply-adds on the tensor cores",
     .counter = "tensor_multiply_adds", .is_least = true},
    {"launches", "kernel launches", NULL, launches},
    {"least_blocks", "blocks in the largest grid", NULL, most_blocks, .is_least = true},
    {"registers", "registers for a thread", NULL, registers},
    {"stack_bytes", "bytes of local memory for a thread", NULL, stack_bytes},
    {"shared_bytes", "bytes of shared memory for a block", NULL, shared_bytes},
    {"copies", "copies between the host and the card", .counter = "copies", .is_hosts = true},
    {"pageable_bytes", "bytes copied to or from pageable memory", .counter = "pageable_bytes",
     .is_hosts = true},
    {"pinning_calls", "calls that pin memory", .counter = "pinning_calls", .is_hosts = true},
    {"serial_bytes", "bytes copied with no kernel to overlap", .counter = "serial_bytes",
     .is_hosts = true},
    {"prefetched_bytes", "bytes prefetched", .counter = "prefetched_bytes", .is_hosts = true},
    {"demand_pages", "managed pages that a kernel finds on the host", .counter = "demand_pages",
     .is_hosts = true},
    {"launch_calls", "launches by the host, of a kernel or a graph", .counter = "launch_calls",
     .is_hosts = true},
    {"instantiated_nodes", "graph nodes instantiated", .counter = "instantiated_nodes",
     .is_hosts = true},
    {"waits", "calls in which the host waits for a card", .counter = "waits", .is_hosts = true},
};

static const json_t *costliest_line(const json_t *lines, const Measure *measure)
{
    const json_t *worst = NULL;
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        worst = !worst || cost_of(measure, line) > cost_of(measure, worst) ? line : worst;
    }
    return worst;
}

static const char *amount_text(double amount)
{
    return amount < 100 ? format_text("%.3g", amount) : grouped_digits((long long)amount);
}

bool budget_is_kept(const LessonInfo *judge, const Spending *spending, json_t *record)
{
    TextList keys = {0};
    json_t *entries = json_array();
    bool is_kept = true;
    for (size_t i = 0; i < COUNT_OF(measures); i++) {
        list_add(&keys, measures[i].key);
        Value given = value_find(judge->budget, measures[i].key);
        if (!given.node) {
            continue;
        }
        double limit = value_real(given, 0, 1e18);
        const json_t *lines = measures[i].is_hosts ? spending->calls : spending->lines;
        double spent = measures[i].spent ? measures[i].spent(spending) : total(lines, &measures[i]);
        json_t *entry =
            json_pack("{s:s, s:f, s:f}", "name", measures[i].key, "limit", limit, "spent", spent);
        bool is_least = measures[i].is_least;
        bool is_missed = is_least ? spent < limit : spent > limit;
        const char *miss = is_least ? "UNDER" : "OVER";
        printf("  %-6s  %s: %s, of %s %s\n", is_missed ? miss : "within", measures[i].meaning,
               amount_text(spent), amount_text(limit), is_least ? "needed" : "allowed");
        is_kept &= !is_missed;
        if (is_missed && !is_least && (measures[i].cost || measures[i].counter)) {
            const json_t *worst = costliest_line(lines, &measures[i]);
            printf("%s:%.0f: note: this line spends the most\n", text_at(worst, "file"),
                   number_at(worst, "line"));
            json_object_set(entry, "line", json_object_get(worst, "line"));
        }
        json_array_append_new(entries, entry);
    }
    if (judge->budget.node) {
        value_check_keys(judge->budget, keys);
    }
    json_object_set_new(record, "budget", entries);
    return is_kept;
}
