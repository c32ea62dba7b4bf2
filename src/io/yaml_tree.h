/* YAML as a tree whose nodes know their lines. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { YAML_MAX_BYTES = 64 * 1024, YAML_MAX_DEPTH = 16, YAML_MAX_KEYS = 256 };

typedef enum YamlKind { YAML_TEXT, YAML_LIST, YAML_MAP } YamlKind;

typedef struct YamlNode {
    YamlKind kind;
    int line;
    char *key;  /* if its parent is a map */
    char *text; /* if it is text */
    struct YamlNode *children;
    size_t count;
} YamlNode;

typedef struct YamlError {
    int line;
    char message[160];
} YamlError;

/* Reads one document, in UTF-8 or UTF-16. An empty one is an empty map. Free the tree either way.
 */
bool yaml_tree_parse(const char *data, size_t length, YamlNode *root, YamlError *error);
void yaml_tree_free(YamlNode *root);

/* A map's entry, or NULL. */
const YamlNode *yaml_tree_find(const YamlNode *map, const char *key);
