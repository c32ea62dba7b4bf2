/* Matches an opcode's words against the table. Each distinct opcode is matched once. */
#include "decode/decoder.h"

#include <string.h>

enum { MAX_WORDS = 16, MAX_TYPES = 4, MAX_FITTING_ROWS = 8 };

typedef struct Word {
    const char *text;
    size_t length;
} Word;

typedef struct Opcode {
    Word name;
    Word types[MAX_WORDS], modifiers[MAX_WORDS];
    size_t type_count, modifier_count;
} Opcode;

typedef struct Match {
    Instruction pattern;
    const Row *rows[MAX_FITTING_ROWS + 1];
} Match;

static bool is(Word word, const char *text)
{
    return strncmp(word.text, text, word.length) == 0 && text[word.length] == '\0';
}

static bool fits_choice(Word word, const char *choice, size_t length)
{
    size_t at = 0;
    for (size_t i = 0; i < length; i++) {
        size_t fitting = choice[i] == '#' ? strspn(word.text + at, "0123456789")
                                          : at < word.length && word.text[at] == choice[i];
        if (!fitting) {
            return false;
        }
        at += fitting;
    }
    return length && at == word.length;
}

/* Whether the first word of `pattern` has `word` among its choices. */
static bool is_among(Word word, const char *pattern)
{
    for (;; pattern++) {
        size_t length = strcspn(pattern, "|? ");
        if (fits_choice(word, pattern, length)) {
            return true;
        }
        pattern += length;
        if (*pattern != '|') {
            return false;
        }
    }
}

static const char *next_word(const char *pattern)
{
    pattern += strcspn(pattern, " ");
    return pattern + strspn(pattern, " ");
}

static bool types_fit(const Opcode *opcode, const char *pattern)
{
    for (size_t i = 0; i < opcode->type_count; i++, pattern = next_word(pattern)) {
        if (!is_among(opcode->types[i], pattern)) {
            return false;
        }
    }
    return *pattern == '\0';
}

static bool modifiers_fit(const Opcode *opcode, const char *pattern)
{
    uint32_t unclaimed = (1u << opcode->modifier_count) - 1;
    for (; *pattern; pattern = next_word(pattern)) {
        size_t i = 0;
        while (i < opcode->modifier_count &&
               !(unclaimed >> i & 1 && is_among(opcode->modifiers[i], pattern))) {
            i++;
        }
        bool is_optional = pattern[strcspn(pattern, " ") - 1] == '?';
        if (i == opcode->modifier_count && !is_optional) {
            return false;
        }
        unclaimed &= ~(1u << i);
    }
    return unclaimed == 0;
}

static bool split(const char *text, Opcode *opcode)
{
    *opcode = (Opcode){.name = {text, strcspn(text, ".")}};
    for (text += opcode->name.length; *text == '.';) {
        Word word = {text + 1, strcspn(text + 1, ".")};
        if (opcode->type_count > MAX_TYPES || opcode->modifier_count == MAX_WORDS) {
            return false;
        }
        if (type_named(word.text, word.length)) {
            opcode->types[opcode->type_count++] = word;
        } else {
            opcode->modifiers[opcode->modifier_count++] = word;
        }
        text = word.text + word.length;
    }
    return opcode->type_count <= MAX_TYPES;
}

static void set_modifier(Instruction *instruction, Modifier modifier)
{
    instruction->modifiers[modifier / 64] |= (uint64_t)1 << (modifier % 64);
    if (modifier < MOD_END_OF_MODES && !instruction->mode) {
        instruction->mode = modifier;
    }
}

static void apply_modifier(Instruction *instruction, Word word)
{
#define MODIFIER_NAME(name) [MOD_##name] = #name,
    static const char *const names[] = {
        MODE_MODIFIERS(MODIFIER_NAME) FLAG_MODIFIERS(MODIFIER_NAME)
    };
    static const char *const roundings[] = {"rn", "rz", "rm", "rp", "rna"};
    static const char *const spaces[] = {[SPACE_GLOBAL] = "global",
                                         [SPACE_CONST] = "const",
                                         [SPACE_SHARED] = "shared|shared::cta|shared::cluster",
                                         [SPACE_LOCAL] = "local",
                                         [SPACE_PARAM] = "param|param::entry|param::func"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (names[i] && is(word, names[i])) {
            set_modifier(instruction, (Modifier)i);
        }
    }
    for (size_t i = 0; i < COUNT_OF(roundings); i++) {
        instruction->rounding = is(word, roundings[i]) ? (Rounding)i : instruction->rounding;
    }
    for (size_t i = SPACE_GLOBAL; i < COUNT_OF(spaces); i++) {
        instruction->space = is_among(word, spaces[i]) ? (Space)i : instruction->space;
    }
    if (is(word, "shared::cluster")) {
        set_modifier(instruction, MOD_remote);
    }
    if (is_among(word, "v2|v4")) {
        instruction->vector = (uint8_t)(word.text[1] - '0');
    }
}

static void find_rows(const Opcode *opcode, Match *match)
{
    static const Row *const tables[] = {
        integer_rows, bit_rows,  float_rows,       compare_rows,    convert_rows,  move_rows,
        atomic_rows,  warp_rows, control_rows,     load_store_rows, mbarrier_rows, async_copy_rows,
        cluster_rows, mma_rows,  matrix_move_rows, wgmma_rows};
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(tables); i++) {
        for (const Row *row = tables[i]; row->opcode && count < MAX_FITTING_ROWS; row++) {
            if (is_among(opcode->name, row->opcode) && types_fit(opcode, row->types) &&
                modifiers_fit(opcode, row->modifiers)) {
                match->rows[count++] = row;
            }
        }
    }
}

static void match_opcode(const char *text, Match *match)
{
    Opcode opcode;
    Instruction *pattern = &match->pattern;
    pattern->vector = 1;
    if (!split(text, &opcode)) {
        return;
    }
    for (size_t i = 0; i < opcode.type_count; i++) {
        pattern->types[i] = type_named(opcode.types[i].text, opcode.types[i].length);
    }
    for (size_t i = 0; i < opcode.modifier_count; i++) {
        apply_modifier(pattern, opcode.modifiers[i]);
    }
    if (is(opcode.name, "bar")) {
        set_modifier(pattern, MOD_aligned); /* bar is short for barrier.aligned */
    }
    if (type_bytes(pattern->types[0]) * pattern->vector <= 16) {
        find_rows(&opcode, match);
    }
}

const Row *const *rows_for(const char *opcode, Instruction *instruction)
{
    static Arena arena;
    static Table matches;
    Match **match = (Match **)table_slot(&matches, &arena, opcode, strlen(opcode));
    if (!*match) {
        *match = arena_allocate(&arena, sizeof **match);
        match_opcode(opcode, *match);
    }
    *instruction = (*match)->pattern;
    return (*match)->rows;
}
