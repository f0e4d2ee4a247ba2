// What softmax needs to know of a row, and how that is put together from its parts.

// Part of a row: its largest score, and its sum of exp(score - largest).
struct alignas(2 * sizeof(Real)) Mass {
    Real largest, sum;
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

// A wave's lanes merge `count` segments, which `segments(i)` gives.
template <class Segments> DEVICE Mass merge_masses(u64 count, u32 lane, Segments segments) {
    Real largest = -infinity();
    KEEP_ROLLED for (u64 i = lane; i < count; i += WAVE_SIZE) largest = larger(largest, segments(i).largest);
    double sum = 0;
    KEEP_ROLLED for (u64 i = lane; i < count; i += WAVE_SIZE) {
        Mass segment = segments(i);
        sum += segment.sum * exponential(segment.largest - baseline(largest));
    }
    return merge_lanes(Mass{largest, (Real)sum}, WAVE_SIZE);
}
