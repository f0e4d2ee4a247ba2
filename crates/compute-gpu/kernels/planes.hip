// What the kernels share in which a thread makes a few results of one plane, from any layout. A
// "pixel" is a place in a plane, counted row by row.

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;

// Strides are in elements, along images, groups, the planes of a group, rows and columns.
struct Planes {
    u8 *address;
    i64 image, group, plane, row, column;

    template <class E> DEVICE E *at(u64 in_batch, u64 in_groups, u64 in_group) const {
        return (E *)address + (i64)in_batch * image + (i64)in_groups * group + (i64)in_group * plane;
    }
};

// The results: their layout, and their sizes but for the batch.
struct Results {
    Planes y;
    u64 groups, planes, rows, columns;
    u64 spacing, items;  // The threads for one plane, and for all.
};

// A thread's pixels lie `spacing` apart, so that neighbouring threads have neighbouring ones.
constexpr int PIXELS = 4;

struct Pixels {
    const Results &results;
    u64 image, group, plane, row[PIXELS], column[PIXELS];

    DEVICE Pixels(const Results &results, u64 item) : results(results), image(item) {
        u64 first = divide(image, results.spacing);
        plane = divide(image, results.planes);
        group = divide(image, results.groups);
        UNROLL for (int i = 0; i < PIXELS; i++) {
            row[i] = first + i * results.spacing;
            column[i] = divide(row[i], results.columns);
        }
    }

    DEVICE bool has(int i) const { return row[i] < results.rows; }

    template <class E> DEVICE void store(int i, E value) const {
        const Planes &y = results.y;
        if (has(i)) store_global(y.at<E>(image, group, plane) + (i64)row[i] * y.row + (i64)column[i] * y.column, value);
    }
};

// Core's `Sweep`.
struct Sweep {
    u64 len, taps;
    i64 origin, stride, dilation;

    DEVICE i64 first(u64 output) const { return origin + (i64)output * stride; }
};

// A sum in runs, whose error does not grow in step with its length.
struct Sum {
    static constexpr u32 RUN = 256;
    Real run = 0, earlier = 0;

    DEVICE void close_run() { earlier += run, run = 0; }
    DEVICE Real value() const { return earlier + run; }
};
