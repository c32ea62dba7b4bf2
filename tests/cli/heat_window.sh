#!/usr/bin/env bash
# The heat lesson's window, on a display of the test's own.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"

for tool in Xvfb xdotool import compare script; do
    if ! command -v $tool >/dev/null; then
        skip "$tool is not installed (Debian: xvfb xdotool imagemagick bsdutils)"
    fi
done
if ! cc -E -include GLFW/glfw3.h -x c /dev/null >/dev/null 2>&1; then
    skip "GLFW is not installed (Debian: libglfw3-dev libgl1-mesa-dri)"
fi

# await COMMAND...: tries it for up to a minute.
await() {
    local end=$((SECONDS + 60))
    until "$@" >/dev/null 2>&1; do
        ((SECONDS < end)) || give_up "this never held: $*"
        sleep 0.1
    done
}

shows() {
    import -window "$1" screen.png && compare -metric AE -fuzz 2% screen.png "$2" null:
}

# A terminal of its own makes the run look like a person's.
in_terminal() {
    # shellcheck disable=SC2016
    program=$warpwise timeout 120 script -qec '"$program" run heat --sim' /dev/null </dev/null
}

# unseen COMMAND...: it passes, and no window appears meanwhile.
unseen() {
    "$@" >out 2>err &
    local run=$!
    while kill -0 $run 2>/dev/null; do
        ! xdotool search --name '^heat' >/dev/null 2>&1 || give_up "a window opened for: $*"
        sleep 0.1
    done
    wait $run || give_up "this failed: $*"
}

expect 0 ww build heat --sim
Xvfb -displayfd 3 -screen 0 800x600x24 -nolisten tcp -noreset 3>display 2>xvfb.log &
trap 'jobs -p | xargs -r kill 2>/dev/null || true; rm -rf "$scratch"' EXIT
await test -s display
DISPLAY=:$(<display)
export DISPLAY
unset WAYLAND_DISPLAY XDG_RUNTIME_DIR CI

# Asked for, it ends on the last frame and stays until Escape.
timeout 120 "$warpwise" run heat --sim -- --window --side 9 frames >out 2>err &
run=$!
await xdotool search --name '^heat: settled after'
window=$(xdotool search --name '^heat: settled after')
frames=(frames/frame-*.png)
await shows "$window" "${frames[-1]}"
! shows "$window" "${frames[0]}" 2>/dev/null || give_up "the first and last frames look alike"
xdotool mousemove --window "$window" 100 100 key Escape
wait $run || give_up "the run failed after Escape"
has out 'exact answer is .*: ok'

# At a terminal it opens unasked, shows the steps, and closes by itself.
in_terminal >out &
run=$!
await xdotool search --name '^heat: step [1-9]'
wait $run || give_up "the run at a terminal failed, or waited"
has out 'exact answer is .*: ok'

unseen ww run heat --sim
CI=true unseen in_terminal
