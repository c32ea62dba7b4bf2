/* A head and its cross-entropy, with no pass over the scores z = X W^T.
 *
 * Softmax needs a row's largest score only to keep the exponentials in range, and bf16 has the
 * range of a float. So the label's score, which is cheap to find first, serves as well. The product
 * then leaves E = exp(z - z_label), and with S for the sum of a row of that,
 *
 *     the loss is log S      the scores' gradient is (E - S at the label) / S
 *
 * Subtracting mends one element of each row. Dividing scales whole rows, and so can be left to the
 * narrow matrices of the two products that follow: dX = (E W) / S and dW = E^T (X / S). */
#include "kernels/fused_classifier.h"
#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"
#include "kernels/reduce.cuh"
#include "kernels/vectors.cuh"

#include <float.h>

typedef __nv_bfloat16 Element;

enum {
    THREADS = 1024,
    WARPS = THREADS / WARP_LANES, /* each takes a row */
    COUNTING_BLOCKS = 256,
    WARP_STEP = WARP_LANES * VECTOR_ELEMENTS<Element>,
};

/* Beyond this, the products with E could overflow. It takes a loss of 69. */
static const float LARGEST_SUM = 1e30f;

typedef struct Scratch {
    Element *scaled_input;
    float *shifts, *scales, *losses; /* one for each row */
    float *row_parts, *counts;
    int parts, count_parts;
    char *end;
} Scratch;

__device__ int64_t row_of_warp(void)
{
    return (int64_t)blockIdx.x * WARPS + threadIdx.x / WARP_LANES;
}

__device__ int first_of_lane(void)
{
    return (int)threadIdx.x % WARP_LANES * VECTOR_ELEMENTS<Element>;
}

/* By a whole warp, in base 2. */
__device__ float score_of(const ww_dense_args *head, int64_t row, int64_t column)
{
    float sum = 0;
    for (int i = first_of_lane(); i < head->inputs; i += WARP_STEP) {
        Floats<Element> x =
            unpack(load_vector((const Element *)head->input + row * head->inputs + i));
        Floats<Element> w =
            unpack(load_vector((const Element *)head->weight + column * head->inputs + i));
        for (int e = 0; e < VECTOR_ELEMENTS<Element>; e++) {
            sum += x.elements[e] * w.elements[e];
        }
    }
    return warp_sum(sum) * TO_BASE_2;
}

__device__ void scale_row(const Element *from, Element *to, int64_t count, float scale)
{
    for (int i = first_of_lane(); i < count; i += WARP_STEP) {
        Floats<Element> values = unpack(load_vector(from + i));
        for (int e = 0; e < VECTOR_ELEMENTS<Element>; e++) {
            values.elements[e] *= scale;
        }
        store_vector(to + i, pack(values));
    }
}

/* A row with no label gets a shift that makes all its exponentials zero. */
__global__ void __launch_bounds__(THREADS) find_shifts(ww_classifier_args args, Scratch scratch)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    float count = 0;
    for (int64_t row = row_of_warp(); row < args.loss.rows; row += gridDim.x * WARPS) {
        int32_t label = args.loss.labels[row];
        bool is_scored = label >= 0 && label < args.loss.columns;
        float shift = is_scored ? score_of(&args.head, row, label) : INFINITY;
        if (threadIdx.x % WARP_LANES == 0) {
            scratch.shifts[row] = shift;
            count += label >= 0;
        }
    }
    count = block_sum(count);
    if (threadIdx.x == 0) {
        scratch.counts[blockIdx.x] = count;
    }
}

__device__ float count_of_labels(Scratch scratch)
{
    return block_sum((int)threadIdx.x < scratch.count_parts ? scratch.counts[threadIdx.x] : 0);
}

/* Each warp gets its row's sum. The parts are read with a row for each lane, which coalesces. */
__device__ float add_up_row_parts(int64_t rows, Scratch scratch)
{
    __shared__ float of_warps[WARP_LANES][WARPS + 1];
    unsigned warp = threadIdx.x / WARP_LANES;
    unsigned lane = threadIdx.x % WARP_LANES;
    int64_t row = (int64_t)blockIdx.x * WARPS + lane;
    float sum = 0;
    for (int64_t part = warp; row < rows && part < scratch.parts; part += WARPS) {
        sum += scratch.row_parts[part * rows + row];
    }
    of_warps[lane][warp] = sum;
    __syncthreads();
    return warp_sum(of_warps[warp][lane]);
}

/* The label's score was too far below another, so the row is made again from its largest. That is
 * slow, and a model that is learning all but never needs it. Gives the sum, and the new shift. */
__device__ float2 remake_row(const ww_classifier_args *args, int64_t row, Element *exponentials)
{
    float2 made = {0, -FLT_MAX};
    for (int64_t column = 0; column < args->loss.columns; column++) {
        made.y = fmaxf(made.y, score_of(&args->head, row, column));
    }
    for (int64_t column = 0; column < args->loss.columns; column++) {
        float exponential = quick_exp2(score_of(&args->head, row, column) - made.y);
        made.x += exponential;
        if (threadIdx.x % WARP_LANES == 0) {
            exponentials[column] = (Element)exponential;
        }
    }
    return made;
}

__global__ void __launch_bounds__(THREADS) settle_rows(ww_classifier_args args, Scratch scratch)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    const ww_dense_args *head = &args.head;
    float labels = count_of_labels(scratch);
    float sum = add_up_row_parts(head->rows, scratch);
    int64_t row = row_of_warp();
    if (row >= head->rows) {
        return;
    }
    int32_t label = args.loss.labels[row];
    float loss = label < 0 ? 0 : NAN;
    float scale = 0;
    if (label >= 0 && label < args.loss.columns) {
        Element *exponentials = (Element *)head->output + row * head->outputs;
        float2 made = sum > LARGEST_SUM ? remake_row(&args, row, exponentials)
                                        : float2{sum, scratch.shifts[row]};
        float at_label = scratch.shifts[row] - made.y;
        loss = (log2f(made.x) - at_label) / TO_BASE_2;
        scale = (args.loss.grad_loss ? *args.loss.grad_loss : 1) / labels / made.x;
        if (threadIdx.x % WARP_LANES == 0) {
            exponentials[label] = (Element)(quick_exp2(at_label) - made.x);
        }
    }
    if (threadIdx.x % WARP_LANES == 0) {
        scratch.losses[row] = loss;
        scratch.scales[row] = scale;
    }
    scale_row((const Element *)head->input + row * head->inputs,
              scratch.scaled_input + row * head->inputs, head->inputs, scale);
}

/* The first block also adds to the totals. */
__global__ void __launch_bounds__(THREADS) finish_rows(ww_classifier_args args, Scratch scratch)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t row = row_of_warp();
    if (row < args.head.rows) {
        Element *gradient = (Element *)args.head.grad_input + row * args.head.inputs;
        scale_row(gradient, gradient, args.head.inputs, scratch.scales[row]);
    }
    if (blockIdx.x > 0 || !args.loss.totals) {
        return;
    }
    float loss = 0;
    for (int64_t i = threadIdx.x; i < args.head.rows; i += THREADS) {
        loss += scratch.losses[i];
    }
    loss = block_sum(loss);
    __syncthreads();
    float labels = count_of_labels(scratch);
    if (threadIdx.x == 0) {
        args.loss.totals->loss += loss;
        args.loss.totals->labels += (int64_t)labels;
    }
}

template <typename T> static T *take(uintptr_t *next, int64_t count)
{
    uintptr_t start = (uintptr_t)ww_ceil_div((int64_t)*next, LINE_BYTES) * LINE_BYTES;
    *next = start + (size_t)count * sizeof(T);
    return (T *)start;
}

static Scratch lay_out(const ww_dense_args *head, uintptr_t next)
{
    Scratch scratch = {.parts = (int)ww_ceil_div(head->outputs, TILE_COLUMNS)};
    scratch.count_parts = (int)ww_min(ww_ceil_div(head->rows, WARPS), COUNTING_BLOCKS);
    scratch.scaled_input = take<Element>(&next, head->rows * head->inputs);
    scratch.shifts = take<float>(&next, head->rows);
    scratch.scales = take<float>(&next, head->rows);
    scratch.losses = take<float>(&next, head->rows);
    scratch.row_parts = take<float>(&next, head->rows * scratch.parts);
    scratch.counts = take<float>(&next, COUNTING_BLOCKS);
    scratch.end = take<char>(&next, 0);
    return scratch;
}

/* The least aligned workspace starts just beyond a line. */
size_t classifier_workspace_bytes(const ww_classifier_args *args)
{
    return (size_t)lay_out(&args->head, 1).end + ww_dense_workspace_bytes(&args->head);
}

ww_status launch_classifier(const ww_classifier_args *args, void *workspace, ww_stream stream)
{
    Scratch scratch = lay_out(&args->head, (uintptr_t)workspace);
    Launch counting = {
        "ww_classifier_backward", (unsigned)scratch.count_parts, THREADS, 0, stream, true};
    Launch rows = counting;
    rows.grid = (unsigned)ww_ceil_div(args->head.rows, WARPS);
    ww_dense_args products = args->head;
    products.input = scratch.scaled_input;

    WW_TRY(launch_kernel(counting, find_shifts, *args, scratch));
    WW_TRY(launch_exponentials(args, scratch.shifts, scratch.row_parts, stream));
    WW_TRY(launch_kernel(rows, settle_rows, *args, scratch));
    WW_TRY(ww_dense_backward(&products, scratch.end, ww_dense_workspace_bytes(&products), stream));
    return launch_kernel(rows, finish_rows, *args, scratch);
}
