#!/usr/bin/env bash
# The exercises on warps and memory refuse half a cure, and pass other whole ones.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
export XDG_STATE_HOME=$scratch/state

# judged LESSON STATUS PATTERN EDIT: what is said of the starter after an edit by sed.
judged() {
    expect 0 ww exercise "$1"
    sed -E "$4" "exercises/$1.cu" >answer.cu
    expect "$2" ww check "$1" --sim --seed 1 --file answer.cu
    has out "$3"
}

both_effects='out[i] = (1 - i % 2) * soften(samples[i]) + i % 2 * sharpen(samples[i]);'
judged divergence 1 'OVER .* warp instructions' "s|if \(i % 2 == 0\)|$both_effects return; &|"
has out 'within +branches that split a warp: 0, '
judged divergence 0 ': pass' 's|if \(i >= n\)|i = i / 64 * 64 + i % 32 * 2 + i / 32 % 2; &|'

judged memory-spaces 1 'OVER .* local memory' 's/__constant__/__device__/'
has out 'within +extra passes .*: 0, '

judged coalescing 1 'OVER .* sectors' 's/RUN = 16/RUN = 1/'
has out 'OVER .* loads and stores'
