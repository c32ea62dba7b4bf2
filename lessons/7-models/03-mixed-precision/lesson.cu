/* One network, trained from the same start in each precision, with and without the two repairs. */
#include "update.cuh"

enum { BLOCK = 256, CHECKED_ROWS = 16, MARKS = 10 };

typedef struct Rung {
    const char *name;
    ww_type type;
    double tolerance; /* of the first gradient. Zero if it may underflow */
    bool tf32, drops_master, scales_loss;
} Rung;

typedef struct Study {
    long batch, parts, steps;
    ww_dataset *data;
    Examples training, held_out; /* on the card */
    Layout layout;
    float *first_parameters;
    Reference expected; /* for the first CHECKED_ROWS examples */
    ww_metrics fp32;    /* on the held-out examples, after training */
} Study;

typedef struct Run {
    Network net;
    float *device_velocity;
    Scaler *device_scaler;
} Run;

static void set_factor(const Run *run, double factor)
{
    Scaler scaler = {(float)factor};
    CHECK(cudaMemcpy(run->device_scaler, &scaler, sizeof scaler, cudaMemcpyHostToDevice));
}

static Run run_create(const Study *study, ww_type type, bool tf32)
{
    Run run = {network_create(&study->layout, study->first_parameters, type, study->batch),
               (float *)card_allocate(study->layout.count, sizeof(float)),
               (Scaler *)card_allocate(1, sizeof(Scaler))};
    run.net.tf32 = tf32;
    return run;
}

static void run_destroy(const Run *run)
{
    network_destroy(&run->net);
    CHECK(cudaFree(run->device_velocity));
    CHECK(cudaFree(run->device_scaler));
}

static void find_gradient(const Study *study, Run *run, long first, long rows)
{
    network_load(&run->net, &study->training, first, rows);
    network_forward(&run->net, rows, true);
    network_loss(&run->net, rows, &run->device_scaler->factor);
    network_backward(&run->net, rows, OVERWRITE_GRADIENT);
}

template <typename Narrow> static void launch_update(const Run *run, float rate, bool keeps_master)
{
    const Network *net = &run->net;
    long count = net->layout.count;
    update<<<blocks_for(count, BLOCK), BLOCK, 0, net->stream>>>(
        net->parameters, (Narrow *)net->weights, run->device_velocity, net->gradient, count, rate,
        keeps_master, run->device_scaler);
}

static void take_step(const Study *study, const Rung *rung, Run *run, long step)
{
    const Network *net = &run->net;
    long count = net->layout.count;
    long batches = study->training.count / study->batch;
    float rate = 1 / (float)study->steps; /* a longer run takes smaller steps */
    find_gradient(study, run, step % batches * study->batch, study->batch);
    if (rung->scales_loss) {
        find_overflow<<<blocks_for(count, BLOCK), BLOCK, 0, net->stream>>>(net->gradient, count,
                                                                           run->device_scaler);
    }
    if (rung->type == WW_F16) {
        launch_update<half>(run, rate, !rung->drops_master);
    } else if (rung->type == WW_BF16) {
        launch_update<nv_bfloat16>(run, rate, !rung->drops_master);
    } else {
        launch_update<float>(run, rate, true);
    }
    if (rung->scales_loss) {
        adjust_scale<<<1, 1, 0, net->stream>>>(run->device_scaler);
    }
}

/* Plain C can only afford a few rows. Each is given the weight that it has in a whole step, so that
 * its gradients are as small as they are in training. */
static double first_gradient_error(const Study *study, Run *run, double loss_scale)
{
    double factor = loss_scale * CHECKED_ROWS / (double)(study->batch * study->parts);
    set_factor(run, factor);
    clear_totals(&run->net);
    find_gradient(study, run, 0, CHECKED_ROWS);
    float *gradient = read_gradient(&run->net);
    for (long i = 0; i < study->layout.count; i++) {
        gradient[i] /= (float)factor;
    }
    double error = relative_distance(gradient, study->expected.gradient, study->layout.count);
    free(gradient);
    return error;
}

/* The share of layer l's dZ that is zero. GELU's slope never is, so these have underflowed. */
static double share_of_zeros(const Network *net, int l)
{
    long count = CHECKED_ROWS * net->layout.sizes[l + 1];
    uint16_t *bits = (uint16_t *)host_allocate(count, sizeof *bits);
    CHECK(cudaMemcpy(bits, net->grad_z[l], count * sizeof *bits, cudaMemcpyDeviceToHost));
    long zeros = 0;
    for (long i = 0; i < count; i++) {
        zeros += (bits[i] & 0x7fff) == 0;
    }
    free(bits);
    return (double)zeros / (double)count;
}

static void compare_scales(const Study *study)
{
    Run run = run_create(study, WW_F16, false);
    int last = study->layout.layers - 1;
    printf("\nLoss scale   zeros at the logits   in the first layer   gradient's error\n");
    for (int power = 0; power <= 44; power += 4) {
        double error = first_gradient_error(study, &run, ldexp(1, power));
        printf("      2^%-2d %20.1f%% %19.1f%% ", power, 100 * share_of_zeros(&run.net, last),
               100 * share_of_zeros(&run.net, 0));
        if (isfinite(error)) {
            printf("%18.1e\n", error);
        } else {
            printf("%18s\n", "overflow");
        }
    }
    run_destroy(&run);
}

/* The share of the first layer's weights, as the layers read them, that training has changed. */
static double share_moved(const Study *study, const Network *net)
{
    Network first = network_create(&study->layout, study->first_parameters, net->type, 1);
    long count = study->layout.bias_at[0];
    size_t size = size_of(net->type);
    char *before = (char *)host_allocate(count, size);
    char *after = (char *)host_allocate(count, size);
    CHECK(cudaMemcpy(before, first.weights, count * size, cudaMemcpyDeviceToHost));
    CHECK(cudaMemcpy(after, net->weights, count * size, cudaMemcpyDeviceToHost));
    long moved = 0;
    for (long i = 0; i < count; i++) {
        moved += memcmp(before + i * size, after + i * size, size) != 0;
    }
    free(before);
    free(after);
    network_destroy(&first);
    return (double)moved / (double)count;
}

/* Returns the time of a step. At each of MARKS places it notes the scaler, without waiting. */
static double train(const Study *study, const Rung *rung, Run *run, Scaler *history)
{
    /* Far too high, on purpose: a scale falls in a few steps, and rises in hundreds. */
    set_factor(run, rung->scales_loss ? 0x1p20 * (double)study->batch : 1 / (double)study->parts);
    Scaler *device_history = (Scaler *)card_allocate(MARKS, sizeof(Scaler));
    double start = now_ms();
    for (long mark = 0, step = 0; mark < MARKS; mark++) {
        for (; step < study->steps * (mark + 1) / MARKS; step++) {
            take_step(study, rung, run, step);
        }
        CHECK(cudaMemcpyAsync(device_history + mark, run->device_scaler, sizeof(Scaler),
                              cudaMemcpyDeviceToDevice, run->net.stream));
    }
    CHECK(cudaMemcpy(history, device_history, MARKS * sizeof(Scaler), cudaMemcpyDeviceToHost));
    double ms = (now_ms() - start) / (double)study->steps;
    CHECK(cudaFree(device_history));
    return ms;
}

static bool report(const Study *study, const char *name, bool is_right, double ms)
{
    double flops = 6.0 * (double)study->layout.count * (double)study->batch;
    return report_rung({.name = name, .is_right = is_right, .ms = ms, .flops = flops});
}

static bool run_rung(Study *study, const Rung *rung, Scaler *history)
{
    Run run = run_create(study, rung->type, rung->tf32);
    double examples = (double)(study->batch * study->parts);
    double error = first_gradient_error(study, &run, rung->scales_loss ? examples : 1);
    bool is_right = is_close(read_metrics(run.net.totals).loss, study->expected.loss, 0.02, 0);
    if (rung->tolerance > 0) {
        is_right &= is_between("the error of the gradient", error, 0, rung->tolerance);
    }

    find_gradient(study, &run, 0, study->batch); /* loads the kernels, before the clock starts */
    double ms = train(study, rung, &run, history);
    ww_metrics metrics = network_measure(&run.net, &study->held_out);
    printf("%-12s %16.1e %14.1f%% %14.3f %9.1f%%\n", rung->name, error,
           100 * share_moved(study, &run.net), metrics.loss, 100 * metrics.accuracy);
    run_destroy(&run);

    /* A rung with both repairs must learn nearly as much as fp32, which must learn something. */
    if (rung->type == WW_F32 && !rung->tf32) {
        study->fp32 = metrics;
        is_right &= is_between("the held-out loss", metrics.loss, 0, 0.9 * study->expected.loss);
    } else if (rung->tolerance > 0 && !rung->drops_master) {
        double slack = rung->scales_loss ? 0.25 : 0.02; /* skipped steps teach nothing */
        is_right &= is_between("the held-out loss", metrics.loss, 0, study->fp32.loss + slack);
    }
    return report(study, rung->name, is_right, ms);
}

static void show_history(const Study *study, const Scaler *history)
{
    printf("\nAfter step   ");
    for (long mark = 0; mark < MARKS; mark++) {
        printf(" %5ld", study->steps * (mark + 1) / MARKS);
    }
    printf("\nlog2 of scale");
    for (int mark = 0; mark < MARKS; mark++) {
        printf(" %5.0f", log2(history[mark].factor * (double)study->parts));
    }
    printf("\nsteps skipped");
    for (int mark = 0; mark < MARKS; mark++) {
        printf(" %5d", history[mark].skipped_steps);
    }
    printf("\n");
}

static bool run_library(const Study *study)
{
    ww_config config;
    ww_progress result;
    LIBRARY(ww_config_defaults(WW_MLP, &config));
    config.precision = WW_PRECISION_FP16;
    config.width = study->layout.sizes[1];
    config.layers = study->layout.layers - 1;
    config.batch = study->batch;
    config.steps = study->steps;
    config.evaluations = 1;
    if (config.width <= 64) {
        config.learning_rate = 0.02f; /* the default is for wider models, and longer runs */
    }
    ww_model_destroy(trained_model(&config, study->data, &result));

    printf("\nThe library, with AdamW: %.1f%% right, %ld steps skipped, and a scale of 2^%.0f.\n",
           100 * result.held_out.accuracy, (long)result.skipped_steps, log2(result.loss_scale));
    double wanted = 0.7 * study->fp32.accuracy; /* it has another recipe */
    bool is_right = is_between("the accuracy", result.held_out.accuracy, fmin(wanted, 0.4), 1);
    return report(study, "library", is_right, result.step_ms);
}

int main(int argc, char **argv)
{
    const Rung rungs[] = {
        {.name = "fp32", .type = WW_F32, .tolerance = 1e-5},
        {.name = "tf32", .type = WW_F32, .tolerance = 5e-3, .tf32 = true},
        {.name = "bf16-alone", .type = WW_BF16, .tolerance = 3e-2, .drops_master = true},
        {.name = "bf16-master", .type = WW_BF16, .tolerance = 3e-2},
        {.name = "fp16-master", .type = WW_F16},
        {.name = "fp16-scaled", .type = WW_F16, .tolerance = 5e-3, .scales_loss = true},
    };
    long width = is_simulated() ? 32 : 2048;
    long layers = is_simulated() ? 2 : 3;
    Study study = {.batch = is_simulated() ? 16 : 4096,
                   .parts = is_simulated() ? 1 << 19 : 1024,
                   .steps = is_simulated() ? 30 : 200};
    const Setting settings[] = {{"width", &width, 16, 4096},
                                {"layers", &layers, 1, MAX_LAYERS - 1},
                                {"batch", &study.batch, CHECKED_ROWS, 1 << 14},
                                {"parts", &study.parts, 1, 1 << 24},
                                {"steps", &study.steps, 20, 100000}};
    read_settings(argc, argv, settings, COUNT_OF(settings));

    study.data = draw_digits(20 * study.batch, 8 * study.batch, 1);
    study.training = examples_on_card(study.data, &study.data->training);
    study.held_out = examples_on_card(study.data, &study.data->held_out);
    study.layout = lay_out(pixels_of(study.data), width, (int)layers, WW_GELU);
    study.first_parameters = first_parameters(&study.layout);
    study.expected =
        plain_gradient(&study.layout, study.first_parameters, &study.data->training, CHECKED_ROWS);

    bool is_right = true;
    Scaler history[MARKS];
    printf("Rung         gradient's error   weights moved  held-out loss   accuracy\n");
    for (int i = 0; i < COUNT_OF(rungs); i++) {
        is_right &= run_rung(&study, &rungs[i], history);
    }
    compare_scales(&study);
    show_history(&study, history);
    is_right &= run_library(&study);

    free_on_card(&study.training);
    free_on_card(&study.held_out);
    free(study.first_parameters);
    free(study.expected.gradient);
    ww_dataset_close(study.data);
    return is_right ? 0 : EXIT_WRONG;
}
