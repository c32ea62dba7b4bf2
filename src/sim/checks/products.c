/* A wgmma runs on its own until a wait_group covers it. Until then its sums are not to be read, nor
 * its factors in shared memory to be written. */
#include "checks/blame.h"
#include "checks/checks.h"
#include "checks/describe.h"

#include <stdlib.h>

enum { REGISTER_BYTES = LANES * sizeof(uint32_t) };

/* The rows of a factor that one warp answers for: its own of A, and a quarter of B. */
typedef struct Reading {
    const Instruction *product;
    uint32_t group;
    Region *region;
    int count;
    uint32_t offsets[2 * MAX_MATRIX_ROWS / WARPGROUP_WARPS];
} Reading;

/* Groups are numbered from 1, and on through the blocks that use the same storage. */
typedef struct WarpProducts {
    uint32_t committed, completed, latest;
    LIST(Reading) readings;
    const Instruction *last_product;
    uint32_t *register_groups; /* of the kernel's frame: the group that writes each */
    uint32_t *stack_groups;    /* the same for the words of its stack */
} WarpProducts;

typedef struct BlockProducts {
    WarpProducts warps[MAX_WARPS];
    uint16_t readers[DESCRIPTOR_RANGE / TILE_ROW_BYTES]; /* for each row of 16 bytes */
} BlockProducts;

static BlockProducts *block_products(const Block *block)
{
    return block->notes[NOTE_PRODUCTS];
}

static uint16_t *readers_of(const Region *region, uint64_t offset)
{
    return &block_products(region->owner)
                ->readers[(region->address + offset) % DESCRIPTOR_RANGE / TILE_ROW_BYTES];
}

/* The race check sees the reads at the start, for earlier writes, and at the end, for later ones.
 */
static void show_to_race_check(Warp *warp, const Reading *reading, bool is_start)
{
    Request request = {.warp = warp,
                       .instruction = reading->product,
                       .kind = ACCESS_READ,
                       .space = SPACE_SHARED,
                       .size = TILE_ROW_BYTES,
                       .is_by_wgmma = is_start};
    Access access = {.request = &request, .region = reading->region, .host = reading->region->host};
    for (int first = 0; first < reading->count; first += LANES) {
        request.mask = access.mask =
            (uint32_t)low_bits(ALL_LANES, (unsigned)(reading->count - first));
        FOR_ALL_LANES (lane) {
            access.offsets[lane] =
                reading->offsets[first + lane < reading->count ? first + lane : first];
        }
        race_observer.access(&access);
    }
}

static void count_readers(const Reading *reading, int change)
{
    for (int i = 0; i < reading->count; i++) {
        uint16_t *readers = readers_of(reading->region, reading->offsets[i]);
        *readers = (uint16_t)(*readers + change);
    }
}

static uint32_t *group_of(const WarpProducts *products, const Operand *operand)
{
    return &products->register_groups[operand->offset / REGISTER_BYTES];
}

static void start_product(const MatrixEvent *event, WarpProducts *products)
{
    Warp *warp = event->warp;
    const Instruction *in = event->instruction;
    products->latest = products->committed + 1;
    products->last_product = in;
    for (int side = event->factors[0].region ? 0 : 1; side < 2; side++) {
        const SharedFactor *factor = &event->factors[side];
        Reading reading = {in, products->latest, factor->region, factor->count};
        reading.count /= side ? WARPGROUP_WARPS : 1;
        int first = side ? warp->index % WARPGROUP_WARPS * reading.count : 0;
        memcpy(reading.offsets, factor->offsets + first, (size_t)reading.count * sizeof(uint32_t));
        show_to_race_check(warp, &reading, true);
        count_readers(&reading, 1);
        LIST_PUSH(products->readings, reading);
    }
    if (!products->register_groups) {
        size_t registers = warp->kernel_frame.routine->register_bytes / REGISTER_BYTES;
        products->register_groups = allocate(registers * sizeof(uint32_t));
        products->stack_groups = allocate(warp->kernel_frame.stack_end + sizeof(uint32_t));
    }
    for (int i = 0; i < in->result_count && !warp->frame->caller; i++) {
        *group_of(products, &in->operands[i]) = products->latest;
    }
    warp->watched = true;
}

static void complete_groups(Warp *warp, WarpProducts *products, uint64_t left_running)
{
    uint64_t done = products->committed - smaller(left_running, products->committed);
    products->completed = (uint32_t)larger(products->completed, done);
    size_t kept = 0;
    for (size_t i = 0; i < products->readings.count; i++) {
        const Reading *reading = &products->readings.items[i];
        if (reading->group > products->completed) {
            products->readings.items[kept++] = *reading;
        } else {
            show_to_race_check(warp, reading, false);
            count_readers(reading, -1);
        }
    }
    products->readings.count = kept;
}

static void on_matrix(const MatrixEvent *event)
{
    Warp *warp = event->warp;
    const Instruction *in = event->instruction;
    if (in->matrix->operation < MATRIX_START) {
        return;
    }
    if (!block_products(warp->block)) {
        warp->block->notes[NOTE_PRODUCTS] = allocate(sizeof(BlockProducts));
    }
    WarpProducts *products = &block_products(warp->block)->warps[warp->index];
    if (in->matrix->operation == MATRIX_START) {
        start_product(event, products);
    } else if (in->matrix->operation == MATRIX_COMMIT) {
        products->committed++;
    } else {
        complete_groups(warp, products, operand_lane(warp->frame, &in->operands[0], 0));
    }
}

static const char *cure_for(const WarpProducts *products, uint32_t group)
{
    return group > products->committed
               ? "wgmma.wait_group waits only for committed groups: put wgmma.commit_group after "
                 "the products, and then wgmma.wait_group before this"
               : "put wgmma.wait_group before this. Its number is how many of the latest groups "
                 "may still run, so 0 waits for all";
}

/* The group of the word that a load or a store of the stack starts at, or NULL for any other. */
static uint32_t *stack_group(Warp *warp, const WarpProducts *products, const Instruction *in)
{
    if (in->flow != FLOW_MEMORY || in->operands[in->result_count].role != ROLE_ADDRESS) {
        return NULL;
    }
    Request request = instruction_request(warp, in, ACCESS_READ);
    uint64_t address = 0;
    Space space = request_target(&request, (uint32_t)first_lane(warp->mask), &address);
    address = low_bits(address, LOCAL_NUMBER_SHIFT);
    bool is_own = space == SPACE_LOCAL && address < warp->kernel_frame.stack_end;
    return is_own ? &products->stack_groups[address / sizeof(uint32_t)] : NULL;
}

static void report_early_use(const Warp *warp, const WarpProducts *products, const Instruction *in,
                             uint32_t group)
{
    Finding *finding =
        finding_begin(FINDING_RACE, in->source, "%s uses a sum that a wgmma may still be writing",
                      describe_lane(warp, (uint32_t)first_lane(warp->mask)).text);
    finding_note(finding, products->last_product->source, "the product starts here");
    finding_end(finding, cure_for(products, group));
    blame_launch(true);
}

/* The compiler copies the sums from register to register, and with -G to the stack and back. That
 * is no use of them, and the copies stand for the sums. */
static void on_instruction(Warp *warp, const Instruction *in)
{
    const BlockProducts *block = block_products(warp->block);
    const WarpProducts *products = block ? &block->warps[warp->index] : NULL;
    if (!products || products->latest <= products->completed || warp->frame->caller ||
        !warp->mask) {
        return;
    }
    uint32_t group = 0;
    for (int i = in->result_count; i < in->operand_count; i++) {
        if (in->operands[i].bank == BANK_REGISTERS) {
            group = (uint32_t)larger(group, *group_of(products, &in->operands[i]));
        }
    }
    uint32_t *on_stack = stack_group(warp, products, in);
    if (on_stack && in->result_count) {
        group = *on_stack;
    } else if (on_stack) {
        *on_stack = group;
    } else if (group > products->completed && !launch_is_blamed() &&
               strncmp(in->opcode, "mov.", strlen("mov.")) != 0) {
        report_early_use(warp, products, in, group);
    }
    for (int i = 0; i < in->result_count; i++) {
        *group_of(products, &in->operands[i]) = group;
    }
}

static void report_overwrite(const Warp *writer, const Instruction *in, uint32_t lane,
                             const Region *region, uint64_t offset)
{
    const Block *owner = region->owner;
    for (int w = 0; w < owner->warp_count; w++) {
        const WarpProducts *products = &block_products(owner)->warps[w];
        for (size_t r = 0; r < products->readings.count; r++) {
            const Reading *reading = &products->readings.items[r];
            for (int i = 0; i < reading->count && reading->region == region; i++) {
                if (offset - reading->offsets[i] >= TILE_ROW_BYTES) {
                    continue;
                }
                SourceId where = frame_source(writer->frame, in);
                Finding *finding = finding_begin(
                    FINDING_RACE, where, "%s writes %s, which a wgmma may still be reading",
                    describe_lane(writer, lane).text,
                    describe_element(region, (int64_t)offset,
                                     type_bytes(reading->product->matrix->b.type), 0)
                        .text);
                finding_note(finding, reading->product->source, "the product starts here");
                finding_end(finding, "a tile is free only when every warpgroup that reads it has "
                                     "passed a wgmma.wait_group that covers the product: put the "
                                     "barrier, or the arrival that frees the stage, after that");
                blame_launch(true);
                return;
            }
        }
    }
}

static inline void check_write(const Warp *writer, const Instruction *in, uint32_t lane,
                               const Region *region, uint64_t offset)
{
    if (*readers_of(region, offset) && !launch_is_blamed()) {
        report_overwrite(writer, in, lane, region, offset);
    }
}

static bool may_be_read(const Region *region)
{
    return region && region->kind == REGION_SHARED && block_products(region->owner);
}

static void on_access(const Access *access)
{
    const Request *request = access->request;
    if (request->kind != ACCESS_READ && may_be_read(access->region)) {
        FOR_LANES_IN (lane, access->mask) {
            check_write(request->warp, request->instruction, lane, access->region,
                        access->start + access->offsets[lane]);
        }
    }
}

static void on_bulk_copy(const BulkCopy *copy)
{
    size_t count = may_be_read(copy->to) ? copy->piece_count : 0;
    for (size_t i = 0; i < count; i++) {
        check_write(copy->warp, copy->instruction, copy->lane, copy->to, copy->pieces[i].to);
    }
}

static void on_block_begin(Block *block)
{
    for (int w = 0; w < block->warp_count && block_products(block); w++) {
        WarpProducts *products = &block_products(block)->warps[w];
        for (size_t i = 0; i < products->readings.count; i++) {
            count_readers(&products->readings.items[i], -1);
        }
        products->readings.count = 0;
        products->completed = ++products->committed;
    }
}

static void on_block_destroy(Block *block)
{
    BlockProducts *products = block_products(block);
    for (int w = 0; w < block->warp_count && products; w++) {
        free(products->warps[w].readings.items);
        free(products->warps[w].register_groups);
        free(products->warps[w].stack_groups);
    }
    free(products);
}

const Observer product_observer = {
    .block_begin = on_block_begin,
    .block_destroy = on_block_destroy,
    .instruction = on_instruction,
    .access = on_access,
    .matrix = on_matrix,
    .bulk_copy = on_bulk_copy,
};
