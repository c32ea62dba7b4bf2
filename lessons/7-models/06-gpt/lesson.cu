/* Makes a GPT's training step faster, one change at a time. Then it trains the model, and samples.
 */
#include "../reviews.h"
#include "sampling.h"

#include <warpwise/generate.h>

static const char *const LEVEL_NAMES[LEVELS] = {"step-fp32",   "step-tf32",       "step-bf16",
                                                "step-flash",  "step-epilogues",  "step-grouped",
                                                "step-norms",  "step-classifier", "step-recompute",
                                                "step-chains", "step-implied",    "step-graph"};

enum { TIMED_STEPS = 4, REPEATS = 5, BYTE_TOKENS = 256, SHOWN_TOKENS = 200 };

typedef struct Experiment {
    ww_dataset *data;
    ww_model *model; /* untrained. Its `steps` are those that each rung is checked over */
    long steps;      /* of the real run */
    float *parameters;
    float *gradient; /* of the first batch, from the library in fp32 */
    double loss;     /* of the first rung's last step */
} Experiment;

/* Two for each weight and token going forward, and twice that going back. Attention's products
 * count for half, since the mask hides half of the scores. */
static double flops_of_step(const ww_config *config)
{
    double width = (double)config->width;
    double in_block = 12 * width * width + (double)config->context * width;
    double weights = (double)config->layers * in_block + (double)config->vocabulary * width;
    return 6 * weights * (double)(config->batch * config->context);
}

static void take_timed_steps(void *gpt)
{
    for (int step = 0; step < TIMED_STEPS; step++) {
        take_step((Gpt *)gpt);
    }
}

static bool has_same_loss(const Experiment *experiment, double loss)
{
    return is_between("the loss", loss, 0.98 * experiment->loss, 1.02 * experiment->loss);
}

static float *first_gradient(const Experiment *experiment)
{
    ww_config config = *ww_model_config(experiment->model);
    config.precision = WW_PRECISION_FP32;
    Transformer net = transformer_create(experiment->model, &config, experiment->parameters);
    ww_examples_args feed = training_feed_of(&net, experiment->data);
    LIBRARY(ww_examples_gather(&feed, net.stream));
    float *gradient = library_gradient(&net, &config);
    transformer_destroy(&net);
    return gradient;
}

static double error_of_gradient(const Experiment *experiment, const Transformer *net)
{
    float *gradient = (float *)host_copy_of(net->gradient, net->count, sizeof(float));
    double error = gradient_error(gradient, experiment->gradient, net->count);
    free(gradient);
    return error;
}

static bool run_level(Experiment *experiment, Level level)
{
    Gpt *gpt = gpt_create(experiment->model, experiment->parameters, level);
    Transformer *net = &gpt->net;
    gpt->feed = training_feed_of(net, experiment->data);
    take_step(gpt);
    double error = error_of_gradient(experiment, net);
    size_t launches = capture_step(gpt);
    double loss = take_metrics(net).loss;
    for (long step = 1; step < net->config.steps; step++) {
        take_step(gpt);
        loss = take_metrics(net).loss;
    }
    experiment->loss = level == FP32 ? loss : experiment->loss;
    double mebibytes = (double)(net->allocated_bytes + net->workspace.bytes) / (1 << 20);
    printf("%-16s %7.4f %8.1f %9zu %15.0e\n", LEVEL_NAMES[level], loss, mebibytes, launches, error);

    double tolerance = level == FP32 ? 1e-4 : level == TF32 ? 4e-3 : 3e-2;
    Row row = {LEVEL_NAMES[level], is_between("the gradient's error", error, 0, tolerance) &&
                                       has_same_loss(experiment, loss)};
    if (!is_simulated()) {
        row.ms = median_ms(host_clock_ms, take_timed_steps, gpt, REPEATS) / TIMED_STEPS;
        row.flops = flops_of_step(&net->config);
    }
    gpt_destroy(gpt);
    return report_rung(row);
}

static ww_model *trained_for(const Experiment *experiment, long steps, ww_progress *result)
{
    ww_config config = *ww_model_config(experiment->model);
    config.steps = steps;
    return trained_model(&config, experiment->data, result);
}

/* It is checked over the same few steps as the others, and timed over the real run. */
static bool run_library(const Experiment *experiment, ww_model **model)
{
    const ww_config *config = ww_model_config(experiment->model);
    ww_progress result;
    *model = trained_for(experiment, config->steps, &result);
    printf("%-16s %7.4f %8.1f\n\n", "step-library", result.loss,
           (double)result.device_bytes / (1 << 20));
    bool is_right = has_same_loss(experiment, result.loss);
    if (experiment->steps > config->steps) {
        ww_model_destroy(*model);
        *model = trained_for(experiment, experiment->steps, &result);
    }
    printf("After %ld steps the loss is %.3f, and on held-out text %.3f.\n\n", (long)result.step,
           result.loss, result.held_out.loss);
    return report_rung({"step-library", is_right, result.step_ms, 0, flops_of_step(config)});
}

static bool sample_by_hand(const char *name, ww_model *model, bool has_cache)
{
    const ww_config *config = ww_model_config(model);
    Sampler sampler = sampler_create(model, has_cache);
    write_texts(&sampler);
    int32_t *text = (int32_t *)host_copy_of(sampler.texts, config->context, sizeof *text);
    float *probabilities = probabilities_after(model, text);
    Row row = {name, kept_to_top_k(config, text, probabilities) &&
                         has_right_logits(sampler.gpt, probabilities)};
    if (!is_simulated()) {
        row.ms = host_clock_ms(write_texts, &sampler) / (double)(config->context - 1);
    }
    free(text);
    free(probabilities);
    gpt_destroy(sampler.gpt);
    return report_rung(row);
}

static bool keep_piece(const ww_piece *piece, void *context)
{
    int32_t **next = (int32_t **)context; /* where the first text's next token goes */
    if (piece->sample == 0) {
        **next = piece->token;
        ++*next;
    }
    return true;
}

/* The first text, which fills the context. The caller frees it. */
static int32_t *generate(ww_model *model, long samples, float temperature, long top_k, double *ms)
{
    long context = ww_model_config(model)->context;
    int32_t *text = (int32_t *)host_allocate((size_t)context, sizeof *text);
    text[0] = FIRST_TOKEN;
    int32_t *next = text + 1;
    ww_generation generation = {NULL, text, 1, context - 1, temperature, top_k};
    generation.on_piece = keep_piece;
    generation.context = (void *)&next;
    ww_generator *generator = NULL;
    ww_generation_report report;
    LIBRARY(ww_generator_create(model, samples, &generator));
    LIBRARY(ww_generate(generator, &generation, &report));
    ww_generator_destroy(generator);
    *ms = report.token_ms;
    return text;
}

static bool sample_by_library(ww_model *model)
{
    const ww_config *config = ww_model_config(model);
    Row row = {"sample-library"};
    int32_t *text = generate(model, config->batch, TEMPERATURE, TOP_K, &row.ms);
    float *probabilities = probabilities_after(model, text);
    row.is_right = kept_to_top_k(config, text, probabilities);
    free(text);
    free(probabilities);
    return report_rung(row);
}

/* Newlines are shown as spaces, and any other byte that is not printable ASCII as '?'. */
static void show_sample(ww_model *model, float temperature, long top_k)
{
    enum { LINE = 100 };
    double ms = 0;
    int32_t *text = generate(model, 1, temperature, top_k, &ms);
    printf("Temperature %g, top-k %ld:", temperature, top_k);
    for (long i = 0; i + 1 < ww_model_config(model)->context && i < SHOWN_TOKENS; i++) {
        int32_t byte = text[i + 1] == '\n' ? ' ' : text[i + 1];
        printf("%s%c", i % LINE ? "" : "\n  ", byte >= ' ' && byte <= '~' ? byte : '?');
    }
    printf("\n");
    free(text);
}

static ww_config read_config(int argc, char **argv, long *steps)
{
    long heads = 1;
    long layers = 1;
    long context = 8;
    long batch = 2;
    long vocabulary = BYTE_TOKENS;
    long checked_steps = 2;
    const Setting settings[] = {
        {"heads", &heads, 1, 16},
        {"layers", &layers, 1, MAX_BLOCKS},
        {"context", &context, 4, 1024},
        {"batch", &batch, 1, 1024},
        {"vocabulary", &vocabulary, BYTE_TOKENS, 1 << 16},
        {"checked_steps", &checked_steps, 2, 20},
        {"steps", steps, 0, 1000000},
    };
    read_settings(argc, argv, settings, COUNT_OF(settings));

    ww_config config;
    LIBRARY(ww_config_defaults(WW_GPT, &config));
    config.width = (is_simulated() ? 32 : 64) * heads;
    config.heads = heads;
    config.layers = layers;
    config.context = context;
    config.batch = batch;
    config.vocabulary = vocabulary;
    config.steps = checked_steps;
    config.precision = WW_PRECISION_BF16;
    config.optimizer = WW_ADAM;
    config.weight_decay = 0;
    config.evaluations = 1;
    config.held_out_examples = (is_simulated() ? 1 : 16) * batch;
    return config;
}

int main(int argc, char **argv)
{
    Experiment experiment = {};
    ww_config config = read_config(argc, argv, &experiment.steps);
    const char *path = getenv("GPT_TEXT_PATH");
    bool has_own_text = path && *path;
    experiment.data = has_own_text ? open_data(path, &config) : open_reviews(&config);
    printf("%s: %s\n", has_own_text ? "Your text" : "Made-up reviews, as GPT_TEXT_PATH is not set",
           ww_dataset_summary(experiment.data));
    LIBRARY(ww_model_create(&config, experiment.data, &experiment.model));
    experiment.parameters = read_all(experiment.model, ww_model_read);
    experiment.gradient = first_gradient(&experiment);

    printf("Step %-11ld %7s %8s %9s %15s\n", (long)config.steps, "loss", "MiB", "launches",
           "gradient error");
    bool is_right = true;
    for (int level = 0; level < LEVELS; level++) {
        is_right &= run_level(&experiment, (Level)level);
    }
    ww_model *model = NULL;
    is_right &= run_library(&experiment, &model);
    is_right &= sample_by_hand("sample-whole", model, false);
    is_right &= sample_by_hand("sample-cache", model, true);
    is_right &= sample_by_library(model);
    if (experiment.steps > config.steps) {
        show_sample(model, 0, 0);
        show_sample(model, TEMPERATURE, 0);
        show_sample(model, 2, 0);
        show_sample(model, 2, TOP_K);
    }

    free(experiment.parameters);
    free(experiment.gradient);
    ww_model_destroy(model);
    ww_model_destroy(experiment.model);
    ww_dataset_close(experiment.data);
    return is_right ? 0 : EXIT_WRONG;
}
