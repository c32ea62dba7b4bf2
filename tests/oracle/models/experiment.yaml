seed: 2027
