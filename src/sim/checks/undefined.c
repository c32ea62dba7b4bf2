/* The observer: marks pass between memory and registers at each access. */
#include "checks/undefined.h"

#include "checks/blame.h"
#include "checks/checks.h"

#include <stdlib.h>
#include <string.h>

/* The marks of what cp.async has read and is about to write, if any is undefined. */
static Mark in_transit[LANES][MAX_ACCESS_BYTES];
static bool any_in_transit;

static bool all_are_defined(const Access *access, const Mark *marks)
{
    uint32_t size = access->request->size;
    uint32_t combined = UINT32_MAX;
    if (access->pattern != PATTERN_ANY) {
        for (int first = 0; first < LANES; first += GROUP) {
            const uint32_t *words = (const uint32_t *)(marks + access->offsets[first]);
            for (int i = 0; i < (access->pattern == PATTERN_ADJACENT ? GROUP : 1); i++) {
                combined &= words[i];
            }
        }
        return combined == UINT32_MAX;
    }
    for (uint32_t part = 0; part + 4 <= size; part += 4) {
        FOR_ALL_LANES (lane) {
            combined &= *(const uint32_t *)(marks + access->offsets[lane] + part);
        }
    }
    for (uint32_t byte = 0; byte < size % 4; byte++) {
        FOR_ALL_LANES (lane) {
            combined &= marks[access->offsets[lane] + byte] | ~0xffu;
        }
    }
    return combined == UINT32_MAX;
}

/* A byte that nothing has written gets its origin from the first load of it. */
static Mark read_mark(const Access *access, const Mark *marks, uint32_t lane, uint32_t byte)
{
    Mark mark = marks ? marks[access->offsets[lane] + byte] : MARK_DEFINED;
    return mark == MARK_NEVER_WRITTEN ? origin_of_load(access, lane) : mark;
}

static Taint read_element(const Access *access, const Mark *marks, uint32_t lane, uint32_t element)
{
    uint32_t bytes = request_element_bytes(access->request);
    Taint taint = {0, 0};
    for (uint32_t byte = 0; byte < bytes; byte++) {
        Mark mark = read_mark(access, marks, lane, element * bytes + byte);
        if (mark != MARK_DEFINED) {
            taint = (Taint){taint.bits | (uint64_t)0xff << 8 * byte, mark};
        }
    }
    return taint;
}

static void read_into_buffer(const Access *access, const Mark *marks)
{
    const Request *request = access->request;
    FOR_LANES_IN (lane, access->mask) {
        for (uint32_t byte = 0; byte < request->size; byte++) {
            Mark mark = read_mark(access, marks, lane, byte);
            if (!request->is_consumed) {
                in_transit[lane][byte] = mark;
                any_in_transit = true;
            } else if (mark != MARK_DEFINED && request->instruction->call) {
                undefined_used(mark, request_source(request),
                               "is printed, or passed to the runtime");
            }
        }
    }
}

static void follow_read(const Access *access, const Mark *marks)
{
    const Request *request = access->request;
    Warp *warp = request->warp;
    marks = marks && !all_are_defined(access, marks) ? marks : NULL;
    if (!marks && (request->buffer || !warp->frame->banks[BANK_MARKS])) {
        return;
    }
    if (request->buffer) {
        read_into_buffer(access, marks);
        return;
    }
    for (uint32_t i = 0; i < request->instruction->result_count; i++) {
        FOR_LANES_IN (lane, access->mask) {
            Taint taint = marks ? read_element(access, marks, lane, i) : (Taint){0, 0};
            register_set_taint(warp, warp->frame, &request->instruction->operands[i], lane, taint);
        }
    }
}

static void write_mark(const Access *access, uint32_t lane, uint32_t byte, Mark mark)
{
    if (mark_is_computed(mark) && region_is_on_host(access->region)) {
        undefined_used(mark, request_source(access->request), "reaches the host");
    }
    Mark *marks = memory_marks(access->region, mark != MARK_DEFINED);
    if (marks) {
        marks[access->start + access->offsets[lane] + byte] = mark;
    }
}

static void write_defined(const Access *access, Mark *marks)
{
    uint32_t size = access->request->size;
    if (access->pattern == PATTERN_ADJACENT) {
        for (int first = 0; first < LANES; first += GROUP) {
            memset(marks + access->offsets[first], MARK_DEFINED, sizeof(GroupWords));
        }
        return;
    }
    for (uint32_t part = 0; part + 4 <= size; part += 4) {
        FOR_ALL_LANES (lane) {
            *(uint32_t *)(marks + access->offsets[lane] + part) = UINT32_MAX;
        }
    }
    for (uint32_t byte = 0; byte < size % 4; byte++) {
        FOR_ALL_LANES (lane) {
            marks[access->offsets[lane] + byte] = MARK_DEFINED;
        }
    }
}

static void write_from_buffer(const Access *access)
{
    FOR_LANES_IN (lane, access->mask) {
        for (uint32_t byte = 0; byte < access->request->size; byte++) {
            Mark *mark = &in_transit[lane][byte];
            write_mark(access, lane, byte, *mark == MARK_NEVER_WRITTEN ? MARK_DEFINED : *mark);
            *mark = MARK_NEVER_WRITTEN; /* for a lane that reads nothing and writes zeros */
        }
    }
    any_in_transit = access->mask != access->request->mask;
}

static void follow_write(const Access *access, Mark *marks)
{
    const Request *request = access->request;
    const Frame *frame = request->warp->frame;
    if (request->buffer && !request->is_consumed && any_in_transit) {
        write_from_buffer(access);
        return;
    }
    if (marks) {
        write_defined(access, marks);
    }
    if (request->buffer || !frame->banks[BANK_MARKS]) {
        return;
    }
    uint32_t bytes = request_element_bytes(request);
    for (uint32_t i = 0; i < request->instruction->vector; i++) {
        FOR_LANES_IN (lane, access->mask) {
            Taint taint = register_taint(frame, &request->instruction->operands[1 + i], lane);
            for (uint32_t byte = 0; taint.bits && byte < bytes; byte++) {
                /* A byte with one defined bit passes as defined: it may be a bit field. */
                if ((taint.bits >> 8 * byte & 0xff) == 0xff) {
                    write_mark(access, lane, i * bytes + byte, taint.origin);
                }
            }
        }
    }
}

static void follow_atomic(const Access *access, const Mark *marks)
{
    const Request *request = access->request;
    const Instruction *instruction = request->instruction;
    Warp *warp = request->warp;
    if (!warp->frame->banks[BANK_MARKS] && (!marks || all_are_defined(access, marks))) {
        return;
    }
    uint32_t bytes = request_element_bytes(request);
    for (uint32_t i = 0; i < instruction->vector; i++) {
        const Operand *operand = &instruction->operands[instruction->result_count + 1 + i];
        FOR_LANES_IN (lane, access->mask) {
            Taint old = read_element(access, marks, lane, i);
            Taint given = register_taint(warp->frame, operand, lane);
            Taint result = old.bits && instruction->mode != MOD_exch ? old : given;
            for (uint32_t byte = 0; byte < bytes; byte++) {
                Mark mark = result.bits ? result.origin | MARK_COMPUTED : MARK_DEFINED;
                write_mark(access, lane, i * bytes + byte, mark);
            }
            if (instruction->result_count) {
                register_set_taint(warp, warp->frame, &instruction->operands[i], lane, old);
            }
        }
    }
}

static void follow_matrix_access(const Access *access, Mark *marks)
{
    const Request *request = access->request;
    if (request->kind == ACCESS_READ) {
        FOR_LANES_IN (lane, marks && !all_are_defined(access, marks) ? access->mask : 0) {
            for (uint32_t byte = 0; byte < request->size; byte++) {
                matrices_stage_mark(request, lane, byte, read_mark(access, marks, lane, byte));
            }
        }
    } else if (matrices_staged_marks(request, 0)) {
        FOR_LANES_IN (lane, access->mask) {
            for (uint32_t byte = 0; byte < request->size; byte++) {
                write_mark(access, lane, byte, matrices_staged_marks(request, lane)[byte]);
            }
        }
    } else if (marks) {
        write_defined(access, marks);
    }
}

static void on_access(const Access *access)
{
    Mark *marks = memory_marks(access->region, false);
    marks = marks ? marks + access->start : NULL;
    if (access->request->instruction->matrix) {
        follow_matrix_access(access, marks);
    } else if (access->request->kind == ACCESS_READ) {
        follow_read(access, marks);
    } else if (access->request->kind == ACCESS_WRITE) {
        follow_write(access, marks);
    } else {
        follow_atomic(access, marks);
    }
}

/* A reduction leaves the marks as they were. */
static void on_bulk_copy(const BulkCopy *copy)
{
    if (copy->kind == ACCESS_ATOMIC) {
        return;
    }
    const Mark *from = copy->from ? memory_marks(copy->from, false) : NULL;
    Mark *to = memory_marks(copy->to, from);
    for (const Piece *piece = copy->pieces; piece < copy->pieces + copy->piece_count; piece++) {
        uint32_t copied = from ? piece->source_bytes : 0;
        for (uint32_t i = 0; i < copied && region_is_on_host(copy->to); i++) {
            if (mark_is_computed(from[piece->from + i])) {
                undefined_used(from[piece->from + i],
                               frame_source(copy->warp->frame, copy->instruction),
                               "reaches the host");
            }
        }
        if (to) {
            memset(to + piece->to, MARK_DEFINED, PIECE_BYTES);
        }
        if (to && copied) {
            memmove(to + piece->to, from + piece->from, copied);
        }
    }
}

static void on_block_begin(Block *block)
{
    for (size_t i = 0; i < block->shared_count; i++) {
        Region *shared = &block->shared[i];
        /* Cooperative groups keep barriers in the system's part, and rely on its first state. */
        if (shared->name && strcmp(shared->name, RESERVED_SHARED_NAME) == 0) {
            undefined_release(shared);
        } else {
            undefined_forget(shared, 0, shared->size);
        }
    }
    for (Warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
        free(warp->kernel_frame.banks[BANK_MARKS]);
        warp->kernel_frame.banks[BANK_MARKS] = NULL;
        undefined_release(&warp->stack);
        registers_begin(warp);
    }
}

static void on_launch_end(Launch *launch)
{
    (void)launch;
    undefined_report_uses();
    memory_marks_end_launch();
    blame_launch(false);
}

const Observer undefined_observer = {
    .launch_end = on_launch_end,
    .block_begin = on_block_begin,
    .instruction = registers_follow_instruction,
    .access = on_access,
    .bulk_copy = on_bulk_copy,
    .matrix = matrices_follow,
    .collective = registers_follow_collective,
};
