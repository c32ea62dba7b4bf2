#include "models/gpt2_folder.h"

#include "io/safetensors.h"
#include "io/tokenizer.h"
#include "models/checkpoint.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct Folder {
    const char *path;
    char config_path[PATH_MAX];
    json_t *config;
    Safetensors weights;
    const char *prefix; /* of the tensors' names */
} Folder;

/* The settings that would change the arithmetic, and the values that the gpt has. */
static const struct {
    const char *key, *allowed;
} FIXED_SETTINGS[] = {
    {"model_type", "[\"gpt2\"]"},
    {"activation_function", "[\"gelu_new\", \"gelu_pytorch_tanh\", \"gelu_fast\"]"},
    {"layer_norm_epsilon", "[1e-5]"},
    {"scale_attn_weights", "[true]"},
    {"scale_attn_by_inverse_layer_idx", "[false]"},
    {"add_cross_attention", "[false]"},
    {"tie_word_embeddings", "[true]"},
};

static bool is_among(const json_t *value, const char *list)
{
    json_t *allowed = json_loads(list, 0, NULL);
    bool is_found = false;
    for (size_t i = 0; i < json_array_size(allowed); i++) {
        is_found = is_found || json_equal(value, json_array_get(allowed, i));
    }
    json_decref(allowed);
    return is_found;
}

static ww_status check_fixed_settings(const Folder *folder)
{
    if (!json_is_object(folder->config)) {
        return FILE_ERROR(folder->config_path, "this is not a JSON object");
    }
    for (size_t i = 0; i < sizeof FIXED_SETTINGS / sizeof FIXED_SETTINGS[0]; i++) {
        const json_t *value = json_object_get(folder->config, FIXED_SETTINGS[i].key);
        if (value && !is_among(value, FIXED_SETTINGS[i].allowed)) {
            return FILE_ERROR(folder->config_path, "%s must be one of %s, as it is for GPT-2",
                              FIXED_SETTINGS[i].key, FIXED_SETTINGS[i].allowed);
        }
    }
    return WW_SUCCESS;
}

/* `transformers` may leave out a size that is the smallest GPT-2's. */
static ww_status read_size(const Folder *folder, const char *key, int64_t usual, int64_t *size)
{
    const json_t *value = json_object_get(folder->config, key);
    *size = value && !json_is_null(value) ? json_integer_value(value) : usual;
    if (*size < 1 || *size > 1 << 24) {
        return FILE_ERROR(folder->config_path, "%s must be a whole number from 1 to 2^24", key);
    }
    return WW_SUCCESS;
}

static ww_status read_sizes(const Folder *folder, ww_config *config)
{
    WW_TRY(read_size(folder, "vocab_size", 50257, &config->vocabulary));
    WW_TRY(read_size(folder, "n_positions", 1024, &config->context));
    WW_TRY(read_size(folder, "n_embd", 768, &config->width));
    WW_TRY(read_size(folder, "n_layer", 12, &config->layers));
    WW_TRY(read_size(folder, "n_head", 12, &config->heads));
    if (config->width % config->heads != 0) {
        return FILE_ERROR(folder->config_path, "n_head must divide n_embd");
    }
    int64_t hidden = 0;
    WW_TRY(read_size(folder, "n_inner", 4 * config->width, &hidden));
    if (hidden != 4 * config->width) {
        return FILE_ERROR(folder->config_path,
                          "n_inner must be 4 times n_embd, as it is for GPT-2");
    }
    return WW_SUCCESS;
}

/* Weights that are already good need a gentle rate, and their long context a small batch. */
static void suit_fine_tuning(ww_config *config)
{
    config->learning_rate = 5e-5f;
    config->dropout = 0.1f;
    config->steps = 0;
    config->least_steps = 0;
    config->epochs = 1;
    config->batch = 4;
    config->held_out_examples = 256;
    if (is_simulated()) {
        /* As in `transformers`. Rounding the weights there takes as long as several tokens. */
        config->precision = WW_PRECISION_FP32;
        config->batch = 1;
        config->sequence = ww_min(config->context, 16);
        config->steps = 4;
        config->evaluations = 1;
        config->held_out_examples = 2;
    }
}

static ww_status open_weights(Folder *folder)
{
    char path[PATH_MAX];
    WW_TRY(path_join(path, folder->path, "model.safetensors"));
    if (access(path, F_OK) != 0) {
        return FILE_ERROR(folder->path,
                          "there is no model.safetensors here. Weights in several "
                          "files, or in pytorch_model.bin, must be saved as that one");
    }
    WW_TRY(safetensors_open(path, &folder->weights));
    bool has_prefix = safetensors_find(&folder->weights, "transformer.wte.weight");
    folder->prefix = has_prefix ? "transformer." : "";
    return WW_SUCCESS;
}

/* Before anything is allocated for the sizes, the file must be large enough to bear them out. */
static ww_status check_depth_and_bulk(const Folder *folder, const ww_config *config)
{
    char name[64];
    snprintf(name, sizeof name, "%sh.%d.ln_1.weight", folder->prefix, (int)config->layers);
    if (safetensors_find(&folder->weights, name)) {
        return FILE_ERROR(folder->weights.path, "it has more than the %d layers of config.json",
                          (int)config->layers);
    }
    double width = (double)config->width;
    double rows = (double)(config->vocabulary + config->context);
    double elements = width * (rows + 12 * width * (double)config->layers);
    if (elements * sizeof(uint16_t) > (double)folder->weights.bytes) {
        return FILE_ERROR(folder->weights.path, "it is too small for the sizes in config.json");
    }
    return WW_SUCCESS;
}

static ww_status load_parameter(const Folder *folder, ww_model *model, const ww_parameter *about)
{
    char name[64];
    snprintf(name, sizeof name, "%s%s", folder->prefix, about->name);
    StoredTensor wanted = {name, TENSOR_F32, about->rank};
    memcpy(wanted.shape, about->shape, sizeof about->shape);
    float *values = malloc((size_t)about->count * sizeof *values);
    ww_status status = values ? safetensors_read(&folder->weights, &wanted, values) : no_memory();
    if (status == WW_SUCCESS && !are_finite(values, about->count)) {
        status = FILE_ERROR(folder->weights.path, "tensor '%s' holds a NaN or an infinity", name);
    }
    if (status == WW_SUCCESS) {
        status = ww_model_write(model, about->name, values, about->count);
    }
    free(values);
    return status;
}

static ww_status load(Folder *folder, ww_model **model)
{
    WW_TRY(path_join(folder->config_path, folder->path, "config.json"));
    if (access(folder->config_path, F_OK) != 0) {
        return FILE_ERROR(folder->path, "there is no config.json here. Give a checkpoint, or a "
                                        "folder with GPT-2's files");
    }
    WW_TRY(read_json(folder->config_path, &folder->config));
    WW_TRY(check_fixed_settings(folder));
    ww_config config;
    WW_TRY(ww_config_defaults(WW_GPT, &config));
    WW_TRY(read_sizes(folder, &config));
    suit_fine_tuning(&config);
    WW_TRY(open_weights(folder));
    WW_TRY(check_depth_and_bulk(folder, &config));

    WW_TRY(model_create_blank(&config, model));
    WW_TRY(tokenizer_read_gpt2(folder->path, &(*model)->encoding));
    for (int i = 0; ww_model_parameter(*model, i); i++) {
        WW_TRY(load_parameter(folder, *model, ww_model_parameter(*model, i)));
    }
    return WW_SUCCESS;
}

ww_status gpt2_load(const char *path, ww_purpose purpose, ww_model **model)
{
    Folder folder = {path};
    *model = NULL;
    if (purpose == WW_FOR_RESUMING) {
        return FILE_ERROR(path, "this is a folder, and only a checkpoint has a run to resume");
    }
    ww_status status = model_keep_if_made(load(&folder, model), model);
    safetensors_close(&folder.weights);
    json_decref(folder.config);
    return status;
}
