#include "harness/lesson.h"

#include <math.h>
#include <string.h>

enum { X, GAIN, LENGTHS, GRAD_POOLED };
enum { GRAD_X, GRAD_GAIN };

void block_backward(const float *x, const float *gain, const int *lengths, const float *grad_pooled,
                    float *grad_x, float *grad_gain, int texts, int tokens, int width);

static void launch(const Problem *problem)
{
    block_backward(problem->input[X], problem->input[GAIN], (const int *)problem->input[LENGTHS],
                   problem->input[GRAD_POOLED], problem->output[GRAD_X], problem->output[GRAD_GAIN],
                   (int)setting(problem, "texts"), (int)setting(problem, "tokens"),
                   (int)setting(problem, "width"));
}

static Shape shape(const Problem *problem)
{
    int64_t texts = setting(problem, "texts");
    int64_t tokens = setting(problem, "tokens");
    int64_t width = setting(problem, "width");
    return (Shape){
        .input = {texts * tokens * width, width, texts, texts * width},
        .output = {texts * tokens * width, width},
        .output_columns = width,
        .terms = 8,
        .tolerance = {[GRAD_GAIN] = {.terms = texts * tokens}},
        .bytes = (double)(2 * texts * tokens * width) * sizeof(float),
    };
}

static void prepare(const Problem *problem, void *const inputs[])
{
    int32_t *lengths = inputs[LENGTHS];
    for (int64_t text = 0; text < setting(problem, "texts"); text++) {
        lengths[text] = (int32_t)(1 + (lengths[text] + 128) * setting(problem, "tokens") / 256);
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    const int32_t *lengths = (const int32_t *)problem->input[LENGTHS];
    int64_t tokens = setting(problem, "tokens");
    int64_t width = setting(problem, "width");
    int64_t rows = setting(problem, "texts") * tokens;
    memset(expected[GRAD_GAIN], 0, (size_t)width * sizeof(double));
    for (int64_t row = 0; row < rows; row++) {
        int64_t text = row / tokens;
        double share = row % tokens < lengths[text] ? 1.0 / lengths[text] : 0;
        for (int64_t column = 0; column < width; column++) {
            double grad_h = share * problem->input[GRAD_POOLED][text * width + column];
            double branch = tanh((double)problem->input[X][row * width + column]);
            double slope = 1 + problem->input[GAIN][column] * (1 - branch * branch);
            expected[GRAD_X][row * width + column] = grad_h * slope;
            expected[GRAD_GAIN][column] += grad_h * branch;
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"texts", "tokens", "width"},
    .shape = shape,
    .input_type = {[LENGTHS] = ELEMENT_INT32},
    .prepare = prepare,
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .awkward_sizes = {{1, 1, 1}, {1, 5, 3}, {3, 1, 33}, {5, 19, 70}},
    .output_names = {"grad_x", "grad_gain"},
};
