// What the matmul kernels share: the description of a product, and its epilogue.

typedef Dtype<DTYPE>::Type Element;
typedef RealOf<Element> Real;

enum Activation : u32 { NO_ACTIVATION, GELU_ERF, GELU_TANH, RELU, SILU };

// Strides count elements.
struct Matrix {
    u64 address;
    i64 row_stride, column_stride;
};

// A position in the batch, or the strides of one of its axes.
struct Offsets { i64 a, b, y; };

struct BatchAxis {
    u64 size;
    Offsets strides;
};

struct Product {
    Matrix a, b, y;
    Matrix bias;  // Its address is 0 if there is none.
    i64 m, k, n, batch;
    // Where k is cut into parts, each part's sums go to `sums`, as [part, batch, m, n].
    u64 sums;
    i64 parts, part_depth;
    u64 first_tile;  // That of block 0, for the kernels in which a block computes one tile.
    double alpha, beta;
    u32 activation;
    u16 bias_is_real;
    u16 y_is_packed;     // Whether y can be accessed four aligned columns at a time.
    BatchAxis axes[6];   // The fastest first.
};

// Removes and returns the lowest digit of `index`, in base `size`.
DEVICE u64 take_digit(u64 &index, u64 size) {
    u64 digit = index;
    index = 0;
    if (digit < size) return digit;
    index = (digit >> 32) ? digit / size : (u32)digit / (u32)size;
    return digit - index * size;
}

DEVICE Offsets offsets_of(const Product &product, u64 matrix) {
    Offsets offsets = {0, 0, 0};
    _Pragma("unroll 1") for (int axis = 0; matrix != 0; axis++) {
        i64 position = take_digit(matrix, product.axes[axis].size);
        offsets.a += position * product.axes[axis].strides.a;
        offsets.b += position * product.axes[axis].strides.b;
        offsets.y += position * product.axes[axis].strides.y;
    }
    return offsets;
}

template <class T> DEVICE T *element_at(const Matrix &matrix, i64 offset, i64 row, i64 column) {
    return (T *)matrix.address + offset + row * matrix.row_stride + column * matrix.column_stride;
}

// `steps` strides further on, in a matrix that spans fewer than 2^31 elements.
template <class T> DEVICE T *near(T *from, int steps, i64 stride) { return from + (int)((u32)steps * (u32)stride); }

// N neighbouring elements, as they lie in memory. They are widened only when used, so that a load
// need not be waited for.
template <class T, int N, bool Narrow = sizeof(T) == 2> struct Pack;

template <class T, int N> struct alignas(16) Pack<T, N, false> {
    T value[N];
    DEVICE T get(int i) const { return value[i]; }
    DEVICE void put(int i, T element) { value[i] = element; }
    DEVICE void round_from(const T *values) { UNROLL for (int i = 0; i < N; i++) value[i] = values[i]; }
};

template <class T, int N> struct alignas(2 * N) Pack<T, N, true> {
    u32 pair[N / 2];
    DEVICE float get(int i) const {
        if (is_same<T, bf16> && i % 2) return __uint_as_float(pair[i / 2] & 0xffff0000u);
        return widen(T{(u16)(pair[i / 2] >> (i % 2 * 16))});
    }
    DEVICE void put(int i, T element) { pair[i / 2] |= (u32)element.bits << (i % 2 * 16); }
    DEVICE void round_from(const float *values) {
        UNROLL for (int i = 0; i < N / 2; i++) pair[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
    }
};

// The first `count` of N elements, and zeros for the rest. If `packed`, the elements are contiguous
// and aligned, and there are all or none of them.
template <int N, class T> DEVICE Pack<T, N> load_pack(const T *first, i64 stride, int count, bool packed) {
    Pack<T, N> pack = {};
    if (packed) {
        if (count > 0) pack = *(const Pack<T, N> *)first;
    } else {
        UNROLL for (int i = 0; i < N; i++) {
            if (i < count) pack.put(i, first[i * stride]);
        }
    }
    return pack;
}

// How many of the `most` positions from `start` lie before `end`.
DEVICE int count_before(i64 end, i64 start, int most) { return (int)greatest<i64>(0, least<i64>(end - start, most)); }

template <int N> DEVICE void activate(u32 activation, Real *values) {
    if (activation == GELU_ERF) {
        UNROLL for (int i = 0; i < N; i++) values[i] = gelu_erf<Element>(values[i]);
    } else if (activation == GELU_TANH) {
        UNROLL for (int i = 0; i < N; i++) values[i] = gelu_tanh<Element>(values[i]);
    } else if (activation == RELU) {
        UNROLL for (int i = 0; i < N; i++) values[i] = relu<Element>(values[i]);
    } else if (activation == SILU) {
        UNROLL for (int i = 0; i < N; i++) values[i] = silu<Element>(values[i]);
    }
}

DEVICE Real *sums_at(const Product &product, i64 part, i64 matrix, i64 row, i64 column) {
    return (Real *)product.sums + ((part * product.batch + matrix) * product.m + row) * product.n + column;
}

// Turns the whole sums of up to four columns, from a multiple of four, into elements of y.
DEVICE void finish_four(const Product &product, i64 y_offset, i64 row, i64 column, Real *values) {
    int count = count_before(product.n, column, 4);
    bool packed = product.y_is_packed && count == 4;
    Element *y = element_at<Element>(product.y, y_offset, row, column);
    UNROLL for (int i = 0; i < 4; i++) values[i] *= (Real)product.alpha;
    if ((Real)product.beta != 0) {
        Pack<Element, 4> old = load_pack<4>(y, product.y.column_stride, count, packed);
        UNROLL for (int i = 0; i < 4; i++) values[i] = multiply_add((Real)product.beta, old.get(i), values[i]);
    }
    if (product.bias.address && product.bias_is_real) {
        const Real *first = element_at<Real>(product.bias, 0, row, column);
        Pack<Real, 4> bias = load_pack<4>(first, product.bias.column_stride, count, false);
        UNROLL for (int i = 0; i < 4; i++) values[i] += bias.get(i);
    } else if (product.bias.address) {
        const Element *first = element_at<Element>(product.bias, 0, row, column);
        Pack<Element, 4> bias = load_pack<4>(first, product.bias.column_stride, count, false);
        UNROLL for (int i = 0; i < 4; i++) values[i] += bias.get(i);
    }
    activate<4>(product.activation, values);
    if (packed) {
        Pack<Element, 4> pack;
        pack.round_from(values);
        *(Pack<Element, 4> *)y = pack;
    } else {
        UNROLL for (int i = 0; i < 4; i++) {
            if (i < count) y[i * product.y.column_stride] = narrow<Element>(values[i]);
        }
    }
}

// Finishes four sums, unless they are only one part's.
DEVICE void deliver_four(const Product &product, i64 part, i64 matrix, i64 y_offset, i64 row, i64 column,
                         Real *values) {
    if (!product.sums) return finish_four(product, y_offset, row, column, values);
    Real *sums = sums_at(product, part, matrix, row, column);
    UNROLL for (int i = 0; i < 4; i++) {
        if (column + i < product.n) sums[i] = values[i];
    }
}
