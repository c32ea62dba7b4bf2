summary: Let every token look at the others, without ever storing the matrix of scores
difficulty: advanced
minutes: 120
library: [attention, matmul, softmax]
settings:
  batch: {min: 1, max: 4096}
  heads: {min: 1, max: 128}
  tokens: {min: 1, max: 2^16}
  causal: {min: 0, max: 1}
  padding: {min: 0, max: 100} # the percentage of the last sequence; earlier ones have less
