summary: Double every element
difficulty: beginner
minutes: 5
settings:
  n: {min: 1, max: 2^30}
