/* What `warpwise` and the program that it builds for a model's commands agree on. */
#pragma once

#include "support/text.h"

/* Variables of the environment: a file for the results, as JSON, and the log's level and file. */
#define HANDOVER_RESULTS "WARPWISE_RESULTS"
#define HANDOVER_LOG_LEVEL "WARPWISE_LOG_LEVEL"
#define HANDOVER_LOG_FILE "WARPWISE_LOG_FILE"

/* As train's MODEL, any other file is a checkpoint. */
static inline bool is_settings_name(const char *path)
{
    return ends_with(path, ".yaml") || ends_with(path, ".yml");
}

static inline bool is_language_model_name(const char *architecture)
{
    return text_equals(architecture, "gpt") || text_equals(architecture, "gru");
}
