/* Negates an array, once rightly and then with one fault after another. */
#include "harness/lesson.h"

enum Fault {
    NONE,
    NOT_A_NUMBER,
    SLIGHTLY_OFF,
    LAST_TILE,
    OVERRUN,
    WRITES_INPUT,
    ACCUMULATES,
    RACE
};

__global__ void negate(float *input, float *output, int64_t n, Fault fault)
{
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n + (fault == OVERRUN) || (fault == LAST_TILE && i >= n / 32 * 32 && n > 32)) {
        return;
    }
    float value = i < n ? -input[i] : 0;
    if (fault == NOT_A_NUMBER) {
        value = nanf("");
    } else if (fault == SLIGHTLY_OFF) {
        value *= 1.0001f;
    } else if (fault == WRITES_INPUT) {
        input[i] = value;
    } else if (fault == ACCUMULATES) {
        value += output[i];
    }
    output[fault == RACE ? i / 2 : i] = value;
}

template <Fault FAULT> static void launch(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    int64_t block = setting(problem, "block");
    negate<<<blocks_for(n + 1, block), block>>>((float *)problem->input[0], problem->output[0], n,
                                                FAULT);
}

static void launch_too_large(const Problem *problem)
{
    negate<<<1, 2048>>>((float *)problem->input[0], problem->output[0], 1, NONE);
}

static void launch_rejected(const Problem *problem)
{
    launch<NONE>(problem);
    reject_answer("it breaks one rule");
    reject_answer("it breaks another");
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return {.input = {n}, .output = {n}, .terms = 1, .bytes = 8.0 * (double)n};
}

static double reference_element(const Problem *problem, int64_t index)
{
    return -problem->input[0][index];
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .reference_element = reference_element,
    .rungs =
        {
            {"nan", launch<NOT_A_NUMBER>},
            {"slightly-off", launch<SLIGHTLY_OFF>},
            {"last-tile", launch<LAST_TILE>},
            {"overrun", launch<OVERRUN>},
            {"writes-input", launch<WRITES_INPUT>},
            {"accumulates", launch<ACCUMULATES>},
            {"too-large", launch_too_large},
            {"rejected", launch_rejected},
            {"broken", launch<OVERRUN>, "out-of-bounds"},
            {"broken-otherwise", launch<RACE>, "deadlock"},
            {"not-broken", launch<NONE>, "race"},
            {"right", launch<NONE>},
        },
};
