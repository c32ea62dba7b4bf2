/* Device query: what the card is made of, and how fast that lets it be. README.md explains. */
#include <stdio.h>
#include <stdlib.h>

/* A CUDA call that fails says so only in the code that it returns. */
#define CHECK(call) check(call, __LINE__)

static void check(cudaError_t error, int line)
{
    if (error != cudaSuccess) {
        fprintf(stderr, "%s:%d: %s\n", __FILE__, line, cudaGetErrorString(error));
        exit(1);
    }
}

static void print_properties(const cudaDeviceProp *card)
{
    printf("card                  %s\n", card->name);
    printf("compute capability    %d.%d\n", card->major, card->minor);
    printf("SMs                   %d\n", card->multiProcessorCount);
    printf("threads in a warp     %d\n", card->warpSize);
    printf("threads in a block    at most %d\n", card->maxThreadsPerBlock);
    printf("threads on an SM      at most %d\n", card->maxThreadsPerMultiProcessor);
    printf("blocks on an SM       at most %d\n", card->maxBlocksPerMultiProcessor);
    printf("registers on an SM    %d\n", card->regsPerMultiprocessor);
    printf("shared memory an SM   %zu KiB\n", card->sharedMemPerMultiprocessor / 1024);
    printf("L2 cache              %.1f MiB\n", card->l2CacheSize / (1024.0 * 1024));
    printf("global memory         %.1f GiB\n", card->totalGlobalMem / (1024.0 * 1024 * 1024));
}

/* Since CUDA 13 the clocks are not in cudaDeviceProp. This way works before it too. */
static double gigahertz(cudaDeviceAttr clock)
{
    int kilohertz = 0;
    CHECK(cudaDeviceGetAttribute(&kilohertz, clock, 0));
    return kilohertz / 1e6;
}

/* No property gives this, so it has to be looked up. Zero means unknown. */
static int fp32_lanes_per_sm(const cudaDeviceProp *card)
{
    switch (10 * card->major + card->minor) {
    case 75: /* Turing */
    case 80: /* Ampere: the A100 */
        return 64;
    case 86: /* later Ampere */
    case 87:
    case 89:  /* Ada */
    case 90:  /* Hopper */
    case 100: /* Blackwell */
    case 101:
    case 103:
    case 110:
    case 120:
    case 121:
        return 128;
    default:
        return 0;
    }
}

static void print_peaks(const cudaDeviceProp *card)
{
    double memory_ghz = gigahertz(cudaDevAttrMemoryClockRate);
    int bus_bytes = card->memoryBusWidth / 8;
    double gb_per_s = bus_bytes * memory_ghz * 2; /* two transfers in each tick */
    printf("peak bandwidth        %d bytes x %.3f GHz x 2 = %.0f GB/s\n", bus_bytes, memory_ghz,
           gb_per_s);

    int lanes = fp32_lanes_per_sm(card);
    if (lanes == 0) {
        printf("peak fp32 arithmetic  unknown: this card is not in fp32_lanes_per_sm\n");
        return;
    }
    double sm_ghz = gigahertz(cudaDevAttrClockRate);
    int sms = card->multiProcessorCount;
    double gflop_per_s = sms * lanes * sm_ghz * 2; /* a * b + c counts as two operations */
    printf("peak fp32 arithmetic  %d SMs x %d lanes x %.3f GHz x 2 = %.1f TFLOP/s\n", sms, lanes,
           sm_ghz, gflop_per_s / 1000);
    printf("balance               %.0f operations for each byte\n", gflop_per_s / gb_per_s);
}

/* Far more blocks than any card has SMs, each of several warps. */
enum { BLOCKS = 2048, THREADS = 256 };

/* What the first thread of a block finds when it runs. */
typedef struct Sighting {
    int lanes, sm;
} Sighting;

__global__ void look_around(Sighting *sightings)
{
    /* The mask has a bit for each thread that is running this instruction with this one. */
    int lanes = __popc(__activemask());
    int sm;
    asm("mov.u32 %0, %%smid;" : "=r"(sm)); /* the SM's number has no name in C */
    if (threadIdx.x == 0) {
        sightings[blockIdx.x].lanes = lanes;
        sightings[blockIdx.x].sm = sm;
    }
}

static void collect_sightings(Sighting *sightings)
{
    size_t bytes = BLOCKS * sizeof(Sighting);
    Sighting *device_sightings;
    CHECK(cudaMalloc(&device_sightings, bytes));
    CHECK(cudaMemset(device_sightings, 0xff, bytes)); /* whatever is not written stays -1 */
    look_around<<<BLOCKS, THREADS>>>(device_sightings);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(sightings, device_sightings, bytes, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(device_sightings));
}

static bool check_warp_size(const Sighting *sightings, int warp_size)
{
    int agreeing = 0;
    for (int block = 0; block < BLOCKS; block++) {
        agreeing += sightings[block].lanes == warp_size;
    }
    printf("%d of %d blocks saw %d threads run together.\n", agreeing, BLOCKS, warp_size);
    printf("rung warp-size %s\n", agreeing == BLOCKS ? "ok" : "wrong");
    return agreeing == BLOCKS;
}

/* The SMs' numbers may have gaps, so each is counted at the first block that saw it. */
static bool check_sm_count(const Sighting *sightings, int sm_count)
{
    int different = 0;
    for (int block = 0; block < BLOCKS; block++) {
        int first = 0;
        while (sightings[first].sm != sightings[block].sm) {
            first++;
        }
        different += first == block && sightings[block].sm >= 0;
    }
    printf("They ran on %d different SMs.\n", different);
    printf("rung sm-count %s\n", different == sm_count ? "ok" : "wrong");
    return different == sm_count;
}

int main(int argc, char **argv)
{
    if (argc > 1) {
        fprintf(stderr, "%s takes no arguments\n", argv[0]);
        return 2;
    }
    cudaDeviceProp card;
    CHECK(cudaGetDeviceProperties(&card, 0));
    print_properties(&card);
    print_peaks(&card);
    printf("\n");

    Sighting sightings[BLOCKS];
    collect_sightings(sightings);
    bool all_right = check_warp_size(sightings, card.warpSize);
    all_right &= check_sm_count(sightings, card.multiProcessorCount);
    return all_right ? 0 : 1;
}
