summary: Get a transposed product of row-major matrices from one column-major call
difficulty: intermediate
minutes: 15
host_only: true
settings:
  inputs: {min: 1, max: 4096}
  outputs: {min: 1, max: 4096}
  rows: {min: 1, max: 4096}
budget:
  launches: 0
  copies: 0
hints:
  - sgemm sees each of your matrices as its transpose, and its leading dimension is your row's stride.
  - So ask for the transpose of W. The transpose of X^T G is G^T X.
  - G goes first, as it is. X goes second, and sgemm sees X^T, so it must be transposed back.
