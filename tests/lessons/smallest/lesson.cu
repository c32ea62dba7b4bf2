/* The least that a lesson needs. docs/writing-a-lesson.md starts from it. */
#include "harness/lesson.h"

__global__ void double_each(const float *x, float *y, int64_t n)
{
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) {
        y[i] = 2 * x[i];
    }
}

static void launch_plain(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    double_each<<<blocks_for(n, 256), 256>>>(problem->input[0], problem->output[0], n);
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return Shape{.input = {n}, .output = {n}, .bytes = 2.0 * n * sizeof(float)};
}

static double doubled(const Problem *problem, int64_t i)
{
    return 2.0 * problem->input[0][i];
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference_element = doubled,
    .limit = LIMIT_COPY,
    .rungs = {{"plain", launch_plain}},
};
