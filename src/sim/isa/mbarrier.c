/* The instructions on mbarriers. An arrival's token holds the arrivals that were pending before it,
 * above the parity of its phase. */
#include "exec/observer.h"
#include "exec/stop.h"
#include "isa/shapes.h"

enum { MAX_ARRIVALS = (1 << 20) - 1 };

static u64 address_of(const Warp *warp, const Instruction *in, uint32_t lane)
{
    return shared_operand(warp->frame, in, in->result_count, in->displacement, lane);
}

/* The operand after the address. */
static u64 argument_of(const Warp *warp, const Instruction *in, uint32_t lane, u64 otherwise)
{
    int position = in->result_count + 1;
    return position < in->operand_count ? operand_lane(warp->frame, &in->operands[position], lane)
                                        : otherwise;
}

/* Calls `act` for each set of lanes that name the same mbarrier. */
static void for_each_mbarrier(Warp *warp, const Instruction *in, void (*act)(MbarrierUse use))
{
    for (u32 left = warp->mask; left;) {
        u64 address = address_of(warp, in, (uint32_t)first_lane(left));
        MbarrierUse use = {MBARRIER_TOUCH, warp, in};
        FOR_LANES_IN (lane, left) {
            use.lanes |= address_of(warp, in, lane) == address ? lane_bits[lane] : 0;
        }
        if (!mbarrier_open(&use, address)) {
            return;
        }
        act(use);
        left &= ~use.lanes;
    }
}

#define ON_MBARRIERS(name, act)                                                                    \
    static void name(Warp *warp, const Instruction *in)                                            \
    {                                                                                              \
        for_each_mbarrier(warp, in, act);                                                          \
    }

static void initialise_one(Warp *warp, const Instruction *in, uint32_t lane)
{
    Block *block = warp->block;
    u64 address = address_of(warp, in, lane);
    s64 count = (s64)argument_of(warp, in, lane, 0);
    if (address / SHARED_SPACING >= block->shared_count) {
        warp_stop(warp, in, BAD_POINTER, "declare the mbarrier __shared__",
                  "this initialises an mbarrier outside its block's shared memory");
        return;
    }
    if (count < 1 || count > MAX_ARRIVALS) {
        warp_stop(warp, in, (Failure){FAULT_ADDRESS, FINDING_BARRIER},
                  "give the number of arrivals that end a phase",
                  "this initialises an mbarrier with a count that is not from 1 to 2^20 - 1");
        return;
    }
    if (!mbarrier_find(block, address)) {
        LIST_PUSH(block->mbarriers, (Mbarrier){.address = (u32)address});
    }
    Mbarrier *mbarrier = mbarrier_find(block, address);
    *mbarrier = (Mbarrier){.address = (u32)address,
                           .is_valid = true,
                           .initialised_at = frame_source(warp->frame, in),
                           .expected = count,
                           .pending = count};
    MbarrierUse use = {MBARRIER_INIT, warp, in, lane_bits[lane], block, mbarrier};
    NOTIFY(warp->launch, mbarrier, &use);
}

/* The store has its place checked like any other. */
static void initialise(Warp *warp, const Instruction *in)
{
    uint8_t zeros[LANES][MAX_ACCESS_BYTES] = {{0}};
    Request request = instruction_request(warp, in, ACCESS_WRITE);
    request.buffer = zeros;
    request.is_consumed = true;
    memory_access(&request, transfer_buffer);
    FOR_LANES_IN (lane, warp->launch->fault ? 0 : warp->mask) {
        initialise_one(warp, in, lane);
    }
}

static void invalidate_mbarrier(MbarrierUse use)
{
    use.mbarrier->is_valid = false;
}

/* One lane's arrival. It returns the lane's token. */
static u64 arrive_once(MbarrierUse use, uint32_t lane)
{
    const Instruction *in = use.instruction;
    Mbarrier *mbarrier = use.mbarrier;
    s64 argument = (s64)argument_of(use.warp, in, lane, 1);
    s64 arrivals = HAS(in, expect_tx) ? 1 : argument;
    /* Without .noinc, cp.async adds the arrival that it will make, and only holds the phase open.
     */
    if (use.action == MBARRIER_ARRIVE_AFTER_COPIES && !HAS(in, noinc)) {
        arrivals = 0;
    }
    u64 token = (u64)mbarrier->pending << 1 | mbarrier->phase % 2;
    mbarrier->expected -= HAS(in, arrive_drop) ? arrivals : 0;
    mbarrier_update(use, arrivals, HAS(in, expect_tx) ? argument : 0);
    return token;
}

/* The lanes arrive one by one, since any may end the phase. The observers hear of all at once. */
static void arrive_at(MbarrierUse use)
{
    const Instruction *in = use.instruction;
    u64 announced_in = UINT64_MAX;
    u32 left = use.lanes;
    use.action = in->result_count ? MBARRIER_ARRIVE : MBARRIER_ARRIVE_AFTER_COPIES;
    mbarrier_end_phase_if_over(use);
    FOR_LANES_IN (lane, left) {
        use.lanes = announced_in == use.mbarrier->phase ? 0 : left;
        announced_in = use.mbarrier->phase;
        u64 token = arrive_once(use, lane);
        if (in->result_count) {
            operand_set_lane(use.warp->frame, &in->operands[0], lane, token);
        }
        left &= ~lane_bits[lane];
    }
}

static void count_bytes(MbarrierUse use)
{
    FOR_LANES_IN (lane, use.lanes) {
        s64 bytes = (s64)argument_of(use.warp, use.instruction, lane, 0);
        mbarrier_update(use, 0, HAS(use.instruction, expect_tx) ? bytes : -bytes);
    }
}

static u32 lanes_that_pass(MbarrierUse use)
{
    u32 lanes = 0;
    FOR_LANES_IN (lane, use.lanes) {
        bool has_ended =
            (argument_of(use.warp, use.instruction, lane, 0) ^ use.mbarrier->phase) & 1;
        lanes |= has_ended ? lane_bits[lane] : 0;
    }
    return lanes;
}

/* A lane's first vain test returns, since it may have other work. At the next one it blocks, until
 * some phase ends or the scheduler lets it time out. */
static void test_phase(MbarrierUse use)
{
    Warp *warp = use.warp;
    const Instruction *in = use.instruction;
    if (!lanes_that_pass(use)) {
        mbarrier_end_phase_if_over(use);
    }
    u32 passed = lanes_that_pass(use);
    u32 failed = use.lanes & ~passed;
    u32 blocked = failed & ~warp->may_fail_wait;
    warp->may_fail_wait = (warp->may_fail_wait | passed) & ~failed;
    operand_fill(warp->frame, &in->operands[0], ALL_LANES, passed);
    operand_fill(warp->frame, &in->operands[0], 0, failed & ~blocked);
    use.action = passed ? MBARRIER_PASS : MBARRIER_TOUCH;
    use.lanes = passed ? passed : failed;
    NOTIFY(warp->launch, mbarrier, &use);
    if (blocked) {
        warp_park(warp, blocked, in, warp->frame, PATH_BLOCKED);
    }
    mbarrier_end_phase_if_over(use);
}

ON_MBARRIERS(invalidate, invalidate_mbarrier)
ON_MBARRIERS(arrive, arrive_at)
ON_MBARRIERS(change_bytes, count_bytes)
ON_MBARRIERS(test, test_phase)
UNARY(pending_count, u32, u64, a >> 1)

#define OWN "shared|shared::cta? "
#define ANY_BLOCKS "shared|shared::cta|shared::cluster? cta|cluster? "
#define WAITS "test_wait|try_wait acquire|relaxed? cta|cluster? " OWN

const Row mbarrier_rows[] = {
    {"mbarrier", "b64", "init " OWN, "ac", initialise},
    {"mbarrier", "b64", "inval " OWN, "a", invalidate},
    {"mbarrier", "b64", ANY_BLOCKS "arrive|arrive_drop expect_tx|noComplete? release|relaxed?",
     "Tac?", arrive},
    {"mbarrier", "b64", ANY_BLOCKS "expect_tx|complete_tx relaxed?", "ac", change_bytes},
    {"mbarrier", "b64", WAITS "parity", "Pacc?", test},
    {"mbarrier", "b64", WAITS, "Patc?", test},
    {"mbarrier", "b64", "pending_count", "Ut", pending_count},
    {"cp", "b64", "async mbarrier arrive noinc? " OWN, "a", arrive},
    {NULL},
};
