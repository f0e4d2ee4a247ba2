// Small f16 and bf16 products on NVIDIA's matrix units, from compute capability 8.0. Elsewhere the
// skinny and tiled kernels do this work.
//
// What decides at these sizes is latency, so operands go straight from memory into the units'
// registers. That works because a sum may take k in any order: a lane loads eight neighbouring k of
// both operands, whichever k the instruction thinks that it has. Waves share out a tile's k.

// A lane holds LINES columns of b and BANDS rows of a. These sizes were fastest on an H100.
constexpr int LINES = ROWS == 8 && ALONG_K ? 2 : 4;
constexpr int STEPS = 8 / LINES;  // The steps whose loads are in flight together.
constexpr int WAVES = ROWS == 8 ? 16 : 8;
constexpr int COLUMNS = 8 * LINES;
constexpr int BANDS = ROWS / 8;
constexpr int PITCH = COLUMNS + 4;  // Spreads a wave's sums over the banks.

typedef Pack<Element, 8> Line;

struct Mma {
    Product product;
    u64 strips, bands, tiles;
    u64 slices_log2;  // The waves of one tile.
};

// Adds half of each line's products to the sums of two columns of b and two rows of a.
DEVICE void multiply_half(float (&sums)[4], const Line &first, const Line &second, const Line &row,
                          int half) {
#define MMA(type)                                                                                  \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 "                             \
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                          \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                               \
        : "r"(first.pair[2 * half]), "r"(second.pair[2 * half]), "r"(first.pair[2 * half + 1]),    \
          "r"(second.pair[2 * half + 1]), "r"(row.pair[2 * half]), "r"(row.pair[2 * half + 1]))
    if constexpr (is_same<Element, f16>) MMA("f16");
    else MMA("bf16");
}

// The column in the tile of each line that a group of four lanes holds.
DEVICE int column_of(int group, int line) {
    return ALONG_K ? group + 8 * line : group * LINES + line;
}

// A lane's LINES x 8 elements of b, as they lie in memory.
struct Weights {
#if ALONG_K
    Line lines[LINES];

    DEVICE void load(const Element *b, const Matrix &matrix, int k, int columns) {
        UNROLL for (int i = 0; i < LINES; i++) {
            lines[i] =
                load_pack<8>(near(b + k, 8 * i, matrix.column_stride), 1, columns - 8 * i, true);
        }
    }
    DEVICE Line line(int i) const { return lines[i]; }
#else
    Pack<Element, LINES> rows[8];

    DEVICE void load(const Element *b, const Matrix &matrix, int k, int columns) {
        UNROLL for (int i = 0; i < 8; i++) {
            rows[i] = load_pack<LINES>(near(b, k + i, matrix.row_stride), 1, columns, true);
        }
    }
    DEVICE Line line(int i) const {
        Line line;
        UNROLL for (int j = 0; j < 4; j++) {
            line.pair[j] = __byte_perm(rows[2 * j].pair[i / 2], rows[2 * j + 1].pair[i / 2],
                                       i % 2 ? 0x7632 : 0x5410);
        }
        return line;
    }
#endif
};

extern "C" __global__ void __launch_bounds__(WAVES * 32, 16 / WAVES) matmul_mma(const Mma mma) {
    __shared__ alignas(16) float shares[WAVES][ROWS][PITCH];
    const Product &product = mma.product;
    int wave = threadIdx.x / 32, group = threadIdx.x % 32 / 4, place = threadIdx.x % 4;
    int slices = 1 << mma.slices_log2, slice = wave & (slices - 1);

    u64 matrix = ((product.first_tile + blockIdx.x) * (blockDim.x / 32) + wave) >> mma.slices_log2;
    bool is_spare = matrix >= mma.tiles;
    if (is_spare) matrix = 0;
    i64 left = COLUMNS * take_digit(matrix, mma.strips);
    i64 top = ROWS * take_digit(matrix, mma.bands);
    i64 part = take_digit(matrix, product.parts);
    Offsets offsets = offsets_of(product, matrix);
    int rows = is_spare ? 0 : count_before(product.m, top, ROWS);
    int columns = count_before(product.n, left, COLUMNS);

    i64 first_k = part * product.part_depth;
    int depth = is_spare ? 0 : count_before(product.k, first_k, (int)product.part_depth);
    const Element *a = element_at<Element>(product.a, offsets.a, top + group, first_k);
    const Element *b =
        element_at<Element>(product.b, offsets.b, first_k, left + column_of(group, 0));
    int own_column = threadIdx.x % (COLUMNS / 4) * 4;
    if (slice == 0 && own_column < columns) prefetch_bias(product, top, left + own_column);
    await_earlier_kernels();

    float sums[BANDS][LINES / 2][4] = {};
    _Pragma("unroll 1") for (int first = 32 * slice; first < depth; first += 32 * slices * STEPS) {
        Weights weights[STEPS];
        Line x[STEPS][BANDS];
        UNROLL for (int step = 0; step < STEPS; step++) {
            int k = first + 32 * slices * step + 8 * place;
            weights[step].load(b, product.b, k, k < depth ? columns - column_of(group, 0) : 0);
            UNROLL for (int band = 0; band < BANDS; band++) {
                const Element *from = near(a + k, 8 * band, product.a.row_stride);
                x[step][band] =
                    load_pack<8>(from, 1, k < depth ? rows - group - 8 * band : 0, true);
            }
        }
        __syncwarp();  // Keeps the compiler from putting off any of the loads.
        UNROLL for (int step = 0; step < STEPS; step++) {
            UNROLL for (int pair = 0; pair < LINES / 2; pair++) {
                Line even = weights[step].line(2 * pair), odd = weights[step].line(2 * pair + 1);
                UNROLL for (int i = 0; i < 2 * BANDS; i++) {
                    multiply_half(sums[i % BANDS][pair], even, odd, x[step][i % BANDS], i / BANDS);
                }
            }
        }
    }

    UNROLL for (int band = 0; band < BANDS; band++) {
        UNROLL for (int i = 0; i < 2 * LINES; i++) {
            shares[wave][8 * band + 2 * place + i % 2][column_of(group, i / 2)] =
                sums[band][i / 4][i % 4];
        }
    }
    Columns output(product, offsets.y, top, left + own_column);
    __syncthreads();
    if (output.count == 0) return;

    constexpr int ROWS_PER_WAVE = 32 / (COLUMNS / 4);
    int first_row = (threadIdx.x & (32 * slices - 1)) / (COLUMNS / 4);
    _Pragma("unroll 1") for (int row = first_row; row < rows; row += ROWS_PER_WAVE * slices) {
        Pack<float, 4> total = *(const Pack<float, 4> *)&shares[wave - slice][row][own_column];
        _Pragma("unroll 4") for (int other = 1; other < slices; other++) {
            Pack<float, 4> share =
                *(const Pack<float, 4> *)&shares[wave - slice + other][row][own_column];
            UNROLL for (int i = 0; i < 4; i++) total.value[i] += share.get(i);
        }
        output.deliver(part, matrix, row, total.value);
    }
}
