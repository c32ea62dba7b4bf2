gpu:
  texts: 1024
  context: 256
sim:
  texts: 4
  context: 129 # every text then ends one row into a tile, so reading whole tiles shows
