// The mean and variance of a row, accurate whatever its offset and magnitude.

// A row's statistics, taken of `x * scale - pivot`.
struct Moments {
    Real scale, pivot, mean, variance;
};

struct alignas(2 * sizeof(Real)) Sums {
    Real plain, squares;
};

DEVICE Sums with_term(Sums sums, Real term) { return {sums.plain + term, multiply_add(term, term, sums.squares)}; }

template <int N> DEVICE void add_to(Sums &sums, const Real (&values)[N]) {
    Sums part = {values[0], values[0] * values[0]};
    UNROLL for (int i = 1; i < N; i++) part = with_term(part, values[i]);
    sums = {sums.plain + part.plain, sums.squares + part.squares};
}

DEVICE Sums lane_sums(Sums sums, u32 lanes) {
#if ON_AMD
    return wave_reduce(sums, [](Sums a, Sums b) { return Sums{a.plain + b.plain, a.squares + b.squares}; }, lanes);
#else
    // On an H100, `wave_sum` was up to 4 points of a copy's speed slower on unaligned 16-bit rows.
    UNROLL for (u32 step = 1; step < WAVE_SIZE; step *= 2) {
        if (step >= lanes) break;
        sums = {sums.plain + shuffle_xor(sums.plain, step), sums.squares + shuffle_xor(sums.squares, step)};
    }
    return sums;
#endif
}

constexpr Real SCALED_DOWN = sizeof(Real) == 4 ? 0x1p-80 : 0x1p-560;

// Finds a scale and pivot at which one pass over the row is accurate. `measure` gives the group's
// sums of d and d^2, for d = x * scale - pivot; `sums` are those at scale 1 and pivot 0.
//
// Most rows are done at pivot 0. If the mean is large beside the deviation, the variance would
// cancel, so the pivot moves to the mean and the pass is repeated; a constant row thus ends with
// d = 0 exactly. If the squares overflow, the row is scaled down.
template <class Measure> DEVICE Moments settle(Real inverse_count, bool centred, Sums sums, Measure measure) {
    // Below this, squares have lost bits to underflow and cannot show a constant row.
    constexpr Real TRUSTED_SQUARE = sizeof(Real) == 4 ? 1e-30 : 1e-280;
    constexpr int MOST_PASSES = 6;

    Moments moments = {1, 0, 0, 0};
    KEEP_ROLLED for (int pass = 1;; pass++) {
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
        sums = measure(moments.scale, moments.pivot);
    }
}

// A wave's lanes merge `count` segments, which `segments(i)` gives. Those count as points that have a
// weight and a variance of their own.
template <class Segments>
DEVICE Moments merge_moments(u64 width, u64 segment_width, u64 count, bool centred, u32 lane, Segments segments) {
    auto measure = [&](Real scale, Real pivot) {
        double plain = 0, squares = 0;
        KEEP_ROLLED for (u64 i = lane; i < count; i += WAVE_SIZE) {
            Moments segment = segments(i);
            Real weight = least<u64>(width - i * segment_width, segment_width);
            Real ratio = segment.scale == 1 ? scale : scale * (1 / SCALED_DOWN);
            Real d = multiply_add(segment.mean, ratio, multiply_add(segment.pivot, ratio, -pivot));
            plain += weight * d;
            squares += weight * multiply_add(d, d, segment.variance * ratio * ratio);
        }
        return lane_sums(Sums{(Real)plain, (Real)squares}, WAVE_SIZE);
    };
    return settle((Real)(1.0 / width), centred, measure(1, 0), measure);
}

// The floor is for a constant row whose eps was scaled down to nothing. NaN stays NaN.
DEVICE float inverse_root(float value) { return rsqrtf(fmaxf(value, 0x1p-126f)) + (value - value); }
DEVICE double inverse_root(double value) { return rsqrt(fmax(value, 0x1p-1022)) + (value - value); }
