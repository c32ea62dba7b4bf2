summary: Work out how many blocks a card holds at once
difficulty: beginner
minutes: 15
host_only: true
settings:
  block: {min: 1, max: 2048}
hints:
  - Work it out for one SM, which has a limit on its blocks as well as on its threads. Round down, and only then multiply by the SMs.
  - A block of 33 threads takes the room of 64.
  - Small blocks run into maxBlocksPerMultiProcessor, and large ones into maxThreadsPerBlock.
