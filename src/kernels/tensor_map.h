/* Describes a batch of matrices to Hopper's copy engine. */
#pragma once

#include "kernels/host.h"

#include <cuda.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The data and both strides must be multiples of 16 bytes. A box is 128 bytes wide, and in shared
 * memory the 16-byte pieces of its row r are swizzled: piece p lies at p ^ (r % 8). */
typedef struct ww_tensor {
    const void *data;
    ww_type type; /* WW_F32 is rounded to TF32 on the way */
    int64_t rows, columns, batches;
    int64_t stride, batch_stride; /* in elements */
    int box_rows;
} ww_tensor;

ww_status ww_map_tensor(const char *operation, ww_tensor tensor, CUtensorMap *map);

enum { WW_GRID_AXES = 4 };

/* The same for four axes, of which the first has no gaps. A box lies in shared memory as one row of
 * 128 bytes for each of its places along the other three. */
typedef struct ww_grid {
    const void *data;
    ww_type type;
    int64_t sizes[WW_GRID_AXES];
    int64_t strides[WW_GRID_AXES - 1]; /* of the other three, in elements */
    int box[WW_GRID_AXES - 1];         /* its places along those */
    int steps[WW_GRID_AXES - 1];       /* from place to place: up to 8, and zero means 1 */
} ww_grid;

ww_status ww_map_grid(const char *operation, ww_grid grid, CUtensorMap *map);

#ifdef __cplusplus
}
#endif
