/* The GRU layer in double precision. These read the buffers of `args` as floats, whatever its type,
 * and write to none of them. */
#pragma once

#include <warpwise/gru.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct GruGradients {
    double *input, *initial_state;
    double *input_weight, *hidden_weight, *input_bias, *hidden_bias;
} GruGradients;

void reference_gru_forward(const ww_gru_args *args, double *output, double *final_state);

/* `output` is the forward reference's. */
void reference_gru_backward(const ww_gru_args *args, const double *output, GruGradients gradients);

#ifdef __cplusplus
}
#endif
