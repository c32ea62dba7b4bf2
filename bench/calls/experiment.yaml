large: 1

sim:
  large: 0
