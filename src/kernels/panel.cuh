/* How the tensor cores' operands lie in shared memory: in panels of 64 rows of 128 bytes. The
 * 16-byte pieces of row r are swizzled, with piece p at p ^ (r % 8), so that a column of pieces
 * covers all the banks. */
#pragma once

#include "kernels/units.cuh"

enum { PANEL_ROWS = 64, PANEL_ROW_BYTES = 128, PANEL_BYTES = PANEL_ROWS * PANEL_ROW_BYTES };

typedef struct Panel {
    uint4 pieces[PANEL_ROWS][PANEL_ROW_BYTES / VECTOR_BYTES];
} Panel;
