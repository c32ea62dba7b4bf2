/* Plays the network and the other ranks, so it needs no MPI. Input 0 is this rank's gradient, and
 * input 1 what the others add to it. */
#include "harness/lesson.h"

#include <cuda_runtime_api.h>

enum { LAYERS = 11, BUCKET_LAYERS = 3, OWN_EXAMPLES = 3, ALL_EXAMPLES = 16, RANKS = 4 };
enum { TRIALS = 3 }; /* each has an order of the layers, and an output */

/* As the exercise declares it. */
typedef struct Pass {
    int layers, bucket_layers, layer_floats;
    int own_examples, all_examples;
    int ranks;
    float *gradient;
    cudaStream_t compute, exchange;
    cudaEvent_t event;
    int (*queue_layer)(void);
    void (*sum)(float *values, int count, cudaStream_t stream);
} Pass;

void backward_and_average(const Pass *pass);

/* In the first, bucket 1 is full before bucket 0. In the second, bucket 0 is full last of all. */
static const int ORDERS[TRIALS][LAYERS] = {{4, 0, 3, 5, 2, 1, 9, 10, 7, 6, 8},
                                           {10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0},
                                           {2, 1, 0, 6, 3, 5, 4, 8, 7, 10, 9}};

typedef struct Trial {
    const Problem *problem;
    const int *order;
    int queued, summed; /* layers, and buckets */
    bool is_queued[LAYERS];
    cudaGraphNode_t last_layer; /* during a capture */
} Trial;

static Pass pass;
static Trial trial;
static const char *complaint;

static void require(bool holds, const char *otherwise)
{
    complaint = complaint || holds ? complaint : otherwise;
}

static int layers_in(int bucket)
{
    int left = LAYERS - bucket * BUCKET_LAYERS;
    return left < BUCKET_LAYERS ? left : BUCKET_LAYERS;
}

static bool is_full(int bucket)
{
    bool all_are_queued = layers_in(bucket) > 0;
    for (int i = 0; i < layers_in(bucket); i++) {
        all_are_queued &= trial.is_queued[bucket * BUCKET_LAYERS + i];
    }
    return all_are_queued;
}

/* What the next work in `compute` would wait for. NULL outside a capture, or if it is not one. */
static cudaGraphNode_t awaited_node(void)
{
    enum cudaStreamCaptureStatus status;
    const cudaGraphNode_t *nodes = NULL;
    size_t count = 0;
#if CUDART_VERSION >= 13000
    cudaStreamGetCaptureInfo(pass.compute, &status, NULL, NULL, &nodes, NULL, &count);
#else
    cudaStreamGetCaptureInfo(pass.compute, &status, NULL, NULL, &nodes, &count);
#endif
    return count == 1 ? nodes[0] : NULL;
}

static int queue_layer(void)
{
    require(trial.queued < LAYERS, "it queues more layers than there are");
    require(!is_full(trial.summed), "it queues a layer while the next bucket is full and unsent");
    require(awaited_node() == trial.last_layer,
            "between two layers, `compute` is given other work, or something waits");
    int layer = trial.order[trial.queued++ % LAYERS];
    int first = layer * pass.layer_floats;
    cudaMemcpyAsync(pass.gradient + first, trial.problem->input[0] + first,
                    (size_t)pass.layer_floats * sizeof(float), cudaMemcpyDefault, pass.compute);
    trial.is_queued[layer] = true;
    trial.last_layer = awaited_node();
    return layer;
}

static void sum(float *values, int count, cudaStream_t stream)
{
    int first = trial.summed * BUCKET_LAYERS * pass.layer_floats;
    bool is_next =
        values == pass.gradient + first && count == layers_in(trial.summed) * pass.layer_floats;
    require(is_next, "it does not sum the next bucket, as the other ranks do");
    require(is_full(trial.summed), "it sums a bucket before all its layers are queued");
    if (!complaint) {
        /* With nothing dropped, this is the library's plain addition. */
        ww_dropout_args addition = {.count = count,
                                    .input = trial.problem->input[1] + first,
                                    .residual = values,
                                    .output = values};
        check_library(ww_dropout_forward(&addition, stream));
        trial.summed++;
    }
}

static void run_trial(const Problem *problem, const int *order)
{
    trial = (Trial){problem, order};
    backward_and_average(&pass);
    require(trial.queued == LAYERS && layers_in(trial.summed) <= 0,
            "it leaves out a layer or a bucket");
}

/* A capture shows what waits for what. It is never launched. */
static void inspect_waits(const Problem *problem)
{
    cudaGraph_t graph = NULL;
    cudaStreamBeginCapture(pass.compute, cudaStreamCaptureModeThreadLocal);
    run_trial(problem, ORDERS[0]);
    require(cudaStreamEndCapture(pass.compute, &graph) == cudaSuccess,
            "the host waits for a stream, or `compute` does not wait for `exchange` at the end");
    if (graph) {
        cudaGraphDestroy(graph);
    }
}

static void launch(const Problem *problem)
{
    int n = (int)setting(problem, "n");
    size_t bytes = (size_t)n * LAYERS * sizeof(float);
    pass = (Pass){
        LAYERS,    BUCKET_LAYERS, n, OWN_EXAMPLES, ALL_EXAMPLES, RANKS, .queue_layer = queue_layer,
        .sum = sum};
    cudaMalloc((void **)&pass.gradient, bytes);
    cudaStreamCreate(&pass.compute);
    cudaStreamCreate(&pass.exchange);
    cudaEventCreateWithFlags(&pass.event, cudaEventDisableTiming);
    complaint = NULL;
    inspect_waits(problem); /* first, since it names a missing wait better than a race would */
    for (int i = 0; i < TRIALS && !complaint; i++) {
        run_trial(problem, ORDERS[i]);
        cudaMemcpyAsync(problem->output[i], pass.gradient, bytes, cudaMemcpyDefault, pass.compute);
        cudaDeviceSynchronize();
    }
    if (complaint) {
        reject_answer(complaint);
    }
    cudaEventDestroy(pass.event);
    cudaStreamDestroy(pass.exchange);
    cudaStreamDestroy(pass.compute);
    cudaFree(pass.gradient);
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    int64_t count = LAYERS * n;
    return (Shape){.input = {count, count},
                   .output = {count, count, count},
                   .output_columns = n,
                   .terms = 2,
                   .bytes = 3.0 * (double)count * sizeof(float)};
}

static void reference(const Problem *problem, double *const expected[])
{
    for (int64_t i = 0; i < LAYERS * setting(problem, "n"); i++) {
        double own = (double)problem->input[0][i] * OWN_EXAMPLES / ALL_EXAMPLES;
        expected[0][i] = expected[1][i] = expected[2][i] = own + problem->input[1][i];
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference = reference,
    .rungs = {{"yours", launch}},
    .output_names = {"gradient", "gradient", "gradient"},
};
