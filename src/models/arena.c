#include "models/arena.h"

#include "models/model.h"

#include <stdlib.h>

enum { ALIGNMENT = 256, NEVER = -1 };

static size_t least_of(size_t a, size_t b)
{
    return a < b ? a : b;
}

static bool grow(Arena *arena)
{
    int capacity = 2 * arena->capacity + 64;
    Lifetime *grown = realloc(arena->slots, (size_t)capacity * sizeof *grown);
    if (!grown) {
        arena->has_failed = true;
        return false;
    }
    arena->slots = grown;
    arena->capacity = capacity;
    return true;
}

static bool add_lifetime(Arena *arena)
{
    if (arena->count == arena->capacity && !grow(arena)) {
        return false;
    }
    arena->slots[arena->count++] =
        (Lifetime){.first = NEVER, .last = NEVER, .loan_bytes = SIZE_MAX};
    return true;
}

void arena_start_run(Arena *arena)
{
    arena->asked = 0;
    arena->moment = 0;
}

Slot arena_add(Arena *arena, size_t bytes)
{
    if (arena->asked == arena->count && (arena->is_planned || !add_lifetime(arena))) {
        return 0;
    }
    Lifetime *life = &arena->slots[arena->asked++];
    if (!arena->is_planned && bytes > life->bytes) {
        life->bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    }
    return bytes <= life->bytes ? arena->asked : 0;
}

void *arena_use(Arena *arena, Slot slot, bool holds)
{
    if (!slot) {
        return NULL;
    }
    Lifetime *life = &arena->slots[slot - 1];
    if (arena->is_planned) {
        return (life->is_on_loan ? arena->loan : arena->memory) + life->offset;
    }
    life->first = life->first == NEVER ? arena->moment : life->first;
    life->last = arena->moment;
    life->loan_bytes = least_of(life->loan_bytes, arena->loan_bytes);
    life->is_held |= holds;
    return (void *)ALIGNMENT;
}

void arena_release(Arena *arena)
{
    for (int i = 0; !arena->is_planned && i < arena->count; i++) {
        if (arena->slots[i].is_held) {
            arena->slots[i].is_held = false;
            arena->slots[i].last = arena->moment;
        }
    }
}

void arena_shrink_loan(Arena *arena, size_t bytes)
{
    arena->loan_bytes = least_of(arena->loan_bytes, bytes);
    for (int i = 0; !arena->is_planned && i < arena->count; i++) {
        Lifetime *life = &arena->slots[i];
        if (life->is_held || life->last == arena->moment) {
            life->loan_bytes = least_of(life->loan_bytes, bytes);
        }
    }
}

/* The largest first, and of those the earliest. */
static int compare_slots(const void *left, const void *right)
{
    const Lifetime *a = *(Lifetime *const *)left;
    const Lifetime *b = *(Lifetime *const *)right;
    if (a->bytes != b->bytes) {
        return a->bytes > b->bytes ? -1 : 1;
    }
    return a < b ? -1 : a > b;
}

/* The lowest offset that is free all the slot's life. `placed` is in order of offsets. */
static size_t lowest_offset(const Lifetime *slot, bool in_loan, Lifetime **placed, int count)
{
    size_t offset = 0;
    for (int i = 0; i < count && placed[i]->offset < offset + slot->bytes; i++) {
        bool lives_meanwhile = placed[i]->first <= slot->last && slot->first <= placed[i]->last;
        size_t end = placed[i]->offset + placed[i]->bytes;
        if (placed[i]->is_on_loan == in_loan && lives_meanwhile && end > offset) {
            offset = end;
        }
    }
    return offset;
}

static void place(Lifetime *slot, Lifetime **placed, int count)
{
    size_t in_loan = lowest_offset(slot, true, placed, count);
    slot->is_on_loan = in_loan + slot->bytes <= slot->loan_bytes && slot->loan_bytes > 0;
    slot->offset = slot->is_on_loan ? in_loan : lowest_offset(slot, false, placed, count);
    int i = count;
    for (; i > 0 && placed[i - 1]->offset > slot->offset; i--) {
        placed[i] = placed[i - 1];
    }
    placed[i] = slot;
}

ww_status arena_plan(Arena *arena)
{
    WW_TRY(check_host_memory(!arena->has_failed));
    Lifetime **order = calloc((size_t)arena->count + 1, sizeof(Lifetime *));
    if (!order) {
        return check_host_memory(false);
    }
    for (int i = 0; i < arena->count; i++) {
        order[i] = &arena->slots[i];
    }
    qsort(order, (size_t)arena->count, sizeof(Lifetime *), compare_slots);
    for (int i = 0; i < arena->count; i++) {
        Lifetime *slot = order[i];
        place(slot, order, i);
        size_t end = slot->is_on_loan ? 0 : slot->offset + slot->bytes;
        arena->bytes = end > arena->bytes ? end : arena->bytes;
    }
    free(order);
    arena->is_planned = true;
    return WW_SUCCESS;
}
