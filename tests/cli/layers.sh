#!/usr/bin/env bash
# What the harness and the build offer to layers, on a GPU if there is one.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
layer=$root/tests/lessons/layer

expect 0 ww run "$layer" --json results.json
has results.json '"n": 4099' # the lesson's own awkward sizes replace the usual ones
lacks results.json '"n": 70001'
has out "^Gradient check ok: at n=40, the reference's gradients \(x, w\) match"
lacks out 'At this size'

# The rung agrees with the reference, and both are wrong.
expect 1 ww run "$layer" --set mistake=1
has out '^right +ok'
has out '^Gradient check wrong: at n=40, element [0-9]+ of the gradient of w is .* differences give'
expect 1 ww run "$layer" --set mistake=2
has out '^Gradient check wrong: .* gradient of w is -?nan'

# One output's tolerance is not another's. At a large size, a sample finds the fault.
expect 1 ww run "$layer" --set n=100000 --set 'rungs=[rough-y, rough-grad-w, wrong-if-large]'
has out '^- rough-y: .* of output 0 is'
has out '^rough-grad-w +ok'
has out '^- wrong-if-large: at n=100000, element 99999 of output 1 is'
has out 'At this size, a sample of the elements is compared'

expect 0 ww run "$root/tests/kernels/example.c" -lwarpwise:sum
has out '^the sum is 10$'
expect 0 ww run "$root/tests/kernels/example.c" -lwarpwise:sum -I"$scratch"
lacks err 'compiling sum.cu'
expect 2 ww run "$root/tests/kernels/example.c" -lwarpwise:summ
has err "the library has no operation 'summ'"

expect 0 ww run "$root/tests/kernels/example_layer.c" -lwarpwise:{dense,activation,column_sum,matmul}
has out '^y is 3 0, and grad_w is 1 2$'
