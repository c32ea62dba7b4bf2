gpu:
  fortunes: 1
  heads: 4 # each is 32 wide
  layers: 2
  context: 64
  batch: 64
  steps: 600

sim:
  fortunes: 0 # only the made-up reviews
  heads: 1
  layers: 1
  context: 8
  batch: 2
  steps: 3 # enough to check, and too few to learn
