/* A convolution of NHWC images, with the gradients of its input and its filters. The filters'
 * gradient is fp32, and everything else is fp16. */
#include "implicit.cuh"
#include "reference/convolution.h"

#include <algorithm>

/* Rung 1: the three sums as they stand. */

__global__ void forward_direct(Layer layer)
{
    int channels = layer.in.channels;
    int output = (int)(thread_index() / layer.out.channels);
    int filter = (int)(thread_index() % layer.out.channels);
    if (output >= pixels_of(layer.out)) {
        return;
    }
    float sum = 0;
    for (int tap = 0; tap < taps_of(layer); tap++) {
        int64_t input = pixel_read(layer, output, tap);
        const __half *w = &layer.w[(filter * taps_of(layer) + tap) * channels];
        for (int c = 0; input != NOWHERE && c < channels; c++) {
            sum += (float)layer.x[input * channels + c] * (float)w[c];
        }
    }
    layer.y[thread_index()] = sum;
}

__global__ void input_gradient_direct(Layer layer)
{
    int filters = layer.out.channels;
    int input = (int)(thread_index() / layer.in.channels);
    int channel = (int)(thread_index() % layer.in.channels);
    if (input >= pixels_of(layer.in)) {
        return;
    }
    int filter_size = patch_size(layer);
    float sum = 0;
    for (int tap = 0; tap < taps_of(layer); tap++) {
        int64_t output = pixel_reading(layer, input, tap);
        const __half *w = &layer.w[tap * layer.in.channels + channel];
        for (int f = 0; output != NOWHERE && f < filters; f++) {
            sum += (float)layer.grad_y[output * filters + f] * (float)w[f * filter_size];
        }
    }
    layer.grad_x[thread_index()] = sum;
}

__global__ void filter_gradient_direct(Layer layer)
{
    int filter = (int)(thread_index() / patch_size(layer));
    int tap = (int)(thread_index() % patch_size(layer)) / layer.in.channels;
    int channel = (int)(thread_index() % layer.in.channels);
    if (filter >= layer.out.channels) {
        return;
    }
    float sum = 0;
    for (int output = 0; output < pixels_of(layer.out); output++) {
        int64_t input = pixel_read(layer, output, tap);
        if (input != NOWHERE) {
            sum += (float)layer.grad_y[(int64_t)output * layer.out.channels + filter] *
                   (float)layer.x[input * layer.in.channels + channel];
        }
    }
    layer.grad_w[thread_index()] = sum;
}

static void launch_direct(const Problem *problem)
{
    Layer layer = layer_of(problem);
    forward_direct<<<blocks_for(elements_of(layer.out), THREADS), THREADS>>>(layer);
    input_gradient_direct<<<blocks_for(elements_of(layer.in), THREADS), THREADS>>>(layer);
    filter_gradient_direct<<<blocks_for(elements_of(layer.filters), THREADS), THREADS>>>(layer);
}

/* Rung 2: store the patches, and call the library's product. */

template <int WIDTH> __global__ void unfold(Layer layer, Run<WIDTH> *patches)
{
    int runs = patch_size(layer) / WIDTH;
    int output = (int)(thread_index() / runs);
    int column = (int)(thread_index() % runs) * WIDTH;
    if (output < pixels_of(layer.out)) {
        patches[thread_index()] = load_run<PATCHES, WIDTH>(layer, output, column);
    }
}

/* An input was copied to one place for each tap, so its gradient is the sum of theirs. */
template <int WIDTH> __global__ void fold(Layer layer, const Run<WIDTH> *grad_patches)
{
    int runs = layer.in.channels / WIDTH;
    int input = (int)(thread_index() / runs);
    int run = (int)(thread_index() % runs);
    if (input >= pixels_of(layer.in)) {
        return;
    }
    float sums[WIDTH] = {};
    for (int tap = 0; tap < taps_of(layer); tap++) {
        int64_t output = pixel_reading(layer, input, tap);
        if (output != NOWHERE) {
            Run<WIDTH> terms = grad_patches[(output * taps_of(layer) + tap) * runs + run];
            for (int i = 0; i < WIDTH; i++) {
                sums[i] += (float)terms.elements[i];
            }
        }
    }
    Run<WIDTH> rounded;
    for (int i = 0; i < WIDTH; i++) {
        rounded.elements[i] = sums[i];
    }
    ((Run<WIDTH> *)layer.grad_x)[thread_index()] = rounded;
}

typedef struct Products {
    ww_matmul_args output, filter_gradient, patch_gradient;
} Products;

/* Each is the type, m, n, k, A, B, C and C's stride. The patches' gradient takes their place. */
static Products products_of(Layer layer, __half *patches)
{
    int pixels = pixels_of(layer.out);
    int filters = layer.out.channels;
    int size = patch_size(layer);
    ww_matrix p = {patches, size};
    ww_matrix w = {layer.w, size};
    ww_matrix w_transposed = {layer.w, size, true};
    ww_matrix grad_y = {layer.grad_y, filters};
    ww_matrix grad_y_transposed = {layer.grad_y, filters, true};
    Products products = {
        {WW_F16, pixels, filters, size, p, w_transposed, layer.y, filters},
        {WW_F16, filters, size, pixels, grad_y_transposed, p, layer.grad_w, size},
        {WW_F16, pixels, size, filters, grad_y, w, patches, size},
    };
    products.filter_gradient.c_is_f32 = true;
    return products;
}

static int64_t patch_elements(Layer layer)
{
    return (int64_t)pixels_of(layer.out) * patch_size(layer);
}

/* The patches come first in the workspace, and the products have the rest. */
static size_t patch_bytes(Layer layer)
{
    return (patch_elements(layer) + VECTOR - 1) / VECTOR * sizeof(Run<VECTOR>);
}

template <int WIDTH> static void convolve_by_im2col(const Problem *problem, Layer layer)
{
    Run<WIDTH> *patches = (Run<WIDTH> *)problem->workspace;
    void *rest = (char *)problem->workspace + patch_bytes(layer);
    size_t rest_bytes = problem->workspace_bytes - patch_bytes(layer);
    Products products = products_of(layer, (__half *)patches);

    unfold<<<blocks_for(patch_elements(layer) / WIDTH, THREADS), THREADS>>>(layer, patches);
    check_library(ww_matmul(&products.output, rest, rest_bytes, NULL));
    check_library(ww_matmul(&products.filter_gradient, rest, rest_bytes, NULL));
    check_library(ww_matmul(&products.patch_gradient, rest, rest_bytes, NULL));
    fold<<<blocks_for(elements_of(layer.in) / WIDTH, THREADS), THREADS>>>(layer, patches);
}

static void launch_im2col(const Problem *problem)
{
    Layer layer = layer_of(problem);
    (has_vectors(layer) ? convolve_by_im2col<VECTOR> : convolve_by_im2col<1>)(problem, layer);
}

/* Rungs 3 to 5: never store the patches. */

static dim3 grid_for(Size size, int parts)
{
    return dim3(blocks_for(size.rows, TILE), blocks_for(size.columns, TILE), parts);
}

/* It writes one gradient of the filters for each part, from `grad_w` on. */
template <int WIDTH> static void convolve_implicitly(Layer layer, float *grad_w, int parts)
{
    Size y = size_of(layer, GRADIENTS);
    Size x = {pixels_of(layer.in), layer.in.channels};
    Size w = size_of(layer, FILTERS);
    multiply_gathered<WIDTH, PATCHES, true, FILTERS, true>
        <<<grid_for(y, 1), THREADS>>>(layer, layer.y, y);
    multiply_gathered<WIDTH, READERS, true, FILTERS_BY_TAP, false>
        <<<grid_for(x, 1), THREADS>>>(layer, layer.grad_x, x);
    multiply_gathered<WIDTH, GRADIENTS, false, PATCHES, false>
        <<<grid_for(w, parts), THREADS>>>(layer, grad_w, w);
}

static void launch_implicit(const Problem *problem)
{
    Layer layer = layer_of(problem);
    convolve_implicitly<1>(layer, layer.grad_w, 1);
}

/* As many parts as make one wave of blocks on an H100, which holds two on each of its 132
 * multiprocessors. A part has at least one slab. */
static int parts_for(Layer layer)
{
    dim3 tiles = grid_for(size_of(layer, FILTERS), 1);
    unsigned wanted = std::max(2 * 132 / (tiles.x * tiles.y), 1u);
    return (int)std::min(wanted, blocks_for(pixels_of(layer.out), DEPTH));
}

__global__ void add_parts(Layer layer, const float *gradients, int parts)
{
    int64_t count = elements_of(layer.filters);
    if (thread_index() < count) {
        float sum = 0;
        for (int part = 0; part < parts; part++) {
            sum += gradients[part * count + thread_index()];
        }
        layer.grad_w[thread_index()] = sum;
    }
}

template <int WIDTH> static void launch_split(const Problem *problem)
{
    Layer layer = layer_of(problem);
    float *gradients = (float *)problem->workspace;
    int parts = parts_for(layer);
    convolve_implicitly<WIDTH>(layer, gradients, parts);
    add_parts<<<blocks_for(elements_of(layer.filters), THREADS), THREADS>>>(layer, gradients,
                                                                            parts);
}

static void launch_vectors(const Problem *problem)
{
    (has_vectors(layer_of(problem)) ? launch_split<VECTOR> : launch_split<1>)(problem);
}

static ww_convolution_args args_of(Layer layer)
{
    return {.type = WW_F16,
            .batch = layer.in.count,
            .height = layer.in.height,
            .width = layer.in.width,
            .channels = layer.in.channels,
            .filters = layer.filters.count,
            .filter_height = layer.filters.height,
            .filter_width = layer.filters.width,
            .stride_height = layer.stride,
            .stride_width = layer.stride,
            .padding_height = layer.padding,
            .padding_width = layer.padding,
            .input = layer.x,
            .weight = layer.w,
            .output = layer.y,
            .grad_output = layer.grad_y,
            .grad_input = layer.grad_x,
            .grad_weight = layer.grad_w};
}

static void launch_library(const Problem *problem)
{
    ww_convolution_args args = args_of(layer_of(problem));
    size_t bytes = problem->workspace_bytes;
    check_library(ww_convolution_forward(&args, problem->workspace, bytes, NULL));
    check_library(ww_convolution_backward(&args, problem->workspace, bytes, NULL));
}

static size_t workspace_bytes(Layer layer)
{
    ww_convolution_args args = args_of(layer);
    Products products = products_of(layer, NULL);
    size_t for_products = std::max({ww_matmul_workspace_bytes(&products.output),
                                    ww_matmul_workspace_bytes(&products.filter_gradient),
                                    ww_matmul_workspace_bytes(&products.patch_gradient)});
    return std::max({patch_bytes(layer) + for_products,
                     parts_for(layer) * elements_of(layer.filters) * sizeof(float),
                     ww_convolution_workspace_bytes(&args)});
}

static Shape shape(const Problem *problem)
{
    Layer layer = layer_of(problem);
    int64_t x = elements_of(layer.in);
    int64_t w = elements_of(layer.filters);
    int64_t y = elements_of(layer.out);
    double multiply_adds = (double)y * patch_size(layer);
    /* `fold` adds a term for each tap that was rounded to fp16. cuDNN's grad_w is of that type,
     * and errs by more than one rounding. */
    const double rounding = 0x1p-11;
    double folded = taps_of(layer) * sqrt(layer.out.channels) * rounding;
    return {
        .input = {x, w, y},
        .output = {y, x, w},
        .output_columns = layer.out.channels,
        .workspace_bytes = workspace_bytes(layer),
        .bytes = (double)(2 * x + w + 2 * y) * sizeof(__half) + (double)w * sizeof(float),
        .flops = 3 * 2 * multiply_adds,
        .tolerance = {{patch_size(layer)},
                      {size_of(layer, READERS).columns, folded},
                      {pixels_of(layer.out), 16 * sqrt(pixels_of(layer.out)) * rounding, rounding}},
        .is_large = multiply_adds > 5e7,
    };
}

/* On the host the harness keeps every input as floats, which is how the references read them. */
static double reference_at(const Problem *problem, int output, int64_t index)
{
    ww_convolution_args args = args_of(layer_of(problem));
    return output == Y        ? reference_convolution_output(&args, index)
           : output == GRAD_X ? reference_convolution_grad_input(&args, index)
                              : reference_convolution_grad_weight(&args, index);
}

static void reference(const Problem *problem, double *const expected[])
{
    Shape sizes = shape(problem);
    for (int output = Y; output <= GRAD_W; output++) {
        for (int64_t i = 0; i < sizes.output[output]; i++) {
            expected[output][i] = reference_at(problem, output, i);
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"height", "width", "channels", "filters"},
    .shape = shape,
    .input_type = {ELEMENT_F16, ELEMENT_F16, ELEMENT_F16},
    .output_type = {ELEMENT_F16, ELEMENT_F16, ELEMENT_FLOAT},
    .reference = reference,
    .reference_at = reference_at,
    .gradient_check = {.results = {{"Y", Y, GRAD_Y}},
                       .gradients = {{"X", GRAD_X, X}, {"W", GRAD_W, W}},
                       .sizes = {3, 4, 2, 3}},
    .limit = LIMIT_F16,
    .rungs =
        {
            {"direct", launch_direct},
            {"im2col", launch_im2col},
            {"implicit", launch_implicit},
            {"split", launch_split<1>},
            {"vectors", launch_vectors},
            {"library", launch_library},
        },
    .vendor = "cuDNN",
};
