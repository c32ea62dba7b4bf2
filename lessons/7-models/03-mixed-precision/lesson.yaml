summary: Train in 16 bits, see what is lost to rounding and underflow, and get it back
difficulty: intermediate
minutes: 60
program: true
libraries: ["warpwise-models:mlp"]
settings:
  width: {min: 16, max: 4096, power_of_two: true}
  layers: {min: 1, max: 8}
  batch: {min: 16, max: 2^14}
  parts: {min: 1, max: 2^24}
  steps: {min: 20, max: 100000}
