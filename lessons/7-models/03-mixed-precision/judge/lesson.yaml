summary: Pack a gradient of any size into fp16, with a scale that the card chooses
difficulty: intermediate
minutes: 30
settings:
  n: {min: 1, max: 2^28}
budget:
  copies: 0
  launches: 3
hints:
  - It takes two kernels. The first leaves the largest magnitude in scratch, and every thread of the second works out the scale from that.
  - There is no atomicMax for floats. But those that are not negative have the same order as their bits, so use __float_as_uint. Clear scratch first.
  - ilogbf(x) is the power of two at or below x, and ldexpf(1, k) is 2^k. Zero needs a case of its own.
