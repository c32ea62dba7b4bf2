/* One lane's bulk copy, on its way from the instruction's operands to pieces that can be moved. */
#pragma once

#include "exec/stop.h"
#include "isa/shapes.h"
#include "isa/tensor_map.h"

typedef struct Job {
    BulkCopy copy;
    Pieces pieces;
    Space to_space, from_space;
    bool has_map;
    TensorMap map;
    uint32_t bytes;
    int next_operand; /* the one after those that say what to copy */
} Job;

/* Fills in the pieces and their two regions. False if the launch has failed. */
bool list_pieces(Job *job);

#define REFUSE(job, ...) warp_stop((job)->copy.warp, (job)->copy.instruction, __VA_ARGS__)

static inline u64 operand_value(const Job *job, int position)
{
    const BulkCopy *copy = &job->copy;
    return operand_lane(copy->warp->frame, &copy->instruction->operands[position], copy->lane);
}

static inline u64 operand_address(const Job *job, int position, s64 displacement, Space space)
{
    u64 address = operand_value(job, position) + (u64)displacement;
    return space == SPACE_SHARED ? (u32)address : address;
}
