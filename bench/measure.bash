# What the benchmarks of the commands share. Each runs in an empty folder of its own.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
if [[ ! -x /usr/bin/time ]]; then
    echo "this needs GNU time (apt-get install time)" >&2
    exit 77
fi
"$root/tools/build" course
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export XDG_STATE_HOME=$scratch/state XDG_CONFIG_HOME=$scratch/config
# shellcheck disable=SC2034 # it is for the scripts that source this
warpwise=$root/warpwise

printf '%-52s %8s %8s %9s\n' '' 'wall s' 'CPU s' 'peak MiB'

# measure LABEL STATUS COMMAND...: the memory is that of the largest process.
measure() {
    local label=$1 wanted=$2 status=0
    shift 2
    /usr/bin/time --quiet -o "$scratch/times" -f '%e %U %S %M' "$@" >"$scratch/out" 2>&1 || status=$?
    if ((status != wanted)); then
        tail "$scratch/out" >&2
        echo "status $status from: $*" >&2
        exit 1
    fi
    awk -v label="$label" '{ printf "%-52s %8.2f %8.2f %9.0f\n", label, $1, $2 + $3, $4 / 1024 }' \
        "$scratch/times"
}
