/* Chooses the tiles for a group of layers, and how to split those that would not fill the card. */
#include "kernels/dense_group_kernels.cuh"
#include "kernels/launch.cuh"
#include "kernels/tensor_map.h"

static const char OPERATION[] = "ww_dense_gradients";

typedef struct Tiling {
    void (*f16_kernel)(Group), (*bf16_kernel)(Group);
    size_t shared_bytes;
    double slab_microseconds, other_microseconds; /* roughly, on an H100 */
} Tiling;

template <int PANELS> static constexpr Tiling tiling_of(double slab, double other)
{
    return {group_gradients<FORMAT_F16, PANELS>, group_gradients<FORMAT_BF16, PANELS>,
            sizeof(Ring<PANELS>), slab, other};
}

enum { MAX_PANELS = 3 };
static constexpr Tiling tilings[MAX_PANELS] = {tiling_of<1>(0.2, 1.5), tiling_of<2>(0.43, 3),
                                               tiling_of<3>(0.77, 5)};

bool shape_suits_group(const ww_dense_args *layer, const ww_dense_args *first)
{
    const int64_t limit = 1 << 29; /* the kernels count each size in an int */
    bool is_alike = layer->type == first->type && layer->rows == first->rows;
    bool is_empty = !layer->rows || !layer->inputs || !layer->outputs;
    bool fits = ww_max(layer->rows, ww_max(layer->inputs, layer->outputs)) < limit;
    return is_alike && !is_empty && fits && layer->type != WW_F32 && layer->inputs % 8 == 0 &&
           layer->outputs % 8 == 0 && has_wgmma();
}

bool pointers_suit_group(const ww_dense_args *layers, int count)
{
    for (int i = 0; i < count; i++) {
        if (!layers[i].grad_weight || !ww_is_aligned(layers[i].input, VECTOR_BYTES) ||
            !ww_is_aligned(layers[i].grad_output, VECTOR_BYTES)) {
            return false;
        }
    }
    return true;
}

static int tiles_over(int64_t size, int panels)
{
    return (int)ww_ceil_div(size, panels * PANEL_ROWS);
}

static int count_tiles(const ww_dense_args *layers, int count, int panels)
{
    int tiles = 0;
    for (int i = 0; i < count; i++) {
        tiles += tiles_over(layers[i].outputs, panels) * tiles_over(layers[i].inputs, panels);
    }
    return tiles;
}

/* The parts of `depth` slabs go first. A shorter last part of each tile takes what is left of the
 * card, several to a multiprocessor. */
static double split_microseconds(int panels, int tiles, int slabs, int depth, int multiprocessors)
{
    const double second_launch = 3;
    const double per_quad = 6e-6;
    Tiling tiling = tilings[panels - 1];
    double long_part = depth * tiling.slab_microseconds + tiling.other_microseconds;
    double last_part = slabs % depth * tiling.slab_microseconds + tiling.other_microseconds;
    int long_parts = slabs / depth * tiles;
    int waves = (int)ww_ceil_div(long_parts, multiprocessors);
    double time = waves * long_part;
    if (slabs % depth) {
        int spare = waves * multiprocessors - long_parts;
        double beside = spare ? (double)ww_ceil_div(tiles, spare) * last_part : INFINITY;
        time += fmin(last_part, fmax(beside - long_part, 0));
    }
    double quads = (double)ww_ceil_div(slabs, depth) * tiles * tile_quads_for(panels);
    return time + (depth < slabs ? second_launch + per_quad * quads : 0);
}

static GroupPlan cheapest_group_plan(const ww_dense_args *layers, int count)
{
    int multiprocessors = ww_current_device().multiprocessors;
    int slabs = (int)ww_ceil_div(layers->rows, PANEL_ROWS);
    GroupPlan best = {1, slabs};
    double best_time = INFINITY;
    for (int panels = 1; panels <= MAX_PANELS; panels++) {
        int tiles = count_tiles(layers, count, panels);
        int waves = tiles / multiprocessors;
        int rest = tiles % multiprocessors;
        double whole = waves * split_microseconds(panels, 1, slabs, slabs, multiprocessors);
        /* At most two waves of parts, which bounds the workspace. */
        for (int depth = slabs;
             depth > 0 && ww_ceil_div(slabs, depth) * rest <= 2 * multiprocessors;
             depth -= 1 + depth / 32) {
            double time = whole + split_microseconds(panels, rest, slabs, depth, multiprocessors);
            if (time < best_time) {
                best_time = time;
                best = {panels, depth};
            }
        }
    }
    return best;
}

/* All but the layers and the workspace. */
static Group divide_work(const ww_dense_args *layers, int count, GroupPlan plan)
{
    int tiles = count_tiles(layers, count, plan.panels);
    Group group = {.slabs = (int)ww_ceil_div(layers->rows, PANEL_ROWS),
                   .part_slabs = plan.part_slabs};
    group.parts = (int)ww_ceil_div(group.slabs, plan.part_slabs);
    group.split_tiles = group.parts > 1 ? tiles % ww_current_device().multiprocessors : 0;
    group.whole_tiles = tiles - group.split_tiles;
    return group;
}

size_t group_workspace_bytes(const ww_dense_args *layers, int count, GroupPlan plan)
{
    plan = plan.panels ? plan : cheapest_group_plan(layers, count);
    Group group = divide_work(layers, count, plan);
    size_t quads = (size_t)group.split_tiles * group.parts * tile_quads_for(plan.panels);
    return quads ? (quads + 1) * sizeof(float4) : 0; /* with room to align them */
}

static ww_status map_rows(const ww_dense_args *args, const void *data, int64_t columns,
                          CUtensorMap *map)
{
    ww_tensor tensor = {data, args->type, args->rows, columns, 1, columns, 0, PANEL_ROWS};
    return ww_map_tensor(OPERATION, tensor, map);
}

static ww_status describe_layer(const ww_dense_args *args, int panels, Layer *layer)
{
    *layer = {.grad_weight = args->grad_weight,
              .grad_bias = args->grad_bias,
              .outputs = (int)args->outputs,
              .inputs = (int)args->inputs,
              .tiles_down = tiles_over(args->outputs, panels),
              .tiles_across = tiles_over(args->inputs, panels),
              .weight_is_transposed = args->weight_is_transposed,
              .accumulate = args->accumulate};
    WW_TRY(map_rows(args, args->grad_output, args->outputs, &layer->grad_output));
    return map_rows(args, args->input, args->inputs, &layer->input);
}

ww_status launch_group(const ww_dense_args *layers, int count, GroupPlan plan, void *workspace,
                       ww_stream stream)
{
    plan = plan.panels ? plan : cheapest_group_plan(layers, count);
    Group group = divide_work(layers, count, plan);
    group.part_sums = (float4 *)round_up((int64_t)workspace, sizeof(float4));
    for (int i = 0; i < count; i++) {
        WW_TRY(describe_layer(&layers[i], plan.panels, &group.layers[i]));
    }
    Tiling tiling = tilings[plan.panels - 1];
    unsigned blocks = group.whole_tiles + group.split_tiles * group.parts;
    unsigned threads = plan.panels * WARPGROUP_THREADS + WARP_LANES;
    Launch launch = {OPERATION, blocks, threads, tiling.shared_bytes, stream, true};
    WW_TRY(launch_kernel(launch, layers->type == WW_F16 ? tiling.f16_kernel : tiling.bf16_kernel,
                         group));
    if (group.split_tiles == 0) {
        return WW_SUCCESS;
    }
    dim3 grid((unsigned)ww_ceil_div(tile_quads_for(plan.panels), ADDING_THREADS),
              group.split_tiles);
    return launch_kernel({OPERATION, grid, ADDING_THREADS, 0, stream, true}, add_group_parts, group,
                         plan.panels);
}
