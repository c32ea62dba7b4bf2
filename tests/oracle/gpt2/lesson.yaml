# To `warpwise run` this folder is a lesson, which gets it a build, a backend and the checks.
summary: Token ids and greedy text from a GPT-2 folder, against transformers on the CPU
difficulty: advanced
minutes: 1
program: true
script: against_transformers.py
needs: [pytorch]
libraries: ["warpwise-models:gpt"]
settings:
  published: {min: 0, max: 1} # 1 takes the folder that GPT2_PATH names, and 0 makes a random one
  width: {min: 64, max: 2048} # of the random one, a multiple of 64
  layers: {min: 1, max: 48}
  tokens: {min: 1, max: 900}
  seed: {min: 0, max: 2^31}
