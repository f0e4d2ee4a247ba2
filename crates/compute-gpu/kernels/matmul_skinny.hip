// A product with few rows, which reads b from memory once and keeps nothing of it. A block computes
// ROWS rows of a strip of columns. ALONG_K says whether b is contiguous along k, or else along n.

constexpr int MOST_THREADS = 512;
constexpr int VECTOR = per_vector<Element>;
#ifndef DOT_COLUMNS
#define DOT_COLUMNS (ROWS == 1 ? 2 : 4)
#endif
#ifndef ONLY_PACKED
#define ONLY_PACKED 0
#endif
#ifndef NSTEPS
#define NSTEPS (ROWS == 1 ? (ALONG_K ? 4 : 2) : 1)
#endif
// In one step a thread multiplies ROWS x DEPTH of a by DEPTH x COLUMNS of b.
constexpr int COLUMNS = ALONG_K ? DOT_COLUMNS : VECTOR;
constexpr int DEPTH = ALONG_K ? VECTOR : 4;
constexpr int VECTORS = DEPTH * COLUMNS / VECTOR;
constexpr int STEPS = NSTEPS;  // The steps whose loads are in flight together.
constexpr int SUMS = ROWS * COLUMNS;
constexpr int MOST_SHARES = 128;  // The most sets of SUMS that are left once each wave has added its own.

struct Skinny {
    Product product;
    u64 strips, bands;
    u16 across_log2, along_log2;  // A block's threads along n and along k.
    u32 packed;                   // Whether both operands can be read in whole, aligned packs.
};

// A bias of either dtype, the other being 0. Widening it at once would wait for the load.
struct Bias {
    Real real;
    Element element;
};

DEVICE Bias load_bias(const Product &product, i64 row, i64 column) {
    Bias bias = {};
    if (!product.bias.address) return bias;
    if (product.bias_is_real) bias.real = *element_at<Real>(product.bias, 0, row, column);
    else bias.element = *element_at<Element>(product.bias, 0, row, column);
    return bias;
}

typedef Pack<Element, VECTOR> Weights[STEPS][VECTORS];

// One thread's walk along k. `depth` counts from its first step.
template <bool Packed> struct Walk {
    const Product &product;
    const Element *a, *b;
    int rows, columns, depth, stride;

    DEVICE void load(int first, Weights &weights) const {
        i64 k_stride = Packed && ALONG_K ? 1 : product.b.row_stride, n_stride = product.b.column_stride;
        UNROLL for (int step = 0; step < STEPS; step++) {
            int k = first + step * stride;
            UNROLL for (int i = 0; i < VECTORS; i++) {
                if constexpr (ALONG_K) {
                    weights[step][i] = load_pack<VECTOR>(near(near(b, k, k_stride), i, n_stride), k_stride, i < columns ? depth - k : 0, Packed);
                } else {
                    weights[step][i] = load_pack<VECTOR>(near(b, k + i, k_stride), n_stride, k + (Packed ? 0 : i) < depth ? columns : 0, Packed);
                }
            }
        }
    }

    DEVICE void multiply(int first, const Weights &weights, Real *sums) const {
        i64 k_stride = Packed ? 1 : product.a.column_stride;
        UNROLL for (int step = 0; step < STEPS; step++) {
            int k = first + step * stride;
            UNROLL for (int row = 0; row < ROWS; row++) {
                const Element *from = near(near(a, k, k_stride), row, product.a.row_stride);
                Pack<Element, DEPTH> x = load_pack<DEPTH>(from, k_stride, row < rows ? depth - k : 0, Packed);
                UNROLL for (int i = 0; i < DEPTH; i++) {
                    UNROLL for (int j = 0; j < COLUMNS; j++) {
                        Real weight = ALONG_K ? weights[step][j].get(i) : weights[step][i].get(j);
                        sums[row * COLUMNS + j] = multiply_add(x.get(i), weight, sums[row * COLUMNS + j]);
                    }
                }
            }
        }
    }

    DEVICE void run(Real *sums) const {
#if PIPELINE
        Weights next;
        load(0, next);
        _Pragma("unroll 1") for (int k = 0; k < depth; k += STEPS * stride) {
            Weights weights;
            UNROLL for (int i = 0; i < STEPS * VECTORS; i++) weights[i / VECTORS][i % VECTORS] = next[i / VECTORS][i % VECTORS];
            load(k + STEPS * stride, next);
            multiply(k, weights, sums);
        }
#else
        _Pragma("unroll 1") for (int k = 0; k < depth; k += STEPS * stride) {
            Weights weights;
            load(k, weights);
            multiply(k, weights, sums);
        }
#endif
    }
};

// Adds up `sums` over the lanes whose numbers differ in `lanes`, which are the lowest bits if
// ALONG_K and else the highest. At each exchange a lane hands over half of its sums, so all the
// exchanges together cost no more than the first would otherwise.
template <int Count, int Bit> DEVICE void fold_wave(Real *sums, u32 lanes, Real *share, bool writes) {
    if constexpr (Bit > 0 && Bit < WAVE_SIZE) {
        if (lanes & Bit) {
            constexpr int HALF = Count / 2, NEXT = ALONG_K ? Bit * 2 : Bit / 2;
            bool upper = threadIdx.x & Bit;
            if constexpr (Count == 1) {
                sums[0] += shuffle_xor(sums[0], Bit);
                fold_wave<1, NEXT>(sums, lanes, share, writes && !upper);
            } else {
                Real kept[HALF];
                UNROLL for (int i = 0; i < HALF; i++) {
                    Real low = sums[i], high = sums[HALF + i];
                    kept[i] = (upper ? high : low) + shuffle_xor(upper ? low : high, Bit);
                }
                fold_wave<HALF, NEXT>(kept, lanes, share + (upper ? HALF : 0), writes);
            }
            return;
        }
    }
    if (writes) {
        UNROLL for (int i = 0; i < Count; i++) share[i] = sums[i];
    }
}

extern "C" __global__ void __launch_bounds__(MOST_THREADS, 1) matmul_skinny(const Skinny skinny) {
    __shared__ Real shares[MOST_SHARES * (SUMS + 1)];
    const Product &product = skinny.product;
    u32 across = 1u << skinny.across_log2, along = 1u << skinny.along_log2;
    u32 n_place = ALONG_K ? threadIdx.x >> skinny.along_log2 : threadIdx.x & (across - 1);
    u32 k_place = ALONG_K ? threadIdx.x & (along - 1) : threadIdx.x >> skinny.across_log2;
    u32 k_wave = (ALONG_K ? k_place : threadIdx.x) / WAVE_SIZE;
    u32 k_waves = ((ALONG_K ? along : blockDim.x) + WAVE_SIZE - 1) / WAVE_SIZE;

    u64 matrix = product.first_tile + blockIdx.x;
    i64 top = ROWS * take_digit(matrix, skinny.bands);
    i64 left = across * COLUMNS * take_digit(matrix, skinny.strips);
    i64 part = take_digit(matrix, product.parts);
    Offsets offsets = offsets_of(product, matrix);

    // Results are numbered by row, then column. The first one's bias is asked for early.
    auto row_of = [&](u32 result) { return result / COLUMNS >> skinny.across_log2; };
    auto column_of = [&](u32 result) { return result & (across * COLUMNS - 1); };
    int rows = count_before(product.m, top, ROWS), width = count_before(product.n, left, across * COLUMNS);
    auto exists = [&](u32 result) { return (int)row_of(result) < rows && (int)column_of(result) < width; };
    Bias bias = exists(threadIdx.x) ? load_bias(product, top + row_of(threadIdx.x), left + column_of(threadIdx.x)) : Bias{};

    i64 first_k = part * product.part_depth;
    int depth = count_before(product.k, first_k, (int)product.part_depth) - (int)k_place * DEPTH;
    int columns = width - (int)n_place * COLUMNS, stride = along * DEPTH;
    const Element *a = element_at<Element>(product.a, offsets.a, top, first_k + k_place * DEPTH);
    const Element *b = element_at<Element>(product.b, offsets.b, first_k + k_place * DEPTH, left + n_place * COLUMNS);
    Real sums[SUMS] = {};
    if (ROWS > 1 || ONLY_PACKED || skinny.packed) Walk<true>{product, a, b, rows, columns, depth, stride}.run(sums);
    else Walk<false>{product, a, b, rows, columns, depth, stride}.run(sums);

    Real *share = shares + (k_wave * across + n_place) * (SUMS + 1);
    fold_wave<SUMS, ALONG_K ? 1 : WAVE_SIZE / 2>(sums, ALONG_K ? along - 1 : ~(across - 1), share, true);
    __syncthreads();

    for (u32 result = threadIdx.x; result < across * SUMS; result += blockDim.x) {
        if (!exists(result)) continue;
        i64 row = top + row_of(result), column = left + column_of(result);
        if (result != threadIdx.x) bias = load_bias(product, row, column);
        Real value = 0;
        const Real *first = shares + column_of(result) / COLUMNS * (SUMS + 1) + row_of(result) * COLUMNS + result % COLUMNS;
        _Pragma("unroll 4") for (u32 wave = 0; wave < k_waves; wave++) value += first[wave * across * (SUMS + 1)];
        if (product.sums) {
            *sums_at(product, part, matrix, row, column) = value;
            continue;
        }
        Element *y = element_at<Element>(product.y, offsets.y, row, column);
        value *= (Real)product.alpha;
        if ((Real)product.beta != 0) value = multiply_add((Real)product.beta, widen(*y), value);
        value += bias.real + widen(bias.element);
        activate<1>(product.activation, &value);
        *y = narrow<Element>(value);
    }
}
