summary: Fuse a step of Adagrad, and keep the host out of it
difficulty: intermediate
minutes: 20
settings:
  n: {min: 1, max: 2^30}
budget:
  launches: 2
  copies: 0
  waits: 0
  global_bytes: 2300000
hints:
  - The last three kernels touch only their own element, so one kernel can do all three lines.
  - Keep the new history and the new weight in variables, and store each once.
  - Pass `scratch` itself to that kernel. The stream runs it after find_largest has finished.
