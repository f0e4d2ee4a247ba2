// Softmax or a norm by bricks; see row_stages.hip. A few lanes take one row's segment from the image of x
// into registers, and put its results into the image of y.

// The grid's distances are in y, in x, among the rows and along them.
struct RowsArguments {
    Function function;
    Grid grid;
    Image x, y;
    Sides rows;
    Length width;
    u32 x_step, y_step, lane_bits;

    DEVICE u32 lanes() const { return 1 << lane_bits; }
};

struct alignas(16) TwoColumns {
    Real weight[2], bias[2];
};

// A lane's weights and biases. The gap keeps lanes in different banks.
DEVICE TwoColumns *parameters_of(u32 lane) { return (TwoColumns *)brick_tables() + lane * (EACH / 2 + 1); }

DEVICE void list_parameters(const RowsArguments &arguments, u64 first_column, u32 width) {
    const Function &function = arguments.function;
    KEEP_ROLLED for (u32 place = threadIdx.x; place < EACH * arguments.lanes(); place += BRICK_THREADS) {
        u32 i = place >> arguments.lane_bits;
        u64 column = first_column + least(place, width - 1);
        TwoColumns &own = parameters_of(place & (arguments.lanes() - 1))[i / 2];
        own.weight[i % 2] = function.weight ? widen(load_global(function.weight + column)) : 1;
        own.bias[i % 2] = function.bias ? widen(load_global(function.bias + column)) : -0.0f;
    }
}

// One lane's elements of a segment. The lanes take its columns in turn.
struct Share {
    const RowsArguments &arguments;
    u32 lane, width;
    Real held[EACH];

    DEVICE bool has(u32 i) const { return is_sure(i) || i < (width + arguments.lanes() - 1 - lane) >> arguments.lane_bits; }

    DEVICE void read(u32 start, u32 step) {
        const Real factor = IS_NORM ? 1 : arguments.function.scale_or_eps, absent = IS_NORM ? 0 : -infinity();
        start += lane * step, step <<= arguments.lane_bits;
        UNROLL for (u32 i = 0; i < EACH; i++) held[i] = has(i) ? widen(*arguments.x.at<T>(start + i * step)) * factor : absent;
    }

    template <class E> DEVICE void write(u32 start, u32 step) const {
        start += lane * step, step <<= arguments.lane_bits;
        UNROLL for (u32 i = 0; i < EACH; i++) {
            E result;
            if constexpr (sizeof(E) == 2) result.bits = narrow_pair<E>(held[i & ~1], held[i | 1]) >> i % 2 * 16;
            else result = held[i];
            if (has(i)) *arguments.y.at<E>(start + i * step) = result;
        }
    }

#if IS_NORM
    DEVICE Moments measure(bool exists) const {
        auto sums_of = [&](auto deviation) INLINE {
            Sums sums = {0, 0};
            UNROLL for (u32 i = 0; i < EACH; i++) sums = with_term(sums, deviation(i));
            return lane_sums(exists ? sums : Sums{0, 0}, arguments.lanes());
        };
        auto sums_at = [&](Real scale, Real pivot) INLINE {
            return sums_of([&](u32 i) INLINE { return has(i) ? multiply_add(held[i], scale, -pivot) : 0; });
        };
        return settle((Real)1 / width, arguments.function.centred, sums_of([&](u32 i) INLINE { return held[i]; }), sums_at);
    }

    DEVICE void finish(Finisher row) {
        UNROLL for (u32 i = 0; i < EACH; i++) {
            const TwoColumns &own = parameters_of(lane)[i / 2];
            held[i] = multiply_add(row(held[i]), own.weight[i % 2], own.bias[i % 2]);
        }
    }
#else
    // Leaves the exponentials held.
    DEVICE Mass measure(bool) {
        Real largest = held[0], sum = 0;
        UNROLL for (u32 i = 1; i < EACH; i++) largest = larger(largest, held[i]);
        largest = wave_largest(largest, arguments.lanes());
        UNROLL for (u32 i = 0; i < EACH; i++) sum += held[i] = exponential(held[i] - baseline(largest));
        return {largest, wave_sum(sum, arguments.lanes())};
    }

    DEVICE void finish(Finisher row) {
        UNROLL for (u32 i = 0; i < EACH; i++) held[i] = STAGE == FINISH ? row(held[i]) : held[i] * row.factor;
    }
#endif
};

DEVICE void take_rows(const RowsArguments &arguments, const Corner<4> &corner) {
    const Function &function = arguments.function;
    const u32 lane = threadIdx.x & (arguments.lanes() - 1), at_once = BRICK_THREADS >> arguments.lane_bits;
    const u32 x_origin = arguments.x.origin(corner.distance[1]), y_origin = arguments.y.origin(corner.distance[0]);
    Share share = {arguments, lane, arguments.width.at(corner.ends)};
    KEEP_ROLLED for (u32 own = threadIdx.x >> arguments.lane_bits; wave_any(own < arguments.rows.steps); own += at_once) {
        Offset<2> offset = arguments.rows.at<2>(own);
        u64 row = corner.distance[2] + offset.distance;
        bool exists = own < arguments.rows.steps && !(offset.missing_at & corner.ends);
        Finisher finisher;
        if (STAGE == FINISH && exists) finisher = function.finisher(row);
        // A lane with no row still takes part in shuffles. It reads the start of shared memory.
        share.read(exists ? x_origin + offset.place[0] : 0, exists ? arguments.x_step : 0);
        if (STAGE == WHOLE) finisher = Finisher::of(share.measure(exists), function.scale_or_eps);
        if (STAGE == MEASURE) {
            Summary summary = share.measure(exists);
            u64 segment = corner.distance[3];
            divide(segment, arguments.width.whole);
            if (exists && lane == 0) function.keep(row, segment, summary);
        } else if (exists) {
            share.finish(finisher);
            share.write<T>(y_origin + offset.place[1], arguments.y_step);
        }
    }
}

extern "C" __global__ void RESIDENT(BRICK_THREADS, EACH > 16 ? 4 : 6) brick_rows(RowsArguments arguments) {
    arguments.x.runs.make_list<1>();
    if (STAGE != MEASURE && arguments.y.start != arguments.x.start) arguments.y.runs.make_list<1>(1);
    // The second reading goes backwards, to start on what is still cached.
    arguments.grid.for_each<4, STAGE == FINISH>(blockIdx.x, arguments.grid.bricks, gridDim.x, [&](const Corner<4> &corner) INLINE {
        reloaded(arguments).x.fill(corner.distance[1], corner.ends);
        if (IS_NORM && STAGE != MEASURE) list_parameters(arguments, corner.distance[3], arguments.width.at(corner.ends));
        await_images();
        take_rows(reloaded(arguments), corner);
        __syncthreads();
        if (STAGE != MEASURE) reloaded(arguments).y.drain<T>(corner.distance[0], corner.ends);
    });
}
