#include "io/idx.h"

#include <string.h>

enum { UNSIGNED_BYTES = 0x08, LAST_TYPE = 0x0e };

ww_status idx_read(const char *path, Idx *idx)
{
    *idx = (Idx){.shape = {1, 1, 1, 1}};
    WW_TRY(read_bytes(path, MAX_FILE_BYTES, &idx->file));
    const unsigned char *bytes = idx->file.data;
    if (idx->file.bytes < 4 || bytes[0] || bytes[1] || bytes[2] < UNSIGNED_BYTES ||
        bytes[2] > LAST_TYPE) {
        return FILE_ERROR(path, "it is %s", idx->file.bytes ? "not an IDX file" : "empty");
    }
    idx->rank = bytes[3];
    if (bytes[2] != UNSIGNED_BYTES || idx->rank < 1 || idx->rank > 4) {
        return FILE_ERROR(path,
                          "it has %d dimensions of IDX type 0x%02x, and only 1 to 4 dimensions of "
                          "unsigned bytes (0x08) are supported",
                          idx->rank, bytes[2]);
    }
    size_t header_bytes = 4 + 4 * idx->rank;
    if (idx->file.bytes < header_bytes) {
        return FILE_ERROR(path, "it is cut short, inside its header");
    }
    double elements = 1; /* A product that a double rounds is far beyond any file. */
    for (int axis = 0; axis < idx->rank; axis++) {
        const unsigned char *size = bytes + 4 + 4 * axis;
        idx->shape[axis] = (int64_t)size[0] << 24 | size[1] << 16 | size[2] << 8 | size[3];
        elements *= (double)idx->shape[axis];
    }
    size_t present = idx->file.bytes - header_bytes;
    if (elements != (double)present || present == 0) {
        return FILE_ERROR(path, "%sits header promises %.0f bytes of data, and it holds %zu",
                          elements > (double)present ? "it is cut short: " : "", elements, present);
    }
    idx->data = bytes + header_bytes;
    return WW_SUCCESS;
}

bool idx_is_named(const char *path, const char *contents)
{
    const char *name = path_name(path);
    return strcasestr(name, contents) && (strcasestr(name, "idx") || strcasestr(name, "ubyte")) &&
           !path_has_ending(name, ".zip") && !path_has_ending(name, ".md5");
}

static int depth_of(const char *path)
{
    int depth = 0;
    for (; *path; path++) {
        depth += *path == '/';
    }
    return depth;
}

static bool is_zipped_copy(const char *path, const char *plain)
{
    return strncmp(path, plain, strlen(plain)) == 0 && strcmp(path + strlen(plain), ".gz") == 0;
}

ww_status idx_find(const Strings *paths, bool is_training, const char *contents, const char **path)
{
    const char *rival = NULL;
    *path = NULL;
    for (int64_t i = 0; i < paths->count; i++) {
        const char *candidate = strings_at(paths, i);
        const char *name = path_name(candidate);
        bool is_of_set = is_training ? strcasestr(name, "train") != NULL
                                     : strcasestr(name, "t10k") || strcasestr(name, "test");
        if (!is_of_set || !idx_is_named(name, contents)) {
            continue;
        }
        if (!*path || depth_of(candidate) < depth_of(*path)) {
            *path = candidate;
            rival = NULL;
        } else if (depth_of(candidate) == depth_of(*path) && !is_zipped_copy(candidate, *path)) {
            rival = candidate;
        }
    }
    if (rival) {
        return FILE_ERROR(*path, "%s could be meant as well: give a folder with one data set",
                          rival);
    }
    return WW_SUCCESS;
}
