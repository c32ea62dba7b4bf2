#!/usr/bin/env bash
# The heat lesson solves its plate, writes frames only when asked, and loses no file.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
heat() {
    env -u DISPLAY -u WAYLAND_DISPLAY -u XDG_RUNTIME_DIR "$warpwise" run heat "$@"
}

mkdir empty
(cd empty && expect 0 heat --sim)
has out 'settled after [0-9,]+ steps'
has out 'exact answer is .*: ok'
[[ -z $(ls -A empty) ]] || give_up "a default run left files"

expect 0 heat -- --side 9 'new folder/frames'
has out '^A plate of 9 x 9 cells'
frames=('new folder'/frames/frame-*.png)
has out "^Wrote ${#frames[@]} frames"
((${#frames[@]} > 10)) || give_up "too few frames"

mkdir used
echo mine | tee used/frame-007.png used/notes.txt >file
expect 2 heat -- used
has err 'frame-007.png exists already'
has used/frame-007.png '^mine$'
[[ ! -e used/frame-000.png ]] || give_up "a refused run wrote a frame"
rm used/frame-007.png
expect 0 heat -- used --side 3
has used/notes.txt '^mine$'
expect 2 heat -- file
has file '^mine$'

for side in 2 1025 9x ''; do
    expect 2 heat -- --side "$side"
    has err 'whole number from 3 to 1024'
done
expect 2 heat -- one two
has err 'usage:'
expect 2 heat -- --colour
has err 'usage:'
expect 77 heat -- --window unseen
has err 'cannot open a window'
[[ ! -e unseen ]] || give_up "a refused run made its folder"

if ! command -v convert >/dev/null; then
    skip "looking at the frames needs ImageMagick"
fi

# red FILE X Y: the red of a pixel, which rises with the temperature.
red() {
    convert "$1" -format "%[fx:round(255 * p{$2,$3}.r)]" info:
}
first=${frames[0]} last=${frames[-1]}
(($(red "$first" 256 0) > 240)) || give_up "the top edge is not hot"
(($(red "$first" 256 256) < 20)) || give_up "the middle does not start cold"
(($(red "$last" 256 256) > 120)) || give_up "the middle does not end warm"
(($(red "$last" 256 511) < 20)) || give_up "the bottom edge does not stay cold"
