// The epilogue alone: adds up the parts of each sum, in order, and writes y. With no parts and a
// beta of 1 it works on y in place.

extern "C" __global__ void __launch_bounds__(256) matmul_finish(const Product product) {
    u64 per_row = (product.n + 3) / 4, total = per_row * product.m * product.batch;
    for (u64 item = blockIdx.x * 256ull + threadIdx.x; item < total; item += gridDim.x * 256ull) {
        u64 matrix = item;
        i64 column = 4 * take_digit(matrix, per_row);
        i64 row = take_digit(matrix, product.m);
        int count = count_before(product.n, column, 4);
        Real values[4] = {};
        _Pragma("unroll 4") for (i64 part = 0; part < product.parts; part++) {
            const Real *first = sums_at(product, part, matrix, row, column);
            Pack<Real, 4> sums = load_pack<4>(first, 1, count, product.n % 4 == 0);
            UNROLL for (int i = 0; i < 4; i++) values[i] += sums.get(i);
        }
        finish_four(product, offsets_of(product, matrix).y, row, column, values);
    }
}
