gpu:
  n: 300
sim:
  n: 300
