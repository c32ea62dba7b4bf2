/* The loop of a consumer warpgroup, which is the same in all three passes. A step multiplies the
 * own tiles by the passing ones to get scores, turns those into weights, rounds the weights, and
 * adds the passing tiles, so weighted, to its sums. A Forward or a Backward says how. */
#pragma once

#include "kernels/attention_wgmma_backward.cuh"
#include "kernels/attention_wgmma_forward.cuh"

__device__ inline void arrive_as_warp(Mbarrier *barrier)
{
    __syncwarp();
    if (lane_index() == 0) {
        mbarrier_arrive(barrier);
    }
}

template <typename Work> __device__ void wait_for_sums(Work &work, unsigned stage)
{
    wgmma_wait<0>();
    work.pin_sums();
    arrive_as_warp(&work.shared->emptied[stage]);
}

template <typename Work> __device__ void add_to_sums(Work &work, unsigned stage)
{
    wgmma_fence();
    work.start_sums(stage);
    wgmma_commit();
    wait_for_sums(work, stage);
}

/* With nothing else of this warpgroup's under way. */
template <bool IS_FIRST, typename Work, typename Ring>
__device__ void find_weights(Work &work, Ring &ring, int step)
{
    ring.wait_until_filled();
    wgmma_fence();
    work.start_scores(ring.stage);
    work.template weigh<0, IS_FIRST>(ring.stage, step);
    work.template round_weights<IS_FIRST>(step);
}

/* A step's sums are put off to the next step, so that the tensor cores have them to do while that
 * one's exponentials are taken. */
template <typename Work, typename Ring>
__device__ void run_overlapped_steps(Work &work, Ring &ring, int steps)
{
    find_weights<true>(work, ring, steps);
    unsigned previous = ring.stage;
    ring.advance(steps > 1);
    ring.wait_until_filled();
#pragma unroll 1
    for (int step = steps - 1; step > 0; step--) {
        unsigned stage = ring.stage;
        wgmma_fence();
        work.start_scores(stage);
        work.start_sums(previous);
        wgmma_commit();
        work.template weigh<1, false>(stage, step);
        /* ptxas would move the wait for the sums up before the exponentials, but not past a loop.
         * So this one stands between, even in the last step, which finds its own stage filled. */
        ring.advance(step > 1);
        ring.wait_until_filled();
        wait_for_sums(work, previous);
        work.template round_weights<false>(step);
        previous = stage;
    }
    add_to_sums(work, previous);
    ring.advance();
}

template <typename Work, typename Ring>
__device__ void run_single_steps(Work &work, Ring &ring, int steps)
{
#pragma unroll 1
    for (int step = steps; step > 0; step--) {
        find_weights<false>(work, ring, step);
        add_to_sums(work, ring.stage);
        ring.advance();
    }
}

template <typename Ring> __device__ void skip_steps(Ring &ring, int steps)
{
#pragma unroll 1
    for (; steps > 0; steps--) {
        ring.wait_until_filled();
        arrive_as_warp(&ring.shared->emptied[ring.stage]);
        ring.advance();
    }
}

template <typename T, Pass PASS, int WIDTH>
__device__ void run_task(const Job &job, const Task &task, Ring<PASS, WIDTH> &ring, int consumer)
{
    typedef std::conditional_t<PASS == FORWARD, Forward<T, WIDTH>, Backward<PASS, T, WIDTH>> Work;
    Work work = {job, task, ring.shared};
    work.begin(consumer);
    if (!Work::IS_CRAMPED) {
        /* The own tiles are in registers, so the next task's can come. */
        arrive_as_warp(&ring.shared->accepted[consumer]);
    }
    skip_steps(ring, task.group_steps - task.steps);
    work.pin_sums();
    if constexpr (Work::IS_CRAMPED) {
        run_single_steps(work, ring, task.steps);
        arrive_as_warp(&ring.shared->accepted[consumer]);
    } else if (task.steps > 0) {
        run_overlapped_steps(work, ring, task.steps);
    }
    wait_for_tma_stores<0>();
    __syncwarp();
    work.finish(consumer);
}

__device__ inline Task uniform_task(Task task)
{
    return {uniform(task.batch), uniform(task.head),          uniform(task.first_row),
            uniform(task.rows),  uniform(task.key_length),    uniform(task.group_steps),
            uniform(task.steps), uniform(task.unmasked_steps)};
}

template <typename T, Pass PASS, int WIDTH>
__device__ void consume(const Job &job, Shared<PASS, WIDTH> *shared, int consumer)
{
    Ring<PASS, WIDTH> ring = {shared};
    for (unsigned parity = 0;; parity ^= 1) {
        mbarrier_wait(&shared->assigned[consumer], parity);
        Task task = uniform_task(shared->tasks[consumer]);
        if (task.group_steps < 0) {
            break;
        }
        if (task.rows > 0) {
            run_task<T>(job, task, ring, consumer);
        } else {
            arrive_as_warp(&shared->accepted[consumer]);
            skip_steps(ring, task.group_steps);
        }
    }
    wait_for_tma_stores<0>();
}
