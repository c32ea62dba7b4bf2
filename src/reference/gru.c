#include "reference/gru.h"

#include "reference/reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { RESET, UPDATE, NEW, GATES };

/* Where one step of one sequence finds its x and its h. */
typedef struct Step {
    const ww_gru_args *args;
    const double *output;
    int64_t sequence, number;
} Step;

typedef struct Gates {
    double reset, update, candidate, hidden_new;
} Gates;

static double element_or_zero(const void *array, int64_t index)
{
    return array ? ((const float *)array)[index] : 0;
}

static int64_t row_of(Step step)
{
    const ww_gru_args *args = step.args;
    return args->batch_major ? step.sequence * args->steps + step.number
                             : step.number * args->batch + step.sequence;
}

static double input_of(Step step, int64_t i)
{
    return element_or_zero(step.args->input, row_of(step) * step.args->inputs + i);
}

static double state_before(Step step, int64_t unit)
{
    if (step.number == 0) {
        return element_or_zero(step.args->initial_state, step.sequence * step.args->hidden + unit);
    }
    step.number--;
    return step.output[row_of(step) * step.args->hidden + unit];
}

static Gates gates_of(Step step, int64_t unit)
{
    const ww_gru_args *args = step.args;
    double from_input[GATES];
    double from_state[GATES];
    for (int gate = 0; gate < GATES; gate++) {
        int64_t row = gate * args->hidden + unit;
        from_input[gate] = element_or_zero(args->input_bias, row);
        for (int64_t i = 0; i < args->inputs; i++) {
            from_input[gate] +=
                element_or_zero(args->input_weight, row * args->inputs + i) * input_of(step, i);
        }
        from_state[gate] = element_or_zero(args->hidden_bias, row);
        for (int64_t i = 0; i < args->hidden; i++) {
            from_state[gate] += element_or_zero(args->hidden_weight, row * args->hidden + i) *
                                state_before(step, i);
        }
    }
    double reset = reference_activation(WW_SIGMOID, from_input[RESET] + from_state[RESET]);
    double update = reference_activation(WW_SIGMOID, from_input[UPDATE] + from_state[UPDATE]);
    return (Gates){reset, update, tanh(from_input[NEW] + reset * from_state[NEW]), from_state[NEW]};
}

void reference_gru_forward(const ww_gru_args *args, double *output, double *final_state)
{
    for (int64_t sequence = 0; sequence < args->batch; sequence++) {
        Step step = {args, output, sequence, 0};
        for (; step.number < args->steps; step.number++) {
            for (int64_t unit = 0; unit < args->hidden; unit++) {
                Gates gates = gates_of(step, unit);
                output[row_of(step) * args->hidden + unit] =
                    (1 - gates.update) * gates.candidate + gates.update * state_before(step, unit);
            }
        }
        for (int64_t unit = 0; unit < args->hidden; unit++) {
            final_state[sequence * args->hidden + unit] = state_before(step, unit);
        }
    }
}

/* Adds what one unit's gradient contributes to all the others. */
static void back_through_unit(Step step, int64_t unit, double grad, double *grad_before,
                              GruGradients gradients)
{
    const ww_gru_args *args = step.args;
    Gates g = gates_of(step, unit);
    double of_new = grad * (1 - g.update) * (1 - g.candidate * g.candidate);
    double of_reset = of_new * g.hidden_new * g.reset * (1 - g.reset);
    double of_update = grad * (state_before(step, unit) - g.candidate) * g.update * (1 - g.update);
    const double to_input[] = {of_reset, of_update, of_new};
    const double to_state[] = {of_reset, of_update, of_new * g.reset};
    grad_before[unit] += grad * g.update;
    for (int gate = 0; gate < GATES; gate++) {
        int64_t row = gate * args->hidden + unit;
        gradients.input_bias[row] += to_input[gate];
        for (int64_t i = 0; i < args->inputs; i++) {
            int64_t at = row * args->inputs + i;
            gradients.input_weight[at] += to_input[gate] * input_of(step, i);
            gradients.input[row_of(step) * args->inputs + i] +=
                to_input[gate] * element_or_zero(args->input_weight, at);
        }
        gradients.hidden_bias[row] += to_state[gate];
        for (int64_t i = 0; i < args->hidden; i++) {
            int64_t at = row * args->hidden + i;
            gradients.hidden_weight[at] += to_state[gate] * state_before(step, i);
            grad_before[i] += to_state[gate] * element_or_zero(args->hidden_weight, at);
        }
    }
}

static void clear(double *values, int64_t count)
{
    memset(values, 0, (size_t)count * sizeof *values);
}

void reference_gru_backward(const ww_gru_args *args, const double *output, GruGradients gradients)
{
    int64_t hidden = args->hidden;
    clear(gradients.input, args->steps * args->batch * args->inputs);
    clear(gradients.input_weight, GATES * hidden * args->inputs);
    clear(gradients.hidden_weight, GATES * hidden * hidden);
    clear(gradients.input_bias, GATES * hidden);
    clear(gradients.hidden_bias, GATES * hidden);
    double *grad_after = calloc((size_t)hidden + 1, sizeof *grad_after);
    if (!grad_after) {
        abort();
    }
    for (int64_t sequence = 0; sequence < args->batch; sequence++) {
        double *grad_state = gradients.initial_state + sequence * hidden;
        for (int64_t unit = 0; unit < hidden; unit++) {
            grad_state[unit] = element_or_zero(args->grad_final_state, sequence * hidden + unit);
        }
        for (Step step = {args, output, sequence, args->steps - 1}; step.number >= 0;
             step.number--) {
            memcpy(grad_after, grad_state, (size_t)hidden * sizeof *grad_after);
            clear(grad_state, hidden);
            for (int64_t unit = 0; unit < hidden; unit++) {
                double own = element_or_zero(args->grad_output, row_of(step) * hidden + unit);
                back_through_unit(step, unit, grad_after[unit] + own, grad_state, gradients);
            }
        }
    }
    free(grad_after);
}
