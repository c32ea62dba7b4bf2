/* What every call of the CUDA API starts from: the lock, the devices, the last error. */
#pragma once

#include "base/finding.h"
#include "checks/order.h"
#include "exec/machine.h"
#include "runtime/cards.h"

/* The toolkit's declarations are the library's exports, and check each definition against them. */
#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#define EXPORTED __attribute__((visibility("default")))

typedef struct Device {
    int index;
    cudaError_t fault;  /* of a kernel that nothing has waited for yet */
    cudaError_t sticky; /* the same, once something has */
    uint32_t peers;     /* a bit for each device whose memory it has opened */
    size_t limits[cudaLimitPersistingL2CacheSize + 1];
    unsigned flags;
    enum cudaFuncCache cache_preference;
} Device;

typedef struct Runtime {
    const Card *card;
    int device_count;
    Device devices[MAX_DEVICES];
    bool is_checking, is_counting;
    uint64_t seed;
    const char *call; /* the name of the API call in progress */
} Runtime;

extern Runtime runtime;
extern _Thread_local int current_device_index;
extern _Thread_local bool has_called_runtime; /* which gives a thread its context unasked */

static inline Device *current_device(void)
{
    return &runtime.devices[current_device_index];
}

int api_enter(const char *name);
void api_leave(const int *entered);

/* Holds the runtime's lock until the function returns. */
#define API_LOCK __attribute__((cleanup(api_leave), unused)) const int entered = api_enter(__func__)

/* Likewise, for a call that fails once a kernel has. */
#define API_CALL                                                                                   \
    API_LOCK;                                                                                      \
    RETURN_IF_ERROR(api_error(current_device()->sticky))

#define RETURN_IF_ERROR(expression)                                                                \
    do {                                                                                           \
        cudaError_t returned = (expression);                                                       \
        if (returned != cudaSuccess) {                                                             \
            return returned;                                                                       \
        }                                                                                          \
    } while (0)

#define REQUIRE(condition, problem)                                                                \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            api_misuse(cudaErrorInvalidValue, "%s", problem);                                      \
            return cudaErrorInvalidValue;                                                          \
        }                                                                                          \
    } while (0)

#define REQUIRE_OUTPUT(pointer) REQUIRE(pointer, "is given a null pointer for its result")

/* errors.c. Each returns its error, which cudaGetLastError will give too. */
cudaError_t api_error(cudaError_t error);
/* The text follows the call's name in the finding. */
PRINTF_LIKE(2) cudaError_t api_misuse(cudaError_t error, const char *format, ...);
cudaError_t api_unsupported(const char *what);

typedef struct FailedLaunch {
    cudaError_t error;
    char reason[256];
    const char *cure;
    HostTrace trace;
    bool has_started;
    const char *returned_by; /* the first call to return the error of a kernel that started */
} FailedLaunch;

/* A launch that failed is a finding at the end, unless the program has asked for the error. */
void remember_failed_launch(const FailedLaunch *failure);
void report_failed_launch(int exit_status);

/* handles.c: streams, events, graphs and the like, checked before they are followed. */
typedef enum HandleKind {
    HANDLE_STREAM = 1,
    HANDLE_EVENT,
    HANDLE_GRAPH,
    HANDLE_GRAPH_NODE,
    HANDLE_GRAPH_EXEC,
    HANDLE_ARRAY,
    HANDLE_TEXTURE,
    HANDLE_MODULE,
    HANDLE_KERNEL,
    HANDLE_POOL,
    HANDLE_LINK,
} HandleKind;

void *handle_create(HandleKind kind, size_t bytes);
void handle_destroy(const void *handle);
bool handle_is_live(const void *handle, HandleKind kind);
cudaError_t handle_check(const void *handle, HandleKind kind);

/* device.c */
cudaError_t check_device_index(int device);
void device_set_defaults(Device *device);

/* allocation.c */
cudaError_t allocate_region(void **pointer, RegionKind kind, size_t bytes);
uint64_t device_memory_total(void);
void free_device_regions(int device);
void report_leaks(void);

/* startup.c */
void runtime_set_counting(bool is_counting);

/* startup.c: the text of device printf waits, as on a card, until the host does. */
void output_append(const char *text, size_t length);
void output_flush(void);
