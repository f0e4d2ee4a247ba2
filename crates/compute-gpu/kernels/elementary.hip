// Elementary functions, each as accurate as an output of type T needs. The library's take longer than
// moving 16-bit elements does, so those get shorter forms, good to a tenth of their ULP.

// The library's functions, each under one name for both precisions.
#define LIBRARY(name)                                      \
    DEVICE float name##_of(float x) { return name##f(x); } \
    DEVICE double name##_of(double x) { return name(x); }
LIBRARY(exp) LIBRARY(expm1) LIBRARY(log) LIBRARY(sqrt) LIBRARY(tanh) LIBRARY(sin) LIBRARY(cos) LIBRARY(erf)
LIBRARY(fabs) LIBRARY(floor) LIBRARY(ceil) LIBRARY(rint) LIBRARY(round)

constexpr float LOG2_E = 1.44269504f, LN_2 = 0.693147181f;

DEVICE float short_log2(float x) {
    float d = x - 1;
    float near_one = d * polynomial(d, LOG2_E / 5, -LOG2_E / 4, LOG2_E / 3, -LOG2_E / 2, LOG2_E);
    float elsewhere = compute_fast_log2(x);
    return fabsf(d) < 0.0625f ? near_one : elsewhere;
}

template <class T> DEVICE RealOf<T> logarithm(RealOf<T> x) {
    if constexpr (sizeof(T) == 2) return short_log2(x) * LN_2;
    else return log_of(x);
}

template <class T> DEVICE RealOf<T> sigmoid(RealOf<T> x) {
    if constexpr (sizeof(T) == 2) return fast_reciprocal(1 + fast_exp2(x * -LOG2_E));
    RealOf<T> small = exp_of(-fabs_of(x));
    return (x < 0 ? small : 1) / (1 + small);
}

template <class T> DEVICE RealOf<T> exp_minus_one(RealOf<T> x) {
    if constexpr (sizeof(T) > 2) return expm1_of(x);
    else {
        float near_zero = x * polynomial(x, 1 / 6.0f, 0.5f, 1.0f), elsewhere = fast_exp2(x * LOG2_E) - 1;
        return fabsf(x) < 0.03125f ? near_zero : elsewhere;
    }
}

template <class T> DEVICE RealOf<T> error_function(RealOf<T> x) {
    if constexpr (sizeof(T) > 2) return erf_of(x);
    else {
        // From here on it rounds to 1.
        float a = fabsf(x) > 2.8f ? copysignf(2.8f, x) : x;
        return a * polynomial(a * a, 6.812128817e-08f, -2.858409971e-06f, 5.359097122e-05f, -6.020561559e-04f,
                              4.611250944e-03f, -2.598175593e-02f, 1.121687666e-01f, -3.759226799e-01f, 1.128368378e+00f);
    }
}

// The sine of x, or its cosine if `Ahead`.
template <class T, bool Ahead> DEVICE RealOf<T> sine(RealOf<T> x) {
    if constexpr (sizeof(T) == 2) {
        if (fabsf(x) < 65536) {
            // The sum's last bit says whether the half turns are odd.
            const float to_integer = 12582912.0f, over_pi = 0.318309886f;
            float shifted = Ahead ? fmaf(x, over_pi, 0.5f) + to_integer : fmaf(x, over_pi, to_integer);
            float turns = shifted - to_integer - (Ahead ? 0.5f : 0);
            float r = fmaf(turns, 3.43024902e-15f, fmaf(turns, 8.74227766e-08f, fmaf(turns, -3.14159274f, x)));
            r *= polynomial(r * r, -1.845618972e-04f, 8.310873993e-03f, -1.666547507e-01f, 9.999989867e-01f);
            return __uint_as_float(__float_as_uint(r) ^ __float_as_uint(shifted) << 31);
        }
    }
    return Ahead ? cos_of(x) : sin_of(x);
}
