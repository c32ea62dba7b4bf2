summary: Clip each example's gradient before taking the mean, without ever writing one out
difficulty: intermediate
minutes: 30
settings:
  batch: {min: 1, max: 2^14}
  inputs: {min: 1, max: 4096}
  outputs: {min: 1, max: 4096}
budget:
  launches: 3
  global_requests: 15000 # three loads for each term of one product come to 12,288
hints:
  - Write the sum of (x[i] z[j])^2 over all i and j as a product of two sums. One launch can then find every example's factor.
  - The mean of the examples' gradients is the product X^T dZ, divided by the batch. Where can a factor for each example go in that?
