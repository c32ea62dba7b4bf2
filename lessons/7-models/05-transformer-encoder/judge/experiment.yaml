gpu:
  texts: 32
  tokens: 64
  width: 4096
sim:
  texts: 4
  tokens: 32
  width: 64
