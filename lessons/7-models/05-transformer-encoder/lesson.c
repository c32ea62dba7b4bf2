/* Builds a transformer encoder a part at a time, and trains each stage to classify texts. */
#include "../reviews.h"
#include "checks.h"

typedef struct Experiment {
    ww_dataset *data;
    ww_model *model; /* untrained */
    ww_config config;
    float *parameters;
} Experiment;

typedef struct Rung {
    const char *name;
    Parts parts;
    ww_optimizer_kind optimizer;
} Rung;

static const Rung RUNGS[] = {
    {"bag", BAG, WW_ADAM},
    {"attention", ATTENTION, WW_ADAM},
    {"positions", POSITIONS, WW_ADAM},
    {"block", WHOLE_BLOCK, WW_ADAM},
    {"sgd", WHOLE_BLOCK, WW_SGD},
};

#define SGD_RATE 0.1f

/* In fewer steps the loss need not fall. */
enum { STEPS_TO_LEARN = 40 };

typedef struct Outcome {
    double first_loss, last_loss; /* over the first and the last tenth of the steps */
    ww_metrics held_out;
    ww_metrics unmasked; /* the same texts, with no padding mask */
    double step_ms;
} Outcome;

static ww_metrics measure(Encoder *encoder, ww_examples_args feed)
{
    for (; feed.first < feed.count; feed.first += feed.batch) {
        LIBRARY(ww_examples_gather(&feed, encoder->net.stream));
        forward(encoder);
    }
    return take_metrics(&encoder->net);
}

static double mean_loss_of_steps(Encoder *encoder, const ww_examples_args *feed, long steps)
{
    for (long step = 0; step < steps; step++) {
        take_step(encoder, feed);
    }
    return take_metrics(&encoder->net).loss;
}

static Outcome train(Encoder *encoder, const ww_dataset *data, bool tries_no_mask)
{
    Transformer *net = &encoder->net;
    ww_examples_args feed = training_feed_of(net, data);
    long tenth = blocks_for((size_t)net->config.steps, 10);
    long between = net->config.steps - 2 * tenth;
    Outcome outcome = {mean_loss_of_steps(encoder, &feed, tenth)};
    double start = now_ms();
    mean_loss_of_steps(encoder, &feed, between);
    outcome.step_ms = (now_ms() - start) / (double)between;
    outcome.last_loss = mean_loss_of_steps(encoder, &feed, tenth);

    ww_examples_args held_out = feed_of(net, &data->held_out);
    outcome.held_out = measure(encoder, held_out);
    if (tries_no_mask) {
        encoder->mask = NULL;
        outcome.unmasked = measure(encoder, held_out);
    }
    return outcome;
}

/* Compares the first step's gradient with that of the library's encoder in some precision. */
static bool agrees_with_library(const Experiment *experiment, ww_precision precision,
                                double tolerance)
{
    ww_config config = experiment->config;
    Encoder *encoder =
        encoder_create(experiment->model, config, experiment->parameters, WHOLE_BLOCK);
    Transformer *net = &encoder->net;
    ww_examples_args feed = training_feed_of(net, experiment->data);
    take_step(encoder, &feed);
    config.precision = precision;
    float *ours = host_copy_of(net->gradient, net->count, sizeof(float));
    float *theirs = library_gradient(net, &config);
    double error = gradient_error(theirs, ours, net->count);
    free(ours);
    free(theirs);
    encoder_destroy(encoder);
    return is_between("the distance from the library's gradient", error, 0, tolerance);
}

static void print_outcome(const char *name, double training_loss, ww_metrics held_out)
{
    printf("%-12s %13.3f %15.3f %18.1f%%\n", name, training_loss, held_out.loss,
           100 * held_out.accuracy);
}

static bool has_learnt(const ww_config *config, double first_loss, double last_loss)
{
    double most = config->steps < STEPS_TO_LEARN ? 10 * first_loss : first_loss;
    return is_between("the last training loss", last_loss, 0, most);
}

static Row run_rung(const Experiment *experiment, const Rung *rung, Outcome *block)
{
    ww_config config = experiment->config;
    config.optimizer = rung->optimizer;
    config.learning_rate = rung->optimizer == WW_SGD ? SGD_RATE : config.learning_rate;
    bool is_block = rung->parts == WHOLE_BLOCK && rung->optimizer == WW_ADAM;
    bool is_right = rung->optimizer == WW_SGD || is_wired_right(config, rung->parts);
    if (is_block) {
        is_right &= agrees_with_library(experiment, WW_PRECISION_FP32, 1e-4);
    }

    Encoder *encoder =
        encoder_create(experiment->model, config, experiment->parameters, rung->parts);
    Outcome outcome = train(encoder, experiment->data, is_block);
    encoder_destroy(encoder);
    if (is_block) {
        *block = outcome;
    }
    print_outcome(rung->name, outcome.last_loss, outcome.held_out);
    is_right &= has_learnt(&config, outcome.first_loss, outcome.last_loss);
    return (Row){rung->name, is_right, outcome.step_ms};
}

typedef struct LastTenth {
    double losses;
    int64_t steps, reported_step;
} LastTenth;

static void add_to_last_tenth(const ww_progress *progress, void *context)
{
    LastTenth *tenth = context;
    int64_t steps = progress->step - tenth->reported_step;
    if (progress->step > progress->steps - blocks_for((size_t)progress->steps, 10)) {
        tenth->losses += progress->loss * (double)steps;
        tenth->steps += steps;
    }
    tenth->reported_step = progress->step;
}

static Row run_library(const Experiment *experiment, const Outcome *block)
{
    ww_config config = experiment->config;
    config.precision = WW_PRECISION_BF16;
    ww_model *model = NULL;
    LastTenth tenth = {0};
    ww_train_options options = {.report = add_to_last_tenth, .context = &tenth};
    ww_progress result;
    LIBRARY(ww_model_create(&config, experiment->data, &model));
    LIBRARY(ww_model_train(model, experiment->data, &options, &result));
    ww_model_destroy(model);

    double loss = tenth.losses / (double)tenth.steps;
    print_outcome("library", loss, result.held_out);
    bool is_right = agrees_with_library(experiment, WW_PRECISION_BF16, 0.05) &&
                    has_learnt(&config, block->first_loss, loss);
    return (Row){"library", is_right, result.step_ms};
}

static ww_dataset *open_fortunes(const ww_config *config)
{
    const char *path = find_data("FORTUNES_PATH", "/usr/share/games/fortunes",
                                 "  apt-get install fortunes\n"
                                 "  set FORTUNES_PATH to a folder with a text file for each class\n"
                                 "  add --set fortunes=0, to learn from made-up reviews\n");
    return open_data(path, config);
}

static ww_config read_config(int argc, char **argv, long *fortunes)
{
    long heads = 1;
    long layers = 1;
    long context = 8;
    long batch = 16;
    long steps = 40;
    const Setting settings[] = {
        {"fortunes", fortunes, 0, 1},       {"heads", &heads, 1, 16},
        {"layers", &layers, 1, MAX_BLOCKS}, {"context", &context, 8, 1024},
        {"batch", &batch, 1, 4096},         {"steps", &steps, 3, 1000000},
    };
    read_settings(argc, argv, settings, COUNT_OF(settings));

    ww_config config;
    LIBRARY(ww_config_defaults(WW_ENCODER, &config));
    config.width = 32 * heads;
    config.heads = heads;
    config.layers = layers;
    config.context = context;
    config.batch = batch;
    config.steps = steps;
    config.precision = WW_PRECISION_FP32;
    config.optimizer = WW_ADAM;
    config.learning_rate = 0.2f / (float)config.width;
    config.dropout = config.weight_decay = 0;
    config.evaluations = 1;
    config.held_out_examples = 0;
    return config;
}

/* Trains every rung on the data, which it closes, and adds what it finds to the rows. */
static void run_ladder(const char *title, ww_dataset *data, const ww_config *config, Row *rows)
{
    const char *summary = ww_dataset_summary(data);
    const char *counts = strstr(summary, "texts, with"); /* after any notes about the files */
    printf("%s: %s", title, counts ? counts : summary);
    if (data->held_out.count == 0) {
        fprintf(stderr, "there are too few texts to hold any out\n");
        exit(EXIT_BAD_INPUT);
    }
    /* A short run should not spend most of its time measuring. */
    if (data->held_out.count > config->steps * config->batch) {
        data->held_out.count = config->steps * config->batch;
    }
    Experiment experiment = {data};
    LIBRARY(ww_model_create(config, data, &experiment.model));
    experiment.config = *ww_model_config(experiment.model);
    experiment.parameters = read_all(experiment.model, ww_model_read);

    printf("%-12s %13s %15s %19s\n", "", "training loss", "held-out loss", "held-out accuracy");
    Outcome block = {0};
    for (int i = 0; i <= COUNT_OF(RUNGS); i++) {
        bool was_right = !rows[i].name || rows[i].is_right;
        rows[i] = i < COUNT_OF(RUNGS) ? run_rung(&experiment, &RUNGS[i], &block)
                                      : run_library(&experiment, &block);
        rows[i].is_right &= was_right;
    }
    printf("With its masks taken away, block has a held-out loss of %.3f, and gets %.1f%%.\n\n",
           block.unmasked.loss, 100 * block.unmasked.accuracy);
    free(experiment.parameters);
    ww_model_destroy(experiment.model);
    ww_dataset_close(data);
}

int main(int argc, char **argv)
{
    long uses_fortunes = 0;
    ww_config config = read_config(argc, argv, &uses_fortunes);
    ww_dataset *fortunes = uses_fortunes ? open_fortunes(&config) : NULL;
    Row rows[COUNT_OF(RUNGS) + 1] = {0};
    run_ladder("Reviews", open_reviews(&config), &config, rows);
    if (fortunes) {
        run_ladder("Fortunes", fortunes, &config, rows);
    }
    bool is_right = true;
    for (int i = 0; i < COUNT_OF(rows); i++) {
        is_right &= report_rung(rows[i]);
    }
    return is_right ? 0 : EXIT_WRONG;
}
