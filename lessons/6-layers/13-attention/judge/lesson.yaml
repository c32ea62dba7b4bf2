summary: Attention within a sliding window, with one read of each key that a block needs
difficulty: advanced
minutes: 45
settings:
  tokens: {min: 1, max: 2^20}
  window: {min: 1, max: 2^20}
budget:
  global_bytes: 640000 # the model answer moves 605,440
hints:
  - Which keys can the 128 queries of a block see between them? Let the block walk along just those, and copy them to shared memory a tile at a time.
  - A second walk would read the keys again. Keep a running peak, and when it rises, shrink the total and the 16 sums by the same factor.
  - Neighbouring threads should copy neighbouring floats. Threads past the last token must still copy, and reach the barriers.
