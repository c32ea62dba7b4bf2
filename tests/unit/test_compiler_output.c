/* What the simulator reads beside PTX: fat binaries, ptxas's report, and arrays in the source. */
#include "checks/array_shape.h"
#include "ptx/fat_binary.h"
#include "ptx/resources.h"
#include "unit/scratch.h"

/* The header's last eight bytes are to count the rest. */
static const char fat_binary[] = "\x50\xed\x55\xba\1\0\x10\0........"
                                 ".version 9.0\n.target sm_80\n\0\1\2"
                                 ".version 9.0\n.target sm_90a\n\0"
                                 ".version 9.0\n.target sm_75\0\n";

/* With no byte to spare, so that a sanitizer sees any read beyond it. */
static char *fat_binary_of(size_t bytes)
{
    char *data = memcpy(malloc(bytes), fat_binary, bytes);
    uint64_t body_bytes = bytes - 16;
    memcpy(data + 8, &body_bytes, sizeof body_bytes);
    return data;
}

TEST(a_card_gets_the_latest_ptx_that_it_can_run)
{
    char *data = fat_binary_of(sizeof fat_binary);
    bool has_ptx = false;
    assert_true(is_fat_binary(data) && fat_binary_is_whole(data, sizeof fat_binary));
    assert_false(fat_binary_is_whole(data, sizeof fat_binary - 1));
    assert_null(fat_binary_ptx(data, 75, &has_ptx));
    assert_true(has_ptx);
    assert_non_null(strstr(fat_binary_ptx(data, 89, &has_ptx), "sm_80"));
    assert_non_null(strstr(fat_binary_ptx(data, 90, &has_ptx), "sm_90a"));
    free(data);
}

TEST(a_damaged_fat_binary_gives_no_text_beyond_itself)
{
    long found = 0;
    for (long round = 0; round < fuzz_rounds(20000); round++) {
        size_t bytes = 16 + random_below(sizeof fat_binary - 15);
        char *data = fat_binary_of(bytes);
        for (size_t edits = random_below(4); edits > 0; edits--) {
            data[random_below(bytes)] = fat_binary[random_below(sizeof fat_binary)];
        }
        bool has_ptx = false;
        const char *text =
            fat_binary_is_whole(data, bytes) ? fat_binary_ptx(data, 90, &has_ptx) : NULL;
        assert_true(!text || (has_ptx && text + strlen(text) < data + bytes));
        found += text != NULL;
        free(data);
    }
    assert_true(found > 0);
}

static Resources resources_in(const char *text)
{
    FILE *report = fmemopen((char *)text, strlen(text) + 1, "r");
    Resources resources = reported_resources(report, "k", (Resources){.registers = 32});
    fclose(report);
    return resources;
}

TEST(a_damaged_report_gives_a_possible_count_of_registers)
{
    static const char *const words[] = {"-", "0", "99999999999", "\n", "'", ": Used "};
    const char *sample = "ptxas info    : Compiling entry function 'kk' for 'sm_90'\n"
                         "ptxas info    : Used 8 registers\n"
                         "ptxas info    : Compiling entry function 'k' for 'sm_90'\n"
                         "    96 bytes stack frame, 0 bytes spill stores\n"
                         "ptxas info    : Used 40 registers, used 0 barriers\n"
                         "    8 bytes stack frame, 0 bytes spill stores\n";
    assert_int_equal(resources_in(sample).registers, 40);
    assert_int_equal(resources_in(sample).local_bytes, 96);
    for (long round = 0; round < fuzz_rounds(10000); round++) {
        char *text = mutated(sample, words, COUNT_OF(words));
        assert_in_range(resources_in(text).registers, 1, 255);
        free(text);
    }
}

static ArrayShape shape_in(const char *source)
{
    put_text("a.cu", source);
    Region region = {.name = "_ZZ1kvE4tile", .size = sizeof(float[32][33])};
    return array_shape(&region, sizeof(float), source_intern("a.cu", 1));
}

TEST(an_arrays_shape_agrees_with_its_size_or_is_unknown)
{
    static const char *const words[] = {"(", ")",    "[",   "]", "/0", "*",
                                        "-", "TILE", "PAD", "=", "\n"};
    const char *sample =
        "#define TILE (2 * 16)\nenum { PAD = TILE / 32 };\n"
        "__global__ void k()\n{\n    __shared__ float tile[TILE][TILE + PAD];\n}\n";
    assert_true(shape_in(sample).is_known);
    assert_int_equal(shape_in(sample).lengths[1], 33);
    for (long round = 0; round < fuzz_rounds(2000); round++) {
        char *text = mutated(sample, words, COUNT_OF(words));
        ArrayShape shape = shape_in(text);
        int64_t elements = 1;
        for (int axis = 0; axis < shape.dimensions; axis++) {
            elements *= shape.lengths[axis];
        }
        assert_true(!shape.is_known || elements == 32 * 33L);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_card_gets_the_latest_ptx_that_it_can_run),
        cmocka_unit_test(a_damaged_fat_binary_gives_no_text_beyond_itself),
        cmocka_unit_test(a_damaged_report_gives_a_possible_count_of_registers),
        cmocka_unit_test(an_arrays_shape_agrees_with_its_size_or_is_unknown),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
