causal: 1
max_seconds: 0.1

gpu:
  batch: 16
  heads: 12 # of 64 features each, as in GPT-2
  tokens: 1024
  padding: 0
  sweep:
    - {batch: 32, tokens: 128}
    - {batch: 1, tokens: 4096}
    - {batch: 8, causal: 0}
    - {batch: 8, causal: 0, padding: 100}

sim:
  batch: 1
  heads: 1
  tokens: 256
  padding: 25
  sweep:
    - {batch: 2, heads: 2, tokens: 40, causal: 0, padding: 100}
