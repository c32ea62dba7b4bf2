window: 3
stride: 1
max_seconds: 0.05

gpu:
  batch: 32
  height: 56
  width: 56
  channels: 128
  filters: 128
  sweep:
    - stride: 2
    - {channels: 3, window: 7}

sim:
  batch: 2
  height: 12
  width: 12
  channels: 32
  filters: 32
  sweep:
    - {stride: 2, window: 5, channels: 8}
