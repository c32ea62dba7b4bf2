#include "models/config.h"

static const ww_config COMMON = {
    .width = 256,
    .layers = 1,
    .channels = 32,
    .context = 256,
    .loss_scaling = true,
    .seed = 1,
    .batch = 256,
    .micro_batches = 1,
    .least_steps = 300,
    .optimizer = WW_ADAMW,
    .learning_rate = 2e-3f,
    .schedule = WW_COSINE,
    .warmup = 0.05f,
    .final_rate = 0.02f,
    .beta1 = 0.9f,
    .beta2 = 0.999f,
    .epsilon = 1e-8f,
    .weight_decay = 0.05f,
    .evaluations = 10,
    .checkpoint_seconds = 60,
    .graph = true,
    .overlap = true,
    .fuse = true,
    .recompute = WW_RECOMPUTE_IF_CHEAP,
};

static void suit_tokens(ww_config *config)
{
    config->batch = 64;
    config->final_rate = 0.1f;
    config->beta2 = 0.99f;
    config->weight_decay = 0.1f;
    config->max_norm = 1;
    config->held_out_examples = 4096;
}

static void suit_a_card(ww_config *config)
{
    switch (config->model) {
    case WW_MLP:
        config->epochs = 20;
        break;
    case WW_CNN:
        config->width = 128;
        config->layers = 2;
        config->epochs = 8;
        break;
    case WW_GRU:
        suit_tokens(config);
        config->layers = 2;
        config->learning_rate = 4e-3f;
        config->epochs = 6;
        break;
    case WW_GPT:
        suit_tokens(config);
        config->width = 384;
        config->layers = 6;
        config->learning_rate = 1e-3f;
        config->epochs = 6;
        break;
    case WW_ENCODER:
        suit_tokens(config);
        config->width = 128;
        config->layers = 2;
        config->context = 128;
        config->dropout = 0.1f;
        config->learning_rate = 1e-3f;
        config->epochs = 3;
        break;
    }
}

/* It is some ten thousand times slower than a card, and a run should still take a minute or two. */
static void suit_the_simulator(ww_config *config)
{
    config->evaluations = 4;
    config->learning_rate = 5e-3f;
    config->least_steps = 0;
    switch (config->model) {
    case WW_MLP:
        config->width = 64;
        config->epochs = 1;
        config->least_steps = 200;
        config->evaluations = 2;
        break;
    case WW_CNN:
        config->width = 32;
        config->channels = 8;
        config->batch = 32;
        config->steps = 200;
        config->held_out_examples = 1024;
        break;
    default:
        config->width = 64;
        config->layers = config->model == WW_GPT ? 2 : 1;
        config->context = 32;
        config->batch = 16;
        config->steps = 200;
        config->held_out_examples = 256;
    }
}

/* Before sm_80 the tensor cores take no bf16. */
static ww_precision fastest_precision(void)
{
    int device = 0;
    int major = 8;
    if (cudaGetDevice(&device) == cudaSuccess) {
        cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    }
    return major >= 8 ? WW_PRECISION_BF16 : WW_PRECISION_FP16;
}

ww_status ww_config_defaults(ww_model_kind kind, ww_config *config)
{
    REQUIRE(config);
    ww_config defaults = COMMON;
    defaults.model = kind;
    WW_TRY(config_check(&defaults));
    defaults.precision = fastest_precision();
    suit_a_card(&defaults);
    if (is_simulated()) {
        suit_the_simulator(&defaults);
    }
    *config = defaults;
    return WW_SUCCESS;
}
