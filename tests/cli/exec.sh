#!/usr/bin/env bash
# Projects with their own builds.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"

cp "$root/tests/programs/reported/missing-bounds-check.cu" bad.cu
cp "$root/tests/programs/reported/missing-bounds-check-mended.cu" good.cu
printf 'run: good\n\t./good\n%%: %%.cu\n\tnvcc -O2 -arch=sm_86 $< -o $@\n' >Makefile
expect 0 ww exec -- make
has out '^ok$'
expect 0 ww exec -- make bad
expect 1 ww exec -- ./bad
has err '^bad.cu:[0-9]+: error: .*\[out-of-bounds\]'

cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.18)
project(homework CUDA)
add_executable(good good.cu)
END
expect 0 ww exec -- cmake -S . -B build
expect 0 ww exec -- cmake --build build
expect 0 ww exec -- build/good
has out '^ok$'

cp "$root/tests/programs/reported/leak.cu" .
expect 0 ww exec -- make leak
expect 0 ww exec -- env WARPWISE_SIM_STRICT=0 ./leak
has err 'warning: .*\[leak\]'
expect 1 ww exec -- env WARPWISE_SIM_STRICT=1 ./leak

expect 0 ww exec -- env -u NVCC_APPEND_FLAGS nvcc good.cu -o bare
expect 77 ww exec -- ./bare
has err 'build it again'

# An RPATH, such as PyTorch's wheels have, outranks the simulator's place in LD_LIBRARY_PATH.
expect 0 ww exec -- which nvcc
libraries=$(dirname "$(<out)")/../lib64
expect 0 ww exec -- nvcc good.cu -o pinned "-Xlinker=--disable-new-dtags,-rpath,\"$libraries\""
expect 77 ww exec -- ./pinned
has err "loaded NVIDIA's own libcudart"
expect 0 ww exec -- nvcc good.cu -o cured "-Xlinker=--enable-new-dtags,-rpath,\"$libraries\""
expect 0 ww exec -- ./cured

expect 127 ww exec -- no-such-command
