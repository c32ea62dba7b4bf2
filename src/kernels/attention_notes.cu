/* The first step of attention's backward pass: two numbers for each query. */
#include "kernels/attention_tiles.cuh"
#include "kernels/vectors.cuh"

enum { ROW_LANES = 4, NOTE_THREADS = NOTE_TILE * ROW_LANES };

template <typename T> __global__ void __launch_bounds__(NOTE_THREADS) note_queries(TileJob job)
{
    wait_for_previous_kernel();
    allow_next_kernel();
    const ww_attention_args *args = &job.args;
    TilePlace place = place_of_block(&job, NOTE_TILE, false);
    int query = place.first + threadIdx.x / ROW_LANES;
    int size = query < args->queries ? (int)args->head_size : 0;
    int64_t start = start_of_row({place.sequence, query, place.head}, args->output_strides);

    float sum = 0;
#pragma unroll 2
    for (int column = threadIdx.x % ROW_LANES * VECTOR_ELEMENTS<T>; column < size;
         column += ROW_LANES * VECTOR_ELEMENTS<T>) {
        Packed<T> output = load_up_to((const T *)args->output + start + column, size - column);
        Packed<T> grad = load_up_to((const T *)args->grad_output + start + column, size - column);
        for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
            sum += unpack(output).elements[i] * unpack(grad).elements[i];
        }
    }
    for (int distance = 1; distance < ROW_LANES; distance *= 2) {
        sum += __shfl_xor_sync(0xffffffff, sum, distance);
    }
    if (threadIdx.x % ROW_LANES == 0) {
        float saved = size ? args->log_sum_exp[place.number * args->queries + query] : -INFINITY;
        QueryNote note = {saved == -INFINITY ? INFINITY : saved, sum};
        job.notes[place.number * job.notes_per_head + query] = note;
    }
}

template <typename T> static ww_status launch_for(Launch launch, TileJob job)
{
    return launch_kernel(launch, note_queries<T>, job);
}

size_t query_notes_bytes(const ww_attention_args *args)
{
    return (size_t)(args->batch * args->heads * notes_per_head(args)) * sizeof(QueryNote);
}

ww_status launch_query_notes(const char *operation, const ww_attention_args *args, QueryNote *notes,
                             ww_stream stream)
{
    TileJob job = tile_job(args, args->queries, NOTE_TILE, uncut_keys(args, true), notes);
    Launch launch = {operation, grid_for(&job), NOTE_THREADS, 0, stream, true};
    return job.tiles ? CALL_FOR_TYPE(args->type, launch_for, launch, job) : WW_SUCCESS;
}
