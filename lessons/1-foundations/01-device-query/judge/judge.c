#include "harness/lesson.h"

#include <cuda_runtime_api.h>

int resident_blocks(int block);

static void launch(const Problem *problem)
{
    float blocks = (float)resident_blocks((int)setting(problem, "block"));
    cudaMemcpy(problem->output[0], &blocks, sizeof blocks, cudaMemcpyHostToDevice);
}

static Shape shape(const Problem *problem)
{
    (void)problem;
    return (Shape){.output = {1}, .bytes = sizeof(float)};
}

/* Places blocks on one SM until the next does not fit. */
static double reference_element(const Problem *problem, int64_t index)
{
    (void)index;
    struct cudaDeviceProp card;
    cudaGetDeviceProperties(&card, 0);
    int64_t block = setting(problem, "block");
    int64_t room = (int64_t)blocks_for(block, card.warpSize) * card.warpSize;
    int placed = 0;
    while (block <= card.maxThreadsPerBlock && placed < card.maxBlocksPerMultiProcessor &&
           (placed + 1) * room <= card.maxThreadsPerMultiProcessor) {
        placed++;
    }
    return (double)placed * card.multiProcessorCount;
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"block"},
    .shape = shape,
    .reference_element = reference_element,
    .rungs = {{"yours", launch}},
    .output_names = {"the number returned"},
};
