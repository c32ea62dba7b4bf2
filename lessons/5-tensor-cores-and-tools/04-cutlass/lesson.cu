/* A layer of a neural network, Y = ReLU(X W^T + bias) in fp16, by kernels that CUTLASS writes.
 * X is m x k. W is n x k, a row for each output, and W^T is its transpose. */
#include "../03-cublas/bias_relu.cuh"
#include "harness/lesson.h"
#include "layer.h"
#include "reference/reference.h"

#include <cutlass/epilogue/thread/linear_combination_relu.h>
#include <cutlass/gemm/device/gemm.h>

namespace arch = cutlass::arch;
namespace epilogue = cutlass::epilogue::thread;
using cutlass::half_t;
using cutlass::gemm::GemmShape;
using cutlass::layout::ColumnMajor;
using cutlass::layout::RowMajor;

/* The tensor-core kernels load and store 16 bytes at a time. */
constexpr int VECTOR = 16 / sizeof(half_t);

/* What all the rungs share. W stored by rows is W^T stored by columns. */
template <typename Cores, typename Arch, typename BlockTile, typename WarpTile,
          typename InstructionTile, typename Epilogue, int STAGES>
using LayerGemm =
    cutlass::gemm::device::Gemm<half_t, RowMajor,    /* A */
                                half_t, ColumnMajor, /* B */
                                half_t, RowMajor,    /* C and D */
                                float,               /* the sums */
                                Cores, Arch, BlockTile, WarpTile, InstructionTile, Epilogue,
                                cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>,
                                STAGES>;

/* D = alpha sum + beta C, worked out in float, for COUNT neighbouring elements at a time. */
template <int COUNT> using Linear = epilogue::LinearCombination<half_t, COUNT, float, float>;

/* D = max(alpha sum + beta C, 0) */
using LinearRelu = epilogue::LinearCombinationRelu<half_t, VECTOR, float, float>;

using Simt = LayerGemm<arch::OpClassSimt, arch::Sm50, GemmShape<128, 128, 8>, GemmShape<32, 64, 8>,
                       GemmShape<1, 1, 1>, Linear<1>, 2>;

using SmallTiles = LayerGemm<arch::OpClassTensorOp, arch::Sm75, GemmShape<64, 64, 32>,
                             GemmShape<32, 32, 32>, GemmShape<16, 8, 8>, Linear<VECTOR>, 2>;

using LargeTiles = LayerGemm<arch::OpClassTensorOp, arch::Sm75, GemmShape<128, 128, 32>,
                             GemmShape<64, 64, 32>, GemmShape<16, 8, 8>, Linear<VECTOR>, 2>;

using Fused = LayerGemm<arch::OpClassTensorOp, arch::Sm75, GemmShape<128, 128, 32>,
                        GemmShape<64, 64, 32>, GemmShape<16, 8, 8>, LinearRelu, 2>;

using Pipelined = LayerGemm<arch::OpClassTensorOp, arch::Sm80, GemmShape<128, 128, 32>,
                            GemmShape<64, 64, 32>, GemmShape<16, 8, 16>, LinearRelu, 4>;

/* Each matrix is a pointer and a stride. The bias serves as C: with a stride of zero, every row of
 * C is that same row. */
template <typename Gemm> static cutlass::Status multiply(const Layer &layer, float beta)
{
    typename Gemm::Arguments arguments({layer.m, layer.n, layer.k}, {layer.device_x, layer.k},
                                       {layer.device_w, layer.k}, {layer.device_bias, 0},
                                       {layer.device_y, layer.n}, {1.0f, beta});
    auto status = Gemm::can_implement(arguments);
    if (status != cutlass::Status::kSuccess) {
        return status;
    }
    Gemm gemm;
    return gemm(arguments); /* launches the kernel, in the default stream */
}

cutlass::Status run_layer(const Layer &layer)
{
    return multiply<Fused>(layer, 1);
}

/* The harness tries any sizes, and these kernels need rows of whole vectors. */
static int whole_vectors(int64_t size)
{
    return (int)blocks_for(size, VECTOR) * VECTOR;
}

static Layer layer_of(const Problem *problem)
{
    return {.m = (int)setting(problem, "m"),
            .n = whole_vectors(setting(problem, "n")),
            .k = whole_vectors(setting(problem, "k")),
            .device_x = (const half_t *)problem->input[0],
            .device_w = (const half_t *)problem->input[1],
            .device_bias = (const half_t *)problem->input[2],
            .device_y = (half_t *)problem->output[0]};
}

template <typename Gemm> static void launch_with_second_kernel(const Problem *problem)
{
    Layer layer = layer_of(problem);
    check_vendor((int)multiply<Gemm>(layer, 0));
    launch_bias_relu(layer.device_y, layer.device_bias, layer.m, layer.n);
}

template <typename Gemm> static void launch_alone(const Problem *problem)
{
    check_vendor((int)multiply<Gemm>(layer_of(problem), 1));
}

static ww_matmul_args library_arguments(const Layer &layer)
{
    return {.type = WW_F16,
            .m = layer.m,
            .n = layer.n,
            .k = layer.k,
            .a = {layer.device_x, layer.k},
            .b = {.data = layer.device_w, .stride = layer.k, .transposed = true},
            .c = layer.device_y,
            .c_stride = layer.n,
            .bias = layer.device_bias,
            .activation = WW_RELU};
}

static void launch_library(const Problem *problem)
{
    ww_matmul_args args = library_arguments(layer_of(problem));
    check_library(ww_matmul(&args, problem->workspace, problem->workspace_bytes, NULL));
}

static Shape shape(const Problem *problem)
{
    ww_matmul_args args = library_arguments(layer_of(problem));
    int64_t m = args.m, n = args.n, k = args.k;
    return {
        .input = {m * k, n * k, n},
        .output = {m * n},
        .workspace_bytes = ww_matmul_workspace_bytes(&args),
        .terms = k,
        /* A second kernel gets each sum already rounded to fp16, and few pass twice the root of k.
         */
        .error = 0x1p-11 * (1 + 2 * sqrt((double)k)),
        .bytes = (double)(m * k + n * k + n + m * n) * sizeof(half_t),
        .flops = 2.0 * (double)(m * n) * (double)k,
    };
}

static double reference_element(const Problem *problem, int64_t index)
{
    ww_matmul_args args = library_arguments(layer_of(problem));
    int64_t column = index % args.n;
    double sum = reference_matmul_element(args.a, args.b, args.k, index / args.n, column);
    return reference_activation(WW_RELU, sum + problem->input[2][column]);
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"m", "n", "k"},
    .shape = shape,
    .input_type = {ELEMENT_F16, ELEMENT_F16, ELEMENT_F16},
    .output_type = {ELEMENT_F16},
    .reference_element = reference_element,
    .limit = LIMIT_F16,
    .rungs =
        {
            {"simt", launch_with_second_kernel<Simt>},
            {"tensor-cores", launch_with_second_kernel<SmallTiles>},
            {"large-tiles", launch_with_second_kernel<LargeTiles>},
            {"fused", launch_alone<Fused>},
            {.name = "pipelined", .launch = launch_alone<Pipelined>, .needs_arch = "sm_80"},
            {"library", launch_library},
        },
};
