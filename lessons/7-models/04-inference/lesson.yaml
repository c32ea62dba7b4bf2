summary: Save a model, load it in plain C, and serve it quickly to one client or to millions
difficulty: intermediate
minutes: 60
program: true
libraries: ["warpwise-models:mlp"]
settings:
  zoom: {min: 1, max: 8}
  width: {min: 16, max: 4096, power_of_two: true}
  batch: {min: 2, max: 4096, power_of_two: true}
  requests: {min: 16, max: 2^17}
