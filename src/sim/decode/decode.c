#include "decode/decoder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The most local memory that a thread can have on any card. */
enum { MAX_STACK_BYTES = 512 * 1024 };

Routine *routine_for(Decoder *decoder, const Function *function)
{
    Routine **routine = (Routine **)table_slot(&decoder->routines, &decoder->scratch,
                                               (const void *)&function, sizeof(Function *));
    if (!*routine) {
        *routine = arena_allocate(&decoder->program->arena, sizeof **routine);
        (*routine)->function = function;
        LIST_PUSH(decoder->program->routines, *routine);
    }
    return *routine;
}

static bool decode_guard(Decoder *decoder)
{
    Instruction *instruction = decoder->instruction;
    const Term *guard = decoder->statement->guard;
    instruction->guard = (Operand){.type = TYPE_PRED, .role = ROLE_CONTROL};
    instruction->guarded =
        guard && guard->kind == TERM_NAME && decode_value(decoder, guard, &instruction->guard);
    return instruction->guarded || !guard;
}

/* Through such an access one block can wait for another, and then both must be in one scheduler. */
static bool can_wait_for_blocks(const Instruction *instruction)
{
    bool can_poll = HAS(instruction, volatile) || HAS(instruction, relaxed) ||
                    HAS(instruction, acquire) || HAS(instruction, cas) || HAS(instruction, exch);
    return can_poll && instruction->result_count && instruction->space <= SPACE_GLOBAL;
}

static void mark_unsupported(Decoder *decoder)
{
    const Statement *statement = decoder->statement;
    char text[400];
    if (decoder->obstacle) {
        snprintf(text, sizeof text, "'%s' with '%s'", statement->opcode, decoder->obstacle);
    } else {
        snprintf(text, sizeof text, "the instruction '%s'", statement->opcode);
    }
    *decoder->instruction = (Instruction){.run = run_unsupported, .source = statement->source};
    decoder->instruction->opcode = arena_text(&decoder->program->arena, text, strlen(text));
    decode_guard(decoder);
}

static void decode_statement(Decoder *decoder, const Statement *statement, Instruction *instruction)
{
    Instruction pattern;
    decoder->statement = statement;
    decoder->instruction = instruction;
    decoder->obstacle = NULL;
    for (const Row *const *row = rows_for(statement->opcode, &pattern); *row; row++) {
        *instruction = pattern;
        instruction->run = (*row)->run;
        instruction->flow = (*row)->flow;
        instruction->source = statement->source;
        instruction->opcode = statement->opcode;
        if (decode_operands(decoder, (*row)->operands) && decode_guard(decoder) &&
            (instruction->flow != FLOW_MATRIX || decode_matrices(decoder))) {
            instruction->operands = arena_copy(&decoder->program->arena, decoder->operands,
                                               instruction->operand_count * sizeof(Operand));
            decoder->program->is_serial |= can_wait_for_blocks(instruction);
            return;
        }
    }
    mark_unsupported(decoder);
}

static void decode_routine(Decoder *decoder, Routine *routine)
{
    const Function *function = routine->function;
    Arena *arena = &decoder->program->arena;
    decoder->routine = routine;
    decoder->bindings.count = 0;
    decoder->registers.count = 0;
    for (size_t i = 0; i < function->register_count; i++) {
        LIST_PUSH(decoder->registers, (VirtualRegister){0});
    }
    uint64_t stack_bytes = locals_start(function) + function->local_bytes;
    routine->stack_bytes = (uint32_t)smaller(stack_bytes, MAX_STACK_BYTES);

    /* The code ends in a return, and a warp looks one instruction ahead even there. */
    routine->length = function->statement_count + 1;
    routine->code = arena_allocate(arena, (routine->length + 1) * sizeof(Instruction));
    for (size_t i = 0; i < function->statement_count; i++) {
        decode_statement(decoder, &function->statements[i], &routine->code[i]);
    }
    decode_statement(decoder, &(Statement){.opcode = "ret"}, &routine->code[routine->length - 1]);

    number_local_variables(decoder);
    routine->binding_count = decoder->bindings.count;
    routine->bindings =
        arena_copy(arena, decoder->bindings.items, routine->binding_count * sizeof(Binding));
    uint32_t *basic_blocks = rank_instructions(routine);
    if (routine == decoder->program->routines.items[0]) {
        find_unset_reads(decoder, basic_blocks);
    }
    assign_registers(decoder, basic_blocks);
    free(basic_blocks);
}

Program *program_decode(const Linkage *linkage, const Function *kernel)
{
    Program *program = allocate(sizeof *program);
    Decoder decoder = {.linkage = linkage, .program = program};
    place_shared(&decoder, NULL, 0, 1);
    routine_for(&decoder, kernel);
    for (size_t i = 0; i < program->routines.count; i++) {
        decode_routine(&decoder, program->routines.items[i]);
    }
    program->constants = allocate_aligned(decoder.constant_bytes.count);
    if (decoder.constant_bytes.items) {
        memcpy(program->constants, decoder.constant_bytes.items, decoder.constant_bytes.count);
    }
    free(decoder.constant_bytes.items);
    free(decoder.registers.items);
    free(decoder.bindings.items);
    arena_release(&decoder.scratch);
    return program;
}

void program_free(Program *program)
{
    free((void *)program->routines.items);
    free(program->shared.items);
    free(program->locals.items);
    free(program->unset_registers.items);
    free(program->constants);
    arena_release(&program->arena);
    free(program);
}
