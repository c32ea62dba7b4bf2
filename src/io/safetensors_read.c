/* Believes nothing in a header until it has been checked against the file. */
#include "io/reading.h"
#include "io/safetensors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LENGTH_BYTES = sizeof(uint64_t) };

static ww_status map_descriptor(int descriptor, Safetensors *file)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || !S_ISREG(status.st_mode)) {
        return FILE_ERROR(file->path, "it is a folder, a pipe or a device, and not a file");
    }
    if (status.st_size <= LENGTH_BYTES) {
        return FILE_ERROR(file->path, "with %d bytes, it is too short to be a safetensors file",
                          (int)status.st_size);
    }
    void *mapped = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (mapped == MAP_FAILED) {
        return FILE_ERROR(file->path, "cannot read it: %s", strerror(errno));
    }
    file->mapped = mapped;
    file->bytes = status.st_size;
    return WW_SUCCESS;
}

static ww_status map_file(Safetensors *file)
{
    int descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0) {
        return FILE_ERROR(file->path, "cannot read it: %s", strerror(errno));
    }
    ww_status status = map_descriptor(descriptor, file);
    close(descriptor);
    return status;
}

static ww_status refuse_format(const Safetensors *file)
{
    const char *hint = "";
    if (memcmp(file->mapped, "PK\3\4", 4) == 0) {
        hint = ": it is a zip archive, as PyTorch's .pt and .bin files are";
    } else if (memcmp(file->mapped, "version h", 9) == 0) {
        hint = ": it is a Git LFS pointer, so fetch the real one with `git lfs pull`";
    }
    return FILE_ERROR(file->path, "it is not a safetensors file%s", hint);
}

static ww_status parse_header(Safetensors *file, uint64_t *length)
{
    const char *text = (const char *)file->mapped + LENGTH_BYTES;
    memcpy(length, file->mapped, LENGTH_BYTES);
    if (text[0] != '{' || *length > SAFETENSORS_MAX_HEADER_BYTES) {
        return refuse_format(file);
    }
    if (*length > file->bytes - LENGTH_BYTES) {
        return FILE_ERROR(file->path, "it is cut short: its header needs %zu bytes, and it has %zu",
                          (size_t)*length + LENGTH_BYTES, file->bytes);
    }
    json_error_t error;
    file->header = json_loadb(text, *length, JSON_REJECT_DUPLICATES, &error);
    if (!file->header) {
        return FILE_ERROR(file->path, "its header is damaged at byte %d: %s",
                          error.position + LENGTH_BYTES, error.text);
    }
    return WW_SUCCESS;
}

static bool parse_type(const char *name, StoredTensor *tensor)
{
    for (tensor->type = 0; tensor->type < TENSOR_TYPES; tensor->type++) {
        if (strcmp(name, tensor_type_name(tensor->type)) == 0) {
            return true;
        }
    }
    return false;
}

static bool parse_shape(const json_t *shape, StoredTensor *tensor)
{
    if (!json_is_array(shape) || json_array_size(shape) > TENSOR_MAX_RANK) {
        return false;
    }
    tensor->rank = (int)json_array_size(shape);
    int64_t bytes = sizeof(double); /* the most that any type could need */
    for (int axis = 0; axis < tensor->rank; axis++) {
        const json_t *size = json_array_get(shape, axis);
        tensor->shape[axis] = json_integer_value(size);
        if (!json_is_integer(size) || tensor->shape[axis] < 0 ||
            __builtin_mul_overflow(bytes, tensor->shape[axis], &bytes)) {
            return false;
        }
    }
    return true;
}

static ww_status parse_tensor(const Safetensors *file, json_t *entry, size_t data_start,
                              StoredTensor *tensor)
{
    const char *type;
    json_t *shape;
    json_int_t begin;
    json_int_t end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0) {
        return FILE_ERROR(file->path, "tensor '%s' lacks a dtype, a shape or two data_offsets",
                          tensor->name);
    }
    if (!parse_type(type, tensor)) {
        return FILE_ERROR(file->path, "tensor '%s' has the type %s, which is not supported",
                          tensor->name, type);
    }
    if (!parse_shape(shape, tensor)) {
        return FILE_ERROR(file->path, "tensor '%s' has an impossible shape, or over %d dimensions",
                          tensor->name, TENSOR_MAX_RANK);
    }
    if (begin < 0 || end < begin || (size_t)(end - begin) != tensor_bytes(tensor)) {
        return FILE_ERROR(file->path, "tensor '%s' needs %zu bytes, and has offsets %lld to %lld",
                          tensor->name, tensor_bytes(tensor), begin, end);
    }
    if ((size_t)end > file->bytes - data_start) {
        return FILE_ERROR(file->path,
                          "it is cut short: tensor '%s' ends at byte %zu, and the file has %zu",
                          tensor->name, data_start + (size_t)end, file->bytes);
    }
    tensor->data = (const char *)file->mapped + data_start + begin;
    return WW_SUCCESS;
}

static ww_status check_metadata(const Safetensors *file, json_t *metadata)
{
    bool is_valid = json_is_object(metadata) || json_is_null(metadata);
    const char *key;
    json_t *value;
    json_object_foreach (metadata, key, value) {
        is_valid = is_valid && json_is_string(value);
    }
    return is_valid ? WW_SUCCESS : FILE_ERROR(file->path, "its metadata is not a map of strings");
}

static int compare_places(const void *first, const void *second)
{
    const StoredTensor *a = first;
    const StoredTensor *b = second;
    if (a->data != b->data) {
        return a->data < b->data ? -1 : 1;
    }
    return (tensor_bytes(a) > tensor_bytes(b)) - (tensor_bytes(a) < tensor_bytes(b));
}

/* The format asks that the tensors fill the rest of the file exactly. */
static ww_status check_coverage(Safetensors *file, size_t data_start)
{
    qsort(file->tensors, file->count, sizeof *file->tensors, compare_places);
    size_t next = data_start;
    for (size_t i = 0; i < file->count; i++) {
        if (file->tensors[i].data != (const char *)file->mapped + next) {
            return FILE_ERROR(file->path, "tensor '%s' overlaps another, or comes after a gap",
                              file->tensors[i].name);
        }
        next += tensor_bytes(&file->tensors[i]);
    }
    if (next != file->bytes) {
        return FILE_ERROR(file->path, "its last %zu bytes belong to no tensor", file->bytes - next);
    }
    return WW_SUCCESS;
}

static ww_status open_file(Safetensors *file)
{
    uint64_t length = 0;
    ww_status status = map_file(file);
    if (!file->mapped) {
        return status;
    }
    WW_TRY(parse_header(file, &length));
    file->tensors = calloc(json_object_size(file->header) + 1, sizeof *file->tensors);
    if (!file->tensors) {
        return no_memory();
    }
    const char *name;
    json_t *entry;
    json_object_foreach (file->header, name, entry) {
        if (strcmp(name, "__metadata__") == 0) {
            WW_TRY(check_metadata(file, entry));
        } else {
            StoredTensor *tensor = &file->tensors[file->count++];
            tensor->name = name;
            WW_TRY(parse_tensor(file, entry, LENGTH_BYTES + length, tensor));
        }
    }
    return check_coverage(file, LENGTH_BYTES + length);
}

ww_status safetensors_open(const char *path, Safetensors *file)
{
    *file = (Safetensors){.path = strdup(path)};
    ww_status status = file->path ? open_file(file) : no_memory();
    if (status != WW_SUCCESS) {
        safetensors_close(file);
    }
    return status;
}

void safetensors_close(Safetensors *file)
{
    if (file->mapped) {
        munmap(file->mapped, file->bytes);
    }
    json_decref(file->header);
    free(file->tensors);
    free(file->path);
    *file = (Safetensors){0};
}

const StoredTensor *safetensors_find(const Safetensors *file, const char *name)
{
    for (size_t i = 0; i < file->count; i++) {
        if (strcmp(file->tensors[i].name, name) == 0) {
            return &file->tensors[i];
        }
    }
    return NULL;
}

const char *safetensors_metadata(const Safetensors *file, const char *key)
{
    return json_string_value(json_object_get(json_object_get(file->header, "__metadata__"), key));
}

typedef struct Description {
    char text[16 + 24 * TENSOR_MAX_RANK];
} Description;

static Description describe(const StoredTensor *tensor)
{
    Description description;
    char *end =
        description.text + sprintf(description.text, "%s [", tensor_type_name(tensor->type));
    for (int axis = 0; axis < tensor->rank; axis++) {
        end += sprintf(end, "%s%lld", axis ? ", " : "", (long long)tensor->shape[axis]);
    }
    sprintf(end, "]");
    return description;
}

ww_status safetensors_read(const Safetensors *file, const StoredTensor *wanted, void *values)
{
    const StoredTensor *found = safetensors_find(file, wanted->name);
    if (!found) {
        return FILE_ERROR(file->path, "it has no tensor '%s'", wanted->name);
    }
    if (found->rank == wanted->rank &&
        memcmp(found->shape, wanted->shape, found->rank * sizeof *found->shape) == 0) {
        if (wanted->type == TENSOR_F32 && tensor_to_floats(found, values)) {
            return WW_SUCCESS;
        }
        if (wanted->type == found->type) {
            memcpy(values, found->data, tensor_bytes(found));
            return WW_SUCCESS;
        }
    }
    Description has = describe(found);
    Description needs = describe(wanted);
    return FILE_ERROR(file->path, "tensor '%s' is %s, and the model needs %s", wanted->name,
                      has.text, needs.text);
}
