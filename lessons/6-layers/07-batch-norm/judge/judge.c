#include "harness/lesson.h"

void covariances(const float *a, const float *b, float *out, int rows, int channels);

static void launch(const Problem *problem)
{
    covariances(problem->input[0], problem->input[1], problem->output[0],
                (int)setting(problem, "rows"), (int)setting(problem, "channels"));
}

static Shape shape(const Problem *problem)
{
    int64_t channels = setting(problem, "channels");
    int64_t elements = setting(problem, "rows") * channels;
    return (Shape){
        .input = {elements, elements},
        .output = {channels},
        .error = 1e-4,
        .bytes = (double)(2 * elements + channels) * sizeof(float),
    };
}

/* The two matrices move together, and each of their channels has a level of its own. */
static void prepare(const Problem *problem, void *const inputs[])
{
    int64_t channels = setting(problem, "channels");
    int64_t elements = setting(problem, "rows") * channels;
    float *a = inputs[0];
    float *b = inputs[1];
    for (int64_t i = 0; i < elements; i++) {
        int64_t c = i % channels;
        b[i] += a[i] - 1000 * (float)(1 + c % 5);
        a[i] += 1000 * (float)(1 + c % 7);
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t rows = setting(problem, "rows");
    int64_t channels = setting(problem, "channels");
    const float *a = problem->input[0];
    const float *b = problem->input[1];
    for (int64_t c = 0; c < channels; c++) {
        double mean_a = 0;
        double mean_b = 0;
        for (int64_t i = c; i < rows * channels; i += channels) {
            mean_a += a[i] / (double)rows;
            mean_b += b[i] / (double)rows;
        }
        expected[0][c] = 0;
        for (int64_t i = c; i < rows * channels; i += channels) {
            expected[0][c] += (a[i] - mean_a) * (b[i] - mean_b) / (double)rows;
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows", "channels"},
    .shape = shape,
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_READ,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
