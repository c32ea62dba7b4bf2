# What the tests of the command line share. Each runs in an empty folder of its own.
set -euo pipefail
root=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../..
root=$(readlink -f "$root")
warpwise=${WARPWISE:-$root/warpwise}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

give_up() {
    cat "$scratch/out" "$scratch/err"
    echo "FAILED at line ${BASH_LINENO[1]}: $*"
    exit 1
}

# skip REASON: CTest counts this status as skipped, not as passed.
skip() {
    echo "skipped: $*"
    exit 77
}

# expect STATUS COMMAND...: leaves its output in the files "out" and "err".
expect() {
    local wanted=$1 status=0
    shift
    "$@" >"$scratch/out" 2>"$scratch/err" || status=$?
    ((status == wanted)) || give_up "status $status, not $wanted, from: $*"
}

# has FILE PATTERN, and lacks FILE PATTERN: extended regular expressions.
has() {
    grep -qE -e "$2" "$1" || give_up "$1 lacks: $2"
}

lacks() {
    ! grep -qE -e "$2" "$1" || give_up "$1 has: $2"
}

ww() {
    "$warpwise" "$@"
}
