/* The kernel that reads and writes each array once. */
#pragma once

#include "kernels/optimizer_plan.cuh"
#include "kernels/ptx_beside.cuh"

enum { THREADS = 256, PIECE = VECTOR_ELEMENTS<float>, TILE = THREADS * PIECE };

/* Each fmaf is spelt out. Left to the compiler, a parameter's bits could depend on whether it is
 * updated in a vector or alone. */
template <ww_optimizer_kind KIND>
__device__ void update_one(const ww_optimizer_args *args, Plan plan, float decay, float gradient,
                           float *weight, float *first, float *second)
{
    gradient *= plan.gradient_factor;
    if (KIND == WW_ADAMW) {
        *weight = fmaf(-plan.rate * decay, *weight, *weight);
    } else {
        gradient = fmaf(decay, *weight, gradient);
    }
    if (KIND == WW_SGD) {
        *first = fmaf(args->beta1, *first, gradient);
        *weight = fmaf(-plan.rate, *first, *weight);
        return;
    }
    *first = fmaf(args->beta1, *first, (1 - args->beta1) * gradient);
    *second = fmaf(args->beta2, *second, (1 - args->beta2) * gradient * gradient);
    float size = fmaf(quick_root(*second), plan.root_of_second_correction, args->epsilon);
    *weight = fmaf(-plan.rate, __fdividef(*first * plan.first_correction, size), *weight);
}

template <typename T, int N> __device__ void store_copy(void *copy, int64_t i, Values<N> weights)
{
    store_piece((T *)copy + i, weights);
}

/* What one launch updates, and where it finds its plan. */
typedef struct Update {
    int64_t first, end;
    Plan plan;
    const Plan *device_plan; /* if not NULL, it takes the place of `plan` */
    bool is_aligned;
} Update;

/* No kernel of the step before this one writes the arrays, so their loads need not wait for it.
 * The next kernel does, since it may be one that catches up, and never waits for the plan. */
template <bool CATCHES_UP> __device__ Plan fetch_plan(const Update &update)
{
    if (update.device_plan && !CATCHES_UP) {
        wait_for_previous_kernel();
        allow_next_kernel();
    }
    return update.device_plan || CATCHES_UP ? *update.device_plan : update.plan;
}

/* Catching up runs beside other work, and so must not push that out of L2. */
template <int N, bool CATCHES_UP> __device__ Values<N> load_values(const float *from)
{
    if constexpr (CATCHES_UP && N == PIECE) {
        float4 piece = __ldcs((const float4 *)from);
        return {piece.x, piece.y, piece.z, piece.w};
    } else {
        return widen(load_piece<N>(from));
    }
}

template <bool CATCHES_UP, int N> __device__ void store_values(float *to, Values<N> values)
{
    if constexpr (CATCHES_UP && N == PIECE) {
        const float *e = values.elements;
        store_streaming((float4 *)to, make_float4(e[0], e[1], e[2], e[3]));
    } else {
        store_piece(to, values);
    }
}

/* Where a parameter lies in the tile from `start`, or the nearer end of that. */
__device__ int place_in_tile(int64_t parameter, int64_t start)
{
    return (int)min(max(parameter - start, (int64_t)0), (int64_t)TILE);
}

template <ww_optimizer_kind KIND, bool CATCHES_UP, int N>
__device__ void update_piece(const ww_optimizer_args *args, const Update &update, int64_t start,
                             int place)
{
    int64_t i = start + place;
    bool has_first = KIND != WW_SGD || args->first_moment;
    Values<N> weights = load_values<N, CATCHES_UP>(&args->parameters[i]);
    Values<N> gradients = load_values<N, CATCHES_UP>(&args->gradient[i]);
    Values<N> first = {};
    Values<N> second = {};
    if (has_first) {
        first = load_values<N, CATCHES_UP>(&args->first_moment[i]);
    }
    if (KIND != WW_SGD) {
        second = load_values<N, CATCHES_UP>(&args->second_moment[i]);
    }
    Plan plan = fetch_plan<CATCHES_UP>(update);
    if (plan.is_skipped) {
        return;
    }
    int undecayed = place_in_tile(args->undecayed_first, start);
    int decayed_again = place_in_tile(args->undecayed_first + args->undecayed_count, start);
#pragma unroll
    for (int e = 0; e < N; e++) {
        bool decays = place + e < undecayed || place + e >= decayed_again;
        update_one<KIND>(args, plan, decays ? args->weight_decay : 0, gradients.elements[e],
                         &weights.elements[e], &first.elements[e], &second.elements[e]);
    }
    store_values<CATCHES_UP>(&args->parameters[i], weights);
    if (has_first) {
        store_values<CATCHES_UP>(&args->first_moment[i], first);
    }
    if (KIND != WW_SGD) {
        store_values<CATCHES_UP>(&args->second_moment[i], second);
    }
    if (args->copy) {
        CALL_FOR_TYPE(args->type, store_copy, args->copy, i, weights);
    }
}

/* On the few multiprocessors that another kernel leaves idle, instructions are as scarce as
 * bandwidth. So each rule has a kernel of its own, of which 8 blocks fit. */
template <ww_optimizer_kind KIND, bool CATCHES_UP>
__global__ void __maxnreg__(32) update_parameters(ww_optimizer_args args, Update update)
{
    if (!update.device_plan && !CATCHES_UP) {
        wait_for_previous_kernel();
    }
    if (!update.device_plan || CATCHES_UP) {
        allow_next_kernel();
    }
    int64_t start = update.first + (int64_t)blockIdx.x * TILE;
    int count = place_in_tile(update.end, start);
    if (update.is_aligned && count == TILE) {
        update_piece<KIND, CATCHES_UP, PIECE>(&args, update, start, (int)threadIdx.x * PIECE);
    } else {
#pragma unroll 1
        for (int place = (int)threadIdx.x; place < count; place += THREADS) {
            update_piece<KIND, CATCHES_UP, 1>(&args, update, start, place);
        }
    }
    end_after_previous_kernel();
}
