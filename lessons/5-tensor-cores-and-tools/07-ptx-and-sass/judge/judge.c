#include "harness/lesson.h"

enum { WORDS = 6, ROUNDS = 100 };

void long_fibonacci(const uint32_t *first, const uint32_t *second, uint32_t *out, int n);

static void launch(const Problem *problem)
{
    long_fibonacci((const uint32_t *)problem->input[0], (const uint32_t *)problem->input[1],
                   (uint32_t *)problem->output[0], (int)setting(problem, "n"));
}

static Shape shape(const Problem *problem)
{
    int64_t n = setting(problem, "n");
    return (Shape){
        .input = {WORDS * n, WORDS * n},
        .output = {WORDS * n},
        .output_columns = n,
        .bytes = 3.0 * WORDS * (double)n * sizeof(uint32_t),
    };
}

static void add(uint32_t to[WORDS], const uint32_t from[WORDS])
{
    uint64_t sum = 0;
    for (int word = 0; word < WORDS; word++) {
        sum = (sum >> 32) + to[word] + from[word];
        to[word] = (uint32_t)sum;
    }
}

/* The inputs are small and of either sign, so their words are mostly ones or mostly zeros, and
 * some carries run a long way. */
static void reference(const Problem *problem, double *const expected[])
{
    int64_t n = setting(problem, "n");
    for (int64_t i = 0; i < n; i++) {
        uint32_t a[WORDS];
        uint32_t b[WORDS];
        for (int word = 0; word < WORDS; word++) {
            a[word] = ((const uint32_t *)problem->input[0])[word * n + i];
            b[word] = ((const uint32_t *)problem->input[1])[word * n + i];
        }
        for (int round = 0; round < ROUNDS; round++) {
            add(a, b);
            add(b, a);
        }
        for (int word = 0; word < WORDS; word++) {
            expected[0][word * n + i] = (int32_t)b[word];
        }
    }
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"n"},
    .shape = shape,
    .input_type = {ELEMENT_INT32, ELEMENT_INT32},
    .output_type = {ELEMENT_INT32},
    .reference = reference,
    .limit = LIMIT_COPY,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
