#include "harness/lesson.h"

#include <math.h>

enum { WIDTH = 16, WEIGHTS = WIDTH * WIDTH };

void two_layers(const void *x, const void *first, const void *second, float *y, int rows);

static void launch(const Problem *problem)
{
    two_layers(problem->input[0], problem->input[1], problem->input[2], problem->output[0],
               (int)setting(problem, "rows"));
}

static Shape shape(const Problem *problem)
{
    int64_t count = setting(problem, "rows") * WIDTH;
    return (Shape){
        .input = {count, WEIGHTS, WEIGHTS},
        .output = {count},
        .output_columns = WIDTH,
        .terms = WIDTH,
        /* The reference does not round the hidden values. Below 8, fp16 moves one by up to 2^-9. */
        .error = WIDTH * 0x1p-9,
        .bytes = (double)count * (sizeof(uint16_t) + sizeof(float)),
        .flops = 4.0 * WIDTH * (double)count,
    };
}

static double reference_element(const Problem *problem, int64_t index)
{
    const float *x = problem->input[0] + index / WIDTH * WIDTH;
    double sum = 0;
    for (int64_t j = 0; j < WIDTH; j++) {
        double hidden = 0;
        for (int64_t k = 0; k < WIDTH; k++) {
            hidden += (double)x[k] * problem->input[1][j * WIDTH + k];
        }
        sum += fmax(hidden, 0) * problem->input[2][index % WIDTH * WIDTH + j];
    }
    return sum;
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows"},
    .shape = shape,
    .input_type = {ELEMENT_F16, ELEMENT_F16, ELEMENT_F16},
    .reference_element = reference_element,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"y"},
};
