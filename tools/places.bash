# Sets `root`, the folder of the sources, and `downloads`, as src/course/places.c has them.
# shellcheck shell=bash disable=SC2034
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
downloads=$root/build
if [[ ! -f $root/CMakeLists.txt ]]; then
    downloads=${XDG_DATA_HOME:-$HOME/.local/share}/warpwise
fi
