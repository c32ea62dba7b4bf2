/* Chooses the tiles for a group of layers, and how to split those that would not fill the card. */
#include "kernels/dense_group_adder.cuh"
#include "kernels/dense_group_kernels.cuh"
#include "kernels/launch.cuh"
#include "kernels/tensor_map.h"

#include <string.h>

static const char OPERATION[] = "ww_dense_gradients";

typedef struct Tiling {
    void (*f16_kernel)(Group), (*bf16_kernel)(Group), (*norm_kernel)(Group);
    size_t shared_bytes;
    double slab_microseconds, other_microseconds; /* roughly, on an H100 */
} Tiling;

/* Four warpgroups of sums leave no registers for a norm. */
enum { MAX_PANELS = 4, MAX_NORM_PANELS = 3, LEAST_CUT_SLABS = 4 };

template <int PANELS> static constexpr Tiling tiling_of(double slab, double other)
{
    Tiling tiling = {group_gradients<FORMAT_F16, PANELS, false>,
                     group_gradients<FORMAT_BF16, PANELS, false>,
                     NULL,
                     sizeof(Ring<PANELS>),
                     slab,
                     other};
    if constexpr (PANELS <= MAX_NORM_PANELS) {
        tiling.norm_kernel = group_gradients<FORMAT_BF16, PANELS, true>;
    }
    return tiling;
}

static constexpr Tiling tilings[MAX_PANELS] = {tiling_of<1>(0.2, 1.5), tiling_of<2>(0.43, 3),
                                               tiling_of<3>(0.77, 5), tiling_of<4>(0.72, 5)};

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
        tiles += tiles_over(layers[i].outputs, panels) *
                 tiles_over(layers[i].inputs, input_panels(panels));
    }
    return tiles;
}

/* Multiprocessors that the last wave of long parts leaves free. */
static int spare_for(Division division, int multiprocessors)
{
    int long_parts = division.slabs / division.part_slabs * division.split_tiles;
    return (multiprocessors - long_parts % multiprocessors) % multiprocessors;
}

static Division divide_work(int tiles, int slabs, int part_slabs, int multiprocessors)
{
    Division division = {.slabs = slabs,
                         .parts = (int)ww_ceil_div(slabs, part_slabs),
                         .part_slabs = part_slabs,
                         .cuts = 1};
    division.split_tiles = division.parts > 1 ? tiles % multiprocessors : 0;
    division.whole_tiles = tiles - division.split_tiles;
    int spare = spare_for(division, multiprocessors);
    if (spare && division.split_tiles > spare && division.split_tiles % spare) {
        division.cut_tiles = division.split_tiles % spare;
        int most = slabs % part_slabs / LEAST_CUT_SLABS;
        division.cuts = (int)ww_max(ww_min(spare / division.cut_tiles, most), 1);
    }
    return division;
}

static int count_pieces(Division division)
{
    return piece_of(division, division.split_tiles, division.parts + division.cuts - 2);
}

static double microseconds_for(Division division, int panels, int multiprocessors)
{
    const double second_launch = 3;
    const double per_quad = 3e-6;
    const double trip_to_l2 = 0.4;
    auto block_time = [&](int64_t slabs) {
        return (double)slabs * tilings[panels - 1].slab_microseconds +
               tilings[panels - 1].other_microseconds;
    };
    int whole_waves = (int)ww_ceil_div(division.whole_tiles, multiprocessors);
    double time = whole_waves * block_time(division.slabs);
    if (division.split_tiles == 0) {
        return time;
    }
    int long_parts = division.slabs / division.part_slabs * division.split_tiles;
    time += (double)ww_ceil_div(long_parts, multiprocessors) * block_time(division.part_slabs);
    if (int last_slabs = division.slabs % division.part_slabs) {
        int spare = spare_for(division, multiprocessors);
        int rounds = spare ? division.split_tiles / spare : 0;
        double beside = spare ? rounds * block_time(last_slabs) : INFINITY;
        if (spare && division.split_tiles % spare) {
            beside += block_time(ww_ceil_div(last_slabs, division.cuts));
        }
        time += fmin(block_time(last_slabs), fmax(beside - block_time(division.part_slabs), 0));
    }
    /* Each sum is one thread's, so a few tiles in many parts keep it waiting for load after load.
     */
    double moving = per_quad * count_pieces(division) * tile_quads_for(panels);
    double waiting = trip_to_l2 * ((division.parts - 1) / (double)PARTS_IN_FLIGHT);
    return time + second_launch + fmax(moving, waiting);
}

static int count_slabs(const ww_dense_args *layers)
{
    return (int)ww_ceil_div(layers->rows, PANEL_ROWS);
}

/* All that a plan depends on. */
typedef struct GroupSizes {
    int multiprocessors, slabs, most_panels;
    int tiles[MAX_PANELS];
} GroupSizes;

static GroupPlan search_plans(const GroupSizes *sizes)
{
    int multiprocessors = sizes->multiprocessors;
    int slabs = sizes->slabs;
    GroupPlan best = {1, slabs};
    double best_time = INFINITY;
    for (int panels = 1; panels <= sizes->most_panels; panels++) {
        int tiles = sizes->tiles[panels - 1];
        int rest = tiles % multiprocessors;
        /* At most two waves of parts, which bounds the workspace. */
        for (int depth = slabs;
             depth > 0 && ww_ceil_div(slabs, depth) * rest <= 2 * multiprocessors;
             depth -= 1 + depth / 128) {
            Division division = divide_work(tiles, slabs, depth, multiprocessors);
            double time = microseconds_for(division, panels, multiprocessors);
            if (time < best_time) {
                best_time = time;
                best = {panels, depth};
            }
        }
    }
    return best;
}

/* With many rows a search takes longer than several launches, and every query of a workspace needs
 * one. A model has few shapes, so each thread keeps its latest plans. */
GroupPlan cheapest_group_plan(const ww_dense_args *layers, int count, bool has_norms)
{
    enum { KEPT_PLANS = 32 };
    static thread_local struct {
        GroupSizes sizes;
        GroupPlan plan;
    } kept[KEPT_PLANS];
    static thread_local unsigned searches;

    GroupSizes sizes = {ww_current_device().multiprocessors, count_slabs(layers),
                        has_norms ? MAX_NORM_PANELS : MAX_PANELS};
    for (int panels = 1; panels <= MAX_PANELS; panels++) {
        sizes.tiles[panels - 1] = count_tiles(layers, count, panels);
    }
    for (const auto &entry : kept) {
        if (entry.plan.panels && memcmp(&entry.sizes, &sizes, sizeof sizes) == 0) {
            return entry.plan;
        }
    }
    GroupPlan plan = search_plans(&sizes);
    kept[searches++ % KEPT_PLANS] = {sizes, plan};
    return plan;
}

static Division division_for(const ww_dense_args *layers, int count, GroupPlan plan)
{
    return divide_work(count_tiles(layers, count, plan.panels), count_slabs(layers),
                       plan.part_slabs, ww_current_device().multiprocessors);
}

size_t group_workspace_bytes(const ww_dense_args *layers, int count, GroupPlan plan)
{
    Division division = division_for(layers, count, plan);
    size_t quads = (size_t)count_pieces(division) * tile_quads_for(plan.panels);
    return quads ? quads * sizeof(float4) + LINE_BYTES : 0; /* with room to align them */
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
              .rows = (int)args->rows,
              .outputs = (int)args->outputs,
              .inputs = (int)args->inputs,
              .tiles_down = tiles_over(args->outputs, panels),
              .tiles_across = tiles_over(args->inputs, input_panels(panels)),
              .weight_is_transposed = args->weight_is_transposed,
              .accumulate = args->accumulate};
    WW_TRY(map_rows(args, args->grad_output, args->outputs, &layer->grad_output));
    return map_rows(args, args->input, args->inputs, &layer->input);
}

static void describe_extra(const GroupExtra *extra, Layer *layer)
{
    layer->norm = {(const float2 *)extra->norm.statistics, (const uint32_t *)extra->norm.weight,
                   (const uint32_t *)extra->norm.bias};
    layer->squares = extra->squares;
}

ww_status launch_group(const ww_dense_args *layers, const GroupExtra *extras, int count,
                       GroupPlan plan, void *workspace, ww_stream stream)
{
    Division division = division_for(layers, count, plan);
    Group group = {.division = division,
                   .part_sums = (void *)round_up((int64_t)workspace, LINE_BYTES)};
    /* With a single wave, all that read a row do so at once. */
    group.eviction = division.whole_tiles == 0 ? EVICT_FIRST : EVICT_AS_USUAL;
    for (int i = 0; i < count; i++) {
        WW_TRY(describe_layer(&layers[i], plan.panels, &group.layers[i]));
        if (extras) {
            describe_extra(&extras[i], &group.layers[i]);
        }
    }
    Tiling tiling = tilings[plan.panels - 1];
    unsigned blocks = division.whole_tiles + count_pieces(division);
    unsigned threads = threads_for(plan.panels, extras);
    auto plain_kernel = layers->type == WW_F16 ? tiling.f16_kernel : tiling.bf16_kernel;
    Launch launch = {OPERATION, blocks, threads, tiling.shared_bytes, stream, true};
    WW_TRY(launch_kernel(launch, extras ? tiling.norm_kernel : plain_kernel, group));
    if (division.split_tiles == 0) {
        return WW_SUCCESS;
    }
    dim3 grid((unsigned)ww_ceil_div(quads_for(plan.panels), ADDED_QUADS), plan.panels,
              division.split_tiles);
    auto adder = extras ? add_group_parts<PartQuad<true>> : add_group_parts<PartQuad<false>>;
    return launch_kernel({OPERATION, grid, WARPGROUP_THREADS, 0, stream, true}, adder, group,
                         plan.panels);
}
