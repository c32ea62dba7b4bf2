gpu:
  steps: 256
  batch: 256
sim:
  steps: 64
  batch: 8
