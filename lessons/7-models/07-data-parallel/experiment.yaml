ranks: 2 # on a machine with more cards, set this to their number

gpu:
  layers: 24
  width: 512
  batch: 4096 # of each rank
  bucket: 2^20 # floats
  repeats: 5
  sweep:
    - {width: 128, bucket: 2^17} # small layers, for which a sum's fixed cost is what counts
    - ranks: 1 # NCCL needs a card for each rank

sim:
  layers: 7
  width: 16
  batch: 8
  bucket: 600
  repeats: 1
  sweep:
    - {ranks: 3, layers: 2, width: 9, batch: 1}
