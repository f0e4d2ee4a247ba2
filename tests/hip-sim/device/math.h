// The math library, from the host's.
#pragma once

#define HIP_SIM_UNARY(name)          \
  extern "C" double name(double);    \
  extern "C" float name##f(float);   \
  HIP_SIM_INLINE float name(float x) { return name##f(x); }
#define HIP_SIM_BINARY(name)                 \
  extern "C" double name(double, double);    \
  extern "C" float name##f(float, float);    \
  HIP_SIM_INLINE float name(float x, float y) { return name##f(x, y); }

HIP_SIM_UNARY(exp) HIP_SIM_UNARY(exp2) HIP_SIM_UNARY(exp10) HIP_SIM_UNARY(expm1)
HIP_SIM_UNARY(log) HIP_SIM_UNARY(log2) HIP_SIM_UNARY(log10) HIP_SIM_UNARY(log1p)
HIP_SIM_UNARY(sin) HIP_SIM_UNARY(cos) HIP_SIM_UNARY(tan) HIP_SIM_UNARY(asin) HIP_SIM_UNARY(acos)
HIP_SIM_UNARY(atan) HIP_SIM_UNARY(sinh) HIP_SIM_UNARY(cosh) HIP_SIM_UNARY(tanh)
HIP_SIM_UNARY(erf) HIP_SIM_UNARY(erfc) HIP_SIM_UNARY(sqrt) HIP_SIM_UNARY(cbrt) HIP_SIM_UNARY(fabs)
HIP_SIM_UNARY(floor) HIP_SIM_UNARY(ceil) HIP_SIM_UNARY(trunc) HIP_SIM_UNARY(round)
HIP_SIM_UNARY(rint) HIP_SIM_UNARY(nearbyint)
HIP_SIM_BINARY(pow) HIP_SIM_BINARY(fmod) HIP_SIM_BINARY(atan2) HIP_SIM_BINARY(hypot)
HIP_SIM_BINARY(copysign) HIP_SIM_BINARY(nextafter)
#undef HIP_SIM_UNARY
#undef HIP_SIM_BINARY

extern "C" {
double fma(double, double, double), ldexp(double, int), scalbn(double, int), frexp(double, int*);
float fmaf(float, float, float), ldexpf(float, int), scalbnf(float, int), frexpf(float, int*);
int ilogb(double), ilogbf(float);
void sincos(double, double*, double*), sincosf(float, float*, float*);
void* memcpy(void*, const void*, size_t);
void* memset(void*, int, size_t);
}
HIP_SIM_INLINE float fma(float a, float b, float c) { return fmaf(a, b, c); }
HIP_SIM_INLINE float ldexp(float x, int exponent) { return ldexpf(x, exponent); }
HIP_SIM_INLINE float frexp(float x, int* exponent) { return frexpf(x, exponent); }

// As on the GPU, and unlike in C, -0 is less than +0.
#define HIP_SIM_ORDER(T, suffix)                                                             \
  static inline T fmax##suffix(T a, T b) {                                                   \
    return a > b || b != b || (a == b && __builtin_signbit(b)) ? a : b;                      \
  }                                                                                          \
  static inline T fmin##suffix(T a, T b) {                                                   \
    return a < b || b != b || (a == b && __builtin_signbit(a)) ? a : b;                      \
  }                                                                                          \
  HIP_SIM_INLINE T max(T a, T b) { return fmax##suffix(a, b); }                              \
  HIP_SIM_INLINE T min(T a, T b) { return fmin##suffix(a, b); }                              \
  HIP_SIM_INLINE T abs(T x) { return fabs(x); }                                              \
  HIP_SIM_INLINE bool isnan(T x) { return x != x; }                                          \
  HIP_SIM_INLINE bool isinf(T x) { return __builtin_isinf(x); }                              \
  HIP_SIM_INLINE bool isfinite(T x) { return __builtin_isfinite(x); }                        \
  HIP_SIM_INLINE bool signbit(T x) { return __builtin_signbit(x); }
HIP_SIM_ORDER(float, f)
HIP_SIM_ORDER(double, )
#undef HIP_SIM_ORDER
HIP_SIM_INLINE float fmax(float a, float b) { return fmaxf(a, b); }
HIP_SIM_INLINE float fmin(float a, float b) { return fminf(a, b); }

template <class A, class B>
HIP_SIM_INLINE constexpr auto min(A a, B b) { return b < a ? b : a; }
template <class A, class B>
HIP_SIM_INLINE constexpr auto max(A a, B b) { return a < b ? b : a; }
HIP_SIM_INLINE int abs(int x) { return x < 0 ? -x : x; }
HIP_SIM_INLINE long long llabs(long long x) { return x < 0 ? -x : x; }

static inline double rsqrt(double x) { return 1 / __builtin_sqrtl(x); }
HIP_SIM_INLINE float rsqrtf(float x) { return 1 / sqrt(double(x)); }
HIP_SIM_INLINE float rsqrt(float x) { return rsqrtf(x); }

// Reduced exactly to within a quarter turn, so that the zeros are exact.
static inline void sincospi(double x, double* sine, double* cosine) {
  double turns = fmod(x, 2.0), quadrant = rint(2 * turns);
  long double angle = (turns - quadrant / 2) * 3.14159265358979323846264338327950288L;
  double s = __builtin_sinl(angle), c = __builtin_cosl(angle);
  int q = quadrant == quadrant ? int(quadrant) & 3 : 0;
  *sine = q == 0 ? s : q == 1 ? c : q == 2 ? -s : -c;
  *cosine = q == 0 ? c : q == 1 ? -s : q == 2 ? -c : s;
}
static inline double sinpi(double x) { double s, c; sincospi(x, &s, &c); return s; }
static inline double cospi(double x) { double s, c; sincospi(x, &s, &c); return c; }
HIP_SIM_INLINE float sinpif(float x) { return sinpi(x); }
HIP_SIM_INLINE float cospif(float x) { return cospi(x); }
static inline void sincospif(float x, float* sine, float* cosine) { *sine = sinpi(x), *cosine = cospi(x); }

HIP_SIM_INLINE float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
HIP_SIM_INLINE float __fadd_rn(float a, float b) { return a + b; }
HIP_SIM_INLINE float __fsub_rn(float a, float b) { return a - b; }
HIP_SIM_INLINE float __fmul_rn(float a, float b) { return a * b; }
HIP_SIM_INLINE float __fdiv_rn(float a, float b) { return a / b; }
HIP_SIM_INLINE float __fdividef(float a, float b) { return a / b; }
HIP_SIM_INLINE float __saturatef(float x) { return x < 0 ? 0 : x > 1 ? 1 : x; }
HIP_SIM_INLINE float __frcp_rn(float x) { return 1 / x; }
HIP_SIM_INLINE float __fsqrt_rn(float x) { return sqrtf(x); }
HIP_SIM_INLINE double __fma_rn(double a, double b, double c) { return fma(a, b, c); }
HIP_SIM_INLINE double __dadd_rn(double a, double b) { return a + b; }
HIP_SIM_INLINE double __dsub_rn(double a, double b) { return a - b; }
HIP_SIM_INLINE double __dmul_rn(double a, double b) { return a * b; }
HIP_SIM_INLINE double __ddiv_rn(double a, double b) { return a / b; }
HIP_SIM_INLINE float __expf(float x) { return expf(x); }
HIP_SIM_INLINE float __logf(float x) { return logf(x); }

// The hardware's transcendental instructions flush subnormal inputs and results to zero.
namespace hip_sim {
static inline float flushed(float x) { return fabsf(x) < 0x1p-126f ? copysignf(0, x) : x; }
}
static inline float __builtin_amdgcn_exp2f(float x) { return hip_sim::flushed(exp2f(x)); }
static inline float __builtin_amdgcn_logf(float x) { return log2f(hip_sim::flushed(x)); }
static inline float __builtin_amdgcn_rcpf(float x) { return hip_sim::flushed(1 / hip_sim::flushed(x)); }
static inline float __builtin_amdgcn_rsqf(float x) { return rsqrtf(hip_sim::flushed(x)); }
