/* What the current device runs of this build. Its architecture is not enough, for it may be running
 * PTX that was made for an older card. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

bool has_bf16_and_tf32(void);
bool has_wgmma(void);

#ifdef __cplusplus
}
#endif
