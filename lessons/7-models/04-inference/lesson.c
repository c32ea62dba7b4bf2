/* Trains a model and saves it. Then loads it again, and serves it in one way after another. */
#include "traffic.h"
#include "weights.h"

enum { HIDDEN_LAYERS = 2, CHECKED = 16, RELOADS = 4, REPEATS = 7 };
#define TRAINED "trained.safetensors"
#define DEPLOYED "deployed.safetensors"
#define DAMAGED "damaged.safetensors"

typedef struct Study {
    long batch, count;
    ww_dataset *data; /* its held-out pictures are the requests */
    const uint8_t *bytes;
    float *floats; /* the same pixels */
    Layout layout;
    float *parameters;
    double expected[CHECKED][CLASSES];
    float *answers;

    /* Of the rung that is running. */
    Server *server;
    ww_model *model;
    long rows;
} Study;

/* The first request and the last are among them. */
static long checked_request(const Study *study, int i)
{
    return i * (study->count - 1) / (CHECKED - 1);
}

static void find_expected(Study *study)
{
    const Layout *layout = &study->layout;
    for (int i = 0; i < CHECKED; i++) {
        const uint8_t *pixels = study->bytes + checked_request(study, i) * layout->sizes[0];
        Trace trace = plain_forward(layout, study->parameters, pixels);
        memcpy(study->expected[i], trace.values[layout->layers], sizeof study->expected[i]);
        trace_destroy(&trace);
    }
}

static void forget_answers(const Study *study)
{
    memset(study->answers, 0xff, study->count * CLASSES * sizeof(float));
}

/* Every answer must add up to 1, most must name the label, and a sample is held against plain C. */
static bool are_answers_right(const Study *study, ww_type type)
{
    bool is_right = true;
    double named = 0;
    for (long r = 0; r < study->count && is_right; r++) {
        const float *answer = study->answers + r * CLASSES;
        double sum = 0;
        int best = 0;
        for (int c = 0; c < CLASSES; c++) {
            sum += answer[c];
            best = answer[c] > answer[best] ? c : best;
        }
        named += best == study->data->held_out.labels[r];
        is_right = is_close(sum, 1, 1e-4, r);
    }
    for (int i = 0; i < CHECKED * CLASSES && is_right; i++) {
        long place = checked_request(study, i / CLASSES) * CLASSES + i % CLASSES;
        is_right = is_close(study->answers[place], study->expected[i / CLASSES][i % CLASSES],
                            type == WW_F32 ? 1e-4 : 1e-2, place);
    }
    return is_right && is_between("the accuracy", named / (double)study->count, 0.4, 1);
}

/* ---- Saving and loading ---- */

static void predict_all(void *problem)
{
    Study *study = problem;
    ww_batch requests = {.count = study->count, .features = study->floats};
    LIBRARY(ww_model_predict(study->model, &requests, study->answers));
}

/* Loaded for inference, a model leaves the optimiser's state behind. */
static void save_twice(const ww_model *trained)
{
    ww_model *lean = NULL;
    LIBRARY(ww_model_save(trained, TRAINED));
    LIBRARY(ww_model_load(TRAINED, WW_FOR_INFERENCE, &lean));
    LIBRARY(ww_model_save(lean, DEPLOYED));
    ww_model_destroy(lean);
}

static void show_files(void)
{
    Checkpoint trained = checkpoint_open(TRAINED);
    Checkpoint deployed = checkpoint_open(DEPLOYED);
    printf("%s has %zu bytes of tensors, and %s has %zu:\n", TRAINED,
           trained.size - trained.data_at, DEPLOYED, deployed.size - deployed.data_at);
    const char *name;
    json_t *entry;
    json_object_foreach (deployed.header, name, entry) {
        if (strcmp(name, "__metadata__") != 0) {
            char *text = json_dumps(entry, JSON_COMPACT);
            printf("  %-16s %s\n", name, text);
            free(text);
        }
    }
    checkpoint_close(&trained);
    checkpoint_close(&deployed);
}

/* As a copy that was interrupted would leave it. */
static bool refuses_half_a_file(const ww_model *model)
{
    ww_model *loaded = NULL;
    LIBRARY(ww_model_save(model, DAMAGED));
    Checkpoint whole = checkpoint_open(DAMAGED);
    require(truncate(DAMAGED, (off_t)whole.size / 2) == 0, DAMAGED, "cannot be cut");
    checkpoint_close(&whole);
    bool is_refused = ww_model_load(DAMAGED, WW_FOR_INFERENCE, &loaded) == WW_FILE_ERROR;
    printf("\nHalf of that file gives:\n  %s\n", is_refused ? ww_last_error() : "a model");
    return is_refused;
}

/* The loaded model must give the very bits that the trained one gave. It stays in `model`. */
static bool train_save_and_load(Study *study)
{
    ww_config config;
    LIBRARY(ww_config_defaults(WW_MLP, &config));
    config.precision = WW_PRECISION_FP16;
    config.width = study->layout.sizes[1];
    config.layers = HIDDEN_LAYERS;
    config.batch = 64;
    config.steps = 30;
    config.learning_rate = 0.6f / (float)config.width;
    config.evaluations = 0;
    study->model = trained_model(&config, study->data, NULL);
    config = *ww_model_config(study->model);
    config.batch = study->batch;
    LIBRARY(ww_model_configure(study->model, &config));

    size_t bytes = study->count * CLASSES * sizeof(float);
    predict_all(study);
    float *before = memcpy(host_allocate(bytes, 1), study->answers, bytes);
    save_twice(study->model);
    ww_model_destroy(study->model);
    LIBRARY(ww_model_load(DEPLOYED, WW_FOR_INFERENCE, &study->model));
    forget_answers(study);
    predict_all(study);
    bool is_same = memcmp(before, study->answers, bytes) == 0;
    free(before);

    show_files();
    bool is_refused = refuses_half_a_file(study->model);
    return report_rung((Row){"save-and-load", is_same && is_refused});
}

/* ---- The ladder ---- */

static const Design SIMPLEST = {1, WW_F32};

/* It is so slow that it gets only the requests that are checked. */
static bool run_reload(Study *study)
{
    bool is_right = true;
    double start = now_ms();
    for (int i = 0; i < RELOADS; i++) {
        float *parameters = load_parameters(DEPLOYED, &study->layout);
        Server server = server_create(&study->layout, parameters, SIMPLEST);
        long first = checked_request(study, i) * study->layout.sizes[0];
        answer(&server, study->floats + first, 1, study->answers);
        server_destroy(&server);
        free(parameters);
        for (int c = 0; c < CLASSES; c++) {
            is_right &= is_close(study->answers[c], study->expected[i][c], 1e-4, c);
        }
    }
    double each_ms = (now_ms() - start) / RELOADS;
    return report_rung((Row){"reload", is_right, 1000 * each_ms});
}

static void answer_all(void *problem)
{
    Study *study = problem;
    Server *server = study->server;
    const char *pixels = server->design.takes_bytes ? (char *)study->bytes : (char *)study->floats;
    for (long first = 0; first < study->count; first += study->rows) {
        long rows = smaller(study->rows, study->count - first);
        answer(server, pixels + first * server->request_bytes, rows,
               study->answers + first * CLASSES);
    }
}

/* The time is that of a thousand requests, so milliseconds read as microseconds for one. */
static bool measure(Study *study, const char *name, Work *work, ww_type type)
{
    forget_answers(study);
    work(study);
    bool is_right = are_answers_right(study, type);
    double ms = is_simulated() ? 0 : median_ms(host_clock_ms, work, study, REPEATS);
    return report_rung((Row){name, is_right, 1000 * ms / (double)study->count});
}

static bool run_rung(Study *study, const char *name, Design design)
{
    Server server = server_create(&study->layout, study->parameters, design);
    study->server = &server;
    study->rows = design.most_rows;
    bool is_right = measure(study, name, answer_all, design.type);
    study->server = NULL;
    server_destroy(&server);
    return is_right;
}

/* ---- Latency against throughput ---- */

static void answer_one_batch(void *problem)
{
    Study *study = problem;
    answer(study->server, study->bytes, study->rows, study->answers);
}

static void compare_batches(Study *study)
{
    long most_rows = 1L << (long)fmin(log2((double)study->count), MAX_GRAPHS - 1);
    Design design = {most_rows, WW_F16, .uses_graphs = true, .takes_bytes = true};
    Server server = server_create(&study->layout, study->parameters, design);
    study->server = &server;
    printf("\nBatch   latency in us   requests a second\n");
    for (study->rows = 1; study->rows <= most_rows; study->rows *= 4) {
        double ms = median_ms(host_clock_ms, answer_one_batch, study, MAX_REPEATS);
        printf("%5ld %15.1f %19.0f\n", study->rows, 1e3 * ms, 1e3 * (double)study->rows / ms);
    }
    study->server = NULL;
    server_destroy(&server);
}

/* The simulator checks the answers, and has no times to show. */
static bool compare_policies(Study *study, Design design)
{
    const double rates[] = {15e3, 150e3, 1500e3};
    const Policy policies[] = {{"one at a time", 1, 1},
                               {"wait for a full batch", study->batch, study->batch},
                               {"take what is waiting", 1, study->batch}};
    Server server = server_create(&study->layout, study->parameters, design);
    bool is_timed = !is_simulated();
    bool is_right = true;
    if (is_timed) {
        printf("\nArrivals a second  policy                  median us   99th percentile\n");
    }
    for (int r = 0; r < (is_timed ? COUNT_OF(rates) : 1); r++) {
        for (int p = 0; p < COUNT_OF(policies); p++) {
            double *times = draw_arrivals_ms(study->count, rates[r]);
            forget_answers(study);
            serve(&server, policies[p], study->bytes, study->count, times, study->answers);
            is_right &= are_answers_right(study, design.type);
            if (is_timed) {
                printf("%17.0f  %-22s %10.0f %17.0f\n", rates[r], policies[p].name,
                       1e3 * percentile(times, study->count, 0.5),
                       1e3 * percentile(times, study->count, 0.99));
            }
            free(times);
        }
    }
    server_destroy(&server);
    return report_rung((Row){"traffic", is_right});
}

static bool run_everything(Study *study)
{
    bool is_right = train_save_and_load(study);
    study->parameters = load_parameters(DEPLOYED, &study->layout);
    find_expected(study);
    is_right &= run_reload(study);

    Design design = SIMPLEST;
    is_right &= run_rung(study, "resident", design);
    design.uses_graphs = true;
    is_right &= run_rung(study, "graph", design);
    design.most_rows = study->batch;
    is_right &= run_rung(study, "batched", design);
    design.type = WW_F16;
    is_right &= run_rung(study, "fp16", design);
    design.takes_bytes = true;
    is_right &= run_rung(study, "bytes", design);
    is_right &= measure(study, "library", predict_all, WW_F16);

    if (!is_simulated()) {
        compare_batches(study);
    }
    return compare_policies(study, design) && is_right;
}

static char folder[1024];

static void remove_files(void)
{
    unlink(TRAINED);
    unlink(DEPLOYED);
    unlink(DAMAGED);
    rmdir(folder);
}

int main(int argc, char **argv)
{
    long zoom = is_simulated() ? 1 : 4;
    long width = is_simulated() ? 32 : 1024;
    Study study = {.batch = is_simulated() ? 16 : 256, .count = is_simulated() ? 43 : 4096};
    const Setting settings[] = {{"zoom", &zoom, 1, 8},
                                {"width", &width, 16, 4096},
                                {"batch", &study.batch, 2, 1 << (MAX_GRAPHS - 1)},
                                {"requests", &study.count, CHECKED, 1 << 17}};
    read_settings(argc, argv, settings, COUNT_OF(settings));
    require((study.batch & (study.batch - 1)) == 0, "batch", "must be a power of two");

    study.data = draw_digits(2048, study.count, zoom);
    long length = pixels_of(study.data);
    study.layout = lay_out(length, width, HIDDEN_LAYERS, WW_RELU);
    study.bytes = study.data->held_out.values;
    study.floats = host_allocate(study.count * length, sizeof(float));
    study.answers = host_allocate(study.count * CLASSES, sizeof(float));
    for (long i = 0; i < study.count * length; i++) {
        study.floats[i] = study.bytes[i];
    }

    make_scratch_folder(folder, sizeof folder);
    require(chdir(folder) == 0, folder, "cannot be entered");
    atexit(remove_files);
    bool is_right = run_everything(&study);

    ww_model_destroy(study.model);
    ww_dataset_close(study.data);
    free(study.parameters);
    free(study.floats);
    free(study.answers);
    return is_right ? 0 : EXIT_WRONG;
}
