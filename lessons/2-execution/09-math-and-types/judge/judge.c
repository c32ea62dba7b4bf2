#include "harness/lesson.h"

#include <math.h>

void enclose(const float *a, const float *b, const float *c, float *low, float *high, int n);

static void launch(const Problem *problem)
{
    enclose(problem->input[0], problem->input[1], problem->input[2], problem->output[0],
            problem->output[1], (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){.input = {n, n, n}, .output = {n, n}, .bytes = 5.0 * (double)n * sizeof(float)};
}

/* Of every four sums one is left random, one lies just beside 1, one cancels, and one is an fp16
 * number. The inputs are multiples of 2^-23, so each sum is exact in a double. */
static void prepare(const Problem *problem, void *const inputs[])
{
    float *a = inputs[0];
    float *b = inputs[1];
    float *c = inputs[2];
    int64_t n = setting(problem, "n");
    for (int64_t i = 0; i < n; i++) {
        if (i % 4 == 1) {
            c[i] = (float)(1 - (double)a[i] * b[i]);
        } else if (i % 4 == 2) {
            a[i] *= 4096;
            c[i] = (float)(-(double)a[i] * b[i]);
        } else if (i % 4 == 3) {
            a[i] = rintf(16 * a[i]);
            b[i] = rintf(16 * b[i]);
            c[i] = rintf(16 * c[i]);
        }
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    for (int64_t i = 0; i < n; i++) {
        double exact = (double)problem->input[0][i] * problem->input[1][i] + problem->input[2][i];
        /* fp16 stores 10 bits of fraction, and its gaps stop shrinking below 2^-14. */
        double gap = ldexp(1, ilogb(fmax(fabs(exact), 0x1p-14)) - 10);
        expected[0][i] = floor(exact / gap) * gap;
        expected[1][i] = ceil(exact / gap) * gap;
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"low", "high"},
};
