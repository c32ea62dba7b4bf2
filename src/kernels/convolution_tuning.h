/* The convolution with kernels of the caller's choice, for lessons, tests and tuning. The library
 * chooses its larger tiles only for images that would take the simulator minutes. The shared
 * library hides these. */
#pragma once

#include <warpwise/convolution.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { WW_CONVOLUTION_TILINGS = 5 };

/* Zero leaves a member to the library. */
typedef struct ww_convolution_choice {
    bool avoids_wgmma;
    int tiling; /* from 1 to WW_CONVOLUTION_TILINGS: wgmma's tile, or else the span of a cell */
} ww_convolution_choice;

/* It holds for this thread's later calls, ww_convolution_workspace_bytes() among them. */
void ww_convolution_choose(ww_convolution_choice choice);

#ifdef __cplusplus
}
#endif
