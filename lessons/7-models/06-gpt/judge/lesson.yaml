summary: Take a step of multi-query attention, and read the cache only once
difficulty: advanced
minutes: 30
settings:
  texts: {min: 1, max: 2^16}
  context: {min: 1, max: 2^14}
budget:
  launches: 1
  global_bytes: 102000
hints:
  - The eight warps of a block read the same rows. Where can a block keep what all its warps need?
  - A long cache does not fit there, so take it a tile at a time. The online softmax already allows that. The last tile is short, so load only its rows in use.
  - All 256 threads load the tile together. It needs a barrier after the loading, and another before the next.
