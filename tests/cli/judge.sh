#!/usr/bin/env bash
# The judge names planted bugs, survives runaway code, and passes answers unlike the model.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"
export XDG_STATE_HOME=$scratch/state

# judged LESSON STATUS PATTERN EDIT: what is said of the model answer after an edit by sed.
judged() {
    ww solution "$1" | sed -E "$4" >answer.cu
    expect "$2" ww check "$1" --sim --seed 1 --file answer.cu "${@:5}"
    has out "$3"
}

judged device-query 1 'smallest size found to fail is block ?= ?1\b' 's/blocks > card.maxBlocksPer[A-Za-z]*/false/'
has out 'the number returned is [0-9]+, and should be'
judged device-query 0 ': pass' 's/\(block \+ card.warpSize - 1\) \/ card.warpSize/1 + (block - 1) \/ 32/'
judged hello-kernel 1 'the output is the input, unchanged' '/DeviceToHost/d'
judged hello-kernel 0 ': pass' 's/<<<1, n>>>/<<<n, 1>>>/; s/threadIdx/blockIdx/g'

judged vector-add 1 'nothing is written' '/<<</d'
judged vector-add 1 'partial block is missing' 's/\(n \+ 255\) \/ 256/max(n \/ 256, 1)/'
has out 'fail is n ?= ?257'
judged vector-add 1 'only the first block is right' 's/\(n \+ 255\) \/ 256/1/'
judged vector-add 1 'shifted by one' 's/out\[i\] = x/out[(i + 1) % n] = x/'
judged vector-add 1 'NaN' 's/= x\[i\]/= sqrtf(x[i])/'
judged vector-add 1 'error: .*\[out-of-bounds\]' 's/i < n/i <= n/'
judged vector-add 0 ': pass' 's/if \(i < n\)/for (; i < n; i += 8192)/; s/\(n \+ 255\) \/ 256/32/'
judged vector-add 1 'UNDER +blocks in the largest grid: 1, ' 's/if \(i < n\)/for (; i < n; i += 256)/; s/\(n \+ 255\) \/ 256/1/'
judged vector-add 1 'OVER .* warp instructions' 's/<<<.*>>>/<<<(n + 7) \/ 8, 8>>>/'
judged error-handling 1 "wrong: .* after the caller's own cudaMalloc has failed" \
    '/^ *cudaGetLastError\(\);/d'
judged thread-hierarchy 1 'row [0-9]+, column [0-9]+ of out was never written' \
    's/grid\(\(columns(.*)\(rows/grid((rows\1(columns/'
has out 'all that is written is right'

judged shared-memory 1 'OVER .* local memory' 's/int \*mine = .*/int mine[64];/; s/candidate \* THREADS/candidate/g'
judged synchronization 1 'OVER .* barrier' 's/own = side.*/& __syncthreads();/'
judged warp-shuffle 1 'OVER .* shared memory' 's/int sum = value;/__shared__ volatile int kept[THREADS]; kept[threadIdx.x] = value; &/'

judged reduction 1 ': wrong' 's/distance = 16/distance = 8/'
judged reduction 0 ': pass' 's/shfl_down/shfl_xor/; s/lane == 0/lane == 7/'
judged transpose 1 'error: .*\[race\]' '/__syncthreads/d'
judged transpose 1 'partial block is missing' 's/\(rows \+ TILE - 1\) \/ TILE/max(rows \/ TILE, 1)/'
judged transpose 1 'OVER .* bank conflicts' 's/TILE \+ 1\]/TILE]/'
has out "answer.cu:$(grep -n '= tile\[' answer.cu | cut -d: -f1): note"
judged transpose 0 ': pass' 's/TILE \+ 1\]/TILE]/; s/tile\[y\]\[threadIdx.x/& ^ y/; s/tile\[threadIdx.x\]\[y/& ^ threadIdx.x/'
judged matmul 1 'transposed' 's/c\[row \* n \+ column\]/c[column * m + row]/'
judged matmul 0 ': pass' 's/TILE = 32/TILE = 16/'

judged transfers 1 'OVER .* pageable memory' \
    's/cudaMallocHost\(&staging, bytes\)/staging = (float *)malloc(bytes)/; s/cudaFreeHost/free/'
has out "answer.cu:$(grep -n 'HostToDevice' answer.cu | cut -d: -f1): note"
judged transfers 1 'OVER +calls that pin memory: 5, ' \
    's/size_t row_bytes = .*/& cudaFreeHost(staging); cudaMallocHost(\&staging, height * row_bytes);/'

judged unified-memory 1 'OVER +managed pages .*: 1, ' 's/recent - 1, bytes \+ sizeof\(float\)/recent, bytes/'
judged unified-memory 1 'OVER .* bytes prefetched' 's/recent - 1, bytes \+ /prices, n * /'

judged streams 1 'error: .*\[stream-order\]' '/cudaStreamWaitEvent\(inward/d'
judged streams 1 'error: .*\[stream-order\]' '/cudaStreamSynchronize/d'
judged streams 1 'OVER .* no kernel to overlap' 's/(inward, |Record\()emptied\[slot\]/\1emptied[0]/'
judged streams 0 ': pass' 's/cudaStreamWaitEvent\(inward, (emptied\[slot\]), 0\)/cudaEventSynchronize(\1)/'

judged graphs 1 ': wrong' '/cudaGraphExecUpdate\(/d'
judged graphs 1 'OVER .* nodes instantiated' \
    's/cudaGraphExecUpdate\(.*/cudaGraphExecDestroy(executable); cudaGraphInstantiate(\&executable, graph, 0);/'

judged multi-gpu 1 'OVER +calls in which the host waits .*: 4, ' \
    's/cudaStreamWaitEvent\(.*/cudaEventSynchronize(left->event);/'

judged dropout 1 'element [0-9]+ of grad_x is' 's/= factor \* grad_y/= 3 * factor * grad_y/'
has out 'A map of grad_x'
has out 'worst of 22 x 3 elements'
has out 'every element is 3 times what it should be'
judged ptx-and-sass 1 ': wrong' 's/addc\.cc/addc/'
lacks out 'first block'
judged gpt 1 'OVER .* bytes of global memory' 's/i < present \* ROW/i < min(TILE, context - first) * ROW/'
judged data-parallel 1 'reports \[api\]' '/WaitEvent\(pass->compute/d'
has err 'cure: .* record an event there'

judged vector-add 1 ': crash' 's/^    blend_elements<<</exit(0); &/'
judged vector-add 1 ': crash' 's/^    blend_elements<<</abort(); &/'
judged vector-add 1 ': crash' 's/^    blend_elements<<</for (;;) *(volatile char *)malloc(1 << 26) = 1; &/'
judged vector-add 1 ': timeout' 's/^    blend_elements<<</for (volatile int on = 1; on;); &/' --timeout 1
judged vector-add 1 'error: .*\[deadlock\]' 's/if \(i < n\)/while (*(volatile const float *)x < 2); &/'
judged vector-add 2 ': compile-error' 's/void blend\(/void mix(/'
