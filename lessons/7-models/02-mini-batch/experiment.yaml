gpu:
  fashion: 1
  digits: 60000 # how many to draw in its place, if fashion is 0
  width: 256
  batch: 256

sim:
  fashion: 0 # drawn digits need no download, and take seconds where it would take minutes
  digits: 1024
  width: 16
  batch: 8
