/* Write it.
 *
 * `formula` is a C expression in the float x, such as "x * x + 1", which a user has just typed. Set
 * output[i] to its value at x = input[i], on the card, for each of the n elements.
 *
 * A context is already current, and the pointers are its. Free whatever you make. On a GPU, the
 * time that `check` shows is nearly all the compiler's. */
#include <cuda.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK_DRIVER(call) check_driver(call, #call)
#define CHECK_NVRTC(call) check_nvrtc(call, #call)

static void check_driver(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS) {
        const char *name = NULL;
        cuGetErrorName(result, &name);
        fprintf(stderr, "%s: %s\n", call, name ? name : "an unknown error");
        exit(1);
    }
}

static void check_nvrtc(nvrtcResult result, const char *call)
{
    if (result != NVRTC_SUCCESS) {
        fprintf(stderr, "%s: %s\n", call, nvrtcGetErrorString(result));
        exit(1);
    }
}

/* Gives the PTX, which the caller frees. */
static char *compile(const char *source)
{
    nvrtcProgram program = NULL;
    size_t bytes = 0;
    CHECK_NVRTC(nvrtcCreateProgram(&program, source, "formula.cu", 0, NULL, NULL));
    nvrtcResult result = nvrtcCompileProgram(program, 0, NULL);
    CHECK_NVRTC(nvrtcGetProgramLogSize(program, &bytes));
    char *log = (char *)malloc(bytes);
    CHECK_NVRTC(nvrtcGetProgramLog(program, log));
    fputs(log, stderr);
    free(log);
    CHECK_NVRTC(result);
    CHECK_NVRTC(nvrtcGetPTXSize(program, &bytes));
    char *ptx = (char *)malloc(bytes);
    CHECK_NVRTC(nvrtcGetPTX(program, ptx));
    CHECK_NVRTC(nvrtcDestroyProgram(&program));
    return ptx;
}

extern "C" void apply_formula(const char *formula, CUdeviceptr input, CUdeviceptr output, size_t n)
{
#ifdef STARTER
    /* Write a kernel around the formula, load it and launch it. After the wait, give the module to
     * cuModuleUnload. */
    char *ptx = compile("");
    CHECK_DRIVER(cuCtxSynchronize());
    free(ptx);
#else
    char *source = NULL;
    int length =
        asprintf(&source,
                 "extern \"C\" __global__ void apply(const float *in, float *out, size_t n)\n"
                 "{\n"
                 "    size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;\n"
                 "    if (i < n) {\n"
                 "        float x = in[i];\n"
                 "        out[i] = %s;\n"
                 "    }\n"
                 "}\n",
                 formula);
    if (length < 0) {
        perror("asprintf");
        exit(1);
    }
    char *ptx = compile(source);
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    CHECK_DRIVER(cuModuleLoadData(&module, ptx));
    CHECK_DRIVER(cuModuleGetFunction(&kernel, module, "apply"));
    void *arguments[] = {&input, &output, &n};
    unsigned blocks = (unsigned)((n + 255) / 256);
    CHECK_DRIVER(cuLaunchKernel(kernel, blocks, 1, 1, 256, 1, 1, 0, NULL, arguments, NULL));
    CHECK_DRIVER(cuCtxSynchronize()); /* the code must stay loaded until the kernel has ended */
    CHECK_DRIVER(cuModuleUnload(module));
    free(ptx);
    free(source);
#endif
}
