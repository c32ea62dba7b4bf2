#include "harness/lesson.h"
#include "reference/reference.h"
#include "support/text.h"

#include <cuda_runtime_api.h>
#include <stdlib.h>

enum { GAP = 3 }; /* elements between the rows of X */

void weight_gradient(const float *x, int x_stride, const float *g, float *w, int rows, int inputs,
                     int outputs);
void sgemm(bool transpose_a, bool transpose_b, int m, int n, int k, float alpha, const float *a,
           int lda, const float *b, int ldb, float beta, float *c, int ldc);

/* op(M), which is rows x columns, on the host. A matrix stored by columns is its transpose stored
 * by rows, which is how the reference takes it. */
static ww_matrix download(const float *device_data, int leading, bool transpose, int rows,
                          int columns)
{
    int length = transpose ? columns : rows;
    int count = transpose ? rows : columns;
    size_t bytes = (size_t)length * sizeof(float);
    float *data = allocate((size_t)count, bytes);
    cudaMemcpy2D(data, bytes, device_data, (size_t)leading * sizeof(float), bytes, (size_t)count,
                 cudaMemcpyDeviceToHost);
    return (ww_matrix){.data = data, .stride = length, .transposed = !transpose};
}

static bool is_long_enough(const char *name, int leading, int column_length)
{
    if (leading < column_length) {
        reject_answer(format_text("sgemm's %s is %d, but a stored column has %d elements", name,
                                  leading, column_length));
    }
    return leading >= column_length;
}

void sgemm(bool transpose_a, bool transpose_b, int m, int n, int k, float alpha, const float *a,
           int lda, const float *b, int ldb, float beta, float *c, int ldc)
{
    if (m <= 0 || n <= 0 || k <= 0 || !is_long_enough("lda", lda, transpose_a ? k : m) ||
        !is_long_enough("ldb", ldb, transpose_b ? n : k) || !is_long_enough("ldc", ldc, m)) {
        return;
    }
    ww_matrix left = download(a, lda, transpose_a, m, k);
    ww_matrix right = download(b, ldb, transpose_b, k, n);
    float *result = (float *)download(c, ldc, false, m, n).data;
    for (int64_t i = 0; i < (int64_t)m * n; i++) {
        double sum = reference_matmul_element(left, right, k, i % m, i / m);
        result[i] = (float)(alpha * sum + (beta == 0 ? 0 : beta * result[i]));
    }
    size_t bytes = (size_t)m * sizeof(float);
    cudaMemcpy2D(c, (size_t)ldc * sizeof(float), result, bytes, bytes, (size_t)n,
                 cudaMemcpyHostToDevice);
    free((void *)left.data);
    free((void *)right.data);
    free(result);
}

static void launch(const Problem *problem)
{
    int inputs = (int)setting(problem, "inputs");
    weight_gradient(problem->input[0], inputs + GAP, problem->input[1], problem->output[0],
                    (int)setting(problem, "rows"), inputs, (int)setting(problem, "outputs"));
}

static Shape shape(const Problem *problem)
{
    int64_t rows = setting(problem, "rows");
    int64_t inputs = setting(problem, "inputs");
    int64_t outputs = setting(problem, "outputs");
    return (Shape){
        .input = {rows * (inputs + GAP), rows * outputs},
        .output = {inputs * outputs},
        .output_columns = outputs,
        .terms = rows,
    };
}

static double reference_element(const Problem *problem, int64_t index)
{
    int64_t outputs = setting(problem, "outputs");
    ww_matrix x = {
        .data = problem->input[0], .stride = setting(problem, "inputs") + GAP, .transposed = true};
    ww_matrix g = {.data = problem->input[1], .stride = outputs};
    return reference_matmul_element(x, g, setting(problem, "rows"), index / outputs,
                                    index % outputs);
}

const Lesson lesson = {
    .source = __FILE__,
    .sizes = {"inputs", "outputs", "rows"},
    .shape = shape,
    .reference_element = reference_element,
    .rungs = {{"yours", launch}},
    .output_names = {"w"},
};
