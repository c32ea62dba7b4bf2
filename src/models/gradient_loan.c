/* A matrix's gradient is of no use from its update until the backward pass comes back to its layer.
 * So the early layers' part of that array is lent to the arena, for what the late layers keep: and
 * that is just when a pass needs the most memory. */
#include "models/pass.h"

/* A table is left out, since a head may write its gradient first. */
static int64_t start_of_loan(const ww_model *model)
{
    return matrices_before(model, 1);
}

void lend_gradient(Pass *pass, const Layer *layer)
{
    const ww_model *model = pass->model;
    Arena *arena = &pass->arena;
    if (arena->is_planned || !is_training(pass) || model->config.micro_batches > 1) {
        return;
    }
    arena->loan = (char *)(model->gradient + start_of_loan(model));
    for (int p = 0; p < LAYER_PARAMETERS; p++) {
        const Parameter *parameter = layer->parameters[p];
        int64_t end = start_of_loan(model) + (int64_t)(arena->loan_bytes / sizeof(float));
        /* The zeros that pad a matrix are never written again, so the loan ends before any. */
        if (parameter && parameter->kind == PARAMETER_MATRIX && parameter->offset == end &&
            parameter->padded_count == parameter->about.count) {
            arena->loan_bytes += (size_t)parameter->padded_count * sizeof(float);
        }
    }
}

float *gradient_of(Pass *pass, const Parameter *parameter)
{
    int64_t before = parameter->offset - start_of_loan(pass->model);
    if (before >= 0) {
        arena_shrink_loan(&pass->arena, (size_t)before * sizeof(float));
    }
    return pass->model->gradient + parameter->offset;
}
