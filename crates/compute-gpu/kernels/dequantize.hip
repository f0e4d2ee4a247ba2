// Expands blocks into rows of aligned vectors. A thread makes VECTORS of them, THREADS apart.

typedef Dtype<DTYPE>::Type Element;
constexpr int THREADS = 256, VECTORS = 4;
constexpr int PER_VECTOR = per_vector<Element>;

struct Dequantize {
    u64 w, w_stride, y, y_stride;  // Strides are between rows, in bytes.
    u64 row_vectors, vectors;
};

// A block in global memory. No byte outside it is read.
struct GlobalBlock {
    const u8 *first;

    template <class T> DEVICE T get(u32 offset) const { return load_global((const T *)(first + offset)); }

    template <int N> DEVICE void words(u32 offset, u32 *words) const {
        UNROLL for (int i = 0; i < N; i++) {
            if constexpr (Format::ALIGNMENT == 2) {
                words[i] = get<u16>(offset + 4 * i) | (u32)get<u16>(offset + 4 * i + 2) << 16;
            } else {
                constexpr int AT_ONCE = words_at_once<N>;
                words[i] = get<Words<AT_ONCE>>(offset + i / AT_ONCE * AT_ONCE * 4).word[i % AT_ONCE];
            }
        }
    }
};

extern "C" __global__ void __launch_bounds__(THREADS) dequantize(const Dequantize job) {
    await_earlier_kernels();
    constexpr u64 PER_BLOCK = THREADS * VECTORS;
    for (u64 first = blockIdx.x * PER_BLOCK; first < job.vectors; first += gridDim.x * PER_BLOCK) {
        u32 codes[VECTORS][PER_VECTOR / 4];
        Scale scales[VECTORS];
        u64 to[VECTORS];
        u64 row = first + threadIdx.x, column = divide(row, job.row_vectors);
        u64 row_step = THREADS, column_step = divide(row_step, job.row_vectors);
        auto is_present = [&](int i) { return first + threadIdx.x + i * THREADS < job.vectors; };
        UNROLL for (int i = 0; i < VECTORS; i++) {
            // A spare thread reads the first row, so that no load waits behind a branch.
            const u8 *blocks = (const u8 *)job.w + (is_present(i) ? row : 0) * job.w_stride;
            u64 pieces = column / (PIECE / PER_VECTOR);
            u32 piece = pieces % Format::PIECES, at = column * PER_VECTOR % PIECE;
            GlobalBlock block = {blocks + pieces / Format::PIECES * Format::BYTES};
            Format::codes<PER_VECTOR / 4>(block, piece, at, codes[i]);
            scales[i] = Format::scale(block, piece, at / 16);
            to[i] = job.y + row * job.y_stride + column * sizeof(Vector);
            row += row_step, column += column_step;
            if (column >= job.row_vectors) row++, column -= job.row_vectors;
        }
        UNROLL for (int i = 0; i < VECTORS; i++) {
            Vector weights = weights_of<Element>(codes[i], 0, scales[i]);
            if (is_present(i)) store_global_vector((void *)to[i], weights);
        }
    }
}
