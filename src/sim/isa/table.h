/* The instruction set, as rows. The decoder takes the first row that fits a statement, so a fast
 * row for a common case stands before the general one. */
#pragma once

#include "exec/program.h"

/* `types` has a word for each type in the opcode, in order, and `modifiers` one for each other
 * part, in any order. A word lists its choices, "s32|u32", and ends in '?' if it may be left out.
 * In a choice, '#' stands for any number.
 *
 * `operands` has a letter for each operand, a capital for a result:
 *
 *     t s r   the first, second or third type      w   the first type at twice the width
 *     u       32 bits of data                      c   32 bits that control the operation
 *     p       a predicate                          x   64 bits that change nothing
 *     v       a vector of the first type           k   {parts} that make up the first type
 *     a       [address]                            m   [the kernel's own parameter]
 *     g       [texture or map, {coordinates}]      z   a clock register
 *     l       a label or a table of labels         f   everything that a call has
 *     y       {the registers of a matrix}          n   a predicate, or 0 or 1
 *
 * '|' joins a second result, which may be left out; '?' follows an operand that may be. A leading
 * '~' admits registers wider than their type. */
typedef struct Row {
    const char *opcode;
    const char *types;
    const char *modifiers;
    const char *operands;
    Handler *run;
    Flow flow;
} Row;

#define SIGNED "s16|s32|s64"
#define UNSIGNED "u16|u32|u64"
#define INTEGERS SIGNED "|" UNSIGNED
#define BITS "b16|b32|b64"
#define HALVES "f16|f16x2|bf16|bf16x2"
#define ANY_32 "b32|u32|s32|f32"
#define ANY_64 "b64|u64|s64|f64"
#define WMMA_SHAPES "m16n16k16|m32n8k16|m8n32k16"
#define SCOPES "cta|cluster|gpu|sys"
#define ROUNDINGS "rn|rz|rm|rp"

/* Each ends with an empty row. */
extern const Row integer_rows[], bit_rows[], float_rows[], compare_rows[], convert_rows[],
    move_rows[], load_store_rows[], atomic_rows[], warp_rows[], control_rows[];
extern const Row mbarrier_rows[], async_copy_rows[], cluster_rows[];
extern const Row mma_rows[], matrix_move_rows[], wgmma_rows[];

/* The number of a function that the runtime provides, or -1, and the handler for calls of one. */
int builtin_named(const char *name, size_t parameter_count);
void run_builtin(Warp *warp, const Instruction *call);

/* The handler for hints. */
void do_nothing(Warp *warp, const Instruction *instruction);

/* The handler for whatever no row fits. */
void run_unsupported(Warp *warp, const Instruction *instruction);
