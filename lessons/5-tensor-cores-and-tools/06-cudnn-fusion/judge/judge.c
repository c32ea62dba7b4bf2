#include "harness/lesson.h"
#include "reference/reference.h"

enum { WINDOW = 3 };

void residual_block(const float *x, const float *w, const float *bias, const float *z, float *y,
                    int n);

static void launch(const Problem *problem)
{
    residual_block(problem->input[0], problem->input[1], problem->input[2], problem->input[3],
                   problem->output[0], (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n, WINDOW, 1, n},
        .output = {n},
        .terms = WINDOW + 2,
        .bytes = 3.0 * (double)n * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    for (int64_t i = 0; i < n; i++) {
        double sum = (double)problem->input[2][0] + problem->input[3][i];
        for (int tap = 0; tap < WINDOW; tap++) {
            int64_t place = i + tap - WINDOW / 2;
            if (place >= 0 && place < n) {
                sum += (double)problem->input[0][place] * problem->input[1][tap];
            }
        }
        expected[0][i] = reference_activation(WW_RELU, sum);
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference = reference,
    .rungs = {{"yours", launch}},
    .output_names = {"y"},
};
