/* Attention's arrays in each layout, and the check of both passes against the reference. */
#pragma once

#include "reference/attention.h"
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef enum Layout {
    DENSE,      /* by leaving the strides zero */
    HEAD_MAJOR, /* [batch][head][token] with room for more tokens, as a KV cache has */
    PACKED,     /* a token's row is three times as wide, as a QKV product's is */
    ODD_ROWS,   /* a gap of one element after each token, which spoils the alignment */
    LAYOUT_COUNT
} Layout;

enum { QUERY, KEY, VALUE, OUTPUT, ROLES };

typedef struct Case {
    ww_type type;
    int64_t batch, heads, queries, keys, head_size;
    bool is_causal;
    const int32_t *key_lengths;
    Layout layout;
    float scale;
    float magnitude;   /* of the queries and the keys, if not 2 */
    float mean;        /* added to each query, and taken from each key */
    int64_t offset;    /* of every pointer */
    unsigned unwanted; /* a bit for each role whose gradient is NULL */
    bool is_graph;
    bool forward_has_workspace;
} Case;

/* An array in the case's layout. Its gaps hold NaN, which must be neither read nor overwritten. */
typedef struct Tensor {
    Array array;
    ww_attention_strides strides;
    int64_t tokens, count;
    float *dense;     /* an input's values, for the reference */
    double *expected; /* a result's, from the reference */
} Tensor;

static inline int64_t index_in(Case c, const Tensor *tensor, int64_t dense_index)
{
    int64_t row = dense_index / c.head_size;
    return row / c.heads / tensor->tokens * tensor->strides.batch +
           row / c.heads % tensor->tokens * tensor->strides.token +
           row % c.heads * tensor->strides.head + dense_index % c.head_size;
}

static inline Tensor tensor_of_nan(Case c, int role)
{
    int64_t tokens = role == KEY || role == VALUE ? c.keys : c.queries;
    int64_t size = c.head_size;
    int64_t width = c.heads * size;
    int64_t room = tokens + role; /* so that no two roles have the same strides */
    const ww_attention_strides strides[] = {
        [DENSE] = {tokens * width, width, size},
        [HEAD_MAJOR] = {room * width, size, room * size},
        [PACKED] = {tokens * 3 * width, 3 * width, size},
        [ODD_ROWS] = {tokens * (width + 1), width + 1, size},
    };
    Tensor tensor = {.strides = strides[c.layout == PACKED && role == OUTPUT ? DENSE : c.layout],
                     .tokens = tokens,
                     .count = c.batch * tokens * width};
    int64_t extent = tensor.count ? index_in(c, &tensor, tensor.count - 1) + 1 : 0;
    tensor.array = array_of_nan(c.type, extent, c.offset);
    tensor.dense = calloc((size_t)tensor.count + 1, sizeof *tensor.dense);
    tensor.expected = doubles(tensor.count);
    return tensor;
}

static inline Tensor tensor_random(Case c, int role)
{
    Tensor tensor = tensor_of_nan(c, role);
    float magnitude = role > KEY ? 1 : c.magnitude ? c.magnitude : 2;
    float mean = role == QUERY ? c.mean : role == KEY ? -c.mean : 0;
    for (int64_t i = 0; i < tensor.count; i++) {
        float value = mean + magnitude * (float)random_between(-128, 128) / 128;
        tensor.dense[i] = rounded_to(c.type, value);
        tensor.array.host[index_in(c, &tensor, i)] = tensor.dense[i];
    }
    array_upload(&tensor.array);
    return tensor;
}

static inline void tensor_free(Tensor *tensor)
{
    array_free(&tensor->array);
    free(tensor->dense);
    free(tensor->expected);
}

static inline void assert_tensor_close(Case c, const char *name, Tensor *tensor, double error)
{
    double *expected = doubles(tensor->array.count);
    for (int64_t i = 0; i < tensor->array.count; i++) {
        expected[i] = NAN;
    }
    for (int64_t i = 0; i < tensor->count; i++) {
        expected[index_in(c, tensor, i)] = tensor->expected[i];
    }
    char label[160];
    snprintf(label, sizeof label, "%s (%d x %d heads of %d, %d queries, %d keys, causal %d)", name,
             (int)c.batch, (int)c.heads, (int)c.head_size, (int)c.queries, (int)c.keys,
             c.is_causal);
    assert_array_close(label, &tensor->array, expected, error);
    free(expected);
}

/* The forward pass's four arrays, and the backward pass's. */
typedef struct Problem {
    ww_attention_args args;
    Tensor values[ROLES], grads[ROLES];
    Array log_sum_exp, workspace, key_lengths;
} Problem;

static inline Problem problem_create(Case c)
{
    Problem p = {.log_sum_exp = array_of_nan(WW_F32, c.batch * c.heads * c.queries, c.offset),
                 .key_lengths = array_of_nan(WW_F32, c.key_lengths ? c.batch : 0, 0)};
    for (int role = 0; role < ROLES; role++) {
        p.values[role] = role == OUTPUT ? tensor_of_nan(c, role) : tensor_random(c, role);
        p.grads[role] = role == OUTPUT ? tensor_random(c, role) : tensor_of_nan(c, role);
    }
    p.args = (ww_attention_args){c.type, c.batch,     c.heads, c.queries,
                                 c.keys, c.head_size, c.scale, c.is_causal};
    if (c.layout != DENSE) {
        p.args.query_strides = p.values[QUERY].strides;
        p.args.key_strides = p.values[KEY].strides;
        p.args.value_strides = p.values[VALUE].strides;
        p.args.output_strides = p.values[OUTPUT].strides;
    }
    p.workspace = workspace_of(ww_attention_workspace_bytes(&p.args), 1);
    if (c.key_lengths) {
        cudaMemcpy(p.key_lengths.device, c.key_lengths, (size_t)c.batch * sizeof(int32_t),
                   cudaMemcpyHostToDevice);
    }
    p.args.forward_has_workspace = c.forward_has_workspace;
    p.args.key_lengths = p.key_lengths.device;
    p.args.query = p.values[QUERY].array.device;
    p.args.key = p.values[KEY].array.device;
    p.args.value = p.values[VALUE].array.device;
    p.args.output = p.values[OUTPUT].array.device;
    p.args.log_sum_exp = p.log_sum_exp.device;
    p.args.grad_output = p.grads[OUTPUT].array.device;
    p.args.grad_query = c.unwanted & 1 << QUERY ? NULL : p.grads[QUERY].array.device;
    p.args.grad_key = c.unwanted & 1 << KEY ? NULL : p.grads[KEY].array.device;
    p.args.grad_value = c.unwanted & 1 << VALUE ? NULL : p.grads[VALUE].array.device;
    return p;
}

static inline void problem_free(Problem *p)
{
    for (int role = 0; role < ROLES; role++) {
        tensor_free(&p->values[role]);
        tensor_free(&p->grads[role]);
    }
    free_each(&p->log_sum_exp, &p->workspace, &p->key_lengths);
}

static inline void enqueue_both(void *context, cudaStream_t stream)
{
    Problem *p = context;
    size_t bytes = array_bytes(&p->workspace);
    void *forward_workspace = p->args.forward_has_workspace ? p->workspace.device : NULL;
    assert_int_equal(ww_attention_forward(&p->args, forward_workspace, bytes, stream), WW_SUCCESS);
    assert_int_equal(ww_attention_backward(&p->args, p->workspace.device, bytes, stream),
                     WW_SUCCESS);
}

/* The tensor cores take the weights and their gradients rounded to the type, and the backward pass
 * starts from the rounded output. A score has the error of a float of its size, and so do the
 * weights. The gradients of the queries and keys grow with the keys and queries. */
static inline void compare_with_reference(Case c, Problem *p)
{
    AttentionInputs inputs = {p->values[QUERY].dense, p->values[KEY].dense, p->values[VALUE].dense,
                              c.key_lengths};
    AttentionGradients gradients = {p->grads[QUERY].expected, p->grads[KEY].expected,
                                    p->grads[VALUE].expected};
    double *log_sum_exp = doubles(p->log_sum_exp.count);
    reference_attention_forward(&p->args, inputs, p->values[OUTPUT].expected, log_sum_exp);
    reference_attention_backward(&p->args, inputs, p->grads[OUTPUT].dense, gradients);

    const double roundings[] = {[WW_F32] = 3e-6, [WW_F16] = 5e-4, [WW_BF16] = 4e-3};
    double largest = fmax(c.magnitude, 2) + c.mean;
    double score_error = fmin(1e-7 * largest * largest * sqrt((double)c.head_size), 4e-3);
    double error = roundings[c.type] + score_error;
    assert_tensor_close(c, "output", &p->values[OUTPUT], error);
    assert_array_close("log_sum_exp", &p->log_sum_exp, log_sum_exp, 1e-5);
    const char *names[] = {"grad_query", "grad_key", "grad_value"};
    for (int role = QUERY; role <= VALUE; role++) {
        if (!(c.unwanted & 1 << role)) {
            double growth = role == VALUE ? 4 : 2 * largest;
            assert_tensor_close(c, names[role], &p->grads[role], growth * error);
        }
    }
    free(log_sum_exp);
}

static inline void check_attention(Case c)
{
    Problem p = problem_create(c);
    run_as_graph_if(c.is_graph, enqueue_both, &p);
    compare_with_reference(c, &p);
    problem_free(&p);
}
