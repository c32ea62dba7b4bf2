/* What the operations' host sides share: argument checks, errors, and facts about the device. */
#pragma once

#include <cuda_runtime_api.h>
#include <warpwise/core.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Of the cache. Pieces of a workspace, and long rows in it, start at multiples of this. */
enum { LINE_BYTES = 128 };

#define WW_TRY(call)                                                                               \
    do {                                                                                           \
        ww_status tried = (call);                                                                  \
        if (tried != WW_SUCCESS) {                                                                 \
            return tried;                                                                          \
        }                                                                                          \
    } while (0)

/* Keeps a message for ww_last_error(), which may quote the last one, and returns `status`. It is
 * exported for libwarpwise-models. */
WW_API __attribute__((format(printf, 2, 3))) ww_status ww_fail(ww_status status, const char *format,
                                                               ...);

/* Each of these keeps a message that starts with `operation`, when it fails. */
__attribute__((format(printf, 2, 3))) ww_status ww_refuse(const char *operation, const char *format,
                                                          ...);
ww_status ww_check_type(const char *operation, ww_type type);
ww_status ww_check_size(const char *operation, const char *name, int64_t size);
/* An empty buffer may be NULL. */
ww_status ww_check_pointer(const char *operation, const char *name, const void *data,
                           size_t alignment, bool is_empty);
ww_status ww_check_buffer(const char *operation, const char *name, const void *data, ww_type type,
                          bool is_empty);
ww_status ww_check_workspace(const char *operation, const void *workspace, size_t given,
                             size_t needed);
ww_status ww_check_cuda(const char *operation, cudaError_t error);

WW_API size_t ww_type_bytes(ww_type type);

typedef struct ww_device {
    int multiprocessors;
    int shared_bytes; /* the most that a block can have */
} ww_device;

/* The current device. With none, a stand-in: the launch that follows reports the error. */
ww_device ww_current_device(void);

static inline int64_t ww_ceil_div(int64_t count, int64_t size)
{
    return (count + size - 1) / size;
}

static inline int64_t ww_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t ww_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline bool ww_is_aligned(const void *pointer, size_t bytes)
{
    return (uintptr_t)pointer % bytes == 0;
}

#ifdef __cplusplus
}
#endif
