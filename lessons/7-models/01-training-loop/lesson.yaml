summary: Train a two-layer network from nothing, with every kernel in one file
difficulty: intermediate
minutes: 60
program: true
libraries: ["warpwise-models:mlp"]
settings:
  points: {min: 12, max: 2^18}
  width: {min: 2, max: 1024}
  steps: {min: 1, max: 100000}
