/* Make it fast.
 *
 * In multi-query attention all the heads share one key and one value for each token, which makes
 * the cache far smaller. Write one step of it. Each text has 8 queries of 32 floats, one for each
 * head. Its cache has room for `context` rows, each a key and then a value, of 32 floats each.
 *
 * Store the text's `newest` key and value in row positions[text] of its cache. Then let each query
 * attend to the rows up to and including that one, with the score q . k. Later rows hold leftovers,
 * which must stay as they are. The starter is right, but every head reads the cache for itself.
 *
 * The budget: one launch, which reads the rows in use once, and no others. */
enum { HEADS = 8, SIZE = 32, ROW = 2 * SIZE, TILE = 32 };

/* A warp takes a head, and each lane one element. `total` is the softmax's denominator so far. */
typedef struct Head {
    float query, largest, total, output;
} Head;

__device__ void attend(Head *head, const float *row)
{
    float score = head->query * row[threadIdx.x];
    for (int distance = SIZE / 2; distance > 0; distance /= 2) {
        score += __shfl_xor_sync(0xffffffff, score, distance);
    }
    float largest = fmaxf(head->largest, score);
    float fading = expf(head->largest - largest);
    float weight = expf(score - largest);
    head->largest = largest;
    head->total = head->total * fading + weight;
    head->output = head->output * fading + weight * row[SIZE + threadIdx.x];
}

__global__ void step(float *cache, const float *queries, const float *newest, const int *positions,
                     float *outputs, int context)
{
    size_t text = blockIdx.x;
    int thread = (int)(threadIdx.y * SIZE + threadIdx.x);
    int count = positions[text] + 1;
    float *rows = cache + text * context * ROW;
    if (thread < ROW) {
        rows[(count - 1) * ROW + thread] = newest[text * ROW + thread];
    }
    __syncthreads();

    Head head = {queries[text * HEADS * SIZE + thread], -INFINITY, 0, 0};
#ifdef STARTER
    for (size_t row = 0; row < count; row++) {
        attend(&head, rows + row * ROW);
    }
#else
    __shared__ float tile[TILE * ROW];
    for (int first = 0; first < count; first += TILE) {
        int present = min(TILE, count - first);
        for (int i = thread; i < present * ROW; i += HEADS * SIZE) {
            tile[i] = rows[first * ROW + i];
        }
        __syncthreads();
        for (size_t row = 0; row < present; row++) {
            attend(&head, tile + row * ROW);
        }
        __syncthreads(); /* every head is done with this tile before the next replaces it */
    }
#endif
    outputs[text * HEADS * SIZE + thread] = head.output / head.total;
}

extern "C" void decode_step(float *cache, const float *queries, const float *newest,
                            const int *positions, float *outputs, int texts, int context)
{
    step<<<texts, dim3(SIZE, HEADS)>>>(cache, queries, newest, positions, outputs, context);
}
