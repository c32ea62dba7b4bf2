/* Ranks a routine's instructions so that each comes after everything that leads to it, and the
 * code after a loop comes after the whole loop. Running the lowest rank first then makes diverged
 * lanes meet where they do on the card, wherever the compiler has put the blocks. */
#include "decode/decoder.h"

#include <stdlib.h>
#include <string.h>

typedef LIST(uint32_t) Numbers;

typedef struct BasicBlock {
    size_t start, end;
    Numbers successors, predecessors; /* without the edges that close loops */
    size_t next_edge;
    enum { UNSEEN, ON_PATH, SEEN } state;
    Numbers latches;    /* if it heads a loop: the blocks that jump back to it */
    uint32_t last_loop; /* the header that last counted it, plus one */
    uint32_t loop_depth;
    size_t waiting_for;
} BasicBlock;

typedef LIST(BasicBlock) Graph;

static uint32_t *find_blocks(const Routine *routine, Graph *graph)
{
    uint32_t *block_of = allocate((routine->length + 1) * sizeof *block_of);
    for (size_t i = 0; i < routine->length; i++) {
        const Instruction *instruction = &routine->code[i];
        block_of[i + 1] |= ends_basic_block(instruction);
        for (size_t t = 0; t < instruction->target_count; t++) {
            block_of[instruction->targets[t] - routine->code] = true;
        }
    }
    for (size_t i = 0; i < routine->length; i++) {
        if (i == 0 || block_of[i]) {
            LIST_PUSH(*graph, (BasicBlock){.start = i});
        }
        block_of[i] = (uint32_t)graph->count - 1;
        graph->items[block_of[i]].end = i + 1;
    }
    return block_of;
}

/* A block's edges are its last instruction's targets, then the way on. False when all are done. */
static bool next_edge(const Routine *routine, BasicBlock *block, size_t *target)
{
    const Instruction *last = &routine->code[block->end - 1];
    size_t edge = block->next_edge++;
    if (edge < last->target_count) {
        *target = (size_t)(last->targets[edge] - routine->code);
        return true;
    }
    *target = block->end;
    return edge == last->target_count && (last->guarded || !ends_basic_block(last));
}

/* Depth first: an edge to a block on the current path closes a loop. */
static void find_edges(const Routine *routine, const uint32_t *block_of, Graph *graph)
{
    Numbers path = {0};
    LIST_PUSH(path, 0);
    graph->items[0].state = ON_PATH;
    while (path.count) {
        uint32_t from = path.items[path.count - 1];
        size_t target = 0;
        if (!next_edge(routine, &graph->items[from], &target)) {
            graph->items[from].state = SEEN;
            path.count--;
            continue;
        }
        BasicBlock *to = &graph->items[block_of[target]];
        if (to->state == ON_PATH) {
            LIST_PUSH(to->latches, from);
            continue;
        }
        LIST_PUSH(graph->items[from].successors, block_of[target]);
        LIST_PUSH(to->predecessors, from);
        to->waiting_for++;
        if (to->state == UNSEEN) {
            to->state = ON_PATH;
            LIST_PUSH(path, block_of[target]);
        }
    }
    free(path.items);
}

/* A loop is its header and whatever reaches a latch without passing the header. */
static void count_loop(Graph *graph, uint32_t header)
{
    Numbers *left = &graph->items[header].latches;
    graph->items[header].last_loop = header + 1;
    graph->items[header].loop_depth += left->count > 0;
    while (left->count) {
        BasicBlock *block = &graph->items[left->items[--left->count]];
        if (block->last_loop != header + 1) {
            block->last_loop = header + 1;
            block->loop_depth++;
            for (size_t i = 0; i < block->predecessors.count; i++) {
                LIST_PUSH(*left, block->predecessors.items[i]);
            }
        }
    }
}

/* Takes the block in the deepest loop, and among those the first in the text. */
static BasicBlock *take_best(const Graph *graph, Numbers *ready)
{
    size_t best = 0;
    for (size_t i = 1; i < ready->count; i++) {
        uint32_t depth = graph->items[ready->items[i]].loop_depth;
        uint32_t best_depth = graph->items[ready->items[best]].loop_depth;
        if (depth > best_depth || (depth == best_depth && ready->items[i] < ready->items[best])) {
            best = i;
        }
    }
    BasicBlock *block = &graph->items[ready->items[best]];
    ready->items[best] = ready->items[--ready->count];
    return block;
}

static void assign_ranks(Routine *routine, Graph *graph)
{
    uint32_t rank = 1;
    Numbers ready = {0};
    LIST_PUSH(ready, 0);
    while (ready.count) {
        BasicBlock *block = take_best(graph, &ready);
        for (size_t i = block->start; i < block->end; i++) {
            routine->code[i].rank = rank++;
        }
        for (size_t i = 0; i < block->successors.count; i++) {
            if (--graph->items[block->successors.items[i]].waiting_for == 0) {
                LIST_PUSH(ready, block->successors.items[i]);
            }
        }
    }
    free(ready.items);
}

uint32_t *rank_instructions(Routine *routine)
{
    Graph graph = {0};
    uint32_t *block_of = find_blocks(routine, &graph);
    if (!graph.count) {
        return block_of;
    }
    find_edges(routine, block_of, &graph);
    for (uint32_t header = 0; header < graph.count; header++) {
        count_loop(&graph, header);
    }
    assign_ranks(routine, &graph);
    for (size_t i = 0; i < graph.count; i++) {
        free(graph.items[i].successors.items);
        free(graph.items[i].predecessors.items);
        free(graph.items[i].latches.items);
    }
    free(graph.items);
    return block_of;
}
