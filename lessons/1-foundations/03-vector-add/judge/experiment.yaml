gpu:
  n: 2^26
sim:
  n: 300000 # over 1,024 blocks of 256, so a launch with its two numbers exchanged is refused
