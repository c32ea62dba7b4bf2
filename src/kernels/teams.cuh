/* Several threads that share a sum, for the kernels that wait for memory and not for arithmetic. */
#pragma once

#include <stdint.h>

enum { TEAM_BLOCK_THREADS = 256 };

/* The least power of two that reaches `count`, but no more than `limit`. */
static inline int power_of_two_for(int64_t count, int limit)
{
    int power = 1;
    while (power < count && power < limit) {
        power *= 2;
    }
    return power;
}

/* A block is split into teams, each of which works on one sum. Both counts are powers of two. */
typedef struct Seat {
    int team, teams;
    int member, members;
    int member_stride; /* threads from one member of a team to the next */
} Seat;

/* Neighbouring threads should read neighbouring addresses, and that decides whether they are in one
 * team or in different ones. */
__device__ inline Seat take_seat(int members, bool members_are_neighbours)
{
    int teams = TEAM_BLOCK_THREADS / members;
    int t = threadIdx.x;
    if (members_are_neighbours) {
        return {t / members, teams, t % members, members, 1};
    }
    return {t % teams, teams, t / teams, members, teams};
}

/* Member 0 of each team ends with the team's totals in `sums`. */
template <int COUNT> __device__ void add_up_team(float *sums, Seat seat)
{
    __shared__ float handed_over[COUNT][TEAM_BLOCK_THREADS];
    for (int half = seat.members / 2; half > 0; half /= 2) {
        /* Each thread writes its cell once, as it leaves, so one barrier a level does. */
        if (seat.member >= half && seat.member < 2 * half) {
            for (int i = 0; i < COUNT; i++) {
                handed_over[i][threadIdx.x] = sums[i];
            }
        }
        __syncthreads();
        if (seat.member < half) {
            for (int i = 0; i < COUNT; i++) {
                sums[i] += handed_over[i][threadIdx.x + half * seat.member_stride];
            }
        }
    }
}
