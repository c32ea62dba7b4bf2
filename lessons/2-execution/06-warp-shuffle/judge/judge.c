#include "harness/lesson.h"

enum { GROUP = 32 };

void split_at_mean(const int *in, int *out, int n);

static void launch(const Problem *problem)
{
    split_at_mean((const int *)problem->input[0], (int *)problem->output[0],
                  (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){.input = {n}, .output = {n}, .bytes = 2.0 * (double)n * sizeof(int)};
}

static void split_group(const int *values, int count, double *out)
{
    int sum = 0;
    for (int i = 0; i < count; i++) {
        sum += values[i];
    }
    for (int i = 0; i < count; i++) {
        if (values[i] * count > sum) {
            *out++ = values[i];
        }
    }
    for (int i = 0; i < count; i++) {
        if (values[i] * count <= sum) {
            *out++ = values[i];
        }
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    for (int64_t first = 0; first < n; first += GROUP) {
        int count = n - first < GROUP ? (int)(n - first) : GROUP;
        split_group((const int *)problem->input[0] + first, count, expected[0] + first);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .input_type = {ELEMENT_INT32},
    .output_type = {ELEMENT_INT32},
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
