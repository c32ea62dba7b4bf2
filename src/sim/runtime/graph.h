/* Graphs of work. */
#pragma once

#include "runtime/work.h"

typedef struct CUgraphNode_st {
    Work work;
    Nodes dependencies;
    size_t position; /* in its graph */
    struct CUgraph_st *graph;
} Node;

typedef struct CUgraph_st {
    Nodes nodes;
} Graph;

/* Takes over what the work owns. */
Node *graph_add(Graph *graph, Work *work, Node *const *dependencies, size_t count);

/* Likewise, with the arguments of an API call, which it checks. */
cudaError_t add_node(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
                     size_t count, Work *work);

/* Adds a node to a list unless it is there. */
void nodes_add(Nodes *nodes, Node *node);
