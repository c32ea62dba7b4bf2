/* The settings as a table, which the readers, the writer and the checks all go by. */
#pragma once

#include "models/model.h"

/* Refuses a value that is out of range, as one set directly in the struct may be. */
ww_status config_check(const ww_config *config);

/* Refuses a change to what the parameters' shapes or meanings depend on. */
ww_status config_check_same_sizes(const ww_config *before, const ww_config *after);

/* The architecture of that name. */
ww_status config_find_kind(const char *name, ww_model_kind *kind);

ww_status config_assign(ww_config *config, const char *key, const char *text);

/* Applies YAML, which messages call `origin`. With `starts_afresh` it must name a `model`, and goes
 * over that one's defaults. A failure leaves `config` as it was. */
ww_status config_parse(ww_config *config, const char *origin, const char *text, size_t length,
                       bool starts_afresh);

/* The tokens in a training example, or 1 for a model that takes none. */
int64_t config_sequence(const ww_config *config);
