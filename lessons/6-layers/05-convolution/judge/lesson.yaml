summary: Run the backward pass of a dilated convolution as an implicit product
difficulty: advanced
minutes: 45
settings:
  steps: {min: 1, max: 2^22}
  dilation: {min: 1, max: 40}
  taps: {min: 1, max: 7}
budget:
  least_tensor_multiply_adds: 3000000
  launches: 1
hints:
  - It is a product of steps x (tap, filter) by (tap, filter) x channels. The second matrix is w as it stands.
  - For one tap, the first matrix is grad_y moved up by tap * dilation rows, with zeros below its end.
  - Give a warp 16 steps. For each tap, copy those 16 rows or zeros to shared memory, and multiply from there with wmma. The sums leave through shared memory too, since the last 16 steps may not all exist.
