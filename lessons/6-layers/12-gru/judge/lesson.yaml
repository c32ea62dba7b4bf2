summary: Back-propagate a simple recurrent layer through time in one persistent kernel
difficulty: advanced
minutes: 30
settings:
  steps: {min: 1, max: 2^12}
  batch: {min: 1, max: 2^12}
budget:
  launches: 1
  global_bytes: 245000 # three sequences, and W once for each of the batch, come to 229,376
  local_accesses: 0
hints:
  - The sequences never mix, so no block has to wait for another. Move the loop over the steps into the kernel.
  - A lane uses the same column of W at every step. Load it once into an array, with every loop over it unrolled, so that it stays in registers.
  - Lane k has just worked out du[t + 1][k]. Keep that in a variable, and let the other lanes fetch it with __shfl_sync.
