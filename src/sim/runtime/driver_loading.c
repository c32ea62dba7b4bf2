/* The driver API: loading PTX, and linking several texts into one module. */
#include "ptx/fat_binary.h"
#include "runtime/driver.h"

#include <stdlib.h>

/* A link's output is this mark and then its texts, each with its NUL, and an empty one to end. */
static const char linked_mark[] = "warpwise linked PTX";

typedef struct CUlinkState_st {
    LIST(char) output;
} Link;

static cudaError_t refuse_machine_code(void)
{
    finding_end(finding_begin(FINDING_UNSUPPORTED, host_caller(),
                              "%s is given compiled code, and the simulator reads only PTX text",
                              runtime.call),
                "load PTX: make it with nvcc -ptx, or take it from nvrtcGetPTX in place of "
                "nvrtcGetCUBIN");
    return api_error(cudaErrorNoKernelImageForDevice);
}

static cudaError_t load_module(Image **module, const char *data)
{
    static const char elf_mark[] = "\177ELF";
    REQUIRE(module && data, "is given a null pointer");
    if (strncmp(data, elf_mark, strlen(elf_mark)) == 0) {
        return refuse_machine_code();
    }
    Image *image = image_create();
    if (is_fat_binary(data)) {
        image_add_fat_binary(image, data);
    } else if (strcmp(data, linked_mark) == 0) {
        for (const char *text = data + sizeof linked_mark; *text; text += strlen(text) + 1) {
            LIST_PUSH(image->texts, text);
        }
    } else {
        LIST_PUSH(image->texts, data);
    }
    *module = image;
    return image_parse(image); /* now, since the caller may free the text */
}

/* Programs print the logs and the time that they asked for, so those must not be left unset. */
static void clear_reports(unsigned count, const CUjit_option *options, void **values)
{
    for (unsigned i = 0; i < count; i++) {
        bool is_log = options[i] == CU_JIT_INFO_LOG_BUFFER || options[i] == CU_JIT_ERROR_LOG_BUFFER;
        if (is_log && values[i]) {
            *(char *)values[i] = '\0';
        } else if (options[i] == CU_JIT_WALL_TIME) {
            values[i] = NULL;
        }
    }
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    FORWARD_IN_CONTEXT(load_module(module, image));
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *fatCubin)
{
    FORWARD_IN_CONTEXT(load_module(module, fatCubin));
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned numOptions,
                            CUjit_option *options, void **optionValues)
{
    clear_reports(numOptions, options, optionValues);
    FORWARD_IN_CONTEXT(load_module(module, image));
}

/* With a NUL after it, to be released with free(). NULL if it cannot be read. */
static char *read_whole_file(const char *path, size_t *bytes)
{
    FILE *file = fopen(path, "rb");
    if (!file) {
        return NULL;
    }
    LIST(char) data = {0};
    for (int c = getc(file); c != EOF; c = getc(file)) {
        LIST_PUSH(data, (char)c);
    }
    *bytes = data.count;
    LIST_PUSH(data, '\0');
    fclose(file);
    return data.items;
}

static cudaError_t load_file(Image **module, const char *data, size_t bytes)
{
    if (is_fat_binary(data) && !fat_binary_is_whole(data, bytes)) {
        return api_misuse(cudaErrorInvalidKernelImage, "is given a fat binary that is cut short");
    }
    return load_module(module, data);
}

CUresult cuModuleLoad(CUmodule *module, const char *fname)
{
    API_LOCK;
    if (!check_context()) {
        return CUDA_ERROR_INVALID_CONTEXT;
    }
    size_t bytes = 0;
    char *data = read_whole_file(fname, &bytes);
    cudaError_t error = data ? load_file(module, data, bytes) : api_error(cudaErrorFileNotFound);
    free(data);
    return (CUresult)error;
}

static void append_text(Link *link, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        LIST_PUSH(link->output, text[i]);
    }
    LIST_PUSH(link->output, '\0');
}

CUresult cuLinkCreate(unsigned numOptions, CUjit_option *options, void **optionValues,
                      CUlinkState *stateOut)
{
    API_LOCK;
    clear_reports(numOptions, options, optionValues);
    *stateOut = handle_create(HANDLE_LINK, sizeof(Link));
    append_text(*stateOut, linked_mark, strlen(linked_mark));
    return CUDA_SUCCESS;
}

static cudaError_t add_input(Link *link, CUjitInputType type, const char *data, size_t bytes)
{
    RETURN_IF_ERROR(handle_check(link, HANDLE_LINK));
    if (type != CU_JIT_INPUT_PTX) {
        return refuse_machine_code();
    }
    REQUIRE(data && bytes && *data, "is given no text");
    append_text(link, data, strnlen(data, bytes));
    return cudaSuccess;
}

CUresult cuLinkAddData(CUlinkState state, CUjitInputType type, void *data, size_t size,
                       const char *name, unsigned numOptions, CUjit_option *options,
                       void **optionValues)
{
    (void)name, (void)numOptions, (void)options, (void)optionValues;
    FORWARD(add_input(state, type, data, size));
}

CUresult cuLinkAddFile(CUlinkState state, CUjitInputType type, const char *path,
                       unsigned numOptions, CUjit_option *options, void **optionValues)
{
    API_LOCK;
    (void)numOptions, (void)options, (void)optionValues;
    size_t bytes = 0;
    char *data = read_whole_file(path, &bytes);
    cudaError_t error =
        data ? add_input(state, type, data, bytes) : api_error(cudaErrorFileNotFound);
    free(data);
    return (CUresult)error;
}

CUresult cuLinkComplete(CUlinkState state, void **cubinOut, size_t *sizeOut)
{
    API_LOCK;
    if (handle_check(state, HANDLE_LINK) != cudaSuccess) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    append_text(state, "", 0);
    *cubinOut = state->output.items;
    if (sizeOut) {
        *sizeOut = state->output.count;
    }
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState state)
{
    API_LOCK;
    if (handle_check(state, HANDLE_LINK) != cudaSuccess) {
        return CUDA_ERROR_INVALID_HANDLE;
    }
    free(state->output.items);
    handle_destroy(state);
    return CUDA_SUCCESS;
}
