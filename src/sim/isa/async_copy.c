/* Asynchronous copies, their groups and their fences. Each copy is done at once, and the race check
 * holds the program to its waits. */
#include "exec/observer.h"
#include "isa/bulk_copy.h"
#include "isa/shapes.h"

/* Reads lanes whose source is shorter than the copy a byte at a time; the rest stays zero. */
static void read_short_source(const Request *whole, uint32_t lane, u64 bytes)
{
    u64 address = request_address(whole, lane);
    for (u64 i = 0; i < bytes; i++) {
        u64 byte = memory_consume(whole->warp, whole->instruction, lane, address + i, 1);
        whole->buffer[lane][i] = (uint8_t)byte;
    }
}

/* cp.async to, from, size, source size. */
static void copy_async(Warp *warp, const Instruction *in)
{
    uint8_t buffer[LANES][MAX_ACCESS_BYTES] = {{0}};
    Request write = instruction_request(warp, in, ACCESS_WRITE);
    write.space = SPACE_SHARED;
    write.size = (u32)operand_lane(warp->frame, &in->operands[2], 0);
    write.buffer = buffer;
    if (write.size != 4 && write.size != 8 && write.size != 16) {
        run_unsupported(warp, in);
        return;
    }
    Request read = write;
    read.kind = ACCESS_READ;
    read.space = SPACE_GLOBAL;
    read.addresses = operand_lanes(warp->frame, &in->operands[1]);
    read.wide = in->operands[1].wide;
    read.displacement = in->later_displacements[0];
    bool has_size = in->operand_count > 3 && in->operands[3].role == ROLE_CONTROL;
    FOR_LANES_IN (lane, has_size ? warp->mask : 0) {
        u64 given = operand_lane(warp->frame, &in->operands[3], lane);
        bool is_ignore_flag = in->operands[3].type == TYPE_PRED;
        if (is_ignore_flag ? given != 0 : given < read.size) {
            read.mask &= ~lane_bits[lane];
            read_short_source(&read, lane, is_ignore_flag ? 0 : given);
        }
    }
    write.is_async = true;
    memory_access(&read, transfer_buffer);
    memory_access(&write, transfer_buffer);
}

static CopyQueue queue_of(const Instruction *in)
{
    return HAS(in, bulk) ? QUEUE_BULK_STORES : QUEUE_COPIES;
}

static void commit_group(Warp *warp, const Instruction *in)
{
    NOTIFY(warp->launch, commit_group, warp, queue_of(in));
}

static void wait_group(Warp *warp, const Instruction *in)
{
    u32 groups_left = (u32)operand_lane(warp->frame, &in->operands[0], 0);
    NOTIFY(warp->launch, wait_group, warp, queue_of(in), groups_left);
}

static void wait_all(Warp *warp, const Instruction *in)
{
    commit_group(warp, in);
    NOTIFY(warp->launch, wait_group, warp, QUEUE_COPIES, 0);
}

static void proxy_fence(Warp *warp, const Instruction *in)
{
    (void)in;
    NOTIFY(warp->launch, proxy_fence, warp);
}

/* A policy only advises L2, which is not simulated. */
static void create_policy(Warp *warp, const Instruction *in)
{
    operand_fill(warp->frame, &in->operands[0], 0, warp->mask);
}

#define EVICTION "L2::evict_first|L2::evict_last|L2::evict_normal|L2::evict_unchanged"
#define COPY "async ca|cg shared|shared::cta global L2::cache_hint? L2::64B|L2::128B|L2::256B?"
#define BULK "async bulk L2::cache_hint? "
#define TENSOR BULK "tensor 1d|2d|3d|4d|5d tile? "
#define COUNTED "mbarrier::complete_tx::bytes "
#define LOAD COUNTED "shared::cluster|shared::cta global "
#define STORE "global shared::cta bulk_group "
#define BETWEEN_BLOCKS COUNTED "shared::cluster shared::cta "
#define REDUCE "reduce add|min|max|inc|dec|and|or|xor noftz? "
#define WHOLE "b32|u32|s32|b64|u64|s64"

const Row async_copy_rows[] = {
    {"cp", "", COPY, "aacc?x?", copy_async, FLOW_MEMORY},
    {"cp", "", COPY, "aacpx?", copy_async, FLOW_MEMORY},
    {"cp", "", COPY, "aacx", copy_async, FLOW_MEMORY},
    {"cp", "", "async bulk? commit_group", "", commit_group},
    {"cp", "", "async bulk? wait_group read?", "c", wait_group},
    {"cp", "", "async wait_all", "", wait_all},
    {"cp", "", BULK LOAD, "aacax?", bulk_load, FLOW_MEMORY},
    {"cp", "", BULK LOAD "multicast::cluster", "aacacx?", bulk_multicast, FLOW_MEMORY},
    {"cp", "", BULK BETWEEN_BLOCKS, "aaca", bulk_between_blocks, FLOW_MEMORY},
    {"cp", WHOLE, BULK BETWEEN_BLOCKS REDUCE, "aaca", bulk_between_blocks, FLOW_MEMORY},
    {"cp", "", BULK STORE, "aacx?", bulk_store, FLOW_MEMORY},
    {"cp", WHOLE "|f16|bf16|f32|f64", BULK STORE REDUCE, "aacx?", bulk_store, FLOW_MEMORY},
    {"cp", "", TENSOR LOAD, "agax?", bulk_load, FLOW_MEMORY},
    {"cp", "", TENSOR LOAD "multicast::cluster", "agacx?", bulk_multicast, FLOW_MEMORY},
    {"cp", "", TENSOR STORE, "gax?", bulk_store, FLOW_MEMORY},
    {"cp", "", TENSOR STORE REDUCE, "gax?", bulk_store, FLOW_MEMORY},
    {"cp", "", BULK "prefetch L2 global", "acx?", do_nothing},
    {"cp", "", TENSOR "prefetch L2 global", "gx?", do_nothing},
    {"createpolicy", "b64", "fractional " EVICTION, "T", create_policy},
    /* What was there is one of the values that a discarded line may have. */
    {"discard", "", "global? L2", "ac", do_nothing},
    {"prefetch", "", "const|param? tensormap", "a", do_nothing},
    {"fence", "", "proxy async shared::cta|shared::cluster?", "", proxy_fence},
    /* The race check asks for none of these. */
    {"fence", "", "proxy async global", "", do_nothing},
    {"fence", "", "proxy tensormap::generic release " SCOPES, "", do_nothing},
    {"fence", "", "proxy tensormap::generic acquire " SCOPES, "ac", do_nothing},
    {"fence", "", "mbarrier_init release cluster", "", do_nothing},
    {NULL},
};
