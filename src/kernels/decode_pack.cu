/* What comes before a GPT's first step: packing its weights, and filling its cache from a prompt.
 */
#include "kernels/decode_layout.cuh"
#include "kernels/launch.cuh"

#include <stdio.h>

enum { PACK_WARPS = 4, REMEMBER_THREADS = 256 };

typedef struct Source {
    ww_decode_layer layer;
    int64_t input_stride, output_stride; /* of its weight */
    ww_decode_layer norm;                /* optional */
} Source;

/* One lane's vector of a step. It adds that vector's part to the output's constants. */
template <typename T>
__device__ Packed<T> pack_vector(Source from, int output, int first, int count,
                                 OutputConstants *constants)
{
    const T *column = (const T *)from.layer.weight + output * from.output_stride;
    const T *norm_weight = (const T *)from.norm.weight;
    const T *norm_bias = (const T *)from.norm.bias;
    Floats<T> weights = {};
#pragma unroll
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        if (i < count) {
            float weight = (float)column[(first + i) * from.input_stride];
            constants->bias += norm_bias ? weight * (float)norm_bias[first + i] : 0;
            weights.elements[i] = norm_weight ? weight * (float)norm_weight[first + i] : weight;
        }
    }
    /* The mean cancels only against the sum of the weights as they are rounded. */
    Packed<T> packed = pack(weights);
    weights = unpack(packed);
    for (int i = 0; i < VECTOR_ELEMENTS<T>; i++) {
        constants->column_sum += weights.elements[i];
    }
    return packed;
}

/* A block packs a tile, and its warps share out the steps. */
template <typename T> __global__ void pack_tiles(Source from, PackedLayer to, int steps)
{
    __shared__ OutputConstants shares[PACK_WARPS][TILE_OUTPUTS];
    int warp = threadIdx.x / WARP_LANES;
    int lane = threadIdx.x % WARP_LANES;
    int output = blockIdx.x * TILE_OUTPUTS + lane / QUAD_LANES;
    bool exists = output < to.outputs;
    Packed<T> *tile = (Packed<T> *)to.weights + (int64_t)blockIdx.x * steps * WARP_LANES;
    OutputConstants own = {};
    for (int step = warp; step < steps; step += PACK_WARPS) {
        int first = step * STEP_INPUTS<T> + lane % QUAD_LANES * VECTOR_ELEMENTS<T>;
        Packed<T> packed =
            pack_vector<T>(from, output, first, exists ? to.inputs - first : 0, &own);
        store_vector((T *)&tile[step * WARP_LANES + lane], packed);
    }
    own = {quad_sum(own.bias), quad_sum(own.column_sum)};
    if (lane % QUAD_LANES == 0) {
        shares[warp][lane / QUAD_LANES] = own;
    }
    __syncthreads();
    if (warp == 0 && lane % QUAD_LANES == 0) {
        const T *bias = (const T *)from.layer.bias;
        OutputConstants all = {bias && exists ? (float)bias[output] : 0, 0};
        for (int i = 0; i < PACK_WARPS; i++) {
            all.bias += shares[i][lane / QUAD_LANES].bias;
            all.column_sum += shares[i][lane / QUAD_LANES].column_sum;
        }
        to.constants[output] = all;
    }
}

template <typename T>
static ww_status launch_pack(const char *operation, Source from, PackedLayer to, ww_stream stream)
{
    Launch launch = {operation, padded(to.outputs) / TILE_OUTPUTS, PACK_WARPS * WARP_LANES, 0,
                     stream};
    return launch_kernel(launch, pack_tiles<T>, from, to, padded(to.inputs) / STEP_INPUTS<T>);
}

static ww_status pack_layer(const char *operation, ww_type type, ww_decode_layer norm,
                            ww_decode_layer layer, PackedLayer to, ww_stream stream)
{
    return CALL_FOR_TYPE(type, launch_pack, operation, {layer, to.outputs, 1, norm}, to, stream);
}

static ww_status check_layer(const char *operation, ww_type type, const char *name,
                             ww_decode_layer layer)
{
    char member[64];
    snprintf(member, sizeof member, "%s.weight", name);
    WW_TRY(ww_check_buffer(operation, member, layer.weight, type, false));
    snprintf(member, sizeof member, "%s.bias", name);
    return ww_check_buffer(operation, member, layer.bias, type, true);
}

static ww_status check_parameters(const char *operation, const ww_decode_args *args)
{
    WW_TRY(ww_check_buffer(operation, "token_table", args->token_table, args->type, false));
    WW_TRY(ww_check_pointer(operation, "blocks", args->blocks, 1, args->depth == 0));
    for (int64_t i = 0; i < args->depth; i++) {
        const ww_decode_block *block = &args->blocks[i];
        WW_TRY(check_layer(operation, args->type, "attention_norm", block->attention_norm));
        WW_TRY(check_layer(operation, args->type, "qkv", block->qkv));
        WW_TRY(check_layer(operation, args->type, "out", block->out));
        WW_TRY(check_layer(operation, args->type, "mlp_norm", block->mlp_norm));
        WW_TRY(check_layer(operation, args->type, "up", block->up));
        WW_TRY(check_layer(operation, args->type, "down", block->down));
    }
    return check_layer(operation, args->type, "final_norm", args->final_norm);
}

size_t ww_decode_packed_bytes(const ww_decode_args *args)
{
    if (check_decode_sizes(__func__, args) != WW_SUCCESS) {
        return 0;
    }
    Pieces pieces = {};
    for (int64_t i = 0; i < args->depth; i++) {
        next_block(&pieces, args);
    }
    next_head(&pieces, args);
    return bytes_for(pieces);
}

ww_status ww_decode_pack(const ww_decode_args *args, ww_stream stream)
{
    WW_TRY(check_decode_sizes(__func__, args));
    WW_TRY(check_parameters(__func__, args));
    WW_TRY(ww_check_buffer(__func__, "packed", args->packed, WW_F32, false));
    Pieces pieces = pieces_of(args->packed);
    for (int64_t i = 0; i < args->depth; i++) {
        const ww_decode_block *from = &args->blocks[i];
        PackedBlock to = next_block(&pieces, args);
        WW_TRY(pack_layer(__func__, args->type, from->attention_norm, from->qkv, to.qkv, stream));
        WW_TRY(pack_layer(__func__, args->type, {}, from->out, to.out, stream));
        WW_TRY(pack_layer(__func__, args->type, from->mlp_norm, from->up, to.up, stream));
        WW_TRY(pack_layer(__func__, args->type, {}, from->down, to.down, stream));
    }
    Source head = {{args->token_table}, 1, args->width, args->final_norm};
    return CALL_FOR_TYPE(args->type, launch_pack, __func__, head, next_head(&pieces, args), stream);
}

typedef struct Rows {
    int64_t first, end;
} Rows;

/* The grid is (tokens, keys or values). */
template <typename T>
__global__ void remember_tokens(ww_decode_args args, Rows rows, const T *qkv, T *keys,
                                int head_vectors)
{
    int head_size = (int)(args.width / args.heads);
    int64_t key_stride = head_vectors * VECTOR_ELEMENTS<T>;
    int64_t row_stride = args.heads * args.context * key_stride;
    const T *from = qkv + (3 * (int64_t)blockIdx.x + 1 + blockIdx.y) * args.width;
    T *to = keys + blockIdx.y * args.batch * row_stride + blockIdx.x * key_stride;
    for (int i = threadIdx.x; i < args.heads * head_vectors; i += blockDim.x) {
        int64_t head = i / head_vectors;
        int element = i % head_vectors * VECTOR_ELEMENTS<T>;
        Packed<T> vector = load_up_to(from + head * head_size + element, head_size - element);
        for (int64_t row = rows.first; row < rows.end; row++) {
            store_vector(to + row * row_stride + head * args.context * key_stride + element,
                         vector);
        }
    }
}

template <typename T>
static ww_status remember(Launch launch, const ww_decode_args *args, int64_t block, int64_t row,
                          const void *qkv)
{
    Rows rows = row == WW_DECODE_ALL_ROWS ? Rows{0, args->batch} : Rows{row, row + 1};
    return launch_kernel(launch, remember_tokens<T>, *args, rows, (const T *)qkv,
                         (T *)keys_of_block(args, block), head_vectors_of(args));
}

size_t ww_decode_cache_bytes(const ww_decode_args *args)
{
    if (check_decode_sizes(__func__, args) != WW_SUCCESS) {
        return 0;
    }
    return bytes_for({0, (uintptr_t)(2 * args->depth * keys_bytes(args))});
}

ww_status ww_decode_remember(const ww_decode_args *args, int64_t block, int64_t row,
                             const void *qkv, int64_t count, ww_stream stream)
{
    WW_TRY(check_decode_sizes(__func__, args));
    WW_TRY(check_range(__func__, "", "block", block, 0, args->depth - 1));
    WW_TRY(check_range(__func__, "", "row", row, WW_DECODE_ALL_ROWS, args->batch - 1));
    WW_TRY(check_range(__func__, "", "count", count, 0, args->context));
    bool is_empty = args->batch * count == 0;
    WW_TRY(ww_check_buffer(__func__, "qkv", qkv, args->type, is_empty));
    WW_TRY(ww_check_buffer(__func__, "cache", args->cache, WW_F32, is_empty));
    Launch launch = {__func__, dim3((unsigned)count, 2), REMEMBER_THREADS, 0, stream};
    return is_empty ? WW_SUCCESS
                    : CALL_FOR_TYPE(args->type, remember, launch, args, block, row, qkv);
}
