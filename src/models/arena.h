/* One allocation for all that a pass makes. The pass is first rehearsed with no launches, which
 * shows when each slot is first and last used. Slots whose lives do not overlap then share memory.
 * Every run asks for the same slots in the same order, and gets the planned places.
 *
 * The arena may also have a loan: memory that its owner has no use for during part of the pass. */
#pragma once

#include <warpwise/core.h>

/* A piece of the arena. They are numbered from 1, and zero is none. */
typedef int Slot;

typedef struct Lifetime {
    size_t bytes, offset;
    int first, last;   /* moments of the rehearsal */
    size_t loan_bytes; /* how much of the loan is there all its life */
    bool is_on_loan;
    bool is_held; /* by work in another stream, which may go on beyond this moment */
} Lifetime;

typedef struct Arena {
    Lifetime *slots;
    int count, capacity;
    int asked, moment; /* so far in this run */
    bool is_planned;
    bool has_failed; /* the host had no memory for `slots` */
    size_t bytes;
    char *memory; /* the arena's owner provides it, once it is planned */
    char *loan;
    size_t loan_bytes; /* at this moment. It first grows, and then shrinks */
} Arena;

/* There may be several rehearsals. A slot then gets the most that any of them asks for. */
void arena_start_run(Arena *arena);

/* No slot if the plan has too little room for it. The library refuses the NULL that follows. */
Slot arena_add(Arena *arena, size_t bytes);

/* NULL for no slot. In the rehearsal it notes the use, and the address leads nowhere. */
void *arena_use(Arena *arena, Slot slot, bool holds);

/* The lives of the slots that were held end now, at the earliest. */
void arena_release(Arena *arena);

/* From this moment on, the owner needs all of the loan but its first `bytes`. */
void arena_shrink_loan(Arena *arena, size_t bytes);

/* Ends the rehearsal, and sets `bytes`. */
ww_status arena_plan(Arena *arena);
