/* What lesson.cu offers to owners.cu, so that no kernel is compiled twice. */
#pragma once

#include <cutlass/cutlass.h>
#include <cutlass/half.h>

struct Layer {
    int m, n, k;
    const cutlass::half_t *device_x, *device_w, *device_bias;
    cutlass::half_t *device_y;
};

/* Y = ReLU(X W^T + bias), by the fused rung. */
cutlass::Status run_layer(const Layer &layer);
