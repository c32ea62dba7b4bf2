gpu: {n: 2^26}
sim: {n: 4096}
