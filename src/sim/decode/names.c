/* Single values: registers, constants and the addresses of symbols. */
#include "decode/decoder.h"
#include "exec/lanes.h"
#include "isa/formats.h"

enum { RESERVED_SHARED_BYTES = 1024, MAX_SHARED_BYTES = SHARED_SPACING / 4 };

const Symbol *linkage_resolve(const Linkage *linkage, const Symbol *symbol)
{
    for (size_t i = 0; i < linkage->module_count && (symbol->external || symbol->visible); i++) {
        const Symbol *found = scope_find(&linkage->modules[i]->scope, symbol->name, NULL);
        if (found && found->visible && !found->external && found->kind == symbol->kind &&
            found->space == symbol->space) {
            return found;
        }
    }
    return symbol;
}

const Symbol *find_symbol(const Decoder *decoder, const Term *term)
{
    if (term->kind != TERM_NAME) {
        return NULL;
    }
    const Symbol *symbol = scope_find(decoder->statement->scope, term->name, NULL);
    return symbol ? linkage_resolve(decoder->linkage, symbol) : NULL;
}

Operand constant_operand(Decoder *decoder, Operand operand, uint64_t value)
{
    size_t lane_bytes = operand.wide ? 8 : 4;
    uint32_t **offset =
        (uint32_t **)table_slot(&decoder->constants, &decoder->scratch, &value, lane_bytes);
    if (!*offset) {
        uint32_t end = (uint32_t)decoder->constant_bytes.count;
        *offset = arena_copy(&decoder->scratch, &end, sizeof end);
        for (size_t i = 0; i < LANES * lane_bytes; i++) {
            LIST_PUSH(decoder->constant_bytes, (uint8_t)(value >> i % lane_bytes * 8));
        }
    }
    operand.bank = BANK_CONSTANTS;
    operand.offset = **offset;
    return operand;
}

static Operand scratch_register(Decoder *decoder, Operand operand)
{
    operand.bank = BANK_REGISTERS;
    operand.offset = (uint32_t)decoder->registers.count;
    LIST_PUSH(decoder->registers, (VirtualRegister){.wide = operand.wide});
    return operand;
}

/* A frame holds the arguments of its calls first, so that its variables end where it ends. */
uint64_t locals_start(const Function *function)
{
    return function->local_bytes ? align_up(function->argument_bytes, 32)
                                 : function->argument_bytes;
}

static Operand stack_address(Decoder *decoder, Operand operand, int parameter, uint64_t offset)
{
    for (size_t i = 0; i < decoder->bindings.count; i++) {
        const Binding *known = &decoder->bindings.items[i];
        if (known->parameter == parameter && known->offset == offset &&
            known->destination.wide == operand.wide) {
            operand.bank = BANK_REGISTERS;
            operand.offset = known->destination.offset;
            return operand;
        }
    }
    operand = scratch_register(decoder, operand);
    decoder->registers.items[operand.offset].is_pinned = true;
    Binding binding = {operand, parameter, offset};
    binding.destination.type = operand.wide ? TYPE_U64 : TYPE_U32;
    LIST_PUSH(decoder->bindings, binding);
    return operand;
}

/* A variable keeps the low address bits, and so the banks, that tight packing would give it.
 * Within DESCRIPTOR_RANGE the dynamic one starts at 0, and the others go down from the top. */
uint32_t place_shared(Decoder *decoder, const char *name, uint64_t size, uint64_t alignment)
{
    Program *program = decoder->program;
    uint64_t packed = align_up(program->static_shared_bytes, alignment);
    size = smaller(size, MAX_SHARED_BYTES);
    uint64_t taken = decoder->described_bytes + size;
    decoder->described_bytes = (uint32_t)(align_up(taken + packed % 1024, 1024) - packed % 1024);
    uint32_t address = (uint32_t)(program->shared.count * SHARED_SPACING + SHARED_SPACING / 2 +
                                  (0 - decoder->described_bytes) % DESCRIPTOR_RANGE);
    program->static_shared_bytes = packed + size;
    LIST_PUSH(program->shared, (SharedVariable){name, address, (uint32_t)size});
    return address;
}

/* A NULL variable is the part of shared memory that the system reserves in every block. */
static uint32_t shared_address(Decoder *decoder, const Symbol *variable)
{
    if (variable && variable->external) {
        return decoder->program->shared.items[0].address;
    }
    uint32_t **known = (uint32_t **)table_slot(&decoder->shared_addresses, &decoder->scratch,
                                               (const void *)&variable, sizeof(Symbol *));
    if (!*known) {
        uint32_t address = 0;
        if (variable) {
            address = place_shared(decoder, variable->name, variable->size, variable->alignment);
        } else {
            address = place_shared(decoder, RESERVED_SHARED_NAME, RESERVED_SHARED_BYTES, 1);
            decoder->program->static_shared_bytes -= RESERVED_SHARED_BYTES;
        }
        *known = arena_copy(&decoder->scratch, &address, sizeof address);
    }
    return **known;
}

static bool decode_address_of(Decoder *decoder, const Symbol *symbol, uint64_t offset,
                              Operand *operand)
{
    const Function *function = decoder->routine->function;
    if (symbol->kind == SYMBOL_FUNCTION) {
        *operand = constant_operand(decoder, *operand, function_address(symbol->function));
    } else if (symbol->kind == SYMBOL_PARAMETER && function->is_kernel) {
        *operand = constant_operand(decoder, *operand, symbol->offset + offset);
    } else if (symbol->kind == SYMBOL_PARAMETER) {
        *operand = stack_address(decoder, *operand, (int)symbol->index, offset);
    } else if (symbol->space == SPACE_PARAM) {
        *operand = stack_address(decoder, *operand, -1, symbol->offset + offset);
    } else if (symbol->space == SPACE_LOCAL) {
        uint64_t start = locals_start(function) + symbol->offset;
        *operand = stack_address(decoder, *operand, -1, start + offset);
    } else if (symbol->space == SPACE_SHARED) {
        *operand = constant_operand(decoder, *operand, shared_address(decoder, symbol) + offset);
    } else if (symbol->kind == SYMBOL_VARIABLE && !symbol->external) {
        uint64_t address = decoder->linkage->address_of(decoder->linkage, symbol);
        *operand = constant_operand(decoder, *operand, address + offset);
    } else {
        return false;
    }
    return true;
}

static bool decode_special(Decoder *decoder, const char *name, Operand *operand)
{
#define SPECIAL_NAME(constant, text) text,
    static const char *const names[] = { SPECIAL_REGISTERS(SPECIAL_NAME) };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(names[i], name) == 0) {
            decoder->program->syncs_grid |= i == SPECIAL_WORKSPACE_LOW;
            decoder->program->reads_cluster_registers |= i >= SPECIAL_CLUSTERID_X;
            operand->bank = BANK_SPECIALS;
            operand->offset = (uint32_t)(i * LANES * sizeof(uint32_t));
            operand->wide = false;
            return true;
        }
    }
    if (strcmp(name, "WARP_SZ") == 0) {
        *operand = constant_operand(decoder, *operand, LANES);
    } else if (strcmp(name, "%reserved_smem_offset_1") == 0) {
        *operand = constant_operand(decoder, *operand, shared_address(decoder, NULL));
    } else {
        decoder->obstacle = name;
        return false;
    }
    return true;
}

static uint64_t literal_bits(const Term *term, Type type)
{
    if (type == TYPE_PRED) {
        return term->value ? ALL_LANES : 0;
    }
    Type written = term->kind == TERM_FLOAT32 ? TYPE_F32 : TYPE_F64;
    if (term->kind == TERM_INTEGER || written == type) {
        return term->value;
    }
    Type wanted = type_bits(type) == 64 ? TYPE_F64 : TYPE_F32;
    if (written == wanted) {
        return term->value;
    }
    return float_encode(wanted, float_decode(written, term->value), ROUND_NEAREST, false);
}

/* The caller has set the operand's type and role. A register keeps its own width. */
bool decode_value(Decoder *decoder, const Term *term, Operand *operand)
{
    operand->wide = type_bits(operand->type) == 64;
    bool is_result = operand->role == ROLE_RESULT;
    if (term->kind != TERM_NAME) {
        *operand = constant_operand(decoder, *operand, literal_bits(term, operand->type));
        return term->kind < TERM_ADDRESS && !is_result;
    }
    if (strcmp(term->name, "_") == 0) {
        *operand = scratch_register(decoder, *operand);
        return is_result;
    }
    size_t number = 0;
    const Symbol *symbol = scope_find(decoder->statement->scope, term->name, &number);
    if (symbol && symbol->kind == SYMBOL_REGISTER) {
        operand->bank = BANK_REGISTERS;
        operand->offset = (uint32_t)number;
        operand->wide = type_bits(symbol->type) == 64;
        operand->negated = term->negated;
        decoder->registers.items[number].wide = operand->wide;
        bool agrees = (symbol->type == TYPE_PRED) == (operand->type == TYPE_PRED);
        return agrees && term->value == 0 && symbol->type != TYPE_B128;
    }
    if (is_result ||
        (operand->type == TYPE_PRED && strcmp(term->name, "%is_explicit_cluster") != 0)) {
        return false;
    }
    if (!symbol) {
        return decode_special(decoder, term->name, operand);
    }
    return decode_address_of(decoder, find_symbol(decoder, term), term->value, operand);
}
