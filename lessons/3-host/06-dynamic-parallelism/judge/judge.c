#include "harness/lesson.h"

#include <cuda_runtime_api.h>

/* A kernel. The judge launches it, so that any further threads must come from a child grid. */
void sum_of_others(const int *input, int *output, int *total, int n);

static void launch(const Problem *problem)
{
    const void *device_input = problem->input[0];
    void *device_output = problem->output[0];
    void *device_total = problem->workspace;
    int n = (int)setting(problem, "n");
    void *arguments[] = {&device_input, &device_output, &device_total, &n};
    dim3 one = {1, 1, 1};
    cudaLaunchKernel((const void *)sum_of_others, one, one, arguments, 0, NULL);
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n},
        .output = {n},
        .workspace_bytes = sizeof(int),
        .bytes = 3.0 * (double)n * sizeof(int),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    const int *input = (const int *)problem->input[0];
    double total = 0;
    for (int64_t i = 0; i < n; i++) {
        total += input[i];
    }
    for (int64_t i = 0; i < n; i++) {
        expected[0][i] = total - input[i];
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .input_type = {ELEMENT_INT32},
    .output_type = {ELEMENT_INT32},
    .reference = reference,
    .rungs = {{"yours", launch}},
    .output_names = {"output"},
};
