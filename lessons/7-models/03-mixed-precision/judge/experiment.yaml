gpu:
  n: 2^24
sim:
  n: 2^14
