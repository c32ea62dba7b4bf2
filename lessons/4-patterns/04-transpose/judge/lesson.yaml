summary: Turn a picture a quarter turn, with coalesced stores
difficulty: intermediate
minutes: 30
settings:
  rows: {min: 1, max: 2^20}
  columns: {min: 1, max: 2^20}
budget:
  sectors_per_request: 5
  bank_conflicts: 0
  global_requests: 12288 # four times what full warps need
hints:
  - Read a tile into shared memory along its rows, and write it out along its columns.
  - A warp that stores backwards touches the same sectors as one that stores forwards.
  - One spare column spreads a column of the tile over all 32 banks.
