summary: Every operation of the library in a plain loop, on a small and a large odd shape
difficulty: intermediate
minutes: 1
program: true
libraries: [warpwise]
settings:
  large: {min: 0, max: 1} # 0 leaves the large shapes out
