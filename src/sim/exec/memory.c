#include "exec/memory_inline.h"

Region *find_global(const Launch *launch, AccessKind kind, uint64_t address)
{
    Region *region = heap_find(address);
    if (!region || region_is_on_host(region)) {
        return region;
    }
    bool is_reachable = launch->reachable_devices >> region->device & 1;
    bool is_read_only = region->kind == REGION_CONSTANT;
    return is_reachable && (!is_read_only || kind == ACCESS_READ) ? region : NULL;
}

bool find_local(const Warp *warp, uint64_t *address, uint64_t *start, uint64_t *end)
{
    const Program *program = warp->launch->program;
    uint64_t number = *address >> LOCAL_NUMBER_SHIFT;
    *address = low_bits(*address, LOCAL_NUMBER_SHIFT);
    if (number == 0 || number > program->locals.count) {
        *end = warp->frame->stack_end;
        return number == 0 && *address < *end;
    }
    const LocalVariable *variable = &program->locals.items[number - 1];
    for (const Frame *frame = warp->frame; frame; frame = frame->caller) {
        *start = frame->stack_start + variable->offset;
        *end = *start + variable->size;
        if (frame->routine == variable->routine && *address >= *start && *address < *end) {
            return true;
        }
    }
    return false;
}

Block *find_owner(const Warp *warp, uint64_t *address)
{
    Block *own = warp->block;
    uint64_t number = *address >> RANK_SHIFT;
    if (number == 0 || *address / SHARED_SPACING < own->shared_count) {
        return own;
    }
    if (number > own->cluster->size) {
        return NULL;
    }
    *address = low_bits(*address, RANK_SHIFT);
    return own->cluster->blocks[number - 1];
}

Region *find_remote(const Warp *warp, const Instruction *instruction, uint64_t *address)
{
    bool may_leave_block = instruction->space == SPACE_GENERIC || HAS(instruction, remote);
    Block *owner = may_leave_block ? find_owner(warp, address) : NULL;
    uint64_t index = *address / SHARED_SPACING;
    return owner && index < owner->shared_count ? &owner->shared[index] : NULL;
}

void fail_access(const Request *request, uint32_t lane)
{
    bool is_aligned = request_address(request, lane) % request->size == 0;
    if (warp_fail(request->warp, is_aligned ? FAULT_ADDRESS : FAULT_ALIGNMENT)) {
        NOTIFY(request->warp->launch, bad_access, request, lane);
    }
}

void memory_access(const Request *request, Transfer *transfer)
{
    memory_access_inline(request, request->space, request->size, transfer);
}

void access_written_bytes(const Access *access, uint32_t lane, uint8_t bytes[MAX_ACCESS_BYTES])
{
    const Request *request = access->request;
    if (request->buffer) {
        memcpy(bytes, request->buffer[lane], request->size);
        return;
    }
    const Instruction *store = request->instruction;
    size_t element = type_bytes(store->types[0]);
    for (size_t i = 0; i < store->vector; i++) {
        uint64_t value = operand_lane(request->warp->frame, &store->operands[1 + i], lane);
        memcpy(bytes + i * element, &value, element);
    }
}

INLINE void transfer_bytes(const Access *access, size_t size)
{
    AccessKind kind = access->request->kind;
    uint8_t (*buffer)[MAX_ACCESS_BYTES] = access->request->buffer;
    uint8_t *host = access->host;
    if (kind == ACCESS_READ && access->mask == ALL_LANES) {
        FOR_ALL_LANES (lane) {
            memcpy(buffer[lane], host + access->offsets[lane], size);
        }
        return;
    }
    FOR_LANES_IN (lane, access->mask) {
        uint8_t *memory = host + access->offsets[lane];
        if (kind == ACCESS_READ) {
            memcpy(buffer[lane], memory, size);
        } else {
            memcpy(memory, buffer[lane], size);
        }
    }
}

/* The commonest sizes get a loop with no call in it. */
void transfer_buffer(const Access *access)
{
    if (access->request->size == MAX_ACCESS_BYTES) {
        transfer_bytes(access, MAX_ACCESS_BYTES);
    } else if (access->request->size == sizeof(uint32_t)) {
        transfer_bytes(access, sizeof(uint32_t));
    } else {
        transfer_bytes(access, access->request->size);
    }
}

static uint64_t access_one_lane(Request request, uint32_t lane, uint64_t address, uint64_t value)
{
    uint64_t addresses[LANES] = {0};
    uint8_t buffer[LANES][MAX_ACCESS_BYTES];
    addresses[lane] = address;
    memcpy(buffer[lane], &value, sizeof value);
    request.mask = lane_bits[lane];
    request.addresses = addresses;
    request.wide = true;
    request.buffer = buffer;
    request.is_consumed = true;
    memory_access(&request, transfer_buffer);
    memcpy(&value, buffer[lane], sizeof value);
    return value;
}

uint64_t memory_consume(Warp *warp, const Instruction *instruction, uint32_t lane, uint64_t address,
                        uint32_t size)
{
    Request request = {.warp = warp, .instruction = instruction, .kind = ACCESS_READ, .size = size};
    return access_one_lane(request, lane, address, 0);
}

void memory_produce(Warp *warp, const Instruction *instruction, uint32_t lane, uint64_t address,
                    uint32_t size, uint64_t value)
{
    Request request = {
        .warp = warp, .instruction = instruction, .kind = ACCESS_WRITE, .size = size};
    access_one_lane(request, lane, address, value);
}
