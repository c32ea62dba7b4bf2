sinusoidal: 0 # so the positions are learned

gpu:
  tokens: 16384 # GPT-2's sizes
  vocabulary: 50304
  width: 768
  sequence: 1024
  outputs: 64 # of the projection
  sweep:
    - vocabulary: 65 # characters
    - {vocabulary: 65, sinusoidal: 1}

sim:
  tokens: 512
  vocabulary: 100
  width: 64
  sequence: 32
  outputs: 64
  sweep:
    - {tokens: 96, sinusoidal: 1}
