/* Follows undefined values through memory and registers, until one of them matters.
 *
 * Each byte of memory has a mark. In registers each bit has one, so that padding and unused lanes
 * can be packed, shifted and masked away without a word of complaint. */
#pragma once

#include "checks/describe.h"
#include "exec/observer.h"

/* Between these two, a mark stands for an origin, and its low bit says "computed from it". */
typedef uint8_t Mark;
enum { MARK_NEVER_WRITTEN = 0, MARK_COMPUTED = 1, MARK_DEFINED = 0xff };

/* undefined_origins.c */
Mark origin_of_load(const Access *access, uint32_t lane);
Mark origin_of_variable(const Warp *warp, const Instruction *reader, uint32_t lane);
Mark origin_of_shuffle(const Collective *shuffle, const Path *member, uint32_t lane);

/* `use` completes "its value ...". A launch's findings wait for its end, since a race may turn out
 * to be their cause. */
void undefined_used(Mark mark, SourceId where, const char *use);
void undefined_report_uses(void);

static inline bool mark_is_computed(Mark mark)
{
    return mark != MARK_DEFINED && mark & MARK_COMPUTED;
}

/* undefined_memory.c: a region's marks. NULL means that all of it is defined, unless `wanted`. */
Mark *memory_marks(Region *region, bool wanted);
void memory_marks_end_launch(void);

/* undefined_registers.c. A lane's undefined bits, and where they come from. */
typedef struct Taint {
    uint64_t bits;
    Mark origin;
} Taint;

Taint register_taint(const Frame *frame, const Operand *operand, uint32_t lane);
void register_set_taint(Warp *warp, Frame *frame, const Operand *operand, uint32_t lane,
                        Taint taint);
uint32_t register_tainted_lanes(const Frame *frame, const Operand *operand);
void register_clear_taint(const Frame *frame, const Operand *operand);
void registers_begin(Warp *warp);
void registers_follow_instruction(Warp *warp, const Instruction *instruction);
void registers_follow_collective(const Collective *collective);

/* undefined_matrices.c. A load stages the marks that are not MARK_DEFINED, and a store finds a
 * lane's there, or NULL if all are defined. */
void matrices_stage_mark(const Request *request, uint32_t lane, uint32_t byte, Mark mark);
const Mark *matrices_staged_marks(const Request *request, uint32_t lane);
void matrices_follow(const MatrixEvent *event);
