/**
 * @file
 * The statuses and types that every operation uses.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Marks what the shared library exports. */
#define WW_API __attribute__((visibility("default")))

/** What an operation returns. */
typedef enum ww_status {
    WW_SUCCESS = 0,
    WW_INVALID_ARGUMENT, /**< Nothing was launched. */
    WW_CUDA_ERROR,       /**< The runtime refused the launch, or the device had failed before. */
    WW_OUT_OF_MEMORY,    /**< This and the next two come from libwarpwise-models alone. */
    WW_FILE_ERROR,       /**< A file cannot be read or written, or holds the wrong thing. */
    WW_DIVERGED          /**< The loss or a parameter is no longer a finite number. */
} ww_status;

/** The type of a buffer's elements. */
typedef enum ww_type { WW_F32, WW_F16, WW_BF16 } ww_type;

/** A `cudaStream_t`, named so that this header needs none of CUDA's. NULL is the default stream. */
typedef struct CUstream_st *ww_stream;

/** Why this thread's latest failed call failed. The text lasts until its next failure. */
WW_API const char *ww_last_error(void);

#ifdef __cplusplus
}
#endif
