#include "isa/builtins.h"

#include "exec/stop.h"
#include "isa/table.h"

#include <stdlib.h>

/* Position 0 is the result, if the function has one. */
static uint64_t slot_address(const Caller *caller, size_t position)
{
    uint64_t offset = caller->warp->frame->stack_start + caller->call->call->offsets[position];
    return window_start(SPACE_LOCAL) + offset;
}

static uint64_t argument(const Caller *caller, size_t position, uint32_t bytes)
{
    return caller_read(caller, slot_address(caller, position), bytes);
}

static void write_to(const Caller *caller, uint64_t address, uint32_t bytes, uint64_t value)
{
    memory_produce(caller->warp, caller->call, caller->lane, address, bytes, value);
}

static void give_result(const Caller *caller, uint32_t bytes, uint64_t value)
{
    write_to(caller, slot_address(caller, 0), bytes, value);
}

static SourceId caller_source(const Caller *caller)
{
    return frame_source(caller->warp->frame, caller->call);
}

static void print(const Caller *caller)
{
    char *format = caller_read_text(caller, argument(caller, 1, 8));
    char *text = NULL;
    size_t length = 0;
    FILE *output = open_memstream(&text, &length);
    int used = device_printf(caller, output, format, argument(caller, 2, 8));
    fclose(output);
    if (!caller->warp->launch->fault) {
        caller->warp->launch->services->print(text, length);
    }
    caller->warp->block->changes++;
    give_result(caller, 4, (uint64_t)used);
    free(text);
    free(format);
}

static void fail_assertion(const Caller *caller)
{
    const Warp *warp = caller->warp;
    char *condition = caller_read_text(caller, argument(caller, 0, 8));
    char *file = caller_read_text(caller, argument(caller, 1, 8));
    char *function = caller_read_text(caller, argument(caller, 3, 8));
    Extent block = extent_position(warp->launch->grid, warp->block->index);
    Extent thread =
        extent_position(warp->launch->block, (uint64_t)warp->index * LANES + caller->lane);
    fprintf(stderr, "%s:%u: %s: block: [%u,%u,%u], thread: [%u,%u,%u] Assertion `%s` failed.\n",
            file, (unsigned)argument(caller, 2, 4), function, block.x, block.y, block.z, thread.x,
            thread.y, thread.z, condition);
    free(condition);
    free(file);
    free(function);
    if (caller->warp->mask >> caller->lane == 1) {
        warp_fail(caller->warp, FAULT_ASSERT);
    }
}

/* Zero if the heap has no room. */
static uint64_t take_from_heap(const Caller *caller, uint64_t bytes)
{
    const Launch *launch = caller->warp->launch;
    Region *region = NULL;
    uint64_t used = smaller(heap_bytes_of_kernels(launch->device), launch->heap_limit);
    if (bytes && bytes <= launch->heap_limit - used) {
        region = heap_allocate(REGION_DEVICE_HEAP, bytes, launch->device);
    }
    if (region) {
        region->history->allocated_in_kernel = caller_source(caller);
    }
    return region ? region->address : 0;
}

static void return_to_heap(const Caller *caller, uint64_t address)
{
    Region *region = heap_find(address);
    if (region && region->kind == REGION_DEVICE_HEAP && region->address == address) {
        region->history->freed_in_kernel = caller_source(caller);
        heap_free(region);
    } else if (address) {
        bool was_freed = heap_find_freed(address);
        Failure failure = {FAULT_ADDRESS,
                           was_freed ? FINDING_USE_AFTER_FREE : FINDING_INVALID_POINTER};
        warp_stop(caller->warp, caller->call, failure,
                  "in a kernel, free each pointer from a kernel's malloc once",
                  "this frees memory that %s",
                  was_freed ? "is already free" : "no kernel's malloc returned");
    }
}

static void allocate_on_heap(const Caller *caller)
{
    give_result(caller, 8, take_from_heap(caller, argument(caller, 1, 8)));
}

static void free_on_heap(const Caller *caller)
{
    return_to_heap(caller, argument(caller, 0, 8));
}

static void give_status(const Caller *caller, int error)
{
    if (error) {
        caller->warp->last_errors[caller->lane] = (uint8_t)error;
    }
    give_result(caller, 4, (uint64_t)error);
}

/* In a kernel, cudaMalloc and cudaFree use the same heap as malloc and free. */
static void allocate_with_status(const Caller *caller)
{
    const int out_of_memory = 2; /* cudaErrorMemoryAllocation */
    uint64_t bytes = argument(caller, 2, 8);
    uint64_t address = take_from_heap(caller, bytes);
    write_to(caller, argument(caller, 1, 8), 8, address);
    give_status(caller, address || !bytes ? 0 : out_of_memory);
}

static void free_with_status(const Caller *caller)
{
    return_to_heap(caller, argument(caller, 1, 8));
    give_status(caller, 0);
}

static void get_device(const Caller *caller)
{
    write_to(caller, argument(caller, 1, 8), 4, (uint64_t)caller->warp->launch->device);
    give_status(caller, 0);
}

static Extent extent_argument(const Caller *caller, size_t position)
{
    uint64_t address = slot_address(caller, position);
    return (Extent){(uint32_t)caller_read(caller, address, 4),
                    (uint32_t)caller_read(caller, address + 4, 4),
                    (uint32_t)caller_read(caller, address + 8, 4)};
}

static void describe_child(const Caller *caller)
{
    const Launch *launch = caller->warp->launch;
    give_result(caller, 8,
                launch->services->describe_child(
                    launch, argument(caller, 1, 8), extent_argument(caller, 2),
                    extent_argument(caller, 3), (uint32_t)argument(caller, 4, 4)));
}

static void queue_child(const Caller *caller)
{
    const Services *services = caller->warp->launch->services;
    give_status(caller, services->queue_child(argument(caller, 1, 8), argument(caller, 2, 8)));
}

static void peek_at_error(const Caller *caller)
{
    give_result(caller, 4, caller->warp->last_errors[caller->lane]);
}

static void take_error(const Caller *caller)
{
    peek_at_error(caller);
    caller->warp->last_errors[caller->lane] = 0;
}

static void succeed(const Caller *caller)
{
    give_result(caller, 4, 0);
}

/* Child grids run one after another, so all streams and events in device code are alike. */
static void create_handle(const Caller *caller)
{
    write_to(caller, argument(caller, 1, 8), 8, 0x100);
    succeed(caller);
}

static const struct Builtin {
    const char *name;
    size_t parameter_count; /* with the result */
    void (*run)(const Caller *caller);
} builtins[] = {
    {"vprintf", 3, print},
    {"__assertfail", 5, fail_assertion},
    {"malloc", 2, allocate_on_heap},
    {"free", 1, free_on_heap},
    {"__cudaCDP2Malloc", 3, allocate_with_status},
    {"__cudaCDP2Free", 2, free_with_status},
    {"__cudaCDP2GetDevice", 2, get_device},
    {"__cudaCDP2GetParameterBufferV2", 5, describe_child},
    {"__cudaCDP2LaunchDeviceV2", 3, queue_child},
    {"__cudaCDP2GetLastError", 1, take_error},
    {"__cudaCDP2PeekAtLastError", 1, peek_at_error},
    {"__cudaCDP2StreamCreateWithFlags", 3, create_handle},
    {"__cudaCDP2StreamDestroy", 2, succeed},
    {"__cudaCDP2StreamWaitEvent", 4, succeed},
    {"__cudaCDP2EventCreateWithFlags", 3, create_handle},
    {"__cudaCDP2EventRecord", 3, succeed},
    {"__cudaCDP2EventDestroy", 2, succeed},
};

void run_builtin(Warp *warp, const Instruction *call)
{
    FOR_LANES_IN (lane, warp->mask) {
        if (!warp->launch->fault) {
            builtins[call->call->builtin].run(&(Caller){warp, call, lane});
        }
    }
}

int builtin_named(const char *name, size_t parameter_count)
{
    for (size_t i = 0; i < COUNT_OF(builtins); i++) {
        if (strcmp(builtins[i].name, name) == 0 && builtins[i].parameter_count == parameter_count) {
            return (int)i;
        }
    }
    return -1;
}
