/* Settings from YAML, and from "key=value". */
#include "io/reading.h"
#include "io/yaml_tree.h"
#include "models/config.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static ww_status apply_entry(ww_config *config, const char *origin, const YamlNode *entry)
{
    if (entry->kind != YAML_TEXT) {
        return LINE_ERROR(origin, entry->line, "%s must be one value", entry->key);
    }
    if (config_assign(config, entry->key, entry->text) != WW_SUCCESS) {
        return LINE_ERROR(origin, entry->line, "%s", ww_last_error());
    }
    return WW_SUCCESS;
}

static ww_status start_from_model(ww_config *config, const char *origin, const YamlNode *root)
{
    const YamlNode *entry = yaml_tree_find(root, "model");
    if (!entry || entry->kind != YAML_TEXT) {
        return LINE_ERROR(origin, entry ? entry->line : root->line,
                          "it must name its architecture, as in 'model: gpt'");
    }
    ww_model_kind kind = WW_MLP;
    if (config_find_kind(entry->text, &kind) != WW_SUCCESS) {
        return LINE_ERROR(origin, entry->line, "%s", ww_last_error());
    }
    return ww_config_defaults(kind, config);
}

static ww_status apply_tree(ww_config *config, const char *origin, const YamlNode *root,
                            bool starts_afresh)
{
    if (root->kind != YAML_MAP) {
        return LINE_ERROR(origin, root->line, "settings are lines of the form 'key: value'");
    }
    if (starts_afresh) {
        WW_TRY(start_from_model(config, origin, root));
    }
    /* This one clears two others, and the order of a file's keys should not matter. */
    const YamlNode *epochs = yaml_tree_find(root, "epochs");
    if (epochs) {
        WW_TRY(apply_entry(config, origin, epochs));
    }
    for (size_t i = 0; i < root->count; i++) {
        if (&root->children[i] != epochs) {
            WW_TRY(apply_entry(config, origin, &root->children[i]));
        }
    }
    return WW_SUCCESS;
}

ww_status config_parse(ww_config *config, const char *origin, const char *text, size_t length,
                       bool starts_afresh)
{
    YamlNode root;
    YamlError error;
    ww_config changed = starts_afresh ? (ww_config){0} : *config;
    ww_status status = yaml_tree_parse(text, length, &root, &error)
                           ? apply_tree(&changed, origin, &root, starts_afresh)
                           : LINE_ERROR(origin, error.line, "%s", error.message);
    yaml_tree_free(&root);
    if (status == WW_SUCCESS) {
        *config = changed;
    }
    return status;
}

static ww_status apply_file(ww_config *config, const char *path, bool starts_afresh)
{
    Buffer text = {0};
    ww_status status = read_bytes(path, YAML_MAX_BYTES, &text);
    if (status == WW_SUCCESS) {
        status = config_parse(config, path, text.data, text.bytes, starts_afresh);
    }
    free(text.data);
    return status;
}

ww_status ww_config_read(ww_config *config, const char *path)
{
    REQUIRE(config);
    REQUIRE(path);
    return apply_file(config, path, false);
}

ww_status ww_config_open(const char *name_or_path, ww_config *config)
{
    REQUIRE(name_or_path);
    REQUIRE(config);
    ww_model_kind kind = WW_MLP;
    if (config_find_kind(name_or_path, &kind) == WW_SUCCESS) {
        return ww_config_defaults(kind, config);
    }
    if (access(name_or_path, F_OK) != 0) {
        return ww_fail(WW_INVALID_ARGUMENT, "%s, or else a YAML file", ww_last_error());
    }
    return apply_file(config, name_or_path, true);
}

ww_status ww_config_set(ww_config *config, const char *assignment)
{
    REQUIRE(config);
    REQUIRE(assignment);
    const char *equals = strchr(assignment, '=');
    if (!equals) {
        return ww_fail(WW_INVALID_ARGUMENT, "'%s' is not of the form key=value", assignment);
    }
    char *key = strndup(assignment, (size_t)(equals - assignment));
    ww_status status = key ? config_assign(config, key, equals + 1) : check_host_memory(false);
    free(key);
    return status;
}
