# To `warpwise run` this folder is a lesson, which gets it a build, a backend and the checks.
summary: Each model's loss, gradients, update and predictions against PyTorch on the CPU
difficulty: advanced
minutes: 1
program: true
script: whole_models.py
needs: [pytorch]
libraries: [warpwise-models]
settings:
  seed: {min: 0, max: 2^31}
