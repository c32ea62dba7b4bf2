summary: Mend the backward pass of a residual block and a masked mean
difficulty: advanced
minutes: 25
settings:
  texts: {min: 1, max: 2^12}
  tokens: {min: 1, max: 2^12}
  width: {min: 1, max: 2^14}
budget:
  sectors_per_request: 5
  atomics: 0
hints:
  - By how many paths does x reach h? The gradient comes back along each of them.
  - Padding must change nothing. Look at what the mean divides by, and at what goes into the gain's sum.
  - All the texts share the gain, so its gradient is a sum over all of them.
