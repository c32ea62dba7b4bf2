summary: Run a convolution and its gradients as products of matrices that are never stored
difficulty: advanced
minutes: 75
library: [convolution, column_sum, matmul]
vendor_libraries: [cudnn]
settings:
  batch: {min: 1, max: 2^10}
  height: {min: 1, max: 2^9}
  width: {min: 1, max: 2^9}
  channels: {min: 1, max: 2^11}
  filters: {min: 1, max: 2^11}
  window: {min: 1, max: 11}
  stride: {min: 1, max: 8}
