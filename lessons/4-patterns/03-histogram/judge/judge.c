#include "harness/lesson.h"

enum { COLOURS = 4096 };

void colour_histogram(const unsigned char *pixels, int n, unsigned *counts);

static void launch(const Problem *problem)
{
    colour_histogram((const unsigned char *)problem->input[0], (int)setting(problem, "n"),
                     (unsigned *)problem->output[0]);
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){.input = {3 * n}, .output = {COLOURS}, .bytes = 3.0 * (double)n};
}

static void reference(const Problem *problem, double *const expected[])
{
    const uint8_t *pixel = (const uint8_t *)problem->input[0];
    for (int64_t left = setting(problem, "n"); left > 0; left--, pixel += 3) {
        expected[0][pixel[0] / 16 * 256 + pixel[1] / 16 * 16 + pixel[2] / 16]++;
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .input_type = {ELEMENT_UINT8},
    .output_type = {ELEMENT_INT32},
    .reference = reference,
    .limit = LIMIT_READ,
    .rungs = {{"yours", launch}},
    .output_names = {"counts"},
};
