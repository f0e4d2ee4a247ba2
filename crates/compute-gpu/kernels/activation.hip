// GELU, SiLU and ReLU, each as accurate as an output of type T needs. tools/fit_activation.py
// makes the coefficients.
//
// All but ReLU are max(x, -0) - a Q(a), with a = |x| and Q a tail that falls to zero. Unlike
// x (1 + erf) / 2, that form never subtracts nearly equal numbers.

template <class Real> DEVICE Real positive_part(Real x) { return x < 0 ? (Real)-0.0 : x; }

template <class... Lower> DEVICE float polynomial(float x, float highest, Lower... lower) {
    ((highest = fmaf(highest, x, lower)), ...);
    return highest;
}

// Within 0.51 ULP for a divisor near 1, at a third of the cost of a full division.
DEVICE float quotient(float dividend, float divisor) {
    float inverse = fast_reciprocal(divisor);
    float estimate = dividend * inverse;
    return fmaf(fmaf(-estimate, divisor, dividend), inverse, estimate);
}

// 2^64 exp(-high - low), for high in [0, 130] and a small low. The factor keeps a tail clear of
// subnormals until its last multiplication.
DEVICE float raised_exp_negative(float high, float low) {
    const float to_integer = 12582912.0f;
    float shifted = fmaf(high, -1.44269504f, to_integer + 127 + 64);
    float power = shifted - (to_integer + 127 + 64);
    float r = fmaf(power, -0.693145752f, -high) - fmaf(power, 1.42860677e-6f, low);
    float value = polynomial(r, 1.381836482e-03f, 8.368715644e-03f, 4.166829586e-02f,
                             1.666652113e-01f, 4.999999404e-01f, 1.0f, 1.0f);
    return value * __uint_as_float(__float_as_uint(shifted) << 23);
}

// max(x, -0) - a / (1 + exp(high + low)).
DEVICE float logistic_gate(float x, float a, float high, float low) {
    float raised = raised_exp_negative(high, low);
    return fmaf(-quotient(a, fmaf(raised, 0x1p-64f, 1.0f)) * raised, 0x1p-64f, positive_part(x));
}

// min(|x| / 16, 1). Beside it, the 16-bit forms compute 16 Q, which stays normal as long as a Q does.
DEVICE float sixteenth(float x) { return __saturatef(fabsf(x) * 0.0625f); }

template <class T> DEVICE RealOf<T> gelu_erf(RealOf<T> x) {
    if constexpr (sizeof(T) == 8) {
        double a = fmin(fabs(x), 40.0);
        return positive_part(x) - 0.5 * a * erfc(a * 0.70710678118654752);
    } else if constexpr (sizeof(T) == 4) {
        float a = fminf(fabsf(x), 14.5f);
        float smooth = polynomial(
            fmaf(fast_reciprocal(a + 4.0f), 4.0f, -0.625f), -1.352857798e-01f, -7.275111228e-02f,
            1.869276613e-01f, 2.447395921e-01f, -1.971428096e-01f, -8.480520844e-01f,
            -1.109318614e+00f, -8.038303256e-01f, -2.815195322e-01f, 6.783454865e-02f,
            4.600044191e-01f);
        float half_square = 0.5f * a * a;
        float raised = raised_exp_negative(half_square, fmaf(0.5f * a, a, -half_square));
        float tail = quotient(a, a + 0.75f) * (smooth * raised);
        return fmaf(tail, x < -14.5f ? -0.0f : -0x1p-64f, positive_part(x));
    } else {
        float a = sixteenth(x);
        float exponent = polynomial(a, 1.079447556e+02f, -4.378223877e+02f, 7.642325439e+02f,
                                    -7.580150146e+02f, 4.783969116e+02f, -2.066029663e+02f,
                                    -1.186085510e+02f, -1.837989807e+01f, 2.999789715e+00f);
        return fmaf(-a, fast_exp2(exponent), positive_part(x));
    }
}

template <class T> DEVICE RealOf<T> gelu_tanh(RealOf<T> x) {
    constexpr double linear = 1.5957691216057308, cubic = linear * 0.044715;
    if constexpr (sizeof(T) == 8) {
        double a = fmin(fabs(x), 40.0);
        double tail = exp(-a * (linear + cubic * a * a));
        return positive_part(x) - a * tail / (1.0 + tail);
    } else if constexpr (sizeof(T) == 4) {
        // The exponent reaches 100, so its rounding errors are carried in a second term.
        // `linear_high` is short enough for its difference from `factor` to be exact.
        constexpr float linear_high = 1.595703125f, linear_low = (float)(linear - linear_high);
        constexpr float cubic_high = (float)cubic, cubic_low = (float)(cubic - cubic_high);
        float a = fminf(fabsf(x), 11.0f);
        float square = a * a;
        float factor = fmaf(cubic_high, square, linear_high);
        float factor_low = fmaf(cubic_high, square, linear_high - factor) +
                           fmaf(cubic_high, fmaf(a, a, -square), fmaf(cubic_low, square, linear_low));
        float high = a * factor;
        return logistic_gate(x, a, high, fmaf(a, factor_low, fmaf(a, factor, -high)));
    } else {
        constexpr double log2_e = 1.4426950408889634;
        float a = sixteenth(x);
        float factor = fmaf(a * a, (float)(4096 * cubic * log2_e), (float)(16 * linear * log2_e));
        float tail = fast_reciprocal(0.0625f + fast_exp2(fmaf(a, factor, -4.0f)));
        return fmaf(-a, tail, positive_part(x));
    }
}

template <class T> DEVICE RealOf<T> silu(RealOf<T> x) {
    if constexpr (sizeof(T) == 8) {
        double a = fmin(fabs(x), 800.0);
        double root = exp(-0.5 * a);
        return positive_part(x) - a * root * root / (1.0 + root * root);
    } else if constexpr (sizeof(T) == 4) {
        float a = fminf(fabsf(x), 120.0f);
        return logistic_gate(x, a, a, 0.0f);
    } else {
        // 256 Q stays normal as long as a Q does.
        float a = fminf(fabsf(x), 120.0f);
        float tail = fast_reciprocal(0x1p-8f + fast_exp2(fmaf(a, 1.44269504f, -8.0f)));
        return fmaf(a * -0x1p-8f, tail, positive_part(x));
    }
}

template <class T> DEVICE RealOf<T> relu(RealOf<T> x) { return x <= 0 ? 0 : x; }

enum Activation : u32 { NO_ACTIVATION, GELU_ERF, GELU_TANH, RELU, SILU };

template <class T, int N> DEVICE void activate(u32 activation, RealOf<T> *values) {
    if (activation == NO_ACTIVATION) return;
    if (activation == GELU_ERF) {
        UNROLL for (int i = 0; i < N; i++) values[i] = gelu_erf<T>(values[i]);
    } else if (activation == GELU_TANH) {
        UNROLL for (int i = 0; i < N; i++) values[i] = gelu_tanh<T>(values[i]);
    } else if (activation == RELU) {
        UNROLL for (int i = 0; i < N; i++) values[i] = relu<T>(values[i]);
    } else {
        UNROLL for (int i = 0; i < N; i++) values[i] = silu<T>(values[i]);
    }
}
