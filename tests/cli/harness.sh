#!/usr/bin/env bash
# Each way for a rung to be wrong is noticed, on a GPU if there is one.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
rungs() {
    ww run "$root/tests/lessons/faulty" --set 'sweep=[]' --set "rungs=[$1]" "${@:2}"
}

expect 1 rungs 'nan, slightly-off, last-tile, writes-input, accumulates, too-large, rejected, right' \
    --json results.json
has out '^- nan: at n=1, element 0 of output 0 is nan'
has out '^- slightly-off: at n=1, element 0 .* should be'
has out '^- last-tile: at n=33, element 32 of output 0 was never written'
has out '^- writes-input: at n=1, it writes to input 0'
has out '^- accumulates: at n=1, (element 0 .* nan|.*uninitialized)'
has out '^- too-large: at n=1, its launch failed'
has out '^- rejected: at n=1, it breaks one rule$'
has out '^right +ok'
has results.json '"status": "wrong"'

expect 1 rungs overrun
has out '^- overrun: at n=1, (it writes past the end of output 0|.*out-of-bounds)'
expect 1 rungs 'overrun, right' --sim
has out '^right +skipped'

expect 0 rungs 'broken, right'
has out '^broken +expected-finding'
has out '^right +ok'
has err 'lesson.cu:[0-9]+: error: .*\[out-of-bounds\]'
expect 1 rungs 'broken-otherwise, not-broken'
has out '^broken-otherwise +wrong'
has out '^- not-broken: it should draw a race finding'

# A card also tries the broken rungs of a lesson that allows it, and the simulator does not.
expect 0 ww run synchronization --set n=100000 --set 'sweep=[]' --set 'rungs=[no-barrier]' \
    --json results.json
if grep -q '"backend": "gpu"' results.json; then
    has out '^- no-barrier: .* on this card, run [0-9]+ was the first to fail, in [0-9,]+ of 100,000 elements'
else
    has out '^- no-barrier: .* the simulator found an error \[race\]$'
fi
