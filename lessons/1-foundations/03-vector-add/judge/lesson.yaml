summary: Add one array to twice the reverse of another
difficulty: beginner
minutes: 15
settings:
  n: {min: 1, max: 2^30}
budget:
  sectors_per_request: 6
  instructions: 600000 # a block for each element takes several million
  least_blocks: 16
hints:
  - Give each element a thread, whose index comes from blockIdx, blockDim and threadIdx.
  - Round the number of blocks up, and let the spare threads do nothing.
  - If it is right but misses the budget, launch as the rung by-both does, with <<<blocks, 256>>>.
