// What the matmul kernels share: the description of a product, and its epilogue.

typedef Dtype<DTYPE>::Type Element;
typedef RealOf<Element> Real;
#ifdef OUTPUT_DTYPE
typedef Dtype<OUTPUT_DTYPE>::Type Output;
#else
typedef Element Output;
#endif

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
    u16 activation;
    u16 bias_is_real;
    u16 bias_is_packed, y_is_packed;  // Whether four aligned columns can be accessed at once.
    BatchAxis axes[6];                // The fastest first.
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
template <class T> DEVICE T *near(T *from, int steps, i64 stride) {
    return from + (int)((u32)steps * (u32)stride);
}

// N neighbouring elements, as they lie in memory. They are widened only when used, so that a load
// need not be waited for.
template <class T, int N, bool Narrow = sizeof(T) == 2> struct Pack;

template <class T, int N> struct alignas(16) Pack<T, N, false> {
    T value[N];
    DEVICE T get(int i) const { return value[i]; }
    DEVICE void put(int i, T element) { value[i] = element; }
    DEVICE void round_from(const T *values) {
        UNROLL for (int i = 0; i < N; i++) value[i] = values[i];
    }
};

template <class T, int N> struct alignas(2 * N) Pack<T, N, true> {
    u32 pair[N / 2];
    DEVICE float get(int i) const {
        if (is_same<T, bf16> && i % 2) return __uint_as_float(pair[i / 2] & 0xffff0000u);
        return widen(T{(u16)(pair[i / 2] >> (i % 2 * 16))});
    }
    DEVICE void put(int i, T element) { pair[i / 2] |= (u32)element.bits << (i % 2 * 16); }
    DEVICE void round_from(const float *values) {
        UNROLL for (int i = 0; i < N / 2; i++) {
            pair[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
        }
    }
};

// The first `count` of N elements, and zeros for the rest. If `packed`, the elements are contiguous
// and aligned, and there are all or none of them.
template <int N, class T>
DEVICE Pack<T, N> load_pack(const T *first, i64 stride, int count, bool packed) {
    Pack<T, N> pack = {};
    if (packed) {
        if (count > 0) pack = load_global((const Pack<T, N> *)first);
    } else {
        UNROLL for (int i = 0; i < N; i++) {
            if (i < count) pack.put(i, load_global(first + i * stride));
        }
    }
    return pack;
}

// How many of the `most` positions from `start` lie before `end`.
DEVICE int count_before(i64 end, i64 start, int most) {
    return (int)greatest<i64>(0, least<i64>(end - start, most));
}

// A bias of either dtype, the other being 0. Widening it at once would wait for the load.
struct Bias {
    Real real;
    Element element;
    DEVICE Real value() const { return real + widen(element); }
};

DEVICE Bias load_bias(const Product &product, i64 row, i64 column) {
    Bias bias = {};
    if (product.bias_is_real) bias.real = load_global(element_at<Real>(product.bias, 0, row, column));
    else bias.element = load_global(element_at<Element>(product.bias, 0, row, column));
    return bias;
}

DEVICE Real *sums_at(const Product &product, i64 part, i64 matrix, i64 row, i64 column) {
    return (Real *)product.sums + ((part * product.batch + matrix) * product.m + row) * product.n +
           column;
}

// Asks for a bias long before the epilogue needs it.
DEVICE void prefetch_bias(const Product &product, i64 row, i64 column) {
    if (!product.bias.address) return;
    i64 index = row * product.bias.row_stride + column * product.bias.column_stride;
    prefetch_line((const u8 *)product.bias.address +
                  index * (i64)(product.bias_is_real ? sizeof(Real) : sizeof(Element)));
}

// Up to four columns of y, from a multiple of four. A thread keeps to its columns from row to row,
// since what is worked out here takes longer than a row does.
struct Columns {
    const Product &product;
    i64 top, left;
    int count;
    bool packed;
    Output *y;
    Real bias[4];

    DEVICE Columns(const Product &product, i64 y_offset, i64 top, i64 left)
        : product(product), top(top), left(left), count(count_before(product.n, left, 4)),
          packed(product.y_is_packed && count == 4),
          y(element_at<Output>(product.y, y_offset, top, left)), bias{} {
        if (!product.bias.address || product.bias.row_stride) return;
        if (product.bias_is_real) load_four_biases<Real>();
        else load_four_biases<Element>();
    }

    template <class T> DEVICE void load_four_biases() {
        const T *first = element_at<T>(product.bias, 0, 0, left);
        Pack<T, 4> four = load_pack<4>(first, product.bias.column_stride, count,
                                       product.bias_is_packed && count == 4);
        UNROLL for (int i = 0; i < 4; i++) bias[i] = four.get(i);
    }

    DEVICE Pack<Output, 4> read(int row) const {
        return load_pack<4>(y + row * product.y.row_stride, product.y.column_stride, count, packed);
    }

    // Turns the whole sums of the row that is `row` below the top into elements of y.
    DEVICE void finish(int row, Real *values) const {
        scale_and_shift(values);
        if ((Real)product.beta != 0 || product.bias.row_stride) add_rare_terms(row, values);
        activate<Output, 4>(product.activation, values);
        if (packed) return store_packed(row, values);
        Output *to = y + row * product.y.row_stride;
        UNROLL for (int i = 0; i < 4; i++) {
            if (i < count) store_global(to + i * product.y.column_stride, narrow<Output>(values[i]));
        }
    }

    // Whether `finish_plainly`, which is short enough to unroll, does all that `deliver` would.
    DEVICE bool is_plain() const {
        return packed && !product.sums && (Real)product.beta == 0 && !product.bias.row_stride &&
               product.activation == NO_ACTIVATION;
    }

    DEVICE void finish_plainly(int row, Real *values) const {
        scale_and_shift(values);
        store_packed(row, values);
    }

    DEVICE void scale_and_shift(Real *values) const {
        UNROLL for (int i = 0; i < 4; i++) {
            values[i] = multiply_add((Real)product.alpha, values[i], bias[i]);
        }
    }

    DEVICE void store_packed(int row, const Real *values) const {
        Pack<Output, 4> pack;
        pack.round_from(values);
        store_global((Pack<Output, 4> *)(y + row * product.y.row_stride), pack);
    }

    DEVICE void add_rare_terms(int row, Real *values) const {
        if ((Real)product.beta != 0) {
            Pack<Output, 4> old = read(row);
            UNROLL for (int i = 0; i < 4; i++) {
                values[i] = multiply_add((Real)product.beta, old.get(i), values[i]);
            }
        }
        if (product.bias.row_stride) {
            Real of_row = load_bias(product, top + row, 0).value();
            UNROLL for (int i = 0; i < 4; i++) values[i] += of_row;
        }
    }

    // Finishes a row's sums, unless they are only one part's.
    DEVICE void deliver(i64 part, i64 matrix, int row, Real *values) const {
        if (!product.sums) return finish(row, values);
        Real *sums = sums_at(product, part, matrix, top + row, left);
        if (product.n % 4 == 0) {
            Pack<Real, 4> pack;
            pack.round_from(values);
            return store_global((Pack<Real, 4> *)sums, pack);
        }
        UNROLL for (int i = 0; i < 4; i++) {
            if (i < count) store_global(sums + i, values[i]);
        }
    }
};
