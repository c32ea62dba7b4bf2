/* The state and the steps that the decoder's files share. */
#pragma once

#include "decode/decode.h"
#include "isa/table.h"

/* wgmma has up to 128 results. */
enum { MAX_OPERANDS = 144 };

/* While a routine is decoded, a register operand's offset is its index in `registers`. */
typedef struct VirtualRegister {
    bool wide;
    bool is_pinned; /* it has a value before the code gives it one */
    bool may_be_unset;
} VirtualRegister;

typedef struct Decoder {
    const Linkage *linkage;
    Program *program;
    Arena scratch;
    Table routines, constants, shared_addresses, layouts;
    uint32_t described_bytes; /* what the static shared variables take of DESCRIPTOR_RANGE */
    LIST(uint8_t) constant_bytes;

    Routine *routine;
    LIST(VirtualRegister) registers;
    LIST(Binding) bindings;

    const Statement *statement;
    Instruction *instruction;
    Operand operands[MAX_OPERANDS];
    const char *obstacle; /* a name that kept the statement from being decoded */
} Decoder;

/* opcodes.c: the rows for an opcode, in order, ending with NULL. Fills in the modifiers. */
const Row *const *rows_for(const char *opcode, Instruction *instruction);

/* operands.c: false if the statement's operands are not what the row describes. */
bool decode_operands(Decoder *decoder, const char *letters);

/* matrices.c: gives an instruction of FLOW_MATRIX its form. False if its operands do not fit. */
bool decode_matrices(Decoder *decoder);

/* names.c */
bool decode_value(Decoder *decoder, const Term *term, Operand *operand);
Operand constant_operand(Decoder *decoder, Operand operand, uint64_t value);
const Symbol *find_symbol(const Decoder *decoder, const Term *term);
uint64_t locals_start(const Function *function);
uint32_t place_shared(Decoder *decoder, const char *name, uint64_t size, uint64_t alignment);

/* decode.c: the routine for a function, which is decoded in its turn. */
Routine *routine_for(Decoder *decoder, const Function *function);

/* locals.c */
void number_local_variables(Decoder *decoder);

/* flow.c: sets every rank, and returns each instruction's basic block. Release with free(). */
uint32_t *rank_instructions(Routine *routine);

static inline bool ends_basic_block(const Instruction *instruction)
{
    return instruction->flow == FLOW_BRANCH && !instruction->call;
}

/* unset.c */
void find_unset_reads(Decoder *decoder, const uint32_t *basic_blocks);

/* registers.c */
void assign_registers(Decoder *decoder, const uint32_t *basic_blocks);
