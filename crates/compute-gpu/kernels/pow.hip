// Powers, with the special cases of C's `pow`. The library's takes longer than moving the elements
// does, except in f64.

// a^exponent within 3 ULP, for an `a` that is not negative. An error in the logarithm grows up to 128
// times, so that is kept in two terms.
DEVICE float power_of_magnitude(float a, float exponent) {
    constexpr float HIGH = 2.88539004f, LOW = 3.85192598e-08f;  // 2 / ln 2
    constexpr float TO_INTEGER = 12582912.0f;
    u32 bits = __float_as_uint(a);
    i32 scale = (i32)(bits - 0x3f3504f3) >> 23;
    float whole = (float)scale, f = __uint_as_float(bits - ((u32)scale << 23)) - 1;

    // 1 + f = (1 + s) / (1 - s), whose logarithm is an odd series in s.
    float inverse = fast_reciprocal(f + 2), s = f * inverse, square = s * s;
    float s_low = inverse * fmaf(-s, f, fmaf(-2, s, f));
    float series = polynomial(square, 3.366095126e-01f, 4.119218290e-01f, 5.770788789e-01f, 9.617967010e-01f);
    float first = fmaf(s, HIGH, whole);
    float rest = fmaf(s, fmaf(series, square, LOW), fmaf(s_low, fmaf(square, HIGH, HIGH), fmaf(s, HIGH, whole - first)));
    float high = first + rest, low = rest - (high - first);

    float product = exponent * high, shifted = product + TO_INTEGER;
    float part = fmaf(exponent, low, fmaf(exponent, high, TO_INTEGER - shifted));
    float value = polynomial(part, 1.532679162e-04f, 1.339102513e-03f, 9.618505836e-03f, 5.550359562e-02f,
                             2.402264774e-01f, 6.931471825e-01f, 1.0f);
    bool is_normal = bits - 0x00800000u < 0x7f000000u;
    if (is_normal & (fabsf(product) < 125)) return __uint_as_float(__float_as_uint(value) + (__float_as_uint(shifted) << 23));

    if ((a == 1) | (exponent == 0)) return 1;
    if (is_normal ? fabsf(product) < 200 : (a > 0) & (a < infinity())) return powf(a, exponent);
    float limit = is_normal ? product : exponent * (a == 0 ? -1 : a);
    return limit < 0 ? 0 : limit * infinity();
}

template <class T> DEVICE RealOf<T> power(RealOf<T> base, RealOf<T> exponent) {
    // Libraries differ on whether these give 1 for a signalling NaN too.
    if constexpr (sizeof(T) == 8) return base == 1 || exponent == 0 ? 1 : pow(base, exponent);
    else {
        float a = fabsf(base), value;
        if constexpr (sizeof(T) == 2) value = fast_exp2((a == 1) | (exponent == 0) ? 0 : exponent * short_log2(a));
        else value = power_of_magnitude(a, exponent);
        // It is 0 for an even or infinite exponent, and 1 for an odd one.
        float finite = fabsf(exponent) == infinity() ? 0 : exponent, parity = fabsf(fmaf(rintf(finite * 0.5f), -2, finite));
        // The bits from just below -0 on for which the power is undefined, and the sign that it keeps.
        u32 undefined = (parity != 0) & (parity != 1) ? 0x7f7fffffu : 0, sign = parity == 1 ? 0x80000000u : 0, bits = __float_as_uint(base);
        return bits - 0x80000001u < undefined ? not_a_number() : __uint_as_float(__float_as_uint(value) | (bits & sign));
    }
}
