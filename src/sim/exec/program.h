/* A kernel and the functions that it can call, decoded once and ready to run. */
#pragma once

#include "exec/modifiers.h"
#include "ptx/module.h"

typedef struct Warp Warp;
typedef struct Instruction Instruction;
typedef void Handler(Warp *warp, const Instruction *instruction);

/* Registers, constants and special registers are all vectors of 32 lanes, each kind in a bank. */
typedef enum __attribute__((packed)) Bank {
    BANK_REGISTERS,
    BANK_CONSTANTS,
    BANK_SPECIALS,
    BANK_MARKS, /* the registers' undefined bits, where that check keeps them */
    BANK_COUNT
} Bank;

typedef enum __attribute__((packed)) Role {
    ROLE_RESULT,
    ROLE_DATA,
    ROLE_CONTROL, /* says what to do with the data: a shift count, a selector, a lane mask */
    ROLE_ADDRESS,
} Role;

typedef struct Operand {
    uint32_t offset; /* in its bank */
    Bank bank;
    bool wide; /* lanes of 64 bits, not 32 */
    bool negated;
    Type type; /* as this instruction sees it; may be narrower than the lane */
    Role role;
} Operand;

/* How an instruction's results depend on its operands. */
typedef enum __attribute__((packed)) Flow {
    FLOW_COMPUTE, /* any bit on any bit */
    FLOW_MOVE,    /* each bit is a copy of a data bit, or a constant */
    FLOW_AND,
    FLOW_OR,
    FLOW_MEMORY,     /* through an access */
    FLOW_MATRIX,     /* on the cells of matrices, as its MatrixForm says */
    FLOW_COLLECTIVE, /* on other lanes */
    FLOW_BRANCH,     /* no results: it chooses the next instruction */
} Flow;

/* A call's arguments and results stay in the caller's stack: the callee gets their addresses. */
typedef struct Call {
    const struct Routine *callee; /* NULL when operand 0 points to it, or it is built in */
    const uint32_t *offsets;      /* in the caller's frame, results first */
    size_t count;
    int builtin;
} Call;

struct Instruction {
    Handler *run;
    Operand *operands; /* results first */
    /* Lanes that went separate ways run lowest rank first, which makes them meet again. */
    uint32_t rank;
    bool guarded;
    bool may_read_unset; /* a register, which some path to it has not written */
    Operand guard;
    int64_t displacement, later_displacements[2]; /* added to its addresses */

    uint8_t operand_count, result_count;
    uint8_t vector; /* elements that a memory access moves for each lane */
    Type types[4];
    Space space;
    Modifier mode;
    Rounding rounding;
    Flow flow;
    uint64_t modifiers[2];

    const Instruction **targets;
    size_t target_count;
    const Call *call;
    const struct MatrixForm *matrix;
    SourceId source;
    const char *opcode;
};

_Static_assert(MOD_COUNT <= 128, "Instruction.modifiers has a bit for each");

static inline bool has_modifier(const Instruction *instruction, Modifier modifier)
{
    return instruction->modifiers[modifier / 64] >> (modifier % 64) & 1;
}

#define HAS(instruction, name) has_modifier(instruction, MOD_##name)

/* A register that a new frame fills with a stack address. */
typedef struct Binding {
    Operand destination;
    int parameter; /* offset from this parameter of the call; if negative, from the frame */
    uint64_t offset;
} Binding;

typedef struct Routine {
    const Function *function;
    Instruction *code;
    size_t length;
    size_t register_bytes;
    uint32_t stack_bytes;
    Binding *bindings;
    size_t binding_count;
} Routine;

/* A local variable whose address is taken. That address carries the variable's number, from 1,
 * above its place in the stack, so that an access can be held to the bounds of that variable alone.
 */
typedef struct LocalVariable {
    const Routine *routine;
    uint32_t offset, size; /* in its frame */
} LocalVariable;

enum { LOCAL_NUMBER_SHIFT = 26, MAX_LOCAL_VARIABLES = (1 << (40 - LOCAL_NUMBER_SHIFT)) - 2 };

#define RESERVED_SHARED_NAME "reserved shared memory"

/* Shared variable i lies in the middle of the i-th span of this many addresses, so that running off
 * one never lands in the next. */
enum { SHARED_SPACING = 1 << 20 };

/* An address in another block of the cluster has that block's rank, plus one, in its top bits. */
enum { RANK_SHIFT = 27 };

/* A wgmma descriptor keeps an address only modulo this, and even so the variables stay apart. */
enum { DESCRIPTOR_RANGE = 1 << 18 };

typedef struct SharedVariable {
    const char *name;
    uint32_t address, size;
} SharedVariable;

typedef struct Program {
    Arena arena;
    LIST(Routine *) routines; /* the kernel first */
    uint8_t *constants;
    LIST(SharedVariable) shared; /* the dynamic one first */
    LIST(LocalVariable) locals;
    LIST(Operand) unset_registers; /* those of the kernel that may be read before a write */
    uint64_t static_shared_bytes;
    bool syncs_grid; /* it reads where a cooperative launch keeps its barrier */
    bool reads_cluster_registers;
    bool is_serial; /* its blocks may wait for each other, or call into the host */
} Program;

static inline const Function *program_kernel(const Program *program)
{
    return program->routines.items[0]->function;
}
