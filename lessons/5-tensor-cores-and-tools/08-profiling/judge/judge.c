#include "harness/lesson.h"

#include <math.h>

enum { SIDE = 32 };

void margins(const float *points, const float *centres, float *out, int n);

static void launch(const Problem *problem)
{
    margins(problem->input[0], problem->input[1], problem->output[0], (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n * SIDE, (int64_t)SIDE * SIDE},
        .output = {n * SIDE},
        .output_columns = SIDE,
        .terms = SIDE,
        .error = 1e-4, /* two sums of about 20 are subtracted, and their errors stay */
        .bytes = 2.0 * (double)n * SIDE * sizeof(float),
    };
}

static double squared_distance(const float *from, const float *to)
{
    double sum = 0;
    for (int k = 0; k < SIDE; k++) {
        double gap = (double)from[k] - to[k];
        sum += gap * gap;
    }
    return sum;
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    for (int64_t point = 0; point < n; point++) {
        double *row = expected[0] + point * SIDE;
        double least = INFINITY;
        for (int64_t c = 0; c < SIDE; c++) {
            row[c] =
                squared_distance(problem->input[0] + point * SIDE, problem->input[1] + c * SIDE);
            least = fmin(least, row[c]);
        }
        for (int c = 0; c < SIDE; c++) {
            row[c] -= least;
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
    .output_names = {"out"},
};
