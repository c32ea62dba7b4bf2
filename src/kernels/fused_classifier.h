/* What the classifier's small kernels ask of its product. */
#pragma once

#include "kernels/fused.h"

/* Leaves 2^(log2(e) score - shift) in `head.output`, and zeros beyond the classes. `row_parts` gets
 * the sum of that for each row, for one column of tiles after another. */
ww_status launch_exponentials(const ww_classifier_args *args, const float *shifts, float *row_parts,
                              ww_stream stream);

static const float TO_BASE_2 = 1.4426950409f;
