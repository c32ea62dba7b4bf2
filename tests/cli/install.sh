#!/usr/bin/env bash
# An installation works after it has been moved to a path with a space, and writes nothing in it.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
export XDG_STATE_HOME=$scratch/state XDG_CACHE_HOME=$scratch/cache

build=$(dirname "$(dirname "${WARPWISE:-$root/build/release/bin/warpwise}")")
expect 0 cmake --install "$build" --prefix first
prefix="$scratch/my prefix"
mv first "$prefix"
warpwise=$prefix/bin/warpwise
before=$(find "$prefix" -printf '%p %T@\n')

expect 0 ww doctor
has out "my prefix/lib/warpwise/sim"
expect 0 ww exercise hello-kernel
expect 1 ww check hello-kernel --sim
# Named in CUDACXX, the toolkit is asked for its version and its libraries.
nvcc=$(sed -n 's/^CMAKE_CUDA_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt")
CUDACXX=$nvcc expect 0 ww check hello-kernel --sim --solution
lacks err "$root"

mkdir user
cp "$root/tests/kernels/example.c" user
cat >user/CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.25)
project(user C)
find_package(warpwise REQUIRED)
add_executable(example example.c)
target_link_libraries(example warpwise::warpwise-models)
END
expect 0 cmake -S user -B user/build -DCMAKE_PREFIX_PATH="$prefix" \
    -DCUDAToolkit_ROOT="$(dirname "$(dirname "$nvcc")")"
expect 0 cmake --build user/build
expect 0 ww exec -- user/build/example
has out "the sum is 10"

libraries=$(dirname "$(find "$prefix" -name libwarpwise.so)")
PKG_CONFIG_PATH=$libraries/pkgconfig expect 0 pkg-config --cflags --libs warpwise-models
cp out flags
expect 0 cc user/example.c @flags -Wl,-rpath,"$libraries" -o example
expect 0 ww exec -- ./example
has out "the sum is 10"

has "$prefix/share/man/man1/warpwise.1" 'train MODEL'
# shellcheck source=packaging/completion.bash
source "$prefix/share/bash-completion/completions/warpwise"
completes() {
    COMP_WORDS=("$warpwise" "${@:2}") COMP_CWORD=$(($# - 1))
    _warpwise
    [[ ${COMPREPLY[*]} == "$1" ]] || give_up "'${*:2}' completes to: ${COMPREPLY[*]}"
}
completes generate gen
completes reduction run red
completes device-query check dev
completes --report run reduction --rep
[[ $(find "$prefix" -printf '%p %T@\n') == "$before" ]] || give_up "the prefix has changed"
