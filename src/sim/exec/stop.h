/* Ending a launch for a mistake that the instruction can explain by itself. */
#pragma once

#include "base/finding.h"
#include "exec/machine.h"

/* How the card would fail, and the kind of finding that the user gets. */
typedef struct Failure {
    Fault fault;
    FindingKind kind;
} Failure;

static const Failure BAD_POINTER = {FAULT_ADDRESS, FINDING_INVALID_POINTER};

/* Only a launch's first failure is reported. Returns false. */
PRINTF_LIKE(5)
bool warp_stop(Warp *warp, const Instruction *instruction, Failure failure, const char *cure,
               const char *format, ...);
