summary: Train one model in several processes, and hide the sum of their gradients behind the backward pass
difficulty: advanced
minutes: 60
program: true
mpi: true
needs: [mpi]
simulated_cards: 2
library: [activation, column_sum, dense, matmul, optimizer, squared_error, sum]
libraries: [warpwise-mpi]
settings:
  ranks: {min: 1, max: 16}
  layers: {min: 1, max: 256}
  width: {min: 8, max: 4096}
  batch: {min: 1, max: 2^16}
  bucket: {min: 1, max: 2^30}
  repeats: {min: 1, max: 100}
