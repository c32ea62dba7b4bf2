/* A product in two calls, for an operation that must know the workspace of all its steps before it
 * launches the first. Neither checks its arguments. */
#pragma once

#include "kernels/matmul_engine.h"
#include "kernels/matmul_tuning.h"

/* Perhaps a repack of the operands, then an engine, and then perhaps a kernel that adds up parts. A
 * route of zeros does nothing. */
typedef struct Route {
    ww_matmul_args given;
    ww_matmul_args args; /* as the engine sees them */
    Repack a, b;
    const Engine *engine;
    Plan plan;
    bool keeps_sums; /* in the workspace, for a second kernel */
    size_t workspace_bytes;
} Route;

Route route_for(const ww_matmul_args *args, ww_matmul_choice choice = {});
ww_status follow_route(Route route, void *workspace, ww_stream stream);
