/* Atomic operations and fences. */
#include "isa/atomic.h"

#include "exec/observer.h"
#include "isa/formats.h"
#include "isa/shapes.h"

#include <math.h>
#include <pthread.h>

/* Blocks may be running on several host threads. */
static pthread_mutex_t global_memory_lock = PTHREAD_MUTEX_INITIALIZER;

static u64 float_result(Modifier mode, Type type, u64 x, u64 y)
{
    double a = float_decode(type, x);
    double b = float_decode(type, y);
    double value = mode == MOD_add ? a + b : float_extreme(a, b, mode == MOD_max);
    return float_encode(type, value, ROUND_NEAREST, false);
}

/* Global memory has adders of its own, which flush fp32 and pass on an fp64 NaN untouched. */
static u64 global_float_result(Modifier mode, Type type, u64 x, u64 y)
{
    if (type == TYPE_F32) {
        return float_flush(type,
                           float_result(mode, type, float_flush(type, x), float_flush(type, y)));
    }
    if (type == TYPE_F64 && isnan(float_decode(type, y))) {
        return y;
    }
    return type == TYPE_F64 && isnan(float_decode(type, x)) ? x : float_result(mode, type, x, y);
}

static u64 float_update(Modifier mode, Type packed, bool is_global, u64 old, u64 operand)
{
    Type type = element_type(packed);
    unsigned bits = type_bits(type);
    u64 result = 0;
    for (unsigned shift = 0; shift < type_bits(packed); shift += bits) {
        u64 x = low_bits(old >> shift, bits);
        u64 y = low_bits(operand >> shift, bits);
        u64 value =
            is_global ? global_float_result(mode, type, x, y) : float_result(mode, type, x, y);
        result |= value << shift;
    }
    return result;
}

static u64 integer_update(Modifier mode, Type type, u64 old, u64 operand, u64 replacement)
{
    switch (mode) {
    case MOD_add:
        return old + operand;
    case MOD_and:
        return old & operand;
    case MOD_or:
        return old | operand;
    case MOD_xor:
        return old ^ operand;
    case MOD_min:
        return is_less(type, old, operand) ? old : operand;
    case MOD_max:
        return is_less(type, old, operand) ? operand : old;
    case MOD_inc:
        return old >= operand ? 0 : old + 1;
    case MOD_dec:
        return old == 0 || old > operand ? operand : old - 1;
    case MOD_cas:
        return old == operand ? replacement : old;
    default:
        return operand;
    }
}

static u64 updated_value(Modifier mode, Type type, bool is_global, u64 old, u64 operand,
                         u64 replacement)
{
    return type_info[type].is_float ? float_update(mode, type, is_global, old, operand)
                                    : integer_update(mode, type, old, operand, replacement);
}

void atomic_reduce(Modifier mode, Type type, bool flushes, uint8_t *memory, const uint8_t *operands,
                   size_t bytes)
{
    size_t size = type_bytes(type);
    bool is_global = type != TYPE_F32 || flushes;
    pthread_mutex_lock(&global_memory_lock);
    for (size_t offset = 0; offset < bytes; offset += size) {
        u64 old = 0;
        u64 operand = 0;
        memcpy(&old, memory + offset, size);
        memcpy(&operand, operands + offset, size);
        u64 updated =
            updated_value(mode, type, is_global, extend_as(type, old), extend_as(type, operand), 0);
        memcpy(memory + offset, &updated, size);
    }
    pthread_mutex_unlock(&global_memory_lock);
}

/* Updates one element for each lane, in lane order. True if memory changed. */
static bool update_element(const Access *access, size_t element)
{
    const Instruction *in = access->request->instruction;
    const Frame *frame = access->request->warp->frame;
    const Operand *operand = &in->operands[in->result_count + 1 + element];
    Type type = in->types[0];
    size_t bytes = type_bytes(type);
    bool changed = false;
    FOR_LANES_IN (lane, access->mask) {
        uint8_t *memory = access->host + access->offsets[lane] + element * bytes;
        u64 old = 0;
        memcpy(&old, memory, bytes);
        old = extend_as(type, old);
        u64 value = extend_as(type, operand_lane(frame, operand, lane));
        u64 replacement = in->mode == MOD_cas ? operand_lane(frame, operand + 1, lane) : 0;
        u64 updated = updated_value(in->mode, type, access->region->kind != REGION_SHARED, old,
                                    value, replacement);
        memcpy(memory, &updated, bytes);
        changed |= updated != old;
        if (in->result_count) {
            operand_set_lane(frame, &in->operands[element], lane, old);
        }
    }
    return changed;
}

static void transfer_atomic(const Access *access)
{
    const Request *request = access->request;
    bool is_global = access->region->kind != REGION_SHARED;
    bool changed = false;
    if (is_global) {
        pthread_mutex_lock(&global_memory_lock);
    }
    for (size_t element = 0; element < request->instruction->vector; element++) {
        changed |= update_element(access, element);
    }
    if (is_global) {
        pthread_mutex_unlock(&global_memory_lock);
    }
    if (changed) {
        request->warp->block->changes++;
    } else if (request->instruction->result_count) {
        warp_poll(request->warp, access->region->address + access->start + access->offsets[0]);
    }
}

static void atomic(Warp *warp, const Instruction *in)
{
    Request request = instruction_request(warp, in, ACCESS_ATOMIC);
    memory_access(&request, transfer_atomic);
}

/* Simulated memory is always in order: a fence matters only to the race check. */
static void fence(Warp *warp, const Instruction *in)
{
    atomic_thread_fence(memory_order_seq_cst);
    NOTIFY(warp->launch, fence, warp, in);
}

#define WHERE                                                                                      \
    "relaxed|acquire|release|acq_rel? " SCOPES "? "                                                \
    "global|shared|shared::cta|shared::cluster? L2::cache_hint? "
#define WHOLE "b32|b64|u32|s32|u64|s64"
#define UPDATES "add|and|or|xor|min|max|inc|dec"
#define FLOAT_UPDATES "add|min|max noftz? v2|v4?"

const Row atomic_rows[] = {
    {"atom", WHOLE, WHERE UPDATES "|exch", "Tatx?", atomic, FLOW_MEMORY},
    {"atom", BITS, WHERE "cas", "Tatt", atomic, FLOW_MEMORY},
    {"atom", "f32|f64|" HALVES, WHERE FLOAT_UPDATES, "Vavx?", atomic, FLOW_MEMORY},
    {"red", WHOLE, WHERE UPDATES, "atx?", atomic, FLOW_MEMORY},
    {"red", "f32|f64|" HALVES, WHERE FLOAT_UPDATES, "avx?", atomic, FLOW_MEMORY},
    {"membar", "", "cta|gl|sys", "", fence},
    {"fence", "", "sc|acq_rel|acquire|release? " SCOPES, "", fence},
    {NULL},
};
