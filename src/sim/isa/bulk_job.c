/* A copy is listed as pieces between addresses, and then the addresses become offsets in regions.
 */
#include "isa/bulk_job.h"

#include "exec/memory_inline.h"

enum { BOX_ALIGNMENT = 128, MAX_COPY_BYTES = 1 << 20 };

static const Failure MISALIGNED = {FAULT_ALIGNMENT, FINDING_MISALIGNED};
static const Failure MISALIGNED_CORNER = {FAULT_INSTRUCTION, FINDING_MISALIGNED};
static const Failure NEGATIVE_CORNER = {FAULT_INSTRUCTION, FINDING_OUT_OF_BOUNDS};

/* The region that holds some bytes, and their offset in it. NULL if the launch has failed. */
static Region *locate(const Job *job, Space space, AccessKind kind, u64 address, u64 bytes,
                      u64 *offset)
{
    u64 addresses[LANES] = {0};
    uint8_t no_data[LANES][MAX_ACCESS_BYTES];
    const BulkCopy *copy = &job->copy;
    Request request = {.warp = copy->warp,
                       .instruction = copy->instruction,
                       .kind = kind,
                       .space = space,
                       .size = 1,
                       .addresses = addresses,
                       .wide = true,
                       .buffer = no_data};
    addresses[copy->lane] = address;
    Space target = request_target(&request, copy->lane, offset);
    Region *region = target == SPACE_LOCAL ? NULL : find_region(&request, target, offset);
    if (region) {
        *offset -= region->address;
        if (bytes <= region->size - *offset) {
            return region;
        }
        addresses[copy->lane] += region->size - *offset;
    }
    fail_access(&request, copy->lane);
    return NULL;
}

static bool read_map(Job *job, int position)
{
    const char *cure = "make it with cuTensorMapEncodeTiled, and pass it as a const "
                       "__grid_constant__ parameter, or keep it in constant or global memory";
    u64 address = operand_value(job, position);
    Space space = space_of_generic(address);
    if (space == SPACE_LOCAL || space == SPACE_SHARED) {
        return REFUSE(job, BAD_POINTER, cure, "this copy's tensor map is in %s memory",
                      space == SPACE_LOCAL ? "a thread's local" : "shared");
    }
    if (address % TENSOR_MAP_ALIGNMENT) {
        return REFUSE(job, MISALIGNED, "keep a CUtensorMap at its type's alignment",
                      "this copy's tensor map is at an address that is no multiple of 64");
    }
    u64 offset = 0;
    Region *region = locate(job, SPACE_GENERIC, ACCESS_READ, address, TENSOR_MAP_BYTES, &offset);
    if (!region) {
        return false;
    }
    memcpy(&job->map, region->host + offset, sizeof job->map);
    return job->map.mark == TENSOR_MAP_MARK ||
           REFUSE(job, BAD_POINTER, cure, "this copy is given no valid tensor map");
}

/* A store is clipped to whole pieces, so it runs past the end of a row that ends within one. */
static void reverse_for_store(Pieces *pieces)
{
    size_t kept = 0;
    for (size_t i = 0; i < pieces->count; i++) {
        Piece piece = pieces->items[i];
        if (piece.source_bytes) {
            pieces->items[kept++] = (Piece){piece.from, piece.to, PIECE_BYTES};
        }
    }
    pieces->count = kept;
}

/* The operands are [shared], [map, {corner}] for a load, and the reverse for a store. */
static bool list_box(Job *job)
{
    const Instruction *in = job->copy.instruction;
    bool is_load = job->to_space == SPACE_SHARED;
    int position = is_load ? 1 : 0;
    if (!read_map(job, position++)) {
        return false;
    }
    s32 corner[MAX_TENSOR_RANK] = {0};
    int rank = 0;
    for (; in->operands[position].type == TYPE_S32 && rank < MAX_TENSOR_RANK; rank++) {
        corner[rank] = (s32)operand_value(job, position++);
        if (!is_load && corner[rank] < 0) {
            return REFUSE(job, NEGATIVE_CORNER, "only a load may start before its tensor",
                          "this stores a box at the coordinate %d", corner[rank]);
        }
    }
    u64 shared = operand_address(job, is_load ? 0 : position, in->displacement, SPACE_SHARED);
    if (rank != job->map.rank) {
        return REFUSE(job, BAD_POINTER, "give the map and the copy the same rank",
                      "this copy has %d dimensions, and its tensor map %d", rank, job->map.rank);
    }
    if (shared % BOX_ALIGNMENT) {
        return REFUSE(job, MISALIGNED,
                      "declare it __align__(128), or __align__(1024) if it is swizzled",
                      "this box is at a shared address that is no multiple of 128");
    }
    if ((u64)corner[0] * job->map.strides[0] % PIECE_BYTES) {
        return REFUSE(job, MISALIGNED_CORNER, "start a box a multiple of 16 bytes into its row",
                      "this box starts at element %d of a row", corner[0]);
    }
    job->bytes = (u32)box_bytes(&job->map);
    job->next_operand = position;
    box_pieces(&job->map, corner, shared, &job->pieces);
    if (!is_load) {
        reverse_for_store(&job->pieces);
    }
    return true;
}

/* The operands are [to], [from], bytes. */
static bool list_bytes(Job *job)
{
    const Instruction *in = job->copy.instruction;
    u64 to = operand_address(job, 0, in->displacement, job->to_space);
    u64 from = operand_address(job, 1, in->later_displacements[0], job->from_space);
    job->bytes = (u32)operand_value(job, 2);
    job->next_operand = 3;
    if ((to | from | job->bytes) % PIECE_BYTES) {
        return REFUSE(job, MISALIGNED,
                      "a bulk copy's size and both its addresses must be multiples of 16",
                      job->bytes % PIECE_BYTES ? "this bulk copy has %u bytes"
                                               : "this bulk copy of %u bytes has an unaligned end",
                      job->bytes);
    }
    /* A longer one overruns its shared memory within these. */
    for (u64 done = 0; done < smaller(job->bytes, MAX_COPY_BYTES); done += PIECE_BYTES) {
        LIST_PUSH(job->pieces, (Piece){to + done, from + done, PIECE_BYTES});
    }
    return true;
}

/* Finds the region at one end of the pieces, and makes their addresses there offsets in it. */
static bool locate_end(Job *job, bool is_source)
{
    u64 low = UINT64_MAX;
    u64 high = 0;
    for (const Piece *p = job->pieces.items; p < job->pieces.items + job->pieces.count; p++) {
        if (p->source_bytes || !is_source) {
            low = smaller(low, is_source ? p->from : p->to);
            high = larger(high, is_source ? p->from + p->source_bytes : p->to + PIECE_BYTES);
        }
    }
    if (!high) {
        return true;
    }
    u64 offset = 0;
    Region *region = locate(job, is_source ? job->from_space : job->to_space,
                            is_source ? ACCESS_READ : job->copy.kind, low, high - low, &offset);
    for (Piece *p = job->pieces.items; p < job->pieces.items + job->pieces.count; p++) {
        *(is_source ? &p->from : &p->to) += offset - low;
    }
    *(is_source ? &job->copy.from : &job->copy.to) = region;
    return region;
}

bool list_pieces(Job *job)
{
    bool is_listed = job->has_map ? list_box(job) : list_bytes(job);
    job->copy.pieces = job->pieces.items;
    job->copy.piece_count = job->pieces.count;
    return is_listed && locate_end(job, false) && locate_end(job, true);
}
