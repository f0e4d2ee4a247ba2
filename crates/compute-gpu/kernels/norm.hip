// LayerNorm and RMSNorm, with a residual added first if RESIDUAL is set.

// A row's statistics, taken of `x * scale - pivot`.
struct Moments {
    Real scale, pivot, mean, variance;
};

struct NormArguments {
    Rows rows;
    Stream x, residual, y, sum;
    const Parameter *weight, *bias;
    Moments *moments;  // of each segment; the first of a row's then stands for the row
    double eps, inverse_width;
    u64 centred;
};

struct alignas(2 * sizeof(Real)) Sums {
    Real plain, squares;
};

DEVICE Sums group_sums(Sums sums, u32 group, Exchange<Sums> &exchange) {
    sums = {wave_sum(sums.plain, group), wave_sum(sums.squares, group)};
    if (group <= WAVE_SIZE) return sums;
    sums = exchange(sums, Sums{0, 0});
    return {wave_sum(sums.plain, exchange.lanes()), wave_sum(sums.squares, exchange.lanes())};
}

// Finds a scale and pivot at which one pass over the row is accurate. `measure` gives the group's
// sums of d and d^2, for d = x * scale - pivot.
//
// Most rows are done at pivot 0. If the mean is large beside the deviation, the variance would
// cancel, so the pivot moves to the mean and the pass is repeated; a constant row thus ends with
// d = 0 exactly. If the squares overflow, the row is scaled down.
template <class Measure> DEVICE Moments settle(Real inverse_count, bool centred, Measure measure) {
    constexpr Real SCALED_DOWN = sizeof(Real) == 4 ? 0x1p-80 : 0x1p-560;
    // Below this, squares have lost bits to underflow and cannot show a constant row.
    constexpr Real TRUSTED_SQUARE = sizeof(Real) == 4 ? 1e-30 : 1e-280;
    constexpr int MOST_PASSES = 6;

    Moments moments = {1, 0, 0, 0};
    for (int pass = 1;; pass++) {
        Sums sums = measure(moments.scale, moments.pivot);
        Real mean = centred ? sums.plain * inverse_count : 0;
        Real square = sums.squares * inverse_count;
        bool finite = square < infinity();
        bool accurate = mean == 0 || (mean * mean <= (Real)0.625 * square && square >= TRUSTED_SQUARE);
        bool done = (finite ? accurate : moments.scale != 1) || pass == MOST_PASSES;
        // Rows that share a wave repeat together; one that is done just measures the same again.
        if (!wave_any(!done)) {
            moments.mean = mean;
            moments.variance = finite ? greatest<Real>(multiply_add(-mean, mean, square), 0) : not_a_number();
            return moments;
        }
        if (!done && finite) moments.pivot += mean;
        if (!done && !finite) moments = {SCALED_DOWN, 0, 0, 0};
    }
}

DEVICE float inverse_root(float value) { return rsqrtf(fmaxf(value, 0x1p-126f)) + (value - value); }
DEVICE double inverse_root(double value) { return rsqrt(fmax(value, 0x1p-1022)) + (value - value); }

template <bool Adds> DEVICE void read_rows(const NormArguments &arguments, const Piece &piece, Real *held) {
    Reader<T, SHIFTED> x(piece, piece.start<T>(arguments.x));
    Reader<T, SHIFTED> residual(piece, Adds ? piece.start<T>(arguments.residual) : nullptr);
    auto fetch = [&](auto slot, bool wanted) {
        x.fetch(slot, wanted);
        if (Adds) residual.fetch(slot, wanted);
    };
    read_piece(piece, fetch, [&](auto slot) {
        Real *values = held + slot.first;
        x.get(slot, values);
        if constexpr (Adds) {
            Real added[slot.size];
            residual.get(slot, added);
            UNROLL for (int i = 0; i < slot.size; i++) values[i] += added[i];
            // It is the rounded sum that is normalised.
            if constexpr (slot.size == 1) *values = widen(narrow<T>(*values));
            else unpack<T>(pack<T>(values), values);
        }
    });
    piece.prefetch_next(arguments.rows, arguments.x);
    if constexpr (Adds) {
        piece.prefetch_next(arguments.rows, arguments.residual);
        T *sum = piece.start<T>(arguments.sum);
        bool in_step = !SHIFTED || misalignment(sum + piece.head) == 0;
        piece.for_each_slot([&](auto slot) {
            if (in_step) return write(sum, slot, held + slot.first);
            UNROLL for (int i = 0; i < slot.size; i++) sum[slot.column + i] = narrow<T>(held[slot.first + i]);
        });
    }
}

DEVICE void write_rows(const NormArguments &arguments, const Piece &piece, Real *held, Moments moments) {
    Real eps = (Real)arguments.eps * moments.scale * moments.scale;
    Real factor = inverse_root(moments.variance + eps), shift = -moments.mean * factor;
    bool weighted = arguments.weight, biased = arguments.bias;
    Reader<Parameter, (EDGES > 0)> weight(piece, arguments.weight + (weighted ? piece.first_column : 0));
    Reader<Parameter, (EDGES > 0)> bias(piece, arguments.bias + (biased ? piece.first_column : 0));
    T *y = piece.start<T>(arguments.y);
    piece.for_each_slot([&](auto slot) {
        Real *values = held + slot.first, parameters[slot.size];
        weight.fetch(slot, weighted);
        bias.fetch(slot, biased);
        UNROLL for (int i = 0; i < slot.size; i++) {
            values[i] = multiply_add(multiply_add(values[i], moments.scale, -moments.pivot), factor, shift);
        }
        if (weighted) {
            weight.get(slot, parameters);
            UNROLL for (int i = 0; i < slot.size; i++) values[i] *= parameters[i];
        }
        if (biased) {
            bias.get(slot, parameters);
            UNROLL for (int i = 0; i < slot.size; i++) values[i] += parameters[i];
        }
        write(y, slot, values);
    });
}

template <Stage stage> DEVICE void normalise(const NormArguments &arguments) {
    const Rows &rows = arguments.rows;
    Exchange<Sums> exchange;
    for_each_piece<stage>(rows, arguments.y, [&](const Piece &piece) {
        Real held[HELD];
        Moments moments;
        if (stage == FINISH) moments = arguments.moments[piece.row * rows.segments];
        read_rows<RESIDUAL && stage != FINISH>(arguments, piece, held);
        if constexpr (stage != FINISH) {
            Real inverse_count = SPLIT ? (Real)1 / piece.width : (Real)arguments.inverse_width;
            moments = settle(inverse_count, arguments.centred, [&](Real scale, Real pivot) {
                Sums sums = {0, 0};
                piece.for_each_slot([&](auto slot) {
                    Real first = multiply_add(held[slot.first], scale, -pivot);
                    Sums part = {first, first * first};
                    UNROLL for (int i = 1; i < slot.size; i++) {
                        Real d = multiply_add(held[slot.first + i], scale, -pivot);
                        part = {part.plain + d, multiply_add(d, d, part.squares)};
                    }
                    sums = {sums.plain + part.plain, sums.squares + part.squares};
                });
                return group_sums(sums, piece.group, exchange);
            });
        }
        if constexpr (stage != MEASURE) write_rows(arguments, piece, held, moments);
        else if (piece.lane == 0) arguments.moments[piece.row * rows.segments + piece.segment] = moments;
    });
}

#if SPLIT

extern "C" __global__ void __launch_bounds__(MAX_THREADS) measure_segments(NormArguments arguments) {
    normalise<MEASURE>(arguments);
}

// One block a row: its segments count as points that have a weight and a variance of their own.
extern "C" __global__ void __launch_bounds__(MAX_THREADS) merge_segments(NormArguments arguments) {
    const Rows &rows = arguments.rows;
    Exchange<Sums> exchange;
    for (u64 row = blockIdx.x; row < rows.count; row += gridDim.x) {
        Moments *segments = arguments.moments + row * rows.segments;
        Moments merged = settle((Real)arguments.inverse_width, arguments.centred, [&](Real scale, Real pivot) {
            double plain = 0, squares = 0;
            for (u64 i = threadIdx.x; i < rows.segments; i += blockDim.x) {
                Moments segment = segments[i];
                double count = least<u64>(rows.width - i * rows.segment_width, rows.segment_width);
                double ratio = scale / segment.scale;
                double d = (segment.pivot * ratio - pivot) + segment.mean * ratio;
                plain += count * d;
                squares += count * (d * d + segment.variance * ratio * ratio);
            }
            return group_sums(Sums{(Real)plain, (Real)squares}, blockDim.x, exchange);
        });
        if (threadIdx.x == 0) *segments = merged;
    }
}

extern "C" __global__ void __launch_bounds__(MAX_THREADS) finish_segments(NormArguments arguments) {
    normalise<FINISH>(arguments);
}

#else

extern "C" __global__ void __launch_bounds__(MAX_THREADS) whole_rows(NormArguments arguments) {
    normalise<WHOLE>(arguments);
}

#endif
