/* An MLP's parameters from a safetensors file, without the models library. */
#pragma once

#include "../plain.h"

#include <jansson.h>

typedef struct Checkpoint {
    char *bytes;
    size_t size;
    json_t *header;
    size_t data_at;
} Checkpoint;

static inline void require(bool is_true, const char *name, const char *problem)
{
    if (!is_true) {
        fprintf(stderr, "%s %s\n", name, problem);
        exit(EXIT_WRONG);
    }
}

static inline Checkpoint checkpoint_open(const char *path)
{
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, path, "cannot be opened");
    long size = ftell(file);
    require(size >= 8 && fseek(file, 0, SEEK_SET) == 0, path, "is too short");
    Checkpoint saved = {host_allocate(size, 1), size};
    require(fread(saved.bytes, 1, saved.size, file) == saved.size, path, "cannot be read");
    fclose(file);

    uint64_t header_bytes; /* little-endian, as is every host that CUDA runs on */
    memcpy(&header_bytes, saved.bytes, sizeof header_bytes);
    require(header_bytes <= saved.size - 8, path, "ends within its header");
    saved.header = json_loadb(saved.bytes + 8, header_bytes, 0, NULL);
    require(json_is_object(saved.header), path, "has no JSON header");
    saved.data_at = 8 + header_bytes;
    return saved;
}

static inline void checkpoint_close(const Checkpoint *saved)
{
    json_decref(saved->header);
    free(saved->bytes);
}

/* The header may lie, so nothing is copied until its numbers have been checked. */
static inline void read_tensor(const Checkpoint *saved, const char *name, float *to, long count)
{
    const char *type = "";
    json_int_t start = 0;
    json_int_t end = 0;
    int status = json_unpack(json_object_get(saved->header, name), "{s:s, s:[II]}", "dtype", &type,
                             "data_offsets", &start, &end);
    require(status == 0 && strcmp(type, "F32") == 0, name, "is missing, or is not fp32");
    require(0 <= start && start <= end && (size_t)end <= saved->size - saved->data_at, name,
            "lies outside the file");
    require((size_t)(end - start) == count * sizeof(float), name, "has another size");
    memcpy(to, saved->bytes + saved->data_at + start, count * sizeof(float));
}

/* The file has the last layer as classes x inputs, and our network wants the opposite. */
static inline void read_head(const Checkpoint *saved, float *to, long inputs)
{
    float *stored = host_allocate(CLASSES * inputs, sizeof(float));
    read_tensor(saved, "head.weight", stored, CLASSES * inputs);
    for (long i = 0; i < CLASSES * inputs; i++) {
        to[i % inputs * CLASSES + i / inputs] = stored[i];
    }
    free(stored);
}

/* Also gives the layout the mean and the scale that the model was trained with. */
static inline float *load_parameters(const char *path, Layout *layout)
{
    Checkpoint saved = checkpoint_open(path);
    float *p = host_allocate(layout->count, sizeof(float));
    int head = layout->layers - 1;
    read_tensor(&saved, "input.mean", &layout->mean, 1);
    read_tensor(&saved, "input.scale", &layout->scale, 1);
    for (int l = 0; l < head; l++) {
        char name[40];
        snprintf(name, sizeof name, "hidden.%d.weight", l);
        read_tensor(&saved, name, p + layout->weight_at[l],
                    layout->sizes[l] * layout->sizes[l + 1]);
        snprintf(name, sizeof name, "hidden.%d.bias", l);
        read_tensor(&saved, name, p + layout->bias_at[l], layout->sizes[l + 1]);
    }
    read_head(&saved, p + layout->weight_at[head], layout->sizes[head]);
    read_tensor(&saved, "head.bias", p + layout->bias_at[head], CLASSES);
    checkpoint_close(&saved);
    return p;
}
