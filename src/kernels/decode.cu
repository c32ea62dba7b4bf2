/* One step of a GPT: an embedding, five kernels for each block, and the head. From sm_90 on, each
 * starts while those before it still run, and has its weights or keys ready when its input comes.
 */
#include "kernels/decode_attention.cuh"
#include "kernels/decode_layout.cuh"
#include "kernels/launch.cuh"

#include <math.h>
#include <warpwise/layer_norm.h>

/* A layer after a norm has many outputs, and the others have few. The tiles of a block and the
 * steps of a warp are chosen so that either kind fills a card. */
enum { WIDE_TILES = 4, WIDE_STEPS = 3, NARROW_TILES = 2, NARROW_STEPS = 6 };
enum { EMBED_THREADS = 1024 };

/* The workspace. Every matrix has a padded row for each row of the batch. */
typedef struct Scratch {
    float *residual;
    void *rounded_residual, *qkv, *attended, *hidden;
    Partial *parts;
    unsigned *arrivals;
    size_t bytes;
} Scratch;

typedef struct Step {
    const char *operation;
    const ww_decode_args *args;
    ww_stream stream;
    Scratch scratch;
} Step;

static int slices_of(const ww_decode_args *args)
{
    return (int)ww_ceil_div(head_vectors_of(args), WARP_LANES);
}

static int team_lanes_of(const ww_decode_args *args)
{
    int lanes = 8;
    while (lanes < ww_min(head_vectors_of(args), WARP_LANES)) {
        lanes *= 2;
    }
    return lanes;
}

/* More parts than fill the card would only wait for each other. */
static int most_parts_of(const ww_decode_args *args)
{
    int64_t blocks = ww_max(args->batch * args->heads * slices_of(args), 1);
    int64_t fitting = ww_min(ww_current_device().multiprocessors / blocks, MOST_PARTS);
    int64_t rounds = ww_ceil_div(args->context - 1, block_round_keys(team_lanes_of(args)));
    return (int)ww_max(1, ww_min(rounds, fitting));
}

static Scratch scratch_in(void *workspace, const ww_decode_args *args)
{
    int64_t column_bytes = args->batch * (int64_t)ww_type_bytes(args->type);
    int64_t slices = args->batch * args->heads * slices_of(args);
    int64_t parts = most_parts_of(args) > 1 ? slices * most_parts_of(args) : 0;
    Pieces pieces = pieces_of(workspace);
    Scratch scratch;
    scratch.residual = (float *)next_piece(&pieces, args->batch * padded(args->width) * WORD_BYTES);
    scratch.rounded_residual = next_piece(&pieces, padded(args->width) * column_bytes);
    scratch.qkv = next_piece(&pieces, padded(3 * args->width) * column_bytes);
    scratch.attended = next_piece(&pieces, padded(args->width) * column_bytes);
    scratch.hidden = next_piece(&pieces, padded(args->hidden) * column_bytes);
    scratch.parts = (Partial *)next_piece(&pieces, parts * (int64_t)sizeof(Partial));
    scratch.arrivals = (unsigned *)next_piece(&pieces, slices * WORD_BYTES);
    scratch.bytes = bytes_for(pieces);
    return scratch;
}

/* A block for each row. It also clears what the later kernels count on being zero. */
template <typename T>
__global__ void __launch_bounds__(EMBED_THREADS)
    decode_embed(ww_decode_args args, Scratch scratch, int padded_width, int slices)
{
    /* In this order, no kernel of the step starts until all earlier work has ended. */
    wait_for_previous_kernel();
    allow_next_kernel();
    int64_t row = blockIdx.x;
    int token = args.tokens[row];
    int position = clamp_position(args.positions[row], (int)args.context);
    bool is_known = token >= 0 && token < args.vocabulary;
    for (int i = threadIdx.x; i < padded_width; i += blockDim.x) {
        float sum = 0;
        if (i < args.width) {
            sum = is_known ? (float)((const T *)args.token_table)[token * args.width + i] : 0;
            sum += (float)((const T *)args.position_table)[position * args.width + i];
        } else {
            ((T *)scratch.attended)[row * padded_width + i] = (T)0.0f;
        }
        scratch.residual[row * padded_width + i] = sum;
        ((T *)scratch.rounded_residual)[row * padded_width + i] = (T)sum;
    }
    for (int i = threadIdx.x; i < slices; i += blockDim.x) {
        scratch.arrivals[row * slices + i] = 0;
    }
}

template <typename T> static ww_status embed(const Step *step)
{
    const ww_decode_args *args = step->args;
    unsigned threads = (unsigned)ww_min(padded(args->width), EMBED_THREADS);
    Launch launch = {step->operation, (unsigned)args->batch, threads, 0, step->stream, true};
    return launch_kernel(launch, decode_embed<T>, *args, step->scratch, padded(args->width),
                         (int)args->heads * slices_of(args));
}

template <typename T> static ww_status attend(const Step *step, int64_t block)
{
    const ww_decode_args *args = step->args;
    Attention job = {};
    job.keys = keys_of_block(args, block);
    job.values = (char *)job.keys + keys_bytes(args);
    job.context = (int)args->context;
    job.heads = (int)args->heads;
    job.head_size = (int)(args->width / args->heads);
    job.head_vectors = head_vectors_of(args);
    job.slices = slices_of(args);
    job.scale = (float)(M_LOG2E / sqrt(job.head_size));
    job.positions = args->positions;
    job.qkv = step->scratch.qkv;
    job.output = step->scratch.attended;
    job.qkv_stride = padded(3 * args->width);
    job.output_stride = padded(args->width);
    job.parts = step->scratch.parts;
    job.arrivals = step->scratch.arrivals;
    dim3 grid(job.heads * job.slices, (unsigned)args->batch, most_parts_of(args));
    Launch launch = {step->operation, grid, ATTENTION_THREADS, 0, step->stream, true};
    switch (team_lanes_of(args)) {
    case 8:
        return launch_kernel(launch, decode_attention<T, 8>, job);
    case 16:
        return launch_kernel(launch, decode_attention<T, 16>, job);
    default:
        return launch_kernel(launch, decode_attention<T, WARP_LANES>, job);
    }
}

/* The caller has set the job's input and outputs. */
template <typename T, int TILES, int STEPS, bool HAS_NORM>
static ww_status launch_linear(const Step *step, PackedLayer layer, Linear job)
{
    job.weights = layer.weights;
    job.constants = layer.constants;
    job.rows = (int)step->args->batch;
    job.steps = padded(layer.inputs) / STEP_INPUTS<T>;

    int64_t rounds = ww_ceil_div(job.steps, STEPS * MOST_LINEAR_WARPS);
    int64_t results = ww_min(job.rows, GROUP_ROWS) * TILES * TILE_OUTPUTS;
    int64_t warps =
        ww_max(ww_ceil_div(job.steps, STEPS * rounds), ww_ceil_div(results, WARP_LANES));
    dim3 grid(padded(layer.outputs) / (TILES * TILE_OUTPUTS),
              (unsigned)ww_ceil_div(job.rows, GROUP_ROWS));
    Launch launch = {step->operation, grid, (unsigned)warps * WARP_LANES, 0, step->stream, true};
    return launch_kernel(launch, decode_linear<T, TILES, STEPS, HAS_NORM>, job);
}

/* The caller has set the job's outputs. */
template <typename T>
static ww_status read_residual(const Step *step, PackedLayer layer, Linear job)
{
    job.input = step->scratch.rounded_residual;
    job.inverse_width = 1.0f / (float)layer.inputs;
    job.epsilon = step->args->epsilon > 0 ? step->args->epsilon : WW_LAYER_NORM_EPSILON;
    return launch_linear<T, WIDE_TILES, WIDE_STEPS, true>(step, layer, job);
}

template <typename T>
static ww_status add_to_residual(const Step *step, PackedLayer layer, void *input)
{
    Linear job = {};
    job.input = input;
    job.outputs = padded(layer.outputs);
    job.floats = step->scratch.residual;
    job.rounded = step->scratch.rounded_residual;
    return launch_linear<T, NARROW_TILES, NARROW_STEPS, false>(step, layer, job);
}

static Linear job_into(void *rounded, PackedLayer layer, bool has_gelu)
{
    Linear job = {};
    job.outputs = padded(layer.outputs);
    job.rounded = rounded;
    job.has_gelu = has_gelu;
    return job;
}

template <typename T> static ww_status run_step(const Step *step)
{
    const ww_decode_args *args = step->args;
    Scratch scratch = step->scratch;
    Pieces pieces = pieces_of(args->packed);
    WW_TRY(embed<T>(step));
    for (int64_t i = 0; i < args->depth; i++) {
        PackedBlock block = next_block(&pieces, args);
        WW_TRY(read_residual<T>(step, block.qkv, job_into(scratch.qkv, block.qkv, false)));
        WW_TRY(attend<T>(step, i));
        WW_TRY(add_to_residual<T>(step, block.out, scratch.attended));
        WW_TRY(read_residual<T>(step, block.up, job_into(scratch.hidden, block.up, true)));
        WW_TRY(add_to_residual<T>(step, block.down, scratch.hidden));
    }
    Linear head = {};
    head.outputs = (int)args->vocabulary;
    head.floats = args->logits;
    head.counters = args->positions;
    return read_residual<T>(step, next_head(&pieces, args), head);
}

size_t ww_decode_workspace_bytes(const ww_decode_args *args)
{
    return check_decode_sizes(__func__, args) == WW_SUCCESS ? scratch_in(NULL, args).bytes : 0;
}

ww_status ww_decode_step(const ww_decode_args *args, void *workspace, size_t workspace_bytes,
                         ww_stream stream)
{
    WW_TRY(check_decode_sizes(__func__, args));
    if (args->batch == 0) {
        return WW_SUCCESS;
    }
    WW_TRY(ww_check_buffer(__func__, "token_table", args->token_table, args->type, false));
    WW_TRY(ww_check_buffer(__func__, "position_table", args->position_table, args->type, false));
    WW_TRY(ww_check_buffer(__func__, "packed", args->packed, WW_F32, false));
    WW_TRY(ww_check_buffer(__func__, "cache", args->cache, WW_F32, args->depth == 0));
    WW_TRY(ww_check_pointer(__func__, "tokens", args->tokens, sizeof(int32_t), false));
    WW_TRY(ww_check_pointer(__func__, "positions", args->positions, sizeof(int32_t), false));
    WW_TRY(ww_check_buffer(__func__, "logits", args->logits, WW_F32, false));
    WW_TRY(ww_check_workspace(__func__, workspace, workspace_bytes, scratch_in(NULL, args).bytes));
    Step step = {__func__, args, stream, scratch_in(workspace, args)};
    return CALL_FOR_TYPE(args->type, run_step, &step);
}
