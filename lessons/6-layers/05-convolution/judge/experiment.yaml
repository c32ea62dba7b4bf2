taps: 3
dilation: 5
gpu:
  steps: 2^20
sim:
  steps: 1024
