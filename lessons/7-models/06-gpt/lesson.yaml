summary: Make a GPT's training step fast, train it on your own text, and let it write
difficulty: advanced
minutes: 120
program: true
libraries: ["warpwise-models:gpt"]
settings:
  heads: {min: 1, max: 16}
  layers: {min: 1, max: 12}
  context: {min: 4, max: 1024}
  batch: {min: 1, max: 1024}
  vocabulary: {min: 256, max: 2^16, power_of_two: true}
  checked_steps: {min: 2, max: 20}
  steps: {min: 0, max: 1000000}
