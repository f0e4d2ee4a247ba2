// Attention on the tile layer, which never stores a score.
//
// A block takes ROWS rows of one pair, and VALUE_SIZE columns of their result. It goes through its
// part of the keys that those rows can see, KEYS at a time, by a ring of STAGES panels of k and v.
// A wave has WAVE_ROWS of the rows; where that takes too few waves, SLICES of them share out the keys.
// SIZE is the head size, rounded up. Unless ADJUSTS is set, a score is just the product of q and k.

constexpr int THREADS = ROWS / WAVE_ROWS * SLICES * WAVE_SIZE;
constexpr int WAVE_KEYS = KEYS / SLICES;
constexpr int TILES_DOWN = WAVE_ROWS / TILE, KEY_TILES = WAVE_KEYS / TILE, VALUE_TILES = VALUE_SIZE / TILE;
constexpr bool ON_MATRIX_UNITS = STEP == TILE;
// On the vector units a step is long, and AMD's compiler would load far too many ahead.
constexpr int UNROLLED_STEPS = ON_MATRIX_UNITS ? SIZE / STEP : 2;

template <int Size> constexpr int panel_width = Size <= 32 ? 32 : Size <= 64 ? 64 : Size <= 128 ? 128 : 256;
typedef Panel<Element, ROWS, panel_width<SIZE>, true> PanelOfQ;
typedef Panel<Element, KEYS, panel_width<SIZE>, true> PanelOfK;
typedef Panel<Element, panel_width<VALUE_SIZE>, KEYS, false> PanelOfV;
constexpr u32 STAGE_BYTES = PanelOfK::BYTES + PanelOfV::BYTES;

// A row's weights are relative to a `peak`, which is raised only when a score passes it by this many
// powers of two. So sums are seldom rescaled, and a weight still fits f16.
constexpr float HEADROOM = 6;
// Up to this power of two, rounding the peak's exponent does no more harm than rounding a score.
constexpr float LARGEST_ROUNDED_EXPONENT = 4096;

constexpr int PREFETCHED_KEYS = 128;

// Where a block works, and which keys it visits.
struct Block {
    u32 pair, top, part;
    int rows, left;
    int shift;  // From a query's number to its place among the keys.
    int begin, end;
    int seen_from, seen_to;  // The keys that all its rows see.

    // Later rows come first, since causal ones have more keys.
    DEVICE Block(const Attention &op, u32 index) {
        constexpr u32 ACROSS = SIZE / VALUE_SIZE;
        left = index % ACROSS * VALUE_SIZE;
        index /= ACROSS;
        part = op.parts.take(index);
        u32 band = op.section_blocks.take(index);
        pair = index * op.section_pairs.value;
        pair += index == op.last_section ? op.last_section_pairs.take(band) : op.section_pairs.take(band);
        top = ((op.rows.value - 1) / ROWS - band) * ROWS;
        rows = (int)least<u32>(op.rows.value - top, ROWS);
    }

    DEVICE void find_keys(const Attention &op) {
        int length = op.keys;
        if (op.lengths.first) {
            u32 sequence = pair, kv_head = op.kv_heads.take(sequence);
            u64 given = op.lengths.at(sequence);
            length = given <= (u64)op.keys ? (int)given : 0;
            bool speaks = (kv_head | top | part | left | threadIdx.x) == 0;
            if (given > (u64)op.keys && speaks) op.lengths.report_bad(sequence);
        }
        shift = length - op.queries;
        int first = (int)op.group.of(top) + shift, last = (int)op.group.of(top + rows - 1) + shift;
        begin = greatest(first - op.behind, 0);
        end = greatest(least(last + op.ahead + 1, length), begin);
        int part_keys = (int)op.parts.of((end - begin + KEYS - 1) / KEYS + op.parts.value - 1) * KEYS;
        begin += (int)part * part_keys;
        end = least(end, begin + part_keys);
        seen_from = last - op.behind;
        seen_to = least(first + op.ahead + 1, end);
    }
};

DEVICE void load_queries(const Attention &op, const Block &block, u8 *panel) {
    constexpr int ROW_THREADS = PanelOfQ::ROW_BYTES / 16, PASS_ROWS = THREADS / ROW_THREADS;
    int column = threadIdx.x % ROW_THREADS * per_vector<Element>;
    _Pragma("unroll 4") for (int row = threadIdx.x / ROW_THREADS; row < ROWS; row += PASS_ROWS) {
        const Element *from = row_of<Element>(op, op.q, block.pair, block.top + row);
        Transfer transfer;
        transfer.start(panel + PanelOfQ::offset(row, column), from + column, row < block.rows && column < op.size);
        transfer.land(panel + PanelOfQ::offset(row, column));
    }
}

// Asks the L2 cache for a block's queries, and for the first keys of its pair.
DEVICE void prefetch_block(const Attention &op, const Block &block) {
    constexpr int LINES = (SIZE * sizeof(Element) + 127) / 128, PER_LINE = 128 / sizeof(Element);
    int column = threadIdx.x % LINES * PER_LINE;
    KEEP_ROLLED for (int row = threadIdx.x / LINES; row < PREFETCHED_KEYS; row += THREADS / LINES) {
        if (row < block.rows && column < op.size) prefetch_line(row_of<Element>(op, op.q, block.pair, block.top + row) + column);
        if (row < op.keys && column < op.size) prefetch_line(key_of(op, op.k, block.pair, row) + column);
        if (row < op.keys && column < op.value_size) prefetch_line(key_of(op, op.v, block.pair, row) + column);
    }
}

// A wave's rows.
struct Wave {
    u32 top, slice;
    Tile scores[TILES_DOWN][KEY_TILES], sums[TILES_DOWN][VALUE_TILES];
    float peak[TILES_DOWN][LANE_ROWS];
    float total[TILES_DOWN][LANE_ROWS];  // Of this lane's weights alone.
    bool subtracts_first;                // Whether some peak is past LARGEST_ROUNDED_EXPONENT.

    DEVICE Wave() : sums{}, total{}, subtracts_first(false) {
        u32 wave = threadIdx.x / WAVE_SIZE;
        slice = wave % SLICES;
        top = wave / SLICES % (ROWS / WAVE_ROWS) * WAVE_ROWS;
        for_each_row([&](int i, int row) { peak[i][row] = -infinity(); });
    }

    template <class Visit> static DEVICE void for_each_row(Visit visit) {
        UNROLL for (int i = 0; i < TILES_DOWN; i++) {
            UNROLL for (int row = 0; row < LANE_ROWS; row++) visit(i, row);
        }
    }

    // Replaces each value of one of this lane's rows by `change(value, column)`. The columns count
    // from the lane's first, which makes them constants.
    template <int Across, class Change> static DEVICE void map_row(Tile (&tiles)[Across], int row, Change change) {
        UNROLL for (int j = 0; j < Across; j++) {
            UNROLL for (int n = 0; n < LANE_SUMS; n++) {
                if (lane_row(n) == row) tiles[j].sum[n] = change(tiles[j].sum[n], j * TILE + sum_step(n));
            }
        }
    }

    DEVICE u32 row_in_block(int i, int row) const {
        u32 in_tile = 0;
        UNROLL for (int n = 0; n < LANE_SUMS; n++) in_tile = lane_row(n) == row ? sum_row(n) : in_tile;
        return top + i * TILE + in_tile;
    }

    DEVICE void score(const u8 *queries, const u8 *keys) {
        u32 own_q = lane_offset<LEFT, PanelOfQ>(top, 0);
        u32 own_k = lane_offset<RIGHT, PanelOfK>(slice * WAVE_KEYS, 0);
        UNROLL for (int i = 0; i < TILES_DOWN * KEY_TILES; i++) scores[i / KEY_TILES][i % KEY_TILES] = Tile{};
        KEEP_ROLLED for (int first = 0; first < SIZE; first += UNROLLED_STEPS * STEP) {
            UNROLL for (int step = 0; step < UNROLLED_STEPS; step++) {
                int k = first + step * STEP;
                Fragment<Element, LEFT> q[TILES_DOWN];
                UNROLL for (int i = 0; i < TILES_DOWN; i++) q[i] = load_fragment<LEFT, PanelOfQ>(queries, own_q, i * TILE, k);
                UNROLL for (int j = 0; j < KEY_TILES; j++) {
                    auto key = load_fragment<RIGHT, PanelOfK>(keys, own_k, j * TILE, k);
                    UNROLL for (int i = 0; i < TILES_DOWN; i++) multiply_add(scores[i][j], q[i], key);
                }
            }
        }
    }

    // Applies the scale, the softcap and the mask. `first` is the lane's first key.
    DEVICE void adjust(const Attention &op, const Block &block, int first) {
        for_each_row([&](int i, int row) {
            if (op.softcap == 0) return map_row(scores[i], row, [&](float score, int) { return score * op.scale; });
            map_row(scores[i], row, [&](float score, int) {
                float growth = fast_exp2(score * op.scale * fminf(2.88539008f / op.softcap, 3e38f));
                return op.softcap * fmaf(-2, fast_reciprocal(growth + 1), 1);
            });
        });
        if (!op.mask.address) return;
        for_each_row([&](int i, int row) {
            // What lies outside is hidden or not written, so any element of the mask will do for it.
            u32 own = block.top + least<u32>(row_in_block(i, row), block.rows - 1);
            auto add = [&](auto *mask) {
                map_row(scores[i], row, [&](float score, int column) {
                    return score + widen(load_global(mask + (least(first + column, op.keys - 1) & -(int)op.mask.column)));
                });
            };
            if (sizeof(Element) == 4 || op.mask_is_f32) add(row_of<const float>(op, op.mask, block.pair, own));
            else add(row_of<const Element>(op, op.mask, block.pair, own));
        });
    }

    DEVICE void hide_unseen(const Attention &op, const Block &block, int first) {
        for_each_row([&](int i, int row) {
            int place = (int)op.group.of(block.top + row_in_block(i, row)) + block.shift;
            int from = greatest(place - op.behind, 0) - first;
            u32 count = greatest(greatest(least(place + op.ahead + 1, block.end), 0) - first - from, 0);
            map_row(scores[i], row, [&](float score, int column) {
                return (u32)(column - from) < count ? score : -infinity();
            });
        });
    }

    DEVICE void follow_peaks(float to_log2) {
        float highest[TILES_DOWN][LANE_ROWS];
        bool passes = false;
        for_each_row([&](int i, int row) {
            float &most = highest[i][row] = -infinity();
            map_row(scores[i], row, [&](float score, int) { return most = fmaxf(most, score), score; });
            passes |= (most - peak[i][row]) * to_log2 > HEADROOM;
        });
        if (wave_any(passes)) raise_peaks(highest, to_log2);
        if (subtracts_first) {
            for_each_row([&](int i, int row) {
                map_row(scores[i], row, [&](float score, int) { return score - finite_peak(i, row); });
            });
        }
    }

    // Turns a tile of scores into weights.
    DEVICE void weigh(int i, int j, float to_log2) {
        float added[LANE_ROWS];
        UNROLL for (int n = 0; n < LANE_SUMS; n++) {
            int row = lane_row(n);
            float exponent = finite_peak(i, row) * (subtracts_first ? 0 : -to_log2);
            float weight = scores[i][j].sum[n] = fast_exp2(fmaf(scores[i][j].sum[n], to_log2, exponent));
            added[row] = sum_step(n) == 0 ? weight : added[row] + weight;
        }
        UNROLL for (int row = 0; row < LANE_ROWS; row++) total[i][row] += added[row];
    }

    DEVICE float finite_peak(int i, int row) const { return peak[i][row] == -infinity() ? 0 : peak[i][row]; }

    DEVICE void raise_peaks(const float (&highest)[TILES_DOWN][LANE_ROWS], float to_log2) {
        bool is_large = false;
        UNROLL for (int n = 0; n < TILES_DOWN * LANE_ROWS; n++) {
            int i = n / LANE_ROWS, row = n % LANE_ROWS;
            float raised = row_reduce(fmaxf(highest[i][row], peak[i][row]), [](float a, float b) { return fmaxf(a, b); });
            float factor = weight_below(peak[i][row], raised, to_log2);
            map_row(sums[i], row, [&](float sum, int) { return sum * factor; });
            total[i][row] *= factor;
            peak[i][row] = raised;
            is_large |= fabsf(finite_peak(i, row) * to_log2) > LARGEST_ROUNDED_EXPONENT;
        }
        subtracts_first = wave_any(is_large);
    }

    DEVICE void add_values(const u8 *values, float to_log2) {
        constexpr int STEPS = TILE / STEP;
        u32 own = lane_offset<RIGHT, PanelOfV>(0, slice * WAVE_KEYS);
        UNROLL for (int j = 0; j < KEY_TILES; j++) {
            UNROLL for (int i = 0; i < TILES_DOWN; i++) weigh(i, j, to_log2);
            Fragment<Element, LEFT> weights[TILES_DOWN][STEPS];
            UNROLL for (int n = 0; n < TILES_DOWN * STEPS; n++) {
                weights[n / STEPS][n % STEPS] = as_fragment<Element>(scores[n / STEPS][j], n % STEPS);
            }
            UNROLL for (int n = 0; n < VALUE_TILES; n++) {
                // The vector units sum a tile's keys apart, so that a long sum is rounded less often.
                Tile apart[TILES_DOWN] = {};
                UNROLL for (int step = 0; step < STEPS; step++) {
                    auto value = load_fragment<RIGHT, PanelOfV>(values, own, n * TILE, j * TILE + step * STEP);
                    UNROLL for (int i = 0; i < TILES_DOWN; i++) {
                        multiply_add(ON_MATRIX_UNITS ? sums[i][n] : apart[i], weights[i][step], value);
                    }
                }
                UNROLL for (int i = 0; i < (ON_MATRIX_UNITS ? 0 : TILES_DOWN * LANE_SUMS); i++) {
                    sums[i / LANE_SUMS][n].sum[i % LANE_SUMS] += apart[i / LANE_SUMS].sum[i % LANE_SUMS];
                }
            }
        }
    }
};

DEVICE void attend(const Attention &op, const Block &block, Wave &wave, u8 *queries) {
    u8 *ring = queries + PanelOfQ::BYTES;
    int count = block.end - block.begin;
    Feed<PanelOfK, THREADS, THROUGH_LINES> k(key_of(op, op.k, block.pair, block.begin),
                                             op.k.token, 1, count, op.size);
    Feed<PanelOfV, THREADS, THROUGH_K> v(key_of(op, op.v, block.pair, block.begin) + block.left,
                                         1, op.v.token, op.value_size - block.left, count);
    UNROLL for (int stage = 0; stage < STAGES - 1; stage++) {
        if (stage > 0) close_round();
        k.start(ring + stage * STAGE_BYTES);
        v.start(ring + stage * STAGE_BYTES + PanelOfK::BYTES);
    }
    u32 full = 0, filling = (STAGES - 1) * STAGE_BYTES;
    KEEP_ROLLED for (int first = block.begin; first < block.end; first += KEYS) {
        if (STAGES == 1) __syncthreads(), k.start(ring);
        k.land(ring + full);
        if (STAGES == 1) v.start(ring + PanelOfK::BYTES);
        v.land(ring + full + PanelOfK::BYTES);
        close_round();
        await_transfers<(STAGES > 1 ? STAGES - 2 : 0)>();
        __syncthreads();
        if (STAGES > 1) k.start(ring + filling), v.start(ring + filling + PanelOfK::BYTES);

        wave.score(queries, ring + full);
        int own_first = first + wave.slice * WAVE_KEYS + sum_column(0);
        if (ADJUSTS) wave.adjust(op, block, own_first);
        if (first < block.seen_from || first + KEYS > block.seen_to) wave.hide_unseen(op, block, own_first);
        wave.follow_peaks(op.to_log2);
        wave.add_values(ring + full + PanelOfK::BYTES, op.to_log2);
        filling = full;
        full = full == (STAGES - 1) * STAGE_BYTES ? 0 : full + STAGE_BYTES;
    }
    close_round();
    await_transfers<0>();
}

// Results leave through shared memory, which adds up the slices and gives each thread four
// neighbouring columns. After its sums, a row has its peak and its total.
constexpr int PITCH = VALUE_SIZE + 8;

DEVICE void store_rows(Wave &wave, float *shared) {
    UNROLL for (int n = 0; n < TILES_DOWN * LANE_ROWS; n++) {
        int i = n / LANE_ROWS, row = n % LANE_ROWS;
        float *to = shared + (wave.slice * ROWS + wave.row_in_block(i, row)) * PITCH;
        Wave::map_row(wave.sums[i], row, [&](float sum, int column) { return to[sum_column(0) + column] = sum; });
        float total = row_reduce(wave.total[i][row], [](float a, float b) { return a + b; });
        if (sum_column(0) == 0) to[VALUE_SIZE] = wave.peak[i][row], to[VALUE_SIZE + 1] = total;
    }
}

DEVICE Share load_share(const float *row, int column) {
    struct alignas(16) Four { float at[4]; } four = *(const Four *)(row + column);
    return {{four.at[0], four.at[1], four.at[2], four.at[3]}, row[VALUE_SIZE], row[VALUE_SIZE + 1], {}};
}

extern "C" __global__ void RESIDENT(THREADS, MIN_BLOCKS) attention(const Attention op) {
    extern __shared__ Vector shared[];
    u32 index = op.first_block + blockIdx.x;
    Block block(op, index);
    if (index < op.prefetching) prefetch_block(op, block);
    await_earlier_kernels();
    load_queries(op, block, (u8 *)shared);
    block.find_keys(op);
    Wave wave;
    attend(op, block, wave, (u8 *)shared);

    __syncthreads();
    store_rows(wave, (float *)shared);
    __syncthreads();
    _Pragma("unroll 4") for (int at = threadIdx.x; at < block.rows * VALUE_SIZE / 4; at += THREADS) {
        int row = at / (VALUE_SIZE / 4), column = at % (VALUE_SIZE / 4) * 4;
        if (block.left + column >= op.columns) continue;
        Share share = load_share((const float *)shared + row * PITCH, column);
        UNROLL for (int slice = 1; slice < SLICES; slice++) {
            share.add(load_share((const float *)shared + (slice * ROWS + row) * PITCH, column), op.to_log2);
        }
        if (op.shares) store_global(share_at(op, block.pair, block.top + row, block.part, block.left + column), share);
        else finish(op, block.pair, block.top + row, block.left + column, share);
    }
}
