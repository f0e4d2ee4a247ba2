// One block of an f16 or bf16 product on the tile layer, wherever its b comes from.
//
// A block computes ROWS x COLUMNS of y, and each of its waves WAVE_ROWS x WAVE_COLUMNS of those. If
// that takes too few waves, SLICES sets of them share out k. The block goes along k by panels of
// DEPTH, through a ring of STAGES pairs of them: one pair is multiplied while the others fill.

constexpr int WAVES_DOWN = ROWS / WAVE_ROWS, WAVES_ACROSS = COLUMNS / WAVE_COLUMNS;
constexpr int THREADS = WAVES_DOWN * WAVES_ACROSS * SLICES * WAVE_SIZE;
constexpr int TILES_DOWN = WAVE_ROWS / TILE, TILES_ACROSS = WAVE_COLUMNS / TILE;
constexpr int STEPS = DEPTH / SLICES / STEP;

typedef Panel<Element, ROWS, DEPTH, A_ALONG_K> PanelOfA;
typedef Panel<Element, COLUMNS, DEPTH, B_ALONG_K> PanelOfB;
constexpr u32 STAGE_BYTES = PanelOfA::BYTES + PanelOfB::BYTES;

// Transfers that hold registers must start at once, to have a whole panel's time to arrive.
constexpr bool HOLDS_TRANSFERS = TRANSFERS_HOLD_REGISTERS || !ALIGNED;
static_assert(STAGES == 2 || !HOLDS_TRANSFERS, "registers hold one panel");
constexpr int STARTING_STEPS = HOLDS_TRANSFERS ? 1 : STEPS;

struct Fragments {
    Fragment<Element, LEFT> a[TILES_DOWN];
    Fragment<Element, RIGHT> b[TILES_ACROSS];
};

// A wave's part of the block.
struct Wave {
    u32 top, left, slice;
    Tile tiles[TILES_DOWN][TILES_ACROSS];

    DEVICE Wave() : tiles{} {
        u32 wave = threadIdx.x / WAVE_SIZE;
        left = wave % WAVES_ACROSS * WAVE_COLUMNS;
        top = wave / WAVES_ACROSS % WAVES_DOWN * WAVE_ROWS;
        slice = wave / (WAVES_ACROSS * WAVES_DOWN) % SLICES;
    }

    DEVICE Fragments load(const u8 *stage, int step) const {
        u32 own_a = lane_offset<LEFT, PanelOfA>(top, slice * STEPS * STEP);
        u32 own_b = lane_offset<RIGHT, PanelOfB>(left, slice * STEPS * STEP);
        Fragments fragments;
        UNROLL for (int i = 0; i < TILES_DOWN; i++) {
            fragments.a[i] = load_fragment<LEFT, PanelOfA>(stage, own_a, i * TILE, step * STEP);
        }
        UNROLL for (int j = 0; j < TILES_ACROSS; j++) {
            fragments.b[j] =
                load_fragment<RIGHT, PanelOfB>(stage + PanelOfA::BYTES, own_b, j * TILE, step * STEP);
        }
        return fragments;
    }

    DEVICE void multiply(const Fragments &fragments) {
        UNROLL for (int i = 0; i < TILES_DOWN; i++) {
            UNROLL for (int j = 0; j < TILES_ACROSS; j++) {
                multiply_add(tiles[i][j], fragments.a[i], fragments.b[j]);
            }
        }
    }
};

typedef Feed<PanelOfA, THREADS, THROUGH_K, ALIGNED> FeedOfA;

// Each step loads its fragments, and meanwhile multiplies those of the step before. So the matrix
// units have work even across the barrier between two panels.
template <class FeedOfB> DEVICE void accumulate(Wave &wave, FeedOfA &a, FeedOfB &b, int depth, u8 *ring) {
    UNROLL for (int stage = 0; stage < STAGES - 1; stage++) {
        if (stage > 0) close_round();
        a.start(ring + stage * STAGE_BYTES);
        b.start(ring + stage * STAGE_BYTES + PanelOfA::BYTES);
    }
    Fragments earlier = {};
    u32 full = 0, filling = (STAGES - 1) * STAGE_BYTES;
    KEEP_ROLLED for (; depth > 0; depth -= DEPTH) {
        a.land(ring + full);
        b.land(ring + full + PanelOfA::BYTES);
        close_round();
        await_transfers<STAGES - 2>();
        __syncthreads();
        UNROLL for (int step = 0; step < STEPS; step++) {
            Fragments fragments = wave.load(ring + full, step);
            if (step < STARTING_STEPS) {
                a.start(ring + filling, step, STARTING_STEPS);
                b.start(ring + filling + PanelOfA::BYTES, step, STARTING_STEPS);
            }
            wave.multiply(earlier);
            earlier = fragments;
        }
        filling = full;
        full = full == (STAGES - 1) * STAGE_BYTES ? 0 : full + STAGE_BYTES;
    }
    wave.multiply(earlier);
    close_round();
    await_transfers<0>();
}

// The sums leave through the ring's memory, a *band* of rows at a time. That adds up the slices,
// and gives each thread four neighbouring columns, whatever the card's layout of a tile.
constexpr int PITCH = COLUMNS + 8;
template <int Rows, bool Fits = SLICES * Rows * PITCH * 4 <= STAGES * STAGE_BYTES>
constexpr int fitting_rows = Rows;
template <int Rows> constexpr int fitting_rows<Rows, false> = fitting_rows<Rows / 2>;
constexpr int BAND = fitting_rows<ROWS>;
static_assert(BAND % TILE == 0, "a band holds whole tiles");

DEVICE void store_band(const Wave &wave, u32 band, float *shared) {
    UNROLL for (int i = 0; i < TILES_DOWN; i++) {
        u32 top = wave.top + i * TILE;
        if (top / BAND != band) continue;
        float *corner = shared + (wave.slice * BAND + top % BAND) * PITCH + wave.left;
        UNROLL for (int j = 0; j < TILES_ACROSS; j++) {
            UNROLL for (int n = 0; n < LANE_SUMS; n++) {
                corner[sum_row(n) * PITCH + j * TILE + sum_column(n)] = wave.tiles[i][j].sum[n];
            }
        }
    }
}

DEVICE Pack<float, 4> add_slices(const float *first) {
    Pack<float, 4> total = *(const Pack<float, 4> *)first;
    UNROLL for (int slice = 1; slice < SLICES; slice++) {
        Pack<float, 4> more = *(const Pack<float, 4> *)(first + slice * BAND * PITCH);
        UNROLL for (int i = 0; i < 4; i++) total.value[i] += more.get(i);
    }
    return total;
}

// The first of the block's four columns that this thread finishes.
DEVICE int own_column() { return threadIdx.x % (COLUMNS / 4) * 4; }

DEVICE void deliver(const Wave &wave, const Columns &output, i64 part, i64 matrix, int rows, float *shared) {
    constexpr int ROWS_AT_ONCE = THREADS / (COLUMNS / 4);
    KEEP_ROLLED for (int band = 0; band < ROWS / BAND; band++) {
        __syncthreads();
        store_band(wave, band, shared);
        __syncthreads();
        const float *sums = shared + own_column();
        int row = threadIdx.x / (COLUMNS / 4), end = output.count ? least(rows - band * BAND, BAND) : 0;
        if (output.is_plain()) {
            _Pragma("unroll 4") for (; row < end; row += ROWS_AT_ONCE) {
                output.finish_plainly(band * BAND + row, add_slices(sums + row * PITCH).value);
            }
        }
        KEEP_ROLLED for (; row < end; row += ROWS_AT_ONCE) {
            output.deliver(part, matrix, band * BAND + row, add_slices(sums + row * PITCH).value);
        }
    }
}
