#include "harness/lesson.h"
#include "reference/parameters.h"

enum { SEED = 1234, STEP = 56 };

void drop_rows(const float *x, float *y, const float *grad_y, float *grad_x, int rows, int columns,
               uint64_t seed, uint64_t step);

static void launch(const Problem *problem)
{
    drop_rows(problem->input[0], problem->output[0], problem->input[1], problem->output[1],
              (int)setting(problem, "rows"), (int)setting(problem, "columns"), SEED, STEP);
}

static Shape shape(const Problem *problem)
{
    int64_t columns = setting(problem, "columns");
    int64_t count = setting(problem, "rows") * columns;
    return (Shape){
        .input = {count, count},
        .output = {count, count},
        .output_columns = columns,
        .terms = 1,
        .bytes = 4.0 * (double)count * sizeof(float),
    };
}

static void reference(const Problem *problem, double *const expected[])
{
    const uint32_t key[] = {SEED, 0};
    int64_t columns = setting(problem, "columns");
    for (int64_t row = 0; row < setting(problem, "rows"); row++) {
        uint32_t words[] = {(uint32_t)row, 0, STEP, 0};
        reference_philox(key, words);
        double factor = words[0] < 1u << 30 ? 0 : 4.0 / 3;
        for (int64_t i = row * columns; i < (row + 1) * columns; i++) {
            expected[0][i] = factor * problem->input[0][i];
            expected[1][i] = factor * problem->input[1][i];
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
    .output_names = {"y", "grad_x"},
};
