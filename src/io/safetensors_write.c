#include "io/draft.h"
#include "io/reading.h"
#include "io/safetensors.h"

#include <stdlib.h>
#include <string.h>

static json_t *entry_of(const StoredTensor *tensor, size_t offset)
{
    size_t end = offset + tensor_bytes(tensor);
    json_t *shape = json_array();
    for (int axis = 0; axis < tensor->rank; axis++) {
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    }
    return json_pack("{s:s, s:o, s:[II]}", "dtype", tensor_type_name(tensor->type), "shape", shape,
                     "data_offsets", (json_int_t)offset, (json_int_t)end);
}

/* Wider types go first in the file, which leaves every tensor aligned to its elements. */
static size_t width_of(const StoredTensor *tensor)
{
    return tensor_bytes(&(StoredTensor){.type = tensor->type});
}

/* NULL if a name comes twice or is not UTF-8, or if memory runs out. */
static char *header_text(const StoredTensor *tensors, size_t count, const json_t *metadata)
{
    json_t *header = json_object();
    if (metadata) {
        json_object_set_new(header, "__metadata__", json_deep_copy(metadata));
    }
    size_t offset = 0;
    for (size_t width = sizeof(double); width > 0; width /= 2) {
        for (size_t i = 0; i < count; i++) {
            if (width_of(&tensors[i]) == width) {
                json_object_set_new(header, tensors[i].name, entry_of(&tensors[i], offset));
                offset += tensor_bytes(&tensors[i]);
            }
        }
    }
    bool is_complete = json_object_size(header) == count + (metadata != NULL);
    char *text = is_complete ? json_dumps(header, JSON_COMPACT) : NULL;
    json_decref(header);
    return text;
}

static void write_contents(FILE *file, const char *header, const StoredTensor *tensors,
                           size_t count)
{
    uint64_t padded = (strlen(header) + 7) / 8 * 8;
    fwrite(&padded, sizeof padded, 1, file);
    fprintf(file, "%-*s", (int)padded, header);
    for (size_t width = sizeof(double); width > 0; width /= 2) {
        for (size_t i = 0; i < count && !ferror(file); i++) {
            if (width_of(&tensors[i]) == width && tensor_bytes(&tensors[i]) > 0) {
                fwrite(tensors[i].data, 1, tensor_bytes(&tensors[i]), file);
            }
        }
    }
}

ww_status safetensors_write(const char *path, const StoredTensor *tensors, size_t count,
                            const json_t *metadata, bool may_replace)
{
    char *header = header_text(tensors, count, metadata);
    if (!header || strlen(header) > SAFETENSORS_MAX_HEADER_BYTES) {
        free(header);
        return FILE_ERROR(path, "its header would be over 100 MB, or name a tensor twice");
    }
    Draft draft;
    bool is_open = draft_open(&draft, path, may_replace);
    if (is_open) {
        write_contents(draft.file, header, tensors, count);
    }
    bool is_written = is_open && draft_publish(&draft);
    free(header);
    return is_written ? WW_SUCCESS : FILE_ERROR(path, "%s", draft.problem);
}

ww_status safetensors_check_write(const char *path, bool may_replace)
{
    Draft draft;
    if (!draft_open(&draft, path, may_replace)) {
        return FILE_ERROR(path, "%s", draft.problem);
    }
    draft_discard(&draft);
    return WW_SUCCESS;
}
