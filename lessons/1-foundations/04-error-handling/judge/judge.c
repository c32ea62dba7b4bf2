/* Calls the answer once with no fault, for the roots, and then once with each kind of fault. */
#include "harness/lesson.h"
#include "support/text.h"

#include <cuda_runtime_api.h>
#include <math.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

cudaError_t square_roots(const float *values, float *roots, size_t n, unsigned block);

enum { MAX_N = 5000, BLOCK = 256 };
#define TOO_MANY ((size_t)1 << 48)

static bool is_code(cudaError_t got, cudaError_t expected, const char *situation)
{
    if (got != expected) {
        reject_answer(format_text("%s, square_roots returns %s, and should return %s", situation,
                                  cudaGetErrorName(got), cudaGetErrorName(expected)));
    }
    cudaGetLastError();
    return got == expected;
}

/* A trap is sticky, so it gets a process of its own. This judge runs only on the simulator, which,
 * unlike a card, still works after a fork. */
static cudaError_t code_after_trap(void)
{
    int ends[2];
    cudaError_t code = cudaErrorUnknown;
    if (pipe(ends) != 0) {
        return code;
    }
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        float value = -1;
        code = square_roots(&value, &value, 1, BLOCK);
        _exit(write(ends[1], &code, sizeof code) != sizeof code);
    }
    close(ends[1]);
    if (child < 0 || read(ends[0], &code, sizeof code) != sizeof code) {
        code = cudaErrorUnknown;
    }
    close(ends[0]);
    wait(NULL);
    return code;
}

/* It stops at the first wrong code, so that the learner hears of one thing at a time. */
static bool reports_faults(const float *values, float *roots, size_t n)
{
    void *device_room = NULL;
    cudaMalloc(&device_room, TOO_MANY);
    return is_code(square_roots(values, roots, n, BLOCK), cudaSuccess,
                   "after the caller's own cudaMalloc has failed") &&
           is_code(square_roots(values, roots, n, 1025), cudaErrorInvalidValue,
                   "with 1,025 threads in a block") &&
           is_code(square_roots(values, roots, TOO_MANY, BLOCK), cudaErrorMemoryAllocation,
                   "and then with 2^48 elements") &&
           is_code(code_after_trap(), cudaErrorLaunchFailure, "with a negative value");
}

static void launch(const Problem *problem)
{
    static float values[MAX_N];
    static float roots[MAX_N];
    size_t n = (size_t)setting(problem, "n");
    cudaMemcpy(values, problem->input[0], n * sizeof(float), cudaMemcpyDeviceToHost);
    if (is_code(square_roots(values, roots, n, BLOCK), cudaSuccess, "with no fault")) {
        cudaMemcpy(problem->output[0], roots, n * sizeof(float), cudaMemcpyHostToDevice);
        reports_faults(values, roots, n);
    }
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n}, .output = {n}, .terms = 1, .bytes = 2.0 * (double)n * sizeof(float)};
}

static void make_positive(const Problem *problem, void *const inputs[])
{
    float *values = inputs[0];
    for (int64_t i = 0; i < setting(problem, "n"); i++) {
        values[i] += 1;
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    for (int64_t i = 0; i < setting(problem, "n"); i++) {
        expected[0][i] = sqrt((double)problem->input[0][i]);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .prepare = make_positive,
    .reference = reference,
    .rungs = {{"yours", launch}},
    .output_names = {"roots"},
};
