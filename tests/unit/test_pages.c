/* From a lesson's lines and records to tables and plots, and from those and its code to a page. */
#include "course/markup.h"
#include "course/plot.h"
#include "course/results.h"
#include "course/rung_lines.h"
#include "docs/page.h"
#include "unit/scratch.h"

/* Whatever a lesson printed, its tables and plots stay small, and its text stays text. */
static void assert_can_be_shown(const json_t *results)
{
    char *text = NULL;
    size_t length = 0;
    FILE *output = open_memstream(&text, &length);
    results_print_ladder(results, results, TABLE_TEXT, output);
    results_print_sweep(results, TABLE_MARKDOWN, output);
    fclose(output);
    assert_in_range(length, 1, 1 << 16);
    free(text);
    for (size_t i = 0; i < PLOT_COUNT; i++) {
        char *picture = plot_svg(all_plots[i], results);
        assert_true(!picture || (strlen(picture) < 1 << 17 && !strstr(picture, "<b>")));
        free(picture);
    }
}

TEST(a_rung_line_gives_its_fields)
{
    RungLine rung;
    assert_true(rung_line_read("rung a wrong ms=2 gb_per_s=inf kernel=k@2: caf\xe9", true, &rung));
    assert_string_equal(rung.kernel, "k@2");
    assert_string_equal(
        json_dumps(rung.record, JSON_COMPACT),
        "{\"name\":\"a\",\"status\":\"wrong\",\"message\":\"caf\ufffd\",\"ms\":2.0}");
    assert_true(rung_line_read("rung a ok ms=2", false, &rung));
    assert_null(json_object_get(rung.record, "ms"));
    assert_true(rung_line_read("rung a broken finding=race", true, &rung));
    assert_string_equal(rung.finding, "race");
    assert_false(rung_line_read("rung a ok ms=2s", false, &rung));
    assert_false(rung_line_read("rung a fine", false, &rung));
}

TEST(damaged_lines_can_be_shown_or_are_refused)
{
    static const char *const words[] = {"1e308", "1e-320", "nan", "-1", "=", ": ", "<b>", " ", "0"};
    const char *rung_sample = "rung tiled ok ms=0.125000 tflop_per_s=40.0000 bytes=1000000 "
                              "flops=9000000 kernel=k: a note";
    const char *ceilings_sample = "ceilings gb_per_s=3000.00 tflop_per_s=60.0000";
    long shown = 0;
    for (long round = 0; round < fuzz_rounds(4000); round++) {
        const char *lines[] = {rung_sample, ceilings_sample};
        lines[round % 2] = mutated(lines[round % 2], words, COUNT_OF(words));
        json_t *ceilings = ceilings_line_read(lines[1], true);
        RungLine rung;
        if (rung_line_read(lines[0], true, &rung) && rung.record && ceilings) {
            assert_can_be_shown(
                json_pack("{s:[o], s:{s:o}}", "rungs", rung.record, "limit", "ceilings", ceilings));
            shown++;
        }
    }
    assert_true(shown > 0);
}

static const char source[] = "#define TILE \\\n    32\n\n/* Adds. */\n__global__ void add(int n)\n"
                             "{\n    n++;\n}\n\nstatic const char *name =\n    \"a\";\n";
static const char script[] = "import x\n\n\ndef f(a):\n    return a\n\n\nf(1)\n";
static const char record[] =
    "{\"device\": \"H100\", \"output\": \"One\\n\\nTwo\\n\", \"settings\": {\"n\": 65536}, "
    "\"limit\": {\"ceilings\": {\"gb_per_s\": 3000, \"tflop_per_s\": 60}}, \"rungs\": [{\"name\": "
    "\"a\", \"status\": \"ok\", \"ms\": 1.5, \"gb_per_s\": 20, \"bytes\": 100, \"flops\": 900}], "
    "\"sweep\": [{\"settings\": {\"n\": 5}, \"swept\": [\"n\"], \"rungs\": [{\"name\": \"a\", "
    "\"status\": \"wrong\", \"message\": \"no\"}]}]}";
static const char page[] = "# A\n<!-- begin code a.c TILE add name -->\nold\n<!-- end -->\n"
                           "<!-- begin code a.py f -->\n<!-- end -->\n"
                           "<!-- begin table r.json a -->\n<!-- end -->\n"
                           "<!-- begin sweep r.json -->\n<!-- end -->\n"
                           "<!-- begin output r.json Two -->\n<!-- end -->\n"
                           "<!-- begin plot sweep r.json -->\n<!-- end -->\n"
                           "<!-- begin plot roofline r.json -->\n<!-- end -->\nThe end.\n";

static Rewriting rewritten(const char *const texts[4])
{
    put_text("a.c", texts[1]);
    put_text("a.py", texts[2]);
    put_text("r.json", texts[3]);
    return rewrite_page(texts[0], &(Page){.folder = "."});
}

TEST(a_source_is_quoted_alike_however_it_was_saved)
{
    Rewriting clean = rewritten((const char *[]){page, source, script, record});
    assert_null(clean.problem);
    assert_non_null(strstr(clean.text, "32\n\n/* Adds. */\n__global__ void add(int n)\n{\n"));
    const char *from_windows = format_text("\ufeff%s\r\n", list_join(split_lines(source), "\r\n"));
    assert_string_equal(rewritten((const char *[]){page, from_windows, script, record}).text,
                        clean.text);
}

TEST(a_damaged_page_is_rewritten_or_refused)
{
    static const char *const words[] = {"\n", "\n\n", " -->", "\n<!-- begin ", "\n<!-- end -->",
                                        "\\", "(",    "null", "1e308",         "0"};
    long rounds = fuzz_rounds(1200);
    long refused = 0;
    for (long round = 0; round < rounds; round++) {
        const char *texts[] = {page, source, script, record};
        texts[round % 4] = mutated(texts[round % 4], words, COUNT_OF(words));
        Rewriting result = rewritten(texts);
        assert_true(result.problem ? result.line >= 2 : strlen(result.text) > 0);
        refused += result.problem != NULL;
    }
    assert_in_range(refused, 1, rounds - 1);
}

TEST(any_bytes_become_text_in_a_page)
{
    assert_string_equal(escaped("<\xe9\033\u00e9>"), "&lt;\ufffd&#xfffd;\u00e9&gt;");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rung_line_gives_its_fields),
        cmocka_unit_test(damaged_lines_can_be_shown_or_are_refused),
        cmocka_unit_test(a_source_is_quoted_alike_however_it_was_saved),
        cmocka_unit_test(a_damaged_page_is_rewritten_or_refused),
        cmocka_unit_test(any_bytes_become_text_in_a_page),
    };
    return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
