/* The marks of registers. A frame has none until an undefined value first comes into it. */
#include "checks/undefined.h"

#include <string.h>

/* The bank of marks mirrors the registers. After it come a vector of zeros, to stand for constants,
 * and an origin for each lane of each register. */
enum { ZEROS_BYTES = LANES * sizeof(uint64_t), MAX_MOVED_OPERANDS = 8 };

/* What a register holds until its first write, if it may be read before that. So a warp that never
 * does read it needs no marks. As a float or a double it is a NaN. */
static const uint64_t unset_value = 0x7ffa5c3d7fd3c5a1;

static Operand marks_of(const Frame *frame, Operand operand)
{
    if (operand.bank != BANK_REGISTERS) {
        operand.offset = (uint32_t)frame->routine->register_bytes;
    }
    operand.bank = BANK_MARKS;
    operand.negated = false;
    return operand;
}

static Mark *origins_of(const Frame *frame, const Operand *operand)
{
    return frame->banks[BANK_MARKS] + frame->routine->register_bytes + ZEROS_BYTES +
           operand->offset / sizeof(uint32_t);
}

Taint register_taint(const Frame *frame, const Operand *operand, uint32_t lane)
{
    if (!frame->banks[BANK_MARKS] || operand->bank != BANK_REGISTERS) {
        return (Taint){0, 0};
    }
    Operand marks = marks_of(frame, *operand);
    uint64_t bits = low_bits(operand_lane(frame, &marks, lane), type_bits(operand->type));
    return (Taint){bits, origins_of(frame, operand)[lane]};
}

void register_set_taint(Warp *warp, Frame *frame, const Operand *operand, uint32_t lane,
                        Taint taint)
{
    if (!frame->banks[BANK_MARKS]) {
        if (!taint.bits) {
            return;
        }
        size_t bytes = frame->routine->register_bytes;
        frame->banks[BANK_MARKS] = allocate_aligned(bytes + ZEROS_BYTES + bytes / sizeof(uint32_t));
        warp->watched = true;
    }
    Operand marks = marks_of(frame, *operand);
    operand_set_lane(frame, &marks, lane, extend_as(operand->type, taint.bits));
    origins_of(frame, operand)[lane] = taint.origin;
}

void register_clear_taint(const Frame *frame, const Operand *operand)
{
    if (frame->banks[BANK_MARKS]) {
        Operand marks = marks_of(frame, *operand);
        operand_fill(frame, &marks, 0, ALL_LANES);
    }
}

uint32_t register_tainted_lanes(const Frame *frame, const Operand *operand)
{
    if (operand->bank != BANK_REGISTERS) {
        return 0;
    }
    uint64_t bits[LANES];
    Operand marks = marks_of(frame, *operand);
    operand_read(frame, &marks, bits);
    uint32_t lanes = 0;
    FOR_ALL_LANES (lane) {
        lanes |= bits[lane] ? lane_bits[lane] : 0;
    }
    return lanes;
}

static void check_use(const Warp *warp, const Instruction *instruction, const Operand *operand,
                      uint32_t lanes, const char *use)
{
    lanes &= register_tainted_lanes(warp->frame, operand);
    if (lanes) {
        Mark origin = register_taint(warp->frame, operand, (uint32_t)first_lane(lanes)).origin;
        undefined_used(origin, frame_source(warp->frame, instruction), use);
    }
}

/* A defined zero decides an AND, and a defined one an OR, whatever the other bit is. */
static uint64_t undecided_bits(const Frame *frame, const Instruction *instruction, uint32_t lane)
{
    const Operand *a = &instruction->operands[1];
    const Operand *b = &instruction->operands[2];
    uint64_t flip = instruction->flow == FLOW_OR ? UINT64_MAX : 0;
    uint64_t a_taint = register_taint(frame, a, lane).bits;
    uint64_t b_taint = register_taint(frame, b, lane).bits;
    uint64_t a_open = (operand_lane(frame, a, lane) ^ flip) | a_taint;
    uint64_t b_open = (operand_lane(frame, b, lane) ^ flip) | b_taint;
    return (a_taint | b_taint) & a_open & b_open;
}

/* An instruction that only moves bits moves their marks, if it is given those as its data. */
static void move_marks(Warp *warp, const Instruction *instruction)
{
    Operand operands[MAX_MOVED_OPERANDS];
    Instruction on_marks = *instruction;
    on_marks.operands = operands;
    for (int i = 0; i < instruction->operand_count; i++) {
        Operand operand = instruction->operands[i];
        operands[i] = operand.role == ROLE_CONTROL ? operand : marks_of(warp->frame, operand);
    }
    instruction->run(warp, &on_marks);
}

/* Bytes are packed by whole-byte shifts. Any other is the compiler's form of * or / by 2, 4, ... */
static bool is_scaling(const Frame *frame, const Instruction *instruction, uint32_t lane)
{
    bool is_shift = strncmp(instruction->opcode, "shl.", strlen("shl.")) == 0 ||
                    strncmp(instruction->opcode, "shr.", strlen("shr.")) == 0;
    return is_shift && operand_lane(frame, &instruction->operands[2], lane) % 8 != 0;
}

/* What a lane's results get. For a move only the origin counts, unless a control is undefined. */
static Taint result_taint(const Frame *frame, const Instruction *instruction, uint32_t lane)
{
    Taint result = {0, 0};
    for (int i = instruction->operand_count - 1; i >= instruction->result_count; i--) {
        const Operand *operand = &instruction->operands[i];
        Taint taint = register_taint(frame, operand, lane);
        if (taint.bits && (instruction->flow == FLOW_COMPUTE || operand->role == ROLE_CONTROL)) {
            return (Taint){UINT64_MAX, taint.origin | MARK_COMPUTED};
        }
        result.origin = taint.bits ? taint.origin : result.origin;
    }
    if (instruction->flow == FLOW_AND || instruction->flow == FLOW_OR) {
        result.bits = undecided_bits(frame, instruction, lane);
    } else if (is_scaling(frame, instruction, lane)) {
        result.origin |= MARK_COMPUTED;
    }
    return result;
}

static void follow_values(Warp *warp, const Instruction *instruction)
{
    Frame *frame = warp->frame;
    uint32_t tainted = 0;
    for (int i = instruction->result_count; i < instruction->operand_count; i++) {
        tainted |= register_tainted_lanes(frame, &instruction->operands[i]) & warp->mask;
    }
    Taint taints[LANES];
    FOR_LANES_IN (lane, tainted) {
        taints[lane] = result_taint(frame, instruction, lane);
    }
    bool moves = tainted && instruction->flow == FLOW_MOVE;
    if (moves) {
        move_marks(warp, instruction);
    }
    for (int i = 0; i < instruction->result_count; i++) {
        const Operand *result = &instruction->operands[i];
        Operand marks = marks_of(frame, *result);
        operand_fill(frame, &marks, 0, warp->mask & ~tainted);
        FOR_LANES_IN (lane, tainted) {
            Taint taint = taints[lane];
            taint.bits |= moves ? operand_lane(frame, &marks, lane) : 0;
            register_set_taint(warp, frame, result, lane, taint);
        }
    }
}

void registers_begin(Warp *warp)
{
    const Program *program = warp->launch->program;
    for (size_t i = 0; i < program->unset_registers.count; i++) {
        const Operand *operand = &program->unset_registers.items[i];
        operand_fill(&warp->kernel_frame, operand, unset_value, ALL_LANES);
    }
}

static void mark_unset(Warp *warp, const Instruction *instruction, const Operand *operand)
{
    uint64_t unset = operand->wide ? unset_value : (uint32_t)unset_value;
    FOR_LANES_IN (lane, operand->bank == BANK_REGISTERS ? warp->mask : 0) {
        if (operand_lane(warp->frame, operand, lane) == unset) {
            Taint taint = {UINT64_MAX, origin_of_variable(warp, instruction, lane)};
            operand_set_lane(warp->frame, operand, lane, 0);
            register_set_taint(warp, warp->frame, operand, lane, taint);
        }
    }
}

void registers_follow_instruction(Warp *warp, const Instruction *instruction)
{
    if (instruction->may_read_unset) {
        for (int i = instruction->result_count; i < instruction->operand_count; i++) {
            mark_unset(warp, instruction, &instruction->operands[i]);
        }
    }
    if (!warp->frame->banks[BANK_MARKS]) {
        return;
    }
    if (instruction->guarded) {
        check_use(warp, instruction, &instruction->guard, warp->active, "decides a branch");
    }
    for (int i = instruction->result_count; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        if (instruction->flow == FLOW_BRANCH) {
            check_use(warp, instruction, operand, warp->mask, "decides a branch");
        } else if (operand->role == ROLE_ADDRESS) {
            check_use(warp, instruction, operand, warp->mask, "decides an address");
        }
    }
    if (instruction->flow < FLOW_MEMORY && warp->mask) {
        follow_values(warp, instruction);
    }
}

static Taint collective_taint(const Collective *all, const Path *member, uint32_t lane,
                              const Taint *inputs, uint32_t tainted)
{
    uint32_t partners = (uint32_t)all->masks[lane] & all->lanes;
    if (all->is_shuffle) {
        uint32_t source = all->source_lanes[lane];
        if (partners & lane_bits[source]) {
            return inputs[source];
        }
        /* Unlike a copy of unwritten memory, such a value has no business on the host. */
        return (Taint){UINT64_MAX, origin_of_shuffle(all, member, lane) | MARK_COMPUTED};
    }
    if (partners & tainted) {
        return (Taint){UINT64_MAX, inputs[first_lane(partners & tainted)].origin | MARK_COMPUTED};
    }
    return (Taint){0, 0};
}

void registers_follow_collective(const Collective *all)
{
    bool is_whole = all->lanes == ALL_LANES && all->masks[0] == ALL_LANES;
    if (!all->instruction->result_count || (is_whole && !all->warp->watched)) {
        return;
    }
    const Path *end = all->members + all->member_count;
    Taint inputs[LANES] = {{0}};
    uint32_t tainted = 0;
    for (const Path *member = all->members; member < end; member++) {
        const Operand *input = &member->next->operands[member->next->result_count];
        FOR_LANES_IN (lane, member->lanes) {
            inputs[lane] = register_taint(member->frame, input, lane);
            tainted |= inputs[lane].bits ? lane_bits[lane] : 0;
        }
    }
    for (const Path *member = all->members; member < end; member++) {
        FOR_LANES_IN (lane, member->lanes) {
            Taint taint = collective_taint(all, member, lane, inputs, tainted);
            for (int i = 0; i < member->next->result_count; i++) {
                /* A second result only says whether the lane was in range, or all agreed. */
                register_set_taint(all->warp, member->frame, &member->next->operands[i], lane,
                                   i == 0 ? taint : (Taint){0, 0});
            }
        }
    }
}
