#include "support.h"

#include "harness/formats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

int64_t random_between(int64_t least, int64_t most)
{
    static uint64_t state = 2027;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return least + (int64_t)((state >> 20) % (uint64_t)(most - least + 1));
}

static size_t element_bytes(ww_type type)
{
    return type == WW_F32 ? 4 : 2;
}

static uint16_t to_half(ww_type type, float value)
{
    return type == WW_F16 ? f16_from_float(value) : bf16_from_float(value);
}

static float from_half(ww_type type, uint16_t half)
{
    return type == WW_F16 ? f16_to_float(half) : bf16_to_float(half);
}

float rounded_to(ww_type type, float value)
{
    return type == WW_F32 ? value : from_half(type, to_half(type, value));
}

size_t array_bytes(const Array *array)
{
    return (size_t)array->count * element_bytes(array->type);
}

void array_upload(const Array *array)
{
    size_t count = (size_t)array->count;
    uint16_t *halves = calloc(count + 1, sizeof *halves);
    for (size_t i = 0; i < count && array->type != WW_F32; i++) {
        halves[i] = to_half(array->type, array->host[i]);
        array->host[i] = from_half(array->type, halves[i]);
    }
    const void *data = array->type == WW_F32 ? (void *)array->host : halves;
    size_t bytes = array_bytes(array);
    assert_int_equal(cudaMemcpy(array->device, data, bytes, cudaMemcpyHostToDevice), cudaSuccess);
    free(halves);
}

void array_download(Array *array)
{
    size_t count = (size_t)array->count;
    uint16_t *halves = calloc(count + 1, sizeof *halves);
    void *data = array->type == WW_F32 ? (void *)array->host : halves;
    size_t bytes = array_bytes(array);
    assert_int_equal(cudaMemcpy(data, array->device, bytes, cudaMemcpyDeviceToHost), cudaSuccess);
    for (size_t i = 0; i < count && array->type != WW_F32; i++) {
        array->host[i] = from_half(array->type, halves[i]);
    }
    free(halves);
}

static Array array_create(ww_type type, int64_t count, int64_t offset, bool is_random)
{
    Array array = {type, count, calloc((size_t)count + 1, sizeof(float)), NULL, NULL};
    size_t bytes = (size_t)(count + offset) * element_bytes(type);
    assert_int_equal(cudaMalloc(&array.allocation, bytes), cudaSuccess);
    array.device = bytes ? (char *)array.allocation + (size_t)offset * element_bytes(type) : NULL;
    for (int64_t i = 0; i < count; i++) {
        array.host[i] = is_random ? (float)random_between(-128, 128) / 128 : NAN;
    }
    array_upload(&array);
    return array;
}

Array array_random(ww_type type, int64_t count, int64_t offset)
{
    return array_create(type, count, offset, true);
}

Array array_of_nan(ww_type type, int64_t count, int64_t offset)
{
    return array_create(type, count, offset, false);
}

Array scalar_of(float value)
{
    Array scalar = array_of_nan(WW_F32, 1, 0);
    scalar.host[0] = value;
    array_upload(&scalar);
    return scalar;
}

void array_free(Array *array)
{
    assert_int_equal(cudaFree(array->allocation), cudaSuccess);
    free(array->host);
}

void free_until_null(Array **arrays)
{
    for (; *arrays; arrays++) {
        array_free(*arrays);
    }
}

Array workspace_of(size_t bytes, int64_t offset)
{
    return array_of_nan(WW_F32, (int64_t)(bytes / sizeof(float)), offset);
}

double *doubles(int64_t count)
{
    return calloc((size_t)count + 1, sizeof(double));
}

void arrays_free(Array *arrays, double **expected, int count)
{
    for (int i = 0; i < count; i++) {
        array_free(&arrays[i]);
        free(expected[i]);
    }
}

void point_members(void *args, const Member *members, const Array *arrays, const bool *is_left_out,
                   int count, bool is_on_device)
{
    for (int i = 0; i < count; i++) {
        const void *place = is_on_device ? arrays[i].device : arrays[i].host;
        place = is_left_out[i] ? NULL : place;
        memcpy((char *)args + members[i].offset, (const void *)&place, sizeof place);
    }
}

/* The most that rounding a value to the type can change it. */
static double rounding_error(ww_type type, double value)
{
    static const double half_last_place[] = {
        [WW_F32] = 0x1p-24, [WW_F16] = 0x1p-11, [WW_BF16] = 0x1p-8};
    return fabs(value) * half_last_place[type] + (type == WW_F16 ? 0x1p-25 : 0x1p-126);
}

bool is_close_in(ww_type type, double got, double expected, double error)
{
    if (isnan(expected)) {
        return isnan(got);
    }
    if (isinf(expected) || isinf(got)) {
        return got == rounded_to(type, (float)expected);
    }
    double allowed = error * fmax(1, fabs(expected));
    return fabs(got - expected) <= allowed + rounding_error(type, fabs(expected) + allowed);
}

void assert_array_close(const char *name, Array *array, const double *expected, double error)
{
    array_download(array);
    for (int64_t i = 0; i < array->count; i++) {
        if (!is_close_in(array->type, array->host[i], expected[i], error)) {
            fail_msg("element %lld of %lld of %s (type %d) is %.9g, and should be %.9g",
                     (long long)i, (long long)array->count, name, (int)array->type, array->host[i],
                     expected[i]);
        }
    }
}

void assert_gradient(const char *name, Loss *loss, void *context, float *values,
                     const double *gradient, int64_t count)
{
    GradientVerdict verdict = compare_gradient(loss, context, values, gradient, count);
    if (!verdict.is_right && verdict.index < 0) {
        fail_msg("the forward pass has no slope at most elements of %s", name);
    } else if (!verdict.is_right) {
        fail_msg("element %lld of the gradient of %s is %.9g, and finite differences give %.9g",
                 (long long)verdict.index, name, gradient[verdict.index], verdict.slope);
    }
}

void assert_refused(ww_status status, const char *text)
{
    assert_int_equal(status, WW_INVALID_ARGUMENT);
    if (!strstr(ww_last_error(), text)) {
        fail_msg("'%s' does not mention '%s'", ww_last_error(), text);
    }
}

void run_as_graph(Enqueue *enqueue, void *context)
{
    cudaStream_t stream = NULL;
    cudaGraph_t graph = NULL;
    cudaGraphExec_t executable = NULL;
    assert_int_equal(cudaStreamCreate(&stream), cudaSuccess);
    assert_int_equal(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), cudaSuccess);
    enqueue(context, stream);
    assert_int_equal(cudaStreamEndCapture(stream, &graph), cudaSuccess);
    assert_int_equal(cudaGraphInstantiateWithFlags(&executable, graph, 0), cudaSuccess);
    assert_int_equal(cudaGraphLaunch(executable, stream), cudaSuccess);
    assert_int_equal(cudaStreamSynchronize(stream), cudaSuccess);
    cudaGraphExecDestroy(executable);
    cudaGraphDestroy(graph);
    cudaStreamDestroy(stream);
}

void run_as_graph_if(bool is_in_graph, Enqueue *enqueue, void *context)
{
    if (is_in_graph) {
        run_as_graph(enqueue, context);
    } else {
        enqueue(context, NULL);
    }
}
