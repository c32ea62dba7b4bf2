/* A network of two layers learns to tell three spirals apart. All of its training is here: in plain
 * C, as kernels under four loops, and by the library. */
#include "../common.h"

enum { INPUTS = 2, CLASSES = 3, MAX_WIDTH = 1024, WARP = 32, BLOCK = 128, HELD_OUT = 600 };

typedef struct Points {
    int count;
    float *inputs; /* count x INPUTS */
    int *labels;
} Points;

static Points draw_spirals(int count, uint64_t random)
{
    Points points = {count, (float *)host_allocate(count, INPUTS * sizeof(float)),
                     (int *)host_allocate(count, sizeof(int))};
    for (int i = 0; i < count; i++) {
        points.labels[i] = i % CLASSES;
        double radius = 0.2 + 1.8 * (i + next_uniform(&random)) / count;
        double noise = next_uniform(&random) - 0.5;
        double angle = 2 * M_PI * points.labels[i] / CLASSES + 2.2 * radius + noise;
        points.inputs[i * INPUTS] = (float)(radius * cos(angle));
        points.inputs[i * INPUTS + 1] = (float)(radius * sin(angle));
    }
    return points;
}

/* The parameters are one array, and so is their gradient. This says where each part starts. */
typedef struct Model {
    int width;
    int w1, b1; /* INPUTS x width, and width */
    int w2, b2; /* CLASSES x width, and CLASSES */
    int count;
} Model;

static Model model_of(int width)
{
    int w2 = (INPUTS + 1) * width;
    int b2 = w2 + CLASSES * width;
    return Model{width, 0, INPUTS * width, w2, b2, b2 + CLASSES};
}

typedef struct Job {
    Model model;
    Points points;
    int steps;
    float rate = 0.2f;
    float momentum = 0.9f;
    /* Only the plain C obeys these two, which are there to be got wrong. */
    float first_size = 1;
    bool has_relu = true;
} Job;

/* What training leaves behind. */
typedef struct Outcome {
    float *parameters;
    float *losses; /* before each step */
    double step_ms;
} Outcome;

/* Random, and smaller where a sum has more terms. */
static Outcome untrained(const Job *job)
{
    Model m = job->model;
    float *parameters = (float *)host_allocate(m.count, sizeof(float));
    fill_random(parameters, m.b2, 3);
    for (int i = 0; i < m.b2; i++) {
        parameters[i] *= job->first_size / (i < m.w2 ? 1 : sqrtf((float)m.width));
    }
    return Outcome{parameters, (float *)host_allocate(job->steps, sizeof(float))};
}

static void forget(Outcome outcome)
{
    free(outcome.parameters);
    free(outcome.losses);
}

/* ---- In plain C ---- */

static void plain_forward(const Job *job, const float *p, const float *x, double *hidden,
                          double *probabilities)
{
    Model m = job->model;
    for (int j = 0; j < m.width; j++) {
        double z = (double)x[0] * p[m.w1 + j] + (double)x[1] * p[m.w1 + m.width + j] + p[m.b1 + j];
        hidden[j] = z > 0 || !job->has_relu ? z : 0;
    }
    for (int c = 0; c < CLASSES; c++) {
        double logit = p[m.b2 + c];
        for (int j = 0; j < m.width; j++) {
            logit += hidden[j] * p[m.w2 + c * m.width + j];
        }
        probabilities[c] = logit;
    }
    plain_softmax(probabilities, CLASSES);
}

/* Returns the mean loss. */
static double plain_gradient(const Job *job, const float *p, double *gradient)
{
    Model m = job->model;
    int count = job->points.count;
    double loss = 0;
    memset(gradient, 0, m.count * sizeof(double));
    for (int i = 0; i < count; i++) {
        const float *x = job->points.inputs + i * INPUTS;
        int label = job->points.labels[i];
        double hidden[MAX_WIDTH];
        double probabilities[CLASSES];
        double grad_logits[CLASSES];
        plain_forward(job, p, x, hidden, probabilities);
        loss -= log(probabilities[label]) / count;
        for (int c = 0; c < CLASSES; c++) {
            grad_logits[c] = (probabilities[c] - (c == label)) / count;
            gradient[m.b2 + c] += grad_logits[c];
        }
        for (int j = 0; j < m.width; j++) {
            double grad_z = 0;
            for (int c = 0; c < CLASSES; c++) {
                gradient[m.w2 + c * m.width + j] += grad_logits[c] * hidden[j];
                grad_z += grad_logits[c] * p[m.w2 + c * m.width + j];
            }
            grad_z *= hidden[j] > 0 || !job->has_relu;
            gradient[m.w1 + j] += x[0] * grad_z;
            gradient[m.w1 + m.width + j] += x[1] * grad_z;
            gradient[m.b1 + j] += grad_z;
        }
    }
    return loss;
}

/* SGD with momentum, for one parameter. */
__host__ __device__ void descend(float *parameter, float *velocity, float gradient, float rate,
                                 float momentum)
{
    *velocity = momentum * *velocity + gradient;
    *parameter -= rate * *velocity;
}

static void train_on_cpu(const Job *job, Outcome *out)
{
    double *gradient = (double *)host_allocate(job->model.count, sizeof(double));
    float *velocity = (float *)host_allocate(job->model.count, sizeof(float));
    double start = now_ms();
    for (int step = 0; step < job->steps; step++) {
        out->losses[step] = (float)plain_gradient(job, out->parameters, gradient);
        for (int i = 0; i < job->model.count; i++) {
            descend(&out->parameters[i], &velocity[i], (float)gradient[i], job->rate,
                    job->momentum);
        }
    }
    out->step_ms = (now_ms() - start) / job->steps;
    free(gradient);
    free(velocity);
}

/* ---- As kernels ---- */

/* Everything that training keeps on the card. Each matrix has a row for each point. */
typedef struct Card {
    Model model;
    Points points;
    float *parameters, *gradient, *velocity;
    float *hidden, *grad_z, *grad_logits, *point_losses;
    float *loss;   /* of the latest step */
    float *losses; /* of every step */
    int *step;
    cudaStream_t stream;
} Card;

/* A thread for each hidden unit of each point. */
__global__ void find_hidden(Card card)
{
    Model m = card.model;
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    int i = index / m.width;
    int j = index % m.width;
    if (i < card.points.count) {
        const float *x = card.points.inputs + i * INPUTS;
        const float *p = card.parameters;
        float z = x[0] * p[m.w1 + j] + x[1] * p[m.w1 + m.width + j] + p[m.b1 + j];
        card.hidden[index] = fmaxf(z, 0);
    }
}

/* A thread for each point: its logits, its loss, and the first link of the backward pass. */
__global__ void find_losses(Card card)
{
    Model m = card.model;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    int count = card.points.count;
    if (i >= count) {
        return;
    }
    float logits[CLASSES];
    for (int c = 0; c < CLASSES; c++) {
        logits[c] = card.parameters[m.b2 + c];
        for (int j = 0; j < m.width; j++) {
            logits[c] += card.hidden[i * m.width + j] * card.parameters[m.w2 + c * m.width + j];
        }
    }
    float largest = fmaxf(logits[0], fmaxf(logits[1], logits[2]));
    float sum = expf(logits[0] - largest) + expf(logits[1] - largest) + expf(logits[2] - largest);
    for (int c = 0; c < CLASSES; c++) {
        bool is_label = c == card.points.labels[i];
        card.grad_logits[i * CLASSES + c] = (expf(logits[c] - largest) / sum - is_label) / count;
        if (is_label) {
            card.point_losses[i] = (logf(sum) + largest - logits[c]) / count;
        }
    }
}

/* Back through the second layer and the ReLU. */
__global__ void find_grad_z(Card card)
{
    Model m = card.model;
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    int i = index / m.width;
    int j = index % m.width;
    if (i < card.points.count) {
        float sum = 0;
        for (int c = 0; c < CLASSES; c++) {
            sum += card.grad_logits[i * CLASSES + c] * card.parameters[m.w2 + c * m.width + j];
        }
        card.grad_z[index] = card.hidden[index] > 0 ? sum : 0;
    }
}

/* out = a^T b, where a and b have a row for each point, and a warp makes one element. With no `a`,
 * these are the sums of b's columns. */
__global__ void sum_over_points(const float *a, const float *b, float *out, int count)
{
    int row = blockIdx.y;
    int column = blockIdx.x;
    float sum = 0;
    for (int i = threadIdx.x; i < count; i += WARP) {
        sum += (a ? a[i * gridDim.y + row] : 1) * b[i * gridDim.x + column];
    }
    for (int distance = WARP / 2; distance >= 1; distance /= 2) {
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    }
    if (threadIdx.x == 0) {
        out[row * gridDim.x + column] = sum;
    }
}

static void find_gradient(const Card *card)
{
    Model m = card->model;
    int n = card->points.count;
    cudaStream_t s = card->stream;
    float *g = card->gradient;
    find_hidden<<<blocks_for(n * m.width, BLOCK), BLOCK, 0, s>>>(*card);
    find_losses<<<blocks_for(n, BLOCK), BLOCK, 0, s>>>(*card);
    find_grad_z<<<blocks_for(n * m.width, BLOCK), BLOCK, 0, s>>>(*card);

    dim3 w1(m.width, INPUTS);
    dim3 w2(m.width, CLASSES);
    sum_over_points<<<w1, WARP, 0, s>>>(card->points.inputs, card->grad_z, g + m.w1, n);
    sum_over_points<<<m.width, WARP, 0, s>>>(NULL, card->grad_z, g + m.b1, n);
    sum_over_points<<<w2, WARP, 0, s>>>(card->grad_logits, card->hidden, g + m.w2, n);
    sum_over_points<<<CLASSES, WARP, 0, s>>>(NULL, card->grad_logits, g + m.b2, n);
    sum_over_points<<<1, WARP, 0, s>>>(NULL, card->point_losses, card->loss, n);
}

/* The card counts the steps itself, so that every launch has the same arguments. */
__global__ void update(Card card, float rate, float momentum)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < card.model.count) {
        descend(&card.parameters[i], &card.velocity[i], card.gradient[i], rate, momentum);
    }
    if (i == 0) {
        card.losses[(*card.step)++] = *card.loss;
    }
}

static void take_step(const Job *job, const Card *card)
{
    find_gradient(card);
    unsigned blocks = blocks_for(job->model.count, BLOCK);
    update<<<blocks, BLOCK, 0, card->stream>>>(*card, job->rate, job->momentum);
}

static void fetch(float *to, const float *device_from, int count)
{
    CHECK(cudaMemcpy(to, device_from, count * sizeof(float), cudaMemcpyDeviceToHost));
}

/* ---- Four loops ---- */

static void round_trip(const Job *job, const Card *card, Outcome *out)
{
    int count = job->model.count;
    float *gradient = (float *)host_allocate(count, sizeof(float));
    float *velocity = (float *)host_allocate(count, sizeof(float));
    for (int step = 0; step < job->steps; step++) {
        find_gradient(card);
        fetch(&out->losses[step], card->loss, 1);
        fetch(gradient, card->gradient, count);
        for (int i = 0; i < count; i++) {
            descend(&out->parameters[i], &velocity[i], gradient[i], job->rate, job->momentum);
        }
        CHECK(cudaMemcpy(card->parameters, out->parameters, count * sizeof(float),
                         cudaMemcpyHostToDevice));
    }
    free(gradient);
    free(velocity);
}

static void resident(const Job *job, const Card *card, Outcome *out)
{
    for (int step = 0; step < job->steps; step++) {
        take_step(job, card);
        fetch(&out->losses[step], card->loss, 1);
    }
}

static void no_wait(const Job *job, const Card *card, Outcome *out)
{
    for (int step = 0; step < job->steps; step++) {
        take_step(job, card);
    }
    fetch(out->losses, card->losses, job->steps);
}

static void replayed(const Job *job, const Card *card, Outcome *out)
{
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    CHECK(cudaStreamBeginCapture(card->stream, cudaStreamCaptureModeGlobal));
    take_step(job, card);
    CHECK(cudaStreamEndCapture(card->stream, &graph));
    CHECK(cudaGraphInstantiate(&executable, graph, 0));
    for (int step = 0; step < job->steps; step++) {
        CHECK(cudaGraphLaunch(executable, card->stream));
    }
    fetch(out->losses, card->losses, job->steps);
    CHECK(cudaGraphExecDestroy(executable));
    CHECK(cudaGraphDestroy(graph));
}

typedef void Loop(const Job *job, const Card *card, Outcome *out);

static void train_on_card(const Job *job, Loop *loop, Outcome *out)
{
    Model m = job->model;
    int n = job->points.count;
    Card card = {
        .model = m,
        .points = {n, (float *)card_copy_of(job->points.inputs, n, INPUTS * sizeof(float)),
                   (int *)card_copy_of(job->points.labels, n, sizeof(int))},
        .parameters = (float *)card_copy_of(out->parameters, m.count, sizeof(float)),
        .gradient = card_floats(m.count),
        .velocity = card_floats(m.count),
        .hidden = card_floats(n * m.width),
        .grad_z = card_floats(n * m.width),
        .grad_logits = card_floats(n * CLASSES),
        .point_losses = card_floats(n),
        .loss = card_floats(1),
        .losses = card_floats(job->steps),
        .step = (int *)card_allocate(1, sizeof(int)),
    };
    CHECK(cudaStreamCreate(&card.stream));

    double start = now_ms();
    loop(job, &card, out);
    CHECK(cudaGetLastError());
    fetch(out->parameters, card.parameters, m.count);
    out->step_ms = (now_ms() - start) / job->steps;

    void *buffers[] = {card.points.inputs, card.points.labels, card.parameters, card.gradient,
                       card.velocity,      card.hidden,        card.grad_z,     card.grad_logits,
                       card.point_losses,  card.loss,          card.losses,     card.step};
    for (int i = 0; i < COUNT_OF(buffers); i++) {
        CHECK(cudaFree(buffers[i]));
    }
    CHECK(cudaStreamDestroy(card.stream));
}

/* ---- By the library ---- */

/* It reads data as you would have it: from a table in a file. */
static ww_dataset *open_as_table(const Points *points, const ww_config *config)
{
    char folder[1024];
    char path[1040];
    make_scratch_folder(folder, sizeof folder);
    snprintf(path, sizeof path, "%s/spirals.csv", folder);
    FILE *file = fopen(path, "w");
    if (!file) {
        perror(path);
        exit(EXIT_CANNOT_RUN);
    }
    fprintf(file, "x,y,label\n");
    for (int i = 0; i < points->count; i++) {
        const float *x = points->inputs + i * INPUTS;
        fprintf(file, "%.9g,%.9g,%d\n", x[0], x[1], points->labels[i]);
    }
    fclose(file);
    ww_dataset *data = NULL;
    ww_data_options options = {.held_out = -1};
    ww_status status = ww_dataset_open(path, config, &options, &data);
    unlink(path);
    rmdir(folder);
    LIBRARY(status);
    return data;
}

/* Our recipe, in place of the library's better defaults. */
static ww_config config_of(const Job *job)
{
    ww_config config;
    LIBRARY(ww_config_defaults(WW_MLP, &config));
    config.width = job->model.width;
    config.precision = WW_PRECISION_FP32;
    config.batch = job->points.count;
    config.steps = job->steps;
    config.optimizer = WW_SGD;
    config.learning_rate = job->rate;
    config.beta1 = job->momentum;
    config.schedule = WW_CONSTANT;
    config.warmup = 0;
    config.weight_decay = 0;
    return config;
}

static void train_by_library(const Job *job, Outcome *out)
{
    Model m = job->model;
    const char *names[] = {"hidden.0.weight", "hidden.0.bias", "head.weight", "head.bias"};
    const int starts[] = {m.w1, m.b1, m.w2, m.b2, m.count};
    const float zeros[INPUTS] = {0, 0};
    const float ones[INPUTS] = {1, 1};

    ww_config config = config_of(job);
    ww_dataset *data = open_as_table(&job->points, &config);
    ww_model *model = NULL;
    LIBRARY(ww_model_create(&config, data, &model));
    /* To be compared with the other rungs, it starts from their parameters and their inputs. */
    LIBRARY(ww_model_write(model, "input.mean", zeros, INPUTS));
    LIBRARY(ww_model_write(model, "input.scale", ones, INPUTS));
    for (int i = 0; i < COUNT_OF(names); i++) {
        float *part = out->parameters + starts[i];
        LIBRARY(ww_model_write(model, names[i], part, starts[i + 1] - starts[i]));
    }

    ww_progress progress;
    LIBRARY(ww_model_train(model, data, NULL, &progress));

    for (int i = 0; i < COUNT_OF(names); i++) {
        float *part = out->parameters + starts[i];
        LIBRARY(ww_model_read(model, names[i], part, starts[i + 1] - starts[i]));
    }
    out->losses[job->steps - 1] = (float)progress.loss;
    out->step_ms = progress.step_ms;
    ww_model_destroy(model);
    ww_dataset_close(data);
}

/* ---- Checks and experiments ---- */

typedef struct Rung {
    const char *name;
    Loop *loop; /* the library brings its own */
} Rung;

static Outcome train(const Job *job, const Rung *rung)
{
    Outcome out = untrained(job);
    if (!rung) {
        train_on_cpu(job, &out);
    } else if (rung->loop) {
        train_on_card(job, rung->loop, &out);
    } else {
        train_by_library(job, &out);
    }
    return out;
}

static int classify(const Job *job, const float *parameters, const float *x)
{
    double hidden[MAX_WIDTH];
    double p[CLASSES];
    plain_forward(job, parameters, x, hidden, p);
    return p[0] >= p[1] && p[0] >= p[2] ? 0 : p[1] >= p[2] ? 1 : 2;
}

static double accuracy_on(const Points *points, const Job *job, const float *parameters)
{
    int right = 0;
    for (int i = 0; i < points->count; i++) {
        right += classify(job, parameters, points->inputs + i * INPUTS) == points->labels[i];
    }
    return (double)right / points->count;
}

/* Nudges each parameter, and sees whether a few points' loss moves as the gradient says. */
static bool passes_gradient_check(Job job)
{
    job.points.count = 12;
    Outcome start = untrained(&job);
    float *p = start.parameters;
    int count = job.model.count;
    float *slopes = (float *)host_allocate(count, sizeof(float));
    double *gradient = (double *)host_allocate(count, sizeof(double));
    for (int i = 0; i < count; i++) {
        float middle = p[i];
        float above = p[i] = middle + 1e-6f;
        double rise = plain_gradient(&job, p, gradient);
        float below = p[i] = middle - 1e-6f;
        rise -= plain_gradient(&job, p, gradient);
        slopes[i] = (float)(rise / (above - below));
        p[i] = middle;
    }
    plain_gradient(&job, p, gradient);
    double error = relative_distance(slopes, gradient, count);
    free(slopes);
    free(gradient);
    forget(start);
    return is_between("the error of the gradient", error, 0, 1e-5);
}

/* Rounding errors grow from step to step, so only the first few can be compared closely. */
static bool starts_as_plain_c_does(Job job, const Rung *rung)
{
    job.steps = 3;
    Outcome expected = train(&job, NULL);
    Outcome got = train(&job, rung);
    bool is_right = is_close(got.losses[2], expected.losses[2], 1e-4, 2);
    for (int i = 0; i < job.model.count && is_right; i++) {
        is_right = is_close(got.parameters[i], expected.parameters[i], 1e-4, i);
    }
    forget(expected);
    forget(got);
    return is_right;
}

static bool report(const Job *job, const char *name, bool is_right, Outcome outcome)
{
    /* The first layer has two products and the second has three, with two operations a term. */
    double flops = 2.0 * job->points.count * job->model.width * (2 * INPUTS + 3 * CLASSES);
    forget(outcome);
    return report_rung({.name = name, .is_right = is_right, .ms = outcome.step_ms, .flops = flops});
}

static bool run_ladder(const Job *job, const Points *held_out)
{
    const Rung rungs[] = {{"round-trip", round_trip},
                          {"resident", resident},
                          {"no-wait", no_wait},
                          {"graph", replayed},
                          {"library", NULL}};
    Outcome plain = train(job, NULL);
    double wanted = accuracy_on(held_out, job, plain.parameters) - 0.03;
    bool are_right = report(job, "cpu", passes_gradient_check(*job), plain);
    for (int i = 0; i < COUNT_OF(rungs); i++) {
        bool is_right = starts_as_plain_c_does(*job, &rungs[i]);
        Outcome outcome = train(job, &rungs[i]);
        double accuracy = accuracy_on(held_out, job, outcome.parameters);
        is_right &= is_between("the held-out accuracy", accuracy, wanted, 1);
        are_right &= report(job, rungs[i].name, is_right, outcome);
    }
    return are_right;
}

static double show_run(const char *name, Job job, const Points *held_out)
{
    Outcome out = train(&job, NULL);
    double accuracy = accuracy_on(held_out, &job, out.parameters);
    printf("%-20s %9.3f %9.3f %9.3f %9.3f %9.1f%%\n", name, out.losses[0], out.losses[10],
           out.losses[50], out.losses[job.steps - 1], 100 * accuracy);
    forget(out);
    return accuracy;
}

static void show_answers(Job job)
{
    enum { ROWS = 17, COLUMNS = 35 };
    Job jobs[] = {job, job};
    jobs[1].has_relu = false;
    Outcome outcomes[] = {train(&jobs[0], NULL), train(&jobs[1], NULL)};
    printf("\n%-*s   %s\n", COLUMNS, "The answer at each place", "The same with no ReLU");
    for (int row = 0; row < ROWS; row++) {
        for (int side = 0; side < 2; side++) {
            for (int column = 0; column < COLUMNS; column++) {
                float x[] = {4.0f * column / (COLUMNS - 1) - 2, 2 - 4.0f * row / (ROWS - 1)};
                putchar(".o#"[classify(&jobs[side], outcomes[side].parameters, x)]);
            }
            fputs(side == 0 ? "   " : "\n", stdout);
        }
    }
    forget(outcomes[0]);
    forget(outcomes[1]);
}

/* One size on every machine, and small enough for the CPU. */
static bool run_recipes(const Points *held_out)
{
    const Job job = {model_of(32), draw_spirals(192, 1), 201};
    Job wrong[] = {job, job, job, job, job};
    const char *names[] = {"no momentum", "rate / 100", "rate x 30", "no ReLU", "start from zeros"};
    wrong[0].momentum = 0;
    wrong[1].rate /= 100;
    wrong[2].rate *= 30;
    wrong[3].has_relu = false;
    wrong[4].first_size = 0;
    printf("%-20s %9s %9s %9s %9s %10s\n", "Loss after step", "0", "10", "50", "200", "accuracy");
    double accuracy = show_run("as in the lesson", job, held_out);
    for (int i = 0; i < COUNT_OF(wrong); i++) {
        show_run(names[i], wrong[i], held_out);
    }
    show_answers(job);
    free(job.points.inputs);
    free(job.points.labels);
    return is_between("the held-out accuracy", accuracy, 0.95, 1);
}

int main(int argc, char **argv)
{
    long points = is_simulated() ? 48 : 768;
    long width = is_simulated() ? 16 : 64;
    long steps = is_simulated() ? 60 : 500;
    const Setting settings[] = {{"points", &points, 12, 1 << 18},
                                {"width", &width, 2, MAX_WIDTH},
                                {"steps", &steps, 1, 100000}};
    read_settings(argc, argv, settings, COUNT_OF(settings));

    Job job = {model_of((int)width), draw_spirals((int)points, 1), (int)steps};
    Points held_out = draw_spirals(HELD_OUT, 2);
    bool is_right = run_ladder(&job, &held_out);
    is_right &= run_recipes(&held_out);
    return is_right ? 0 : EXIT_WRONG;
}
