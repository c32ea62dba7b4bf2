large: 1
