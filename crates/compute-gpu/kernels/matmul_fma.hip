// An f32 or f64 product of any strides, on the vector units.

struct Fma {
    Product product;
    Access a, b;
    u64 repair;  // Whether to leave alone each tile of y that is finite throughout.
};

DEVICE void fetch_both(Panel &a, Panel &b, int depth) {
    // With a branch between them, AMD's compiler waits for a's loads before it starts b's.
    if (!ON_AMD) a.fetch(depth, a.is_whole(depth)), b.fetch(depth, b.is_whole(depth));
    else if (!(a.is_whole(depth) & b.is_whole(depth))) a.fetch(depth, false), b.fetch(depth, false);
    else a.fetch(depth, true), b.fetch(depth, true);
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
    __shared__ Four storage[PANEL];
    Real *shared = (Real *)storage;
    const Product &product = arguments.product;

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

    Sums sums;
    sums.multiply(a, b, count_before(product.k, first_k, (int)product.part_depth), shared);
    Columns columns(product, offsets.y, top, left + tile_column());
    sums.deliver(columns, part, matrix, count_before(product.m, top, TILE), shared);
}
