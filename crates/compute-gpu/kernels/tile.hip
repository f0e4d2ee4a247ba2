// The tile layer: the one file that knows each card's matrix instructions. UNIT names the one to use.
//
// A wave keeps a *tile* of 16 x 16 sums in its registers. In one *step* it adds to them the product
// of two *fragments*, each of 16 *lines* by STEP values of k. A line is a row of the left operand,
// or a column of the right one. Every function here needs all the lanes of the wave.
//
// A sum may take k in any order, so a lane holds neighbouring k of both operands, whichever k the
// instruction thinks that it has.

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

#if ON_AMD
typedef float LaneSums __attribute__((ext_vector_type(LANE_SUMS)));
#else
typedef float LaneSums[LANE_SUMS];
#endif

// A lane's sum `i` is at `sum_row(i)` and `sum_column(i)` of the tile.
struct Tile { LaneSums sum; };

#if UNIT == MMA_UNIT

constexpr int STEP = 16;

template <Side> struct Fragment { u32 pair[4]; };

DEVICE u32 sum_row(int i) { return lane() / 4 + (i & 2) * 4; }
DEVICE u32 sum_column(int i) { return lane() % 4 * 2 + (i & 1) + (i & 4) * 2; }

// `ldmatrix` reads four squares of 8 x 8, and each lane names one row of one.
template <Side S, class Panel> DEVICE u32 lane_offset(u32 line, u32 k) {
    u32 first = lane() & 8, second = lane() / 16 * 8, row = lane() % 8;
    line += S == LEFT ? first : second;
    k += S == LEFT ? second : first;
    return Panel::ALONG_K ? Panel::offset(line + row, k) : Panel::offset(line, k + row);
}

template <Side S, class Panel>
DEVICE Fragment<S> load_fragment(const u8 *panel, u32 own, int line, int k) {
    u32 from = Panel::beyond((u32)__cvta_generic_to_shared(panel), own, line, k), a, b, c, d;
#define LOAD_MATRIX(form)                                                                          \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" form ".shared.b16 {%0, %1, %2, %3}, [%4];"        \
                 : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "r"(from))
    if constexpr (Panel::ALONG_K) LOAD_MATRIX("");
    else LOAD_MATRIX(".trans");
    return {{a, b, c, d}};
}

template <class T>
DEVICE void multiply_add(Tile &tile, const Fragment<LEFT> &a, const Fragment<RIGHT> &b) {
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

#else

// Of a fragment, a lane holds `lane_lines` lines that are evenly spaced from `first_line`, and of
// each the RUN values of k from `first_k`.
#if UNIT == FMA_UNIT || UNIT == DOT_UNIT

constexpr int STEP = 4, RUN = 4;
constexpr int LANES_ACROSS = WAVE_SIZE / 8;
template <Side S> constexpr int lane_lines = S == LEFT ? 2 : TILE / LANES_ACROSS;

DEVICE u32 first_line(Side side) { return side == LEFT ? lane() / LANES_ACROSS : lane() % LANES_ACROSS; }
DEVICE u32 first_k() { return 0; }
DEVICE u32 sum_row(int i) { return first_line(LEFT) + i / lane_lines<RIGHT> * 8; }
DEVICE u32 sum_column(int i) { return first_line(RIGHT) + i % lane_lines<RIGHT> * LANES_ACROSS; }

#else

// On RDNA 3, both halves of a wave hold the whole fragment.
constexpr int STEP = 16, RUN = UNIT == WMMA_UNIT ? STEP : LANE_SUMS;
template <Side> constexpr int lane_lines = 1;

DEVICE u32 first_line(Side) { return lane() % 16; }
DEVICE u32 first_k() { return lane() / 16 * RUN % STEP; }
DEVICE u32 sum_row(int i) { return UNIT == WMMA_UNIT ? 2 * i + lane() / 16 : lane() / 16 * LANE_SUMS + i; }
DEVICE u32 sum_column(int) { return lane() % 16; }

#endif

struct Run { u32 pair[RUN / 2]; };
template <Side S> struct Fragment { Run line[lane_lines<S>]; };

template <Side S, class Panel> DEVICE u32 lane_offset(u32 line, u32 k) {
    return Panel::offset(line + first_line(S), k + first_k());
}

template <Side S, class Panel>
DEVICE Fragment<S> load_fragment(const u8 *panel, u32 own, int line, int k) {
    constexpr int AT_ONCE = RUN < 8 ? RUN : 8;
    struct alignas(2 * AT_ONCE) Pairs { u32 pair[AT_ONCE / 2]; };
    Fragment<S> fragment;
    UNROLL for (int i = 0; i < lane_lines<S>; i++) {
        auto at = [&](int ahead) {
            return Panel::beyond(panel, own, line + i * TILE / lane_lines<S>, k + ahead);
        };
        u32 *pair = fragment.line[i].pair;
        UNROLL for (int j = 0; j < RUN; j += Panel::ALONG_K ? AT_ONCE : 2) {
            if constexpr (Panel::ALONG_K) {
                Pairs pairs = *(const Pairs *)at(j);
                UNROLL for (int n = 0; n < AT_ONCE / 2; n++) pair[j / 2 + n] = pairs.pair[n];
            } else {
                pair[j / 2] = *(const u16 *)at(j) | (u32)*(const u16 *)at(j + 1) << 16;
            }
        }
    }
    return fragment;
}

template <class T> DEVICE float value_of(const Run &run, int k) {
    if (is_same<T, bf16> && k % 2) return __uint_as_float(run.pair[k / 2] & 0xffff0000u);
    return widen(T{(u16)(run.pair[k / 2] >> k % 2 * 16)});
}

#if UNIT == FMA_UNIT || UNIT == DOT_UNIT

template <class T>
DEVICE void multiply_add(Tile &tile, const Fragment<LEFT> &a, const Fragment<RIGHT> &b) {
    UNROLL for (int i = 0; i < LANE_SUMS; i++) {
        const Run &row = a.line[i / lane_lines<RIGHT>], &column = b.line[i % lane_lines<RIGHT>];
        float sum = tile.sum[i];
#if UNIT == DOT_UNIT
        typedef _Float16 Pair __attribute__((ext_vector_type(2)));
        UNROLL for (int j = 0; j < RUN / 2; j++) {
            sum = __builtin_amdgcn_fdot2(__builtin_bit_cast(Pair, row.pair[j]),
                                         __builtin_bit_cast(Pair, column.pair[j]), sum, false);
        }
#else
        UNROLL for (int k = 0; k < RUN; k++) sum = fmaf(value_of<T>(row, k), value_of<T>(column, k), sum);
#endif
        tile.sum[i] = sum;
    }
}

#else

template <class T>
DEVICE void multiply_add(Tile &tile, const Fragment<LEFT> &a, const Fragment<RIGHT> &b) {
    typedef _Float16 Halves __attribute__((ext_vector_type(RUN)));
    typedef short Shorts __attribute__((ext_vector_type(RUN)));
#define MATRIX(instruction, Operand, ...)                                                          \
    tile.sum = __builtin_amdgcn_##instruction(__builtin_bit_cast(Operand, a),                      \
                                              __builtin_bit_cast(Operand, b), tile.sum, ##__VA_ARGS__)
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
        tile.sum = __builtin_amdgcn_mfma_f32_16x16x4f32(value_of<T>(a.line[0], k),
                                                        value_of<T>(b.line[0], k), tile.sum, 0, 0, 0);
    }
#endif
#if (UNIT == WMMA_UNIT || UNIT == WMMA_RDNA4_UNIT) && defined(__clang__)
    // LLVM does not know that WMMA needs every lane, and would move it into a later branch.
    asm volatile("" : "+v"(tile.sum));
#endif
}

#endif
#endif

// A *transfer* moves a vector from global to shared memory, or zeros if it is not `present`. It is
// started, and later landed. Then `await_transfers` and a barrier make it visible to the block.
#if UNIT == MMA_UNIT

constexpr bool TRANSFERS_HOLD_REGISTERS = false;

struct Transfer {
    DEVICE void start(u8 *to, const void *from, bool present) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                     : : "r"((u32)__cvta_generic_to_shared(to)), "l"(from), "r"(present ? 16 : 0));
    }
    DEVICE void land(u8 *) const {}
};

// Makes one *round* of the transfers that were started since the last.
DEVICE void close_round() { asm volatile("cp.async.commit_group;"); }

// Waits for all rounds but the latest `Pending`.
template <int Pending> DEVICE void await_transfers() {
    asm volatile("cp.async.wait_group %0;" : : "n"(Pending) : "memory");
}

#else

constexpr bool TRANSFERS_HOLD_REGISTERS = true;

struct Transfer {
    Vector held;

    DEVICE void start(u8 *, const void *from, bool present) {
        held = {};
        if (present) held = load_global_vector(from);
    }
    DEVICE void land(u8 *to) const { *(Vector *)to = held; }
};

DEVICE void close_round() {}
template <int> DEVICE void await_transfers() {}

#endif
