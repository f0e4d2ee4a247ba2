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
            __syncthreads();
            arguments.x.fill(corner.distance[0], corner.ends);
            await_images();
            const u32 width = arguments.width.at(corner.ends);
            KEEP_ROLLED for (u32 result = threadIdx.x % side_by_side; result < arguments.own_results.steps; result += side_by_side) {
                Offset<1> own = arguments.own_results.at<1>(result);
                position = corner.distance[1] + own.distance;
                exists = !(own.missing_at & corner.ends);
                if (!exists) continue;
                Partial of_brick = of_no_terms<Sums>();
                KEEP_ROLLED for (u32 line = first_line; line < arguments.lines.steps; line += lanes / arguments.line_lanes) {
                    Offset<1> offset = arguments.lines.at<1>(line);
                    if (offset.missing_at & corner.ends) continue;
                    u32 start = arguments.x.origin(corner.distance[0]) + own.place[0] + offset.place[0];
                    of_brick = combine<Sums>(of_brick, fold_line<Sums>(arguments, start, width, in_line, corner.distance[2]));
                }
                if (writes_at_once) arguments.results.write(position, of_brick);
                else total = combine<Sums>(total, of_brick);
            }
        }
        if (writes_at_once) continue;
        __syncthreads();
        if (lanes > 1) total = combine_lanes<Sums>(total, lane, lanes, side_by_side, (Partial *)(brick_memory() + arguments.x.start));
        if (!exists || lane) continue;
        if (arguments.partials) store_global(arguments.partials + (position + segment), total);
        else arguments.results.write(position, total);
    }
}

extern "C" __global__ void __launch_bounds__(BRICK_THREADS) reduce_bricks(BricksArguments arguments) {
    arguments.x.runs.make_list<1>();
    await_earlier_kernels();
    if (arguments.results.sums()) reduce<true>(arguments);
    else reduce<false>(arguments);
}
