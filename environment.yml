# All that the course needs, for a machine on which you are not root. See docs/installing.md.
name: warpwise
channels:
  - conda-forge
  - nodefaults
dependencies:
  # For a card whose driver is older than 580, say 12.9 here. The simulator needs 13.
  - cuda-version=13.0
  - cuda-nvcc
  - cuda-cudart-dev
  - cuda-nvrtc-dev
  - cuda-nvtx-dev
  - cuda-profiler-api
  - libcurand-dev
  # The rungs that race cuBLAS on a card. It is half of the download, and the rest works without.
  - libcublas-dev
  - gcc=14
  - gxx=14
  - cmake>=3.25
  - make
  - ninja
  - pkg-config
  - elfutils
  - jansson
  - libiconv
  - libjpeg-turbo
  - libpng
  - pcre2
  - yaml
  - zlib
