#include "io/yaml_tree.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <yaml.h>

typedef struct Reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *data;
    size_t length;
    YamlError *error;
} Reader;

static bool refuse(Reader *reader, const char *problem, const char *detail)
{
    reader->error->line = (int)reader->event.start_mark.line + 1;
    snprintf(reader->error->message, sizeof reader->error->message, "%s%s", problem, detail);
    return false;
}

/* libyaml names neither of these, and they look like spaces on the screen. */
static const char *unseen_cause(const Reader *reader)
{
    if (memmem(reader->data, reader->length, "\n\t", 2)) {
        return ". Indent with spaces, and not with tabs";
    }
    bool has_no_break = memmem(reader->data, reader->length, "\u00a0", 2);
    return has_no_break ? ". The text has a no-break space: type a plain one there" : "";
}

static bool next_event(Reader *reader)
{
    const yaml_parser_t *parser = &reader->parser;
    yaml_event_delete(&reader->event);
    if (yaml_parser_parse(&reader->parser, &reader->event)) {
        return true;
    }
    snprintf(reader->error->message, sizeof reader->error->message, "this is not valid YAML: %s%s",
             parser->problem ? parser->problem : "out of memory", unseen_cause(reader));
    reader->error->line = (int)parser->problem_mark.line + 1;
    /* For bad bytes libyaml gives an offset, and no line. */
    for (size_t i = 0; parser->error == YAML_READER_ERROR && i < parser->problem_offset; i++) {
        reader->error->line += reader->data[i] == '\n';
    }
    return false;
}

static YamlNode *add_child(YamlNode *parent)
{
    if ((parent->count & (parent->count - 1)) == 0) {
        YamlNode *grown = reallocarray(parent->children, 2 * parent->count + 1, sizeof *grown);
        if (!grown) {
            return NULL;
        }
        parent->children = grown;
    }
    parent->children[parent->count] = (YamlNode){.kind = YAML_TEXT};
    return &parent->children[parent->count++];
}

static bool read_key(Reader *reader, const YamlNode *map, YamlNode *entry)
{
    if (reader->event.type != YAML_SCALAR_EVENT) {
        return refuse(reader, "a key must be a plain name", "");
    }
    if (map->count > YAML_MAX_KEYS) {
        return refuse(reader, "a map may have at most 256 keys", "");
    }
    const char *key = (const char *)reader->event.data.scalar.value;
    if (yaml_tree_find(map, key)) {
        return refuse(reader, "this key is given twice: ", key);
    }
    entry->key = strdup(key);
    return entry->key ? next_event(reader) : refuse(reader, "out of memory", "");
}

static bool read_node(Reader *reader, YamlNode *node, int depth);

static bool read_children(Reader *reader, YamlNode *parent, int depth)
{
    while (next_event(reader)) {
        yaml_event_type_t type = reader->event.type;
        if (type == YAML_SEQUENCE_END_EVENT || type == YAML_MAPPING_END_EVENT) {
            return true;
        }
        YamlNode *child = add_child(parent);
        if (!child) {
            return refuse(reader, "out of memory", "");
        }
        child->line = (int)reader->event.start_mark.line + 1;
        if ((parent->kind == YAML_MAP && !read_key(reader, parent, child)) ||
            !read_node(reader, child, depth + 1)) {
            return false;
        }
    }
    return false;
}

static bool read_node(Reader *reader, YamlNode *node, int depth)
{
    if (depth > YAML_MAX_DEPTH) {
        return refuse(reader, "this is nested more than 16 deep", "");
    }
    switch (reader->event.type) {
    case YAML_SCALAR_EVENT:
        node->kind = YAML_TEXT;
        node->text = strdup((const char *)reader->event.data.scalar.value);
        return node->text || refuse(reader, "out of memory", "");
    case YAML_SEQUENCE_START_EVENT:
        node->kind = YAML_LIST;
        return read_children(reader, node, depth);
    case YAML_MAPPING_START_EVENT:
        node->kind = YAML_MAP;
        return read_children(reader, node, depth);
    default:
        return refuse(reader, "aliases (*name) are not supported: write the value out", "");
    }
}

static bool read_document(Reader *reader, YamlNode *root)
{
    bool has_content = false;
    while (next_event(reader)) {
        const yaml_event_t *event = &reader->event;
        bool is_blank = event->type == YAML_SCALAR_EVENT && event->data.scalar.length == 0;
        if (event->type == YAML_STREAM_END_EVENT) {
            return true;
        }
        if (is_blank || event->type <= YAML_DOCUMENT_END_EVENT) {
            continue;
        }
        if (has_content) {
            return refuse(reader, "a second document starts here, and one is expected", "");
        }
        has_content = true;
        root->line = (int)event->start_mark.line + 1;
        if (!read_node(reader, root, 0)) {
            return false;
        }
    }
    return false;
}

bool yaml_tree_parse(const char *data, size_t length, YamlNode *root, YamlError *error)
{
    Reader reader = {.data = data, .length = length, .error = error};
    *root = (YamlNode){.kind = YAML_MAP, .line = 1};
    if (length > YAML_MAX_BYTES) {
        return refuse(&reader, "a YAML file may have at most 64 KiB", "");
    }
    if (!yaml_parser_initialize(&reader.parser)) {
        return refuse(&reader, "out of memory", "");
    }
    yaml_parser_set_input_string(&reader.parser, (const unsigned char *)data, length);
    bool is_read = read_document(&reader, root);
    yaml_event_delete(&reader.event);
    yaml_parser_delete(&reader.parser);
    return is_read;
}

void yaml_tree_free(YamlNode *root)
{
    for (size_t i = 0; i < root->count; i++) {
        yaml_tree_free(&root->children[i]);
    }
    free(root->children);
    free(root->key);
    free(root->text);
}

const YamlNode *yaml_tree_find(const YamlNode *map, const char *key)
{
    for (size_t i = 0; i < map->count; i++) {
        if (map->children[i].key && strcmp(map->children[i].key, key) == 0) {
            return &map->children[i];
        }
    }
    return NULL;
}
