/* Pads a tensor's channels to whole vectors, and takes the padding off a result. */
#include "kernels/convolution_engine.h"
#include "kernels/divisor.cuh"
#include "kernels/launch.cuh"
#include "kernels/ptx.cuh"
#include "kernels/vectors.cuh"

enum { THREADS = 256 };

/* A thread writes one vector of `to`, which may run from one row into the next. */
template <typename T>
__global__ void __launch_bounds__(THREADS)
    resize(Matrix from, Matrix to, Divisor to_columns, bool accumulate)
{
    int64_t first = ((int64_t)blockIdx.x * THREADS + threadIdx.x) * VECTOR_ELEMENTS<T>;
    int64_t count = to.rows * to.columns - first;
    Division place = divide(first, to_columns);
    int64_t row = place.quotient;
    int column = place.remainder;
    const T *source = (const T *)from.data + row * from.columns;
    wait_for_previous_kernel();
    allow_next_kernel();

    Floats<T> values;
#pragma unroll
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        bool exists = row < from.rows && column < (int)from.columns;
        values.elements[i] = exists ? (float)source[column] : 0;
        if (++column == (int)to.columns) {
            column = 0;
            row++;
            source += from.columns;
        }
    }
    T *target = (T *)to.data + first;
    if (accumulate) {
        Floats<T> old = unpack(load_up_to(target, count));
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            values.elements[i] += old.elements[i];
        }
    }
    store_up_to(target, count, pack(values));
}

template <typename T>
static ww_status launch_typed(Launch launch, Matrix from, Matrix to, bool accumulate)
{
    launch.grid = (unsigned)ww_ceil_div(to.rows * to.columns, THREADS * VECTOR_ELEMENTS<T>);
    return launch_kernel(launch, resize<T>, from, to, divisor_of(to.columns), accumulate);
}

ww_status launch_resize(const char *operation, Matrix from, Matrix to, bool accumulate,
                        ww_stream stream)
{
    Launch launch = {operation, 1, THREADS, 0, stream, true};
    return CALL_FOR_TYPE(to.type, launch_typed, launch, from, to, accumulate);
}
