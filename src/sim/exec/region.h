/* The simulated address spaces, and the allocations in them. */
#pragma once

#include "base/alloc.h"
#include "base/source.h"
#include "ptx/types.h"

/* Device allocations get addresses that the host has not mapped, so that a host access faults.
 * They lie far apart and are never used twice, so that a bad address names its allocation. */
#define DEVICE_HEAP_START ((uint64_t)0x20 << 40)
#define DEVICE_HEAP_END ((uint64_t)0x50 << 40)

/* A generic address in another state space is that space's number above its own 32 bits. */
#define WINDOW_PREFIX ((uint64_t)0xfe00 << 48)

static inline uint64_t window_start(Space space)
{
    return space >= SPACE_SHARED ? WINDOW_PREFIX | (uint64_t)space << 40 : 0;
}

static inline Space space_of_generic(uint64_t address)
{
    uint64_t space = (address ^ WINDOW_PREFIX) >> 40;
    return space >= SPACE_SHARED && space <= SPACE_PARAM ? (Space)space : SPACE_GLOBAL;
}

enum { MAX_DEVICES = 8 };

typedef enum RegionKind {
    REGION_DEVICE,      /* cudaMalloc and its kin */
    REGION_DEVICE_HEAP, /* malloc in a kernel */
    REGION_VARIABLE,    /* __device__ */
    REGION_CONSTANT,
    REGION_MANAGED,
    REGION_PINNED,
    REGION_REGISTERED, /* the program's own memory, after cudaHostRegister */
    REGION_SHARED,
    REGION_STACK,
    REGION_PARAMETERS,
} RegionKind;

/* Where each observer that needs to keeps its own state for a region, a block or a warp. */
enum { NOTE_RACE, NOTE_UNDEFINED, NOTE_PRODUCTS, NOTE_COUNT };

typedef struct Region {
    RegionKind kind;
    uint64_t address, size;
    uint8_t *host;    /* its bytes */
    const char *name; /* a variable's symbol, or NULL */
    int device;
    struct Block *owner; /* of shared memory */
    void *notes[NOTE_COUNT];
    struct RegionHistory *history; /* for regions in the global space */
} Region;

typedef struct RegionHistory {
    HostTrace allocated, freed;
    SourceId allocated_in_kernel, freed_in_kernel;
} RegionHistory;

static inline bool region_holds(const Region *region, uint64_t address)
{
    return address - region->address < region->size;
}

static inline bool region_is_on_host(const Region *region)
{
    return region->kind >= REGION_MANAGED && region->kind <= REGION_REGISTERED;
}

/* A new region in the global space, or NULL if this machine cannot hold it. */
Region *heap_allocate(RegionKind kind, uint64_t size, int device);
Region *heap_register(void *host, uint64_t size, int device);

/* The region's description outlives it for a while, for heap_find_freed. */
void heap_free(Region *region);

Region *heap_find(uint64_t address);
const Region *heap_find_freed(uint64_t address);

/* The live region that a stray address most likely strayed from, or NULL. */
const Region *heap_find_near(uint64_t address);

size_t heap_count(void);
Region *heap_at(size_t index);

/* Bytes that the live regions hold, and the most that this machine can give them. */
uint64_t heap_bytes_used(void);
uint64_t heap_bytes_limit(void);
/* What malloc in kernels holds on a device. */
uint64_t heap_bytes_of_kernels(int device);

/* Lets the observers drop their notes when a region goes. */
extern void (*region_release_hook)(Region *region);
