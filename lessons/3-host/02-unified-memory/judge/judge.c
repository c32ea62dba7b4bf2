#include "harness/lesson.h"

#include <cuda_runtime_api.h>
#include <math.h>

float largest_change(const float *prices, float *changes, int n, int window);

/* At the budget's size the window starts a page, so the price before it lies in another. */
static int64_t window_of(const Problem *problem)
{
    return (setting(problem, "n") + 7) / 8;
}

static void launch(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    int64_t window = window_of(problem);
    size_t price_bytes = (size_t)n * sizeof(float);
    size_t change_bytes = (size_t)window * sizeof(float);
    float *prices = NULL;
    float *changes = NULL;
    cudaMallocManaged((void **)&prices, price_bytes, cudaMemAttachGlobal);
    cudaMallocManaged((void **)&changes, change_bytes, cudaMemAttachGlobal);
    cudaMemcpy(prices, problem->input[0], price_bytes, cudaMemcpyDeviceToHost);
    float largest = largest_change(prices, changes, (int)n, (int)window);
    cudaMemcpy(problem->output[0], changes, change_bytes, cudaMemcpyHostToDevice);
    cudaMemcpy(problem->output[1], &largest, sizeof largest, cudaMemcpyHostToDevice);
    cudaFree(prices);
    cudaFree(changes);
}

static Shape shape(const Problem *problem)
{
    return (Shape){.input = {setting(problem, "n")}, .output = {window_of(problem), 1}, .terms = 2};
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t window = window_of(problem);
    const float *recent = problem->input[0] + setting(problem, "n") - window;
    expected[1][0] = -INFINITY;
    for (int64_t i = 0; i < window; i++) {
        expected[0][i] = (double)recent[i] - recent[i - 1];
        expected[1][0] = fmax(expected[1][0], expected[0][i]);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference = reference,
    .rungs = {{"yours", launch}},
    .output_names = {"changes", "the number returned"},
};
