/* Every operation of the library, as a user's plain loop would call it, on shapes that no kernel
 * was tuned to. It looks for cliffs, and leaves the results to the tests. */
#include "product_calls.h"
#include "timing.h"

enum { SMALL_REPEATS = 10, LARGE_REPEATS = 3 };
enum { NAME_WIDTH = 27, SMALL_WIDTH = 24, LARGE_WIDTH = 28 };

typedef struct Case {
    const char *name;
    Operation *operation;
    int64_t small[MAX_SIZES], large[MAX_SIZES];
    const char *passes[3]; /* the endings of their names */
} Case;

#define ALONE {""}
#define LAYER {"_forward", "_backward"}

static const Case cases[] = {
    {"sum", sum, {3001}, {200000003}, ALONE},
    {"scan", scan, {3001}, {50000017}, {"", "_i32"}},
    {"histogram", histogram, {3001}, {400000009}, {"", "_u32"}},
    {"transpose", transpose, {57, 131}, {9001, 11003}, ALONE},
    {"convert", convert, {57, 131}, {9001, 7001}, ALONE},
    {"column_sum", column_sum, {57, 131}, {150001, 1203}, ALONE},
    {"activation", activation, {3001}, {90000049}, LAYER},
    {"dropout", dropout, {3001}, {90000049}, LAYER},
    {"softmax", softmax, {57, 131}, {70001, 1203}, LAYER},
    {"cross_entropy", cross_entropy, {57, 131}, {15001, 9001}, LAYER},
    {"squared_error", squared_error, {3001}, {90000049}, LAYER},
    {"layer_norm", layer_norm, {57, 131}, {70001, 1203}, LAYER},
    {"batch_norm", batch_norm, {570, 13}, {900001, 93}, LAYER},
    {"pooling", pooling, {3, 19, 13, 3, 2}, {77, 113, 93, 3, 2}, LAYER},
    {"embedding", embedding, {57, 301, 131}, {90001, 30011, 1203}, LAYER},
    {"sequence_mean", sequence_mean, {3, 19, 131}, {301, 499, 1203}, LAYER},
    {"optimizer", optimizer, {3001}, {20000003}, {"_step", "_catch_up"}},
    {"sample", sample, {3, 1203, 40}, {3001, 30011, 40}, ALONE},
    {"examples", examples, {57, 131}, {90001, 1203}, {"_gather"}},
    {"matmul", matmul, {157, 131, 93}, {5003, 3001, 4201}, ALONE},
    {"dense", dense, {157, 136, 88}, {30011, 1208, 2200}, {"_forward", "_backward", "_gradients"}},
    {"dense_norm", dense_norm, {157, 136}, {50021, 1208}, LAYER},
    {"dense_pair", dense_pair, {157, 136, 264}, {30011, 600, 2200}, {"_backward"}},
    {"between_attentions", between_attentions, {157, 136}, {50021, 256}, LAYER},
    {"classifier", classifier, {57, 136, 1208}, {7001, 600, 30008}, {"_backward"}},
    {"convolution", convolution, {3, 19, 13, 21, 3}, {77, 57, 88, 136, 3}, LAYER},
    {"gru", gru, {7, 3, 57}, {77, 201, 440}, LAYER},
    {"attention", attention, {1, 3, 57, 40}, {7, 11, 3001, 56}, LAYER},
    {"decode",
     decode,
     {3, 301, 57, 3, 24},
     {7, 70001, 3001, 25, 72},
     {"_pack", "_remember", "_step"}},
};

/* Of a case's operation on one shape. The pool is filled afresh, and the passes run in order. */
static void time_passes(const Bench *bench, const Case *of, const int64_t *sizes, int repeats,
                        Times *times)
{
    fill_pool(bench);
    for (int i = 0; i < COUNT_OF(of->passes) && of->passes[i]; i++) {
        times[i] = time_calls(bench, of->operation, (Call){WW_BF16, sizes, 1 << i}, repeats);
    }
}

/* Bytes. */
static ww_status copy(Call *call)
{
    size_t bytes = (size_t)call->sizes[0];
    const void *from = take_bytes(call, FORWARD, bytes);
    void *to = take_bytes(call, FORWARD, bytes);
    CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, NULL));
    return WW_SUCCESS;
}

/* What this card does in a microsecond, in a large copy and in a large product. */
typedef struct Limits {
    double bytes, flops;
} Limits;

static Limits measure_limits(const Bench *bench)
{
    const Case copying = {"", copy, {1 << 29}, {0}, ALONE};
    const Case multiplying = {"", matmul, {4096, 4096, 4096}, {0}, ALONE};
    Times copied;
    Times multiplied;
    time_passes(bench, &copying, copying.small, LARGE_REPEATS, &copied);
    time_passes(bench, &multiplying, multiplying.small, LARGE_REPEATS, &multiplied);
    return (Limits){copied.bytes / copied.device_us, multiplied.flops / multiplied.device_us};
}

static void print_sizes(const int64_t *sizes, int width)
{
    for (int i = 0; i < MAX_SIZES && sizes[i]; i++) {
        width -= printf(i ? " x %lld" : "  %lld", (long long)sizes[i]);
    }
    printf("%*s", width, "");
}

static void run_case(const Bench *bench, const Case *of, const Limits *limits)
{
    Times small[COUNT_OF(of->passes)] = {0};
    Times large[COUNT_OF(of->passes)] = {0};
    time_passes(bench, of, of->small, limits ? SMALL_REPEATS : 1, small);
    if (limits) {
        time_passes(bench, of, of->large, LARGE_REPEATS, large);
    }
    for (int i = 0; i < COUNT_OF(of->passes) && of->passes[i]; i++) {
        printf("%s%-*s", of->name, NAME_WIDTH - (int)strlen(of->name), of->passes[i]);
        print_sizes(of->small, SMALL_WIDTH);
        printf("%6.1f %7.1f", small[i].host_us, small[i].device_us);
        if (limits) {
            double floor = fmax(large[i].bytes / limits->bytes, large[i].flops / limits->flops);
            print_sizes(of->large, LARGE_WIDTH);
            printf("%7.0f %7.0f%%", large[i].device_us, 100 * floor / large[i].device_us);
        }
        printf("\n");
    }
}

int main(int argc, char **argv)
{
    long has_large = !is_simulated();
    const Setting settings[] = {{"large", &has_large, 0, 1}};
    read_settings(argc, argv, settings, COUNT_OF(settings));

    Bench bench = bench_create((size_t)1 << (is_simulated() && !has_large ? 23 : 31));
    Limits limits = {0};
    if (has_large) {
        struct cudaDeviceProp card;
        CHECK(cudaGetDeviceProperties(&card, 0));
        limits = measure_limits(&bench);
        printf("%s. A copy moves %.0f GB/s, and a large product does %.0f TFLOP/s.\n\n", card.name,
               limits.bytes / 1e3, limits.flops / 1e6);
    }
    printf("%-*s%-*s%6s %7s%-*s%7s %8s\n", NAME_WIDTH, "", SMALL_WIDTH, "  small", "host", "device",
           LARGE_WIDTH, "  large", "device", "of limit");
    for (int i = 0; i < COUNT_OF(cases); i++) {
        run_case(&bench, &cases[i], has_large ? &limits : NULL);
    }
    bench_destroy(&bench);
    report_rung((Row){"every-call", .is_right = true}); /* one that fails ends the program */
    return 0;
}
