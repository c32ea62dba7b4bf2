rule: 2 # 0 is SGD with momentum, 1 is Adam and 2 is AdamW
step: 300 # of a schedule that warms up for 100 steps and ends at 1,000

gpu:
  n: 2^24
  tensors: 76 # as in a GPT of six blocks
  sweep:
    - {n: 10000000, rule: 0}
    - {n: 203530, tensors: 4} # a small network for 28 x 28 images

sim:
  n: 2^15
  tensors: 5
  sweep: # the other rules, and the other two stretches of the schedule
    - {n: 1000, rule: 0, step: 2000}
    - {n: 1000, rule: 1, step: 3}
