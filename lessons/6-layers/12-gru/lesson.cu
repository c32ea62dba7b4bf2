/* A GRU layer over a whole sequence, forward and backward. */
#include "kernels/launch.cuh"
#include "persistent.cuh"
#include "reference/gru.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BLOCK = 128, ALIGNMENT = 256 };

static Layer layer_of(const Problem *problem)
{
    const __half *const *in = (const __half *const *)problem->input;
    float *const *out = problem->output;
    return {.steps = (int)setting(problem, "steps"),
            .batch = (int)setting(problem, "batch"),
            .inputs = (int)setting(problem, "inputs"),
            .hidden = (int)setting(problem, "hidden"),
            .x = in[X],
            .input_weight = in[INPUT_WEIGHT],
            .hidden_weight = in[HIDDEN_WEIGHT],
            .input_bias = in[INPUT_BIAS],
            .hidden_bias = in[HIDDEN_BIAS],
            .grad_y = in[GRAD_Y],
            .y = (__half *)out[Y],
            .grad_x = (__half *)out[GRAD_X],
            .grad_input_weight = out[GRAD_INPUT_WEIGHT],
            .grad_hidden_weight = out[GRAD_HIDDEN_WEIGHT],
            .grad_input_bias = out[GRAD_INPUT_BIAS],
            .grad_hidden_bias = out[GRAD_HIDDEN_BIAS]};
}

template <typename T> static void place(T **array, size_t count, char *workspace, size_t *used)
{
    *array = workspace ? (T *)(workspace + *used) : NULL;
    *used += (size_t)blocks_for((int64_t)(count * sizeof(T)), ALIGNMENT) * ALIGNMENT;
}

/* Returns the bytes that come before the library's room. */
static size_t lay_out(Layer *l, char *workspace)
{
    size_t units = (size_t)l->batch * l->hidden;
    size_t used = 0;
    place(&l->gates, l->steps * units, workspace, &used);
    place(&l->input_sums, l->steps * units * GATES, workspace, &used);
    place(&l->grad_input_sums, l->steps * units * GATES, workspace, &used);
    place(&l->grad_hidden_sums, l->steps * units * GATES, workspace, &used);
    place(&l->hidden_sums, units * GATES, workspace, &used);
    place(&l->direct, units, workspace, &used);
    place(&l->through_sums, units, workspace, &used);
    place(&l->turned_weight, (size_t)GATES * l->hidden * l->hidden, workspace, &used);
    place(&l->room, 0, workspace, &used);
    return used;
}

static Layer layer_with_scratch(const Problem *problem)
{
    Layer l = layer_of(problem);
    l.room_bytes = problem->workspace_bytes - lay_out(&l, (char *)problem->workspace);
    return l;
}

static void multiply(const Layer *l, ww_matmul_args product)
{
    check_library(ww_matmul(&product, l->room, l->room_bytes, l->stream));
}

static ww_column_sum_args bias_sum(const Layer *l, const __half *grad_sums, float *grad_bias)
{
    return {WW_F16,   (int64_t)l->steps * l->batch, (int64_t)GATES * l->hidden, grad_sums, 0,
            grad_bias};
}

static void sum_biases(const Layer *l)
{
    ww_column_sum_args input = bias_sum(l, l->grad_input_sums, l->grad_input_bias);
    ww_column_sum_args hidden = bias_sum(l, l->grad_hidden_sums, l->grad_hidden_bias);
    check_library(ww_column_sum(&input, l->room, l->room_bytes, l->stream));
    check_library(ww_column_sum(&hidden, l->room, l->room_bytes, l->stream));
}

/* blockIdx.y is the sequence. */
__global__ void forward_gates(Layer l, int step)
{
    Cell cell = {step, (int)blockIdx.y, (int)(blockIdx.x * BLOCK + threadIdx.x)};
    if (cell.unit >= l.hidden) {
        return;
    }
    float own[GATES] = {0};
    for (int gate = 0; gate < GATES && step > 0; gate++) {
        own[gate] = l.hidden_sums[(cell.sequence * GATES + gate) * l.hidden + cell.unit];
    }
    forward_cell(l, cell, own);
}

__global__ void backward_gates(Layer l, int step)
{
    Cell cell = {step, (int)blockIdx.y, (int)(blockIdx.x * BLOCK + threadIdx.x)};
    if (cell.unit >= l.hidden) {
        return;
    }
    int i = cell.sequence * l.hidden + cell.unit;
    float from_later = step == l.steps - 1 ? 0 : l.direct[i] + l.through_sums[i];
    l.direct[i] = backward_cell(l, cell, from_later).direct;
}

static void forward_step(const Layer *l, int step, Multiply *multiply)
{
    if (step > 0) {
        multiply(l, hidden_product(l, step));
    }
    forward_gates<<<dim3(blocks_for(l->hidden, BLOCK), l->batch), BLOCK, 0, l->stream>>>(*l, step);
}

static void backward_step(const Layer *l, int step, Multiply *multiply)
{
    backward_gates<<<dim3(blocks_for(l->hidden, BLOCK), l->batch), BLOCK, 0, l->stream>>>(*l, step);
    if (step > 0) {
        multiply(l, grad_state_product(l, step));
    }
}

static void multiply_gradients(const Layer *l, Span span, Multiply *multiply)
{
    multiply(l, grad_x_product(l, span));
    multiply(l, grad_input_weight_product(l, span));
    multiply(l, grad_hidden_weight_product(l, span));
}

static void launch_steps(const Problem *problem)
{
    Layer l = layer_with_scratch(problem);
    for (int step = 0; step < l.steps; step++) {
        multiply(&l, input_product(&l, {step, 1}));
        forward_step(&l, step, multiply);
    }
    for (int step = l.steps - 1; step >= 0; step--) {
        backward_step(&l, step, multiply);
        multiply_gradients(&l, {step, 1}, multiply);
    }
    sum_biases(&l);
}

static void run_hoisted(const Layer *l, Multiply *multiply)
{
    multiply(l, input_product(l, {0, l->steps}));
    for (int step = 0; step < l->steps; step++) {
        forward_step(l, step, multiply);
    }
    for (int step = l->steps - 1; step >= 0; step--) {
        backward_step(l, step, multiply);
    }
    multiply_gradients(l, {0, l->steps}, multiply);
    sum_biases(l);
}

void launch_hoisted_with(const Problem *problem, Multiply *multiply)
{
    Layer l = layer_with_scratch(problem);
    run_hoisted(&l, multiply);
}

static void launch_hoisted(const Problem *problem)
{
    launch_hoisted_with(problem, multiply);
}

/* The default stream cannot be captured, so this borrows another. */
static cudaGraphExec_t capture(Layer l)
{
    cudaGraph_t graph = NULL;
    cudaGraphExec_t ready = NULL;
    cudaStreamCreate(&l.stream);
    cudaStreamBeginCapture(l.stream, cudaStreamCaptureModeGlobal);
    run_hoisted(&l, multiply);
    cudaStreamEndCapture(l.stream, &graph);
    cudaGraphInstantiate(&ready, graph);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(l.stream);
    return ready;
}

/* A graph holds its sizes and pointers, so it is made again when any of them changes. */
static void launch_graph(const Problem *problem)
{
    static Layer captured;
    static cudaGraphExec_t graph;
    Layer l = layer_with_scratch(problem);
    if (memcmp(&l, &captured, sizeof l) != 0) {
        if (graph) {
            cudaGraphExecDestroy(graph);
        }
        graph = capture(l);
        captured = l;
    }
    cudaGraphLaunch(graph, NULL);
}

static void launch_blocks(const Problem *problem)
{
    Layer l = layer_with_scratch(problem);
    check_library(ww_transpose(WW_F16, l.hidden_weight, (int64_t)GATES * l.hidden, l.hidden,
                               l.turned_weight, NULL));
    multiply(&l, input_product(&l, {0, l.steps}));
    forward_in_block<<<l.batch, dim3(l.hidden, GATES)>>>(l);
    backward_in_block<<<l.batch, dim3(l.hidden, GATES)>>>(l);
    multiply_gradients(&l, {0, l.steps}, multiply);
    sum_biases(&l);
}

static void launch_clusters(const Problem *problem)
{
    Layer l = layer_with_scratch(problem);
    Launch launch = {.operation = "clusters",
                     .grid = dim3(CLUSTER, blocks_for(l.batch, SEQUENCES)),
                     .block = dim3(UNITS, SEQUENCES),
                     .shared_bytes = sizeof(OnChip),
                     .cluster_blocks = CLUSTER};
    multiply(&l, input_product(&l, {0, l.steps}));
    check_library(launch_kernel(launch, forward_in_cluster, l));
    check_library(launch_kernel(launch, backward_in_cluster, l));
    multiply_gradients(&l, {0, l.steps}, multiply);
    sum_biases(&l);
}

static ww_gru_args library_args(Layer l)
{
    return {.type = WW_F16,
            .steps = l.steps,
            .batch = l.batch,
            .inputs = l.inputs,
            .hidden = l.hidden,
            .input = l.x,
            .input_weight = l.input_weight,
            .hidden_weight = l.hidden_weight,
            .input_bias = l.input_bias,
            .hidden_bias = l.hidden_bias,
            .output = l.y,
            .saved = l.gates,
            .grad_output = l.grad_y,
            .grad_input = l.grad_x,
            .grad_input_weight = l.grad_input_weight,
            .grad_hidden_weight = l.grad_hidden_weight,
            .grad_input_bias = l.grad_input_bias,
            .grad_hidden_bias = l.grad_hidden_bias};
}

static void launch_library(const Problem *problem)
{
    Layer l = layer_with_scratch(problem);
    ww_gru_args args = library_args(l);
    check_library(ww_gru_forward(&args, l.room, l.room_bytes, NULL));
    check_library(ww_gru_backward(&args, l.room, l.room_bytes, NULL));
}

/* The most that any call of the library needs. */
static size_t room_bytes(const Layer *l)
{
    ww_gru_args layer = library_args(*l);
    ww_column_sum_args sum = bias_sum(l, NULL, NULL);
    int64_t most = ww_max((int64_t)ww_gru_workspace_bytes(&layer),
                          (int64_t)ww_column_sum_workspace_bytes(&sum));
    const Span spans[] = {{0, l->steps}, {0, 1}, {1, 1}, {l->steps - 1, 1}};
    for (Span span : spans) {
        const ww_matmul_args products[] = {
            input_product(l, span),   hidden_product(l, 1),
            grad_x_product(l, span),  grad_input_weight_product(l, span),
            grad_state_product(l, 1), grad_hidden_weight_product(l, span)};
        for (const ww_matmul_args &product : products) {
            most = ww_max(most, (int64_t)ww_matmul_workspace_bytes(&product));
        }
    }
    return (size_t)most;
}

static Shape shape(const Problem *problem)
{
    Layer l = layer_of(problem);
    int64_t rows = (int64_t)l.steps * l.batch;
    int64_t sums = (int64_t)GATES * l.hidden;
    double multiply_adds = (double)(rows * sums) * (l.inputs + l.hidden);
    /* Each step rounds a few values to fp16, and a sum of many such errs as a random walk does. */
    const double error = 3 * 0x1p-11;
    Tolerance of_a_parameter = {.error = error * sqrt((double)rows), .relative = error};
    return {
        .input = {rows * l.inputs, sums * l.inputs, sums * l.hidden, sums, sums, rows * l.hidden},
        .output = {rows * l.hidden, rows * l.inputs, sums * l.inputs, sums * l.hidden, sums, sums},
        .output_columns = l.hidden,
        .workspace_bytes = lay_out(&l, NULL) + room_bytes(&l),
        .flops = 3 * 2 * multiply_adds, /* each forward product has two backward ones */
        .tolerance = {{.error = error},
                      {.error = error * sqrt(1 + (double)l.hidden / l.inputs)},
                      of_a_parameter,
                      of_a_parameter,
                      of_a_parameter,
                      of_a_parameter},
        .is_large = multiply_adds > 1 << 26,
    };
}

/* Weights as small as a new layer's. With larger ones the gradients explode. */
static void prepare(const Problem *problem, void *const inputs[])
{
    Layer l = layer_of(problem);
    for (int i = 0; i < GATES * l.hidden * l.inputs; i++) {
        ((float *)inputs[INPUT_WEIGHT])[i] /= sqrtf((float)l.inputs);
    }
    for (int i = 0; i < GATES * l.hidden * l.hidden; i++) {
        ((float *)inputs[HIDDEN_WEIGHT])[i] /= sqrtf((float)l.hidden);
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    ww_gru_args args = library_args(layer_of(problem));
    double *state = (double *)malloc((size_t)(args.batch * args.hidden) * sizeof(double));
    reference_gru_forward(&args, expected[Y], state);
    reference_gru_backward(&args, expected[Y],
                           {expected[GRAD_X], state, expected[GRAD_INPUT_WEIGHT],
                            expected[GRAD_HIDDEN_WEIGHT], expected[GRAD_INPUT_BIAS],
                            expected[GRAD_HIDDEN_BIAS]});
    free(state);
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"steps", "batch", "inputs", "hidden"},
    .shape = shape,
    .input_type = {ELEMENT_F16, ELEMENT_F16, ELEMENT_F16, ELEMENT_F16, ELEMENT_F16, ELEMENT_F16},
    .output_type = {ELEMENT_F16, ELEMENT_F16},
    .prepare = prepare,
    .reference = reference,
    .gradient_check = {.results = {{"y", Y, GRAD_Y}},
                       .gradients = {{"x", GRAD_X, X},
                                     {"W_i", GRAD_INPUT_WEIGHT, INPUT_WEIGHT},
                                     {"W_h", GRAD_HIDDEN_WEIGHT, HIDDEN_WEIGHT},
                                     {"b_i", GRAD_INPUT_BIAS, INPUT_BIAS},
                                     {"b_h", GRAD_HIDDEN_BIAS, HIDDEN_BIAS}},
                       .sizes = {5, 2, 3, 4}},
    .limit = LIMIT_F16,
    .rungs =
        {
            {"steps", launch_steps},
            {"hoisted", launch_hoisted},
            {"graph", launch_graph},
            {"blocks", launch_blocks},
            {"clusters", launch_clusters, NULL, "sm_90"},
            {"library", launch_library},
        },
    .vendor = "cuBLAS",
};
