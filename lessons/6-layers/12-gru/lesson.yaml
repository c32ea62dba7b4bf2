summary: Run a recurrent layer forward and back through time, in one persistent kernel each way
difficulty: advanced
minutes: 90
library: [gru, column_sum, matmul, transpose]
vendor_libraries: [cublas]
settings:
  steps: {min: 1, max: 2^12}
  batch: {min: 1, max: 2^12}
  inputs: {min: 1, max: 2^12}
  hidden: {min: 1, max: 256}
