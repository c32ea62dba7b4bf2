gpu:
  batch: 256
  inputs: 784
  outputs: 256
sim:
  batch: 32
  inputs: 64
  outputs: 64
