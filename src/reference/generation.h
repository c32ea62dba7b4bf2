/* The references of decoding and sampling. They read every buffer as floats on the host. */
#pragma once

#include <warpwise/decode.h>
#include <warpwise/sample.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A GPT's whole forward pass over one text, with no cache. `logits` gets count x vocabulary, and
 * `qkv` gets depth x count x 3 width. Returns false if there is no memory. */
bool reference_gpt(const ww_decode_args *args, const int32_t *tokens, int64_t count, double *logits,
                   double *qkv);

/* What the columns of a row compete with: the largest is drawn. It is -infinity for a column that
 * is ruled out. Returns false if there is no memory. */
bool reference_sample_scores(const ww_sample_args *args, int64_t row, double *scores);

#ifdef __cplusplus
}
#endif
