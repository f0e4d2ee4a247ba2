// Several f16 or bf16 rows times quantised weights, on the tile layer.
//
// A block computes ROWS x COLUMNS of y, and goes along k by stages of DEPTH. Its threads expand a
// stage's pieces into one panel, and then each wave multiplies its own slice of that depth.

constexpr int THREADS = 256, WAVES = THREADS / WAVE_SIZE;
constexpr int DEPTH = 256, SLICE = DEPTH / WAVES;
constexpr int TILES_DOWN = ROWS / TILE, TILES_ACROSS = COLUMNS / TILE;
constexpr int STRETCH_BYTES = DEPTH / PIECE / Format::PIECES * Format::BYTES;
constexpr int PASSES = (COLUMNS * ((STRETCH_BYTES + 29) / 16 | 1) + THREADS - 1) / THREADS;

typedef Panel<Element, ROWS, DEPTH, true> PanelOfA;
typedef Panel<Element, COLUMNS, DEPTH, true> PanelOfB;
typedef Tile Sums[TILES_DOWN][TILES_ACROSS];

struct Tiles {
    Product product;
    Stretches stretches;
    u64 down, across;
};

// Eight neighbouring threads take the same piece of eight lines, which lie in different banks.
DEVICE void expand(const BlockFeed<PASSES> &feed, const u8 *stage, u64 first, int depth, u8 *panel) {
    u32 index = threadIdx.x / 8 % 8;
    UNROLL for (int more = 0; more < COLUMNS; more += THREADS / 8) {
        u32 line = threadIdx.x / 64 * 8 + threadIdx.x % 8 + more;
        Piece piece = feed.piece(stage, first, line, index);
        if ((int)index * PIECE >= depth) piece.halves[0] = piece.halves[1] = {};
        UNROLL for (int i = 0; i < PIECE; i += 8) {
            *(Vector *)(panel + PanelOfB::offset(line, index * PIECE + i)) =
                weights_of<Element, true>(piece.codes, i, piece.halves[i / 16]);
        }
    }
}

DEVICE void multiply_slice(Sums &sums, const u8 *panel_of_a, const u8 *panel_of_b) {
    u32 first_k = threadIdx.x / WAVE_SIZE * SLICE;
    u32 own_a = lane_offset<LEFT, PanelOfA>(0, first_k), own_b = lane_offset<RIGHT, PanelOfB>(0, first_k);
    UNROLL for (int k = 0; k < SLICE; k += STEP) {
        Fragment<Element, LEFT> a[TILES_DOWN];
        UNROLL for (int i = 0; i < TILES_DOWN; i++) a[i] = load_fragment<LEFT, PanelOfA>(panel_of_a, own_a, i * TILE, k);
        UNROLL for (int j = 0; j < TILES_ACROSS; j++) {
            Fragment<Element, RIGHT> b = load_fragment<RIGHT, PanelOfB>(panel_of_b, own_b, j * TILE, k);
            UNROLL for (int i = 0; i < TILES_DOWN; i++) multiply_add(sums[i][j], a[i], b);
        }
    }
}

// Adds up the waves' sums in the panels' memory, a row of tiles at a time, and writes them out.
DEVICE void deliver(const Product &product, const Sums &sums, float *shared, i64 part, i64 top, i64 left) {
    constexpr int PITCH = COLUMNS + 8;
    static_assert(WAVES * TILE * PITCH * 4 <= PanelOfA::BYTES + PanelOfB::BYTES, "the sums fit");
    u32 row = threadIdx.x / (COLUMNS / 4), column = threadIdx.x % (COLUMNS / 4) * 4;
    Columns output(product, 0, top, left + column);
    UNROLL for (int i = 0; i < TILES_DOWN; i++) {
        __syncthreads();
        float *own = shared + threadIdx.x / WAVE_SIZE * TILE * PITCH;
        UNROLL for (int j = 0; j < TILES_ACROSS; j++) {
            UNROLL for (int n = 0; n < LANE_SUMS; n++) own[sum_row(n) * PITCH + j * TILE + sum_column(n)] = sums[i][j].sum[n];
        }
        __syncthreads();
        if (row >= TILE || top + i * TILE + row >= product.m || !output.count) continue;
        float totals[4] = {};
        UNROLL for (int wave = 0; wave < WAVES; wave++) {
            auto four = *(const Pack<float, 4> *)(shared + (wave * TILE + row) * PITCH + column);
            UNROLL for (int n = 0; n < 4; n++) totals[n] += four.get(n);
        }
        output.deliver(part, 0, i * TILE + row, totals);
    }
}

extern "C" __global__ void RESIDENT(THREADS, 4) quantized_tiles(const Tiles job) {
    extern __shared__ Vector shared[];
    const Product &product = job.product;
    u8 *panel_of_b = (u8 *)shared, *ring_of_a = panel_of_b + PanelOfB::BYTES;
    u8 *ring_of_w = ring_of_a + STAGES * PanelOfA::BYTES;
    u32 stage_bytes = job.stretches.stage_bytes;

    u64 part = product.first_tile + blockIdx.x;
    i64 top = ROWS * take_digit(part, job.down), left = COLUMNS * take_digit(part, job.across);
    i64 first_k = part * product.part_depth;
    int depth = count_before(product.k, first_k, (int)product.part_depth);
    Feed<PanelOfA, THREADS, THROUGH_K> a(element_at<Element>(product.a, 0, top, first_k), product.a.row_stride, 1,
                                         count_before(product.m, top, ROWS), depth);
    BlockFeed<PASSES> w(job.stretches, COLUMNS, product.b.column_stride, THREADS);
    u64 first = (u64)element_at<u8>(product.b, bytes_of(first_k), 0, left);
    KEEP_ROLLED for (u32 i = 0; i < job.stretches.prefetched; i++) w.prefetch(first + i * STRETCH_BYTES);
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
        w.land(ring_of_w + full * stage_bytes);
        await_transfers<STAGES_AHEAD - 1>();
        __syncthreads();
        a.land(ring_of_a + full * PanelOfA::BYTES);
        start(filling, STAGES_AHEAD);
        expand(w, ring_of_w + full * stage_bytes, first, depth, panel_of_b);
        __syncthreads();
        multiply_slice(sums, ring_of_a + full * PanelOfA::BYTES, panel_of_b);
        filling = full;
        full = full == STAGES - 1 ? 0 : full + 1;
    }
    deliver(product, sums, (float *)shared, part, top, left);
}
