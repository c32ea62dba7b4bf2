/* The loop of a consumer warpgroup, which is the same in all three passes. A step multiplies the
 * own tiles by the passing ones to get scores, turns those into weights, rounds the weights, and
 * adds the passing tiles, so weighted, to its sums. A Forward or a Backward says how. */
#pragma once

#include "kernels/attention_wgmma_backward.cuh"
#include "kernels/attention_wgmma_forward.cuh"

enum { EARLY_SCORES = 20 }; /* of a lane's 32: the fastest on an H100 */

/* A consumer's way round the ring. */
template <bool IS_BACKWARD, int WIDTH> struct Reader {
    typedef Shared<IS_BACKWARD, WIDTH> Layout;
    Layout *shared;
    Turn turn;

    __device__ void wait_until_filled()
    {
        shared->ring.wait_until_filled(turn);
    }

    __device__ void move_on(bool moves = true)
    {
        if (moves) {
            advance(&turn, Layout::STAGES);
        }
    }

    /* Going backward each lane reads notes there itself, and so arrives for itself. */
    __device__ void release(unsigned stage)
    {
        if (IS_BACKWARD) {
            mbarrier_arrive(&shared->ring.emptied[stage]);
        } else {
            shared->ring.release(stage);
        }
    }
};

template <typename Work, typename Ring>
__device__ void wait_for_sums(Work &work, Ring &ring, unsigned stage)
{
    wgmma_wait<0>();
    work.pin_sums();
    ring.release(stage);
}

template <typename Work, typename Ring>
__device__ void add_to_sums(Work &work, Ring &ring, unsigned stage)
{
    wgmma_fence();
    work.start_sums(stage);
    wgmma_commit();
    wait_for_sums(work, ring, stage);
}

/* With nothing else of this warpgroup's under way. */
template <bool IS_FIRST, typename Work, typename Ring>
__device__ void find_weights(Work &work, Ring &ring, int step)
{
    ring.wait_until_filled();
    wgmma_fence();
    work.start_scores(ring.turn.stage);
    wgmma_commit();
    wgmma_wait<0>();
    work.template take_scores<IS_FIRST>(step);
    work.template weigh<0, SCORES>(ring.turn.stage);
    work.template round_weights<IS_FIRST>(step);
}

/* A step's sums are put off to the next step, so that the tensor cores have them to do while that
 * one's early exponentials are taken. The rest then mix with the rounding, which has to wait for
 * the registers that those sums read. */
template <typename Work, typename Ring>
__device__ void run_overlapped_steps(Work &work, Ring &ring, int steps)
{
    find_weights<true>(work, ring, steps);
    unsigned previous = ring.turn.stage;
    ring.move_on(steps > 1);
    ring.wait_until_filled();
#pragma unroll 1
    for (int step = steps - 1; step > 0; step--) {
        unsigned stage = ring.turn.stage;
        wgmma_fence();
        work.start_scores(stage);
        wgmma_commit();
        work.start_sums(previous);
        wgmma_commit();
        wgmma_wait<1>();
        work.template take_scores<false>(step);
        work.template weigh<0, EARLY_SCORES>(stage);
        /* ptxas would move the wait for the sums up before the exponentials, but not past a loop.
         * So this one stands between, even in the last step, which finds its own stage filled. */
        ring.move_on(step > 1);
        ring.wait_until_filled();
        wait_for_sums(work, ring, previous);
        work.template weigh<EARLY_SCORES, SCORES>(stage);
        work.template round_weights<false>(step);
        previous = stage;
    }
    add_to_sums(work, ring, previous);
    ring.move_on();
}

template <typename Work, typename Ring>
__device__ void run_single_steps(Work &work, Ring &ring, int steps)
{
#pragma unroll 1
    for (int step = steps; step > 0; step--) {
        find_weights<false>(work, ring, step);
        add_to_sums(work, ring, ring.turn.stage);
        ring.move_on();
    }
}

/* For the tiles that only other consumers need. */
template <typename Ring> __device__ void skip_steps(Ring &ring, int steps)
{
#pragma unroll 1
    for (; steps > 0; steps--) {
        ring.wait_until_filled();
        ring.release(ring.turn.stage);
        ring.move_on();
    }
}

template <typename Work, typename Ring>
__device__ void run_task(const Job &job, const Task &task, Ring &ring, int consumer, int tray)
{
    Work work = {job, task, ring.shared};
    work.begin(tray);
    if (!Work::IS_CRAMPED) {
        /* The own tiles are on their way to registers, so the next task's can come. An arrival
         * does not wait for those loads, and without the fence TMA could overtake them. */
        fence_for_async_readers();
        mbarrier_arrive(&ring.shared->accepted[tray]);
    }
    skip_steps(ring, task.group_steps - task.steps);
    work.pin_sums();
    if constexpr (Work::IS_CRAMPED) {
        run_single_steps(work, ring, task.steps);
    } else if (task.steps > 0) {
        run_overlapped_steps(work, ring, task.steps);
    }
    if (Work::IS_CRAMPED && Ring::Layout::OUTBOXES > 0) { /* wgmma has finished with the tray */
        mbarrier_arrive(&ring.shared->accepted[tray]);
    }
    work.finish(consumer);
    if (Ring::Layout::OUTBOXES == 0) { /* the result leaves from the tray */
        wait_for_outboxes();
        mbarrier_arrive(&ring.shared->accepted[tray]);
    }
}

template <typename T, bool IS_BACKWARD, int WIDTH>
__device__ void consume(const Job &job, Shared<IS_BACKWARD, WIDTH> *shared, int consumer)
{
    Reader<IS_BACKWARD, WIDTH> ring = {shared};
    for (unsigned number = 0;; number++) {
        int tray = shared->tray_of(consumer, number);
        mbarrier_wait(&shared->assigned[tray], shared->tray_parity(number));
        Task task = copy_of_lane(shared->tasks[tray], 0);
        if (task.group_steps == 0) {
            break;
        }
        if (task.rows == 0) {
            mbarrier_arrive(&shared->accepted[tray]);
            skip_steps(ring, task.group_steps);
        } else if constexpr (!IS_BACKWARD) {
            run_task<Forward<T, WIDTH>>(job, task, ring, consumer, tray);
        } else if (task.pass == GRAD_QUERY) {
            run_task<Backward<GRAD_QUERY, OWN_ALONE, T, WIDTH>>(job, task, ring, consumer, tray);
        } else if constexpr (!Shared<IS_BACKWARD, WIDTH>::IS_WIDEST) {
            run_task<Backward<GRAD_KEY, OWN_AND_VALUE, T, WIDTH>>(job, task, ring, consumer, tray);
        } else if (job.wants[KEY_RESULT]) {
            run_task<Backward<GRAD_KEY, OWN_ALONE, T, WIDTH>>(job, task, ring, consumer, tray);
        } else {
            run_task<Backward<GRAD_KEY, VALUE_ALONE, T, WIDTH>>(job, task, ring, consumer, tray);
        }
    }
    wait_for_outboxes();
}
