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
    u32 side_bits, line_bits;  // the threads take 2^side_bits results at once; a line has 2^line_bits lanes
};

template <bool Sums> DEVICE Partial fold_line(const BricksArguments &arguments, u32 start, u32 width, u32 lane, u64 first_index) {
    constexpr u32 N = per_vector<T>;
    const u32 lanes = 1 << arguments.line_bits;
    const bool mirrors = arguments.results.mirrors(), by_vectors = arguments.pitch == sizeof(T) && start % 16 == 0 && width % N == 0;
    const u32 first = by_vectors ? lane * N : lane;
    Fold<Sums> fold;
    fold.index = first;
    if (by_vectors) {
        KEEP_ROLLED for (u32 place = first; place < width; place += lanes * N) {
            Number terms[N];
            unpack_numbers<T>(*arguments.x.at<Vector>(start + place * sizeof(T)), terms);
            UNROLL for (u32 i = 0; i < N; i++) fold.take(terms[i], place + i, mirrors);
        }
    } else {
        // Four loads at a time, so that they overlap.
        const u32 step = lanes * arguments.pitch;
        u32 address = start + first * arguments.pitch, place = first;
        auto take = [&]() INLINE { fold.take(to_number(*arguments.x.at<T>(address)), place, mirrors), place += lanes, address += step; };
        KEEP_ROLLED while (place + 3 * lanes < width) take(), take(), take(), take();
        KEEP_ROLLED while (place < width) take();
    }
    return {fold.value, Sums ? 0 : first < width ? first_index + fold.index : ~0ull};
}

template <bool Sums> DEVICE void reduce(const BricksArguments &arguments) {
    const u32 side_by_side = 1 << arguments.side_bits, lanes = BRICK_THREADS >> arguments.side_bits, lane = threadIdx.x >> arguments.side_bits;
    const u32 in_line = lane & ((1 << arguments.line_bits) - 1), first_line = lane >> arguments.line_bits;
    // Otherwise each thread has one result at most.
    const bool writes_at_once = lanes == 1 && arguments.set_bricks == 1;
    for (u32 block = blockIdx.x; block < arguments.blocks; block += gridDim.x) {
        u32 segment = block, set = arguments.sets.take(segment);
        u32 first = segment * arguments.segment_bricks, end = least(first + arguments.segment_bricks, arguments.set_bricks);
        Partial total = of_no_terms<Sums>();
        i64 position = 0;
        bool exists = false;
        arguments.grid.for_each<3>(set * arguments.set_bricks + first, set * arguments.set_bricks + end, 1, [&](const Corner<3> &corner) INLINE {
            reloaded(arguments).x.fill(corner.distance[0], corner.ends);
            await_images();
            const u32 width = arguments.width.at(corner.ends);
            KEEP_ROLLED for (u32 result = threadIdx.x & (side_by_side - 1); result < arguments.own_results.steps; result += side_by_side) {
                Offset<1> own = reloaded(arguments).own_results.at<1>(result);
                position = corner.distance[1] + own.distance;
                exists = !(own.missing_at & corner.ends);
                if (!exists) continue;
                Partial of_brick = of_no_terms<Sums>();
                const u32 start = arguments.x.origin(corner.distance[0]) + own.place[0];
                if (arguments.lines.steps == 1) of_brick = fold_line<Sums>(arguments, start, width, in_line, corner.distance[2]);
                else KEEP_ROLLED for (u32 line = first_line; line < arguments.lines.steps; line += lanes >> arguments.line_bits) {
                    Offset<1> offset = reloaded(arguments).lines.at<1>(line);
                    if (offset.missing_at & corner.ends) continue;
                    of_brick = combine<Sums>(of_brick, fold_line<Sums>(arguments, start + offset.place[0], width, in_line, corner.distance[2]));
                }
                if (writes_at_once) arguments.results.write(position, of_brick);
                else total = combine<Sums>(total, of_brick);
            }
        });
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
    if (arguments.results.sums()) reduce<true>(arguments);
    else reduce<false>(arguments);
}
