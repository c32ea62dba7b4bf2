#!/usr/bin/env bash
# Each budget counts what it says, on an answer whose costs can be worked out by hand.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
export XDG_STATE_HOME=$scratch/state

cp -r "$root/lessons/1-foundations/03-vector-add" costly
printf 'n: 64\n' >costly/judge/experiment.yaml

# At n=64 it is two launches of one warp each.
cat >answer.cu <<'END'
__constant__ float ones[4] = {1, 1, 1, 1};

__device__ __noinline__ float twice(float value)
{
    return 2 * value;
}

__global__ void blend_part(const float *x, const float *y, float *out, int first, int end, int n)
{
    int i = first + blockIdx.x * 32 + threadIdx.x;
    if (i >= end) {
        return;
    }
    float kept[32];
    kept[n % 32] = x[i];
    float sum = kept[(n + 32 * i) % 32];
    sum *= ones[i % 4];
    out[i] = sum + twice(y[n - 1 - i]);
    if (i % 2) {
        __threadfence();
    }
}

extern "C" void blend(const float *x, const float *y, float *out, int n)
{
    blend_part<<<n / 64 + 1, 32>>>(x, y, out, 0, n / 2, n);
    blend_part<<<n / 64 + 1, 32>>>(x, y, out, n / 2, n, n);
}
END

# with_budget STATUS LIMITS: judges the answer under these limits.
with_budget() {
    sed -i '/^budget:/,/^[a-z]/{ /^budget:/d; /^  /d; }' costly/judge/lesson.yaml
    echo "budget: {$2}" >>costly/judge/lesson.yaml
    expect "$1" ww check ./costly --sim --seed 1 --file answer.cu
}

line_of() {
    grep -n -F "$1" answer.cu | cut -d: -f1
}

with_budget 1 'global_requests: 0, local_accesses: 0, constant_replays: 0, divergent_branches: 0'
has out 'OVER +loads and stores of global memory by a warp: 6, '
has out 'OVER +loads and stores of local memory by a warp: 4, '
has out 'OVER +extra passes through constant memory: 6, '
has out "answer.cu:$(line_of '*= ones'): note"
has out 'OVER +branches that split a warp: 2, '
has out "answer.cu:$(line_of 'if (i % 2)'): note"

with_budget 1 'launches: 1, registers: 4, stack_bytes: 0'
has out 'OVER +kernel launches: 2, '
has out 'OVER +registers for a thread: [1-9][0-9], '
has out 'OVER +bytes of local memory for a thread: 128, '
lacks out 'note'

with_budget 1 'instructions: 20'
has out 'OVER +warp instructions: [0-9]+, '

expect 1 ww check ./costly --file answer.cu --profile
has err '^blend_part +2 '
has err '^answer\.cu:[0-9]+ '

with_budget 1 'least_tensor_multiply_adds: 2048'
has out 'UNDER +multiply-adds on the tensor cores: 0, of 2,048 needed'

with_budget 0 'launches: 2, local_accesses: 4, instructions: 1000, registers: 64, stack_bytes: 128'
lacks out OVER

sed -i 's/float kept\[32\]/__shared__ float rows[32][32]; volatile float *kept = rows[threadIdx.x]/' answer.cu
with_budget 1 'shared_bytes: 4095'
has out 'OVER +bytes of shared memory for a block: 4,096, '

sed -i 's/32>>>(x, y, out, 0,/32, 100>>>(x, y, out, 0,/' answer.cu
with_budget 1 'shared_bytes: 4096'
has out 'OVER +bytes of shared memory for a block: 4,196, '

with_budget 2 'lanches: 2'
has err "did you mean 'launches'"
