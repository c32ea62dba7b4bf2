/* The body of memory_access. The commonest instructions each get a copy of it, which the compiler
 * trims to their space and size. */
#pragma once

#include "exec/observer.h"

/* memory.c */
Region *find_global(const Launch *launch, AccessKind kind, uint64_t address);
/* The part of a lane's stack that a local address may reach. `*address` loses its variable's
 * number. */
bool find_local(const Warp *warp, uint64_t *address, uint64_t *start, uint64_t *end);
Region *find_remote(const Warp *warp, const Instruction *instruction, uint64_t *address);
void fail_access(const Request *request, uint32_t lane);

/* The addresses around one lane's that share its region, few enough for 32-bit offsets. */
typedef struct Window {
    uint64_t address; /* of its first byte, as the instruction writes it */
    uint32_t size;
} Window;

INLINE Region *find_region(const Request *request, Space space, uint64_t *address)
{
    Warp *warp = request->warp;
    Region *region = NULL;
    if (space == SPACE_SHARED) {
        uint64_t index = *address / SHARED_SPACING;
        if (index < warp->block->shared_count) {
            region = &warp->block->shared[index];
        } else {
            uint64_t local = *address; /* a copy, so that the usual case stays in a register */
            region = find_remote(warp, request->instruction, &local);
            *address = local;
        }
    } else if (space == SPACE_PARAM) {
        region = request->kind == ACCESS_READ ? &warp->launch->parameters : NULL;
    } else {
        return find_global(warp->launch, request->kind, *address);
    }
    return region && region_holds(region, *address) ? region : NULL;
}

INLINE bool open_window(const Request *request, uint32_t lane, Access *access, Window *window)
{
    const uint64_t reach = (uint64_t)1 << 30;
    uint64_t offset = 0;
    uint64_t start = 0;
    uint64_t end = 0;
    Space space = request_target(request, lane, &offset);
    Region *region =
        space == SPACE_LOCAL ? &request->warp->stack : find_region(request, space, &offset);
    if (!region || (space == SPACE_LOCAL && !find_local(request->warp, &offset, &start, &end))) {
        return false;
    }
    if (space != SPACE_LOCAL) {
        offset -= region->address;
        start = space == SPACE_SHARED || offset < reach ? 0 : (offset - reach) / reach * reach;
        end = region->size;
    }
    access->region = region;
    access->start = start;
    access->host = region->host + start;
    window->address = request_address(request, lane) - (offset - start);
    window->size = (uint32_t)smaller(end - start, 3 * reach);
    return window->size >= request->size;
}

/* Fills in every lane's offset. Returns the lanes that lie in the window and are aligned. */
INLINE uint32_t locate_lanes(const Request *request, Window window, uint32_t *restrict offsets)
{
    uint64_t shift = (uint64_t)request->displacement - window.address;
    if (request->wide) {
        const uint64_t *addresses = request->addresses;
        FOR_ALL_LANES (lane) {
            uint64_t offset = addresses[lane] + shift;
            offsets[lane] = (uint32_t)offset | -(uint32_t)((uint32_t)(offset >> 32) != 0);
        }
    } else {
        const uint32_t *addresses = request->addresses;
        FOR_ALL_LANES (lane) {
            offsets[lane] = addresses[lane] + (uint32_t)shift;
        }
    }
    uint32_t last = window.size - request->size;
    uint32_t low_bits = request->size - 1;
    uint32_t base = (uint32_t)window.address;
    uint32_t inside = 0;
    FOR_ALL_LANES (lane) {
        bool is_aligned = ((base + offsets[lane]) & low_bits) == 0;
        inside |= -(uint32_t)((offsets[lane] <= last) & is_aligned) & lane_bits[lane];
    }
    return inside;
}

INLINE Pattern pattern_of(const uint32_t *offsets)
{
    const GroupWords steps = {0, 4, 8, 12, 16, 20, 24, 28};
    GroupWords misfits = {0};
    for (int first = 0; first < LANES; first += GROUP) {
        GroupWords distances = *(const GroupWords *)(offsets + first) - offsets[first];
        misfits |= (GroupWords)(distances != steps) & PATTERN_ADJACENT;
        misfits |= (GroupWords)(distances != 0) & PATTERN_SAME;
    }
    uint32_t failed = 0;
    for (int i = 0; i < GROUP; i++) {
        failed |= misfits[i];
    }
    return (Pattern)(failed ^ (PATTERN_ADJACENT | PATTERN_SAME));
}

INLINE void finish_offsets(Access *access, uint32_t size)
{
    if (access->region->kind == REGION_STACK) {
        uint32_t stride = (uint32_t)(access->region->size / LANES);
        FOR_ALL_LANES (lane) {
            access->offsets[lane] += (uint32_t)lane * stride;
        }
    }
    access->pattern = PATTERN_ANY;
    if (access->mask != ALL_LANES) {
        uint32_t valid = access->offsets[first_lane(access->mask)];
        FOR_ALL_LANES (lane) {
            access->offsets[lane] = access->mask & lane_bits[lane] ? access->offsets[lane] : valid;
        }
    } else if (size == sizeof(uint32_t)) {
        access->pattern = pattern_of(access->offsets);
    }
}

/* `space` and `size` repeat the request's, as constants. */
INLINE void memory_access_inline(const Request *shown, Space space, uint32_t size,
                                 Transfer *transfer)
{
    /* No other function sees this copy, so the compiler knows that it stays as it is. */
    const Request request = {.warp = shown->warp,
                             .instruction = shown->instruction,
                             .kind = shown->kind,
                             .space = space,
                             .mask = shown->mask,
                             .size = size,
                             .addresses = shown->addresses,
                             .wide = shown->wide,
                             .displacement = shown->displacement};
    Warp *warp = request.warp;
    NOTIFY(warp->launch, request, shown);
    for (uint32_t pending = request.mask; pending;) {
        uint32_t lane = (uint32_t)first_lane(pending);
        Access access;
        Window window;
        access.request = shown;
        bool is_open = open_window(&request, lane, &access, &window);
        access.mask = is_open ? locate_lanes(&request, window, access.offsets) & pending : 0;
        if (!is_open || !(access.mask >> lane & 1)) {
            fail_access(shown, lane);
            return;
        }
        finish_offsets(&access, request.size);
        NOTIFY(warp->launch, access, &access);
        transfer(&access);
        if (request.kind == ACCESS_WRITE && access.region->kind != REGION_STACK) {
            warp->block->changes++;
        }
        pending &= ~access.mask;
    }
}
