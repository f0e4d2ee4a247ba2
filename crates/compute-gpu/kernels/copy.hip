// Strided copy and fill, for elements of SIZE bytes. A thread takes IN_FLIGHT chunks at a time (see
// elementwise.hip), but in `transpose` a block takes a tile.

typedef Bits<SIZE>::Type T;
constexpr int N = per_vector<T>;

extern "C" __global__ void __launch_bounds__(256) copy(Walk<2> walk) {
    for_each_chunk<T, N>(walk, [&](const Chunk<N, 2> *chunks) {
        Input<T, N> x[IN_FLIGHT];
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) x[k].fetch(walk, chunks[k], 1);
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            Vector y = x[k].part(0);
            store<T>(walk, chunks[k], &y);
        }
    });
}

struct FillArguments {
    Walk<1> walk;
    u32 pattern[2];  // the element, repeated
};

extern "C" __global__ void __launch_bounds__(256) fill(FillArguments arguments) {
    Vector y = {{arguments.pattern[0], arguments.pattern[1], arguments.pattern[0], arguments.pattern[1]}};
    for_each_chunk<T, N>(arguments.walk, [&](const Chunk<N, 1> *chunks) {
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) store<T>(arguments.walk, chunks[k], &y);
    });
}

constexpr int TILE = 64, TRANSPOSE_THREADS = 256;

// For a source whose unit stride is on outer axis 0. Tiles pass through shared memory, so that
// reads and writes both run along memory. Here `chunks` and `chunks_per_row` count tiles.
extern "C" __global__ void __launch_bounds__(256) transpose(Walk<2> walk) {
    constexpr int ROWS_AT_ONCE = TRANSPOSE_THREADS / TILE;
    __shared__ T tile[TILE][TILE + (SIZE < 4 ? 4 / SIZE : 1)];
    const Operand &target = walk.operand[0], &source = walk.operand[1];
    u32 across = threadIdx.x % TILE, down = threadIdx.x / TILE;
    for (u64 index = blockIdx.x; index < walk.chunks; index += gridDim.x) {
        u64 rest = index;
        u64 column = divide(rest, walk.chunks_per_row) * TILE;
        u64 row = divide(rest, (walk.size[0] + TILE - 1) / TILE) * TILE;
        const T *x = (const T *)source.address + row + (i64)column * source.step;
        T *y = (T *)target.address + (i64)row * target.stride[0] + (i64)column * target.step;
        KEEP_ROLLED for (u32 axis = 1; axis < walk.outer_axes; axis++) {
            i64 along = divide(rest, walk.size[axis]);
            x += along * source.stride[axis];
            y += along * target.stride[axis];
        }
        u32 columns = least<u64>(walk.width - column, TILE), rows = least<u64>(walk.size[0] - row, TILE);
#if ON_AMD
        // Places past the edge repeat the last element. Under a condition, each load would be waited for in turn.
        UNROLL for (u32 k = 0; k < TILE; k += ROWS_AT_ONCE) {
            tile[down + k][across] = load_global(x + least(down + k, columns - 1) * source.step + least(across, rows - 1));
        }
#else
        UNROLL for (u32 k = 0; k < TILE; k += ROWS_AT_ONCE) {
            if (down + k < columns && across < rows) tile[down + k][across] = x[(down + k) * source.step + across];
        }
#endif
        __syncthreads();
        UNROLL for (u32 k = 0; k < TILE; k += ROWS_AT_ONCE) {
            if (down + k < rows && across < columns) {
                store_global(y + ((down + k) * target.stride[0] + across * target.step), tile[across][down + k]);
            }
        }
        __syncthreads();
    }
}
