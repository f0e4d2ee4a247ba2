// Sums and extremes by bricks, for terms that lie across memory or in short rows. A block goes through
// a segment of the bricks that share their results. Within a brick, the terms of a result are "lines"
// along one axis. Its threads, or "lanes", share out first the lines and then the terms of each.

// The grid has the reduced axes first. Its distances are in x, among the results, and among the terms.
struct BricksArguments {
    Grid grid;
    Image x;
    Sides own_results, lines;
    Results results;
    Partial *partials;  // null if there is one segment
    Length width;
    u32 pitch;
    Divisor sets;  // of bricks that share their results
    u32 set_bricks, segment_bricks, blocks;
    u32 side_by_side, line_lanes;  // the results that the threads take at once; the lanes of a line
};

// The terms of one line in order, so that the first of equal ones stays.
template <bool Sums> struct Fold {
    Number value = of_no_terms<Sums>().value;
    u32 index;

    DEVICE void take(Number term, u32 place, bool mirrors) {
        if (Sums) value = plus(value, term);
        else {
            term = mirrored(term, mirrors);
            bool wins = !(term <= value) & (value == value);
            value = wins ? term : value, index = wins ? place : index;
        }
    }
};

template <bool Sums> DEVICE Partial fold_line(const BricksArguments &arguments, u32 start, u32 width, u32 lane, u64 first_index) {
    constexpr u32 N = per_vector<T>;
    const u32 lanes = arguments.line_lanes;
    const bool mirrors = arguments.results.mirrors(), by_vectors = arguments.pitch == sizeof(T) && start % 16 == 0 && width % N == 0;
    const u32 first = by_vectors ? lane * N : lane;
    Fold<Sums> fold;
    fold.index = first;
    if (by_vectors) {
        for (u32 place = first; place < width; place += lanes * N) {
            Number terms[N];
            unpack_numbers<T>(*arguments.x.at<Vector>(start + place * sizeof(T)), terms);
            UNROLL for (u32 i = 0; i < N; i++) fold.take(terms[i], place + i, mirrors);
        }
    } else {
        u32 address = start + first * arguments.pitch;
        _Pragma("unroll 8") for (u32 place = first; place < width; place += lanes, address += lanes * arguments.pitch) {
            fold.take(to_number(*arguments.x.at<T>(address)), place, mirrors);
        }
    }
    return {fold.value, Sums ? 0 : first < width ? first_index + fold.index : ~0ull};
}

template <bool Sums> DEVICE void reduce(const BricksArguments &arguments) {
    const u32 side_by_side = arguments.side_by_side, lanes = BRICK_THREADS / side_by_side;
    const u32 lane = threadIdx.x / side_by_side, in_line = lane % arguments.line_lanes, first_line = lane / arguments.line_lanes;
    // Otherwise each thread has one result at most.
    const bool writes_at_once = lanes == 1 && arguments.set_bricks == 1;
    for (u32 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
        u32 segment = block, set = arguments.sets.take(segment);
        u32 first = segment * arguments.segment_bricks, end = least(first + arguments.segment_bricks, arguments.set_bricks);
        Partial total = of_no_terms<Sums>();
        i64 position = 0;
        bool exists = false;
        KEEP_ROLLED for (u32 brick = first; brick < end; brick++) {
            Corner<3> corner = arguments.grid.locate<3>(set * arguments.set_bricks + brick);
            arguments.x.fill(corner.distance[0], corner.ends);
            await_images();
            const u32 width = arguments.width.at(corner.ends);
            KEEP_ROLLED for (u32 result = threadIdx.x % side_by_side; result < arguments.own_results.steps; result += side_by_side) {
                u32 place[1] = {arguments.x.origin(corner.distance[0])};
                position = corner.distance[1];
                exists = arguments.own_results.advance(result, corner.ends, position, place);
                if (!exists) continue;
                Partial of_brick = of_no_terms<Sums>();
                KEEP_ROLLED for (u32 line = first_line; line < arguments.lines.steps; line += lanes / arguments.line_lanes) {
                    u32 start[1] = {place[0]};
                    i64 unused = 0;
                    if (!arguments.lines.advance(line, corner.ends, unused, start)) continue;
                    of_brick = combine<Sums>(of_brick, fold_line<Sums>(arguments, start[0], width, in_line, corner.distance[2]));
                }
                if (writes_at_once) arguments.results.write(position, of_brick);
                else total = combine<Sums>(total, of_brick);
            }
            __syncthreads();
        }
        if (writes_at_once) continue;
        if (lanes > 1) total = combine_lanes<Sums>(total, lane, lanes, side_by_side, (Partial *)brick_memory());
        if (!exists || lane) continue;
        if (arguments.partials) store_global(arguments.partials + (position + segment), total);
        else arguments.results.write(position, total);
    }
}

extern "C" __global__ void __launch_bounds__(BRICK_THREADS) reduce_bricks(BricksArguments arguments) {
    await_earlier_kernels();
    if (arguments.results.sums()) reduce<true>(arguments);
    else reduce<false>(arguments);
}
