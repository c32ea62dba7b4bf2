#include "harness/lesson.h"

void keep_positive(const int *input, int n, int *kept, int *count, int *scratch);

static void launch(const Problem *problem)
{
    keep_positive((const int *)problem->input[0], (int)setting(problem, "n"),
                  (int *)problem->output[0], (int *)problem->output[1], problem->workspace);
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n},
        .output = {n, 1},
        .workspace_bytes = (size_t)(n / 32 + 1) * sizeof(int),
        .bytes = 2.0 * (double)n * sizeof(int),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    const int *input = (const int *)problem->input[0];
    int64_t n = setting(problem, "n");
    int64_t count = 0;
    for (int64_t i = 0; i < n; i++) {
        expected[0][i] = 0;
        if (input[i] > 0) {
            expected[0][count++] = input[i];
        }
    }
    expected[1][0] = (double)count;
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .input_type = {ELEMENT_INT32},
    .output_type = {ELEMENT_INT32, ELEMENT_INT32},
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"kept", "count"},
};
