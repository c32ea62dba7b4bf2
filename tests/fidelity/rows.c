/* Decodes the PTX on stdin, and names each row of the simulator's table that it does not use. */
#include "decode/decoder.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static LIST(const Row *) reached;

static bool is_reached(const Row *row)
{
    for (size_t i = 0; i < reached.count; i++) {
        if (reached.items[i] == row) {
            return true;
        }
    }
    return false;
}

/* The linker sends the decoder's calls of decode_operands here. A statement takes the first row
 * whose operands fit, and so the first that has these letters. */
bool __real_decode_operands(Decoder *decoder, const char *letters);
bool __wrap_decode_operands(Decoder *decoder, const char *letters)
{
    if (!__real_decode_operands(decoder, letters)) {
        return false;
    }
    Instruction unused;
    const Row *const *row = rows_for(decoder->statement->opcode, &unused);
    while (strcmp((*row)->operands, letters) != 0) {
        row++;
    }
    if (!is_reached(*row)) {
        LIST_PUSH(reached, *row);
    }
    return true;
}

static uint64_t any_address(const Linkage *linkage, const Symbol *variable)
{
    (void)linkage, (void)variable;
    return 0;
}

static bool decode_module(const char *text)
{
    Module *module = module_parse(text);
    Linkage linkage = {&module, 1, any_address};
    bool is_parsed = !module->error[0];
    for (size_t i = 0; i < module->functions.count && is_parsed; i++) {
        if (module->functions.items[i]->is_kernel) {
            program_free(program_decode(&linkage, module->functions.items[i]));
        }
    }
    fputs(module->error, stdout);
    module_free(module);
    return is_parsed;
}

/* A NUL stands between two modules. */
static bool decode_input(void)
{
    char *text = NULL;
    size_t capacity = 0;
    bool is_parsed = true;
    while (is_parsed && getdelim(&text, &capacity, '\0', stdin) > 0) {
        is_parsed = decode_module(text);
    }
    free(text);
    return is_parsed;
}

/* These end the process's use of the card, so api_errors.cu tries what they do. */
static bool is_fault(const Row *row)
{
    return strcmp(row->opcode, "trap") == 0 || strcmp(row->opcode, "brkpt") == 0;
}

/* It needs a cluster, so clusters.cu tries it. */
static bool uses_mbarrier(const Row *row)
{
    return row->modifiers && strstr(row->modifiers, "mbarrier::");
}

int main(void)
{
    static const Row *const tables[] = {
        integer_rows, bit_rows,         float_rows, compare_rows, convert_rows,
        move_rows,    atomic_rows,      warp_rows,  control_rows, load_store_rows,
        mma_rows,     matrix_move_rows, wgmma_rows};
    if (!decode_input()) {
        return EXIT_FAILURE;
    }
    size_t missed = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Row *row = tables[i]; row->opcode; row++) {
            if (!is_reached(row) && !is_fault(row) && !uses_mbarrier(row)) {
                printf("no case reaches {\"%s\", \"%s\", \"%s\", \"%s\"}\n", row->opcode,
                       row->types, row->modifiers, row->operands);
                missed++;
            }
        }
    }
    printf("%zu rows are reached, and %zu are not\n", reached.count, missed);
    return missed ? EXIT_FAILURE : EXIT_SUCCESS;
}
