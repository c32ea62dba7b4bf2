/* The convolution in double precision. Every array that `args` reads is on the host, as floats. */
#pragma once

#include <warpwise/convolution.h>

#ifdef __cplusplus
extern "C" {
#endif

int64_t reference_convolved_height(const ww_convolution_args *args);
int64_t reference_convolved_width(const ww_convolution_args *args);

/* One element of each result, by its index in memory. None looks at `accumulate`. */
double reference_convolution_output(const ww_convolution_args *args, int64_t index);
double reference_convolution_grad_input(const ww_convolution_args *args, int64_t index);
double reference_convolution_grad_weight(const ww_convolution_args *args, int64_t index);
double reference_convolution_grad_bias(const ww_convolution_args *args, int64_t filter);

#ifdef __cplusplus
}
#endif
