gpu:
  zoom: 4 # pictures of 32 x 32
  width: 1024
  batch: 256
  requests: 4096

sim:
  zoom: 1
  width: 32
  batch: 16
  requests: 43
