/* The regions of the global space, sorted by address. */
#include "exec/region.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GAP = 1 << 24, HOST_GAP = 1 << 16, FREED_KEPT = 4096 };

void (*region_release_hook)(Region *region);

/* The live regions lie inside `slots`, so that either end can give way when one is freed. */
static LIST(Region *) slots;
static struct {
    Region **items;
    size_t count;
} live;

static Region *freed[FREED_KEPT];
static size_t freed_count;
static uint64_t next_address = DEVICE_HEAP_START + GAP;
static uint64_t bytes_used;
static uint64_t bytes_of_kernels[MAX_DEVICES];

/* How many live regions start at or below the address. */
static size_t regions_up_to(uint64_t address)
{
    size_t low = 0;
    size_t high = live.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (live.items[middle]->address <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static void make_room_at_end(void)
{
    size_t start = live.items ? (size_t)(live.items - slots.items) : 0;
    if (start + live.count == slots.capacity) {
        slots.items = list_reserve(slots.items, &slots.capacity, 2 * live.count, sizeof(Region *));
        live.items = memmove(slots.items, slots.items + start, live.count * sizeof(Region *));
    }
}

static void remove_at(size_t position)
{
    Region **items = live.items;
    live.count--;
    if (position < live.count / 2) {
        live.items = memmove(items + 1, items, position * sizeof(Region *));
    } else {
        memmove(items + position, items + position + 1, (live.count - position) * sizeof(Region *));
    }
}

static Region *insert(Region description)
{
    Region *region = allocate(sizeof *region);
    *region = description;
    region->history = allocate(sizeof *region->history);
    size_t position = regions_up_to(region->address);
    make_room_at_end();
    live.count++;
    for (size_t i = live.count - 1; i > position; i--) {
        live.items[i] = live.items[i - 1];
    }
    live.items[position] = region;
    return region;
}

static uint64_t take_addresses(uint64_t size)
{
    uint64_t span = align_up(size, GAP) + 2 * (uint64_t)GAP;
    for (;;) {
        /* Only after a million allocations do addresses come round again. */
        if (next_address + span > DEVICE_HEAP_END) {
            next_address = DEVICE_HEAP_START + GAP;
        }
        uint64_t address = next_address;
        next_address += span;
        size_t below = regions_up_to(next_address);
        const Region *last = below ? live.items[below - 1] : NULL;
        if (!last || last->address + last->size <= address) {
            return address;
        }
    }
}

/* Memory that the host shares is mapped twice. The program's view has an empty margin, like a
 * device region, and can be locked while the simulator goes on using its own. */
static bool map_host_pages(Region *region)
{
    int flags = MAP_ANONYMOUS | MAP_NORESERVE;
    size_t size = region->size;
    void *own = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | flags, -1, 0);
    uint8_t *span = mmap(NULL, size + 2 * (size_t)HOST_GAP, PROT_NONE, MAP_PRIVATE | flags, -1, 0);
    if (own == MAP_FAILED || span == MAP_FAILED) {
        return false;
    }
    region->host = own;
    region->address = (uint64_t)(span + HOST_GAP);
    return mremap(own, 0, size, MREMAP_MAYMOVE | MREMAP_FIXED, span + HOST_GAP) != MAP_FAILED;
}

static bool map_device_pages(Region *region)
{
    region->host = pages_try_reserve(region->size);
    region->address = take_addresses(region->size);
    return region->host;
}

Region *heap_allocate(RegionKind kind, uint64_t size, int device)
{
    Region region = {.kind = kind, .size = size, .device = device};
    if (size > heap_bytes_limit() - bytes_used ||
        !(region_is_on_host(&region) ? map_host_pages(&region) : map_device_pages(&region))) {
        return NULL;
    }
    bytes_used += size;
    bytes_of_kernels[device] += kind == REGION_DEVICE_HEAP ? size : 0;
    return insert(region);
}

Region *heap_register(void *host, uint64_t size, int device)
{
    return insert((Region){.kind = REGION_REGISTERED,
                           .address = (uint64_t)host,
                           .size = size,
                           .host = host,
                           .device = device});
}

static void forget(Region *region)
{
    if (region->kind == REGION_MANAGED || region->kind == REGION_PINNED) {
        munmap((void *)(region->address - HOST_GAP), region->size + 2 * (uint64_t)HOST_GAP);
    }
    free(region->history);
    free(region);
}

void heap_free(Region *region)
{
    if (region_release_hook) {
        region_release_hook(region);
    }
    remove_at(regions_up_to(region->address - 1));
    if (region->kind == REGION_REGISTERED) {
        forget(region);
        return;
    }
    bytes_used -= region->size;
    bytes_of_kernels[region->device] -= region->kind == REGION_DEVICE_HEAP ? region->size : 0;
    if (region_is_on_host(region)) {
        /* The addresses stay taken and the pages go, so that a later use faults. */
        madvise(region->host, region->size, MADV_REMOVE);
        munmap(region->host, region->size);
        mprotect((void *)region->address, region->size, PROT_NONE);
    } else {
        pages_release(region->host, region->size);
    }
    Region **slot = &freed[freed_count++ % FREED_KEPT];
    if (*slot) {
        forget(*slot);
    }
    *slot = region;
}

Region *heap_find(uint64_t address)
{
    size_t count = regions_up_to(address);
    return count && region_holds(live.items[count - 1], address) ? live.items[count - 1] : NULL;
}

const Region *heap_find_freed(uint64_t address)
{
    for (size_t i = 0; i < smaller(freed_count, FREED_KEPT); i++) {
        if (region_holds(freed[i], address)) {
            return freed[i];
        }
    }
    return NULL;
}

const Region *heap_find_near(uint64_t address)
{
    /* A wrapped 32-bit index reaches this far from a device allocation. */
    const uint64_t device_reach = (uint64_t)1 << 36;
    size_t count = regions_up_to(address);
    const Region *nearest = NULL;
    uint64_t least = UINT64_MAX;
    for (size_t i = count ? count - 1 : 0; i <= count && i < live.count; i++) {
        const Region *region = live.items[i];
        uint64_t end = region->address + region->size;
        uint64_t distance =
            address < region->address ? region->address - address : address - smaller(address, end);
        if (distance < least && distance < (region_is_on_host(region) ? HOST_GAP : device_reach)) {
            least = distance;
            nearest = region;
        }
    }
    return nearest;
}

size_t heap_count(void)
{
    return live.count;
}

Region *heap_at(size_t index)
{
    return live.items[index];
}

uint64_t heap_bytes_used(void)
{
    return bytes_used;
}

uint64_t heap_bytes_of_kernels(int device)
{
    return bytes_of_kernels[device];
}

uint64_t heap_bytes_limit(void)
{
    /* The other half is for the program's host copies and the checks. */
    static uint64_t limit;
    if (!limit) {
        limit = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE) / 2;
    }
    return limit;
}
