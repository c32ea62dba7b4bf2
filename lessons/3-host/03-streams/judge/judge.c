#include "harness/lesson.h"
#include "support/text.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>
#include <string.h>

enum { CHUNK = 4096, SLOTS = 2 };

void square_in_chunks(const float *in, float *out, int n, float *device_slots);

static void launch(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    size_t bytes = (size_t)n * sizeof(float);
    float *in = NULL;
    float *out = NULL;
    cudaMallocHost((void **)&in, bytes);
    cudaMallocHost((void **)&out, bytes);
    /* These two wait for the default stream too, which the answer's streams need not follow. */
    cudaMemcpy(in, problem->input[0], bytes, cudaMemcpyDeviceToHost);
    cudaMemcpy(out, problem->output[0], bytes, cudaMemcpyDeviceToHost);

    square_in_chunks(in, out, (int)n, problem->workspace);

    /* The host reads first, since a copy by CUDA might wait where the answer has not. */
    float *as_returned = allocate(bytes, 1);
    memcpy(as_returned, out, bytes); /* `out` must be complete by now */
    cudaMemcpy(problem->output[0], as_returned, bytes, cudaMemcpyHostToDevice);
    free(as_returned);
    cudaFreeHost(in);
    cudaFreeHost(out);
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n}, .output = {n}, .workspace_bytes = sizeof(float[SLOTS][CHUNK]), .terms = 1};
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
    .output_names = {"out"},
};
