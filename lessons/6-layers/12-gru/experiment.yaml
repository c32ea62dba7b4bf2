gpu:
  steps: 256
  batch: 64
  inputs: 256
  hidden: 256
  sweep:
    - batch: 1
    - {steps: 32, batch: 1024}
    - {steps: 8, batch: 16} # small enough to be checked in full

sim:
  steps: 6
  batch: 8
  inputs: 32
  hidden: 64
