#include "harness/lesson.h"

#include <cuda_runtime_api.h>

enum { STEPS = 8, MAX_ROUNDS = 1000 };

void warm_rod(float *device_heat, float *device_scratch, int n, const float *temperatures,
              int rounds);

static void launch(const Problem *problem)
{
    float temperatures[MAX_ROUNDS];
    int64_t n = setting(problem, "n");
    int64_t rounds = setting(problem, "rounds");
    cudaMemcpy(problem->output[0], problem->input[0], (size_t)n * sizeof(float),
               cudaMemcpyDeviceToDevice);
    cudaMemcpy(temperatures, problem->input[1], (size_t)rounds * sizeof(float),
               cudaMemcpyDeviceToHost);
    warm_rod(problem->output[0], problem->workspace, (int)n, temperatures, (int)rounds);
    cudaDeviceSynchronize(); /* the clock is in the default stream, and the answer may not be */
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    int64_t rounds = setting(problem, "rounds");
    return (Shape){
        .input = {n, rounds},
        .output = {n},
        .workspace_bytes = (size_t)n * sizeof(float),
        .terms = 64, /* each round forgets an eighth of the past, so about eight rounds count */
        .bytes = 2.0 * (STEPS + 1) * (double)(rounds * n) * sizeof(float),
    };
}

static void spread(double *heat, int64_t n)
{
    double left = heat[0];
    for (int64_t i = 0; i < n; i++) {
        double here = heat[i];
        heat[i] = 0.25 * left + 0.5 * here + 0.25 * heat[i + 1 < n ? i + 1 : i];
        left = here;
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    double *heat = expected[0];
    for (int64_t i = 0; i < n; i++) {
        heat[i] = problem->input[0][i];
    }
    for (int64_t round = 0; round < setting(problem, "rounds"); round++) {
        for (int step = 0; step < STEPS; step++) {
            spread(heat, n);
        }
        for (int64_t i = 0; i < n; i++) {
            heat[i] = 0.875 * heat[i] + 0.125 * problem->input[1][round];
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"device_heat"},
};
