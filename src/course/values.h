/* Typed values from YAML. A bad one ends the program with its file and line. */
#pragma once

#include "io/yaml_tree.h"
#include "support/text.h"

#include <stdint.h>

typedef struct Value {
    const YamlNode *node; /* NULL for one that was not given */
    const char *name;
    const char *source; /* a file, or the option that gave it */
    bool is_from_file;
} Value;

/* A file's top level, which must be a map. */
Value value_of_file(const char *path);

/* A map with the one entry of `--set KEY=VALUE`. */
Value value_of_assignment(const char *assignment);

/* The value of an option such as "--seed". */
Value value_of_option(const char *name, const char *text);

Value value_child(Value parent, size_t index);
Value value_find(Value map, const char *key);
Value value_require(Value map, const char *key);

/* A list's items. A missing or blank value is an empty list, and any other a list of itself. */
size_t value_item_count(Value value);
Value value_item(Value value, size_t index);

PRINTF_LIKE(2) _Noreturn void value_fail(Value value, const char *format, ...);

/* A blank value is an empty map. */
bool value_is_map(Value value);

/* Fails unless it is a map with none but these keys. */
void value_check_keys(Value map, TextList keys);

const char *value_text(Value value);
TextList value_texts(Value value);
/* Decimal digits, or a power of two written as 2^20. */
int64_t value_integer(Value value, int64_t least, int64_t most);
uint64_t value_seed(const char *text); /* of --seed */
double value_real(Value value, double least, double most);
bool value_flag(Value value);
size_t value_choice(Value value, const char *const *choices, size_t count);
