gpu:
  texts: 1024
  context: 256
sim:
  texts: 4
  context: 128
