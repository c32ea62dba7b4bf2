/* Gives each register its place in the frame. PTX names a new register for nearly every result, so
 * those that live within one basic block share places: a warp then fits in the host's cache. */
#include "decode/decoder.h"
#include "exec/machine.h"

#include <stdlib.h>

typedef struct Life {
    bool is_seen, is_temporary, is_placed;
    size_t first, last;
    uint32_t offset;
} Life;

typedef struct Allocator {
    Routine *routine;
    const VirtualRegister *registers;
    Life *lives;
    LIST(uint32_t) vacant[2]; /* narrow and wide */
} Allocator;

/* An instruction's operands, and then its guard. NULL where that is not a register. */
static Operand *register_at(Instruction *instruction, int position)
{
    if (position == instruction->operand_count) {
        return instruction->guarded ? &instruction->guard : NULL;
    }
    Operand *operand = &instruction->operands[position];
    return operand->bank == BANK_REGISTERS ? operand : NULL;
}

static void note_use(Allocator *allocator, const Operand *operand, size_t index,
                     const uint32_t *basic_blocks)
{
    Life *life = &allocator->lives[operand->offset];
    bool is_result = operand->role == ROLE_RESULT;
    if (!life->is_seen) {
        bool is_fully_written = is_result && !allocator->routine->code[index].guarded;
        *life = (Life){.is_seen = true, .is_temporary = is_fully_written, .first = index};
    }
    bool reads_older_value = !is_result && life->first == index;
    if (reads_older_value || basic_blocks[life->first] != basic_blocks[index] ||
        allocator->registers[operand->offset].is_pinned) {
        life->is_temporary = false;
    }
    life->last = index;
}

static uint32_t place(Allocator *allocator, uint32_t number)
{
    Life *life = &allocator->lives[number];
    bool wide = allocator->registers[number].wide;
    if (life->is_placed) {
        return life->offset;
    }
    life->is_placed = true;
    if (life->is_temporary && allocator->vacant[wide].count) {
        life->offset = allocator->vacant[wide].items[--allocator->vacant[wide].count];
    } else {
        life->offset = (uint32_t)allocator->routine->register_bytes;
        allocator->routine->register_bytes += LANES * (wide ? sizeof(uint64_t) : sizeof(uint32_t));
    }
    return life->offset;
}

static void place_operands(Allocator *allocator, size_t index)
{
    Instruction *instruction = &allocator->routine->code[index];
    uint32_t numbers[MAX_OPERANDS + 1];
    int count = 0;
    for (int position = 0; position <= instruction->operand_count; position++) {
        Operand *operand = register_at(instruction, position);
        if (operand) {
            numbers[count++] = operand->offset;
            operand->offset = place(allocator, operand->offset);
        }
    }
    /* Only now, so that a result never shares its place with another of the operands. */
    for (int i = 0; i < count; i++) {
        Life *life = &allocator->lives[numbers[i]];
        if (life->is_temporary && life->last == index) {
            life->is_temporary = false;
            LIST_PUSH(allocator->vacant[allocator->registers[numbers[i]].wide], life->offset);
        }
    }
}

void assign_registers(Decoder *decoder, const uint32_t *basic_blocks)
{
    Routine *routine = decoder->routine;
    Allocator allocator = {.routine = routine, .registers = decoder->registers.items};
    allocator.lives = allocate(decoder->registers.count * sizeof(Life));
    for (size_t index = 0; index < routine->length; index++) {
        Instruction *instruction = &routine->code[index];
        for (int position = 0; position <= instruction->operand_count; position++) {
            const Operand *operand = register_at(instruction, position);
            if (operand) {
                note_use(&allocator, operand, index, basic_blocks);
            }
        }
    }
    for (size_t index = 0; index < routine->length; index++) {
        place_operands(&allocator, index);
    }
    for (size_t i = 0; i < routine->binding_count; i++) {
        Operand *destination = &routine->bindings[i].destination;
        destination->offset = place(&allocator, destination->offset);
    }
    for (uint32_t number = 0; number < decoder->registers.count; number++) {
        const VirtualRegister *known = &decoder->registers.items[number];
        if (known->may_be_unset) {
            Operand operand = {allocator.lives[number].offset, BANK_REGISTERS, known->wide};
            operand.type = known->wide ? TYPE_U64 : TYPE_U32;
            LIST_PUSH(decoder->program->unset_registers, operand);
        }
    }
    free(allocator.lives);
    free(allocator.vacant[0].items);
    free(allocator.vacant[1].items);
}
