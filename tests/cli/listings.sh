#!/usr/bin/env bash
# The listings of ptx-and-sass are those of its kernels. Only the compiler that made them can tell.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
lesson=$root/lessons/5-tensor-cores-and-tools/07-ptx-and-sass

[[ $(nvcc --version) == *V13.0.88* ]] || skip "the listings come from nvcc 13.0.88"
RECORDS=listings "$lesson/transcripts" compiler
for listing in listings/*.txt; do
    expect 0 diff "$listing" "$lesson/records/${listing##*/}"
done
