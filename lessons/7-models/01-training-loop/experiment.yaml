gpu:
  points: 768
  width: 64
  steps: 500
  sweep:
    - {points: 24, width: 16}
    - {points: 12288, steps: 60}

sim:
  points: 48
  width: 16
  steps: 60
