// Sums and extremes of rows with any strides. A "row" is the terms of one result: one or more
// "lines" of `width` evenly spaced ones. A block takes `rows_per_block` rows, and its threads lie
// along whichever of the two directions runs through memory. Long rows are cut into segments, each
// one piece of some lines, whose results a second launch reduces in turn. The threads of a row are
// its "lanes".

constexpr int MAX_AXES = 8, THREADS = 256;

// Strides are in elements. The rows' axes come first, then the lines', each from the innermost out.
struct ReduceArguments {
    const T *x;
    Results results;
    Partial *partials;
    u64 rows, width, segments, segment_width, blocks;
    u64 lines, lines_per_segment, pieces;
    i64 step;
    u64 size[MAX_AXES];
    i64 x_stride[MAX_AXES], y_stride[MAX_AXES];
    u32 axes, line_axes, rows_per_block, threads_along_rows;
    u64 merges;  // whether this launch reads partials
};

// Four running results keep four loads under way, and a sum's error small.
template <bool Sums, class Read> DEVICE Partial fold(u64 first, u64 end, u32 step, Read read) {
    const Partial none = of_no_terms<Sums>();
    Partial running[4] = {none, none, none, none};
    for (; first + 3 * step < end; first += 4 * step) {
        UNROLL for (int k = 0; k < 4; k++) running[k] = combine<Sums>(running[k], read(first + k * step));
    }
    for (; first < end; first += step) running[0] = combine<Sums>(running[0], read(first));
    return combine<Sums>(combine<Sums>(running[0], running[1]), combine<Sums>(running[2], running[3]));
}

// A lane's share of columns `first` up to `end`: whole aligned vectors, then what is around them.
template <bool Sums>
DEVICE Partial fold_line(const T *line, i64 step, u64 first, u64 end, u32 lane, u32 lanes, bool mirrors) {
    constexpr int N = per_vector<T>;
    u64 head = (-(u32)(u64)(line + first) & 15) / sizeof(T);
    u64 vectors = step == 1 && end - first > head ? (end - first - head) / N : 0;
    Partial body = fold<Sums>(lane, vectors, lanes, [&](u64 vector) {
        u64 column = first + head + vector * N;
        Number values[N];
        unpack_numbers<T>(load_global_vector(line + column), values);
        Partial part = {mirrored(values[0], mirrors), 0};
        UNROLL for (u32 i = 1; i < N; i++) part = combine<Sums>(part, Partial{mirrored(values[i], mirrors), i});
        return Partial{part.value, column + part.index};
    });
    Partial rest = fold<Sums>(lane, end - first - vectors * N, lanes, [&](u64 place) {
        u64 column = first + place + (place < head ? 0 : vectors * N);
        return Partial{mirrored(to_number(load_global(line + (i64)column * step)), mirrors), column};
    });
    return combine<Sums>(body, rest);
}

// A lane's share of one segment of the row that starts at `row`.
template <bool Sums>
DEVICE Partial fold_segment(const ReduceArguments &arguments, const T *row, u64 segment, u32 lane, u32 lanes) {
    u64 first = divide(segment, arguments.pieces) * arguments.segment_width;
    u64 end = least(first + arguments.segment_width, arguments.width);
    u64 line = segment * arguments.lines_per_segment;
    Partial result = of_no_terms<Sums>();
    KEEP_ROLLED for (u64 last = least(line + arguments.lines_per_segment, arguments.lines); line < last; line++) {
        const T *start = row;
        u64 rest = line;
        KEEP_ROLLED for (u32 axis = arguments.axes; axis < arguments.axes + arguments.line_axes; axis++) {
            start += (i64)divide(rest, arguments.size[axis]) * arguments.x_stride[axis];
        }
        bool mirrors = !Sums && arguments.results.mirrors();
        result = combine<Sums>(result, fold_line<Sums>(start, arguments.step, first, end, lane, lanes, mirrors));
    }
    return result;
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

        Partial result = of_no_terms<Sums>();
        if (arguments.merges) {
            result = fold<Sums>(lane, exists ? arguments.segments : 0, lanes, [&](u64 i) {
                return load_global(arguments.partials + (row * arguments.segments + i));
            });
        } else if (exists) {
            result = fold_segment<Sums>(arguments, arguments.x + from, segment, lane, lanes);
        }
        result = combine_lanes<Sums>(result, lane, lanes, next_lane, shared);
        if (!exists || lane) continue;
        if (arguments.merges || arguments.segments == 1) arguments.results.write(to, result);
        else store_global(arguments.partials + (row * arguments.segments + segment), result);
    }
}

extern "C" __global__ void __launch_bounds__(256) reduce_rows(ReduceArguments arguments) {
    __shared__ Partial shared[THREADS];
    await_earlier_kernels();
    if (arguments.results.sums()) reduce<true>(arguments, shared);
    else reduce<false>(arguments, shared);
}
