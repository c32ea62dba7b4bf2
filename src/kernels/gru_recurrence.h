/* The part of a GRU that must go step by step, and the two ways to run it. gru.cu does the rest, as
 * products over all the steps at once. */
#pragma once

#include "kernels/host.h"

#include <warpwise/gru.h>
#include <warpwise/matmul.h>

/* The order of the parts of a weight, a bias, or a row of sums. */
enum { RESET, UPDATE, NEW, GATES };

/* The sequences in the workspace have their rows in the order of `args.input`'s, padded so that
 * each starts at a multiple of 16 bytes. */
typedef struct Recurrence {
    const char *operation;
    ww_gru_args args;
    int64_t step_rows, sequence_rows; /* from one step, and from one sequence, to the next */
    int64_t sums_stride, state_stride;

    void *input_sums; /* W_i x, which the forward pass reads */

    /* The backward pass writes these. */
    void *grad_input_sums, *grad_hidden_sums; /* of W_i x and W_h h */
    void *previous_states;                    /* the h of each step */
    float *grad_biases; /* on clusters only: each sequence's share of both biases' gradients */

    /* For the steps' own use. */
    float *step_sums; /* batch x (3 hidden) */
    void *weight_copy;
    void *product_room;
    size_t product_bytes;
} Recurrence;

/* gru_steps.cu takes any arguments, with a product and a kernel for each step. */
size_t gru_steps_weight_bytes(const Recurrence *recurrence);
size_t gru_steps_product_bytes(const Recurrence *recurrence);
ww_status gru_steps_forward(const Recurrence *recurrence, ww_stream stream);
ww_status gru_steps_backward(const Recurrence *recurrence, ww_stream stream);

/* gru_cluster.cu takes all the steps in one kernel, if the layer and the card suit it. */
bool gru_cluster_suits(const ww_gru_args *args);
ww_status gru_cluster_forward(const Recurrence *recurrence, ww_stream stream);
ww_status gru_cluster_backward(const Recurrence *recurrence, ww_stream stream);

static inline int64_t padded_to_vectors(int64_t count, ww_type type)
{
    int64_t elements = 16 / (int64_t)ww_type_bytes(type);
    return ww_ceil_div(count, elements) * elements;
}
