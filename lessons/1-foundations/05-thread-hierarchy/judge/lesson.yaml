summary: Mirror a stack of images, with a gain for each layer and an offset for each row
difficulty: beginner
minutes: 20
settings:
  layers: {min: 1, max: 40}
  rows: {min: 1, max: 4096}
  columns: {min: 1, max: 4096}
budget:
  sectors_per_request: 5
  global_requests: 16384 # four times what full warps need
  launches: 1
hints:
  - A thread needs its layer, its row and its column. A grid of three dimensions gives all three.
  - Round the grid up in x and in y, and test both. The row starts at (layer * rows + row) * columns.
  - If it is right but over the budget, let x choose the column, and make blocks 32 threads wide.
