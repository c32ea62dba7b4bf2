#include "checks/describe.h"

#include "checks/array_shape.h"

#include <inttypes.h>
#include <stdarg.h>

Text text_format(const char *format, ...)
{
    Text result;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

Text describe_thread(const Launch *launch, uint64_t block, uint32_t thread)
{
    Extent t = extent_position(launch->block, thread);
    Extent b = extent_position(launch->grid, block);
    if (extent_size(launch->grid) == 1) {
        return text_format("thread (%u,%u,%u)", t.x, t.y, t.z);
    }
    return text_format("thread (%u,%u,%u) of block (%u,%u,%u)", t.x, t.y, t.z, b.x, b.y, b.z);
}

Text describe_lane(const Warp *warp, uint32_t lane)
{
    return describe_thread(warp->launch, warp->block->index, (uint32_t)warp->index * LANES + lane);
}

static Text describe_subscripts(const ArrayShape *shape, int64_t index)
{
    Text inner = {""};
    for (int i = shape->dimensions - 1; i > 0; i--) {
        int64_t length = shape->lengths[i];
        int64_t subscript = (index % length + length) % length;
        inner = text_format("[%" PRId64 "]%s", subscript, inner.text);
        index = (index - subscript) / length;
    }
    return text_format("[%" PRId64 "]%s", index, inner.text);
}

Text describe_element(const Region *region, int64_t offset, uint32_t element_bytes, SourceId where)
{
    if (!element_bytes && region->name) {
        return text_format("byte %" PRId64 " of %s", offset, variable_name(region->name));
    }
    element_bytes = (uint32_t)larger(element_bytes, 1);
    int64_t index = offset / element_bytes - (offset % element_bytes < 0);
    if (region->name && region->size == element_bytes && offset == 0) {
        return text_format("%s", variable_name(region->name));
    }
    const char *unit = element_bytes == 1 ? "byte" : "element";
    if (region->name) {
        const char *name = variable_name(region->name);
        ArrayShape shape = array_shape(region, element_bytes, where);
        return shape.dimensions > 1 && !shape.is_known
                   ? text_format("%s %" PRId64 " of %s", unit, index, name)
                   : text_format("%s%s", name, describe_subscripts(&shape, index).text);
    }
    if (region->kind == REGION_SHARED) {
        return text_format("%s %" PRId64 " of the dynamic shared memory", unit, index);
    }
    return text_format("%s %" PRId64 " of an allocation of %" PRIu64 " bytes", unit, index,
                       region->size);
}

Text describe_mbarrier(const Block *owner, const Mbarrier *mbarrier)
{
    const Region *region = &owner->shared[mbarrier->address / SHARED_SPACING];
    int64_t offset = (int64_t)(mbarrier->address - region->address);
    Text place = describe_element(region, offset, region->name ? sizeof(uint64_t) : 1,
                                  mbarrier->initialised_at);
    Text name = text_format("the mbarrier %s%s", region->name ? "" : "at ", place.text);
    return owner->cluster->size == 1
               ? name
               : text_format("%s in the block of rank %u", name.text, owner->rank);
}

void note_history(Finding *finding, const Region *region)
{
    const RegionHistory *history = region->history;
    if (!finding || !history || region->name) {
        return;
    }
    SourceId allocated = history->allocated_in_kernel;
    allocated = allocated ? allocated : host_trace_source(&history->allocated);
    if (allocated) {
        finding_note(finding, allocated, "allocated here");
    }
    SourceId freed = history->freed_in_kernel;
    freed = freed ? freed : host_trace_source(&history->freed);
    if (freed) {
        finding_note(finding, freed, "freed here");
    }
}

void note_launch(Finding *finding, const Launch *launch)
{
    if (finding) {
        Extent grid = launch->grid;
        Extent block = launch->block;
        finding_note(finding, host_trace_source(&launch->trace),
                     "in %s, launched with (%u,%u,%u) blocks of (%u,%u,%u) threads",
                     demangle(program_kernel(launch->program)->symbol->name), grid.x, grid.y,
                     grid.z, block.x, block.y, block.z);
    }
}

const char *access_verb(AccessKind kind)
{
    static const char *const verbs[] = {"reads", "writes", "atomically updates"};
    return verbs[kind];
}
