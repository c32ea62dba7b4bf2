/* What a copy or a fill is, whether it is allowed, and how it runs. */
#include "checks/checks.h"
#include "checks/describe.h"
#include "checks/host_counters.h"
#include "runtime/work.h"

static uint64_t span_of(Box box, struct cudaExtent extent)
{
    return (extent.depth - 1) * box.slice + (extent.height - 1) * box.pitch + extent.width;
}

static bool is_empty(struct cudaExtent extent)
{
    return !extent.width || !extent.height || !extent.depth;
}

static bool is_device_address(uint64_t address)
{
    return address >= DEVICE_HEAP_START && address < DEVICE_HEAP_END;
}

static cudaError_t check_box(Box box, struct cudaExtent extent, const char *verb,
                             bool must_be_known)
{
    const Region *region = heap_find(box.address);
    uint64_t bytes = span_of(box, extent);
    if (extent.height > 1 && extent.width > box.pitch) {
        return api_misuse(cudaErrorInvalidPitchValue, "is given rows wider than their pitch");
    }
    bool is_known =
        region || !box.address || is_device_address(box.address) || heap_find_freed(box.address);
    bool fits = region && bytes <= region->address + region->size - box.address;
    if (fits) {
        return cudaSuccess;
    }
    Text doing = text_format("%s %s", runtime.call, verb);
    if (!is_known && !must_be_known) {
        return api_error(check_host_buffer(doing.text, box.address, bytes) ? cudaSuccess
                                                                           : cudaErrorInvalidValue);
    }
    report_bad_range(doing.text, box.address, bytes, host_caller());
    return api_error(cudaErrorInvalidValue);
}

static bool is_on_device(uint64_t address)
{
    const Region *region = heap_find(address);
    return region && !region_is_on_host(region);
}

cudaError_t describe_copy(Work *work, Box to, Box from, struct cudaExtent extent,
                          enum cudaMemcpyKind kind)
{
    *work = (Work){.kind = is_empty(extent) ? WORK_NOTHING : WORK_COPY, .copy = {to, from, extent}};
    if ((unsigned)kind > cudaMemcpyDefault) {
        return api_misuse(cudaErrorInvalidMemcpyDirection, "is given no valid direction");
    }
    if (is_empty(extent)) {
        return cudaSuccess;
    }
    bool to_device = kind == cudaMemcpyHostToDevice || kind == cudaMemcpyDeviceToDevice;
    bool from_device = kind == cudaMemcpyDeviceToHost || kind == cudaMemcpyDeviceToDevice;
    bool to_is_wrong = !to_device && is_on_device(to.address);
    bool from_is_wrong = !from_device && is_on_device(from.address);
    if (kind != cudaMemcpyDefault && (to_is_wrong || from_is_wrong)) {
        finding_end(finding_begin(FINDING_INVALID_POINTER, host_caller(),
                                  "%s is told that its %s is on the host, but it is device memory",
                                  runtime.call, to_is_wrong ? "destination" : "source"),
                    "the destination comes first, and the direction must match both pointers");
        return api_error(cudaErrorInvalidValue);
    }
    RETURN_IF_ERROR(check_box(to, extent, "writes", to_device));
    return check_box(from, extent, "reads", from_device);
}

Box pitched_box(struct cudaPitchedPtr memory, struct cudaPos position)
{
    Box box = {(uint64_t)memory.ptr, memory.pitch, memory.pitch * memory.ysize};
    box.address += position.z * box.slice + position.y * box.pitch + position.x;
    return box;
}

cudaError_t describe_copy_3d(Work *work, const struct cudaMemcpy3DParms *p)
{
    REQUIRE(p, "is given no parameters");
    Box to = pitched_box(p->dstPtr, p->dstPos);
    Box from = pitched_box(p->srcPtr, p->srcPos);
    size_t element_bytes = 1;
    if (p->dstArray) {
        RETURN_IF_ERROR(array_box(p->dstArray, p->dstPos, &to, &element_bytes));
    }
    if (p->srcArray) {
        RETURN_IF_ERROR(array_box(p->srcArray, p->srcPos, &from, &element_bytes));
    }
    struct cudaExtent extent = {p->extent.width * element_bytes, p->extent.height, p->extent.depth};
    return describe_copy(work, to, from, extent, p->kind);
}

cudaError_t describe_fill(Work *work, Box to, struct cudaExtent extent, uint32_t value,
                          size_t value_bytes)
{
    *work =
        (Work){.kind = is_empty(extent) ? WORK_NOTHING : WORK_FILL,
               .copy = {.to = to, .extent = extent, .value = value, .value_bytes = value_bytes}};
    return is_empty(extent) ? cudaSuccess : check_box(to, extent, "writes", true);
}

/* The runtime's documentation says which copies the host waits for, under "API synchronization
 * behavior": the plain ones unless they stay on the device, and any that ends in pageable memory.
 */
cudaError_t submit_copy(Work *work, cudaStream_t stream, bool is_async)
{
    const CopyWork *copy = &work->copy;
    bool stays_on_device = is_on_device(copy->to.address) &&
                           (work->kind == WORK_FILL || is_on_device(copy->from.address));
    work->is_awaited =
        work->kind != WORK_NOTHING && (is_async ? !heap_find(copy->to.address) : !stays_on_device);
    return submit(stream, work);
}

typedef struct Side {
    Region *region; /* NULL for the host's own memory */
    uint64_t offset;
    uint8_t *bytes;
} Side;

static Side side_at(Box box, size_t row, size_t slice)
{
    uint64_t address = box.address + slice * box.slice + row * box.pitch;
    Region *region = heap_find(address);
    if (!region) {
        return (Side){NULL, 0, (uint8_t *)address};
    }
    return (Side){region, address - region->address, region->host + (address - region->address)};
}

static void check_row(const Work *work, Side to, Side from)
{
    size_t bytes = work->copy.extent.width;
    if (from.region) {
        race_check_range(from.region, from.offset, bytes, ACCESS_READ, work->is_awaited);
    }
    if (to.region) {
        race_check_range(to.region, to.offset, bytes, ACCESS_WRITE, work->is_awaited);
    }
    undefined_copy(to.region, to.offset, from.region, from.offset, bytes, &work->trace);
}

static void move_row(const Work *work, Side to, Side from)
{
    const CopyWork *copy = &work->copy;
    if (work->kind == WORK_COPY) {
        is_touching_host_memory = true;
        memmove(to.bytes, from.bytes, copy->extent.width);
        is_touching_host_memory = false;
    } else if (copy->value_bytes == 1) {
        memset(to.bytes, (int)copy->value, copy->extent.width);
    } else {
        for (size_t i = 0; i < copy->extent.width; i += copy->value_bytes) {
            memcpy(to.bytes + i, &copy->value, copy->value_bytes);
        }
    }
}

static void count_copy(const CopyWork *copy)
{
    if (is_on_device(copy->to.address) != is_on_device(copy->from.address)) {
        bool is_pageable = !heap_find(copy->to.address) || !heap_find(copy->from.address);
        host_count_copy(copy->extent.width * copy->extent.height * copy->extent.depth, is_pageable);
    }
}

void run_copy(const Work *work)
{
    const CopyWork *copy = &work->copy;
    if (work->kind == WORK_COPY) {
        count_copy(copy);
    }
    for (size_t slice = 0; slice < copy->extent.depth; slice++) {
        for (size_t row = 0; row < copy->extent.height; row++) {
            Side to = side_at(copy->to, row, slice);
            Side from = side_at(copy->from, row, slice);
            if (runtime.is_checking) {
                check_row(work, to, from);
            }
            move_row(work, to, from);
        }
    }
}
