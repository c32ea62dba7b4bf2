gpu:
  fashion: 1
  digits: 60000 # how many to draw in its place, if fashion is 0
  width: 256
  batch: 256

sim:
  fashion: 0 # an epoch of it would take minutes, and the lesson runs twelve
  digits: 1024
  width: 16
  batch: 8
