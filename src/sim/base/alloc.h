/* Memory for the simulator's own bookkeeping. Running out of it ends the process. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Zeroed memory, released with free(). */
void *allocate(size_t bytes);

/* Zeroed memory that starts on a cache line, released with free(). */
void *allocate_aligned(size_t bytes);

/* Zeroed memory whose pages cost nothing until they are touched, or NULL. */
void *pages_try_reserve(size_t bytes);
void *pages_reserve(size_t bytes);
void pages_release(void *pages, size_t bytes);

/* Many small allocations with one lifetime. */
typedef struct Arena {
    struct ArenaChunk *chunks;
} Arena;

void *arena_allocate(Arena *arena, size_t bytes);
void *arena_copy(Arena *arena, const void *data, size_t bytes);
char *arena_text(Arena *arena, const char *text, size_t length);
void arena_release(Arena *arena);

/* A growing array. Start it zeroed and release it with free(list.items). */
#define LIST(Type)                                                                                 \
    struct {                                                                                       \
        Type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

#define LIST_PUSH(list, ...)                                                                       \
    do {                                                                                           \
        (list).items =                                                                             \
            list_reserve((list).items, &(list).capacity, (list).count, sizeof *(list).items);      \
        (list).items[(list).count] = (__VA_ARGS__);                                                \
        (list).count++;                                                                            \
    } while (0)

/* The element at `index` of a list that grows, zeroed, to hold it. */
#define LIST_AT(list, index)                                                                       \
    ((list).items = list_reserve((list).items, &(list).capacity, index, sizeof *(list).items),     \
     (list).count = larger((list).count, (size_t)(index) + 1), &(list).items[index])

/* Returns `items`, moved if need be, with room for the element at `index`. New room is zeroed. */
void *list_reserve(void *items, size_t *capacity, size_t index, size_t item_bytes);

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}
