/* Training on batches: how to work out a batch's gradient, in what order to take the examples, how
 * many to take at once, and then the library's MLP and CNN. */
#include "epochs.h"
#include "gradients.h"

enum { USUAL_BATCH = 64, LEAST_BATCH = 16, MOST_BATCH = 4096, REPEATS = 15 };

typedef struct Study {
    ww_dataset *data;
    bool is_fashion;
    float rate;                  /* one that suits USUAL_BATCH */
    Examples training, held_out; /* on the card */
    float *first_parameters;
    Network net;
} Study;

static void start_again(Study *study)
{
    size_t bytes = study->net.layout.count * sizeof(float);
    CHECK(
        cudaMemcpy(study->net.parameters, study->first_parameters, bytes, cudaMemcpyHostToDevice));
}

static double gradient_error(const Network *net, const double *expected)
{
    float *gradient = read_gradient(net);
    double error = relative_distance(gradient, expected, net->layout.count);
    free(gradient);
    return error;
}

/* The rungs are timed as graphs, which leaves out the host's part. */
static cudaGraphExec_t capture(Work *work, Batch *batch)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    host_clock_ms(work, batch); /* loads the kernels, and grows the workspace */
    CHECK(cudaStreamBeginCapture(batch->net->stream, cudaStreamCaptureModeGlobal));
    work(batch);
    CHECK(cudaStreamEndCapture(batch->net->stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return executable;
}

static void replay(void *executable)
{
    CHECK(cudaGraphLaunch((cudaGraphExec_t)executable, 0));
}

static bool run_rung(const char *name, Work *work, Batch *batch, const Reference *expected)
{
    if (batch->uses_cublas && !multiply_by_cublas) {
        report_skipped(name, "it needs a GPU and cuBLAS");
        return true;
    }
    Network *net = batch->net;
    cudaGraphExec_t executable = capture(work, batch);
    poison(net->gradient, net->layout.count * sizeof(float));
    clear_totals(net);
    host_clock_ms(replay, executable);
    /* Rounding alone gives 1e-6. There is room for a ReLU that lands on the other side of zero. */
    double error = gradient_error(net, expected->gradient);
    bool is_right = is_between("the error of the gradient", error, 0, 5e-3) &&
                    is_close(read_metrics(net->totals).loss, expected->loss, 1e-4, 0);
    double ms = is_simulated() ? 0 : median_ms(event_clock_ms, replay, executable, REPEATS);
    CHECK(cudaGraphExecDestroy(executable));
    return report_rung({.name = name, .is_right = is_right, .ms = ms});
}

static bool run_ladder(Study *study, long rows)
{
    const Layout *layout = &study->net.layout;
    Reference expected =
        plain_gradient(layout, study->first_parameters, &study->data->training, rows);
    Batch ours = batch_create(&study->net, &study->training, rows);
    ours.device_each = (float *)card_allocate(rows * layout->count, sizeof(float));
    Batch theirs = ours;
    theirs.uses_cublas = true;

    bool is_right = run_rung("one-by-one", one_by_one, &ours, &expected);
    is_right &= run_rung("batched", batched, &ours, &expected);
    is_right &= run_rung("batched-cublas", batched, &theirs, &expected);
    is_right &= run_rung("one-product", one_product, &ours, &expected);
    is_right &= run_rung("one-product-cublas", one_product, &theirs, &expected);
    is_right &= run_rung("micro-batches", micro_batches, &ours, &expected);
    CHECK(cudaFree(ours.device_shares));
    CHECK(cudaFree(ours.device_each));
    free(expected.gradient);
    return is_right;
}

typedef struct Epoch {
    double ms;
    ww_metrics seen;     /* by the batches themselves, each just before its step */
    ww_metrics held_out; /* at the end */
} Epoch;

static Epoch run_epoch(Study *study, Order order, long batch, float rate)
{
    Network *net = &study->net;
    int *device_order = make_order(&study->data->training, order);
    start_again(study);
    clear_totals(net);
    double start = now_ms();
    train_epoch(net, &study->training, device_order, batch, rate);
    Epoch epoch = {now_ms() - start, read_metrics(net->totals)};
    epoch.held_out = network_measure(net, &study->held_out);
    CHECK(cudaFree(device_order));
    return epoch;
}

static bool compare_orders(Study *study)
{
    const char *names[] = {"sorted by class", "as stored", "sorted, then shuffled"};
    double accuracies[COUNT_OF(names)];
    printf("%-22s %18s %10s\n", "Order", "right in training", "held out");
    for (int order = BY_CLASS; order <= SHUFFLED; order++) {
        Epoch epoch = run_epoch(study, (Order)order, USUAL_BATCH, study->rate);
        accuracies[order] = epoch.held_out.accuracy;
        printf("%-22s %17.1f%% %9.1f%%\n", names[order], 100 * epoch.seen.accuracy,
               100 * epoch.held_out.accuracy);
    }
    double wanted = fmax(accuracies[BY_CLASS], study->is_fashion ? 0.8 : 0.25);
    bool is_right = is_between("the accuracy", accuracies[SHUFFLED], wanted, 1);
    return report_rung({.name = "shuffled", .is_right = is_right});
}

/* Leaves the mean gradient of the first `rows` examples, at the first parameters. */
static void find_first_gradient(Study *study, long rows)
{
    start_again(study);
    Batch batch = batch_create(&study->net, &study->training, rows);
    in_parts(&batch, study->net.most_rows);
    CHECK(cudaStreamSynchronize(study->net.stream));
    CHECK(cudaFree(batch.device_shares));
}

static double *gradient_of_everything(Study *study)
{
    find_first_gradient(study, study->training.count);
    float *narrow = read_gradient(&study->net);
    double *wide = (double *)host_allocate(study->net.layout.count, sizeof(double));
    for (long i = 0; i < study->net.layout.count; i++) {
        wide[i] = narrow[i];
    }
    free(narrow);
    return wide;
}

static void compare_sizes(Study *study)
{
    long count = study->training.count;
    double *whole = gradient_of_everything(study);
    printf("\nBatch  steps  noise  same rate  scaled rate%s\n",
           is_simulated() ? "" : "  us a step  ms an epoch");
    for (long batch = LEAST_BATCH; batch <= smaller(count / 4, MOST_BATCH); batch *= 4) {
        long steps = blocks_for(count, batch);
        find_first_gradient(study, batch);
        double noise = gradient_error(&study->net, whole);
        Epoch same = run_epoch(study, SHUFFLED, batch, study->rate);
        float rate = study->rate * batch / USUAL_BATCH;
        Epoch scaled = batch == USUAL_BATCH ? same : run_epoch(study, SHUFFLED, batch, rate);
        printf("%5ld %6ld %6.2f %9.1f%% %11.1f%%", batch, steps, noise,
               100 * same.held_out.accuracy, 100 * scaled.held_out.accuracy);
        if (!is_simulated()) {
            printf(" %10.0f %12.1f", 1e3 * scaled.ms / steps, scaled.ms);
        }
        printf("\n");
    }
    free(whole);
}

static bool run_library(const Study *study, ww_model_kind kind, const char *name, double wanted)
{
    ww_config config;
    ww_progress result;
    LIBRARY(ww_config_defaults(kind, &config));
    config.evaluations = 1;
    if (is_simulated()) {
        config.batch = 32;
        config.steps = 32;
        config.learning_rate = 0.02f;
    }
    ww_model *model = trained_model(&config, study->data, &result);

    printf("%-11s %11ld %7.1f %9.1f%%", name, (long)ww_model_size(model), result.epoch,
           100 * result.held_out.accuracy);
    if (!is_simulated()) {
        printf(" %8.2f", result.seconds);
    }
    printf("\n");
    ww_model_destroy(model);
    wanted = study->is_fashion && !is_simulated() ? wanted : 0.4;
    bool is_right = is_between("the accuracy", result.held_out.accuracy, wanted, 1);
    return report_rung({.name = name, .is_right = is_right, .ms = result.step_ms});
}

int main(int argc, char **argv)
{
    long fashion = !is_simulated();
    long digits = is_simulated() ? 1024 : 60000;
    long width = is_simulated() ? 16 : 256;
    long batch = is_simulated() ? 8 : 256;
    const Setting settings[] = {{"fashion", &fashion, 0, 1},
                                {"digits", &digits, 1024, 1 << 20},
                                {"width", &width, 16, 1024},
                                {"batch", &batch, 1, 1024}};
    read_settings(argc, argv, settings, COUNT_OF(settings));

    ww_dataset *data = fashion ? open_fashion() : draw_digits(digits, digits / 4, 1);
    if (data->training.count < batch || data->held_out.count == 0) {
        fprintf(stderr, "the data has too few examples\n");
        return EXIT_BAD_INPUT;
    }
    printf("Data: %s, %ld x %ld pixels. %ld to train on, and %ld held out.\n\n",
           fashion ? "Fashion-MNIST" : "drawn digits", data->height, data->width,
           data->training.count, data->held_out.count);
    Layout layout = lay_out(pixels_of(data), width, 1, WW_RELU);
    Study study = {data,
                   fashion != 0,
                   fashion ? 0.02f : 0.2f,
                   examples_on_card(data, &data->training),
                   examples_on_card(data, &data->held_out),
                   first_parameters(&layout)};
    study.net = network_create(&layout, study.first_parameters, WW_F32, MOST_BATCH);

    bool is_right = run_ladder(&study, batch);
    is_right &= compare_orders(&study);
    compare_sizes(&study);
    printf("\nModel        parameters  epochs   held out%s\n", is_simulated() ? "" : "  seconds");
    is_right &= run_library(&study, WW_MLP, "library-mlp", 0.88);
    is_right &= run_library(&study, WW_CNN, "library-cnn", 0.91);

    network_destroy(&study.net);
    free_on_card(&study.training);
    free_on_card(&study.held_out);
    free(study.first_parameters);
    ww_dataset_close(data);
    return is_right ? 0 : EXIT_WRONG;
}
