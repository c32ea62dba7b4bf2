/* The table's gradient with no sort of the whole batch, for a small vocabulary.
 *
 * A block owns 256 words and 32 columns, and keeps their sums in registers. It goes through a span
 * of the tokens a tile at a time. For each tile it lists the tokens of its own words, word by word,
 * and deals that list out evenly to teams of lanes. So a common word takes no longer than many rare
 * ones. Several spans each leave a table of their own, and a second kernel adds those up. */
#pragma once

#include "kernels/embedding_scatter.cuh"
#include "kernels/reduce.cuh"

enum { TALLY_THREADS = 512, TALLY_WORDS = 256, TALLY_COLUMNS = 32, TALLY_TILE = 1024 };
enum { THREAD_TOKENS = TALLY_TILE / TALLY_THREADS, TILE_MASKS = TALLY_TILE / WARP_LANES };
enum { MOST_TEAMS = TALLY_THREADS / (TALLY_COLUMNS / VECTOR_ELEMENTS<float>)};

typedef struct Tally {
    int ranges, slices, spans; /* of the words, the columns and the tokens */
    int span_tokens;
    float *span_tables; /* if there are several spans */
} Tally;

typedef struct Entry {
    uint16_t word, token; /* within the block's range, and within the tile */
} Entry;

typedef struct alignas(VECTOR_BYTES) TallyShared {
    union {
        /* A bit for each word and token. The spare mask keeps two words' rows in different banks.
         */
        unsigned masks[TALLY_WORDS][TILE_MASKS + 1];
        /* A team's sum for a word is in row word + team. Both grow along the list, so no two meet.
         */
        float runs[TALLY_WORDS + MOST_TEAMS][TALLY_COLUMNS];
    };
    Entry list[TALLY_TILE];
    /* ptxas reads these as whole vectors, which must take in no neighbour that is being written. */
    alignas(VECTOR_BYTES) int warp_totals[TALLY_WORDS / WARP_LANES];
    int starts[TALLY_WORDS + 1]; /* of each word in the list, and then its end */
} TallyShared;

/* A thread for each word replaces its masks by how many bits come before each, and all together
 * then find where the words start. */
__device__ inline void count_marks(TallyShared *shared)
{
    unsigned word = threadIdx.x;
    bool has_word = word < TALLY_WORDS;
    int count = 0;
    if (has_word) {
#pragma unroll 8
        for (int i = 0; i < TILE_MASKS; i++) {
            unsigned mask = shared->masks[word][i];
            shared->masks[word][i] = count;
            count += __popc(mask);
        }
        count = warp_scan(count);
        if (word % WARP_LANES == WARP_LANES - 1) {
            shared->warp_totals[word / WARP_LANES] = count;
        }
    }
    __syncthreads();
    if (has_word) {
        for (unsigned warp = 0; warp < word / WARP_LANES; warp++) {
            count += shared->warp_totals[warp];
        }
        shared->starts[word + 1] = count;
    }
    __syncthreads();
}

/* A counting sort. `words` are those of the thread's tokens, and another block's are too large. The
 * atomics only set bits, so their order leaves no trace. */
__device__ inline void list_tokens(TallyShared *shared, const unsigned words[THREAD_TOKENS])
{
    for (unsigned i = threadIdx.x; i < sizeof shared->masks / VECTOR_BYTES; i += TALLY_THREADS) {
        ((uint4 *)shared->masks)[i] = uint4{};
    }
    __syncthreads();
    unsigned own_bit = 1u << threadIdx.x % WARP_LANES;
    unsigned *masks[THREAD_TOKENS];
    for (int i = 0; i < THREAD_TOKENS; i++) {
        unsigned token = i * TALLY_THREADS + threadIdx.x;
        masks[i] = &shared->masks[words[i] % TALLY_WORDS][token / WARP_LANES];
        if (words[i] < TALLY_WORDS) {
            atomicOr(masks[i], own_bit);
        }
    }
    __syncthreads();
    int earlier_in_warp[THREAD_TOKENS];
    for (int i = 0; i < THREAD_TOKENS; i++) {
        earlier_in_warp[i] = __popc(*masks[i] & (own_bit - 1));
    }
    __syncthreads();
    count_marks(shared);
    for (int i = 0; i < THREAD_TOKENS; i++) {
        if (words[i] < TALLY_WORDS) {
            int place = shared->starts[words[i]] + (int)*masks[i] + earlier_in_warp[i];
            shared->list[place] = {(uint16_t)words[i], (uint16_t)(i * TALLY_THREADS + threadIdx.x)};
        }
    }
    __syncthreads();
}

/* A team adds up the runs of the list from `begin` to `end`. `from` is the lane's column in the
 * tile's first row, or NULL beyond the width. */
template <typename T, int N>
__device__ void sum_runs(TallyShared *shared, int begin, int end, const T *from, uint64_t width)
{
    const int in_flight = N == 1 ? 16 : 64 / sizeof(Piece<T, N>); /* 16 registers */
    int team = (int)threadIdx.x / (TALLY_COLUMNS / N);
    int column = (int)threadIdx.x % (TALLY_COLUMNS / N) * N;
    Values<N> sum = {};
#pragma unroll 1
    for (int first = begin; from && first < end; first += in_flight) {
        Piece<T, N> loaded[in_flight];
#pragma unroll
        for (int r = 0; r < in_flight; r++) {
            loaded[r] = load_piece<N>(&from[shared->list[min(first + r, end - 1)].token * width]);
        }
#pragma unroll
        for (int r = 0; r < in_flight && first + r < end; r++) {
            int word = shared->list[first + r].word;
            sum = add_scaled(sum, widen(loaded[r]));
            if (first + r + 1 == end || shared->list[first + r + 1].word != word) {
                store_piece(&shared->runs[word + team][column], sum);
                sum = {};
            }
        }
    }
}

/* Adds the runs of one word, each of which is some team's. */
template <int N>
__device__ Values<N> add_runs(const TallyShared *shared, Values<N> sum, int word, int share_bits)
{
    int column = (int)threadIdx.x % (TALLY_COLUMNS / N) * N;
    int start = shared->starts[word];
    int end = shared->starts[word + 1];
#pragma unroll 1
    for (int team = start >> share_bits; start < end && team << share_bits < end; team++) {
        sum = add_scaled(sum, widen(load_piece<N>(&shared->runs[word + team][column])));
    }
    return sum;
}

__device__ inline void load_words(const ww_embedding_args &args, int tile, int end, int first_word,
                                  unsigned words[THREAD_TOKENS])
{
    for (int i = 0; i < THREAD_TOKENS; i++) {
        int token = tile + i * TALLY_THREADS + (int)threadIdx.x;
        unsigned id = token < end ? (unsigned)args.ids[token] : NO_ID;
        words[i] = id < args.vocabulary ? id - first_word : NO_ID;
    }
}

/* The block's columns of a tile can be on their way while its tokens are listed. */
template <typename T>
__device__ void prefetch_rows(const T *tile, int64_t width, const unsigned words[THREAD_TOKENS])
{
    for (int i = 0; i < THREAD_TOKENS; i++) {
        if (words[i] < TALLY_WORDS) {
            prefetch_to_l2(
                &tile[(i * TALLY_THREADS + threadIdx.x) * width + blockIdx.x * TALLY_COLUMNS]);
        }
    }
}

/* Adding leaves alone what has nothing to add, and with that the rows that were not used. */
template <int N> __device__ void finish_sum(float *to, Values<N> sum, float scale, bool accumulate)
{
    bool changes = !accumulate;
    for (int e = 0; e < N; e++) {
        changes |= sum.elements[e] != 0;
    }
    if (changes) {
        store_piece(to, add_scaled(old_values<N>(to, accumulate), sum, scale));
    }
}

/* blockIdx is the slice, the range and the span. */
template <typename T, int N>
__global__ void __launch_bounds__(TALLY_THREADS, 2) tally_spans(ww_embedding_args args, Tally tally)
{
    const int teams = TALLY_THREADS / (TALLY_COLUMNS / N);
    __shared__ TallyShared shared;
    int team = (int)threadIdx.x / (TALLY_COLUMNS / N);
    int column = (int)(blockIdx.x * TALLY_COLUMNS + threadIdx.x % (TALLY_COLUMNS / N) * N);
    bool is_inside = column < args.width;
    int first_word = (int)blockIdx.y * TALLY_WORDS;
    int begin = (int)blockIdx.z * tally.span_tokens;
    int end = begin + min(tally.span_tokens, (int)args.tokens - begin);
    if (threadIdx.x == 0) {
        shared.starts[0] = 0;
    }
    wait_for_previous_kernel();
    allow_next_kernel();

    Values<N> sums[TALLY_WORDS / teams] = {};
    unsigned words[THREAD_TOKENS];
    load_words(args, begin, end, first_word, words);
#pragma unroll 1
    for (int tile = begin; tile < end; tile += TALLY_TILE) {
        prefetch_rows((const T *)args.grad_output + tile * args.width, args.width, words);
        list_tokens(&shared, words);
        load_words(args, tile + TALLY_TILE, end, first_word, words);
        /* A team's share of the list is a power of two, which spares add_runs a division. */
        int count = shared.starts[TALLY_WORDS];
        int share_bits = 32 - __clz(max(count - 1, 0) / teams);
        const T *from = (const T *)args.grad_output + tile * args.width + column;
        sum_runs<T, N>(&shared, team << share_bits, min((team + 1) << share_bits, count),
                       is_inside ? from : NULL, args.width);
        __syncthreads();
#pragma unroll
        for (int i = 0; is_inside && i < TALLY_WORDS / teams; i++) {
            sums[i] = add_runs(&shared, sums[i], i * teams + team, share_bits);
        }
        __syncthreads();
    }
    bool is_last = tally.spans == 1;
    int64_t table_floats = args.vocabulary * args.width;
    float *table = is_last ? args.grad_table : tally.span_tables + blockIdx.z * table_floats;
#pragma unroll
    for (int i = 0; i < TALLY_WORDS / teams; i++) {
        int word = first_word + i * teams + team;
        if (is_inside && word < args.vocabulary) {
            finish_sum(&table[word * args.width + column], sums[i], args.scale,
                       is_last && args.accumulate_table);
        }
    }
}

/* The tables count as one long row each, and a block takes a slice of it. */
template <int N>
__global__ void __launch_bounds__(SUM_THREADS, 4) add_spans(ww_embedding_args args, Tally tally)
{
    int64_t table_floats = args.vocabulary * args.width;
    int64_t place = ((int64_t)blockIdx.x * WARP_LANES + threadIdx.x) * N;
    bool is_inside = place < table_floats;
    wait_for_previous_kernel();
    allow_next_kernel();
    Values<N> sum =
        sum_rows<N>(&tally.span_tables[place], table_floats, is_inside ? tally.spans : 0);
    if (is_inside && threadIdx.y == 0) {
        finish_sum(&args.grad_table[place], sum, 1, args.accumulate_table);
    }
}
