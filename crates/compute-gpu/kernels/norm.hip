// LayerNorm and RMSNorm, with a residual added first if RESIDUAL is set.

// A row's statistics, taken of `x * scale - pivot`.
struct Moments {
    Real scale, pivot, mean, variance;
};

struct NormArguments {
    Rows rows;
    Stream x, residual, y, sum;
    const Parameter *weight, *bias;
    Scalar<Real> eps, inverse_width;
    u32 weighted, biased;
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

constexpr Real SCALED_DOWN = sizeof(Real) == 4 ? 0x1p-80 : 0x1p-560;

// Finds a scale and pivot at which one pass over the row is accurate. `measure` gives the group's
// sums of d and d^2, for d = x * scale - pivot.
//
// Most rows are done at pivot 0. If the mean is large beside the deviation, the variance would
// cancel, so the pivot moves to the mean and the pass is repeated; a constant row thus ends with
// d = 0 exactly. If the squares overflow, the row is scaled down.
template <class Measure> DEVICE Moments settle(Real inverse_count, bool centred, Measure measure) {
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

// The floor is for a constant row whose eps was scaled down to nothing. NaN stays NaN.
DEVICE float inverse_root(float value) { return rsqrtf(fmaxf(value, 0x1p-126f)) + (value - value); }
DEVICE double inverse_root(double value) { return rsqrt(fmax(value, 0x1p-1022)) + (value - value); }

struct Norm {
    typedef Moments Summary;
    typedef Sums Exchanged;

    const NormArguments &arguments;
    Reader<Parameter, (EDGES > 0)> weight, bias;
    Real held[HELD];

    DEVICE Norm(const NormArguments &arguments, const Piece &piece)
        : arguments(arguments),
          weight(piece, arguments.weight + (arguments.weighted ? piece.first_column : 0)),
          bias(piece, arguments.bias + (arguments.biased ? piece.first_column : 0)) {}

    DEVICE void read(const Piece &piece) {
        Reader<T, SHIFTED> x(piece, piece.start<T>(arguments.x));
        Reader<T, SHIFTED> residual(piece, piece.start<T>(arguments.residual));
        auto fetch = [&](auto slot, bool present) {
            x.fetch_if(slot, present);
            if (RESIDUAL) residual.fetch_if(slot, present);
            // The edges' parameters come now, so that writing does not wait for each in turn.
            if (slot.size > 1) return;
            weight.fetch_if(slot, present && arguments.weighted);
            bias.fetch_if(slot, present && arguments.biased);
        };
        read_piece(piece, fetch, [&](auto slot) {
            Real *values = held + slot.first;
            x.get(slot, values);
            if constexpr (RESIDUAL) {
                Real added[slot.size];
                residual.get(slot, added);
                UNROLL for (int i = 0; i < slot.size; i++) values[i] += added[i];
                // It is the rounded sum that is normalised.
                if constexpr (slot.size == 1) *values = widen(narrow<T>(*values));
                else unpack<T>(pack<T>(values), values);
            }
        });
        piece.prefetch_next(arguments.rows, arguments.x);
        if (RESIDUAL) piece.prefetch_next(arguments.rows, arguments.residual);
    }

    DEVICE void write_sum(const Piece &piece) const {
        T *sum = piece.start<T>(arguments.sum);
        bool in_step = !SHIFTED || misalignment(sum + piece.head) == 0;
        piece.for_each_slot([&](auto slot) {
            if (in_step) return write_slot(sum, slot, held + slot.first);
            UNROLL for (int i = 0; i < slot.size; i++) sum[slot.column + i] = narrow<T>(held[slot.first + i]);
        });
    }

    DEVICE Moments measure(const Piece &piece, Exchange<Sums> &exchange) {
        read(piece);
        if (RESIDUAL) write_sum(piece);
        if (SPLIT && arguments.rows.stage == FINISH) return {};
        Real inverse_count = SPLIT ? (Real)1 / piece.width : arguments.inverse_width.value;
        return settle(inverse_count, arguments.centred, [&](Real scale, Real pivot) {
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

    // Segments count as points that have a weight and a variance of their own.
    template <class Segments> DEVICE static Moments merge(const NormArguments &arguments, Segments segments) {
        const Rows &rows = arguments.rows;
        return settle(arguments.inverse_width.value, arguments.centred, [&](Real scale, Real pivot) {
            double plain = 0, squares = 0;
            KEEP_ROLLED for (u64 i = threadIdx.x; i < rows.segments; i += WAVE_SIZE) {
                Moments segment = segments(i);
                Real count = (u32)least<u64>(rows.width - i * rows.segment_width, rows.segment_width);
                Real ratio = segment.scale == 1 ? scale : scale * (1 / SCALED_DOWN);
                Real d = multiply_add(segment.mean, ratio, multiply_add(segment.pivot, ratio, -pivot));
                plain += count * d;
                squares += count * multiply_add(d, d, segment.variance * ratio * ratio);
            }
            return Sums{wave_sum((Real)plain), wave_sum((Real)squares)};
        });
    }

    DEVICE void write(const Piece &piece, Moments moments) {
        Real eps = arguments.eps.value * moments.scale * moments.scale;
        Real factor = inverse_root(moments.variance + eps), shift = -moments.mean * factor;
        T *y = piece.start<T>(arguments.y);
        piece.for_each_slot([&](auto slot) {
            Real *values = held + slot.first, weights[slot.size], biases[slot.size];
            UNROLL for (int i = 0; i < slot.size; i++) {
                values[i] = multiply_add(multiply_add(values[i], moments.scale, -moments.pivot), factor, shift);
            }
            if (slot.size == 1) {
                weight.get(slot, weights), bias.get(slot, biases);
                UNROLL for (int i = 0; i < slot.size; i++) {
                    values[i] = multiply_add(values[i], arguments.weighted ? weights[i] : 1, biases[i]);
                }
            } else if (arguments.weighted && arguments.biased) {
                weight.fetch(slot), bias.fetch(slot);
                weight.get(slot, weights), bias.get(slot, biases);
                UNROLL for (int i = 0; i < slot.size; i++) values[i] = multiply_add(values[i], weights[i], biases[i]);
            } else if (arguments.weighted) {
                weight.fetch(slot), weight.get(slot, weights);
                UNROLL for (int i = 0; i < slot.size; i++) values[i] *= weights[i];
            } else if (arguments.biased) {
                bias.fetch(slot), bias.get(slot, biases);
                UNROLL for (int i = 0; i < slot.size; i++) values[i] += biases[i];
            }
            write_slot(y, slot, values);
        });
    }
};

#if SPLIT

extern "C" __global__ void RESIDENT(MAX_THREADS, MIN_BLOCKS) segments(NormArguments arguments) {
    run_segments<Norm>(arguments);
}

extern "C" __global__ void __launch_bounds__(WAVE_SIZE) merge_segments(NormArguments arguments) {
    merge_rows<Norm>(arguments);
}

#else

extern "C" __global__ void RESIDENT(MAX_THREADS, MIN_BLOCKS) whole_rows(NormArguments arguments) {
    run_whole_rows<Norm>(arguments);
}

#endif
