published: 0
width: 128
layers: 2
tokens: 12
seed: 2027
