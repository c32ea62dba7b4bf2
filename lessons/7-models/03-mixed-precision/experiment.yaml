gpu:
  width: 2048
  layers: 3
  batch: 4096
  parts: 1024 # so the loss is a mean over 2^22 examples
  steps: 200

sim:
  width: 32
  layers: 2
  batch: 16
  parts: 2^19
  steps: 30
