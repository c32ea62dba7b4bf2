/* For tests and tuning: the library sorts only for a vocabulary of more than 768. */
#pragma once

#include <warpwise/embedding.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ww_embedding_backward(), which with `may_tally` is free to do without the sort. */
ww_status embedding_backward(const ww_embedding_args *args, bool may_tally, void *workspace,
                             size_t workspace_bytes, ww_stream stream);

#ifdef __cplusplus
}
#endif
