/* Loads, stores and texture fetches. */
#include "exec/async.h"
#include "exec/memory_inline.h"
#include "exec/stop.h"
#include "isa/shapes.h"

/* The loops over lanes are written for one element size at a time, so that each is tight. */
#define GATHER(values, Element, host, offsets)                                                     \
    FOR_ALL_LANES (lane) {                                                                         \
        (values)[lane] = *(const Element *)((host) + (offsets)[lane]);                             \
    }

#define SCATTER(values, Element, host, access)                                                     \
    FOR_LANES_IN (lane, (access)->mask) {                                                          \
        *(Element *)((host) + (access)->offsets[lane]) = (Element)(values)[lane];                  \
    }

INLINE void load_words(const Access *access, const uint8_t *host, const Operand *result)
{
    u32 *restrict lanes = operand_lanes(access->request->warp->frame, result);
    if (access->pattern == PATTERN_ADJACENT) {
        for (int first = 0; first < LANES; first += GROUP) {
            *(GroupWords *)(lanes + first) = *(const GroupWords *)(host + access->offsets[first]);
        }
    } else if (access->pattern == PATTERN_SAME) {
        for (int first = 0; first < LANES; first += GROUP) {
            *(GroupWords *)(lanes + first) =
                (GroupWords){0} + *(const u32 *)(host + access->offsets[first]);
        }
    } else {
        u32 words[LANES];
        GATHER(words, u32, host, access->offsets)
        lanes_commit(lanes, words, sizeof words[0], access->mask);
    }
}

INLINE void store_words(const Access *access, uint8_t *host, const Operand *source)
{
    const u32 *lanes = operand_lanes(access->request->warp->frame, source);
    if (access->pattern == PATTERN_ADJACENT) {
        for (int first = 0; first < LANES; first += GROUP) {
            *(GroupWords *)(host + access->offsets[first]) = *(const GroupWords *)(lanes + first);
        }
    } else {
        SCATTER(lanes, u32, host, access)
    }
}

static void load_element(const Access *access, const uint8_t *host, const Operand *result)
{
    const Frame *frame = access->request->warp->frame;
    unsigned bytes = type_bytes(result->type);
    if (bytes == 4 && !result->wide) {
        load_words(access, host, result);
        return;
    }
    u64 values[LANES];
    if (bytes == 8) {
        GATHER(values, u64, host, access->offsets)
    } else if (bytes == 4) {
        GATHER(values, u32, host, access->offsets)
    } else if (bytes == 2) {
        GATHER(values, uint16_t, host, access->offsets)
    } else {
        GATHER(values, uint8_t, host, access->offsets)
    }
    operand_write(frame, result, values, access->mask);
}

static void store_element(const Access *access, uint8_t *host, const Operand *source)
{
    const Frame *frame = access->request->warp->frame;
    unsigned bytes = type_bytes(source->type);
    if (bytes == 4 && !source->wide) {
        store_words(access, host, source);
        return;
    }
    u64 values[LANES];
    operand_read(frame, source, values);
    if (bytes == 8) {
        SCATTER(values, u64, host, access)
    } else if (bytes == 4) {
        SCATTER(values, u32, host, access)
    } else if (bytes == 2) {
        SCATTER(values, uint16_t, host, access)
    } else {
        SCATTER(values, uint8_t, host, access)
    }
}

static void transfer_load(const Access *access)
{
    const Instruction *in = access->request->instruction;
    for (size_t i = 0; i < in->vector; i++) {
        load_element(access, access->host + i * type_bytes(in->types[0]), &in->operands[i]);
    }
}

static void transfer_store(const Access *access)
{
    const Instruction *in = access->request->instruction;
    for (size_t i = 0; i < in->vector; i++) {
        store_element(access, access->host + i * type_bytes(in->types[0]), &in->operands[1 + i]);
    }
}

static void load(Warp *warp, const Instruction *in)
{
    Request request = instruction_request(warp, in, ACCESS_READ);
    memory_access(&request, transfer_load);
}

INLINE void transfer_word_load(const Access *access)
{
    load_words(access, access->host, &access->request->instruction->operands[0]);
}

INLINE void transfer_word_store(const Access *access)
{
    store_words(access, access->host, &access->request->instruction->operands[1]);
}

/* One word for each lane, in a space that the opcode names: most of what kernels do. */
INLINE void access_word(Warp *warp, const Instruction *in, AccessKind kind, Space space)
{
    Request request = instruction_request(warp, in, kind);
    memory_access_inline(&request, space, sizeof(u32),
                         kind == ACCESS_READ ? transfer_word_load : transfer_word_store);
}

static void load_shared_word(Warp *warp, const Instruction *in)
{
    access_word(warp, in, ACCESS_READ, SPACE_SHARED);
}

static void store_shared_word(Warp *warp, const Instruction *in)
{
    access_word(warp, in, ACCESS_WRITE, SPACE_SHARED);
}

static void load_global_word(Warp *warp, const Instruction *in)
{
    access_word(warp, in, ACCESS_READ, SPACE_GLOBAL);
}

static void store_global_word(Warp *warp, const Instruction *in)
{
    access_word(warp, in, ACCESS_WRITE, SPACE_GLOBAL);
}

/* A load that is meant to see other threads' writes, and so may be waiting for one. */
static void load_polling(Warp *warp, const Instruction *in)
{
    Request request = instruction_request(warp, in, ACCESS_READ);
    warp_poll(warp, request_address(&request, (uint32_t)first_lane(warp->mask)));
    memory_access(&request, transfer_load);
}

/* The decoder has checked the bounds, and every lane gets the same value. */
static void load_parameter(Warp *warp, const Instruction *in)
{
    const uint8_t *parameter = warp->launch->parameters.host + in->displacement;
    size_t bytes = type_bytes(in->types[0]);
    for (size_t i = 0; i < in->vector; i++) {
        u64 value = 0;
        /* The buffer has room to read a whole word at its end; the type cuts off the excess. */
        memcpy(&value, parameter + i * bytes, sizeof value);
        operand_fill(warp->frame, &in->operands[i], value, warp->mask);
    }
}

static void store(Warp *warp, const Instruction *in)
{
    Request request = instruction_request(warp, in, ACCESS_WRITE);
    memory_access(&request, transfer_store);
}

static void fetch_texel(Warp *warp, const Instruction *in)
{
    const Operand *object = &in->operands[in->result_count];
    int dimensions = (int)smaller((u64)(in->operand_count - in->result_count - 1), 3);
    FOR_LANES_IN (lane, warp->mask) {
        u32 coordinates[3] = {0};
        u32 texel[4] = {0};
        for (int i = 0; i < dimensions; i++) {
            coordinates[i] = (u32)operand_lane(warp->frame, object + 1 + i, lane);
        }
        u64 handle = operand_lane(warp->frame, object, lane);
        bool by_index = in->types[1] == TYPE_S32;
        if (!warp->launch->services->sample_texture(handle, coordinates, by_index, texel)) {
            warp_stop(warp, in, BAD_POINTER,
                      "pass the value that cudaCreateTextureObject gave, and destroy neither "
                      "it nor its memory before the kernel is done",
                      "this fetches from something that is no live texture");
            return;
        }
        for (int i = 0; i < in->result_count; i++) {
            operand_set_lane(warp->frame, &in->operands[i], lane, texel[i]);
        }
    }
}

static u64 counting_mbarrier(const Warp *warp, const Instruction *in, uint32_t lane)
{
    return shared_operand(warp->frame, in, 1 + in->vector, in->later_displacements[0], lane);
}

/* st.async is a store, and then a release at an mbarrier that counts its bytes and no arrival. */
static void store_and_count(Warp *warp, const Instruction *in)
{
    store(warp, in);
    for (u32 left = warp->mask; left && !warp->launch->fault;) {
        u64 address = counting_mbarrier(warp, in, (uint32_t)first_lane(left));
        MbarrierUse use = {MBARRIER_ARRIVE, warp, in};
        FOR_LANES_IN (lane, left) {
            use.lanes |= counting_mbarrier(warp, in, lane) == address ? lane_bits[lane] : 0;
        }
        s64 lane_bytes = (s64)type_bytes(in->types[0]) * in->vector;
        if (mbarrier_open(&use, address)) {
            mbarrier_update(use, 0, -lane_bytes * __builtin_popcount(use.lanes));
        }
        left &= ~use.lanes;
    }
}

#define MOVABLE "b8|u8|s8|b16|u16|s16|" ANY_32 "|" ANY_64
#define PLACE                                                                                      \
    "global|shared|shared::cta|shared::cluster|local|const|param|param::entry|param::func? "       \
    "v2|v4? "
#define HINTS                                                                                      \
    "L1::evict_normal|L1::evict_unchanged|L1::evict_first|L1::evict_last|L1::no_allocate? "        \
    "L2::cache_hint? L2::64B|L2::128B|L2::256B?"

const Row load_store_rows[] = {
    {"ld", MOVABLE, "param|param::entry v2|v4?", "~Vm", load_parameter},
    {"ld", ANY_32, "shared", "Va", load_shared_word, FLOW_MEMORY},
    {"ld", ANY_32, "global nc?", "Va", load_global_word, FLOW_MEMORY},
    {"ld", MOVABLE, PLACE "weak? nc? ca|cg|cs|lu? " HINTS, "~Vax?", load, FLOW_MEMORY},
    {"ld", MOVABLE, PLACE "volatile|cv " HINTS, "~Vax?", load_polling, FLOW_MEMORY},
    {"ld", MOVABLE, PLACE "relaxed|acquire mmio? " SCOPES " " HINTS, "~Vax?", load_polling,
     FLOW_MEMORY},
    {"ldu", MOVABLE, PLACE, "~Va", load, FLOW_MEMORY},
    {"st", ANY_32, "shared", "av", store_shared_word, FLOW_MEMORY},
    {"st", ANY_32, "global", "av", store_global_word, FLOW_MEMORY},
    {"st", MOVABLE, PLACE "weak|volatile? wb|cg|cs|wt? " HINTS, "~avx?", store, FLOW_MEMORY},
    {"st", MOVABLE, PLACE "relaxed|release mmio? " SCOPES " " HINTS, "~avx?", store, FLOW_MEMORY},
    {"st", ANY_32 "|" ANY_64, "async weak? shared::cluster? mbarrier::complete_tx::bytes v2|v4?",
     "ava", store_and_count, FLOW_MEMORY},
    {"prefetch", "", "global|local? L1|L2|L2::evict_last|L2::evict_normal", "a", do_nothing},
    {"tex", "f32|u32|s32 f32|s32", "1d|2d|3d v4", "Vg", fetch_texel},
    {"nanosleep", "u32", "", "t", do_nothing},
    /* A launch starts only when the one before has ended, so there is nothing to wait for. */
    {"griddepcontrol", "", "wait|launch_dependents", "", do_nothing},
    {NULL},
};
