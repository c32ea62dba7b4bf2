/* A stored tensor's size and numbers. Like CUDA itself, this takes the host to be little-endian. */
#include "io/safetensors.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    size_t bytes;
} types[TENSOR_TYPES] = {
    [TENSOR_F32] = {"F32", 4}, [TENSOR_F16] = {"F16", 2},   [TENSOR_BF16] = {"BF16", 2},
    [TENSOR_F64] = {"F64", 8}, [TENSOR_BOOL] = {"BOOL", 1}, [TENSOR_U8] = {"U8", 1},
    [TENSOR_I8] = {"I8", 1},   [TENSOR_U16] = {"U16", 2},   [TENSOR_I16] = {"I16", 2},
    [TENSOR_U32] = {"U32", 4}, [TENSOR_I32] = {"I32", 4},   [TENSOR_U64] = {"U64", 8},
    [TENSOR_I64] = {"I64", 8},
};

const char *tensor_type_name(TensorType type)
{
    return types[type].name;
}

int64_t tensor_elements(const StoredTensor *tensor)
{
    int64_t elements = 1;
    for (int axis = 0; axis < tensor->rank; axis++) {
        elements *= tensor->shape[axis];
    }
    return elements;
}

size_t tensor_bytes(const StoredTensor *tensor)
{
    return (size_t)tensor_elements(tensor) * types[tensor->type].bytes;
}

static float float_of_f16(uint16_t bits)
{
    int exponent = bits >> 10 & 31;
    int fraction = bits & 1023;
    float size = fraction ? NAN : INFINITY;
    if (exponent < 31) {
        size = exponent ? ldexpf(1024 + fraction, exponent - 25) : ldexpf(fraction, -24);
    }
    return bits >> 15 ? -size : size;
}

static float float_at(const unsigned char *element, TensorType type)
{
    if (type == TENSOR_F64) {
        double value;
        memcpy(&value, element, sizeof value);
        return (float)value;
    }
    uint16_t bits = element[0] | element[1] << 8;
    if (type == TENSOR_F16) {
        return float_of_f16(bits);
    }
    uint32_t wide = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

bool tensor_to_floats(const StoredTensor *tensor, float *values)
{
    int64_t elements = tensor_elements(tensor);
    if (tensor->type > TENSOR_F64) {
        return false;
    }
    if (tensor->type == TENSOR_F32 && elements > 0) {
        memcpy(values, tensor->data, tensor_bytes(tensor));
        return true;
    }
    const unsigned char *bytes = tensor->data;
    for (int64_t i = 0; i < elements; i++) {
        values[i] = float_at(bytes + i * types[tensor->type].bytes, tensor->type);
    }
    return true;
}
