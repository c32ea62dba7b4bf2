/* Attention's two kinds of product with mma.sync. A warp owns whole rows of the scores, in strips
 * of 16, so a softmax needs no other warp, and the weights never leave its registers. */
#pragma once

#include "kernels/attention_tiles.cuh"
#include "kernels/fragments.cuh"
#include "kernels/ptx_mma.cuh"
#include "kernels/vectors.cuh"

enum {
    MMA_WARPS = 4,
    MMA_THREADS = MMA_WARPS * WARP_LANES,
    STRIP_ROWS = 16,
    QUAD = 4, /* the lanes that share a row of sums */
    HALF_BYTES = 2,
};

#if __CUDA_ARCH__ >= 800
enum { STAGES = 2 };
#else
enum { STAGES = 1 }; /* without cp.async, a second stage would only take room */
#endif

/* A head of up to SIZE features. The other kind of token comes to shared memory TILE at a time, and
 * to the registers STEP at a time. */
template <typename T, int SIZE_, int STRIPS_, int TILE_, int STEP_, int BLOCKS_> struct MmaShape {
    typedef T Element;
    static constexpr Format FORMAT = FORMAT_OF<T>;
    static constexpr int SIZE = SIZE_, STRIPS = STRIPS_, TILE = TILE_, STEP = STEP_;
    static constexpr int BLOCKS = BLOCKS_; /* on a multiprocessor, which limits the registers */
    static constexpr int WARP_ROWS = STRIPS * STRIP_ROWS, ROWS = MMA_WARPS * WARP_ROWS;
    static constexpr bool IS_BUILT = FORMAT == FORMAT_F16 || STAGES > 1;
};

/* The gap puts the 8 rows that ldmatrix reads at once in different banks. */
template <typename S> struct alignas(VECTOR_BYTES) SharedRow {
    typename S::Element at[S::SIZE], gap[VECTOR_BYTES / HALF_BYTES];
};

template <typename S> struct Stage {
    SharedRow<S> first[S::TILE], second[S::TILE];
    QueryNote notes[S::TILE];
};

/* A warp's rows of a matrix, as the fragments of 16 x 8 that mma.sync adds to. */
template <typename S, int COLUMNS> struct Fragments {
    float at[S::STRIPS][COLUMNS / 8][4];
};
template <typename S> using Scores = Fragments<S, S::STEP>;
template <typename S> using Results = Fragments<S, S::SIZE>;

__device__ inline int lane_of_thread(void)
{
    return threadIdx.x % WARP_LANES;
}

/* Where at[strip][group][i] lies, among the warp's rows. */
__device__ inline int fragment_row(int strip, int i)
{
    return strip * STRIP_ROWS + i / 2 * 8 + lane_of_thread() / QUAD;
}

__device__ inline int fragment_column(int group, int i)
{
    return group * 8 + lane_of_thread() % QUAD * 2 + i % 2;
}

/* The whole block starts to copy COUNT rows. A head that is narrower than SIZE is filled up. */
template <typename S, int COUNT>
__device__ void copy_rows(SharedRow<S> *to, HeadRows rows, int first, int head_size)
{
    constexpr int ROW_THREADS = S::SIZE * HALF_BYTES / VECTOR_BYTES;
    constexpr int GAP = MMA_THREADS / ROW_THREADS;
    int row = threadIdx.x / ROW_THREADS;
    int column = threadIdx.x % ROW_THREADS * (VECTOR_BYTES / HALF_BYTES);
    int left = column < head_size ? rows.count - first - row : 0;
    const char *from = rows.data + (first + row) * rows.step + column * HALF_BYTES;
#pragma unroll
    for (int done = 0; done < COUNT; done += GAP) {
        copy_or_clear(&to[row + done].at[column], from, done < left);
        from += GAP * rows.step;
    }
}

/* The tiles that a block walks along. */
template <typename S> struct Feed {
    Stage<S> *stages;
    HeadPair rows;
    const QueryNote *notes; /* if the tiles are of queries */
    int head_size;
    TokenRange range;
};

template <typename S> __device__ Stage<S> *stage_for(const Feed<S> *feed, int first)
{
    return &feed->stages[(unsigned)first / S::TILE % STAGES];
}

template <typename S> __device__ void copy_tile(const Feed<S> *feed, int first, bool has_notes)
{
    Stage<S> *stage = stage_for(feed, first);
    copy_rows<S, S::TILE>(stage->first, feed->rows.first, first, feed->head_size);
    copy_rows<S, S::TILE>(stage->second, feed->rows.second, first, feed->head_size);
    int note = threadIdx.x * (VECTOR_BYTES / sizeof(QueryNote));
    if (has_notes && note < S::TILE) {
        copy_or_clear(&stage->notes[note], feed->notes + first + note, true);
    }
}

/* Waits for the block's own rows too, which were started before. */
template <typename S> __device__ void start_feed(const Feed<S> *feed, bool has_notes)
{
    if (STAGES > 1 && feed->range.begin < feed->range.end) {
        copy_tile(feed, feed->range.begin, has_notes);
    }
    wait_for_copies();
    __syncthreads();
}

/* Returns the tile from `first` on, and starts to copy the next. */
template <typename S>
__device__ const Stage<S> *await_tile(const Feed<S> *feed, int first, bool has_notes)
{
    wait_for_copies();
    __syncthreads(); /* every warp is done with the tile before, and with two stages has this one */
    if (STAGES == 1) {
        copy_tile(feed, first, has_notes);
        __syncthreads();
    } else if (first + S::TILE < feed->range.end) {
        copy_tile(feed, first + S::TILE, has_notes);
    }
    return stage_for(feed, first);
}

/* The dot product of each of the warp's rows with each of STEP others. */
template <typename S>
__device__ Scores<S> dot_strips(const SharedRow<S> *own, const SharedRow<S> *other)
{
    int lane = lane_of_thread();
    Scores<S> dots = {};
#pragma unroll
    for (int k = 0; k < S::SIZE; k += 16) {
        unsigned a[S::STRIPS][4];
        for (int strip = 0; strip < S::STRIPS; strip++) {
            load_matrices<false>(a[strip], &own[strip * 16 + lane % 16].at[k + lane / 16 * 8]);
        }
#pragma unroll
        for (int group = 0; group < S::STEP / 8; group += 2) {
            unsigned b[4];
            const SharedRow<S> *row = &other[group * 8 + lane / 16 * 8 + lane % 8];
            load_matrices<false>(b, &row->at[k + lane / 8 % 2 * 8]);
            for (int strip = 0; strip < S::STRIPS; strip++) {
                multiply_add<S::FORMAT>(dots.at[strip][group], a[strip], b);
                multiply_add<S::FORMAT>(dots.at[strip][group + 1], a[strip], b + 2);
            }
        }
    }
    return dots;
}

/* Adds to each row of `sums` STEP other rows, each times its weight. Two fragments of sums, once
 * rounded, are just what mma.sync takes as its first operand. */
template <typename S>
__device__ void add_weighted_strips(Results<S> *sums, const Scores<S> *weights,
                                    const SharedRow<S> *other)
{
    int lane = lane_of_thread();
#pragma unroll
    for (int k = 0; k < S::STEP; k += 16) {
        unsigned a[S::STRIPS][4];
        for (int strip = 0; strip < S::STRIPS; strip++) {
            for (int i = 0; i < 4; i++) {
                const float *pair = &weights->at[strip][k / 8 + i / 2][i % 2 * 2];
                a[strip][i] = narrow_to_word<typename S::Element>(pair);
            }
        }
#pragma unroll
        for (int group = 0; group < S::SIZE / 8; group += 2) {
            unsigned b[4];
            load_matrices<true>(b, &other[k + lane % 16].at[group * 8 + lane / 16 * 8]);
            for (int strip = 0; strip < S::STRIPS; strip++) {
                multiply_add<S::FORMAT>(sums->at[strip][group], a[strip], b);
                multiply_add<S::FORMAT>(sums->at[strip][group + 1], a[strip], b + 2);
            }
        }
    }
}

/* Most steps lie wholly inside the mask, and pay only for one test. */
template <typename S, bool OWNS_KEYS>
__device__ void mask_strips(Scores<S> *products, TilePlace place, int own_first, int other_first)
{
    int first_query = OWNS_KEYS ? other_first : own_first;
    int last_key = OWNS_KEYS ? own_first + S::WARP_ROWS - 1 : other_first + S::STEP - 1;
    if (sees(place, first_query, last_key)) {
        return;
    }
#pragma unroll
    for (int strip = 0; strip < S::STRIPS; strip++) {
#pragma unroll
        for (int i = 0; i < 4; i++) {
            /* The range is made relative to this lane, so each element compares with a constant. */
            int own = own_first + fragment_row(strip, i);
            int base = other_first + fragment_column(0, i);
            int edge = OWNS_KEYS ? own < place.key_count ? own - place.lead - base : S::STEP
                                 : min(place.key_count - 1 - own, place.lead) + own - base;
#pragma unroll
            for (int group = 0; group < S::STEP / 8; group++) {
                if (OWNS_KEYS ? group * 8 < edge : group * 8 > edge) {
                    products->at[strip][group][i] = -INFINITY;
                }
            }
        }
    }
}

/* By way of the warp's own rows of shared memory, so that each lane stores 16 bytes. */
template <typename S>
__device__ void store_strips(SharedRow<S> *own, HeadRows rows, int first, int head_size,
                             const Results<S> *results, float factor)
{
    __syncwarp(); /* every lane has read what was there */
#pragma unroll
    for (int strip = 0; strip < S::STRIPS; strip++) {
#pragma unroll
        for (int group = 0; group < S::SIZE / 8; group++) {
            for (int i = 0; i < 4; i += 2) {
                const float *sums = &results->at[strip][group][i];
                const float pair[] = {sums[0] * factor, sums[1] * factor};
                *(unsigned *)&own[fragment_row(strip, i)].at[fragment_column(group, i)] =
                    narrow_to_word<typename S::Element>(pair);
            }
        }
    }
    __syncwarp();
    constexpr int ROW_LANES = S::SIZE * HALF_BYTES / VECTOR_BYTES;
    int column = lane_of_thread() % ROW_LANES * (VECTOR_BYTES / HALF_BYTES);
    int count = column < head_size ? min(rows.count - first, S::WARP_ROWS) : 0;
#pragma unroll 1
    for (int row = lane_of_thread() / ROW_LANES; row < count; row += WARP_LANES / ROW_LANES) {
        char *to = rows.data + (first + row) * rows.step + column * HALF_BYTES;
        *(uint4 *)to = *(const uint4 *)&own[row].at[column];
    }
}
