summary: Make a small convolution honour the strides in its descriptors
difficulty: intermediate
minutes: 15
simulator_only: true
settings:
  height: {min: 1, max: 128}
  width: {min: 1, max: 128}
  channels: {min: 1, max: 128}
hints:
  - Sizes say what there is, and strides say where it lies.
  - One place uses a size where it needs strides, and another a stride where it needs sizes.
  - An address is the sum of each index times its stride. A thread's number is split by the sizes alone.
