#include "harness/lesson.h"
#include "kernels/tensor_map.h"
#include "reference/reference.h"

enum { GROUP = 64 };

void group_products(const CUtensorMap *x, float *out, int rows, int k);

/* TMA needs rows that start at multiples of 16 bytes. What lies between them is random. */
static int64_t stride_of(const Problem *problem)
{
    return 8 * (int64_t)blocks_for(setting(problem, "k"), 8);
}

static void launch(const Problem *problem)
{
    ww_tensor x = {.data = problem->input[0],
                   .type = WW_BF16,
                   .rows = setting(problem, "rows"),
                   .columns = setting(problem, "k"),
                   .batches = 1,
                   .stride = stride_of(problem),
                   .box_rows = GROUP};
    CUtensorMap map;
    check_library(ww_map_tensor("the judge", x, &map));
    group_products(&map, problem->output[0], (int)x.rows, (int)x.columns);
}

static Shape shape(const Problem *problem)
{
    int64_t rows = setting(problem, "rows");
    int64_t k = setting(problem, "k");
    return (Shape){
        .input = {rows * stride_of(problem)},
        .output = {rows * GROUP},
        .output_columns = GROUP,
        .terms = k,
        .bytes = (double)rows * (double)(k * sizeof(uint16_t) + GROUP * sizeof(float)),
        .flops = 2.0 * GROUP * (double)(rows * k),
    };
}

static double reference_element(const Problem *problem, int64_t index)
{
    int64_t row = index / GROUP;
    int64_t other = row / GROUP * GROUP + index % GROUP;
    if (other >= setting(problem, "rows")) {
        return 0;
    }
    ww_matrix x = {problem->input[0], stride_of(problem)};
    ww_matrix transpose = {x.data, x.stride, true};
    return reference_matmul_element(x, transpose, setting(problem, "k"), row, other);
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"rows", "k"},
    .shape = shape,
    .input_type = {ELEMENT_BF16},
    .reference_element = reference_element,
    .limit = LIMIT_READ,
    .rungs = {{"yours", launch}},
    .output_names = {"out"},
};
