/* Counts instructions and memory traffic, for each launch and each source line. */
#include "checks/checks.h"
#include "checks/describe.h"
#include "checks/traffic.h"
#include "checks/worst_request.h"

#include <string.h>

typedef struct Line {
    SimCounters counters;
    uint64_t least_sectors[2], least_wavefronts[2]; /* by AccessKind */
    uint64_t even_splits; /* divergent branches that do more than single one lane out */
    WorstRequest worst_global, worst_shared;
} Line;

static LIST(Line) lines; /* by SourceId */
static SimCounters before_launch;
static bool keeps_profile;

static Line *line_of(const Frame *frame, const Instruction *instruction)
{
    SourceId source = frame_source(frame, instruction);
    return source < lines.count ? &lines.items[source] : LIST_AT(lines, source);
}

SimCounters counters_total(void)
{
    SimCounters total = {0};
    for (size_t i = 0; i < lines.count; i++) {
#define ADD_COUNTER(name) total.name += lines.items[i].counters.name;
        SIM_COUNTERS(ADD_COUNTER)
    }
    return total;
}

static void on_instruction(Warp *warp, const Instruction *instruction)
{
    Line *line = line_of(warp->frame, instruction);
    SimCounters *counters = &line->counters;
    counters->instructions++;
    counters->thread_instructions += (uint64_t)__builtin_popcount(warp->active);
    if (instruction->target_count && instruction->guarded) {
        counters->branches++;
        counters->divergent_branches += warp->mask && warp->mask != warp->active;
        line->even_splits += __builtin_popcount(warp->mask) > 1 &&
                             __builtin_popcount(warp->active & ~warp->mask) > 1;
    }
}

static void on_barrier_arrival(Warp *warp, const Barrier *barrier)
{
    line_of(warp->paths[0].frame, warp->paths[0].next)->counters.barriers +=
        barrier->id < NAMED_BARRIERS;
}

static void on_matrix(const MatrixEvent *event)
{
    line_of(event->warp->frame, event->instruction)->counters.tensor_multiply_adds +=
        event->instruction->matrix->multiply_adds;
}

static void count_global(Line *line, const Request *request, const uint64_t *addresses,
                         uint32_t mask)
{
    SimCounters *counters = &line->counters;
    bool is_load = request->kind == ACCESS_READ;
    Cost cost = count_sectors(addresses, mask, request->size);
    *(is_load ? &counters->global_load_requests : &counters->global_store_requests) += 1;
    *(is_load ? &counters->global_load_sectors : &counters->global_store_sectors) += cost.actual;
    line->least_sectors[request->kind] += cost.least;
    keep_if_worse(&line->worst_global, request, addresses, mask, cost);
}

static void count_shared(Line *line, const Request *request, const uint64_t *addresses,
                         uint32_t mask)
{
    SimCounters *counters = &line->counters;
    bool is_load = request->kind == ACCESS_READ;
    Cost cost = count_wavefronts(addresses, mask, request->size, request_can_pair(request));
    *(is_load ? &counters->shared_load_requests : &counters->shared_store_requests) += 1;
    *(is_load ? &counters->shared_load_wavefronts : &counters->shared_store_wavefronts) +=
        cost.actual;
    line->least_wavefronts[request->kind] += cost.least;
    keep_if_worse(&line->worst_shared, request, addresses, mask, cost);
}

static void count_atomic(SimCounters *counters, const Request *request, const uint64_t *addresses,
                         uint32_t shared_lanes)
{
    counters->atomic_requests++;
    if (shared_lanes) {
        counters->shared_atomic_requests++;
        counters->shared_atomic_wavefronts +=
            count_wavefronts(addresses, shared_lanes, request->size, false).actual;
    }
}

/* The simulator keeps a call's arguments on the stack, where a card has them in registers. */
static bool passes_argument(const Request *request)
{
    return request->space == SPACE_LOCAL && strstr(request->instruction->opcode, ".param");
}

static void on_request(const Request *request)
{
    if (request->is_consumed || request->space == SPACE_PARAM || passes_argument(request)) {
        return;
    }
    Line *line = line_of(request->warp->frame, request->instruction);
    uint64_t addresses[LANES];
    uint32_t lanes_in[SPACE_PARAM + 1] = {0};
    FOR_LANES_IN (lane, request->mask) {
        lanes_in[request_target(request, lane, &addresses[lane])] |= lane_bits[lane];
    }
    if (request->kind == ACCESS_ATOMIC) {
        count_atomic(&line->counters, request, addresses, lanes_in[SPACE_SHARED]);
        return;
    }
    if (lanes_in[SPACE_GLOBAL]) {
        count_global(line, request, addresses, lanes_in[SPACE_GLOBAL]);
    }
    if (lanes_in[SPACE_SHARED]) {
        count_shared(line, request, addresses, lanes_in[SPACE_SHARED]);
    }
    if (lanes_in[SPACE_CONST]) {
        line->counters.constant_requests++;
        line->counters.constant_passes += count_constant_passes(addresses, lanes_in[SPACE_CONST]);
    }
    line->counters.local_requests += lanes_in[SPACE_LOCAL] != 0;
}

static void on_block_begin(Block *block)
{
    for (int i = 0; i < block->warp_count; i++) {
        block->warps[i].watched = true;
    }
}

static json_t *counters_record(SimCounters counters, SimCounters less)
{
    json_t *record = json_object();
#define RECORD_COUNTER(name)                                                                       \
    json_object_set_new(record, #name, json_integer((json_int_t)(counters.name - less.name)));
    SIM_COUNTERS(RECORD_COUNTER)
    return record;
}

static void on_launch_begin(Launch *launch)
{
    (void)launch;
    before_launch = counters_total();
}

static json_t *extent_value(Extent extent)
{
    return json_pack("[iii]", (int)extent.x, (int)extent.y, (int)extent.z);
}

static void on_launch_end(Launch *launch)
{
    if (keeps_profile) {
        json_t *record = counters_record(counters_total(), before_launch);
        const char *name = demangle(program_kernel(launch->program)->symbol->name);
        json_object_set_new(record, "name", json_string(name));
        json_object_set_new(record, "grid", extent_value(launch->grid));
        json_object_set_new(record, "block", extent_value(launch->block));
        json_object_set_new(record, "shared_bytes",
                            json_pack("{s:i, s:i}", "static",
                                      (int)launch->program->static_shared_bytes, "dynamic",
                                      (int)launch->dynamic_shared_bytes));
        report_record("kernel", record);
    }
}

const Observer counting_observer = {
    .launch_begin = on_launch_begin,
    .launch_end = on_launch_end,
    .block_begin = on_block_begin,
    .instruction = on_instruction,
    .request = on_request,
    .matrix = on_matrix,
    .barrier_arrival = on_barrier_arrival,
};

void counters_keep_profile(void)
{
    keeps_profile = true;
}

/* A line's loads, or its stores, are worth a warning when they cost twice what they could. */
static void warn_about_traffic(SourceId source, const Line *line, AccessKind kind)
{
    const SimCounters *c = &line->counters;
    bool is_load = kind == ACCESS_READ;
    const char *access = is_load ? "load" : "store";
    double requests = (double)(is_load ? c->global_load_requests : c->global_store_requests);
    double sectors = (double)(is_load ? c->global_load_sectors : c->global_store_sectors);
    double wavefronts = (double)(is_load ? c->shared_load_wavefronts : c->shared_store_wavefronts);
    double least_sectors = (double)line->least_sectors[kind];
    double least_wavefronts = (double)line->least_wavefronts[kind];
    if (sectors > 0 && sectors >= 2 * least_sectors) {
        finding_end(finding_begin(FINDING_UNCOALESCED, source,
                                  "a warp's %s here touches %.1f sectors where %.1f would do",
                                  access, sectors / requests, least_sectors / requests),
                    "let neighbouring threads (threadIdx.x) use neighbouring addresses");
    }
    if (wavefronts > 0 && wavefronts >= 2 * least_wavefronts) {
        finding_end(
            finding_begin(FINDING_BANK_CONFLICT, source,
                          "a %s here takes %.1f passes through the banks for each that it needs",
                          access, wavefronts / least_wavefronts),
            "spread a warp's addresses over the 32 banks: let neighbouring threads use "
            "neighbouring words, or pad each row of a tile by one element");
    }
}

static void warn_about(SourceId source, const Line *line)
{
    const SimCounters *c = &line->counters;
    warn_about_traffic(source, line, ACCESS_READ);
    warn_about_traffic(source, line, ACCESS_WRITE);
    if (line->even_splits >= 8 && 2 * line->even_splits >= c->branches) {
        finding_end(finding_begin(FINDING_DIVERGENCE, source,
                                  "a warp's lanes part ways at this branch %.0f%% of the time",
                                  100.0 * (double)c->divergent_branches / (double)c->branches),
                    "make the condition the same for 32 neighbouring threads");
    }
}

void counters_report_lines(bool warns)
{
    for (SourceId source = 1; source < lines.count; source++) {
        const Line *line = &lines.items[source];
        const SimCounters *c = &line->counters;
        if (!c->instructions) {
            continue;
        }
        json_t *record = counters_record(*c, (SimCounters){0});
        record_source(record, source);
        uint64_t least_sectors = line->least_sectors[0] + line->least_sectors[1];
        uint64_t least_wavefronts = line->least_wavefronts[0] + line->least_wavefronts[1];
        json_object_set_new(record, "least_sectors", json_integer((json_int_t)least_sectors));
        json_object_set_new(record, "least_wavefronts", json_integer((json_int_t)least_wavefronts));
        if (line->worst_global.mask) {
            json_object_set_new(record, "worst_global", global_request_record(&line->worst_global));
        }
        if (line->worst_shared.mask) {
            json_object_set_new(record, "worst_shared", shared_request_record(&line->worst_shared));
        }
        report_record("line", record);
        if (warns && source_is_users(source)) {
            warn_about(source, line);
        }
    }
}
