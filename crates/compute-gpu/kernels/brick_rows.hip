// Softmax or a norm by bricks, for rows that lie across memory. A few lanes take one row's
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

    // Visits what is held, present or not.
    template <class Visit> DEVICE void for_each(Visit visit) {
        UNROLL for (u32 group = 0; group < EACH; group += N) {
            if (group * arguments.lanes >= arguments.width.whole) break;
            UNROLL for (u32 i = 0; i < N; i++) visit(held[group + i]);
        }
    }

    // Visits each group with its first column and how many it has. That is a constant for whole ones,
    // whose accesses then need no branches.
    template <class Visit> DEVICE void for_each_group(Visit visit) {
        UNROLL for (u32 group = 0; group < EACH; group += N) {
            u32 column = first + group * arguments.lanes;
            if (column + N <= width) visit(held + group, column, N);
            else if (column < width) visit(held + group, column, width - column);
        }
    }

    DEVICE T *at(u32 column) const { return arguments.walk.image[0].at<T>(start + column * arguments.pitch); }

    DEVICE void read(Real factor, Real absent) {
        UNROLL for (u32 i = 0; i < EACH; i++) held[i] = absent;
        for_each_group([&](Real *values, u32 column, u32 count) INLINE {
            T elements[N];
            UNROLL for (u32 i = 0; i < N; i++) elements[i] = *at(column + least(i, count - 1));
            UNROLL for (u32 i = 0; i < N; i++) values[i] = i < count ? widen(elements[i]) * factor : absent;
        });
    }

    // `finish(values, column, count)` makes a group's results.
    template <class Finish> DEVICE void write(Finish finish) {
        for_each_group([&](Real *values, u32 column, u32 count) INLINE {
            finish(values, column, count);
            UNROLL for (u32 i = 0; i < N; i++) {
                if (i < count) *at(column + i) = narrow<T>(values[i]);
            }
        });
    }

#if IS_NORM
    DEVICE Moments measure() {
        read(1, 0);
        if (arguments.stage == FINISH) return {};
        auto sums_at = [&](Real scale, Real pivot) {
            Sums sums = {0, 0};
            for_each_group([&](const Real *values, u32, u32 count) INLINE {
                Real deviations[N];
                UNROLL for (u32 i = 0; i < N; i++) deviations[i] = i < count ? multiply_add(values[i], scale, -pivot) : 0;
                add_to(sums, deviations);
            });
            return lane_sums(sums, arguments.lanes);
        };
        Sums first = {0, 0};
        for_each([&](Real value) { first = {first.plain + value, multiply_add(value, value, first.squares)}; });
        return settle((Real)1 / greatest(width, 1u), arguments.centred, lane_sums(first, arguments.lanes), sums_at);
    }

    DEVICE void finish(Moments, Moments row, u64 first_column) {
        Real factor = inverse_root(row.variance + arguments.scale_or_eps * row.scale * row.scale), shift = -row.mean * factor;
        write([&](Real *values, u32 column, u32 count) INLINE {
            Real weights[N], biases[N];
            auto load = [&](const Parameter *all, Real absent, Real *own) INLINE {
                UNROLL for (u32 i = 0; i < N; i++) own[i] = absent;
                if (!all) return;
                all += first_column + column;
                if (count == N && !misalignment(all)) {
                    UNROLL for (u32 i = 0; i < N; i += per_vector<Parameter>) unpack<Parameter>(load_global_vector(all + i), own + i);
                    return;
                }
                UNROLL for (u32 i = 0; i < N; i++) own[i] = widen(load_global(all + least(i, count - 1)));
            };
            load(arguments.weight, 1, weights), load(arguments.bias, -0.0f, biases);
            UNROLL for (u32 i = 0; i < N; i++) {
                values[i] = multiply_add(multiply_add(multiply_add(values[i], row.scale, -row.pivot), factor, shift), weights[i], biases[i]);
            }
        });
    }
#else
    DEVICE Mass measure() {
        read(arguments.scale_or_eps, -infinity());
        Real largest = -infinity(), sum = 0;
        for_each([&](Real value) { largest = larger(largest, value); });
        largest = wave_largest(largest, arguments.lanes);
        Real subtracted = baseline(largest);
        for_each([&](Real &value) { sum += value = exponential(value - subtracted); });
        return {largest, wave_sum(sum, arguments.lanes)};
    }

    DEVICE void finish(Mass own, Mass row, u64) {
        Real factor = row.sum == 0 ? 0 : exponential(own.largest - baseline(row.largest)) / row.sum;
        write([&](Real *values, u32, u32) INLINE {
            UNROLL for (u32 i = 0; i < N; i++) values[i] *= factor;
        });
    }
#endif
};

extern "C" __global__ void RESIDENT(BRICK_THREADS, 4) brick_rows(RowsArguments arguments) {
    const Walk<2> &walk = arguments.walk;
    const u32 lanes = arguments.lanes, lane = threadIdx.x & (lanes - 1), own_row = threadIdx.x / lanes;
    make_lists(walk);
    await_earlier_kernels();
    for (u32 block = blockIdx.x; block < walk.grid.bricks; block += gridDim.x) {
        __syncthreads();
        // The second reading goes backwards, to start on what is still cached.
        Corner<4> corner = walk.grid.locate<4>(arguments.stage == FINISH ? walk.grid.bricks - 1 - block : block);
        walk.image[0].fill(corner.distance[1], corner.ends);
        await_images();
        KEEP_ROLLED for (u32 first = 0; first < arguments.rows.steps; first += BRICK_THREADS / lanes) {
            Offset<1> offset = arguments.rows.at<1>(first + own_row);
            u64 row = corner.distance[2] + offset.distance;
            bool exists = first + own_row < arguments.rows.steps && !(offset.missing_at & corner.ends);
            if (!wave_any(exists)) continue;
            u32 start = walk.image[0].origin(corner.distance[1]) + offset.place[0];
            Share share = {arguments, start, lane * N, exists ? arguments.width.at(corner.ends) : 0};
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
