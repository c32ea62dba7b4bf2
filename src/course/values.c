#include "course/values.h"

#include "support/table.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

void value_fail(Value value, const char *format, ...)
{
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!value.is_from_file) {
        fail(EXIT_BAD_INPUT, "%s: %s", value.source, message);
    }
    char *line = format_text("%s:%d: error: %s", value.source, value.node->line, message);
    fprintf(stderr, "%s\n", make_printable(line, ""));
    exit(EXIT_BAD_INPUT);
}

static void parse_or_fail(Value value, const char *data, size_t length, YamlNode *node)
{
    YamlError error;
    if (!yaml_tree_parse(data, length, node, &error)) {
        value.node = &(YamlNode){.line = error.line};
        value_fail(value, "%s", error.message);
    }
}

Value value_of_file(const char *path)
{
    /* One byte beyond the limit is enough to refuse a file, however long it is. */
    char *data = allocate(YAML_MAX_BYTES + 1, 1);
    FILE *file = fopen(path, "rb");
    size_t length = file ? fread(data, 1, YAML_MAX_BYTES + 1, file) : 0;
    if (!file || ferror(file)) {
        fail(EXIT_BAD_INPUT, "cannot read %s: %s", path, strerror(errno));
    }
    fclose(file);
    YamlNode *root = allocate(1, sizeof *root);
    Value value = {root, "the file", path, true};
    parse_or_fail(value, data, length, root);
    free(data);
    if (root->kind != YAML_MAP) {
        value_fail(value, "expected lines of the form 'key: value', with a space after the colon");
    }
    return value;
}

Value value_of_assignment(const char *assignment)
{
    YamlNode *map = allocate(2, sizeof *map);
    YamlNode *entry = map + 1;
    Value value = {map, "the option", format_text("--set %s", assignment), false};
    const char *equals = strchr(assignment, '=');
    if (!equals || !equals[1]) {
        value_fail(value, "expected KEY=VALUE");
    }
    parse_or_fail(value, equals + 1, strlen(equals + 1), entry);
    entry->key = format_text("%.*s", (int)(equals - assignment), assignment);
    *map = (YamlNode){.kind = YAML_MAP, .children = entry, .count = 1};
    return value;
}

Value value_of_option(const char *name, const char *text)
{
    YamlNode *node = allocate(1, sizeof *node);
    node->text = format_text("%s", text);
    return (Value){node, "the value", name, false};
}

Value value_child(Value parent, size_t index)
{
    parent.node = &parent.node->children[index];
    parent.name = parent.node->key ? parent.node->key : parent.name;
    return parent;
}

Value value_find(Value map, const char *key)
{
    map.node = map.node ? yaml_tree_find(map.node, key) : NULL;
    map.name = key;
    return map;
}

Value value_require(Value map, const char *key)
{
    Value value = value_find(map, key);
    if (!value.node) {
        value_fail(map, "%s needs '%s'", map.name, key);
    }
    return value;
}

/* As when all the lines under a key are commented out. */
static bool is_blank(Value value)
{
    return value.node->kind == YAML_TEXT && !value.node->text[0];
}

size_t value_item_count(Value value)
{
    if (!value.node || is_blank(value)) {
        return 0;
    }
    return value.node->kind == YAML_LIST ? value.node->count : 1;
}

Value value_item(Value value, size_t index)
{
    return value.node->kind == YAML_LIST ? value_child(value, index) : value;
}

bool value_is_map(Value value)
{
    return value.node->kind == YAML_MAP || is_blank(value);
}

void value_check_keys(Value map, TextList keys)
{
    if (!value_is_map(map)) {
        value_fail(map, "%s must hold 'key: value' pairs", map.name);
    }
    for (size_t i = 0; i < map.node->count; i++) {
        Value entry = value_child(map, i);
        if (!list_has(keys, entry.name)) {
            value_fail(entry, "unknown key '%s'%s; the keys here are %s", entry.name,
                       suggestion(entry.name, keys), list_join(keys, ", "));
        }
    }
}

const char *value_text(Value value)
{
    if (value.node->kind != YAML_TEXT) {
        value_fail(value, "%s takes a single value", value.name);
    }
    return value.node->text;
}

TextList value_texts(Value value)
{
    TextList texts = {0};
    for (size_t i = 0; i < value_item_count(value); i++) {
        list_add(&texts, value_text(value_item(value, i)));
    }
    return texts;
}

int64_t value_integer(Value value, int64_t least, int64_t most)
{
    const char *text = value_text(value);
    bool is_power = starts_with(text, "2^");
    const char *digits = is_power ? text + 2 : text;
    char *end = NULL;
    long long number = strtoll(digits, &end, 10);
    if (end == digits || *end) {
        value_fail(value, "%s must be a whole number such as 1000 or 2^20, not '%s'%s", value.name,
                   text, strchr(text, ',') ? " (a list goes in brackets: [64, 128])" : "");
    }
    if (is_power) {
        number = number >= 0 && number < 63 ? 1LL << number : INT64_MAX;
    }
    if (number < least || number > most) {
        value_fail(value, "%s must be from %s to %s, not %s", value.name, grouped_digits(least),
                   grouped_digits(most), text);
    }
    return number;
}

uint64_t value_seed(const char *text)
{
    return (uint64_t)value_integer(value_of_option("--seed", text), 0, INT64_MAX - 1);
}

double value_real(Value value, double least, double most)
{
    const char *text = value_text(value);
    char *end = NULL;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= least && number <= most)) {
        value_fail(value, "%s must be a number from %g to %g, not '%s'", value.name, least, most,
                   text);
    }
    return number;
}

size_t value_choice(Value value, const char *const *choices, size_t count)
{
    TextList all = {0};
    for (size_t i = 0; i < count; i++) {
        if (strcasecmp(value_text(value), choices[i]) == 0) {
            return i;
        }
        list_add(&all, choices[i]);
    }
    value_fail(value, "%s must be one of %s, not '%s'", value.name, list_join(all, ", "),
               value_text(value));
}

bool value_flag(Value value)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    return value.node && value_choice(value, words, COUNT_OF(words)) % 2;
}
