#include "cli/checkpoint_path.h"

#include "cli/outputs.h"
#include "io/safetensors.h"
#include "support/files.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

static bool is_own_checkpoint(const char *path)
{
    Safetensors file;
    bool is_own = safetensors_open(path, &file) == WW_SUCCESS &&
                  text_equals(safetensors_metadata(&file, "format"), "warpwise");
    safetensors_close(&file);
    return is_own;
}

/* The file itself cannot hold a lock, since each save replaces it, and a second file would be left
 * behind by a kill. So a run locks the byte of the folder that the file's name hashes to. A folder
 * takes only shared locks, so it then asks whether anyone else has one. */
static bool is_taken_by_another(const char *out)
{
    const char *name = name_of(resolved_path(out));
    int folder = open(folder_of(resolved_path(out)), O_RDONLY | O_CLOEXEC);
    off_t byte = (off_t)crc32_z(0, (const Bytef *)name, strlen(name));
    struct flock own = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
    struct flock other = own;
    other.l_type = F_WRLCK;
    return folder >= 0 && fcntl(folder, F_OFD_SETLK, &own) == 0 &&
           fcntl(folder, F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK;
}

void claim_checkpoint_path(const Options *options)
{
    const char *out = options->model.out;
    if (is_an_input(options, out, is_own_checkpoint(out))) {
        fail(EXIT_BAD_INPUT, "--out would overwrite %s: give it a name such as m.safetensors", out);
    }
    if (is_taken_by_another(out)) {
        fail(EXIT_BAD_INPUT, "another run is training into %s: stop it, or give another --out",
             out);
    }
    if (is_file(out) && !options->model.resume && !options->model.force) {
        fail(EXIT_BAD_INPUT, "%s exists: add --resume to go on from it, or --force to replace it",
             out);
    }
    if (safetensors_check_write(out, true) != WW_SUCCESS) {
        fail(EXIT_BAD_INPUT, "%s", ww_last_error());
    }
}
