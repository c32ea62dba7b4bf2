summary: Overlap the sums of a network whose layers finish in any order, on ranks of unequal size
difficulty: advanced
minutes: 30
simulator_only: true
library: [dropout]
settings:
  n: {min: 1, max: 2^16}
hints:
  - Count the finished layers of each bucket. A full bucket must still wait for those before it, so one layer can release several.
  - Scale and sum in `exchange`, after an event from `compute`. Make `compute` wait for `exchange` once, at the very end.
  - A mean of means is wrong for unequal ranks. Before the sum, multiply by this rank's share of all the examples.
