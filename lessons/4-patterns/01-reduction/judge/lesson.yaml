summary: Sum the squares of each row of a matrix, with coalesced reads
difficulty: intermediate
minutes: 30
settings:
  rows: {min: 1, max: 2^20}
  columns: {min: 1, max: 2^20}
budget:
  sectors_per_request: 5
  bank_conflicts: 0
  atomics: 4096
  global_requests: 32768 # four times what full warps need
hints:
  - Let a warp or a block share a row, with neighbouring threads on neighbouring columns.
  - Each thread then has a partial sum. Combine them as the shuffles rung does.
