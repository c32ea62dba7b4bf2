#!/usr/bin/env bash
# --profile counts what each line of host code costs.
# shellcheck source=tests/cli/common.bash
source "$(dirname "$0")/common.bash"

cat >calls.cu <<'END'
__global__ void touch(char *pages) { pages[4096 * threadIdx.x] = 1; }
int main(void)
{
    static char pageable[100];
    char *pinned, *device, *managed;
    cudaStream_t one, other;
    cudaGraph_t graph;
    cudaGraphExec_t executable;
    cudaMallocHost(&pinned, 300); /* pin */
    cudaHostRegister(malloc(100), 100, 0); /* register */
    cudaMalloc(&device, 300);
    cudaMallocManaged(&managed, 5 * 4096);
    cudaStreamCreate(&one);
    cudaStreamCreate(&other);
    cudaMemcpy(device, pageable, 100, cudaMemcpyHostToDevice); /* plain */
    cudaMemPrefetchAsync(managed, 4097, {cudaMemLocationTypeDevice, 0}, 0, other); /* fetch */
    cudaMemcpyAsync(device, pinned, 200, cudaMemcpyHostToDevice, one); /* early */
    touch<<<1, 5, 0, other>>>(managed); /* launch */
    cudaMemcpyAsync(pinned, device, 200, cudaMemcpyDeviceToHost, one); /* late */
    cudaMemcpyAsync(pinned, device, 300, cudaMemcpyDeviceToHost, 0); /* null */
    cudaMemPrefetchAsync(managed, 4096, {cudaMemLocationTypeHost}, 0, one);
    cudaStreamBeginCapture(one, cudaStreamCaptureModeGlobal);
    for (int i = 0; i < 4; i++) touch<<<1, 5, 0, one>>>(managed); /* captured */
    cudaStreamEndCapture(one, &graph);
    cudaGraphInstantiate(&executable, graph, 0); /* instantiate */
    for (int i = 0; i < 3; i++) cudaGraphLaunch(executable, one); /* replay */
    cudaStreamSynchronize(one); cudaDeviceSynchronize(); /* wait */
    return cudaDeviceReset();
}
END

# spends MARK COUNTS: the row of the line with that comment holds just these counts.
spends() {
    has err "^calls.cu:$(grep -n "/\* $1 \*/" calls.cu | cut -d: -f1) +${2// / +} *$"
}

expect 0 ww run calls.cu --profile --json profile.json
spends pin '1'
spends register '1'
spends plain '1 100 100'
spends fetch '4,097'
spends early '1'
spends launch '3 1'
spends late '1'
spends null '1 300'
spends captured '1'
spends instantiate '4'
spends replay '3'
spends wait '2'
has profile.json '"serial_bytes": 300'

expect 0 ww run calls.cu --sim --json plain.json --report report.html
lacks plain.json '"calls"'
