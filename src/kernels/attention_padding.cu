/* The tensor cores' kernels move 16 bytes at a time. Heads that do not come in such pieces are
 * copied to the workspace and filled up with zeros, which change no dot product. That costs far
 * less than the fp32 cores would. */
#include "kernels/attention_tiles.cuh"
#include "kernels/vectors.cuh"

typedef __half Element; /* or bf16, since the bits are only moved */
enum { PIECE = VECTOR_ELEMENTS<Element>, COPY_THREADS = 256 };

/* In this order, what a pass reads is side by side, and so is what it writes. */
enum { QUERY, KEY, VALUE, OUTPUT, GRAD_OUTPUT, GRAD_QUERY, GRAD_KEY, GRAD_VALUE, ARRAYS };

typedef struct Copy {
    const void *given, *padded; /* NULL for a gradient that is not wanted */
    ww_attention_strides strides;
    int64_t tokens;
} Copy;

typedef struct Copies {
    Copy of[ARRAYS];
    int64_t batch, heads, head_size, padded_size;
} Copies;

/* A thread takes one piece of the array `first` + blockIdx.y. */
static __global__ void __launch_bounds__(COPY_THREADS)
    copy_heads(const __grid_constant__ Copies copies, int first, bool is_inward)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    const Copy *copy = &copies.of[first + blockIdx.y];
    int64_t element = ((int64_t)blockIdx.x * COPY_THREADS + threadIdx.x) * PIECE;
    RowPlace at = place_of_row(element / copies.padded_size, copy->tokens, copies.heads);
    if (!copy->given || at.sequence >= copies.batch) {
        return;
    }
    int64_t column = element % copies.padded_size;
    Element *given = (Element *)copy->given + start_of_row(at, copy->strides) + column;
    Element *padded = (Element *)copy->padded + element;
    if (is_inward) {
        store_vector(padded, load_up_to(given, copies.head_size - column));
    } else {
        store_up_to(given, copies.head_size - column, load_vector(padded));
    }
}

static size_t array_bytes(const ww_attention_args *padded, int64_t tokens)
{
    return whole_lines(padded->batch * dense_strides(padded, tokens).batch * sizeof(Element));
}

ww_attention_args padded_shape(const ww_attention_args *args)
{
    ww_attention_args padded = *args;
    padded.head_size = ww_ceil_div(args->head_size, PIECE) * PIECE;
    padded.query_strides = padded.output_strides = dense_strides(&padded, args->queries);
    padded.key_strides = padded.value_strides = dense_strides(&padded, args->keys);
    return padded;
}

size_t padded_arrays_bytes(const ww_attention_args *padded)
{
    return ARRAYS / 2 * (array_bytes(padded, padded->queries) + array_bytes(padded, padded->keys));
}

void place_padded_arrays(ww_attention_args *padded, char *room)
{
    size_t query_bytes = array_bytes(padded, padded->queries);
    size_t key_bytes = array_bytes(padded, padded->keys);
    char *key_room = room + ARRAYS / 2 * query_bytes;
    padded->query = room;
    padded->output = room + query_bytes;
    padded->grad_output = room + 2 * query_bytes;
    padded->grad_query = padded->grad_query ? room + 3 * query_bytes : NULL;
    padded->key = key_room;
    padded->value = key_room + key_bytes;
    padded->grad_key = padded->grad_key ? key_room + 2 * key_bytes : NULL;
    padded->grad_value = padded->grad_value ? key_room + 3 * key_bytes : NULL;
}

ww_status copy_padded_arrays(const char *operation, const ww_attention_args *args,
                             const ww_attention_args *padded, bool is_backward, bool is_inward,
                             ww_stream stream)
{
    Copies copies = {{{args->query, padded->query, args->query_strides, args->queries},
                      {args->key, padded->key, args->key_strides, args->keys},
                      {args->value, padded->value, args->value_strides, args->keys},
                      {args->output, padded->output, args->output_strides, args->queries},
                      {args->grad_output, padded->grad_output, args->output_strides, args->queries},
                      {args->grad_query, padded->grad_query, args->query_strides, args->queries},
                      {args->grad_key, padded->grad_key, args->key_strides, args->keys},
                      {args->grad_value, padded->grad_value, args->value_strides, args->keys}},
                     args->batch,
                     args->heads,
                     args->head_size,
                     padded->head_size};
    int first_written = is_backward ? GRAD_QUERY : OUTPUT;
    int written = is_backward ? ARRAYS - GRAD_QUERY : 1;
    size_t most_bytes = array_bytes(padded, ww_max(args->queries, args->keys));
    dim3 grid((unsigned)ww_ceil_div(most_bytes, COPY_THREADS * VECTOR_BYTES),
              is_inward ? first_written : written);
    Launch launch = {operation, grid, COPY_THREADS, 0, stream, true};
    return launch_kernel(launch, copy_heads, copies, is_inward ? QUERY : first_written, is_inward);
}
