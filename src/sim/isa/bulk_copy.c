/* Hopper's copy engine: moves the pieces of a copy, and tells its mbarrier. */
#include "isa/bulk_copy.h"

#include "exec/observer.h"
#include "isa/atomic.h"
#include "isa/bulk_job.h"

#include <stdlib.h>

static Type reduced_type(const Job *job)
{
    Type type = job->has_map ? job->map.type : job->copy.instruction->types[0];
    return type == TYPE_TF32 ? TYPE_F32 : type;
}

/* The PTX manual's table, for a type that the instruction does not name. */
static bool can_reduce(Modifier mode, Type type)
{
    if (mode == MOD_inc || mode == MOD_dec) {
        return type == TYPE_U32;
    }
    if (type_info[type].is_float) {
        return mode == MOD_add || ((mode == MOD_min || mode == MOD_max) && type_bits(type) == 16);
    }
    return type_bits(type) >= 32 && !(mode == MOD_add && type == TYPE_S64);
}

static void move_pieces(const Job *job)
{
    const BulkCopy *copy = &job->copy;
    bool is_tensor_load = job->has_map && job->to_space == SPACE_SHARED;
    NOTIFY(copy->warp->launch, bulk_copy, copy);
    for (const Piece *p = copy->pieces; p < copy->pieces + copy->piece_count; p++) {
        uint8_t *to = copy->to->host + p->to;
        if (copy->kind == ACCESS_ATOMIC) {
            atomic_reduce(copy->instruction->mode, reduced_type(job), job->map.flushes, to,
                          copy->from->host + p->from, PIECE_BYTES);
        } else if (p->source_bytes == PIECE_BYTES) {
            memmove(to, copy->from->host + p->from, PIECE_BYTES);
        } else if (p->source_bytes) {
            memmove(to, copy->from->host + p->from, p->source_bytes);
        }
        if (is_tensor_load && (p->source_bytes < PIECE_BYTES || job->map.type == TYPE_TF32)) {
            finish_loaded_piece(&job->map, *p, to);
        }
    }
    copy->warp->block->changes++;
}

/* Loads into the block at `rank`, at the places that the instruction names in one block. */
static void deliver(Job *job, uint32_t rank)
{
    BulkCopy *copy = &job->copy;
    const Instruction *in = copy->instruction;
    const Cluster *cluster = copy->warp->block->cluster;
    u64 address = operand_address(job, job->next_operand,
                                  in->later_displacements[job->has_map ? 0 : 1], SPACE_SHARED);
    MbarrierUse use = {MBARRIER_COUNT_BULK_COPY, copy->warp, in, lane_bits[copy->lane]};
    if (!mbarrier_open(&use, low_bits(address, RANK_SHIFT) | (u64)(rank + 1) << RANK_SHIFT)) {
        return;
    }
    mbarrier_end_phase_if_over(use); /* or this copy would count as part of it */
    if (copy->to) {
        copy->to = &cluster->blocks[rank]->shared[copy->to - copy->to->owner->shared];
        copy->mbarrier = use.mbarrier;
        move_pieces(job);
    }
    mbarrier_update(use, 0, -(s64)job->bytes);
}

static void finish_load(Job *job)
{
    u64 address = operand_address(job, job->next_operand, 0, SPACE_SHARED);
    const Block *owner = find_owner(job->copy.warp, &address);
    if (!owner || (job->copy.to && job->copy.to->owner != owner)) {
        REFUSE(job, BAD_POINTER, "map both addresses to the same rank",
               "this copy's mbarrier is not in the block that it writes to");
        return;
    }
    deliver(job, owner->rank);
}

static void finish_multicast(Job *job)
{
    u32 ranks = (uint16_t)operand_value(job, job->next_operand + 1);
    u32 size = job->copy.warp->block->cluster->size;
    if (ranks >> size) {
        REFUSE(job, BAD_POINTER, "set a bit only for each block of the cluster",
               "this copy goes to the blocks of the mask 0x%x, and its cluster has %u", ranks,
               size);
        return;
    }
    FOR_LANES_IN (rank, ranks) {
        deliver(job, rank);
    }
}

static void finish_store(Job *job)
{
    const Instruction *in = job->copy.instruction;
    if (job->has_map && job->copy.kind == ACCESS_ATOMIC &&
        !can_reduce(in->mode, reduced_type(job))) {
        run_unsupported(job->copy.warp, in);
    } else if (job->copy.piece_count) {
        move_pieces(job);
    }
}

static void run_copies(Warp *warp, const Instruction *in, Space to, Space from,
                       void (*finish)(Job *job))
{
    Pieces pieces = {0};
    FOR_LANES_IN (lane, warp->mask) {
        Job job = {.copy = {warp, in, lane, in->mode ? ACCESS_ATOMIC : ACCESS_WRITE},
                   .pieces = {pieces.items, 0, pieces.capacity},
                   .to_space = to,
                   .from_space = from,
                   .has_map = HAS(in, tensor)};
        if (!warp->launch->fault && list_pieces(&job)) {
            finish(&job);
        }
        pieces = job.pieces;
    }
    free(pieces.items);
}

void bulk_load(Warp *warp, const Instruction *in)
{
    run_copies(warp, in, SPACE_SHARED, SPACE_GLOBAL, finish_load);
}

void bulk_multicast(Warp *warp, const Instruction *in)
{
    run_copies(warp, in, SPACE_SHARED, SPACE_GLOBAL, finish_multicast);
}

void bulk_between_blocks(Warp *warp, const Instruction *in)
{
    run_copies(warp, in, SPACE_SHARED, SPACE_SHARED, finish_load);
}

void bulk_store(Warp *warp, const Instruction *in)
{
    run_copies(warp, in, SPACE_GLOBAL, SPACE_SHARED, finish_store);
}
