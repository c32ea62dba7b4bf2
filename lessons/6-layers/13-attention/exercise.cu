/* Make it fast.
 *
 * Many recent models use a sliding window: query i sees only the last `window` keys, from
 * i - window + 1 (or 0) to i. Write that forward pass for one head. `q`, `k`, `v` and `out` each
 * have `tokens` rows of 16 floats, a score is q . k with no scale, and scores may be in the
 * hundreds. The starter is right, but each thread goes through all the keys, and does so twice.
 *
 * The budget: a block reads only the keys and values that its queries can see, and each just once,
 * with coalesced loads. */
#include <float.h>
#include <math.h>

enum { SIZE = 16, TILE = 128 };

typedef struct __align__(16) Row {
    float at[SIZE];
} Row;

__device__ float dot(Row a, Row b)
{
    float sum = 0;
    for (int i = 0; i < SIZE; i++) {
        sum += a.at[i] * b.at[i];
    }
    return sum;
}

__device__ bool sees(int query, int key, int window)
{
    return key <= query && key > query - window;
}

#ifdef STARTER
__global__ void attend(const Row *q, const Row *k, const Row *v, Row *out, int tokens, int window)
{
    int query = blockIdx.x * TILE + threadIdx.x;
    if (query >= tokens) {
        return;
    }
    Row mine = q[query];
    float peak = -FLT_MAX;
    for (int key = 0; key < tokens; key++) {
        if (sees(query, key, window)) {
            peak = fmaxf(peak, dot(mine, k[key]));
        }
    }
    float total = 0;
    Row sum = {};
    for (int key = 0; key < tokens; key++) {
        if (sees(query, key, window)) {
            float weight = __expf(dot(mine, k[key]) - peak);
            Row value = v[key];
            total += weight;
            for (int i = 0; i < SIZE; i++) {
                sum.at[i] += weight * value.at[i];
            }
        }
    }
    for (int i = 0; i < SIZE; i++) {
        sum.at[i] /= total;
    }
    out[query] = sum;
}
#else
/* Neighbouring threads copy neighbouring floats. */
__device__ void load_rows(Row *tile, const Row *from, int count)
{
    for (int i = threadIdx.x; i < count * SIZE; i += TILE) {
        tile[i / SIZE].at[i % SIZE] = from[i / SIZE].at[i % SIZE];
    }
}

__global__ void attend(const Row *q, const Row *k, const Row *v, Row *out, int tokens, int window)
{
    __shared__ Row keys[TILE], values[TILE];
    int first = blockIdx.x * TILE;
    int query = first + threadIdx.x;
    Row mine = q[min(query, tokens - 1)]; /* a thread past the end must still help to load */
    float peak = -FLT_MAX;
    float total = 0;
    Row sum = {};
    int end = min(first + TILE, tokens);
    for (int start = max(0, first - window + 1); start < end; start += TILE) {
        int count = min(end - start, TILE);
        load_rows(keys, k + start, count);
        load_rows(values, v + start, count);
        __syncthreads();
        for (int j = 0; j < count; j++) {
            if (sees(query, start + j, window)) {
                float score = dot(mine, keys[j]);
                float higher = fmaxf(peak, score);
                float shrink = __expf(peak - higher);
                float weight = __expf(score - higher);
                Row value = values[j];
                total = total * shrink + weight;
                for (int i = 0; i < SIZE; i++) {
                    sum.at[i] = sum.at[i] * shrink + weight * value.at[i];
                }
                peak = higher;
            }
        }
        __syncthreads();
    }
    if (query < tokens) {
        for (int i = 0; i < SIZE; i++) {
            sum.at[i] /= total;
        }
        out[query] = sum;
    }
}
#endif

extern "C" void window_attention(const float *q, const float *k, const float *v, float *out,
                                 int tokens, int window)
{
    attend<<<(tokens + TILE - 1) / TILE, TILE>>>((const Row *)q, (const Row *)k, (const Row *)v,
                                                 (Row *)out, tokens, window);
}
