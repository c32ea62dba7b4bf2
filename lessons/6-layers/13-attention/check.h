/* The inputs, and what the rungs are compared with: the library's reference, a head at a time. */
#pragma once

#include "attention.h"
#include "reference/attention.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int length_of(const Problem *problem, int sequence)
{
    int64_t tokens = setting(problem, "tokens");
    int64_t padding = tokens * setting(problem, "padding") * (sequence + 1);
    return (int)(tokens - padding / (100 * setting(problem, "batch")));
}

/* Larger queries, so that the weights differ enough for a mistake in them to show. */
static void prepare(const Problem *problem, void *const inputs[])
{
    Attention a = attention_of(problem);
    int64_t width = (int64_t)a.heads * SIZE;
    for (int64_t row = 0; row < (int64_t)a.batch * a.tokens; row++) {
        for (int64_t i = 0; i < width; i++) {
            ((float *)inputs[QKV])[row * PARTS * width + i] *= 4;
        }
    }
    for (int sequence = 0; sequence < a.batch; sequence++) {
        ((int *)inputs[LENGTHS])[sequence] = length_of(problem, sequence);
    }
}

/* Some tokens of one head: [Q, K, V, the output][token][SIZE]. The last inputs are the output's
 * gradient, and the first results are the gradients of Q, K and V. */
typedef struct HostHead {
    float *inputs[PARTS + 1];
    double *results[PARTS + 1];
} HostHead;

static int64_t host_index(Attention a, int64_t row, int part, int head)
{
    return ((part == PARTS ? row : row * PARTS + part) * a.heads + head) * SIZE;
}

/* For `queries` queries, which end at token `end`, and the keys that go with them. */
static HostHead work_out_head(const Problem *problem, int sequence, int head, int queries, int end)
{
    Attention a = attention_of(problem);
    int keys = a.is_causal ? end : a.tokens;
    HostHead h;
    for (int part = 0; part <= PARTS; part++) {
        bool is_key = part == K || part == V;
        int count = is_key ? keys : queries;
        int64_t first_row = (int64_t)sequence * a.tokens + (is_key ? 0 : end - queries);
        const float *from = problem->input[part == PARTS ? GRAD_OUTPUT : QKV];
        h.inputs[part] = (float *)malloc(sizeof(float) * count * SIZE);
        h.results[part] = (double *)malloc(sizeof(double) * count * SIZE);
        for (int i = 0; i < count; i++) {
            memcpy(h.inputs[part] + i * SIZE, from + host_index(a, first_row + i, part, head),
                   sizeof(float) * SIZE);
        }
    }
    ww_attention_args args = {WW_F16, 1, 1, queries, keys, SIZE, SCALE, a.is_causal};
    AttentionInputs inputs = {h.inputs[Q], h.inputs[K], h.inputs[V], a.lengths + sequence};
    reference_attention_forward(&args, inputs, h.results[PARTS], NULL);
    reference_attention_backward(&args, inputs, h.inputs[PARTS],
                                 {h.results[Q], h.results[K], h.results[V]});
    return h;
}

static void free_head(HostHead h)
{
    for (int part = 0; part <= PARTS; part++) {
        free(h.inputs[part]);
        free(h.results[part]);
    }
}

static void reference(const Problem *problem, double *const expected[])
{
    Attention a = attention_of(problem);
    for (int number = 0; number < a.batch * a.heads; number++) {
        int sequence = number / a.heads;
        int head = number % a.heads;
        HostHead h = work_out_head(problem, sequence, head, a.tokens, a.tokens);
        for (int part = 0; part <= PARTS; part++) {
            double *to = expected[part == PARTS ? OUTPUT : GRAD_QKV];
            for (int i = 0; i < a.tokens; i++) {
                memcpy(to + host_index(a, (int64_t)sequence * a.tokens + i, part, head),
                       h.results[part] + i * SIZE, sizeof(double) * SIZE);
            }
        }
        free_head(h);
    }
}

/* A key's gradient depends on every query, so those are compared at the smaller sizes. */
static double reference_at(const Problem *problem, int output, int64_t index)
{
    Attention a = attention_of(problem);
    int64_t row = index / SIZE / a.heads;
    if (output == GRAD_QKV && row % PARTS != Q) {
        return NAN;
    }
    row /= output == GRAD_QKV ? PARTS : 1;
    HostHead h = work_out_head(problem, (int)(row / a.tokens), (int)(index / SIZE % a.heads), 1,
                               (int)(row % a.tokens) + 1);
    double expected = h.results[output == OUTPUT ? PARTS : Q][index % SIZE];
    free_head(h);
    return expected;
}

/* How many pairs of a query and a key the masks leave. */
static double visible_pairs(const Problem *problem)
{
    Attention a = attention_of(problem);
    double pairs = 0;
    for (int sequence = 0; sequence < a.batch; sequence++) {
        double length = length_of(problem, sequence);
        pairs += length * a.tokens - (a.is_causal ? length * (length - 1) / 2 : 0);
    }
    return pairs * a.heads;
}
