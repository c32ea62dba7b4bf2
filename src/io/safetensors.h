/* The safetensors format: the length of a JSON header, that header, and the tensors' bytes.
 * A failure leaves "PATH: CAUSE" for ww_last_error(), and nothing to free. */
#pragma once

#include <jansson.h>
#include <warpwise/core.h>

enum { TENSOR_MAX_RANK = 8, SAFETENSORS_MAX_HEADER_BYTES = 100000000 };

/* The first three are the ww_types, with the same values. */
typedef enum TensorType {
    TENSOR_F32,
    TENSOR_F16,
    TENSOR_BF16,
    TENSOR_F64,
    TENSOR_BOOL,
    TENSOR_U8,
    TENSOR_I8,
    TENSOR_U16,
    TENSOR_I16,
    TENSOR_U32,
    TENSOR_I32,
    TENSOR_U64,
    TENSOR_I64,
    TENSOR_TYPES
} TensorType;

typedef struct StoredTensor {
    const char *name;
    TensorType type;
    int rank;
    int64_t shape[TENSOR_MAX_RANK];
    const void *data; /* on the host, in row-major order. In a file it may have any alignment */
} StoredTensor;

int64_t tensor_elements(const StoredTensor *tensor);
size_t tensor_bytes(const StoredTensor *tensor);
const char *tensor_type_name(TensorType type);

/* Converts every element of an F32, F16, BF16 or F64 tensor. False for any other type. */
bool tensor_to_floats(const StoredTensor *tensor, float *values);

/* An open file. Its tensors are mapped, so that only those that are used are read. */
typedef struct Safetensors {
    char *path;
    StoredTensor *tensors; /* in the order of their bytes */
    size_t count;
    json_t *header;
    void *mapped;
    size_t bytes;
} Safetensors;

ww_status safetensors_open(const char *path, Safetensors *file);
void safetensors_close(Safetensors *file);

/* Each gives NULL if there is none of that name. */
const StoredTensor *safetensors_find(const Safetensors *file, const char *name);
const char *safetensors_metadata(const Safetensors *file, const char *key);

/* Fails unless the file has a tensor of `wanted`'s name and shape, and of its type, where any
 * floating-point type can stand for TENSOR_F32. Copies it to `values`, in `wanted`'s type. */
ww_status safetensors_read(const Safetensors *file, const StoredTensor *wanted, void *values);

/* `metadata` is NULL, or an object whose values are all strings. The file appears whole or not at
 * all: until then an old one is untouched. */
ww_status safetensors_write(const char *path, const StoredTensor *tensors, size_t count,
                            const json_t *metadata, bool may_replace);

/* Fails now where safetensors_write would fail for its path. It changes nothing. */
ww_status safetensors_check_write(const char *path, bool may_replace);
