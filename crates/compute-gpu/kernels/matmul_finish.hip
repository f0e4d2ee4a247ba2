// The epilogue alone: adds up the parts of each sum, in order, and writes y. With no parts it takes
// what y holds for the sums. A thread takes four columns of a "band": up to MOST_ROWS rows.

constexpr int THREADS = 256;
constexpr int MOST_ROWS = 4;

struct Finish {
    Product product;
    u64 rows, bands;  // A thread's rows, and how many threads share a column.
};

extern "C" __global__ void __launch_bounds__(THREADS) matmul_finish(const Finish finish) {
    const Product &product = finish.product;
    u64 matrix = (product.first_tile + blockIdx.x) * THREADS + threadIdx.x;
    i64 left = 4 * take_digit(matrix, (product.n + 3) / 4);
    i64 top = finish.rows * take_digit(matrix, finish.bands);
    bool is_spare = matrix >= (u64)product.batch;
    i64 y_offset = offsets_of(product, is_spare ? 0 : matrix).y;
    int rows = count_before(product.m, top, (int)finish.rows);
    await_earlier_kernels();
    if (is_spare) return;

    bool in_place = is_same<Output, Real> && product.parts == 0;
    const Real *first = in_place ? element_at<Real>(product.y, y_offset, top, left)
                                 : sums_at(product, 0, matrix, top, left);
    i64 row_stride = in_place ? product.y.row_stride : product.n;
    i64 column_stride = in_place ? product.y.column_stride : 1;
    int count = count_before(product.n, left, 4);
    bool packed = in_place ? product.y_is_packed && count == 4 : product.n % 4 == 0;
    Pack<Real, 4> sums[MOST_ROWS];
    UNROLL for (int row = 0; row < MOST_ROWS; row++) {
        sums[row] =
            load_pack<4>(first + row * row_stride, column_stride, row < rows ? count : 0, packed);
    }
    Columns columns(product, y_offset, top, left);
    // Where there are several parts, a thread has one row.
    _Pragma("unroll 4") for (i64 part = 1; part < product.parts; part++) {
        Pack<Real, 4> more =
            load_pack<4>(sums_at(product, part, matrix, top, left), 1, count, packed);
        UNROLL for (int i = 0; i < 4; i++) sums[0].value[i] += more.get(i);
    }
    UNROLL for (int row = 0; row < MOST_ROWS; row++) {
        if (row < rows) columns.finish(row, sums[row].value);
    }
}
