// The tile layer: the one file that knows each card's matrix instructions. UNIT names the one to use.
//
// A wave keeps a *tile* of 16 x 16 sums in its registers. In one *step* it adds to them the product
// of two *fragments*, each of 16 *lines* by STEP values of k. A line is a row of the left operand,
// or a column of the right one. Every function here needs all the lanes of the wave.
//
// A sum may take k in any order, so a lane holds neighbouring k of both operands, whichever k the
// instruction thinks that it has. Elements are f16 or bf16; FMA_UNIT and MFMA_F32_UNIT take f32 too.

// `TileUnit` in abilities.rs.
#define FMA_UNIT 0
#define DOT_UNIT 1
#define MMA_UNIT 2
#define WMMA_UNIT 3
#define WMMA_RDNA4_UNIT 4
#define MFMA_UNIT 5
#define MFMA_F32_UNIT 6

constexpr int TILE = 16;
constexpr int LANE_SUMS = TILE * TILE / WAVE_SIZE;

enum Side { LEFT, RIGHT };

DEVICE u32 lane() { return threadIdx.x % WAVE_SIZE; }

// AMD's matrix instructions take a vector. Elsewhere its compiler may leave one in scratch memory.
#if ON_AMD && UNIT != FMA_UNIT && UNIT != DOT_UNIT
typedef float LaneSums __attribute__((ext_vector_type(LANE_SUMS)));
#else
typedef float LaneSums[LANE_SUMS];
#endif

// A lane's sum `i` is at `sum_row(i)` and `sum_column(i)` of the tile. That is number `lane_row(i)` of
// the lane's LANE_ROWS rows, and `sum_step(i)` columns after its first. A row is shared by ROW_LANES
// lanes, ROW_LANE_GAP apart.
struct Tile { LaneSums sum; };

#if UNIT == MMA_UNIT

constexpr int STEP = 16;
constexpr int LANE_ROWS = 2, ROW_LANES = 4, ROW_LANE_GAP = 1;

template <class T, Side> struct Fragment { u32 pair[4]; };

DEVICE int lane_row(int i) { return i / 2 % 2; }
DEVICE u32 sum_row(int i) { return lane() / 4 + lane_row(i) * 8; }
DEVICE int sum_step(int i) { return (i & 1) + (i & 4) * 2; }
DEVICE u32 sum_column(int i) { return lane() % 4 * 2 + sum_step(i); }

// `ldmatrix` reads four squares of 8 x 8, and each lane names one row of one.
template <Side S, class Panel> DEVICE u32 lane_offset(u32 line, u32 k) {
    u32 first = lane() & 8, second = lane() / 16 * 8, row = lane() % 8;
    line += S == LEFT ? first : second;
    k += S == LEFT ? second : first;
    return Panel::ALONG_K ? Panel::offset(line + row, k) : Panel::offset(line, k + row);
}

template <Side S, class Panel, class T = typename Panel::Element>
DEVICE Fragment<T, S> load_fragment(const u8 *panel, u32 own, int line, int k) {
    u32 from = Panel::beyond((u32)__cvta_generic_to_shared(panel), own, line, k), a, b, c, d;
#define LOAD_MATRIX(form)                                                                          \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(from))
    if constexpr (Panel::ALONG_K) LOAD_MATRIX("");
    else LOAD_MATRIX(".trans");
    return {{a, b, c, d}};
}

template <class T>
DEVICE void multiply_add(Tile &tile, const Fragment<T, LEFT> &a, const Fragment<T, RIGHT> &b) {
#define MMA(type)                                                                                  \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                    \
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                 \
                 : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])                          \
                 : "r"(a.pair[0]), "r"(a.pair[1]), "r"(a.pair[2]), "r"(a.pair[3]),                 \
                   "r"(b.pair[2 * half]), "r"(b.pair[2 * half + 1]))
    UNROLL for (int half = 0; half < 2; half++) {
        float *sum = tile.sum + 4 * half;
        if constexpr (is_same<T, f16>) MMA("f16");
        else MMA("bf16");
    }
}

// The sums of a tile, rounded to T, as the left operand of another product: their columns are its k.
template <class T> DEVICE Fragment<T, LEFT> as_fragment(const Tile &tile, int /* step */) {
    Fragment<T, LEFT> fragment;
    UNROLL for (int i = 0; i < 4; i++) fragment.pair[i] = narrow_pair<T>(tile.sum[2 * i], tile.sum[2 * i + 1]);
    return fragment;
}

template <class T, Side S> DEVICE Fragment<T, S> from_vectors(const Vector *lines, int step) {
    const u32 *upper = lines[0].word + 2 * step, *lower = lines[1].word + 2 * step;
    if (S == LEFT) return {{upper[0], lower[0], upper[1], lower[1]}};
    return {{upper[0], upper[1], lower[0], lower[1]}};
}

#else

// Of a fragment, a lane holds `lane_lines` lines that are evenly spaced from `first_line`, and of
// each the RUN values of k from `first_k`.
#if UNIT == FMA_UNIT || UNIT == DOT_UNIT

constexpr int STEP = 4, RUN = 4;
constexpr int LANE_ROWS = 2, ROW_LANES = WAVE_SIZE / 8, ROW_LANE_GAP = 1;
template <Side S> constexpr int lane_lines = S == LEFT ? LANE_ROWS : TILE / ROW_LANES;

DEVICE u32 first_line(Side side) { return side == LEFT ? lane() / ROW_LANES : lane() % ROW_LANES; }
DEVICE u32 first_k() { return 0; }
DEVICE int lane_row(int i) { return i / lane_lines<RIGHT>; }
DEVICE u32 sum_row(int i) { return first_line(LEFT) + lane_row(i) * 8; }
DEVICE int sum_step(int i) { return i % lane_lines<RIGHT> * ROW_LANES; }
DEVICE u32 sum_column(int i) { return first_line(RIGHT) + sum_step(i); }

#else

// On RDNA 3, both halves of a wave hold the whole fragment. AMD's instructions give a lane a part of
// one column of their result, so they get the operands swapped, which makes that a row.
constexpr int STEP = 16, RUN = UNIT == WMMA_UNIT ? STEP : LANE_SUMS;
constexpr int LANE_ROWS = 1, ROW_LANES = WAVE_SIZE / 16, ROW_LANE_GAP = 16;
template <Side> constexpr int lane_lines = 1;

DEVICE u32 first_line(Side) { return lane() % 16; }
DEVICE u32 first_k() { return lane() / 16 * RUN % STEP; }
DEVICE int lane_row(int) { return 0; }
DEVICE u32 sum_row(int) { return lane() % 16; }
DEVICE int sum_step(int i) { return UNIT == WMMA_UNIT ? 2 * i : i; }
DEVICE u32 sum_column(int i) { return lane() / 16 * (UNIT == WMMA_UNIT ? 1 : LANE_SUMS) + sum_step(i); }

#endif

template <class T> struct Run {
    u32 word[RUN * sizeof(T) / 4];

    DEVICE float value(int k) const {
        if constexpr (sizeof(T) == 4) return __uint_as_float(word[k]);
        else if (is_same<T, bf16> && k % 2) return __uint_as_float(word[k / 2] & 0xffff0000u);
        else return widen(T{(u16)(word[k / 2] >> k % 2 * 16)});
    }

    // Sets the values at an even `k` and the next.
    DEVICE void round_pair(int k, float first, float second) {
        if constexpr (sizeof(T) == 2) word[k / 2] = narrow_pair<T>(first, second);
        else word[k] = __float_as_uint(first), word[k + 1] = __float_as_uint(second);
    }
};

template <class T, Side S> struct Fragment { Run<T> line[lane_lines<S>]; };

template <Side S, class Panel> DEVICE u32 lane_offset(u32 line, u32 k) {
    return Panel::offset(line + first_line(S), k + first_k());
}

template <Side S, class Panel, class T = typename Panel::Element>
DEVICE Fragment<T, S> load_fragment(const u8 *panel, u32 own, int line, int k) {
    constexpr int WORDS = sizeof(Run<T>) / 4, PER_WORD = RUN / WORDS;
    constexpr int AT_ONCE = !Panel::ALONG_K ? 1 : WORDS < 4 ? WORDS : 4;
    struct alignas(4 * AT_ONCE) Words { u32 word[AT_ONCE]; };
    Fragment<T, S> fragment;
    UNROLL for (int i = 0; i < lane_lines<S>; i++) {
        auto at = [&](int ahead) { return Panel::beyond(panel, own, line + i * TILE / lane_lines<S>, k + ahead); };
        u32 *word = fragment.line[i].word;
        UNROLL for (int j = 0; j < WORDS; j += AT_ONCE) {
            if constexpr (Panel::ALONG_K || PER_WORD == 1) {
                Words words = *(const Words *)at(j * PER_WORD);
                UNROLL for (int n = 0; n < AT_ONCE; n++) word[j + n] = words.word[n];
            } else {
                word[j] = *(const u16 *)at(2 * j) | (u32)*(const u16 *)at(2 * j + 1) << 16;
            }
        }
    }
    return fragment;
}

#if UNIT == FMA_UNIT || UNIT == DOT_UNIT

template <class T>
DEVICE void multiply_add(Tile &tile, const Fragment<T, LEFT> &a, const Fragment<T, RIGHT> &b) {
    UNROLL for (int i = 0; i < LANE_SUMS; i++) {
        const Run<T> &row = a.line[lane_row(i)], &column = b.line[i % lane_lines<RIGHT>];
        float sum = tile.sum[i];
#if UNIT == DOT_UNIT
        typedef _Float16 Pair __attribute__((ext_vector_type(2)));
        UNROLL for (int j = 0; j < RUN / 2; j++) {
            sum = __builtin_amdgcn_fdot2(__builtin_bit_cast(Pair, row.word[j]),
                                         __builtin_bit_cast(Pair, column.word[j]), sum, false);
        }
#else
        UNROLL for (int k = 0; k < RUN; k++) sum = fmaf(row.value(k), column.value(k), sum);
#endif
        tile.sum[i] = sum;
    }
}

template <class T> DEVICE Fragment<T, LEFT> as_fragment(const Tile &tile, int step) {
    Fragment<T, LEFT> fragment;
    UNROLL for (int row = 0; row < LANE_ROWS; row++) {
        auto at = [&](int k) __attribute__((always_inline)) {
            int column = step * STEP + k;
            float own = tile.sum[row * lane_lines<RIGHT> + column / ROW_LANES];
#if ON_AMD
            return __shfl(own, column % ROW_LANES, ROW_LANES);
#else
            return __shfl_sync(0xffffffffu, own, column % ROW_LANES, ROW_LANES);
#endif
        };
        UNROLL for (int k = 0; k < RUN; k += 2) fragment.line[row].round_pair(k, at(k), at(k + 1));
    }
    return fragment;
}

#else

template <class T>
DEVICE void multiply_add(Tile &tile, const Fragment<T, LEFT> &a, const Fragment<T, RIGHT> &b) {
    typedef _Float16 Halves __attribute__((ext_vector_type(RUN)));
    typedef short Shorts __attribute__((ext_vector_type(RUN)));
#define MATRIX(instruction, Operand, ...)                                                          \
    tile.sum = __builtin_amdgcn_##instruction(__builtin_bit_cast(Operand, b),                      \
                                              __builtin_bit_cast(Operand, a), tile.sum, ##__VA_ARGS__)
#if UNIT == WMMA_UNIT
    if constexpr (is_same<T, f16>) MATRIX(wmma_f32_16x16x16_f16_w32, Halves);
    else MATRIX(wmma_f32_16x16x16_bf16_w32, Shorts);
#elif UNIT == WMMA_RDNA4_UNIT
    if constexpr (is_same<T, f16>) MATRIX(wmma_f32_16x16x16_f16_w32_gfx12, Halves);
    else MATRIX(wmma_f32_16x16x16_bf16_w32_gfx12, Shorts);
#elif UNIT == MFMA_UNIT
    if constexpr (is_same<T, f16>) MATRIX(mfma_f32_16x16x16f16, Halves, 0, 0, 0);
    else MATRIX(mfma_f32_16x16x16bf16_1k, Shorts, 0, 0, 0);
#else
    UNROLL for (int k = 0; k < RUN; k++) {
        tile.sum = __builtin_amdgcn_mfma_f32_16x16x4f32(b.line[0].value(k), a.line[0].value(k), tile.sum, 0, 0, 0);
    }
#endif
#if (UNIT == WMMA_UNIT || UNIT == WMMA_RDNA4_UNIT) && defined(__clang__)
    // LLVM does not know that WMMA needs every lane, and would move it into a later branch.
    asm volatile("" : "+v"(tile.sum));
#endif
}

template <class T> DEVICE Fragment<T, LEFT> as_fragment(const Tile &tile, int /* step */) {
    Fragment<T, LEFT> fragment;
    UNROLL for (int k = 0; k < RUN; k += 2) {
#if UNIT == WMMA_UNIT
        float own = tile.sum[k / 2], other = shuffle_xor(own, 16);
        fragment.line[0].round_pair(k, lane() < 16 ? own : other, lane() < 16 ? other : own);
#else
        fragment.line[0].round_pair(k, tile.sum[k], tile.sum[k + 1]);
#endif
    }
    return fragment;
}

template <class T, Side S> DEVICE Fragment<T, S> from_vectors(const Vector *lines, int step) {
    Fragment<T, S> fragment;
    u32 *word = fragment.line[0].word;
    UNROLL for (int i = 0; i < LANE_SUMS / 2; i++) {
        u32 own = lines[0].word[step * LANE_SUMS / 2 + i];
#if UNIT == WMMA_UNIT
        u32 other = shuffle_xor(own, 16);
        word[i] = lane() < 16 ? own : other, word[4 + i] = lane() < 16 ? other : own;
#else
        word[i] = own;
#endif
    }
    return fragment;
}

#endif
#endif

// On a matrix unit, `from_vectors` makes 16-bit fragments that never lay in a panel. A lane brings a
// vector for each of its LANE_ROWS lines, which lasts VECTOR_STEPS steps. Lanes of the same
// `row_member` bring the same values of k, in both operands.
constexpr int VECTOR_STEPS = 8 * ROW_LANES / STEP;
DEVICE u32 vector_line(int i) { return sum_row(0) + 8 * i; }
DEVICE u32 row_member() { return lane() / ROW_LANE_GAP % ROW_LANES; }

// Combines the values of the lanes that share a row of a tile.
template <class Combine> DEVICE float row_reduce(float value, Combine combine) {
    UNROLL for (int step = 1; step < ROW_LANES; step *= 2) {
        value = combine(value, shuffle_xor(value, step * ROW_LANE_GAP));
    }
    return value;
}
