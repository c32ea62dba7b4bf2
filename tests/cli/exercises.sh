#!/usr/bin/env bash
# A learner's files and progress, and a teacher's many files.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
export XDG_STATE_HOME=$scratch/state

expect 2 ww check
expect 0 ww exercise vector-add
cp exercises/vector-add.cu starter.cu
ww solution vector-add >exercises/vector-add.cu
cp exercises/vector-add.cu right.cu
expect 0 ww exercise vector-add
expect 2 ww check vector-add --json exercises/vector-add.cu
expect 0 cmp right.cu exercises/vector-add.cu

expect 0 ww hint vector-add
lacks out 'Hint 2'
expect 0 ww hint vector-add
has out 'Hint 2 of 3'

cp right.cu 'a,b.cu'
expect 2 ww check vector-add --file right.cu --file 'a,b.cu'
lacks out pass
expect 1 ww check vector-add --sim --seed 7 --json marks.json --file starter.cu --file right.cu
has out 'starter.cu: wrong'
has out 'right.cu: pass'
has marks.json '"verdict": "pass"'
expect 0 ww list
lacks out 'vector-add.*passed'
expect 0 ww check --sim
expect 0 ww list
has out 'vector-add.*passed'

# Progress in format 1 must stay readable.
echo '{"format": 1, "passed": true, "hints_shown": 2}' >state/warpwise/progress/matmul.json
expect 0 ww hint matmul
has out 'Hint 3 of 3'
expect 0 ww list
has out 'matmul.*passed'

watched() {
    for _ in {1..600}; do
        ! grep -q "$1" out || return 0
        sleep 0.2
    done
    give_up "--watch never said: $1"
}

timeout 240 "$warpwise" check vector-add --sim --watch >out 2>err &
watcher=$!
watched ': pass'
cp starter.cu exercises/vector-add.cu
watched ': wrong'
kill "$watcher"

# An output that is only cleared is right wherever zero is, which must not pass for a missing tile.
expect 0 ww exercise scan
expect 1 ww check scan --sim
has out 'every element has the same value'
