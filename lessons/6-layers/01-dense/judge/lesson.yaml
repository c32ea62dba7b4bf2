summary: Derive and write the backward pass of a layer that scales and shifts each column
difficulty: intermediate
minutes: 30
settings:
  rows: {min: 1, max: 2^20}
  columns: {min: 1, max: 2^20}
budget:
  sectors_per_request: 5
  global_bytes: 1900000 # the three matrices have 1,572,864, and a fourth pass makes 2,097,152
  atomics: 0
hints:
  - x[r][c] changes one element of y. scale[c] and shift[c] each change a whole column, so their gradients are sums over the rows.
  - grad_x is grad_y times scale. grad_scale sums grad_y times x, and grad_shift sums grad_y.
  - Give each thread a column, or a band of one, and do all three in the same loop. Load scale before the loop and grad_y into a variable, or the compiler loads them again after each store. A second kernel adds up the bands, as in the rung bands.
