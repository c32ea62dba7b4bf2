/* The 16-bit product for a thin, shallow or small C, in which no operand is used often enough to
 * pay for its way through shared memory. A warp has a tile of C, and loads its fragments straight
 * from global memory. A team of warps shares out the tile's k, which saves a second kernel.
 *
 * mma.sync does not care which rows, columns and values of k are which, as long as A, B and C
 * agree. So each lane takes neighbours, which it can load together: lane l has the 4 lines (A's
 * rows, or B's columns) from 4 (l / 4) on, and of each the 8 values of k from 8 (l % 4) on. */
#include "kernels/launch.cuh"
#include "kernels/matmul_costs.cuh"

enum {
    SIDE = 32,  /* of a tile */
    DEPTH = 32, /* of k, in a warp's step */
    LANE_LINES = 4,
    LANE_DEPTH = 8,
    SHARE_WORDS = LANE_LINES * LANE_DEPTH / 2,
    LEAST_WARPS = 4, /* in a block */
    MOST_WARPS = 16,
    TEAM_SIZES = 5, /* the powers of two up to that */
};

/* A lane's elements of an operand for one step. */
typedef struct Share {
    unsigned words[SHARE_WORDS];
} Share;

/* Where they are. The counts say how many exist from there on, and may be negative. */
typedef struct Cursor {
    const uint16_t *next;
    int64_t stride;
    int lines;
    bool along_k;
} Cursor;

__device__ inline Cursor cursor_at(ww_matrix matrix, bool along_k, int64_t lines, unsigned batch,
                                   unsigned tile, int k)
{
    int line = (int)(tile * SIDE + threadIdx.x / 4 * LANE_LINES);
    int64_t offset = along_k ? line * matrix.stride + k : k * matrix.stride + line;
    return {(const uint16_t *)matrix.data + batch * matrix.batch_stride + offset, matrix.stride,
            (int)lines - line, along_k};
}

/* Loads ROWS stored rows, of which so many rows and columns exist. The rest are zeros. */
template <int ROWS> __device__ Share load_rows(const Cursor &cursor, int rows, int columns)
{
    const int words = SHARE_WORDS / ROWS;
    typedef Piece<uint16_t, 2 * words> Row;
    Share share = {};
    bool is_aligned = ((uintptr_t)cursor.next | cursor.stride * 2) % sizeof(Row) == 0;
    if (is_aligned && columns >= 2 * words) {
#pragma unroll
        for (int row = 0; row < ROWS; row++) {
            if (row < rows) {
                Row loaded = *(const Row *)(cursor.next + row * cursor.stride);
                memcpy(&share.words[row * words], &loaded, sizeof loaded);
            }
        }
    } else if (rows > 0 && columns > 0) {
#pragma unroll
        for (int i = 0; i < 2 * SHARE_WORDS; i++) {
            int row = i / (2 * words);
            int column = i % (2 * words);
            bool exists = row < rows && column < columns;
            unsigned element = exists ? cursor.next[row * cursor.stride + column] : 0;
            share.words[i / 2] |= element << (i % 2 * 16);
        }
    }
    return share;
}

__device__ inline Share load_share(Cursor *cursor, int depth_left, int k_step)
{
    Share share = cursor->along_k ? load_rows<LANE_LINES>(*cursor, cursor->lines, depth_left)
                                  : load_rows<LANE_DEPTH>(*cursor, depth_left, cursor->lines);
    cursor->next += cursor->along_k ? k_step : k_step * cursor->stride;
    return share;
}

/* From a row for each k to a row for each line. */
__device__ inline Share turned(const Share &share)
{
    Share lines;
#pragma unroll
    for (int i = 0; i < SHARE_WORDS; i++) {
        int line = i / 4;
        const unsigned *even_k = &share.words[i % 4 * 4 + line / 2];
        lines.words[i] = __byte_perm(even_k[0], even_k[2], line % 2 ? 0x7632 : 0x5410);
    }
    return lines;
}

/* For each pair of a lane's rows and each of B's four lines, what multiply_add keeps. */
typedef struct Sums {
    float of[LANE_LINES / 2][LANE_LINES][4];
} Sums;

template <Format FORMAT> __device__ void multiply_shares(Sums *sums, const Share &a, const Share &b)
{
#pragma unroll
    for (int word = 0; word < 4; word += 2) {
        for (int pair = 0; pair < LANE_LINES / 2; pair++) {
            const unsigned *rows = &a.words[8 * pair + word];
            const unsigned fragment[] = {rows[0], rows[4], rows[1], rows[5]};
            for (int line = 0; line < LANE_LINES; line++) {
                multiply_add<FORMAT>(sums->of[pair][line], fragment, &b.words[4 * line + word]);
            }
        }
    }
}

/* A warp's sums in shared memory, four columns to a piece. */
typedef struct Tile {
    float4 pieces[SIDE * SIDE / 4];
} Tile;

/* The swizzle keeps the lanes that write together out of each other's banks. */
__device__ inline float4 *piece_at(Tile *tile, int row, int column)
{
    return &tile->pieces[(row * SIDE + column) / 4 ^ row / LANE_LINES % 2];
}

/* A lane ends with its own four rows, and eight neighbouring columns. */
__device__ inline void write_tile(Tile *tile, const Sums &sums)
{
#pragma unroll
    for (int row = 0; row < LANE_LINES; row++) {
        for (int half = 0; half < 2; half++) {
            const float (*lines)[4] = sums.of[row / 2];
            int i = row % 2 * 2 + half;
            *piece_at(tile, (int)threadIdx.x / 4 * LANE_LINES + row,
                      (int)threadIdx.x % 4 * 8 + 4 * half) = {lines[0][i], lines[1][i], lines[2][i],
                                                              lines[3][i]};
        }
    }
}

/* The team's first tile gets the sum of them all. */
__device__ inline void add_up_tiles(Tile *tiles)
{
    __syncthreads();
    for (unsigned i = threadIdx.y * WARP_LANES + threadIdx.x; i < SIDE * SIDE / 4;
         i += blockDim.y * WARP_LANES) {
        float4 sum = tiles[0].pieces[i];
#pragma unroll 4
        for (unsigned member = 1; member < blockDim.y; member++) {
            float4 added = tiles[member].pieces[i];
            sum = {sum.x + added.x, sum.y + added.y, sum.z + added.z, sum.w + added.w};
        }
        tiles[0].pieces[i] = sum;
    }
    __syncthreads();
}

/* The team's warps share out the tile's rows, a few at a time. */
template <int WIDTH, int COUNT>
__device__ void finish_tile(const Epilogue &epilogue, Tile *tile, Origin origin)
{
    const int row_lanes = SIDE / WIDTH;
    const int rows_at_once = COUNT * WIDTH;
    int column = (int)threadIdx.x % row_lanes * WIDTH;
#pragma unroll 1
    for (int row = (int)(threadIdx.y * rows_at_once + threadIdx.x / row_lanes);
         row < SIDE && origin.row + row < epilogue.rows; row += (int)blockDim.y * rows_at_once) {
        float values[COUNT][WIDTH];
#pragma unroll
        for (int p = 0; p < COUNT; p++) {
            const float *cell = &piece_at(tile, row + p * WIDTH, column)->x + column % 4;
            Piece<float, WIDTH> piece = load_piece<WIDTH>(cell);
            memcpy(values[p], &piece, sizeof piece);
        }
        finish<WIDTH>(epilogue, {origin.batch, origin.row + row, origin.column + column}, values);
    }
}

/* threadIdx.y is the warp's place in its team, and threadIdx.z the team. */
__global__ void __launch_bounds__(MOST_WARPS *WARP_LANES, 1)
    multiply_direct(ww_matrix a, ww_matrix b, Work work, const __grid_constant__ Epilogue epilogue)
{
    extern __shared__ Tile all_tiles[];
    Tile *tiles = &all_tiles[threadIdx.z * blockDim.y];
    unsigned index = blockIdx.x * blockDim.z + threadIdx.z;
    bool has_unit = index < work.units;
    Unit unit = unit_at(work, has_unit ? index : 0, 1);
    int lane_k = (int)threadIdx.x % 4 * LANE_DEPTH;
    int k = (int)threadIdx.y * DEPTH;
    int first_k = unit.first_k + k + lane_k;
    Cursor from_a = cursor_at(a, work.a_along_k, epilogue.rows, unit.batch, unit.tile_row, first_k);
    Cursor from_b =
        cursor_at(b, work.b_along_k, epilogue.columns, unit.batch, unit.tile_column, first_k);

    Sums sums = {};
    wait_for_previous_kernel();
    allow_next_kernel();
#pragma unroll 1
    for (int k_step = (int)blockDim.y * DEPTH; has_unit && k < unit.depth; k += k_step) {
        Share of_a = load_share(&from_a, unit.depth - k - lane_k, k_step);
        Share of_b = load_share(&from_b, unit.depth - k - lane_k, k_step);
        if (!work.a_along_k) {
            of_a = turned(of_a);
        }
        if (!work.b_along_k) {
            of_b = turned(of_b);
        }
        __syncwarp();
        if (work.format == FORMAT_F16) {
            multiply_shares<FORMAT_F16>(&sums, of_a, of_b);
        } else {
            multiply_shares<FORMAT_BF16>(&sums, of_a, of_b);
        }
    }
    write_tile(&tiles[threadIdx.y], sums);
    if (blockDim.y > 1) {
        add_up_tiles(tiles);
    }
    __syncwarp();

    Origin origin = {unit.matrix, unit.tile_row * SIDE, unit.tile_column * SIDE};
    bool splits_a_piece = epilogue.columns % 4 && origin.column + SIDE > epilogue.columns;
    if (has_unit && epilogue.is_aligned && !splits_a_piece) {
        finish_tile<4, 2>(epilogue, tiles, origin);
    } else if (has_unit) {
        finish_tile<1, 8>(epilogue, tiles, origin);
    }
}

/* What it costs to load an operand's lines for a step, in requests to L2. */
static double step_requests(ww_matrix matrix, ww_type type, int64_t lines)
{
    const double by_elements = 3;
    return (double)ww_min(lines, SIDE) * (strides_are_aligned(matrix, type) ? 1 : by_elements);
}

/* A multiprocessor holds MOST_WARPS. */
static int64_t waves_of(Plan plan, int64_t tiles, int64_t multiprocessors)
{
    return ww_ceil_div(tiles * plan.parts << plan.tiling, multiprocessors * MOST_WARPS);
}

static int64_t warp_steps(Plan plan)
{
    return ww_ceil_div(plan.part_depth, DEPTH << plan.tiling);
}

/* A warp waits for memory at each step, and L2 limits what all of them load. */
static double estimate_microseconds(const ww_matmul_args *args, Plan plan, int64_t tiles,
                                    int64_t multiprocessors)
{
    const double step_microseconds = 0.6;
    const double other_microseconds = 0.8;
    int64_t units = tiles * plan.parts;
    double waves = (double)waves_of(plan, tiles, multiprocessors);
    double waiting = (double)warp_steps(plan) * step_microseconds;
    double requests =
        step_requests(args->a, args->type, args->m) + step_requests(args->b, args->type, args->n);
    double steps =
        (double)ww_max(units, multiprocessors) * (double)ww_min(plan.part_depth, args->k) / DEPTH;
    return fmax(waves * waiting, steps * requests * REQUEST_MICROSECONDS) +
           waves * other_microseconds + adding_microseconds(args, plan);
}

/* The tiling is the logarithm of a team's size. k is split only if the card would be idle. */
static Plan plan_direct(const ww_matmul_args *args, int only_tiling, int only_parts)
{
    const int64_t least_part_depth = 4 * MOST_WARPS * DEPTH;
    int64_t multiprocessors = ww_current_device().multiprocessors;
    int64_t tiles = work_for(args, Plan{0, 1}, SIDE, SIDE).units;
    int64_t to_fill = ww_min(multiprocessors / tiles, args->k / least_part_depth);
    Plan plan = split(args, 0, only_parts == ANY ? to_fill : only_parts, DEPTH);
    Plan best = {};
    int64_t least_steps = INT64_MAX;
    for (; plan.tiling < TEAM_SIZES; plan.tiling++) {
        /* A warp's start and end take about as long as two steps. */
        int64_t steps = waves_of(plan, tiles, multiprocessors) * (warp_steps(plan) + 2);
        if (only_tiling == ANY ? steps < least_steps : plan.tiling == only_tiling) {
            least_steps = steps;
            best = plan;
        }
    }
    best.microseconds = estimate_microseconds(args, best, tiles, multiprocessors);
    return best;
}

static ww_status launch_direct(const ww_matmul_args *args, Plan plan, Epilogue epilogue,
                               ww_stream stream)
{
    Work work = work_for(args, plan, SIDE, SIDE);
    unsigned members = 1u << plan.tiling;
    unsigned teams = (unsigned)ww_ceil_div(LEAST_WARPS, members);
    Launch launch = {"ww_matmul",
                     (unsigned)ww_ceil_div(work.units, teams),
                     dim3(WARP_LANES, members, teams),
                     sizeof(Tile) * members * teams,
                     stream,
                     true};
    return launch_kernel(launch, multiply_direct, args->a, args->b, work, epilogue);
}

const Engine *direct_engine(void)
{
    static const Engine engine = {TEAM_SIZES, plan_direct, launch_direct};
    return &engine;
}
