#include "io/safetensors.h"
#include "unit/scratch.h"

#include <glob.h>
#include <math.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

static unsigned char noise[1 << 16];

TEST(what_is_written_is_read_back)
{
    static const char *const names[] = {"a", "b.weight", "ü", "\"", "e"};
    for (size_t i = 0; i < sizeof noise; i++) {
        noise[i] = random_bits();
    }
    json_t *metadata = json_pack("{s:s}", "note", "two\nlines");
    for (long round = 0; round < fuzz_rounds(40); round++) {
        StoredTensor tensors[5] = {0};
        size_t count = random_below(6);
        for (size_t i = 0; i < count; i++) {
            tensors[i] = (StoredTensor){names[i], random_below(TENSOR_TYPES), random_below(5),
                                        .data = noise + random_below(999)};
            for (int axis = 0; axis < tensors[i].rank; axis++) {
                tensors[i].shape[axis] = random_below(8);
            }
        }
        Safetensors file;
        assert_succeeds(safetensors_write("trip", tensors, count, metadata, true));
        assert_succeeds(safetensors_open("trip", &file));
        assert_int_equal(file.count, count);
        assert_string_equal(safetensors_metadata(&file, "note"), "two\nlines");
        for (size_t i = 0; i < count; i++) {
            static float values[sizeof noise];
            assert_succeeds(safetensors_read(&file, &tensors[i], values));
            assert_memory_equal(values, tensors[i].data, tensor_bytes(&tensors[i]));
            size_t width = tensor_bytes(&(StoredTensor){.type = tensors[i].type});
            assert_int_equal((uintptr_t)safetensors_find(&file, names[i])->data % width, 0);
        }
        safetensors_close(&file);
    }
    json_decref(metadata);
}

TEST(narrow_floats_are_widened)
{
    const uint16_t bits[] = {0x3c00, 0xc100, 0x0001, 0x7bff, 0xfc00, 0x3f80};
    float values[6];
    assert_true(tensor_to_floats(&(StoredTensor){"", TENSOR_F16, 1, {5}, bits}, values));
    assert_memory_equal(values, ((float[]){1, -2.5f, 0x1p-24f, 65504, -INFINITY}), 20);
    assert_true(tensor_to_floats(&(StoredTensor){"", TENSOR_BF16, 1, {6}, bits}, values));
    assert_true(values[1] == -8 && values[5] == 1);
    assert_false(tensor_to_floats(&(StoredTensor){"", TENSOR_I16, 1, {6}, bits}, values));
}

static void put_file(const char *header, size_t data_bytes)
{
    static char contents[1024];
    uint64_t length = strlen(header);
    memcpy(contents, &length, sizeof length);
    memcpy(contents + sizeof length, header, length + 1);
    put_bytes("made", contents, sizeof length + length + data_bytes);
}

static void assert_refuses(const char *header, size_t data_bytes, const char *part)
{
    Safetensors file;
    put_file(header, data_bytes);
    assert_fails_with(safetensors_open("made", &file), part);
}

#define ENTRY(name, type, shape, offsets)                                                          \
    "\"" name "\":{\"dtype\":\"" type "\",\"shape\":[" shape "],\"data_offsets\":[" offsets "]}"

static const char good[] = "{\"__metadata__\":{\"k\":\"v\"}," ENTRY(
    "a", "F32", "2,3", "0,24") "," ENTRY("b", "BF16", "4", "24,32") "}";

TEST(a_lying_header_is_refused)
{
    assert_refuses(good, 31, "made: it is cut short: tensor 'b'");
    assert_refuses(good, 33, "last 1 bytes");
    assert_refuses("{" ENTRY("a", "F32", "3", "0,8") "}", 8, "needs 12 bytes");
    assert_refuses("{" ENTRY("a", "F32", "2", "-8,0") "}", 8, "offsets -8 to 0");
    assert_refuses("{" ENTRY("a", "F4", "2", "0,1") "}", 1, "type F4");
    assert_refuses("{" ENTRY("a", "U8", "4294967296,4294967296", "0,0") "}", 0, "impossible");
    assert_refuses("{" ENTRY("a", "U8", "-1,-1", "0,1") "}", 1, "impossible");
    assert_refuses("{" ENTRY("a", "U8", "2", "0,2") "," ENTRY("b", "U8", "2", "1,3") "}", 3,
                   "overlaps");
    assert_refuses("{" ENTRY("a", "U8", "", "0,1") "," ENTRY("a", "U8", "", "0,1") "}", 1,
                   "duplicate");
    assert_refuses("{\"__metadata__\":{\"k\":1}}", 0, "map of strings");
    assert_refuses("{\"a\":[]}", 0, "lacks");
    assert_refuses("[]", 0, "not a safetensors file");
}

TEST(a_tensor_of_another_shape_is_named)
{
    Safetensors file;
    float values[6];
    put_file(good, 32);
    assert_succeeds(safetensors_open("made", &file));
    assert_fails_with(safetensors_read(&file, &(StoredTensor){"a", TENSOR_F32, 2, {3, 2}}, values),
                      "'a' is F32 [2, 3], and the model needs F32 [3, 2]");
    assert_fails_with(safetensors_read(&file, &(StoredTensor){"c"}, values), "no tensor 'c'");
    assert_succeeds(safetensors_read(&file, &(StoredTensor){"b", TENSOR_F32, 1, {4}}, values));
    safetensors_close(&file);
}

TEST(every_truncation_is_refused)
{
    put_file(good, 32);
    for (off_t length = 8 + strlen(good) + 31; length >= 0; length--) {
        Safetensors file;
        assert_int_equal(truncate("made", length), 0);
        assert_fails_with(safetensors_open("made", &file), "short");
    }
}

TEST(a_damaged_header_never_leads_outside_the_file)
{
    static const char *const words[] = {"9223372036854775807", "-1", "0", "1e9", "null", "[", "8"};
    for (long round = 0; round < fuzz_rounds(3000); round++) {
        char *header = mutated(good, words, sizeof words / sizeof *words);
        put_file(header, 32);
        free(header);
        Safetensors file;
        if (safetensors_open("made", &file) == WW_SUCCESS) {
            for (size_t i = 0; i < file.count; i++) {
                size_t start = (const char *)file.tensors[i].data - (const char *)file.mapped;
                assert_true(start + tensor_bytes(&file.tensors[i]) <= file.bytes);
            }
            safetensors_close(&file);
        }
    }
}

/* A limit on file sizes stops a write midway: with an error, as a full disk does, or by a signal.
 */
static int status_of_limited_write(void (*on_limit)(int))
{
    pid_t child = fork();
    if (child == 0) {
        signal(SIGXFSZ, on_limit);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){9000, 9000});
        StoredTensor large = {"new", TENSOR_U8, 1, {sizeof noise}, noise};
        ww_status status = safetensors_write("kept/m", &large, 1, NULL, true);
        _exit(status != WW_SUCCESS && strstr(ww_last_error(), "File too large") ? 7 : 0);
    }
    int status = 0;
    waitpid(child, &status, 0);
    return status;
}

TEST(the_old_file_outlives_a_failed_write)
{
    StoredTensor small = {"old", TENSOR_U8, 1, {5}, noise};
    mkdir("kept", 0700);
    assert_succeeds(safetensors_write("kept/m", &small, 1, NULL, false));
    assert_fails_with(safetensors_write("kept/m", NULL, 0, NULL, false), "exists already");
    assert_fails_with(safetensors_check_write("kept", true), "a folder");
    assert_fails_with(safetensors_check_write("absent/m", true), "No such file");
    assert_int_equal(WEXITSTATUS(status_of_limited_write(SIG_IGN)), 7);
    glob_t left;
    assert_int_equal(glob("kept/.w*", 0, NULL, &left), GLOB_NOMATCH);
    assert_int_equal(WTERMSIG(status_of_limited_write(SIG_DFL)), SIGXFSZ);
    Safetensors file;
    assert_succeeds(safetensors_open("kept/m", &file));
    assert_non_null(safetensors_find(&file, "old"));
    safetensors_close(&file);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_written_is_read_back),
        cmocka_unit_test(narrow_floats_are_widened),
        cmocka_unit_test(a_lying_header_is_refused),
        cmocka_unit_test(a_tensor_of_another_shape_is_named),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(a_damaged_header_never_leads_outside_the_file),
        cmocka_unit_test(the_old_file_outlives_a_failed_write),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
