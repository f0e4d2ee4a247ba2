// A product with few rows, which reads b from memory once and keeps nothing of it. A block computes
// up to ROWS rows of a "strip" of neighbouring columns. Its threads share out those columns and k,
// and add up their sums at the end: first within each wave, then through shared memory.
// ALONG_K says whether b is contiguous along k, or else along n.

constexpr int MOST_THREADS = 512;
constexpr int VECTOR = per_vector<Element>;
// In one step a thread multiplies ROWS x DEPTH of a by DEPTH x COLUMNS of b.
constexpr int COLUMNS = !ALONG_K ? VECTOR : ROWS == 1 ? 2 : 4;
constexpr int DEPTH = ALONG_K ? VECTOR : 4;
constexpr int VECTORS = DEPTH * COLUMNS / VECTOR;
constexpr int SUMS = ROWS * COLUMNS;
// A "share" is a set of SUMS that is left once each wave has added up its own.
constexpr int MOST_SHARES = 128;

struct Skinny {
    Product product;
    u64 strips;
    u16 across_log2, along_log2;  // A block's threads along n and along k.
    u16 packed;                   // Whether both operands can be read in whole, aligned packs.
    u16 prefetches;               // Whether to ask for b while the kernel ahead still runs.
};

// One thread's walk along k, in steps `stride` apart. `depth` counts from its first step.
template <bool Packed> struct Walk {
    // The steps whose loads are in flight together.
    static constexpr int STEPS = ROWS > 1 ? 1 : Packed ? 4 : 2;

    const Product &product;
    const Element *a, *b;
    int rows, columns, depth, stride;
    i64 n_stride;

    // Vector `i` of the step at `k`, and how many of its elements exist.
    DEVICE const Element *source(int k, int i) const {
        if (!ALONG_K) return near(b, k + i, product.b.row_stride);
        return near(near(b, k, Packed ? 1 : product.b.row_stride), i, n_stride);
    }
    DEVICE int count(int k, int i) const {
        if (ALONG_K) return i < columns ? depth - k : 0;
        return k + (Packed ? 0 : i) < depth ? columns : 0;
    }

    DEVICE void run(bool prefetches, Real *sums) const {
        if (Packed && prefetches) {
            UNROLL for (int i = 0; i < STEPS * VECTORS; i++) {
                int k = i / VECTORS * stride;
                if (count(k, i % VECTORS) > 0) prefetch_line(source(k, i % VECTORS));
            }
        }
        await_earlier_kernels();
        _Pragma("unroll 1") for (int first = 0; first < depth; first += STEPS * stride) {
            Pack<Element, VECTOR> weights[STEPS][VECTORS];
            UNROLL for (int step = 0; step < STEPS; step++) {
                int k = first + step * stride;
                UNROLL for (int i = 0; i < VECTORS; i++) weights[step][i] = load_weights(k, i);
            }
#if ON_AMD
            // NVIDIA's compiler moves these loads up by itself.
            Pack<Element, DEPTH> rows_of_a[STEPS][ROWS];
            UNROLL for (int step = 0; step < STEPS; step++) {
                UNROLL for (int row = 0; row < ROWS; row++) {
                    rows_of_a[step][row] = load_row(first + step * stride, row);
                }
            }
#endif
            UNROLL for (int step = 0; step < STEPS; step++) {
                UNROLL for (int i = 0; i < VECTORS; i++) await_load(weights[step][i]);
                UNROLL for (int row = 0; row < ROWS; row++) {
#if ON_AMD
                    Pack<Element, DEPTH> x = rows_of_a[step][row];
                    await_load(x);
#else
                    Pack<Element, DEPTH> x = load_row(first + step * stride, row);
#endif
                    multiply(x, weights[step], sums + row * COLUMNS);
                }
            }
        }
    }

    // On an H100, the hint saved 3% of a token of Llama 3.2 1B.
    DEVICE Pack<Element, VECTOR> load_weights(int k, int i) const {
        if (!Packed) return load_pack<VECTOR>(source(k, i), ALONG_K ? product.b.row_stride : n_stride, count(k, i), false);
        Vector vector = {};
        if (count(k, i) > 0) vector = load_global_vector<Reuse::NEVER>(source(k, i));
        return bit_cast<Pack<Element, VECTOR>>(vector);
    }

    DEVICE Pack<Element, DEPTH> load_row(int k, int row) const {
        i64 k_stride = Packed ? 1 : product.a.column_stride;
        const Element *from = near(near(a, k, k_stride), row, product.a.row_stride);
        return load_pack<DEPTH>(from, k_stride, row < rows ? depth - k : 0, Packed);
    }

    DEVICE static void multiply(Pack<Element, DEPTH> x, const Pack<Element, VECTOR> *weights, Real *sums) {
        UNROLL for (int i = 0; i < DEPTH; i++) {
            UNROLL for (int j = 0; j < COLUMNS; j++) {
                Real weight = ALONG_K ? weights[j].get(i) : weights[i].get(j);
                sums[j] = multiply_add(x.get(i), weight, sums[j]);
            }
        }
    }
};

// Adds up `sums` over the lanes whose numbers differ in `lanes`, which are the lowest bits if
// ALONG_K and else the highest. At each exchange a lane hands over half of its sums, so all the
// exchanges together cost no more than the first would otherwise.
template <int Count, int Bit>
DEVICE void fold_wave(Real *sums, u32 lanes, Real *share, bool writes) {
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
    i64 left = across * COLUMNS * take_digit(matrix, skinny.strips);
    i64 part = take_digit(matrix, product.parts);
    Offsets offsets = offsets_of(product, matrix);

    int rows = (int)product.m, width = count_before(product.n, left, across * COLUMNS);
    if ((int)threadIdx.x < width) prefetch_bias(product, 0, left + threadIdx.x);

    // Threads that read along n an element at a time take turns, so that their reads coalesce.
    bool packed = ROWS > 1 || skinny.packed, interleaved = !ALONG_K && !packed;
    int first_column = interleaved ? n_place : n_place * COLUMNS;
    int columns = interleaved ? (width - first_column + (int)across - 1) >> skinny.across_log2
                              : width - first_column;
    i64 n_stride = product.b.column_stride * (interleaved ? across : 1);

    i64 first_k = part * product.part_depth;
    int depth = count_before(product.k, first_k, (int)product.part_depth) - (int)k_place * DEPTH;
    int stride = along * DEPTH;
    const Element *a = element_at<Element>(product.a, offsets.a, 0, first_k + k_place * DEPTH);
    const Element *b =
        element_at<Element>(product.b, offsets.b, first_k + k_place * DEPTH, left + first_column);
    Real sums[SUMS] = {};
    bool prefetches = skinny.prefetches;
    if (packed) {
        Walk<true>{product, a, b, rows, columns, depth, stride, n_stride}.run(prefetches, sums);
    }
    else Walk<false>{product, a, b, rows, columns, depth, stride, n_stride}.run(false, sums);

    // Results are numbered by row, then column. Folding hides the wait for the first one's bias.
    auto row_of = [&](u32 result) { return (int)(result / COLUMNS >> skinny.across_log2); };
    auto column_of = [&](u32 result) { return (int)(result & (across * COLUMNS - 1)); };
    auto bias_of = [&](u32 result) {
        bool exists = product.bias.address && row_of(result) < rows && column_of(result) < width;
        return exists ? load_bias(product, row_of(result), left + column_of(result)) : Bias{};
    };
    Bias bias = bias_of(threadIdx.x);

    Real *share = shares + (k_wave * across + n_place) * (SUMS + 1);
    fold_wave<SUMS, ALONG_K ? 1 : WAVE_SIZE / 2>(sums, ALONG_K ? along - 1 : ~(across - 1), share,
                                                 true);
    __syncthreads();

    for (u32 result = threadIdx.x; result < across * COLUMNS * (u32)rows; result += blockDim.x) {
        int row = row_of(result), column = column_of(result);
        if (column >= width) continue;
        if (result != threadIdx.x) bias = bias_of(result);
        u32 owner = interleaved ? column & (across - 1) : column / COLUMNS;
        u32 own = interleaved ? column >> skinny.across_log2 : column % COLUMNS;
        const Real *first = shares + owner * (SUMS + 1) + row * COLUMNS + own;
        Real value = 0;
        _Pragma("unroll 4") for (u32 wave = 0; wave < k_waves; wave++) {
            value += first[wave * across * (SUMS + 1)];
        }
        if (product.sums) {
            store_global(sums_at(product, part, matrix, row, left + column), value);
            continue;
        }
        Output *y = element_at<Output>(product.y, offsets.y, row, left + column);
        value = multiply_add((Real)product.alpha, value, bias.value());
        if ((Real)product.beta != 0) value = multiply_add((Real)product.beta, widen(load_global(y)), value);
        activate<Output, 1>(product.activation, &value);
        store_global(y, narrow<Output>(value));
    }
}
