summary: Mend a covariance that fails on large values, without reading them twice
difficulty: intermediate
minutes: 20
settings:
  rows: {min: 1, max: 2^16}
  channels: {min: 1, max: 2^16}
budget:
  sectors_per_request: 5
  global_bytes: 650000
  shared_bytes: 10240 # the table has 6,144, and in doubles twice that
hints:
  - How large are the two numbers that the last line subtracts, and how far apart are floats of that size?
  - A covariance does not change when a constant is taken from every value of a column.
  - The first row is near enough to the mean, and every warp can read it.
