#include "cli/checkpoint_path.h"

#include "cli/build.h"
#include "commands/handover.h"
#include "io/safetensors.h"
#include "support/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

static const char *resolved(const char *path)
{
    const char *real = realpath(path, NULL);
    return real ? real : path;
}

static bool is_own_checkpoint(const char *path)
{
    Safetensors file;
    bool is_own = safetensors_open(path, &file) == WW_SUCCESS &&
                  text_equals(safetensors_metadata(&file, "format"), "warpwise");
    safetensors_close(&file);
    return is_own;
}

/* A checkpoint may be kept in an input's folder. Any other file there may be part of the input. */
static bool is_part_of(const char *out, const char *input)
{
    if (!is_folder(input)) {
        return is_same_file(out, input);
    }
    return is_file(out) && starts_with(resolved(out), format_text("%s/", resolved(input))) &&
           !is_own_checkpoint(out);
}

static bool is_an_input(const Options *options, const char *out)
{
    const char *model = options->operands.items[0];
    const char *inputs[] = {options->model.data, options->model.reading.test,
                            options->model.reading.tokenizer, is_folder(model) ? model : NULL};
    bool is_one = is_settings_name(out) || is_source_name(out);
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        is_one |= inputs[i] && is_part_of(out, inputs[i]);
    }
    for (size_t i = 0; i < options->overrides.files.count; i++) {
        is_one |= is_same_file(out, options->overrides.files.items[i]);
    }
    return is_one;
}

/* The file itself cannot hold a lock, since each save replaces it, and a second file would be left
 * behind by a kill. So a run locks the byte of the folder that the file's name hashes to. A folder
 * takes only shared locks, so it then asks whether anyone else has one. */
static bool is_taken_by_another(const char *out)
{
    const char *name = name_of(resolved(out));
    int folder = open(folder_of(resolved(out)), O_RDONLY | O_CLOEXEC);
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
    if (is_an_input(options, out)) {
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
