#include "support.h"

static void convert(void *args, cudaStream_t stream)
{
    assert_int_equal(ww_convert(args, stream), WW_SUCCESS);
}

static void rounds_between_every_pair_of_types(void **state)
{
    (void)state;
    for (int trial = 0; trial < 27; trial++) {
        ww_convert_args args = {random_between(0, 40), random_between(1, 90), (ww_type)(trial % 3),
                                .output_type = (ww_type)(trial / 3 % 3)};
        args.input_stride = trial % 2 ? args.columns + random_between(0, 9) : 0;
        int64_t stride = args.input_stride ? args.input_stride : args.columns;
        Array input = array_random(args.input_type, args.rows * stride, trial % 5);
        for (int64_t i = 0; i < input.count; i++) {
            input.host[i] *= (float)(i % 97) / 7;
        }
        array_upload(&input);
        Array output = array_of_nan(args.output_type, args.rows * args.columns, trial % 4);
        args.input = input.device;
        args.output = output.device;
        run_as_graph(convert, &args);
        array_download(&output);
        for (int64_t i = 0; i < output.count; i++) {
            float given = input.host[i / args.columns * stride + i % args.columns];
            assert_true(output.host[i] == rounded_to(args.output_type, given));
        }
        free_each(&input, &output);
    }
}

static void names_a_bad_argument(void **state)
{
    (void)state;
    assert_refused(ww_convert(NULL, NULL), "args");
    assert_refused(ww_convert(&(ww_convert_args){1, 2}, NULL), "input is NULL");
    assert_refused(ww_convert(&(ww_convert_args){1, 2, .input_stride = 1}, NULL), "input_stride");
    assert_refused(ww_convert(&(ww_convert_args){1 << 30, 1 << 30}, NULL), "2^40");
    assert_refused(ww_convert(&(ww_convert_args){.output_type = (ww_type)7}, NULL), "type");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(rounds_between_every_pair_of_types),
        cmocka_unit_test(names_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
