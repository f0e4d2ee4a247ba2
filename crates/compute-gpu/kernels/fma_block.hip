// One block of an f32 or f64 product on the vector units, wherever its b comes from. It computes a
// TILE x TILE square of y, and each thread a few 4 x 4 squares of that. It passes "panels", which are
// TILE x DEPTH of a or of b, through two buffers in shared memory.

constexpr int THREADS = 256;
constexpr int QUADS = TILE == 128 ? 2 : 1;        // A thread sums QUADS x QUADS squares of 4 x 4.
constexpr int SIDE = TILE / (4 * QUADS);          // The threads along a side of the tile.
constexpr int SLICES = THREADS / (SIDE * SIDE);   // The threads of a small tile also share out k.
constexpr int SLICE_DEPTH = 16;
constexpr int DEPTH = SLICES * SLICE_DEPTH;
constexpr int LOADS = TILE * DEPTH / (4 * THREADS);
constexpr int BAND = TILE / QUADS;                // The rows that the epilogue takes at once.
constexpr int PANEL = DEPTH * TILE;
static_assert(SLICES * BAND * TILE <= 4 * PANEL, "the epilogue reuses the panels' memory");

typedef Pack<Real, 4> Four;

// Where an element lies in a panel. The XOR spreads transposing stores over the banks; padding
// would too, but would leave room for only one block in 64 KiB.
DEVICE u32 panel_index(u32 k, u32 outer) { return k * TILE + (outer ^ k / 4 % 4 * 8); }

// How to read an operand, whose outer axis is m for a and n for b.
struct Access {
    u32 along_k;  // Whether neighbouring threads should read along k, rather than the outer axis.
    u32 packed;   // Whether four aligned elements along that axis can be read at once.
};

// One thread's share of the panels of an operand.
struct Panel {
    const Element *next;
    i64 outer_stride, k_stride;
    int outers;
    Access access;
    Pack<Element, 4> held[LOADS];

    // Where a load lies in the panel. Both are the sum of a thread's part and a load's part.
    DEVICE int outer_of(u32 index) const {
        return access.along_k ? index / 4 % TILE : index % (TILE / 4) * 4;
    }
    DEVICE int k_of(u32 index) const {
        return access.along_k ? index % 4 * 4 + index / (4 * TILE) * 16 : index / (TILE / 4);
    }

    DEVICE void start() {
        next += outer_of(threadIdx.x) * outer_stride + k_of(threadIdx.x) * k_stride;
    }

    DEVICE const Element *source(int load) const {
        return next + outer_of(load * THREADS) * outer_stride + k_of(load * THREADS) * k_stride;
    }

    DEVICE bool is_whole(int depth) const { return access.packed && outers == TILE && depth == DEPTH; }

    DEVICE void fetch(int depth, bool whole) {
        if (whole) {
            UNROLL for (int load = 0; load < LOADS; load++) {
                held[load] = load_pack<4>(source(load), 1, 4, true);
            }
        } else {
            UNROLL for (int load = 0; load < LOADS; load++) {
                u32 index = threadIdx.x + load * THREADS;
                int outers_left = outers - outer_of(index), depth_left = depth - k_of(index);
                int count = least(outers_left, depth_left) <= 0 ? 0
                            : access.along_k                    ? depth_left
                                                                : outers_left;
                i64 stride = access.along_k ? k_stride : outer_stride;
                held[load] = load_pack<4>(source(load), stride, count, access.packed && count >= 4);
            }
        }
        next += DEPTH * k_stride;
    }

    DEVICE void store(Real *panel) const {
        UNROLL for (int load = 0; load < LOADS; load++) {
            u32 index = threadIdx.x + load * THREADS;
            Real *to = panel + panel_index(k_of(index), outer_of(index));
            Four four;
            UNROLL for (int i = 0; i < 4; i++) four.put(i, held[load].get(i));
            if (access.along_k) {
                UNROLL for (int i = 0; i < 4; i++) to[i * TILE] = four.get(i);
            } else {
                *(Four *)to = four;
            }
        }
    }
};

DEVICE void accumulate(const Real *a, u32 row, const Real *b, u32 column,
                       Real (&sums)[4 * QUADS][4 * QUADS]) {
    // Unrolled further, AMD's compiler loads so far ahead that it runs out of registers.
    constexpr int UNROLLED = ON_AMD ? 4 : SLICE_DEPTH;
    _Pragma("unroll 1") for (int first = 0; first < SLICE_DEPTH; first += UNROLLED) {
        UNROLL for (int step = 0; step < UNROLLED; step++) {
            int k = first + step;
            Four left[QUADS], right[QUADS];
            UNROLL for (int quad = 0; quad < QUADS; quad++) {
                left[quad] = *(const Four *)(a + panel_index(k, row) + quad * BAND);
                right[quad] = *(const Four *)(b + panel_index(k, column) + quad * BAND);
            }
            UNROLL for (int i = 0; i < 4 * QUADS; i++) {
                UNROLL for (int j = 0; j < 4 * QUADS; j++) {
                    sums[i][j] =
                        multiply_add(left[i / 4].get(i % 4), right[j / 4].get(j % 4), sums[i][j]);
                }
            }
        }
    }
}

// The first of the tile's four columns that this thread finishes.
DEVICE int tile_column() { return threadIdx.x % (TILE / 4) * 4; }

// One thread's squares.
struct Sums {
    // Each 32 threads cover 4 x 8 squares, so that they read few distinct words of shared memory.
    const u32 slice = threadIdx.x / (SIDE * SIDE), place = threadIdx.x % (SIDE * SIDE);
    const u32 own_row = place / 8 % SIDE * 4, own_column = (place % 8 + place / (8 * SIDE) * 8) * 4;
    Real sums[4 * QUADS][4 * QUADS] = {};

    // Each round fetches one pair of panels, by `fetch_both`, while it multiplies the pair before.
    template <class PanelOfB> DEVICE void multiply(Panel &a, PanelOfB &b, int remaining, Real *shared) {
        u32 filling = 0;
        for (bool first = true;; first = false, remaining -= DEPTH) {
            if (remaining > 0) fetch_both(a, b, least(remaining, DEPTH));
            if (!first) {
                const Real *full = shared + (filling ^ 2 * PANEL) + slice * SLICE_DEPTH * TILE;
                accumulate(full, own_row, full + PANEL, own_column, sums);
            }
            if (remaining <= 0) break;
            a.store(shared + filling);
            b.store(shared + filling + PANEL);
            filling ^= 2 * PANEL;
            __syncthreads();
        }
    }

    // Passing through shared memory adds up the slices, and lets the epilogue be a short loop.
    DEVICE void deliver(const Columns &columns, i64 part, i64 matrix, int rows, Real *shared) const {
        _Pragma("unroll 1") for (int band = 0; band < QUADS; band++) {
            __syncthreads();
            UNROLL for (int i = 0; i < 4; i++) {
                UNROLL for (int quad = 0; quad < QUADS; quad++) {
                    Four four;
                    UNROLL for (int j = 0; j < 4; j++) {
                        four.put(j,
                                 band ? sums[4 * QUADS - 4 + i][4 * quad + j] : sums[i][4 * quad + j]);
                    }
                    *(Four *)(shared + (slice * BAND + own_row + i) * TILE + quad * BAND + own_column) =
                        four;
                }
            }
            __syncthreads();
            int band_rows = columns.count ? least(rows - band * BAND, BAND) : 0;
            _Pragma("unroll 1") for (int row = threadIdx.x / (TILE / 4); row < band_rows;
                                     row += THREADS / (TILE / 4)) {
                Four total = *(const Four *)(shared + row * TILE + tile_column());
                UNROLL for (int other = 1; other < SLICES; other++) {
                    Four four = *(const Four *)(shared + (other * BAND + row) * TILE + tile_column());
                    UNROLL for (int i = 0; i < 4; i++) total.value[i] += four.get(i);
                }
                columns.deliver(part, matrix, band * BAND + row, total.value);
            }
        }
    }
};
