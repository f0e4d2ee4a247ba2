// Several f16 or bf16 rows times quantised weights, on the tile layer.
//
// A block computes ROWS x COLUMNS of y, and goes along k by stages of DEPTH. A wave takes one tile's
// columns and a *slice* of that depth, in which each lane expands whole pieces into its registers.

constexpr int DEPTH = 256, SLICES = DEPTH / (ROW_LANES * PIECE);
constexpr int THREADS = SLICES * COLUMNS / TILE * WAVE_SIZE;
constexpr int TILES_DOWN = (ROWS + TILE - 1) / TILE;
constexpr int STRETCH_BYTES = DEPTH / PIECE / Format::PIECES * Format::BYTES;
constexpr int PASSES = (COLUMNS * ((STRETCH_BYTES + 29) / 16 | 1) + THREADS - 1) / THREADS;

// Shuffled further, so that the same vector of four neighbouring pieces lies in different banks.
struct PanelOfA : Panel<Element, ROWS, DEPTH, true> {
    static DEVICE u32 offset(u32 line, u32 k) { return Panel::offset(line, k) ^ (k & 64) / 2; }
};
typedef Tile Sums[TILES_DOWN];

struct Tiles {
    Product product;
    Stretches stretches;
    u64 down, across;
};

DEVICE u32 own_slice() { return threadIdx.x / WAVE_SIZE % SLICES; }
DEVICE u32 own_columns() { return threadIdx.x / WAVE_SIZE / SLICES * TILE; }

DEVICE void multiply_slice(Sums &sums, const u8 *panel_of_a, const BlockFeed<PASSES> &feed, const u8 *stage,
                           u64 first, int depth) {
    u32 index = own_slice() * ROW_LANES + row_member();
    Piece pieces[LANE_ROWS];
    UNROLL for (int line = 0; line < LANE_ROWS; line++) {
        pieces[line] = feed.piece(stage, first, own_columns() + vector_line(line), index);
        if ((int)index * PIECE >= depth) pieces[line].halves[0] = pieces[line].halves[1] = {};
    }
    UNROLL for (int k = 0; k < PIECE; k += 8) {
        Vector a[TILES_DOWN][LANE_ROWS], w[LANE_ROWS];
        UNROLL for (int line = 0; line < LANE_ROWS; line++) {
            UNROLL for (int i = 0; i < TILES_DOWN; i++) {
                // A panel of half a tile serves for both halves.
                u32 row = (i * TILE + vector_line(line)) % ROWS;
                a[i][line] = *(const Vector *)(panel_of_a + PanelOfA::offset(row, index * PIECE + k));
            }
            w[line] = weights_of<Element, true>(pieces[line].codes, k, pieces[line].halves[k / 16]);
        }
        UNROLL for (int step = 0; step < VECTOR_STEPS; step++) {
            Fragment<Element, RIGHT> right = from_vectors<Element, RIGHT>(w, step);
            UNROLL for (int i = 0; i < TILES_DOWN; i++) multiply_add(sums[i], from_vectors<Element, LEFT>(a[i], step), right);
        }
    }
}

// Adds up the slices' sums in the stages' memory, a row of tiles at a time, and writes them out.
DEVICE void deliver(const Product &product, const Sums &sums, float *shared, i64 part, i64 top, i64 left) {
    constexpr int PITCH = COLUMNS + 8;
    u32 row = threadIdx.x / (COLUMNS / 4), column = threadIdx.x % (COLUMNS / 4) * 4;
    Columns output(product, 0, top, left + column);
    UNROLL for (int i = 0; i < TILES_DOWN; i++) {
        __syncthreads();
        float *own = shared + own_slice() * TILE * PITCH + own_columns();
        UNROLL for (int n = 0; n < LANE_SUMS; n++) own[sum_row(n) * PITCH + sum_column(n)] = sums[i].sum[n];
        __syncthreads();
        if (row >= least(TILE, ROWS) || top + i * TILE + row >= product.m || !output.count) continue;
        float totals[4] = {};
        UNROLL for (int slice = 0; slice < SLICES; slice++) {
            auto four = *(const Pack<float, 4> *)(shared + (slice * TILE + row) * PITCH + column);
            UNROLL for (int n = 0; n < 4; n++) totals[n] += four.get(n);
        }
        output.deliver(part, 0, i * TILE + row, totals);
    }
}

extern "C" __global__ void RESIDENT(THREADS, 4) quantized_tiles(const Tiles job) {
    extern __shared__ Vector shared[];
    const Product &product = job.product;
    u8 *ring_of_a = (u8 *)shared, *ring_of_w = ring_of_a + STAGES * PanelOfA::BYTES;
    u32 stage_bytes = job.stretches.stage_bytes;

    u64 part = product.first_tile + blockIdx.x;
    i64 top = ROWS * take_digit(part, job.down), left = COLUMNS * take_digit(part, job.across);
    i64 first_k = part * product.part_depth;
    int depth = count_before(product.k, first_k, (int)product.part_depth);
    Feed<PanelOfA, THREADS, THROUGH_K> a(element_at<Element>(product.a, 0, top, first_k), product.a.row_stride, 1,
                                         count_before(product.m, top, ROWS), depth);
    BlockFeed<PASSES> w(job.stretches, COLUMNS, product.b.column_stride, THREADS);
    u64 first = (u64)element_at<u8>(product.b, bytes_of(first_k), 0, left);
    await_earlier_kernels();

    auto start = [&](u32 stage, int ahead) __attribute__((always_inline)) {
        if (ahead * DEPTH < depth) {
            w.start(ring_of_w + stage * stage_bytes, first + ahead * STRETCH_BYTES);
            a.start(ring_of_a + stage * PanelOfA::BYTES);
        }
        close_round();
    };
    UNROLL for (int stage = 0; stage < STAGES_AHEAD; stage++) start(stage, stage);
    Sums sums = {};
    u32 full = 0, filling = STAGES - 1;
    KEEP_ROLLED for (; depth > 0; depth -= DEPTH, first += STRETCH_BYTES) {
        u8 *panel_of_a = ring_of_a + full * PanelOfA::BYTES, *stage = ring_of_w + full * stage_bytes;
        if (STAGES == 1) __syncthreads();
        w.land(stage);
        a.land(panel_of_a);
        await_transfers<STAGES_AHEAD - 1>();
        __syncthreads();
        start(filling, STAGES_AHEAD);
        multiply_slice(sums, panel_of_a, w, stage, first, depth);
        filling = full;
        full = full == STAGES - 1 ? 0 : full + 1;
    }
    deliver(product, sums, (float *)shared, part, top, left);
}
