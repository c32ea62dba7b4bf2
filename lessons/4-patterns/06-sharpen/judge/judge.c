#include "harness/lesson.h"

void blur_row(const uint8_t *input, uint8_t *output, int pixels);

static void launch(const Problem *problem)
{
    blur_row((const uint8_t *)problem->input[0], (uint8_t *)problem->output[0],
             (int)setting(problem, "pixels"));
}

static Shape shape(const Problem *problem)
{
    int64_t bytes = 3 * setting(problem, "pixels");
    return (Shape){.input = {bytes}, .output = {bytes}, .bytes = 2.0 * (double)bytes};
}

static void reference(const Problem *problem, double *const expected[])
{
    const uint8_t (*input)[3] = (const uint8_t (*)[3])problem->input[0];
    int64_t pixels = setting(problem, "pixels");
    for (int64_t x = 0; x < pixels; x++) {
        const uint8_t *left = input[x > 0 ? x - 1 : x];
        const uint8_t *right = input[x < pixels - 1 ? x + 1 : x];
        for (int colour = 0; colour < 3; colour++) {
            int blurred = (left[colour] + 2 * input[x][colour] + right[colour] + 2) / 4;
            expected[0][3 * x + colour] = blurred;
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"pixels"},
    .shape = shape,
    .input_type = {ELEMENT_UINT8},
    .output_type = {ELEMENT_UINT8},
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"output"},
};
