summary: Train an MLP and a CNN on Fashion-MNIST, and see what the size and the order of batches do
difficulty: intermediate
minutes: 60
program: true
libraries: ["warpwise-models:mlp", "warpwise-models:cnn"]
vendor_libraries: [cublas]
settings:
  fashion: {min: 0, max: 1}
  digits: {min: 1024, max: 2^20}
  width: {min: 16, max: 1024}
  batch: {min: 1, max: 1024}
