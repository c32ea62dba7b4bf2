/* Attention in plain C. The sizes, the scale and `is_causal` come from `args`, whose pointers and
 * strides are ignored. Every array is dense: [batch][token][head][head_size]. */
#pragma once

#include <warpwise/attention.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct AttentionInputs {
    const float *query, *key, *value;
    const int32_t *key_lengths; /* may be NULL */
} AttentionInputs;

typedef struct AttentionGradients {
    double *query, *key, *value;
} AttentionGradients;

/* `log_sum_exp` is as the library has it, and may be NULL. */
void reference_attention_forward(const ww_attention_args *args, AttentionInputs inputs,
                                 double *output, double *log_sum_exp);
void reference_attention_backward(const ww_attention_args *args, AttentionInputs inputs,
                                  const float *grad_output, AttentionGradients gradients);

#ifdef __cplusplus
}
#endif
