# Sets `root`, the folder of the sources, and `downloads`, as src/course/places.c has them.
# shellcheck shell=bash disable=SC2034
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
downloads=$root/build
if [[ ! -f $root/CMakeLists.txt ]]; then
    downloads=${XDG_DATA_HOME:-$HOME/.local/share}/warpwise
fi

# Waits until no other script is installing. What the caller starts inherits the lock, so a pip that
# outlives a killed script is waited for too.
lock_downloads() {
    mkdir -p "$downloads"
    exec 8>"$downloads/installing.lock"
    flock --nonblock 8 || { echo "warpwise: waiting for another installation" >&2 && flock 8; }
}
