/* Making a graph node by node. */
#include "runtime/graph.h"
#include "runtime/launch.h"

#include <stdlib.h>

void nodes_add(Nodes *nodes, Node *node)
{
    for (size_t i = 0; i < nodes->count; i++) {
        if (nodes->items[i] == node) {
            return;
        }
    }
    LIST_PUSH(*nodes, node);
}

Node *graph_add(Graph *graph, Work *work, Node *const *dependencies, size_t count)
{
    Node *node = handle_create(HANDLE_GRAPH_NODE, sizeof *node);
    *node = (Node){.work = *work, .position = graph->nodes.count, .graph = graph};
    work->kind = WORK_NOTHING;
    for (size_t i = 0; i < count; i++) {
        nodes_add(&node->dependencies, dependencies[i]);
    }
    LIST_PUSH(graph->nodes, node);
    return node;
}

cudaError_t cudaGraphCreate(cudaGraph_t *pGraph, unsigned flags)
{
    API_CALL;
    (void)flags;
    REQUIRE_OUTPUT(pGraph);
    *pGraph = handle_create(HANDLE_GRAPH, sizeof(Graph));
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph)
{
    API_CALL;
    RETURN_IF_ERROR(handle_check(graph, HANDLE_GRAPH));
    for (size_t i = 0; i < graph->nodes.count; i++) {
        Node *node = graph->nodes.items[i];
        work_release(&node->work);
        free((void *)node->dependencies.items);
        handle_destroy(node);
    }
    free((void *)graph->nodes.items);
    handle_destroy(graph);
    return cudaSuccess;
}

static cudaError_t check_nodes(const Graph *graph, const cudaGraphNode_t *nodes, size_t count)
{
    RETURN_IF_ERROR(handle_check(graph, HANDLE_GRAPH));
    REQUIRE(nodes || !count, "is given no array of nodes");
    for (size_t i = 0; i < count; i++) {
        RETURN_IF_ERROR(handle_check(nodes[i], HANDLE_GRAPH_NODE));
        REQUIRE(nodes[i]->graph == graph, "is given a node of another graph");
    }
    return cudaSuccess;
}

cudaError_t add_node(cudaGraphNode_t *node, cudaGraph_t graph, const cudaGraphNode_t *dependencies,
                     size_t count, Work *work)
{
    REQUIRE_OUTPUT(node);
    RETURN_IF_ERROR(check_nodes(graph, dependencies, count));
    work->device = current_device_index;
    host_trace_take(&work->trace);
    *node = graph_add(graph, work, dependencies, count);
    return cudaSuccess;
}

static cudaError_t describe_kernel_node(Work *work, const struct cudaKernelNodeParams *parameters)
{
    REQUIRE(parameters, "is given no parameters");
    KernelWork shape = {.grid = extent_of(parameters->gridDim),
                        .block = extent_of(parameters->blockDim),
                        .shared_bytes = parameters->sharedMemBytes};
    RETURN_IF_ERROR(describe_launch(work, parameters->func, shape, parameters->kernelParams, NULL));
    work->device = current_device_index;
    host_trace_take(&work->trace);
    return cudaSuccess;
}

cudaError_t cudaGraphAddKernelNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                   const struct cudaKernelNodeParams *pNodeParams)
{
    API_CALL;
    Work work;
    RETURN_IF_ERROR(describe_kernel_node(&work, pNodeParams));
    return add_node(pGraphNode, graph, pDependencies, numDependencies, &work);
}

cudaError_t cudaGraphKernelNodeSetParams(cudaGraphNode_t node,
                                         const struct cudaKernelNodeParams *pNodeParams)
{
    API_CALL;
    Work work;
    RETURN_IF_ERROR(handle_check(node, HANDLE_GRAPH_NODE));
    RETURN_IF_ERROR(describe_kernel_node(&work, pNodeParams));
    work_release(&node->work);
    node->work = work;
    return cudaSuccess;
}

cudaError_t cudaGraphAddMemcpyNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                   const struct cudaMemcpy3DParms *pCopyParams)
{
    API_CALL;
    Work work;
    RETURN_IF_ERROR(describe_copy_3d(&work, pCopyParams));
    return add_node(pGraphNode, graph, pDependencies, numDependencies, &work);
}

cudaError_t cudaGraphAddMemcpyNode1D(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                     const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                     void *dst, const void *src, size_t count,
                                     enum cudaMemcpyKind kind)
{
    API_CALL;
    Work work;
    struct cudaExtent extent = {count, 1, 1};
    RETURN_IF_ERROR(describe_copy(&work, flat_box(dst), flat_box(src), extent, kind));
    return add_node(pGraphNode, graph, pDependencies, numDependencies, &work);
}

cudaError_t cudaGraphAddMemsetNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                   const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                   const struct cudaMemsetParams *pMemsetParams)
{
    API_CALL;
    const struct cudaMemsetParams *p = pMemsetParams;
    REQUIRE(p && (p->elementSize == 1 || p->elementSize == 2 || p->elementSize == 4),
            "needs elements of 1, 2 or 4 bytes");
    Work work;
    struct cudaExtent extent = {p->width * p->elementSize, p->height, 1};
    Box to = {(uint64_t)p->dst, p->pitch, 0};
    RETURN_IF_ERROR(describe_fill(&work, to, extent, p->value, p->elementSize));
    return add_node(pGraphNode, graph, pDependencies, numDependencies, &work);
}

cudaError_t cudaGraphAddHostNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                 const cudaGraphNode_t *pDependencies, size_t numDependencies,
                                 const struct cudaHostNodeParams *pNodeParams)
{
    API_CALL;
    REQUIRE(pNodeParams && pNodeParams->fn, "is given no function");
    Work work = {.kind = WORK_HOST,
                 .host = {.function = pNodeParams->fn, .data = pNodeParams->userData}};
    return add_node(pGraphNode, graph, pDependencies, numDependencies, &work);
}

cudaError_t cudaGraphAddEmptyNode(cudaGraphNode_t *pGraphNode, cudaGraph_t graph,
                                  const cudaGraphNode_t *pDependencies, size_t numDependencies)
{
    API_CALL;
    return add_node(pGraphNode, graph, pDependencies, numDependencies,
                    &(Work){.kind = WORK_NOTHING});
}

cudaError_t cudaGraphAddDependencies(cudaGraph_t graph, const cudaGraphNode_t *from,
                                     const cudaGraphNode_t *to, const cudaGraphEdgeData *edgeData,
                                     size_t numDependencies)
{
    API_CALL;
    (void)edgeData;
    RETURN_IF_ERROR(check_nodes(graph, from, numDependencies));
    RETURN_IF_ERROR(check_nodes(graph, to, numDependencies));
    for (size_t i = 0; i < numDependencies; i++) {
        nodes_add(&to[i]->dependencies, from[i]);
    }
    return cudaSuccess;
}

cudaError_t cudaGraphClone(cudaGraph_t *pGraphClone, cudaGraph_t originalGraph)
{
    API_CALL;
    RETURN_IF_ERROR(handle_check(originalGraph, HANDLE_GRAPH));
    RETURN_IF_ERROR(cudaGraphCreate(pGraphClone, 0));
    const Nodes *originals = &originalGraph->nodes;
    for (size_t i = 0; i < originals->count; i++) {
        Work work = work_clone(&originals->items[i]->work);
        graph_add(*pGraphClone, &work, NULL, 0);
    }
    Node **clones = (*pGraphClone)->nodes.items;
    for (size_t i = 0; i < originals->count; i++) {
        const Nodes *dependencies = &originals->items[i]->dependencies;
        for (size_t d = 0; d < dependencies->count; d++) {
            LIST_PUSH(clones[i]->dependencies, clones[dependencies->items[d]->position]);
        }
    }
    return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *numNodes)
{
    API_CALL;
    REQUIRE_OUTPUT(numNodes);
    RETURN_IF_ERROR(handle_check(graph, HANDLE_GRAPH));
    for (size_t i = 0; nodes && i < *numNodes; i++) {
        nodes[i] = i < graph->nodes.count ? graph->nodes.items[i] : NULL;
    }
    *numNodes = nodes ? smaller(*numNodes, graph->nodes.count) : graph->nodes.count;
    return cudaSuccess;
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *pType)
{
    static const enum cudaGraphNodeType types[] = {
        [WORK_NOTHING] = cudaGraphNodeTypeEmpty,
        [WORK_KERNEL] = cudaGraphNodeTypeKernel,
        [WORK_COPY] = cudaGraphNodeTypeMemcpy,
        [WORK_FILL] = cudaGraphNodeTypeMemset,
        [WORK_HOST] = cudaGraphNodeTypeHost,
        [WORK_GRAPH_ALLOCATE] = cudaGraphNodeTypeMemAlloc,
        [WORK_GRAPH_FREE] = cudaGraphNodeTypeMemFree,
    };
    API_CALL;
    REQUIRE_OUTPUT(pType);
    RETURN_IF_ERROR(handle_check(node, HANDLE_GRAPH_NODE));
    *pType = types[node->work.kind];
    return cudaSuccess;
}
