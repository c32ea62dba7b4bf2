/* NVIDIA's libraries and its static runtime come in through these calls, to reach tables that are
 * not documented. The simulator has none, and says what asked for them. */
#include "runtime/driver.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

/* The file name of the NVIDIA library that holds an address, or NULL. */
static const char *vendor_library_at(const void *address)
{
    static const char *const prefixes[] = {"libcu", "libnv", "libnccl", "libnpp"};
    Dl_info place;
    const char *slash = dladdr(address, &place) ? strrchr(place.dli_fname, '/') : NULL;
    for (size_t i = 0; slash && i < COUNT_OF(prefixes); i++) {
        if (strncmp(slash + 1, prefixes[i], strlen(prefixes[i])) == 0) {
            return slash + 1;
        }
    }
    return NULL;
}

static CUresult refuse_private_table(const void *caller)
{
    API_LOCK;
    const char *library = vendor_library_at(caller);
    /* The compiler only looks for the driver's cache, and works without it. */
    if (library && strncmp(library, "libnvrtc", strlen("libnvrtc")) == 0) {
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    if (library && strncmp(library, "libcudart", strlen("libcudart")) == 0) {
        finding_end(finding_begin(FINDING_UNSUPPORTED, host_caller(),
                                  "this program has loaded NVIDIA's own %s, and not the simulator",
                                  library),
                    "build it with CUDA 13 and no RPATH (-Xlinker --enable-new-dtags); if PyTorch "
                    "loaded it, use PyTorch's CPU build");
    } else if (library) {
        finding_end(finding_begin(FINDING_UNSUPPORTED, host_caller(),
                                  "this program uses %s, whose kernels are machine code", library),
                    "NVIDIA's binary libraries run only on a GPU; header libraries such as CUB, "
                    "Thrust and cuRAND's device API run here");
    } else {
        finding_end(finding_begin(FINDING_UNSUPPORTED, host_caller(),
                                  "this program needs a real driver: it has NVIDIA's static "
                                  "runtime built in, or asks for the driver's entry points"),
                    "build it again with `warpwise run FILE.cu`, or its own way with "
                    "`warpwise exec -- make -B`");
    }
    fflush(NULL);
    _exit(77);
}

CUresult cuGetProcAddress(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *symbolStatus)
{
    (void)symbol, (void)pfn, (void)cudaVersion, (void)flags, (void)symbolStatus;
    return refuse_private_table(__builtin_return_address(0));
}

CUresult cuGetExportTable(const void **ppExportTable, const CUuuid *pExportTableId)
{
    (void)ppExportTable, (void)pExportTableId;
    return refuse_private_table(__builtin_return_address(0));
}
