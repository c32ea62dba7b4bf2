/* The cluster's barrier, and addresses in its other blocks. */
#include "exec/observer.h"
#include "exec/stop.h"
#include "isa/shapes.h"

/* The scheduler ends the phase, once no thread of the cluster can go further. */
static void arrive(Warp *warp, const Instruction *in)
{
    if (warp->mask & warp->cluster_waits_due) {
        warp_stop(warp, in, (Failure){FAULT_DEADLOCK, FINDING_BARRIER},
                  "follow each arrival with one wait",
                  "this arrives at the cluster's barrier again without a wait");
        return;
    }
    NOTIFY(warp->launch, cluster_arrival, warp);
    warp->cluster_arrivals |= warp->mask;
    warp->cluster_waits_due |= warp->mask;
}

static void wait_for_cluster(Warp *warp, const Instruction *in)
{
    uint32_t held = warp->mask & (warp->cluster_arrivals | ~warp->cluster_waits_due);
    if (held) {
        warp_park(warp, held, in, warp->frame, PATH_BLOCKED);
        warp->mask &= ~held;
    }
    if (warp->mask) {
        warp->cluster_waits_due &= ~warp->mask;
        NOTIFY(warp->launch, cluster_departure, warp);
    }
}

/* A rank outside the cluster gives an address that faults when it is used. */
static void map_address(Warp *warp, const Instruction *in)
{
    const u64 rank_bits = UINT32_MAX >> RANK_SHIFT << RANK_SHIFT;
    if (warp->block->shared_count > (1u << RANK_SHIFT) / SHARED_SPACING) {
        run_unsupported(warp, in);
        return;
    }
    FOR_LANES_IN (lane, warp->mask) {
        u64 address = operand_lane(warp->frame, &in->operands[1], lane) & ~rank_bits;
        u64 rank = smaller(operand_lane(warp->frame, &in->operands[2], lane), MAX_CLUSTER_BLOCKS);
        address |= rank == warp->block->rank ? 0 : (rank + 1) << RANK_SHIFT;
        operand_set_lane(warp->frame, &in->operands[0], lane, address);
    }
}

static void rank_of_address(Warp *warp, const Instruction *in)
{
    FOR_LANES_IN (lane, warp->mask) {
        u32 number = (u32)operand_lane(warp->frame, &in->operands[1], lane) >> RANK_SHIFT;
        operand_set_lane(warp->frame, &in->operands[0], lane,
                         number ? number - 1 : warp->block->rank);
    }
}

const Row cluster_rows[] = {
    {"barrier", "", "cluster arrive release|relaxed? aligned?", "", arrive},
    {"barrier", "", "cluster wait acquire? aligned?", "", wait_for_cluster},
    {"mapa", "u32|u64", "shared::cluster?", "Ttc", map_address},
    {"getctarank", "u32|u64", "shared::cluster?", "Ut", rank_of_address},
    {NULL},
};
