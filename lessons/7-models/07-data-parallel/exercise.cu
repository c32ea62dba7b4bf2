/* Average the gradient of a network that branches.
 *
 * This is one rank's backward pass. The network's branches finish in any order, and another rank's
 * may finish in another. The ranks also have different numbers of examples.
 *
 * The layers' gradients are of one size, and lie in a row. Bucket b is layers b * bucket_layers up
 * to (b + 1) * bucket_layers, or up to the last. Leave in `gradient` the mean over the examples of
 * all the ranks, for the work that comes next in `compute`. The rules:
 *
 * - Every rank sums the buckets in the same order: 0, 1, 2 and so on.
 * - Ask for each sum as early as that allows, before you queue another layer.
 * - Until the last layer is queued, `compute` gets nothing but layers, and waits for nothing.
 * - The host never waits, so that the pass can be captured as a graph.
 *
 * The starter would be right for equal ranks, and overlaps nothing. */
typedef struct Pass {
    int layers, bucket_layers, layer_floats; /* at most 64 layers */
    int own_examples, all_examples;
    int ranks;
    float *gradient;
    cudaStream_t compute, exchange;
    cudaEvent_t event; /* yours to use */
    /* Queues the next layer's backward pass in `compute`, and says which layer that is. Its
     * gradient is the mean over this rank's examples. */
    int (*queue_layer)(void);
    /* Queues the sum of these floats over the ranks, in place. */
    void (*sum)(float *values, int count, cudaStream_t stream);
} Pass;

enum { BLOCK = 256, MAX_LAYERS = 64 };

__global__ void scale(float *values, int count, float factor)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) {
        values[i] *= factor;
    }
}

static int layers_in(const Pass *pass, int bucket)
{
    int left = pass->layers - bucket * pass->bucket_layers;
    return left < pass->bucket_layers ? left : pass->bucket_layers;
}

static void send(const Pass *pass, int bucket, cudaStream_t stream)
{
    float *values = pass->gradient + bucket * pass->bucket_layers * pass->layer_floats;
    int count = layers_in(pass, bucket) * pass->layer_floats;
#ifdef STARTER
    float share = 1.0f / (float)pass->ranks;
#else
    float share = (float)pass->own_examples / (float)pass->all_examples;
#endif
    scale<<<(count + BLOCK - 1) / BLOCK, BLOCK, 0, stream>>>(values, count, share);
    pass->sum(values, count, stream);
}

extern "C" void backward_and_average(const Pass *pass)
{
    int buckets = (pass->layers + pass->bucket_layers - 1) / pass->bucket_layers;
#ifdef STARTER
    for (int i = 0; i < pass->layers; i++) {
        pass->queue_layer();
    }
    for (int bucket = 0; bucket < buckets; bucket++) {
        send(pass, bucket, pass->compute);
    }
#else
    int finished[MAX_LAYERS] = {0}; /* layers of each bucket */
    int next = 0;
    for (int i = 0; i < pass->layers; i++) {
        finished[pass->queue_layer() / pass->bucket_layers]++;
        for (; next < buckets && finished[next] == layers_in(pass, next); next++) {
            cudaEventRecord(pass->event, pass->compute);
            cudaStreamWaitEvent(pass->exchange, pass->event);
            send(pass, next, pass->exchange);
        }
    }
    cudaEventRecord(pass->event, pass->exchange);
    cudaStreamWaitEvent(pass->compute, pass->event);
#endif
}
