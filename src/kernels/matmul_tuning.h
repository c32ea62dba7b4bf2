/* The product with kernels of the caller's choice, for lessons, tests and tuning. ww_matmul chooses
 * its larger tiles only for products that would take the simulator minutes, and on Hopper hardly
 * ever uses mma.sync. The shared library hides these. */
#pragma once

#include <warpwise/matmul.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Zero leaves a member to the library. */
typedef struct ww_matmul_choice {
    bool avoids_wgmma;
    int tiling; /* from 1 to ww_matmul_tiling_count() */
    int parts;  /* of k, at most */
    enum { WW_REPACK_IF_FASTER, WW_REPACK_ALWAYS, WW_REPACK_NEVER } repack; /* unaligned rows */
    bool is_direct; /* takes the kernel for thin and small products, if the type allows */
} ww_matmul_choice;

int ww_matmul_tiling_count(const ww_matmul_args *args, ww_matmul_choice choice);
size_t ww_matmul_workspace_bytes_with(const ww_matmul_args *args, ww_matmul_choice choice);
ww_status ww_matmul_with(const ww_matmul_args *args, ww_matmul_choice choice, void *workspace,
                         size_t workspace_bytes, ww_stream stream);

#ifdef __cplusplus
}
#endif
