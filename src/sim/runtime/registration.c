/* The calls that nvcc puts in every program, to tell the runtime of its kernels and variables. */
#include "ptx/fat_binary.h"
#include "runtime/images.h"

#include <assert.h>
#include <fatbinary_section.h>

typedef struct Variable {
    Image *image;
    const char *name;
} Variable;

static Arena arena;
static Table kernels, variables; /* by the address of their stand-ins on the host */

void image_add_fat_binary(Image *image, const void *data)
{
    const char *text = fat_binary_ptx(data, runtime.card->arch, &image->is_too_new);
    if (text) {
        LIST_PUSH(image->texts, text);
    }
}

EXPORTED void **__cudaRegisterFatBinary(void *fatCubin)
{
    API_LOCK;
    const __fatBinC_Wrapper_t *wrapper = fatCubin;
    Image *image = image_create();
    if (wrapper->version == FATBINC_LINK_VERSION) {
        for (void *const *part = (void *const *)wrapper->filename_or_fatbins; *part; part++) {
            image_add_fat_binary(image, *part);
        }
    } else {
        image_add_fat_binary(image, wrapper->data);
    }
    return (void **)image;
}

EXPORTED void __cudaRegisterFatBinaryEnd(void **handle)
{
    (void)handle;
}

EXPORTED void __cudaUnregisterFatBinary(void **handle)
{
    (void)handle;
}

EXPORTED char __cudaInitModule(void **handle)
{
    (void)handle;
    return 1;
}

/* nvcc passes more arguments to these three, which say nothing that the PTX does not. */
EXPORTED void __cudaRegisterFunction(void **handle, const void *host_function, const char *name)
{
    API_LOCK;
    *table_slot(&kernels, &arena, (const void *)&host_function, sizeof host_function) =
        image_kernel((Image *)handle, name);
}

EXPORTED void __cudaRegisterVar(void **handle, const void *host_variable, const char *unused,
                                const char *name)
{
    API_LOCK;
    (void)unused;
    Variable variable = {(Image *)handle, name};
    *table_slot(&variables, &arena, (const void *)&host_variable, sizeof host_variable) =
        arena_copy(&arena, &variable, sizeof variable);
}

EXPORTED void __cudaRegisterManagedVar(void **handle, void **host_pointer, const char *unused,
                                       const char *name)
{
    API_LOCK;
    Region *region = NULL;
    __cudaRegisterVar(handle, (const void *)host_pointer, unused, name);
    if (find_symbol_region((const void *)host_pointer, &region) == cudaSuccess) {
        *host_pointer = (void *)region->address;
        __cudaRegisterVar(handle, *host_pointer, unused, name);
    }
}

cudaError_t find_kernel(const void *host_function, Kernel **kernel)
{
    *kernel = handle_is_live(host_function, HANDLE_KERNEL)
                  ? (Kernel *)host_function
                  : table_find(&kernels, (const void *)&host_function, sizeof host_function);
    if (!*kernel) {
        return api_misuse(cudaErrorInvalidResourceHandle, "is given something that is no kernel");
    }
    return kernel_load(*kernel);
}

cudaError_t find_symbol_region(const void *host_variable, Region **region)
{
    const Variable *variable =
        table_find(&variables, (const void *)&host_variable, sizeof host_variable);
    if (!variable) {
        return api_misuse(cudaErrorInvalidSymbol, "needs a __device__ or __constant__ variable "
                                                  "itself: not its name in quotes, nor a pointer");
    }
    RETURN_IF_ERROR(image_parse(variable->image));
    const Symbol *symbol = image_find(variable->image, variable->name);
    if (!symbol) {
        return api_error(cudaErrorSymbolNotFound);
    }
    *region = image_variable(variable->image, symbol, current_device_index);
    return api_error(*region ? cudaSuccess : cudaErrorMemoryAllocation);
}

cudaError_t cudaGetSymbolAddress(void **devPtr, const void *symbol)
{
    API_CALL;
    Region *region = NULL;
    REQUIRE_OUTPUT(devPtr);
    RETURN_IF_ERROR(find_symbol_region(symbol, &region));
    assert(region);
    *devPtr = (void *)region->address;
    return cudaSuccess;
}

cudaError_t cudaGetSymbolSize(size_t *size, const void *symbol)
{
    API_CALL;
    Region *region = NULL;
    REQUIRE_OUTPUT(size);
    RETURN_IF_ERROR(find_symbol_region(symbol, &region));
    assert(region);
    *size = region->size;
    return cudaSuccess;
}
