/* The state of mbarriers. */
#include "exec/observer.h"
#include "exec/stop.h"

enum { MAX_PENDING = (1 << 20) - 1 };

Mbarrier *mbarrier_find(const Block *block, uint64_t address)
{
    for (size_t i = 0; i < block->mbarriers.count; i++) {
        if (block->mbarriers.items[i].address == address) {
            return &block->mbarriers.items[i];
        }
    }
    return NULL;
}

uint64_t shared_operand(const Frame *frame, const Instruction *instruction, int position,
                        int64_t displacement, uint32_t lane)
{
    uint64_t address =
        operand_lane(frame, &instruction->operands[position], lane) + (uint64_t)displacement;
    return instruction->space == SPACE_GENERIC ? address - window_start(SPACE_SHARED)
                                               : (uint32_t)address;
}

static void fail_use(const MbarrierUse *use, FindingKind kind, const char *message,
                     const char *cure)
{
    warp_stop(use->warp, use->instruction, (Failure){FAULT_ADDRESS, kind}, cure, "%s", message);
}

bool mbarrier_open(MbarrierUse *use, uint64_t address)
{
    use->owner = find_owner(use->warp, &address);
    use->mbarrier = use->owner ? mbarrier_find(use->owner, address) : NULL;
    if (use->mbarrier && use->mbarrier->is_valid) {
        return true;
    }
    if (!use->owner) {
        fail_use(
            use, FINDING_INVALID_POINTER,
            "this uses an mbarrier that is not in the shared memory of its cluster",
            "declare the mbarrier __shared__, and keep a block's rank below the cluster's size");
    } else if (use->mbarrier) {
        fail_use(use, FINDING_UNINITIALIZED, "this uses an mbarrier that has been invalidated",
                 "invalidate an mbarrier only after a barrier that follows its last use");
    } else if (use->owner == use->warp->block) {
        fail_use(use, FINDING_UNINITIALIZED, "this uses an mbarrier that nothing has initialised",
                 "have one thread initialise it, and put __syncthreads() before its first use");
    } else {
        fail_use(use, FINDING_UNINITIALIZED,
                 "this uses an mbarrier of another block, which has not initialised it yet",
                 "synchronise the whole cluster after the mbarriers are initialised");
    }
    return false;
}

static bool is_over(const Mbarrier *mbarrier)
{
    return !mbarrier->pending && !mbarrier->pending_bytes;
}

void mbarrier_end_phase_if_over(MbarrierUse use)
{
    if (is_over(use.mbarrier)) {
        use.action = MBARRIER_END_PHASE;
        NOTIFY(use.warp->launch, mbarrier, &use);
        use.mbarrier->phase++;
        /* When all have dropped out, no further phase can end. */
        use.mbarrier->pending = use.mbarrier->expected ? use.mbarrier->expected : 1;
        block_wake(use.owner);
    }
}

void mbarrier_update(MbarrierUse use, int64_t arrivals, int64_t bytes)
{
    Mbarrier *mbarrier = use.mbarrier;
    mbarrier_end_phase_if_over(use);
    NOTIFY(use.warp->launch, mbarrier, &use);
    use.warp->block->changes++;
    mbarrier->pending -= arrivals;
    mbarrier->pending_bytes += bytes;
    if (mbarrier->pending < 0) {
        fail_use(
            &use, FINDING_BARRIER, "this arrival is one more than the mbarrier's phase expects",
            "initialise the mbarrier with the number of arrivals in a phase, and arrive for the "
            "next phase only after waiting for this one");
    } else if (mbarrier->pending_bytes > MAX_PENDING || mbarrier->pending_bytes < -MAX_PENDING) {
        fail_use(&use, FINDING_BARRIER, "this makes an mbarrier count 2^20 bytes or more",
                 "announce the bytes of one stage in each phase");
    } else if (!HAS(use.instruction, bulk)) {
        mbarrier_end_phase_if_over(use);
    } else if (is_over(mbarrier)) {
        block_wake(use.owner);
    }
}
