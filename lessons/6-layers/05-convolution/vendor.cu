/* The same three passes by cuDNN, each with its implicit product. */
#include "layer.h"

#include <algorithm>
#include <cudnn.h>
#include <stddef.h>
#include <string.h>

/* They run on the tensor cores and, like ours, give the same bits on every run. */
static const cudnnConvolutionFwdAlgo_t FORWARD = CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM;
static const cudnnConvolutionBwdDataAlgo_t TO_INPUT = CUDNN_CONVOLUTION_BWD_DATA_ALGO_1;
static const cudnnConvolutionBwdFilterAlgo_t TO_FILTERS = CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1;

typedef struct Vendor {
    cudnnHandle_t handle;
    cudnnTensorDescriptor_t x, y;
    cudnnFilterDescriptor_t w;
    cudnnConvolutionDescriptor_t convolution;

    Layer layer;
    void *workspace;
    size_t bytes;
} Vendor;

static void create(Vendor *v)
{
    check_vendor(cudnnCreate(&v->handle));
    check_vendor(cudnnCreateTensorDescriptor(&v->x));
    check_vendor(cudnnCreateTensorDescriptor(&v->y));
    check_vendor(cudnnCreateFilterDescriptor(&v->w));
    check_vendor(cudnnCreateConvolutionDescriptor(&v->convolution));
}

static void describe_images(cudnnTensorDescriptor_t descriptor, Images images)
{
    check_vendor(cudnnSetTensor4dDescriptor(descriptor, CUDNN_TENSOR_NHWC, CUDNN_DATA_HALF,
                                            images.count, images.channels, images.height,
                                            images.width));
}

static void describe(const Vendor *v)
{
    Layer layer = v->layer;
    Images w = layer.filters;
    describe_images(v->x, layer.in);
    describe_images(v->y, layer.out);
    check_vendor(cudnnSetFilter4dDescriptor(v->w, CUDNN_DATA_HALF, CUDNN_TENSOR_NHWC, w.count,
                                            w.channels, w.height, w.width));
    check_vendor(cudnnSetConvolution2dDescriptor(v->convolution, layer.padding, layer.padding,
                                                 layer.stride, layer.stride, 1, 1,
                                                 CUDNN_CROSS_CORRELATION, CUDNN_DATA_FLOAT));
    check_vendor(cudnnSetConvolutionMathType(v->convolution, CUDNN_TENSOR_OP_MATH));
}

static void grow_workspace(Vendor *v)
{
    size_t needs[3] = {};
    check_vendor(cudnnGetConvolutionForwardWorkspaceSize(v->handle, v->x, v->w, v->convolution,
                                                         v->y, FORWARD, &needs[0]));
    check_vendor(cudnnGetConvolutionBackwardDataWorkspaceSize(v->handle, v->w, v->y, v->convolution,
                                                              v->x, TO_INPUT, &needs[1]));
    check_vendor(cudnnGetConvolutionBackwardFilterWorkspaceSize(
        v->handle, v->x, v->y, v->convolution, v->w, TO_FILTERS, &needs[2]));
    size_t most = std::max({needs[0], needs[1], needs[2]});
    if (most > v->bytes) {
        check_vendor(cudaFree(v->workspace));
        check_vendor(cudaMalloc(&v->workspace, most));
        v->bytes = most;
    }
}

/* It has work to do only when the sizes change, and so never in a timed run. */
static const Vendor *vendor_for(Layer layer)
{
    static Vendor v;
    if (!v.handle) {
        create(&v);
    }
    if (memcmp(&layer, &v.layer, offsetof(Layer, x)) != 0) {
        v.layer = layer;
        describe(&v);
        grow_workspace(&v);
    }
    return &v;
}

__global__ void widen(const __half *from, float *to, int64_t count)
{
    int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        to[i] = from[i];
    }
}

void launch_vendor(const Problem *problem)
{
    const float one = 1;
    const float zero = 0;
    Layer layer = layer_of(problem);
    const Vendor *v = vendor_for(layer);
    __half *grad_w = (__half *)problem->workspace; /* cuDNN gives it the filters' type */
    check_vendor(cudnnConvolutionForward(v->handle, &one, v->x, layer.x, v->w, layer.w,
                                         v->convolution, FORWARD, v->workspace, v->bytes, &zero,
                                         v->y, layer.y));
    check_vendor(cudnnConvolutionBackwardData(v->handle, &one, v->w, layer.w, v->y, layer.grad_y,
                                              v->convolution, TO_INPUT, v->workspace, v->bytes,
                                              &zero, v->x, layer.grad_x));
    check_vendor(cudnnConvolutionBackwardFilter(v->handle, &one, v->x, layer.x, v->y, layer.grad_y,
                                                v->convolution, TO_FILTERS, v->workspace, v->bytes,
                                                &zero, v->w, grad_w));
    int64_t weights = elements_of(layer.filters);
    widen<<<blocks_for(weights, 256), 256>>>(grad_w, layer.grad_w, weights);
}
