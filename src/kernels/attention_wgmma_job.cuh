/* What the warps of Hopper's attention share: the job, and the layout of shared memory. */
#pragma once

#include "kernels/attention_engine.h"
#include "kernels/panel.cuh"
#include "kernels/ptx_eviction.cuh"
#include "kernels/ptx_wgmma.cuh"
#include "kernels/stage_ring.cuh"
#include "kernels/vectors.cuh"

#include <type_traits>

/*              A consumer owns   It sees pass by   It sums
 * FORWARD      Q                 K, V              O
 * GRAD_QUERY   Q, dO, O          K, V              dQ
 * GRAD_KEY     K, V              Q, dO             dK, dV */
typedef enum Pass { FORWARD, GRAD_QUERY, GRAD_KEY } Pass;

/* What a pass owns is side by side, and so is what it sees pass by. */
enum { QUERY, GRAD_OUTPUT, OUTPUT, KEY, VALUE, INPUTS };
enum { QUERY_RESULT /* O or dQ */, KEY_RESULT, VALUE_RESULT, RESULTS };

enum {
    TILE_TOKENS = PANEL_ROWS,
    PANEL_COLUMNS = PANEL_ROW_BYTES / 2,
    WIDEST = 256, /* of the heads */
    WARP_ROWS = TILE_TOKENS / WARPGROUP_WARPS,
    /* Without a causal mask, a query sees this far ahead: further than any sequence is long. */
    ENDLESS = 1 << 29,
    ONE_PASS_TILES = 5, /* the most tiles of queries that attention_one_pass.cu takes */
};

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
    unsigned blocks, rounds;
    unsigned heads; /* of all the sequences, and counted once for each part of their keys */
    unsigned groups_per_head;
    /* If not zero, a block takes whole heads, and so many of a head's groups are of queries. */
    unsigned query_groups;
    /* Otherwise. */
    Pass pass;
    unsigned paired_heads, paired_rounds;
} Schedule;

typedef struct Job {
    CUtensorMap inputs[INPUTS], results[RESULTS];
    Schedule schedule;
    int batch, heads, queries, keys;
    int part_tiles; /* of keys: see KeyParts */
    int reach;      /* query i sees the keys up to i + reach */
    float scale, exponent_scale;
    const int32_t *key_lengths;
    float *log_sum_exp;
    Notes *notes; /* [batch][head][tile] */
    bool wants[RESULTS];
    Eviction eviction; /* of the inputs */
} Job;

/* attention_one_pass.cu. The schedule is by whole heads. */
ww_status launch_one_pass(const char *operation, ww_type type, const Job *job, ww_stream stream);

/* A consumer's part of a group. The group's steps are counted down to 1, and each brings a pair of
 * passing tiles. A consumer needs only the last `steps`, and the edge of the mask comes first. */
typedef struct Task {
    Pass pass;
    int batch, head, first_row;
    int rows;             /* none if the group is a head's last, and short of tiles */
    int part, key_length; /* the keys end there, or the part does */
    int group_steps;      /* at least 1, unless there is no group */
    int steps, unmasked_steps;
} Task;

template <bool IS_BACKWARD, int WIDTH> struct Shared {
    /* As many as the registers allow: while one takes exponentials, another multiplies. The widest
     * heads leave shared memory for only one going backward, and for no outboxes. */
    static constexpr bool IS_WIDEST = WIDTH == WIDEST;
    static constexpr int CONSUMERS = IS_BACKWARD ? (IS_WIDEST ? 1 : 2) : (WIDTH == 64 ? 3 : 2);
    static constexpr int THREADS = (1 + CONSUMERS) * WARPGROUP_THREADS;
    /* The rest is what fits. A consumer's tasks, with their own tiles, take turns in its trays. */
    static constexpr int TRAYS_EACH = !IS_BACKWARD && WIDTH == 64 ? 2 : 1;
    static constexpr int TRAYS = TRAYS_EACH * CONSUMERS;
    static constexpr int OWN_TILES = IS_BACKWARD ? 3 : 1;
    static constexpr int OUTBOXES = IS_WIDEST ? 0 : IS_BACKWARD && WIDTH == 64 ? 2 : 1;
    static constexpr int STAGES = WIDTH == 64 ? 8 : IS_WIDEST ? 2 : IS_BACKWARD ? 3 : 5;
    static constexpr int WHOLE_HEAD_TILES = WIDTH == 64 ? 8 : 1;

    Tile<WIDTH> stages[STAGES][2];
    Tile<WIDTH> own[TRAYS][OWN_TILES];
    std::conditional_t<IS_WIDEST, char, Tile<WIDTH>> outboxes[CONSUMERS][IS_WIDEST ? 1 : OUTBOXES];
    Notes passing_notes[IS_BACKWARD ? STAGES : 1];
    Notes head_notes[IS_BACKWARD ? WHOLE_HEAD_TILES : 1]; /* if the block takes whole heads */
    float own_log_sum_exp[IS_BACKWARD ? TRAYS : 1][TILE_TOKENS];
    alignas(VECTOR_BYTES) Task tasks[TRAYS];

    StageRing<STAGES> ring;
    Mbarrier assigned[TRAYS], accepted[TRAYS];
    Mbarrier noted; /* all of head_notes */

    /* With none, a result leaves by way of the own tile that it has finished with. */
    __device__ Tile<WIDTH> *outbox(int consumer, int number)
    {
        if constexpr (OUTBOXES == 0) {
            return &own[consumer][0];
        } else {
            return &outboxes[consumer][number % OUTBOXES];
        }
    }

    __device__ static int tray_of(int consumer, unsigned task_number)
    {
        return (int)(task_number % TRAYS_EACH) * CONSUMERS + consumer;
    }

    __device__ static unsigned tray_parity(unsigned task_number)
    {
        return task_number / TRAYS_EACH % 2;
    }
};

/* Shows the compiler that all lanes have the same value, which it then keeps once for the warp. */
__device__ inline int uniform(int value)
{
    return __shfl_sync(0xffffffff, value, 0);
}

/* The same for a whole structure, from any lane. */
template <typename Struct> __device__ Struct copy_of_lane(Struct mine, int lane)
{
    int words[sizeof mine / sizeof(int)];
    memcpy(words, &mine, sizeof mine);
#pragma unroll
    for (int &word : words) {
        word = __shfl_sync(0xffffffff, word, lane);
    }
    memcpy(&mine, words, sizeof mine);
    return mine;
}

__device__ inline int lane_index(void)
{
    return (int)(threadIdx.x % WARP_LANES);
}

__host__ __device__ inline int tiles_for(int tokens)
{
    return (int)(((unsigned)tokens + TILE_TOKENS - 1) / TILE_TOKENS);
}

__device__ inline int clamp(int value, int most)
{
    return max(0, min(value, most));
}

__device__ inline int key_length_of(const Job &job, int batch)
{
    return job.key_lengths ? clamp(job.key_lengths[batch], job.keys) : job.keys;
}

template <int WIDTH>
__device__ void load_tile(Tile<WIDTH> *tile, const CUtensorMap *map, const Task &task, int token,
                          Mbarrier *barrier, Eviction eviction)
{
    for (int panel = 0; panel < Tile<WIDTH>::PANELS; panel++) {
        Place4d place = {{panel * PANEL_COLUMNS, token, task.head, task.batch}};
        tma_load_4d(&tile->panels[panel], map, place, barrier, eviction);
    }
}

/* The tile that passes by at a step: keys come from the last to the first, and queries in order. */
__device__ inline int passing_tile(const Job &job, const Task &task, Pass pass, int step)
{
    return pass == GRAD_KEY ? tiles_for(job.queries) - step : task.part * job.part_tiles + step - 1;
}

/* Each part has a batch of its own in O and its log_sum_exp, or in dQ. */
__device__ inline Task task_in_results(const Job &job, Task task)
{
    task.batch += task.part * job.batch;
    return task;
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
