/* Where undefined values come from, and the findings that point there. */
#include "checks/blame.h"
#include "checks/undefined.h"

/* Marks 2 to 253. Once they are used up, the last one stands for any further origin. */
enum { MAX_ORIGINS = 126 };

typedef struct Origin {
    FindingKind kind;
    SourceId source;
    Text what;
    RegionKind memory;
    RegionHistory history;

    const char *use; /* waiting to be reported, or NULL */
    SourceId used_at;
} Origin;

static Origin origins[MAX_ORIGINS];
static size_t origin_count;
static bool any_is_used;

/* A new origin has no text yet. */
static Origin *find_origin(FindingKind kind, SourceId source)
{
    for (size_t i = 0; i < origin_count; i++) {
        if (origins[i].kind == kind && origins[i].source == source) {
            return &origins[i];
        }
    }
    if (origin_count < MAX_ORIGINS - 1) {
        origins[origin_count] = (Origin){.kind = kind, .source = source};
        return &origins[origin_count++];
    }
    origins[MAX_ORIGINS - 1].kind = FINDING_UNINITIALIZED;
    origins[MAX_ORIGINS - 1].what = text_format("a kernel reads memory that nothing has written");
    return &origins[MAX_ORIGINS - 1];
}

static Mark mark_of(const Origin *origin)
{
    return (Mark)(2 * (origin - origins + 1));
}

Mark origin_of_load(const Access *access, uint32_t lane)
{
    const Request *request = access->request;
    Origin *origin = find_origin(FINDING_UNINITIALIZED, request_source(request));
    if (!origin->what.text[0]) {
        const Region *region = access->region;
        int64_t offset = (int64_t)(access->start + access->offsets[lane]);
        origin->what = text_format(
            "%s reads %s, which nothing has written", describe_lane(request->warp, lane).text,
            describe_element(region, offset, request_element_bytes(request), origin->source).text);
        origin->memory = region->kind;
        origin->history = region->history ? *region->history : (RegionHistory){0};
    }
    return mark_of(origin);
}

Mark origin_of_variable(const Warp *warp, const Instruction *reader, uint32_t lane)
{
    Origin *origin = find_origin(FINDING_UNINITIALIZED, reader->source);
    if (!origin->what.text[0]) {
        origin->what = text_format("%s reads a local variable that nothing has set",
                                   describe_lane(warp, lane).text);
        origin->memory = REGION_STACK;
    }
    return mark_of(origin);
}

Mark origin_of_shuffle(const Collective *shuffle, const Path *member, uint32_t lane)
{
    Origin *origin = find_origin(FINDING_WARP_SYNC, frame_source(member->frame, member->next));
    if (!origin->what.text[0]) {
        origin->what =
            text_format("%s shuffles from lane %u, which does not take part",
                        describe_lane(shuffle->warp, lane).text, shuffle->source_lanes[lane]);
    }
    return mark_of(origin);
}

void undefined_used(Mark mark, SourceId where, const char *use)
{
    Origin *origin = &origins[mark / 2 - 1];
    if (!origin->use) {
        origin->use = use;
        origin->used_at = where;
        any_is_used = true;
    }
}

static const char *cure_for(const Origin *origin)
{
    if (origin->kind == FINDING_WARP_SYNC) {
        return "keep the whole warp in the shuffle, and give the spare lanes a neutral value";
    }
    switch (origin->memory) {
    case REGION_SHARED:
        return "shared memory starts undefined: write every element that is read, then "
               "__syncthreads()";
    case REGION_STACK:
        return "local variables start undefined: give each a value where it is declared, as with = "
               "0 or = {0}";
    case REGION_MANAGED:
        return "cudaMallocManaged does not clear memory: give it values before the launch";
    case REGION_DEVICE_HEAP:
        return "malloc and new do not clear memory: write every element that is read";
    default:
        return "cudaMalloc does not clear memory: fill all of it first, with cudaMemset or "
               "cudaMemcpy, whose sizes are in bytes";
    }
}

static void report(Origin *origin)
{
    Finding *finding = finding_begin(origin->kind, origin->source, "%s, and its value %s",
                                     origin->what.text, origin->use);
    if (origin->used_at && origin->used_at != origin->source) {
        finding_note(finding, origin->used_at, "it %s here", origin->use);
    }
    note_history(finding, &(Region){.history = &origin->history});
    finding_end(finding, cure_for(origin));
}

void undefined_report_uses(void)
{
    for (size_t i = 0; i < MAX_ORIGINS && (any_is_used || launch_is_blamed()); i++) {
        Origin *origin = &origins[i];
        if (launch_is_blamed() && origin->what.text[0]) {
            blame_line(origin->source);
        }
        if (origin->use && !line_is_blamed(origin->source)) {
            report(origin);
        }
        origin->use = NULL;
    }
    any_is_used = false;
}
