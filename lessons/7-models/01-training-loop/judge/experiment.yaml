gpu:
  n: 4096
  steps: 32
sim:
  n: 64
  steps: 8
