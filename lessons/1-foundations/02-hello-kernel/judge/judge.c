#include "harness/lesson.h"

#include <cuda_runtime_api.h>

void square_all(float *values, int n);

static void launch(const Problem *problem)
{
    float values[1024];
    int64_t n = setting(problem, "n");
    size_t bytes = (size_t)n * sizeof(float);
    cudaMemcpy(values, problem->input[0], bytes, cudaMemcpyDeviceToHost);
    square_all(values, (int)n);
    cudaMemcpy(problem->output[0], values, bytes, cudaMemcpyHostToDevice);
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n}, .output = {n}, .terms = 1, .bytes = 2.0 * (double)n * sizeof(float)};
}

static double reference_element(const Problem *problem, int64_t index)
{
    return (double)problem->input[0][index] * problem->input[0][index];
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference_element = reference_element,
    .rungs = {{"yours", launch}},
    .output_names = {"values"},
};
