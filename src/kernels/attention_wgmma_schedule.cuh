/* Which block takes which tiles.
 *
 * A block takes one group in each round. Under a causal mask, a head's groups go from many steps
 * at rank 0 to few at the last, but two from opposite ends always add up to the same. So most heads
 * are dealt out in such pairs, to neighbouring blocks, which then share the passing tiles in L2.
 * The last heads fill the blocks up evenly: their groups are dealt longest first, to and fro.
 *
 * In the backward pass of many short heads, a block takes whole heads instead: first the queries'
 * groups and then the keys', which find their tiles in L2. */
#pragma once

#include "kernels/attention_wgmma_job.cuh"
#include "kernels/host.h"

typedef struct Group {
    Pass pass;
    unsigned head, rank;
} Group;

static inline Schedule schedule_by_groups(Pass pass, int64_t heads, int64_t groups_per_head)
{
    int64_t blocks = ww_min(heads * groups_per_head, ww_current_device().multiprocessors);
    int64_t left_at_least = blocks * 3 / 2; /* groups; fewer could not be spread evenly */
    int64_t pairs_per_block = ww_max(heads * groups_per_head - left_at_least, 0) / (2 * blocks);
    int64_t paired_heads = pairs_per_block * blocks / groups_per_head * 2;
    int64_t last_rounds = ww_ceil_div((heads - paired_heads) * groups_per_head, blocks);
    return {.blocks = (unsigned)blocks,
            .rounds = (unsigned)(2 * pairs_per_block + last_rounds),
            .heads = (unsigned)heads,
            .groups_per_head = (unsigned)groups_per_head,
            .pass = pass,
            .paired_heads = (unsigned)paired_heads,
            .paired_rounds = (unsigned)(2 * pairs_per_block)};
}

static inline Schedule schedule_by_heads(int64_t heads, int64_t query_groups, int64_t key_groups)
{
    int64_t blocks = ww_min(heads, ww_current_device().multiprocessors);
    int64_t groups = query_groups + key_groups;
    return {.blocks = (unsigned)blocks,
            .rounds = (unsigned)(ww_ceil_div(heads, blocks) * groups),
            .heads = (unsigned)heads,
            .groups_per_head = (unsigned)groups,
            .query_groups = (unsigned)query_groups};
}

__device__ inline Group group_of_whole_head(const Schedule &schedule, unsigned round)
{
    unsigned head = round / schedule.groups_per_head * gridDim.x + blockIdx.x;
    unsigned rank = round % schedule.groups_per_head;
    bool is_of_keys = rank >= schedule.query_groups;
    return {is_of_keys ? GRAD_KEY : GRAD_QUERY, head,
            is_of_keys ? rank - schedule.query_groups : rank};
}

/* Two heads make as many pairs as one has groups. If that is odd, their middle groups pair up. */
__device__ inline Group paired_group(const Schedule &schedule, unsigned round)
{
    unsigned groups = schedule.groups_per_head;
    unsigned pair = round / 2 * gridDim.x + blockIdx.x;
    unsigned rank = pair % groups;
    unsigned opposite = groups - 1 - rank;
    return {schedule.pass, pair / groups * 2 + (2 * rank + round % 2 >= groups),
            round % 2 ? max(rank, opposite) : min(rank, opposite)};
}

/* The last blocks may have missed a pair, so the longest groups go to them. */
__device__ inline Group single_group(const Schedule &schedule, unsigned round)
{
    unsigned seat = round % 2 ? blockIdx.x : gridDim.x - 1 - blockIdx.x;
    unsigned index = (round - schedule.paired_rounds) * gridDim.x + seat;
    unsigned heads = schedule.heads - schedule.paired_heads;
    return {schedule.pass, schedule.paired_heads + index % heads, index / heads};
}

/* False if this block has no group in this round. */
__device__ inline bool find_group(const Schedule &schedule, unsigned round, Group *group)
{
    if (schedule.query_groups) {
        *group = group_of_whole_head(schedule, round);
        return group->head < schedule.heads;
    }
    bool is_paired = round < schedule.paired_rounds;
    *group = is_paired ? paired_group(schedule, round) : single_group(schedule, round);
    bool exists =
        is_paired ? group->head < schedule.paired_heads : group->rank < schedule.groups_per_head;
    if (schedule.pass == GRAD_KEY) {
        group->head = schedule.heads - 1 - group->head; /* GRAD_QUERY has left the last in L2 */
    }
    return exists;
}
