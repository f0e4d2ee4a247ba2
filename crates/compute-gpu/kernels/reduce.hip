// Sum, mean, max and argmax of rows with any strides. A block takes `rows_per_block` rows, and its
// threads lie along whichever of the two directions runs through memory. Long rows are cut into
// segments, whose results a second launch reduces in turn. The threads of a row are its "lanes".

typedef Dtype<DTYPE>::Type T;
typedef RealOf<T> Real;

constexpr int MAX_ROW_AXES = 7, THREADS = 256;

enum Reduction : u32 { SUM, MEAN, MAX, ARGMAX };

struct alignas(16) Partial {
    Real value;
    u64 index;
};

// Strides are in elements, from the innermost row axis outwards.
struct ReduceArguments {
    const T *x;
    u8 *y;
    Partial *partials;
    u64 rows, width, segments, segment_width, blocks;
    i64 step;
    u64 size[MAX_ROW_AXES];
    i64 x_stride[MAX_ROW_AXES], y_stride[MAX_ROW_AXES];
    u32 axes, rows_per_block, threads_along_rows, index_size;
    Reduction reduction;
    u32 merges;  // whether this launch reads partials
};

template <bool Sums> DEVICE Partial combine(Partial a, Partial b) {
    if (Sums) return {a.value + b.value, 0};
    bool a_nan = a.value != a.value, b_nan = b.value != b.value;
    bool tied = a_nan ? b_nan : a.value == b.value;
    bool second = tied ? b.index < a.index : b_nan || b.value > a.value;
    return {second ? b.value : a.value, second ? b.index : a.index};
}

// Four running results keep four loads under way, and a sum's error small.
template <bool Sums, class Read> DEVICE Partial fold(u64 first, u64 end, u32 step, Read read) {
    const Partial none = {Sums ? (Real)-0.0 : (Real)-infinity(), ~0ull};
    Partial running[4] = {none, none, none, none};
    for (; first + 3 * step < end; first += 4 * step) {
        UNROLL for (int k = 0; k < 4; k++) running[k] = combine<Sums>(running[k], read(first + k * step));
    }
    for (; first < end; first += step) running[0] = combine<Sums>(running[0], read(first));
    return combine<Sums>(combine<Sums>(running[0], running[1]), combine<Sums>(running[2], running[3]));
}

// A lane's share of columns `first` up to `end`: whole aligned vectors, then what is around them.
template <bool Sums> DEVICE Partial fold_row(const T *row, i64 step, u64 first, u64 end, u32 lane, u32 lanes) {
    constexpr int N = per_vector<T>;
    u64 head = (-(u32)(u64)(row + first) & 15) / sizeof(T);
    u64 vectors = step == 1 && end - first > head ? (end - first - head) / N : 0;
    Partial body = fold<Sums>(lane, vectors, lanes, [&](u64 vector) {
        u64 column = first + head + vector * N;
        Real values[N];
        unpack<T>(load_global_vector(row + column), values);
        Partial part = {values[0], 0};
        UNROLL for (u32 i = 1; i < N; i++) part = combine<Sums>(part, Partial{values[i], i});
        return Partial{part.value, column + part.index};
    });
    Partial rest = fold<Sums>(lane, end - first - vectors * N, lanes, [&](u64 place) {
        u64 column = first + place + (place < head ? 0 : vectors * N);
        return Partial{widen(load_global(row + (i64)column * step)), column};
    });
    return combine<Sums>(body, rest);
}

DEVICE void write_result(const ReduceArguments &arguments, i64 position, Partial result) {
    if (arguments.reduction == MEAN) result.value /= (Real)arguments.width;
    if (arguments.reduction != ARGMAX) store_global((T *)arguments.y + position, narrow<T>(result.value));
    else if (arguments.index_size == 8) store_global((u64 *)arguments.y + position, result.index);
    else store_global((u32 *)arguments.y + position, (u32)result.index);
}

template <bool Sums> DEVICE void reduce(const ReduceArguments &arguments, Partial *shared) {
    u32 rows = arguments.rows_per_block, lanes = THREADS / rows;
    u32 lane = arguments.threads_along_rows ? threadIdx.x % lanes : threadIdx.x / rows;
    u32 row_in_block = arguments.threads_along_rows ? threadIdx.x / lanes : threadIdx.x % rows;
    u32 next_lane = arguments.threads_along_rows ? 1 : rows;

    for (u64 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
        u64 row = block;
        u64 segment = arguments.merges ? 0 : divide(row, arguments.segments);
        row = row * rows + row_in_block;
        bool exists = row < arguments.rows;
        i64 from = 0, to = 0;
        u64 rest = row;
        KEEP_ROLLED for (u32 axis = 0; axis < arguments.axes; axis++) {
            i64 along = divide(rest, arguments.size[axis]);
            from += along * arguments.x_stride[axis];
            to += along * arguments.y_stride[axis];
        }

        Partial result;
        if (arguments.merges) {
            result = fold<Sums>(lane, exists ? arguments.segments : 0, lanes, [&](u64 i) {
                return load_global(arguments.partials + (row * arguments.segments + i));
            });
        } else {
            u64 first = segment * arguments.segment_width;
            u64 end = exists ? least(first + arguments.segment_width, arguments.width) : 0;
            result = fold_row<Sums>(arguments.x + from, arguments.step, first, greatest(first, end), lane, lanes);
        }
        // Each round reads only the upper half of the lanes and writes only the lower.
        shared[threadIdx.x] = result;
        for (u32 half = lanes / 2; half; half /= 2) {
            __syncthreads();
            if (lane < half) shared[threadIdx.x] = result = combine<Sums>(result, shared[threadIdx.x + half * next_lane]);
        }
        __syncthreads();

        if (!exists || lane) continue;
        if (arguments.merges || arguments.segments == 1) write_result(arguments, to, result);
        else store_global(arguments.partials + (row * arguments.segments + segment), result);
    }
}

extern "C" __global__ void __launch_bounds__(256) reduce_rows(ReduceArguments arguments) {
    __shared__ Partial shared[THREADS];
    await_earlier_kernels();
    if (arguments.reduction <= MEAN) reduce<true>(arguments, shared);
    else reduce<false>(arguments, shared);
}
