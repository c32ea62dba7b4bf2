summary: Wire a transformer block by hand, both ways, and train it to classify texts
difficulty: advanced
minutes: 90
program: true
libraries: ["warpwise-models:encoder"]
settings:
  fortunes: {min: 0, max: 1}
  heads: {min: 1, max: 16}
  layers: {min: 1, max: 12}
  context: {min: 8, max: 1024}
  batch: {min: 1, max: 4096}
  steps: {min: 3, max: 1000000}
