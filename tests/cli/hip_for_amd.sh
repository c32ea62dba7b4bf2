#!/usr/bin/env bash
# hipcc builds the hip lesson and its model answer, with no warning. Nothing here runs them.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
folder=$root/lessons/5-tensor-cores-and-tools/09-hip
command -v hipcc >/dev/null || skip "hipcc is not installed"

for arch in gfx90a gfx1030; do
    expect 0 ww build hip --arch "$arch"
    lacks err 'warning'
    has "$(cat out)" "amdgcn-amd-amdhsa--$arch"
done
expect 0 hipcc --offload-arch=gfx90a -c "$folder/exercise.cu" -o answer.o

# A copy is built again when a header changes, and its errors are shown.
cp -r "$folder" 'my hip'
expect 0 ww build './my hip' --arch gfx90a
expect 0 ww build './my hip' --arch gfx90a
lacks err 'compiling'
echo '#error planted' >>'my hip/portable.h'
expect 2 ww build './my hip' --arch gfx90a
has err 'error: planted'
