#include "harness/lesson.h"

#include <math.h>

enum { X, RESIDUAL, WEIGHT };
enum { Y, SUM };

void residual_rms_norm(const float *x, const float *residual, const float *weight, float *y,
                       float *sum, int rows, int columns);

static void launch(const Problem *problem)
{
    residual_rms_norm(problem->input[X], problem->input[RESIDUAL], problem->input[WEIGHT],
                      problem->output[Y], problem->output[SUM], (int)setting(problem, "rows"),
                      (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t columns = setting(problem, "columns");
    int64_t count = setting(problem, "rows") * columns;
    return (Shape){
        .input = {count, count, columns},
        .output = {count, count},
        .output_columns = columns,
        .bytes = 4.0 * (double)count * sizeof(float),
        .tolerance = {{.error = 1e-5}, {.terms = 1}},
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    int64_t columns = setting(problem, "columns");
    for (int64_t row = 0; row < setting(problem, "rows"); row++) {
        int64_t start = row * columns;
        double *sum = expected[SUM] + start;
        double squares = 0;
        for (int64_t i = 0; i < columns; i++) {
            sum[i] = (double)problem->input[X][start + i] + problem->input[RESIDUAL][start + i];
            squares += sum[i] * sum[i];
        }
        double scale = 1 / sqrt(squares / (double)columns + 0.00001);
        for (int64_t i = 0; i < columns; i++) {
            expected[Y][start + i] = sum[i] * scale * problem->input[WEIGHT][i];
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows", "columns"},
    .shape = shape,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"y", "sum"},
};
