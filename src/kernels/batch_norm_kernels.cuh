/* Batch norm's kernels. Each pass has three: one adds up parts of the matrix, a small one finishes
 * each channel's totals, and one reads the matrix again to write the result. */
#pragma once

#include "kernels/batch_norm_walk.cuh"
#include "kernels/rows.cuh"

#include <warpwise/batch_norm.h>

typedef struct alignas(VECTOR_BYTES) Channel {
    float mean, inverse_deviation;
    float scale, bias; /* the scale is the weight times the inverse deviation */
} Channel;

__device__ inline float inverse_deviation_of(const ww_batch_norm_args &args, int c)
{
    return args.training ? args.inverse_deviation[c]
                         : rsqrtf(args.running_variance[c] + args.epsilon);
}

template <typename T> __device__ Channel channel_of(const ww_batch_norm_args &args, int c)
{
    float weight = args.weight ? (float)((const T *)args.weight)[c] : 1;
    float bias = args.bias ? (float)((const T *)args.bias)[c] : 0;
    float mean = (args.training ? args.mean : args.running_mean)[c];
    float inverse_deviation = inverse_deviation_of(args, c);
    return {mean, inverse_deviation, weight * inverse_deviation, bias};
}

template <typename T>
__device__ void look_up_layer(const Walk &walk, const ww_batch_norm_args &args, Channel *channels)
{
    look_up_channels<T>(walk, channels, [&](int c) { return channel_of<T>(args, c); });
}

/* Both passes call this, and so agree to the bit on where the ReLU is open. The mean comes off
 * first: folded into the bias, a large one would round the output away. */
__device__ inline float before_relu(const Channel &channel, float x)
{
    return fmaf(x - channel.mean, channel.scale, channel.bias);
}

__device__ inline float through_relu(const Channel &channel, bool has_relu, float x, float gradient)
{
    return has_relu && before_relu(channel, x) <= 0 ? 0 : gradient;
}

/* The partials that belong to one channel: those of every part, in each of its columns. A team of
 * rows.cuh finishes each channel. */
template <typename Total> struct Partials {
    const Total *all;
    int parts, copies; /* of a channel in a line: a power of two */
};

template <typename Total, typename Visit>
__device__ void visit_partials(Partials<Total> partials, int64_t channels, Visit visit)
{
    int count = row_of_team() < channels ? partials.parts * partials.copies : 0;
    int copy_bits = __ffs(partials.copies) - 1;
#pragma unroll 4
    for (int i = (int)threadIdx.x; i < count; i += (int)blockDim.x) {
        int64_t column = (i & (partials.copies - 1)) * channels + row_of_team();
        visit(partials.all[column * partials.parts + (i >> copy_bits)]);
    }
}

/* The forward pass. Statistics are those of a channel's values less its first. A large mean then
 * never enters the arithmetic, and Welford's update copes with a first value that is far out. */

typedef struct Moments {
    float count, mean;
    float squares; /* of the deviations from that mean, added up */
} Moments;

__device__ inline Moments merged(Moments a, Moments b)
{
    float count = a.count + b.count;
    float share = __fdividef(b.count, fmaxf(count, 1));
    float gap = b.mean - a.mean;
    return {count, a.mean + gap * share, a.squares + b.squares + gap * share * gap * a.count};
}

template <typename T> struct Measuring {
    static const bool HAS_RESULT = false;
    float origins[VECTOR_ELEMENTS<T>];
    Moments moments[VECTOR_ELEMENTS<T>];
    float turns;

    /* Only a thread's last vector can be short, so the elements that exist have the same count. */
    __device__ void take(Loaded<T, 1> loaded, int count)
    {
        Floats<T> x = unpack(loaded.from[0]);
        float share = quick_reciprocal(++turns);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            if (i < count) {
                float value = x.elements[i] - origins[i];
                float gap = value - moments[i].mean;
                moments[i].count = turns;
                moments[i].mean += gap * share;
                moments[i].squares += gap * (value - moments[i].mean);
            }
        }
    }
};

template <typename T>
__global__ void __launch_bounds__(THREADS)
    measure_parts(Walk walk, const T *input, Moments *partials)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    Measuring<T> work = {};
    look_up_channels<T>(walk, work.origins, [&](int c) { return (float)input[c]; });
    walk_lines<T>(walk, {input}, NULL, &work);
    store_partials<T>(walk, work.moments, partials);
}

__device__ inline void move_towards(float *running, float value, float momentum)
{
    *running = (1 - momentum) * *running + momentum * value;
}

template <typename T>
__global__ void finish_statistics(ww_batch_norm_args args, Partials<Moments> partials)
{
    allow_next_kernel();
    wait_for_previous_kernel();
    int64_t c = row_of_team();
    bool is_leader = threadIdx.x == 0 && c < args.channels;
    float origin = is_leader && args.rows > 0 ? (float)((const T *)args.input)[c] : 0;
    float rows = (float)args.rows;
    float sum = 0;
    visit_partials(partials, args.channels, [&](Moments part) { sum += part.count * part.mean; });
    float mean = team_sums({sum, 0}).x / fmaxf(rows, 1);
    float squares = 0;
    visit_partials(partials, args.channels, [&](Moments part) {
        squares += part.squares + part.count * (part.mean - mean) * (part.mean - mean);
    });
    squares = team_sums({squares, 0}).x;
    if (!is_leader) {
        return;
    }
    mean += origin;
    args.mean[c] = mean;
    args.inverse_deviation[c] = rsqrtf(squares / fmaxf(rows, 1) + args.epsilon);
    if (args.running_mean && args.rows > 0) {
        move_towards(&args.running_mean[c], mean, args.momentum);
    }
    if (args.running_variance && args.rows > 1) {
        move_towards(&args.running_variance[c], squares / (rows - 1), args.momentum);
    }
}

template <typename T> struct Normalizing {
    static const bool HAS_RESULT = true;
    bool has_relu;
    Channel channels[VECTOR_ELEMENTS<T>];

    __device__ Packed<T> take(Loaded<T, 1> loaded, int) const
    {
        Floats<T> values = unpack(loaded.from[0]);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            float y = before_relu(channels[i], values.elements[i]);
            values.elements[i] = has_relu && y < 0 ? 0 : y;
        }
        return pack(values);
    }
};

template <typename T>
__global__ void __launch_bounds__(THREADS) normalize(Walk walk, ww_batch_norm_args args)
{
    wait_for_previous_kernel();
    Normalizing<T> work = {args.relu};
    look_up_layer<T>(walk, args, work.channels);
    walk_lines<T>(walk, {(const T *)args.input}, (T *)args.output, &work);
}

/* The backward pass. */

typedef struct Sums {
    float gradient;
    float product; /* of the gradient and the input's deviation from the mean */
} Sums;

__device__ inline Sums merged(Sums a, Sums b)
{
    return {a.gradient + b.gradient, a.product + b.product};
}

__device__ inline void add_term(Sums *sums, const Channel &channel, bool has_relu, float x,
                                float upstream)
{
    float gradient = through_relu(channel, has_relu, x, upstream);
    sums->gradient += gradient;
    sums->product += gradient * (x - channel.mean);
}

template <typename T> struct Summing {
    static const bool HAS_RESULT = false;
    bool has_relu;
    Channel channels[VECTOR_ELEMENTS<T>];
    Sums sums[VECTOR_ELEMENTS<T>];

    /* An element that does not exist was loaded with a gradient of zero. */
    __device__ void take(Loaded<T, 2> loaded, int)
    {
        Floats<T> x = unpack(loaded.from[0]);
        Floats<T> upstream = unpack(loaded.from[1]);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            add_term(&sums[i], channels[i], has_relu, x.elements[i], upstream.elements[i]);
        }
    }
};

template <typename T>
__global__ void __launch_bounds__(THREADS)
    sum_gradient_parts(Walk walk, ww_batch_norm_args args, Sums *partials)
{
    wait_for_previous_kernel();
    Summing<T> work = {args.relu};
    look_up_layer<T>(walk, args, work.channels);
    walk_lines<T>(walk, {(const T *)args.input, (const T *)args.grad_output}, NULL, &work);
    allow_next_kernel();
    store_partials<T>(walk, work.sums, partials);
}

/* What reaches an input by way of its channel's statistics, and comes off its gradient. */
typedef struct Correction {
    float constant;
    float slope; /* times the input's deviation from the mean */
} Correction;

__device__ inline void give_gradient(float *gradients, float value, bool accumulate)
{
    if (gradients) {
        gradients[row_of_team()] = accumulate ? gradients[row_of_team()] + value : value;
    }
}

static __global__ void finish_gradients(ww_batch_norm_args args, Partials<Sums> partials,
                                        Correction *corrections)
{
    allow_next_kernel();
    wait_for_previous_kernel();
    bool is_leader = threadIdx.x == 0 && row_of_team() < args.channels;
    float inverse_deviation = is_leader ? inverse_deviation_of(args, (int)row_of_team()) : 0;
    Sums sums = {};
    visit_partials(partials, args.channels, [&](Sums part) { sums = merged(sums, part); });
    auto [grad_bias, product] = team_sums({sums.gradient, sums.product});
    if (is_leader) {
        float grad_weight = product * inverse_deviation;
        float rows = (float)args.rows;
        give_gradient(args.grad_bias, grad_bias, args.accumulate);
        give_gradient(args.grad_weight, grad_weight, args.accumulate);
        corrections[row_of_team()] = {grad_bias / rows, grad_weight / rows * inverse_deviation};
    }
}

typedef struct Facts {
    Channel channel;
    Correction correction;
} Facts;

template <typename T>
__device__ void look_up_facts(const Walk &walk, const ww_batch_norm_args &args,
                              const Correction *corrections, Facts *facts)
{
    look_up_channels<T>(walk, facts, [&](int c) -> Facts {
        return {channel_of<T>(args, c), args.training ? corrections[c] : Correction{}};
    });
}

/* The gradient of an input, from that of the value before the ReLU. */
__device__ inline float corrected(const Facts &facts, bool is_training, float x, float gradient)
{
    if (is_training) {
        gradient -= facts.correction.constant + facts.correction.slope * (x - facts.channel.mean);
    }
    return gradient * facts.channel.scale;
}

template <typename T> struct Correcting {
    static const bool HAS_RESULT = true;
    bool has_relu, is_training;
    Facts facts[VECTOR_ELEMENTS<T>];

    __device__ Packed<T> take(Loaded<T, 2> loaded, int) const
    {
        Floats<T> x = unpack(loaded.from[0]);
        Floats<T> gradients = unpack(loaded.from[1]);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            float gradient =
                through_relu(facts[i].channel, has_relu, x.elements[i], gradients.elements[i]);
            gradients.elements[i] = corrected(facts[i], is_training, x.elements[i], gradient);
        }
        return pack(gradients);
    }
};

template <typename T>
__global__ void __launch_bounds__(THREADS)
    correct_gradients(Walk walk, ww_batch_norm_args args, const Correction *corrections)
{
    wait_for_previous_kernel();
    Correcting<T> work = {args.relu, args.training};
    look_up_facts<T>(walk, args, corrections, work.facts);
    walk_lines<T>(walk, {(const T *)args.input, (const T *)args.grad_output}, (T *)args.grad_input,
                  &work);
}
