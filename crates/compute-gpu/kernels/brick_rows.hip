// Softmax or a norm by bricks, for rows that lie across memory or are short. A few lanes take one row's
// segment from the image into registers, and put its results back. The image is then written out.
//
// A row of several segments is read twice. The first launch MEASUREs each segment, `merge_segments`
// makes one summary of them, and the last launch FINISHes.

constexpr u32 N = per_vector<T>, EACH = 32;

enum Stage : u32 { WHOLE, MEASURE, FINISH };

#if IS_NORM
typedef Moments Summary;
#else
typedef Mass Summary;
#endif

// The grid's distances are in y, in x, among the rows and along them.
struct RowsArguments {
    Walk<2> walk;
    Sides rows;
    Summary *summaries;  // [row][segment], or [row] to FINISH
    const Parameter *weight, *bias;  // or null
    u64 segments;
    Length width;
    u32 pitch, lanes;
    Real scale_or_eps;
    u32 centred;
    Stage stage;
};

// One lane's elements of a segment, in groups of N neighbours.
struct Share {
    const RowsArguments &arguments;
    u32 start, first, width;
    Real held[EACH];

    template <class Visit> DEVICE void for_each(Visit visit) {
        UNROLL for (u32 group = 0; group < EACH; group += N) {
            if (group * arguments.lanes >= arguments.width.whole) break;
            UNROLL for (u32 i = 0; i < N; i++) visit(held[group + i], first + group * arguments.lanes + i);
        }
    }

    DEVICE T *at(u32 column) const { return arguments.walk.image[0].at<T>(start + column * arguments.pitch); }

    DEVICE void read(Real factor, Real absent) {
        for_each([&](Real &value, u32 column) { value = column < width ? widen(*at(column)) * factor : absent; });
    }

    template <class Result> DEVICE void write(Result result) {
        for_each([&](Real value, u32 column) {
            if (column < width) *at(column) = narrow<T>(result(value, column));
        });
    }

#if IS_NORM
    DEVICE Moments measure() {
        read(1, 0);
        if (arguments.stage == FINISH) return {};
        auto sums_at = [&](Real scale, Real pivot) {
            Sums sums = {0, 0};
            for_each([&](Real value, u32 column) {
                Real d = column < width ? multiply_add(value, scale, -pivot) : 0;
                sums = {sums.plain + d, multiply_add(d, d, sums.squares)};
            });
            return lane_sums(sums, arguments.lanes);
        };
        Sums first = {0, 0};
        for_each([&](Real value, u32) { first = {first.plain + value, multiply_add(value, value, first.squares)}; });
        return settle((Real)1 / greatest(width, 1u), arguments.centred, lane_sums(first, arguments.lanes), sums_at);
    }

    DEVICE void finish(Moments, Moments row, u64 first_column) {
        Real factor = inverse_root(row.variance + arguments.scale_or_eps * row.scale * row.scale), shift = -row.mean * factor;
        const Parameter *weight = arguments.weight, *bias = arguments.bias;
        for_each([&](Real &value, u32) { value = multiply_add(multiply_add(value, row.scale, -row.pivot), factor, shift); });
        // No load has a condition, so all are under way together.
        auto parameter = [&](const Parameter *all, u32 column) { return widen(load_global(all + first_column + least(column, width - 1))); };
        if (weight && bias) for_each([&](Real &value, u32 column) { value = multiply_add(value, parameter(weight, column), parameter(bias, column)); });
        else if (weight) for_each([&](Real &value, u32 column) { value *= parameter(weight, column); });
        else if (bias) for_each([&](Real &value, u32 column) { value += parameter(bias, column); });
        write([](Real value, u32) { return value; });
    }
#else
    DEVICE Mass measure() {
        read(arguments.scale_or_eps, -infinity());
        Real largest = -infinity(), sum = 0;
        for_each([&](Real value, u32) { largest = larger(largest, value); });
        largest = wave_largest(largest, arguments.lanes);
        Real subtracted = baseline(largest);
        for_each([&](Real &value, u32) { sum += value = exponential(value - subtracted); });
        return {largest, wave_sum(sum, arguments.lanes)};
    }

    DEVICE void finish(Mass own, Mass row, u64) {
        Real factor = row.sum == 0 ? 0 : exponential(own.largest - baseline(row.largest)) / row.sum;
        write([&](Real value, u32) { return value * factor; });
    }
#endif
};

extern "C" __global__ void __launch_bounds__(BRICK_THREADS) brick_rows(RowsArguments arguments) {
    const Walk<2> &walk = arguments.walk;
    const u32 lanes = arguments.lanes, lane = threadIdx.x & (lanes - 1), own_row = threadIdx.x / lanes;
    fill_tables(walk);
    await_earlier_kernels();
    for (u32 block = blockIdx.x; block < walk.grid.bricks; block += gridDim.x) {
        if (block != blockIdx.x) __syncthreads();
        // The second reading goes backwards, to start on what is still cached.
        Corner<4> corner = walk.grid.locate<4>(arguments.stage == FINISH ? walk.grid.bricks - 1 - block : block);
        walk.image[0].fill(corner.distance[1], corner.ends);
        await_images();
        KEEP_ROLLED for (u32 first = 0; first < arguments.rows.steps; first += BRICK_THREADS / lanes) {
            u32 place[1] = {walk.image[0].origin(corner.distance[1])};
            i64 row = corner.distance[2];
            bool exists = arguments.rows.advance(first + own_row, corner.ends, row, place);
            if (!wave_any(exists)) continue;
            Share share = {arguments, place[0], lane * N, exists ? arguments.width.at(corner.ends) : 0};
            Summary own = share.measure();
            if (!exists) continue;
            if (arguments.stage == MEASURE) {
                u64 segment = corner.distance[3];
                divide(segment, arguments.width.whole);
                if (lane == 0) store_global(arguments.summaries + (row * arguments.segments + segment), own);
            } else {
                share.finish(own, arguments.stage == FINISH ? load_global(arguments.summaries + row) : own, corner.distance[3]);
            }
        }
        if (arguments.stage == MEASURE) continue;
        __syncthreads();
        for_each_chunk_of<T, N>(walk, corner, [&](const Chunk<N, 2> *chunk) {
            Input<T, N> y;
            y.fetch(walk, *chunk, 1);
            store<T>(walk, *chunk, y.parts);
        });
    }
}

// A wave makes one summary of each `at_once` segments of a row.
struct MergeArguments {
    const Summary *from;
    Summary *to;
    u64 rows, width, segment_width, segments, at_once, groups, centred;
};

extern "C" __global__ void __launch_bounds__(BRICK_THREADS) merge_segments(MergeArguments arguments) {
    for_each_item(arguments.rows * arguments.groups * WAVE_SIZE, [&](u64 item) {
        u64 row = item / WAVE_SIZE, first = divide(row, arguments.groups) * arguments.at_once;
        u64 count = least(arguments.at_once, arguments.segments - first);
        auto segment = [&](u64 i) { return load_global(arguments.from + (row * arguments.segments + first + i)); };
#if IS_NORM
        u64 width = least(count * arguments.segment_width, arguments.width - first * arguments.segment_width);
        Summary merged = merge_moments(width, arguments.segment_width, count, arguments.centred, item % WAVE_SIZE, segment);
#else
        Summary merged = merge_masses(count, item % WAVE_SIZE, segment);
#endif
        if (item % WAVE_SIZE == 0) store_global(arguments.to + item / WAVE_SIZE, merged);
    });
}
