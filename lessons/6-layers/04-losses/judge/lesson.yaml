summary: Write binary cross-entropy, fused with its gradient and safe for huge logits
difficulty: intermediate
minutes: 35
settings:
  rows: {min: 1, max: 2^20}
  columns: {min: 1, max: 2^16}
budget:
  sectors_per_request: 5
  global_bytes: 850000 # the three matrices have 786,432
hints:
  - Put p into the loss and simplify on paper first. It comes to log(1 + exp(x)) - t x, whose slope is p - t.
  - exp(200) overflows a float. But log(1 + exp(x)) equals max(x, 0) + log(1 + exp(-|x|)).
  - The gradient needs nothing from the row's sum, so one loop can write it and add up the loss. Both are divided by the number of columns.
