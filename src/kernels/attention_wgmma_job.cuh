/* What the warps of Hopper's attention share: the job, and the layout of shared memory. */
#pragma once

#include "kernels/ptx_tma.cuh"
#include "kernels/ptx_wgmma.cuh"
#include "kernels/vectors.cuh"

/*              A consumer owns   It sees pass by   It sums
 * FORWARD      Q                 K, V              O
 * GRAD_QUERY   Q, dO, O          K, V              dQ
 * GRAD_KEY     K, V              Q, dO             dK, dV */
typedef enum Pass { FORWARD, GRAD_QUERY, GRAD_KEY } Pass;

enum {
    TILE_TOKENS = 64,
    PANEL_COLUMNS = 64,
    WARPGROUP_WARPS = WARPGROUP_THREADS / WARP_LANES,
    WARP_ROWS = TILE_TOKENS / WARPGROUP_WARPS,
    /* Without a causal mask, a query sees this far ahead: further than any sequence is long. */
    ENDLESS = 1 << 29,
};

/* 64 columns of 64 tokens. Row r's 16-byte pieces are swizzled: piece p lies at p ^ (r % 8). */
typedef struct Panel {
    uint4 pieces[TILE_TOKENS][PANEL_COLUMNS / 8];
} Panel;

/* 64 tokens of one head. TMA fills up a narrower head, and the end of a sequence, with zeros. */
template <int WIDTH> struct Tile {
    static constexpr int PANELS = WIDTH / PANEL_COLUMNS;
    Panel panels[PANELS];
};

/* What GRAD_QUERY leaves for GRAD_KEY about a tile of queries, in the order of note_index. */
typedef struct alignas(VECTOR_BYTES) Notes {
    float log_sum_exp[TILE_TOKENS]; /* +infinity if there is no such query, or it sees no key */
    float mean_grad[TILE_TOKENS];   /* dO . O, which is the mean of dP under the weights P */
} Notes;

/* A group is a tile for each consumer. See attention_wgmma_schedule.cuh. */
typedef struct Schedule {
    unsigned heads; /* of all the sequences */
    unsigned groups_per_head;
    unsigned paired_heads, paired_rounds, rounds;
} Schedule;

typedef struct Job {
    CUtensorMap own[3], passing[2], results[2];
    Schedule schedule;
    int heads, queries, keys;
    int reach; /* query i sees the keys up to i + reach */
    float scale, exponent_scale;
    const int32_t *key_lengths;
    float *log_sum_exp;
    Notes *notes;  /* [batch][head][tile] */
    bool wants[2]; /* each result */
} Job;

/* A consumer's part of a group. The group's steps are counted down to 1, and each brings a pair of
 * passing tiles. A consumer needs only the last `steps`, and the edge of the mask comes first. */
typedef struct alignas(VECTOR_BYTES) Task {
    int batch, head, first_row;
    int rows; /* none if the group is a head's last, and short of tiles */
    int key_length;
    int group_steps; /* negative when no task is left */
    int steps, unmasked_steps;
} Task;

template <Pass PASS, int WIDTH> struct Shared {
    /* As many as the registers allow: while one takes exponentials, another multiplies. */
    static constexpr int CONSUMERS = PASS == FORWARD && WIDTH == 64 ? 3 : 2;
    static constexpr int THREADS = (1 + CONSUMERS) * WARPGROUP_THREADS;
    static constexpr int OWN_TILES = PASS == FORWARD ? 1 : PASS == GRAD_QUERY ? 3 : 2;
    static constexpr int RESULTS = PASS == GRAD_KEY ? 2 : 1;
    static constexpr int STAGES = WIDTH == 64 ? 8 : PASS == FORWARD ? 5 : 3;

    Tile<WIDTH> stages[STAGES][2];
    Tile<WIDTH> own[CONSUMERS][OWN_TILES];
    Tile<WIDTH> outboxes[CONSUMERS][RESULTS];
    Notes notes[PASS == GRAD_KEY ? STAGES : 1]; /* of the passing queries */
    float log_sum_exp[CONSUMERS][TILE_TOKENS];  /* of the own ones, in GRAD_QUERY */
    Task tasks[CONSUMERS];
    Mbarrier filled[STAGES], emptied[STAGES];
    Mbarrier assigned[CONSUMERS], accepted[CONSUMERS]; /* a task, with its own tiles */
};

/* A warp's place in the ring of stages. The parity tells one lap from the next. */
template <Pass PASS, int WIDTH> struct Ring {
    Shared<PASS, WIDTH> *shared;
    unsigned stage, parity;

    __device__ void advance(bool does = true)
    {
        stage += does;
        bool wraps = stage == Shared<PASS, WIDTH>::STAGES;
        stage = wraps ? 0 : stage;
        parity ^= wraps;
    }

    __device__ void wait_until_filled()
    {
        mbarrier_wait(&shared->filled[stage], parity);
    }
};

/* Shows the compiler that a value is the same in every lane, so that it takes no lane's register.
 */
__device__ inline int uniform(int value)
{
    return __shfl_sync(0xffffffff, value, 0);
}

__device__ inline int lane_index(void)
{
    return (int)(threadIdx.x % WARP_LANES);
}

__host__ __device__ inline int tiles_for(int tokens)
{
    return (int)(((unsigned)tokens + TILE_TOKENS - 1) / TILE_TOKENS);
}

/* The tile that passes by at a step: keys come from the last to the first, and queries in order. */
template <Pass PASS> __device__ int passing_tile(const Job &job, int step)
{
    return PASS == GRAD_KEY ? tiles_for(job.queries) - step : step - 1;
}

__device__ inline int64_t head_index(const Job &job, const Task &task)
{
    return (int64_t)task.batch * job.heads + task.head;
}

__device__ inline float *log_sum_exp_of(const Job &job, const Task &task)
{
    return &job.log_sum_exp[head_index(job, task) * job.queries + task.first_row];
}

__device__ inline Notes *notes_of(const Job &job, const Task &task, int tile)
{
    return &job.notes[head_index(job, task) * tiles_for(job.queries) + tile];
}
