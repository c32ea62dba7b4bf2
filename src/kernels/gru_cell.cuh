/* One unit of one sequence, which is one thread's work: its arithmetic, forward and backward, and
 * its places in the arrays. A load leaves its values as they are, so that nothing waits for them
 * until they are used.
 *
 * A row of `saved` holds the arguments of the three gates, and then W_hn h + b_hn. The gates
 * themselves would not do: rounded to 16 bits, one that is nearly open loses its slope. */
#pragma once

#include "kernels/activation.cuh"
#include "kernels/gru_recurrence.h"
#include "kernels/vectors.cuh"

enum { HIDDEN_NEW = GATES };

typedef struct Cell {
    int64_t sequence, unit;
} Cell;

template <typename T> struct PerGate {
    T of[GATES];
};

/* What is known of each gate, and apart from those, of W_hn h + b_hn. */
template <typename T> struct Parts {
    T of[WW_GRU_SAVED];
};

__device__ inline int64_t row_of(const Recurrence &r, Cell cell, int64_t step)
{
    return step * r.step_rows + cell.sequence * r.sequence_rows;
}

__device__ inline int64_t state_index(const Recurrence &r, Cell cell)
{
    return cell.sequence * r.args.hidden + cell.unit;
}

template <typename T> __device__ T element_or_zero(const void *array, int64_t index)
{
    return array ? ((const T *)array)[index] : T{};
}

template <typename T> __device__ T load_previous_state(const Recurrence &r, Cell cell, int64_t step)
{
    if (step == 0) {
        return element_or_zero<T>(r.args.initial_state, state_index(r, cell));
    }
    return ((const T *)r.args.output)[row_of(r, cell, step - 1) * r.args.hidden + cell.unit];
}

/* The shorter way errs by about 1e-7, which is nothing beside a 16-bit state's rounding. */
template <typename T> __device__ float tanh_for(float x)
{
    return sizeof(T) == sizeof(float) ? tanhf(x) : 2 * logistic(2 * x) - 1;
}

template <typename T> __device__ Parts<float> load_biases(const Recurrence &r, Cell cell)
{
    Parts<float> biases = {};
    for (int gate = 0; gate < GATES; gate++) {
        int64_t i = gate * r.args.hidden + cell.unit;
        biases.of[gate] = (float)element_or_zero<T>(r.args.input_bias, i);
        biases.of[gate == NEW ? HIDDEN_NEW : gate] +=
            (float)element_or_zero<T>(r.args.hidden_bias, i);
    }
    return biases;
}

template <typename T>
__device__ PerGate<T> load_input_sums(const Recurrence &r, Cell cell, int64_t step)
{
    const T *from = (const T *)r.input_sums + row_of(r, cell, step) * r.sums_stride + cell.unit;
    return {{from[0], from[r.args.hidden], from[2 * r.args.hidden]}};
}

/* As much of the gates' arguments as does not depend on the state. */
template <typename T> __device__ Parts<float> start_arguments(Parts<float> biases, PerGate<T> input)
{
    for (int gate = 0; gate < GATES; gate++) {
        biases.of[gate] += (float)input.of[gate];
    }
    return biases;
}

/* Completes the arguments with W_h h, and returns the next state. */
template <typename T> __device__ T advance(Parts<float> *arguments, PerGate<float> hidden, T state)
{
    float *of = arguments->of;
    of[RESET] += hidden.of[RESET];
    of[UPDATE] += hidden.of[UPDATE];
    of[HIDDEN_NEW] += hidden.of[NEW];
    of[NEW] += logistic(of[RESET]) * of[HIDDEN_NEW];
    float candidate = tanh_for<T>(of[NEW]);
    return (T)(candidate + logistic(of[UPDATE]) * ((float)state - candidate));
}

template <typename T>
__device__ void store_step(const Recurrence &r, Cell cell, int64_t step, Parts<float> arguments,
                           T state)
{
    int64_t start = row_of(r, cell, step) * r.args.hidden;
    ((T *)r.args.output)[start + cell.unit] = state;
    if (r.args.saved) {
        T *saved = (T *)r.args.saved + WW_GRU_SAVED * start + cell.unit;
        for (int part = 0; part < WW_GRU_SAVED; part++) {
            saved[part * r.args.hidden] = (T)arguments.of[part];
        }
    }
}

template <typename T> __device__ void store_state(const Recurrence &r, Cell cell, void *to, T state)
{
    if (to) {
        ((T *)to)[state_index(r, cell)] = state;
    }
}

/* What the backward pass reads of one step. */
template <typename T> struct Record {
    Parts<T> arguments;
    T previous_state, grad_output;
};

template <typename T> __device__ Record<T> load_record(const Recurrence &r, Cell cell, int64_t step)
{
    int64_t start = row_of(r, cell, step) * r.args.hidden;
    const T *saved = (const T *)r.args.saved + WW_GRU_SAVED * start + cell.unit;
    Record<T> record;
    for (int part = 0; part < WW_GRU_SAVED; part++) {
        record.arguments.of[part] = saved[part * r.args.hidden];
    }
    record.previous_state = load_previous_state<T>(r, cell, step);
    record.grad_output = element_or_zero<T>(r.args.grad_output, start + cell.unit);
    return record;
}

/* How a step's state changes with each argument, and directly with the state before it. */
typedef struct Slopes {
    Parts<float> arguments;
    float previous_state;
} Slopes;

template <typename T> __device__ Slopes slopes_at(const Record<T> &record)
{
    const T *of = record.arguments.of;
    float reset = logistic((float)of[RESET]);
    float update = logistic((float)of[UPDATE]);
    float share = logistic(-(float)of[UPDATE]); /* 1 - update, with all its digits */
    float candidate = tanh_for<T>((float)of[NEW]);
    Parts<float> slopes;
    slopes.of[NEW] = share * (1 - candidate * candidate);
    slopes.of[HIDDEN_NEW] = slopes.of[NEW] * reset;
    slopes.of[RESET] = slopes.of[HIDDEN_NEW] * (1 - reset) * (float)of[HIDDEN_NEW];
    slopes.of[UPDATE] = ((float)record.previous_state - candidate) * update * share;
    return {slopes, update};
}

__device__ inline Parts<float> gradients_for(Slopes slopes, float grad_state)
{
    for (int part = 0; part < WW_GRU_SAVED; part++) {
        slopes.arguments.of[part] *= grad_state;
    }
    return slopes.arguments;
}

/* The gradient of that gate's part of W_h h. */
__device__ inline float hidden_part(const Parts<float> &gradients, int gate)
{
    return gradients.of[gate == NEW ? HIDDEN_NEW : gate];
}

template <typename T>
__device__ void store_gradients(const Recurrence &r, Cell cell, int64_t step,
                                Parts<float> gradients, T previous_state)
{
    int64_t row = row_of(r, cell, step);
    for (int gate = 0; gate < GATES; gate++) {
        int64_t i = row * r.sums_stride + gate * r.args.hidden + cell.unit;
        ((T *)r.grad_input_sums)[i] = (T)gradients.of[gate];
        ((T *)r.grad_hidden_sums)[i] = (T)hidden_part(gradients, gate);
    }
    ((T *)r.previous_states)[row * r.state_stride + cell.unit] = previous_state;
}
