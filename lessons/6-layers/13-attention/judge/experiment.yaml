gpu:
  tokens: 2^15
  window: 512
sim:
  tokens: 1024
  window: 256
