# What some lessons can use, and the course does without. docs/writing-a-lesson.md gives the keys.
cublas:
  title: cuBLAS
  use: the lesson cublas, and the vendor's rung of others, on a GPU
  variable: CUBLAS_PATH
  header: cublas_v2.h
  libraries: [cublas, cublasLt]
  install: tools/install-extra cublas
cudnn:
  title: cuDNN
  use: the lessons cudnn-convolution and cudnn-fusion, on a GPU
  variable: CUDNN_PATH
  header: cudnn.h
  libraries: [cudnn]
  install: tools/install-extra cudnn
cutlass:
  title: CUTLASS
  use: the lesson cutlass
  variable: CUTLASS_PATH
  header: cutlass/cutlass.h
  flags: [--expt-relaxed-constexpr]
  install: tools/install-extra cutlass
nccl:
  title: NCCL
  use: training on several cards, and rungs of multi-gpu and data-parallel, on a GPU
  variable: NCCL_PATH
  header: nccl.h
  libraries: [nccl]
  install: tools/install-extra nccl
mpi:
  title: MPI
  use: training under mpirun, and the lesson data-parallel
  variable: MPI_PATH
  program: mpicc
  shows_flags: [-show]
  install: apt-get install libopenmpi-dev openmpi-bin
hipcc:
  title: hipcc
  use: the AMD build of the lesson hip
  variable: HIP_PATH
  program: hipcc
  install: apt-get install hipcc libamdhip64-dev rocm-device-libs
pytorch:
  title: PyTorch
  use: the lesson pytorch-extension, on a GPU
  variable: PYTORCH_PATH
  program: python3
  # Importing it takes seconds, and finding it does not.
  probe: [-c, "import importlib.util, sys; sys.exit(not importlib.util.find_spec('torch'))"]
  install: python3 -m pip install torch
compute-sanitizer:
  title: compute-sanitizer
  use: finds memory errors on a GPU
  program: compute-sanitizer
  install: install NVIDIA's package of it, or conda-forge's, which is named cuda-sanitizer-api
cuobjdump:
  title: cuobjdump
  use: shows the machine code in a program, as in ptx-and-sass
  program: cuobjdump
  install: conda install -c conda-forge cuda-cuobjdump
nvdisasm:
  title: nvdisasm
  use: decodes that machine code for cuobjdump
  program: nvdisasm
  install: conda install -c conda-forge cuda-nvdisasm
ncu:
  title: Nsight Compute
  use: ncu, which profiles a kernel on a GPU
  program: ncu
  install: conda install -c conda-forge nsight-compute
nsys:
  title: Nsight Systems
  use: nsys, which records a program's timeline on a GPU
  program: nsys
  install: conda install -c conda-forge nsight-compute, and add its host/target-linux-x64 to PATH
