gpu:
  m: 4096
  n: 4096
  k: 4096
  blocks: 132
  sweep:
    - k: [512] # starting and finishing a tile count for more
    - {m: 4097, n: 4097, k: 4097} # no multiple of a tile, and rows at multiples of 2 bytes
    - {m: 4104, n: 4104, k: 4104} # the same tiles, and multiples of 16
    - {m: 4160, n: 4160, k: 4160} # the same tiles, and multiples of 128
    - {m: 1000, n: 1000, k: 1000}

sim:
  m: 768 # with far fewer, the library takes its kernel for small products
  n: 1024
  k: 384 # six slabs, so that the ring of four goes round
  blocks: 2 # so that each takes more than one tile
