#!/usr/bin/env bash
# train under mpirun. tests/ranks holds the arithmetic; this is about processes, files and signals.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
# shellcheck source=tests/ranks/mpirun.bash
source "$root/tests/ranks/mpirun.bash"
# Open MPI otherwise waits a second before each signal with which it ends a job.
export OMPI_MCA_odls_base_sigkill_timeout=0

{
    echo 'x,y,label'
    for i in $(seq 200); do
        echo "$((i * 7 % 19)),$((i * 5 % 23)),$((i * 7 % 19 > i * 5 % 23))"
    done
} >points.csv
train=("$warpwise" train mlp --data points.csv --set width=16 --set layers=1 --set dropout=0
    --set precision=fp32 --set optimizer=sgd --set batch=4)

# figure FILE KEY: the number at the top level of --json's results.
figure() {
    sed -n "s/^ \"$2\": \([0-9.e-]*\).*/\1/p" "$1"
}

same_loss() {
    awk -v a="$(figure "$1" validation_loss)" -v b="$(figure "$2" validation_loss)" \
        'BEGIN { exit !(a > 0 && (a - b) ^ 2 < 1e-10) }' || give_up "$1 and $2 differ in their loss"
}

# Rank 0 alone prints and writes.
expect 0 "${mpirun[@]}" -n 2 "${train[@]}" --steps 20 --out two.safetensors --json two.json
[[ $(grep -c '^Saved' out) == 1 && $(grep -c 'running on' err) == 1 ]] || give_up "two ranks print"
has err '2 ranks with a batch each, whose gradients are summed by (MPI|NCCL)'
has two.json '"ranks": 2'
expect 0 "${train[@]}" --steps 20 --set batch=8 --json one.json
same_loss one.json two.json

# With another number of ranks, a step takes the same examples.
cp two.safetensors four.safetensors
expect 0 "${train[@]}" --steps 30 --out two.safetensors --resume --json one.json
has err 'batch is now 8'
expect 0 "${mpirun[@]}" -n 4 "${train[@]}" --steps 30 --out four.safetensors --resume --json 4.json
has 4.json '"batch": 2'
same_loss one.json 4.json

# The manual's example.
expect 0 "${mpirun[@]}" -n 2 "$warpwise" run "$root/tests/ranks/example.c" -lwarpwise-models:mlp \
    -lwarpwise-mpi --no-check -- points.csv example.safetensors
has example.safetensors '"ranks": ?"2"'

# One rank's bad file, or a loss that is no number, is said once and ends all.
sed '50s/,/,,/' points.csv >bad.csv
expect 2 "${mpirun[@]}" -n 1 "${train[@]}" --out no.safetensors : \
    -n 1 "${train[@]}" --out no.safetensors --data bad.csv
has err 'error: rank 1: bad.csv:50'
expect 1 "${mpirun[@]}" -n 2 "${train[@]}" --out no.safetensors \
    --set learning_rate=1e30
[[ $(grep -c 'warpwise: error' err) == 1 ]] || give_up "two ranks complain"
MPI_PATH=$scratch expect 77 "${mpirun[@]}" -n 2 "${train[@]}" --out no.safetensors
has err 'training on 2 ranks needs MPI'
# As under the launcher of another MPI, whose variables this one does not read.
if [[ $("${mpirun[0]}" --version) == *"Open MPI"* ]]; then
    PMI_RANK=0 PMI_SIZE=2 expect 2 "${train[@]}" --out no.safetensors
    has err 'MPI finds this one alone'
fi
[[ ! -e no.safetensors ]] || give_up "a run that failed has saved"

# start_job FILE [SETTING]...: leaves a long run going, once it has reported. Its mpirun is $job.
# It would inherit a SIGUSR1 that whatever runs the tests has blocked, and never see one.
start_job() {
    local file=$1
    shift
    : >err
    env --default-signal=USR1 "${mpirun[@]}" -n 2 "${train[@]}" --steps 100000000 \
        --set evaluations=1000000 --out "$file" "$@" >out 2>err </dev/null &
    job=$!
    trap 'kill "$job" 2>/dev/null; rm -rf "$scratch"' EXIT
    for _ in $(seq 600); do
        grep -q 'held-out loss' err && return
        sleep 0.1
    done
    give_up "the job does not start"
}

# The job must fail, and leave a checkpoint from which training goes on.
finish_job() {
    timeout 60 tail --pid="$job" --sleep-interval=0.1 --follow /dev/null ||
        give_up "the job goes on"
    wait "$job" && give_up "an interrupted job has status 0"
    trap 'rm -rf "$scratch"' EXIT
    mv out job.out
    expect 0 "${train[@]}" --steps 1 --out "$1" --resume
    has err 'the model has taken its [1-9][0-9]* steps'
}

# signal_rank SIGNAL RANK: mpirun's children are warpwise, and their children train.
signal_rank() {
    for process in $(pgrep -P "$job"); do
        if grep -qzE "^(OMPI_COMM_WORLD|PMI)_RANK=$2\$" "/proc/$process/environ"; then
            kill "-$1" "$(pgrep -P "$process")"
            return
        fi
    done
    give_up "there is no rank $2"
}

# The way that train itself advises.
start_job stopped.safetensors
kill "$(sed -n 's/.*to save and stop, run .kill \([0-9]*\). on .*/\1/p' err)"
finish_job stopped.safetensors
has job.out '^Stopped at step'

# An OpenCL driver, which mpirun would load to list the hardware, takes its SIGUSR1 away.
HWLOC_COMPONENTS=-opencl start_job forwarded.safetensors
kill -USR1 "$job"
finish_job forwarded.safetensors
has job.out '^Stopped at step'

# This is what mpirun makes of Ctrl-C. One rank is enough to stop all.
start_job interrupted.safetensors
signal_rank TERM 1
finish_job interrupted.safetensors
has job.out '^Stopped at step'

# Ctrl-C itself, with no time at all to save, leaves a whole checkpoint and nothing beside it.
mkdir hurried
start_job hurried/m.safetensors --set checkpoint_seconds=1e-9
kill -INT "$job"
finish_job hurried/m.safetensors
[[ $(ls -A hurried) == m.safetensors ]] || give_up "a save has left: $(ls -A hurried)"

# Rank 0 saves at every report, so the kill may come in the middle of a write.
for rank in 1 0; do
    start_job "killed-$rank.safetensors" --set checkpoint_seconds=1e-9
    signal_rank KILL "$rank"
    finish_job "killed-$rank.safetensors"
    lacks job.out 'Saved'
done
