/* Finds the reads of registers that some path reaches before any write. That is what becomes of a
 * local variable with no value, once the compiler has put it in a register. */
#include "decode/decoder.h"

#include <stdlib.h>
#include <string.h>

/* A bit for each register that may still be unset. */
typedef uint64_t *Set;

typedef struct Search {
    Decoder *decoder;
    const uint32_t *basic_blocks;
    size_t words;
    Set *at_start; /* of each basic block: NULL until a path has reached it, and once it is done */
} Search;

static bool has(const uint64_t *set, uint32_t number)
{
    return set[number / 64] >> number % 64 & 1;
}

/* A predicate has no room for a value that tells it from a set one. */
static bool is_followed(const Operand *operand)
{
    return operand->bank == BANK_REGISTERS && operand->type != TYPE_PRED;
}

/* The compiler copies a variable's register where paths meet, which is no line that reads it. */
static bool copies_unset(const Decoder *decoder, const Instruction *instruction, Set unset)
{
    if (strncmp(instruction->opcode, "mov.", strlen("mov.")) != 0 || instruction->guarded ||
        instruction->operand_count != 2 || type_bytes(instruction->types[0]) < 4) {
        return false;
    }
    const Operand *to = &instruction->operands[0];
    const Operand *from = &instruction->operands[1];
    return is_followed(to) && is_followed(from) && has(unset, from->offset) &&
           !decoder->registers.items[to->offset].is_pinned &&
           !decoder->registers.items[from->offset].is_pinned;
}

static void follow_instruction(Decoder *decoder, Instruction *instruction, Set unset)
{
    if (copies_unset(decoder, instruction, unset)) {
        uint32_t to = instruction->operands[0].offset;
        decoder->registers.items[instruction->operands[1].offset].may_be_unset = true;
        unset[to / 64] |= (uint64_t)1 << to % 64;
        return;
    }
    for (int i = instruction->result_count; i < instruction->operand_count; i++) {
        const Operand *operand = &instruction->operands[i];
        if (!is_followed(operand) || !has(unset, operand->offset)) {
            continue;
        }
        VirtualRegister *known = &decoder->registers.items[operand->offset];
        if (!known->is_pinned) {
            known->may_be_unset = instruction->may_read_unset = true;
        }
    }
    for (int i = 0; i < instruction->result_count && !instruction->guarded; i++) {
        const Operand *result = &instruction->operands[i];
        if (is_followed(result)) {
            unset[result->offset / 64] &= ~((uint64_t)1 << result->offset % 64);
        }
    }
}

/* A jump back to a loop's head brings nothing new: every path to it has been through that head. */
static void pass_on(Search *search, const Instruction *from, const Instruction *to, Set unset)
{
    if (to->rank <= from->rank) {
        return;
    }
    Set *there = &search->at_start[search->basic_blocks[to - search->decoder->routine->code]];
    if (!*there) {
        *there = allocate(search->words * sizeof **there);
    }
    for (size_t i = 0; i < search->words; i++) {
        (*there)[i] |= unset[i];
    }
}

static void follow_block(Search *search, size_t start, Set unset)
{
    Routine *routine = search->decoder->routine;
    size_t end = start;
    while (end < routine->length && search->basic_blocks[end] == search->basic_blocks[start]) {
        follow_instruction(search->decoder, &routine->code[end++], unset);
    }
    const Instruction *last = &routine->code[end - 1];
    for (size_t i = 0; i < last->target_count; i++) {
        pass_on(search, last, last->targets[i], unset);
    }
    if (end < routine->length && (last->guarded || !ends_basic_block(last))) {
        pass_on(search, last, last + 1, unset);
    }
}

/* In the order of the ranks, a block comes after all that leads to it. */
void find_unset_reads(Decoder *decoder, const uint32_t *basic_blocks)
{
    const Routine *routine = decoder->routine;
    Search search = {decoder, basic_blocks, decoder->registers.count / 64 + 1};
    search.at_start = (Set *)allocate(routine->length * sizeof(Set));
    search.at_start[0] = allocate(search.words * sizeof(uint64_t));
    memset(search.at_start[0], 0xff, search.words * sizeof(uint64_t));

    size_t *by_rank = allocate((routine->length + 1) * sizeof *by_rank);
    for (size_t i = 0; i < routine->length; i++) {
        by_rank[routine->code[i].rank] = i;
    }
    for (size_t rank = 1; rank <= routine->length; rank++) {
        Set *unset = &search.at_start[basic_blocks[by_rank[rank]]];
        if (*unset) {
            follow_block(&search, by_rank[rank], *unset);
            free(*unset);
            *unset = NULL;
        }
    }
    free(by_rank);
    free((void *)search.at_start);
}
