#include "harness/lesson.h"

#include <math.h>

enum { RADIUS = 3 };

void shallowest(const float *seabed, float *out, int rows, int columns);

static void launch(const Problem *problem)
{
    shallowest(problem->input[0], problem->output[0], (int)setting(problem, "rows"),
               (int)setting(problem, "columns"));
}

static Shape shape(const Problem *problem)
{
    int64_t count = setting(problem, "rows") * setting(problem, "columns");
    return (Shape){
        .input = {count},
        .output = {count},
        .output_columns = setting(problem, "columns"),
        .bytes = 2.0 * (double)count * sizeof(float),
        .flops = (double)count * (2 * RADIUS + 1) * (2 * RADIUS + 1),
    };
}

/* With every height below zero, a halo that is filled with zeros gives a wrong answer. */
static void sink(const Problem *problem, void *const inputs[])
{
    float *seabed = inputs[0];
    int64_t count = shape(problem).input[0];
    for (int64_t i = 0; i < count; i++) {
        seabed[i] -= 2;
    }
}

static double reference_element(const Problem *problem, int64_t index)
{
    int64_t rows = setting(problem, "rows");
    int64_t columns = setting(problem, "columns");
    double highest = -INFINITY;
    for (int64_t r = index / columns - RADIUS; r <= index / columns + RADIUS; r++) {
        for (int64_t c = index % columns - RADIUS; c <= index % columns + RADIUS; c++) {
            if (r >= 0 && r < rows && c >= 0 && c < columns) {
                highest = fmax(highest, problem->input[0][r * columns + c]);
            }
        }
    }
    return highest;
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows", "columns"},
    .shape = shape,
    .prepare = sink,
    .reference_element = reference_element,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
