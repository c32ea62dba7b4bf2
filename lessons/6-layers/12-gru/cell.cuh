/* The arithmetic of one unit of one sequence at one step, which every rung shares. */
#pragma once

#include "layer.h"

typedef struct Cell {
    int step, sequence, unit;
} Cell;

/* Its place in a sequence that has an element for each unit, or for each gate of each unit. */
__device__ inline int64_t unit_index(const Layer &l, Cell cell)
{
    return ((int64_t)cell.step * l.batch + cell.sequence) * l.hidden + cell.unit;
}

__device__ inline int64_t gate_index(const Layer &l, Cell cell, int gate)
{
    return (((int64_t)cell.step * l.batch + cell.sequence) * GATES + gate) * l.hidden + cell.unit;
}

__device__ inline float previous_state(const Layer &l, Cell cell)
{
    cell.step--;
    return cell.step < 0 ? 0.0f : (float)l.y[unit_index(l, cell)];
}

__device__ inline float sigmoid(float x)
{
    return __fdividef(1, 1 + __expf(-x));
}

/* Given the unit's three elements of W_h h, it stores and returns its next state. */
__device__ inline __half forward_cell(const Layer &l, Cell cell, const float hidden_sums[GATES])
{
    float from_x[GATES], from_h[GATES];
    for (int gate = 0; gate < GATES; gate++) {
        int row = gate * l.hidden + cell.unit;
        from_x[gate] = l.input_sums[gate_index(l, cell, gate)] + (float)l.input_bias[row];
        from_h[gate] = hidden_sums[gate] + (float)l.hidden_bias[row];
    }
    float r = sigmoid(from_x[RESET] + from_h[RESET]);
    float z = sigmoid(from_x[UPDATE] + from_h[UPDATE]);
    float n = tanhf(from_x[NEW] + r * from_h[NEW]);
    __half state = (1 - z) * n + z * previous_state(l, cell);
    l.gates[unit_index(l, cell)] = {r, z, n, from_h[NEW]};
    l.y[unit_index(l, cell)] = state;
    return state;
}

/* What a step hands back to the one before. */
typedef struct Handed {
    float direct;
    __half grad_hidden_sums[GATES];
} Handed;

/* `from_later` is the gradient that reaches the state from the next step. */
__device__ inline Handed backward_cell(const Layer &l, Cell cell, float from_later)
{
    Gates g = l.gates[unit_index(l, cell)];
    float dh = (float)l.grad_y[unit_index(l, cell)] + from_later;
    float dn = dh * (1 - g.update) * (1 - g.candidate * g.candidate);
    float dz = dh * (previous_state(l, cell) - g.candidate) * g.update * (1 - g.update);
    float dr = dn * g.hidden_new * g.reset * (1 - g.reset);
    const __half grad_input_sums[GATES] = {dr, dz, dn};
    Handed handed = {dh * g.update, {dr, dz, dn * g.reset}};
    for (int gate = 0; gate < GATES; gate++) {
        l.grad_input_sums[gate_index(l, cell, gate)] = grad_input_sums[gate];
        l.grad_hidden_sums[gate_index(l, cell, gate)] = handed.grad_hidden_sums[gate];
    }
    return handed;
}
