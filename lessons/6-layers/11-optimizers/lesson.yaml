summary: Update every parameter of a model at once, by SGD, Adam or AdamW
difficulty: intermediate
minutes: 60
library: [optimizer]
settings:
  n: {min: 1, max: 2^32}
  tensors: {min: 1, max: 1000}
  rule: {min: 0, max: 2}
  step: {min: 1, max: 2^30}
