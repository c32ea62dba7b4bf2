/* An update only moves bytes, and a forward pass mostly multiplies, with a few multiprocessors to
 * spare. So a step updates only the first layers' matrices. The next forward pass has each of the
 * others updated just in time, beside the call before the one that reads it. */
#include "models/pass.h"

/* The forward pass may take several layers in one call. This is the first of the call after. */
static int next_call(const Pass *pass, int layer)
{
    int count = pass->model->network->count;
    do {
        layer++;
    } while (layer < count && !pass->starts_call[layer]);
    return layer;
}

/* The end of what is read by the first call, after this one, that has matrices of its own. */
static int64_t needed_after(const Pass *pass, int call)
{
    const ww_model *model = pass->model;
    int layer = next_call(pass, call);
    int64_t so_far = matrices_before(model, layer);
    int64_t end = so_far;
    while (end == so_far && layer < model->network->count) {
        layer = next_call(pass, layer);
        end = matrices_before(model, layer);
    }
    return end;
}

/* A launch takes at least `least_update` parameters, and leaves no fewer. */
static int64_t worth_a_launch(const Pass *pass, int64_t first, int64_t end)
{
    int64_t all = pass->model->trained_end;
    end = ww_max(end, first + pass->least_update);
    return all - end < pass->least_update ? all : end;
}

int64_t pass_can_defer(const Pass *pass)
{
    return pass->model->trained_end - worth_a_launch(pass, 0, needed_after(pass, -1));
}

void catch_up_beside(Pass *pass, int call)
{
    if (!pass->arena.is_planned) {
        pass->starts_call[call] = true;
    }
    if (!is_launching(pass) || pass->stale_count == 0) {
        return;
    }
    const ww_model *model = pass->model;
    int64_t first = model->trained_end - pass->stale_count;
    int64_t needed = needed_after(pass, call);
    if (needed > first) {
        int64_t count = worth_a_launch(pass, first, needed) - first;
        pass->status = ww_optimizer_catch_up(pass->update, first, count, model->update_workspace,
                                             pass->stream);
        pass->stale_count -= count;
    }
}
