// Softmax of scale * x, plus a mask if MASKED is set.

// Part of a row: its largest score, and its sum of exp(score - largest).
struct alignas(2 * sizeof(Real)) Mass {
    Real largest, sum;
};

struct SoftmaxArguments {
    Rows rows;
    Stream x, mask, y;
    Stream query;  // its offset counts the rows above this one in its matrix
    i64 first_visible;  // how many columns a matrix's first row sees
    Mass *masses;  // of each segment; the first of a row's then stands for the row
    double scale;
};

DEVICE float larger(float a, float b) { return fmaxf(a, b); }
DEVICE double larger(double a, double b) { return fmax(a, b); }
DEVICE float exponential(float x) { return fast_exp2(x * 1.44269504f); }
DEVICE double exponential(double x) { return exp(x); }

// What to subtract from scores. Where all are -inf it is 0, so that they give zeros and not NaN.
DEVICE Real baseline(Real largest) { return largest == -infinity() ? 0 : largest; }

DEVICE Real wave_largest(Real value, u32 lanes) {
    return wave_reduce(value, [](Real a, Real b) { return larger(a, b); }, lanes);
}

DEVICE Mass merge_lanes(Mass mass, u32 lanes) {
    Real largest = wave_largest(mass.largest, lanes);
    return {largest, wave_sum(mass.sum * exponential(mass.largest - baseline(largest)), lanes)};
}

DEVICE Mass merge_waves(Mass mass, u32 group, Exchange<Mass> &exchange) {
    if (group <= WAVE_SIZE) return mass;
    return merge_lanes(exchange(mass, Mass{-infinity(), 0}), exchange.lanes());
}

DEVICE void read_scores(const SoftmaxArguments &arguments, const Piece &piece, Real *held) {
    Reader<T, SHIFTED> x(piece, piece.start<T>(arguments.x));
    Reader<Parameter, (EDGES > 0)> mask(piece, MASKED ? piece.start<Parameter>(arguments.mask) : nullptr);
    Real scale = (Real)arguments.scale;
    auto fetch = [&](auto slot, bool wanted) {
        x.fetch(slot, wanted);
        if (MASKED) mask.fetch(slot, wanted);
    };
    read_piece(piece, fetch, [&](auto slot) {
        Real *scores = held + slot.first, added[slot.size];
        x.get(slot, scores);
        if (MASKED) mask.get(slot, added);
        UNROLL for (int i = 0; i < slot.size; i++) {
            scores[i] = multiply_add(scores[i], scale, MASKED ? added[i] : 0);
        }
    });
    piece.prefetch_next(arguments.rows, arguments.x);

    if (arguments.first_visible >= (i64)arguments.rows.width) return;
    i64 visible = arguments.first_visible + piece.offset(arguments.query) - (i64)piece.first_column;
    u32 hidden_from = (u32)least<i64>(greatest<i64>(visible, 0), piece.width);
    piece.for_each_slot([&](auto slot) {
        UNROLL for (int i = 0; i < slot.size; i++) {
            if (slot.column + i >= hidden_from) held[slot.first + i] = -infinity();
        }
    });
}

template <Stage stage> DEVICE void softmax(const SoftmaxArguments &arguments) {
    const Rows &rows = arguments.rows;
    Exchange<Mass> exchange;
    for_each_piece<stage>(rows, arguments.y, [&](const Piece &piece) {
        Real held[HELD];
        Mass ours = {-infinity(), 0};
        if (stage == FINISH) ours = arguments.masses[piece.row * rows.segments];
        read_scores(arguments, piece, held);

        // Each wave works from its own largest score, so that the block meets only once.
        if constexpr (stage != FINISH) {
            piece.for_each_slot([&](auto slot) {
                UNROLL for (int i = 0; i < slot.size; i++) ours.largest = larger(ours.largest, held[slot.first + i]);
            });
            ours.largest = wave_largest(ours.largest, piece.group);
        }
        Real subtracted = baseline(ours.largest), sum = 0;
        piece.for_each_slot([&](auto slot) {
            Real *values = held + slot.first;
            UNROLL for (int i = 0; i < slot.size; i++) values[i] = exponential(values[i] - subtracted);
            Real part = values[0];
            UNROLL for (int i = 1; i < slot.size; i++) part += values[i];
            sum += part;
        });
        Mass all = ours;
        if constexpr (stage != FINISH) {
            ours.sum = wave_sum(sum, piece.group);
            all = merge_waves(ours, piece.group, exchange);
        }
        if constexpr (stage == MEASURE) {
            if (piece.lane == 0) arguments.masses[piece.row * rows.segments + piece.segment] = all;
            return;
        }

        Real factor = all.sum == 0 ? 0 : exponential(ours.largest - baseline(all.largest)) / all.sum;
        T *y = piece.start<T>(arguments.y);
        piece.for_each_slot([&](auto slot) {
            UNROLL for (int i = 0; i < slot.size; i++) held[slot.first + i] *= factor;
            write(y, slot, held + slot.first);
        });
    });
}

#if SPLIT

extern "C" __global__ void __launch_bounds__(MAX_THREADS) measure_segments(SoftmaxArguments arguments) {
    softmax<MEASURE>(arguments);
}

// One block a row.
extern "C" __global__ void __launch_bounds__(MAX_THREADS) merge_segments(SoftmaxArguments arguments) {
    const Rows &rows = arguments.rows;
    Exchange<Mass> exchange;
    for (u64 row = blockIdx.x; row < rows.count; row += gridDim.x) {
        Mass *segments = arguments.masses + row * rows.segments;
        Real largest = -infinity();
        for (u64 i = threadIdx.x; i < rows.segments; i += blockDim.x) largest = larger(largest, segments[i].largest);
        double sum = 0;
        for (u64 i = threadIdx.x; i < rows.segments; i += blockDim.x) {
            sum += segments[i].sum * exponential(segments[i].largest - baseline(largest));
        }
        Mass merged = merge_waves(merge_lanes(Mass{largest, (Real)sum}, WAVE_SIZE), blockDim.x, exchange);
        if (threadIdx.x == 0) *segments = merged;
    }
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) finish_segments(SoftmaxArguments arguments) {
    softmax<FINISH>(arguments);
}

#else

extern "C" __global__ void __launch_bounds__(MAX_THREADS) whole_rows(SoftmaxArguments arguments) {
    softmax<WHOLE>(arguments);
}

#endif
