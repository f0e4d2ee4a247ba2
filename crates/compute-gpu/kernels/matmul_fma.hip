// An f32 or f64 product of any strides, on the vector units. A block computes a TILE x TILE square of y, and
// each thread a few 4 x 4 squares of that. It passes "panels", which are TILE x DEPTH of a or of b,
// through two buffers in shared memory.

constexpr int THREADS = 256;
constexpr int QUADS = TILE == 128 ? 2 : 1;        // A thread sums QUADS x QUADS squares of 4 x 4.
constexpr int SIDE = TILE / (4 * QUADS);          // The threads along a side of the tile.
constexpr int SLICES = THREADS / (SIDE * SIDE);   // The threads of a small tile also share out k.
constexpr int SLICE_DEPTH = 16;
constexpr int DEPTH = SLICES * SLICE_DEPTH;
constexpr int LOADS = TILE * DEPTH / (4 * THREADS);
constexpr int BAND = TILE / QUADS;                // The rows that the epilogue takes at once.

typedef Pack<Real, 4> Four;

// Where an element lies in a panel. The XOR spreads transposing stores over the banks; padding
// would too, but would leave room for only one block in 64 KiB.
DEVICE u32 panel_index(u32 k, u32 outer) { return k * TILE + (outer ^ k / 4 % 4 * 8); }

// How to read an operand, whose outer axis is m for a and n for b.
struct Access {
    u32 along_k;  // Whether neighbouring threads should read along k, rather than the outer axis.
    u32 packed;   // Whether four aligned elements along that axis can be read at once.
};

struct Fma {
    Product product;
    Access a, b;
    u64 repair;  // Whether to leave alone each tile of y that is finite throughout.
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

DEVICE void fetch_both(Panel &a, Panel &b, int depth) {
    // With a branch between them, AMD's compiler waits for a's loads before it starts b's.
    if (!ON_AMD) a.fetch(depth, a.is_whole(depth)), b.fetch(depth, b.is_whole(depth));
    else if (!(a.is_whole(depth) & b.is_whole(depth))) a.fetch(depth, false), b.fetch(depth, false);
    else a.fetch(depth, true), b.fetch(depth, true);
}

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

DEVICE bool tile_is_finite(const Product &product, i64 y_offset, i64 top, i64 left, Real *shared) {
    Real poison = 0;
    _Pragma("unroll 4") for (u32 index = threadIdx.x; index < TILE * TILE / 4; index += THREADS) {
        i64 row = top + index / (TILE / 4), column = left + index % (TILE / 4) * 4;
        int count = row < product.m ? count_before(product.n, column, 4) : 0;
        const Element *y = element_at<Element>(product.y, y_offset, row, column);
        Pack<Element, 4> four =
            load_pack<4>(y, product.y.column_stride, count, product.y_is_packed && count == 4);
        UNROLL for (int i = 0; i < 4; i++) poison += four.get(i) * 0;
    }
    shared[threadIdx.x] = poison;
    __syncthreads();
    for (u32 other = threadIdx.x % WAVE_SIZE; other < THREADS; other += WAVE_SIZE) {
        poison += shared[other];
    }
    __syncthreads();
    return !wave_any(poison != 0);
}

extern "C" __global__ void __launch_bounds__(THREADS, 2) matmul_fma(const Fma arguments) {
    constexpr int PANEL = DEPTH * TILE;
    static_assert(SLICES * BAND * TILE <= 4 * PANEL, "the epilogue reuses the panels' memory");
    __shared__ Four storage[PANEL];
    Real *shared = (Real *)storage;
    const Product &product = arguments.product;

    // Each 32 threads cover 4 x 8 squares, so that they read few distinct words of shared memory.
    u32 slice = threadIdx.x / (SIDE * SIDE), place = threadIdx.x % (SIDE * SIDE);
    u32 own_row = place / 8 % SIDE * 4, own_column = (place % 8 + place / (8 * SIDE) * 8) * 4;

    u64 down = (product.m + TILE - 1) / TILE, across = (product.n + TILE - 1) / TILE;
    u64 matrix = product.first_tile + blockIdx.x;
    i64 left = TILE * take_digit(matrix, across);
    i64 top = TILE * take_digit(matrix, down);
    i64 part = take_digit(matrix, product.parts);
    Offsets offsets = offsets_of(product, matrix);
    await_earlier_kernels();
    if (is_same<Element, float> && arguments.repair &&
        tile_is_finite(product, offsets.y, top, left, shared)) {
        return;
    }

    i64 first_k = part * product.part_depth;
    Panel a = {element_at<Element>(product.a, offsets.a, top, first_k), product.a.row_stride,
               product.a.column_stride, count_before(product.m, top, TILE), arguments.a, {}};
    Panel b = {element_at<Element>(product.b, offsets.b, first_k, left), product.b.column_stride,
               product.b.row_stride, count_before(product.n, left, TILE), arguments.b, {}};
    a.start();
    b.start();

    // Each round fetches one pair of panels while it multiplies the pair before.
    Real sums[4 * QUADS][4 * QUADS] = {};
    int remaining = count_before(product.k, first_k, (int)product.part_depth);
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

    int tile_column = threadIdx.x % (TILE / 4) * 4, rows = count_before(product.m, top, TILE);
    Columns columns(product, offsets.y, top, left + tile_column);

    // Passing through shared memory adds up the slices, and lets the epilogue be a short loop.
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
            Four total = *(const Four *)(shared + row * TILE + tile_column);
            UNROLL for (int other = 1; other < SLICES; other++) {
                Four four = *(const Four *)(shared + (other * BAND + row) * TILE + tile_column);
                UNROLL for (int i = 0; i < 4; i++) total.value[i] += four.get(i);
            }
            columns.deliver(part, matrix, band * BAND + row, total.value);
        }
    }
}
