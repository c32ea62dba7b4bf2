/* Words for threads and memory, shared by the checks. */
#pragma once

#include "base/finding.h"
#include "exec/matrix.h"
#include "exec/memory.h"

typedef struct Text {
    char text[256];
} Text;

PRINTF_LIKE(1) Text text_format(const char *format, ...);

/* "thread (33,0,0)", and its block if the grid has several. */
Text describe_thread(const Launch *launch, uint64_t block, uint32_t thread);
Text describe_lane(const Warp *warp, uint32_t lane);

/* "tile[1][2]" or "element 34 of an allocation of 1024 bytes", as it is used at `where`. The offset
 * may lie outside. With an `element_bytes` of zero, for a bulk copy, it is "byte 136 of tile". */
Text describe_element(const Region *region, int64_t offset, uint32_t element_bytes, SourceId where);

/* "the mbarrier full[1]", and its block's rank if the cluster has several. */
Text describe_mbarrier(const Block *owner, const Mbarrier *mbarrier);

/* Notes where a region was allocated and freed, if it was. */
void note_history(Finding *finding, const Region *region);

/* Notes the kernel's name and the host line that launched it. */
void note_launch(Finding *finding, const Launch *launch);

const char *access_verb(AccessKind kind);

static inline uint32_t request_element_bytes(const Request *request)
{
    const MatrixForm *form = request->instruction->matrix;
    if (form) {
        return type_bytes(form->operation == MATRIX_LOAD ? form->d.type : form->a.type);
    }
    if (HAS(request->instruction, bulk)) {
        return 0;
    }
    return request->buffer ? request->size : request->size / request->instruction->vector;
}

static inline SourceId request_source(const Request *request)
{
    return frame_source(request->warp->frame, request->instruction);
}
