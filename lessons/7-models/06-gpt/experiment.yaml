vocabulary: 256 # a token for each byte

gpu:
  heads: 6 # each is 64 wide
  layers: 4
  context: 256
  batch: 64
  checked_steps: 5
  steps: 1000
  sweep:
    - {vocabulary: 8192, steps: 0} # the text still uses only 256 of them
    - {batch: 1, steps: 0}

sim:
  heads: 1 # here 32 wide
  layers: 2 # so that a chain runs from one block into the next
  context: 4
  batch: 2
  checked_steps: 2
  steps: 0
