/* ww_sequence_mean in double precision. The buffers of `args` are read as floats on the host. */
#pragma once

#include <warpwise/sequence_mean.h>

void reference_sequence_mean_forward(const ww_sequence_mean_args *args, double *output);
void reference_sequence_mean_backward(const ww_sequence_mean_args *args, double *grad_input);
