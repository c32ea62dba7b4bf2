#include "harness/lesson.h"

enum { WINDOW = 7, CODES = 256 };

void median_filter(const uint8_t *codes, const float *curve, float *out, int n);

static void launch(const Problem *problem)
{
    median_filter((const uint8_t *)problem->input[0], problem->input[1], problem->output[0],
                  (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {n, CODES},
        .output = {n},
        .bytes = (double)n * (sizeof(uint8_t) + sizeof(float)),
        .flops = (double)n * WINDOW * (WINDOW - 1),
    };
}

static double reference_element(const Problem *problem, int64_t i)
{
    const uint8_t *codes = (const uint8_t *)problem->input[0];
    int64_t last = setting(problem, "n") - 1;
    float sorted[WINDOW];
    for (int k = 0; k < WINDOW; k++) {
        float value = problem->input[1][codes[i + k < last ? i + k : last]];
        int place = k;
        for (; place > 0 && sorted[place - 1] > value; place--) {
            sorted[place] = sorted[place - 1];
        }
        sorted[place] = value;
    }
    return sorted[WINDOW / 2];
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .input_type = {ELEMENT_UINT8, ELEMENT_FLOAT},
    .reference_element = reference_element,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
