/* A kernel's resources, and how many of its blocks fit on a multiprocessor. */
#include "control.h"
#include "ptx/resources.h"
#include "runtime/images.h"

#include <stdlib.h>
#include <string.h>

static Resources kernel_resources(const Kernel *kernel)
{
    Resources resources = {.registers = 32, .local_bytes = kernel->function->local_bytes};
    const char *path = getenv(SIM_ENV_RESOURCES);
    FILE *report = path ? fopen(path, "r") : NULL;
    if (report) {
        resources = reported_resources(report, kernel->name, resources);
        fclose(report);
    }
    return resources;
}

int kernel_registers(Kernel *kernel)
{
    if (!kernel->registers) {
        kernel->registers = kernel_resources(kernel).registers;
    }
    return kernel->registers;
}

size_t kernel_dynamic_shared_limit(const Kernel *kernel)
{
    size_t fixed = smaller(kernel_program(kernel)->static_shared_bytes, DEFAULT_SHARED_BYTES);
    return kernel->dynamic_shared_limit ? kernel->dynamic_shared_limit
                                        : DEFAULT_SHARED_BYTES - fixed;
}

int kernel_blocks_per_multiprocessor(Kernel *kernel, int threads, size_t dynamic_shared_bytes)
{
    if (dynamic_shared_bytes > kernel_dynamic_shared_limit(kernel)) {
        return 0;
    }
    size_t shared = kernel_program(kernel)->static_shared_bytes + dynamic_shared_bytes;
    return card_blocks_per_multiprocessor(runtime.card, threads, kernel_registers(kernel), shared);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int *numBlocks, const void *func,
                                                          int blockSize, size_t dynamicSMemSize)
{
    API_CALL;
    Kernel *kernel = NULL;
    REQUIRE_OUTPUT(numBlocks);
    RETURN_IF_ERROR(find_kernel(func, &kernel));
    *numBlocks = kernel_blocks_per_multiprocessor(kernel, blockSize, dynamicSMemSize);
    return cudaSuccess;
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int *numBlocks, const void *func,
                                                                   int blockSize,
                                                                   size_t dynamicSMemSize,
                                                                   unsigned flags)
{
    (void)flags;
    return cudaOccupancyMaxActiveBlocksPerMultiprocessor(numBlocks, func, blockSize,
                                                         dynamicSMemSize);
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func)
{
    API_CALL;
    Kernel *kernel = NULL;
    REQUIRE_OUTPUT(attr);
    RETURN_IF_ERROR(find_kernel(func, &kernel));
    const Function *function = kernel->function;
    int threads = function->max_threads ? (int)function->max_threads : MAX_BLOCK_THREADS;
    while (threads > LANES && !kernel_blocks_per_multiprocessor(kernel, threads, 0)) {
        threads -= LANES;
    }
    *attr = (struct cudaFuncAttributes){
        .sharedSizeBytes = kernel_program(kernel)->static_shared_bytes,
        .localSizeBytes = kernel_resources(kernel).local_bytes,
        .maxThreadsPerBlock = threads,
        .numRegs = kernel_registers(kernel),
        .ptxVersion = function->symbol->module->target,
        .binaryVersion = runtime.card->arch,
        .maxDynamicSharedSizeBytes = (int)kernel_dynamic_shared_limit(kernel),
        .preferredShmemCarveout = -1,
        .clusterDimMustBeSet = function->needs_cluster,
        .requiredClusterWidth = (int)function->cluster[0],
        .requiredClusterHeight = (int)function->cluster[1],
        .requiredClusterDepth = (int)function->cluster[2],
        .nonPortableClusterSizeAllowed = kernel->allows_large_clusters,
    };
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value)
{
    API_CALL;
    Kernel *kernel = NULL;
    RETURN_IF_ERROR(find_kernel(func, &kernel));
    if (attr == cudaFuncAttributeMaxDynamicSharedMemorySize) {
        size_t room = card_max_shared(runtime.card) - kernel_program(kernel)->static_shared_bytes;
        if (value < 0 || (size_t)value > room) {
            return api_misuse(cudaErrorInvalidValue,
                              "asks for %d bytes of shared memory, and this card has %zu", value,
                              room);
        }
        kernel->dynamic_shared_limit = (size_t)value;
    } else if (attr == cudaFuncAttributeNonPortableClusterSizeAllowed) {
        kernel->allows_large_clusters = value;
    } else if (attr >= cudaFuncAttributeRequiredClusterWidth &&
               attr <= cudaFuncAttributeRequiredClusterDepth) {
        return api_unsupported("a cluster's size as an attribute of its kernel");
    }
    return cudaSuccess;
}
