summary: Mend a training loop that fits a curve, and keep the host out of it
difficulty: intermediate
minutes: 30
settings:
  n: {min: 1, max: 2^16}
  steps: {min: 1, max: 64}
budget:
  copies: 0
  waits: 1 # at the end, which does no harm
  launches: 24 # for 8 steps
hints:
  - Take the smallest failure first. With one point and one step, which half of the parameters is wrong? Write out the chain rule for it.
  - Each of the other two mistakes needs more than that to show. One needs a second point, and the other a second step.
  - The slope of tanh is 1 - tanh^2, a mean's gradient is divided by n, and sums must start from zero at every step. Let descend store the loss.
