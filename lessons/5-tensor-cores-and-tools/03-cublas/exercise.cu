/* Write it, in one call.
 *
 * Work out W = X^T G, where X^T is the transpose of X. All three are stored by rows:
 *
 *     X is rows x inputs, and its rows start x_stride elements apart
 *     G is rows x outputs, with no gaps
 *     W is inputs x outputs, with no gaps
 *
 * The judge supplies sgemm, which follows the rules of cublasSgemm and needs no GPU. It computes
 * C = alpha op(A) op(B) + beta C, where op(A) is m x k, op(B) is k x n, and every matrix is stored
 * by columns. `transpose_a` and `transpose_b` stand for CUBLAS_OP_T.
 *
 * The budget: no kernel and no copy of your own. */
extern "C" void sgemm(bool transpose_a, bool transpose_b, int m, int n, int k, float alpha,
                      const float *a, int lda, const float *b, int ldb, float beta, float *c,
                      int ldc);

extern "C" void weight_gradient(const float *x, int x_stride, const float *g, float *w, int rows,
                                int inputs, int outputs)
{
#ifdef STARTER
    /* This would be right if the matrices were stored by columns. */
    sgemm(true, false, inputs, outputs, rows, 1, x, rows, g, rows, 0, w, inputs);
    (void)x_stride;
#else
    /* sgemm sees X^T and G^T, and must leave W^T = G^T X. So G goes first, and X is transposed. */
    sgemm(false, true, outputs, inputs, rows, 1, g, outputs, x, x_stride, 0, w, outputs);
#endif
}
