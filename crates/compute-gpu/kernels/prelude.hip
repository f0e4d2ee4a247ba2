// Types and primitives for kernels in the subset that HIP and CUDA share. With lanes.hip it is
// the prelude, which users' kernels may have too: a new name must start with compute_ or COMPUTE_.
// WAVE_SIZE is defined on the command line.

#if defined(__HIPCC_RTC__) || defined(__HIP_DEVICE_COMPILE__)
#define ON_AMD 1
#else
#define ON_AMD 0
#endif

#define DEVICE __device__ inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define KEEP_ROLLED _Pragma("unroll 1")

// Launch bounds, with the blocks that should fit a compute unit. Given those, NVIDIA's compiler
// uses all the registers that they leave, and keeps loads together; 0 leaves it to choose.
#if ON_AMD
#define RESIDENT(threads, blocks) __launch_bounds__(threads)
#else
#define RESIDENT(threads, blocks) __launch_bounds__(threads, blocks)
#endif

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef short i16;
typedef int i32;
typedef long long i64;
struct f8e4m3 { u8 bits; };
struct f16 { u16 bits; };
struct bf16 { u16 bits; };

// The element type of each dtype code.
template <int Code> struct Dtype;
template <> struct Dtype<0> { typedef u8 Type; };
template <> struct Dtype<1> { typedef u32 Type; };
template <> struct Dtype<2> { typedef i16 Type; };
template <> struct Dtype<3> { typedef i32 Type; };
template <> struct Dtype<4> { typedef i64 Type; };
template <> struct Dtype<5> { typedef f8e4m3 Type; };
template <> struct Dtype<6> { typedef f16 Type; };
template <> struct Dtype<7> { typedef bf16 Type; };
template <> struct Dtype<8> { typedef float Type; };
template <> struct Dtype<9> { typedef double Type; };

// The unsigned integer of each size, for kernels that only move bits.
template <int Size> struct Bits;
template <> struct Bits<1> { typedef u8 Type; };
template <> struct Bits<2> { typedef u16 Type; };
template <> struct Bits<4> { typedef u32 Type; };
template <> struct Bits<8> { typedef u64 Type; };

// The type that elements of T compute in.
template <class T> struct Computes { typedef float Type; };
template <> struct Computes<double> { typedef double Type; };
template <class T> using RealOf = typename Computes<T>::Type;

// An option, in the precision that it is used in. It takes 8 bytes in either.
template <class R> struct alignas(8) Scalar { R value; };

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;

DEVICE float infinity() { return __uint_as_float(0x7f800000u); }
DEVICE float not_a_number() { return __uint_as_float(0x7fc00000u); }

template <class T> DEVICE T least(T a, T b) { return b < a ? b : a; }
template <class T> DEVICE T greatest(T a, T b) { return a < b ? b : a; }

template <class To, class From> DEVICE To bit_cast(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

// Leaves the quotient in `value` and gives the remainder.
// Most indices fit 32 bits, where division is far cheaper.
DEVICE u64 divide(u64 &value, u64 divisor) {
    u64 quotient = (value | divisor) >> 32 ? value / divisor : (u32)value / (u32)divisor;
    u64 remainder = value - quotient * divisor;
    value = quotient;
    return remainder;
}

// a * b + c, rounded once.
DEVICE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
DEVICE double multiply_add(double a, double b, double c) { return fma(a, b, c); }

DEVICE u32 round_to_bf16(float value) {
    u32 bits = __float_as_uint(value);
    return value != value ? 0x7fc0u : (bits + 0x7fffu + ((bits >> 16) & 1)) >> 16;
}

// `fast_exp2` and `fast_reciprocal` are within 2 and 1 ULP, and may flush subnormals.
// `compute_fast_log2` is within 2 ULP, or 2^-22 near 1. `prefetch` is a hint to the L2 cache.
#if ON_AMD

#if defined(__clang__) && !__has_builtin(__builtin_amdgcn_exp2f)
// Before ROCm 6.1, the ordinary function is that one instruction.
#define __builtin_amdgcn_exp2f __builtin_exp2f
#endif
DEVICE float fast_exp2(float x) { return __builtin_amdgcn_exp2f(x); }
DEVICE float compute_fast_log2(float x) { return log2f(x); }
DEVICE float fast_reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
DEVICE u32 funnel_right(u32 low, u32 high, u32 bits) {
    return __builtin_amdgcn_alignbit(high, low, bits);
}
DEVICE void prefetch(const u8 *, u32) {}

DEVICE float widen(f16 x) { return (float)__builtin_bit_cast(_Float16, x.bits); }
DEVICE u32 round_to_f16(float value) { return __builtin_bit_cast(u16, (_Float16)value); }

#else

DEVICE float fast_exp2(float x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
DEVICE float compute_fast_log2(float x) { return __log2f(x); }
DEVICE float fast_reciprocal(float x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
DEVICE u32 funnel_right(u32 low, u32 high, u32 bits) { return __funnelshift_r(low, high, bits); }
DEVICE void prefetch(const u8 *address, u32 bytes) {
#if __CUDA_ARCH__ >= 900
    u32 skipped = -(u32)(u64)address & 15;
    if (bytes < 32) return;
    asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;"
                 : : "l"(address + skipped), "r"((bytes - skipped) & ~15u));
#endif
}

DEVICE float widen(f16 x) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(x.bits));
    return value;
}
DEVICE u32 round_to_f16(float value) {
    u16 bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

#endif

// A kernel that is launched early calls this in every thread before it touches memory, other than
// to prefetch. From then on the next kernel may start too, and hide its own start behind this one.
DEVICE void await_earlier_kernels() {
#if !ON_AMD && __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" : : : "memory");
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

// Asks the L2 cache for the line that holds `address`, where a kernel can start early.
DEVICE void prefetch_line(const void *address) {
#if !ON_AMD && __CUDA_ARCH__ >= 900
    asm volatile("prefetch.global.L2 [%0];" : : "l"(address));
#endif
}

// `widen` gives an element's value exactly; `narrow` rounds to nearest, ties to even.
DEVICE float widen(bf16 x) { return __uint_as_float((u32)x.bits << 16); }
DEVICE float widen(float x) { return x; }
DEVICE double widen(double x) { return x; }

#if ON_AMD && defined(__gfx950__) && defined(__clang__)

#define COMPUTE_BF16_BY_BITS 0
DEVICE u32 compute_bf16_pair(float low, float high) {
    typedef float Wide __attribute__((ext_vector_type(2)));
    typedef __bf16 Narrow __attribute__((ext_vector_type(2)));
    return __builtin_bit_cast(u32, __builtin_convertvector((Wide{low, high}), Narrow));
}

#elif ON_AMD

// Other AMD cards cannot round to bf16, so a carry does. It would spoil any NaN but `not_a_number()`.
#define COMPUTE_BF16_BY_BITS 1
DEVICE u32 compute_bf16_pair(float low, float high) {
    auto carried = [](u32 bits) { return bits + 0x7fffu + (bits >> 16 & 1); };
    return __builtin_amdgcn_perm(carried(__float_as_uint(high)), carried(__float_as_uint(low)), 0x07060302);
}

#endif

DEVICE float compute_plain_nan(float value) { return value != value ? not_a_number() : value; }

// Rounds two values to f16 or bf16, the first into the low half of a word.
template <class T> DEVICE u32 narrow_pair(float low, float high) {
#if !ON_AMD && __CUDA_ARCH__ >= 800
    u32 pair;
    if constexpr (is_same<T, f16>) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    else asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
#else
    if constexpr (is_same<T, f16>) return round_to_f16(low) | round_to_f16(high) << 16;
#if !ON_AMD
    else return round_to_bf16(low) | round_to_bf16(high) << 16;
#else
    else if constexpr (!COMPUTE_BF16_BY_BITS) return compute_bf16_pair(low, high);
    else return compute_bf16_pair(compute_plain_nan(low), compute_plain_nan(high));
#endif
#endif
}

template <class T> DEVICE T narrow(RealOf<T> value) {
    if constexpr (sizeof(T) == 2) return T{(u16)narrow_pair<T>(value, 0.0f)};
    else return value;
}

// The widest access: 16 bytes at an address that is a multiple of 16.
struct alignas(16) Vector { u32 word[4]; };
template <class T> constexpr int per_vector = 16 / sizeof(T);

// A hint to the L1 cache: whether data is wanted there again.
enum class Reuse { UNKNOWN, NEVER, SOON };

template <Reuse Hint = Reuse::UNKNOWN> DEVICE Vector load_vector(const void *address) {
#if !ON_AMD && __CUDA_ARCH__ >= 900
    if constexpr (Hint != Reuse::UNKNOWN) {
        u32 a, b, c, d;
        if constexpr (Hint == Reuse::SOON) {
            asm volatile("ld.global.L1::evict_last.v4.u32 {%0, %1, %2, %3}, [%4];"
                         : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(address));
        } else {
            asm volatile("ld.global.L1::evict_first.v4.u32 {%0, %1, %2, %3}, [%4];"
                         : "=r"(a), "=r"(b), "=r"(c), "=r"(d) : "l"(address));
        }
        return {{a, b, c, d}};
    }
#endif
    return *(const Vector *)address;
}

template <Reuse Hint = Reuse::UNKNOWN> DEVICE void store_vector(void *address, Vector vector) {
#if !ON_AMD && __CUDA_ARCH__ >= 900
    if constexpr (Hint == Reuse::NEVER) {
        const u32 *word = vector.word;
        asm volatile("st.global.L1::no_allocate.v4.u32 [%0], {%1, %2, %3, %4};"
                     : : "l"(address), "r"(word[0]), "r"(word[1]), "r"(word[2]), "r"(word[3]));
        return;
    }
#endif
    *(Vector *)address = vector;
}

// Hides from the compiler that `vector` is unchanged.
DEVICE void make_opaque(Vector &vector) {
#if !ON_AMD
    UNROLL for (int i = 0; i < 4; i++) asm volatile("" : "+r"(vector.word[i]));
#elif __has_builtin(__builtin_amdgcn_s_sleep)  // AMD's own compiler, and not a host's
    UNROLL for (int i = 0; i < 4; i++) asm volatile("" : "+v"(vector.word[i]));
#endif
}

// Widens the `per_vector<T>` elements of a vector.
template <class T> DEVICE void unpack(Vector vector, RealOf<T> *values) {
    UNROLL for (int i = 0; i < 4; i++) {
        u32 word = vector.word[i];
        if constexpr (is_same<T, bf16>) {
            values[2 * i] = __uint_as_float(word << 16);
            values[2 * i + 1] = __uint_as_float(word & 0xffff0000u);
        } else if constexpr (is_same<T, f16>) {
            values[2 * i] = widen(f16{(u16)word});
            values[2 * i + 1] = widen(f16{(u16)(word >> 16)});
        } else if constexpr (is_same<T, float>) {
            values[i] = __uint_as_float(word);
        } else if (i % 2) {
            values[i / 2] = __longlong_as_double((i64)((u64)word << 32 | vector.word[i & 2]));
        }
    }
}

// Rounds `per_vector<T>` values into a vector.
template <class T> DEVICE Vector pack(const RealOf<T> *values) {
    Vector vector;
#if ON_AMD
    // One comparison finds a NaN in a pair, so that most vectors take three instructions an element.
    if constexpr (is_same<T, bf16> && COMPUTE_BF16_BY_BITS) {
        bool has_nan = false;
        UNROLL for (int i = 0; i < 4; i++) has_nan |= __builtin_isunordered(values[2 * i], values[2 * i + 1]);
        float plain[8];
        UNROLL for (int i = 0; i < 8; i++) plain[i] = values[i];
        if (__builtin_expect(has_nan, false)) {
            UNROLL for (int i = 0; i < 8; i++) plain[i] = compute_plain_nan(plain[i]);
        }
        UNROLL for (int i = 0; i < 4; i++) vector.word[i] = compute_bf16_pair(plain[2 * i], plain[2 * i + 1]);
        return vector;
    }
#endif
    UNROLL for (int i = 0; i < 4; i++) {
        if constexpr (sizeof(T) == 2) vector.word[i] = narrow_pair<T>(values[2 * i], values[2 * i + 1]);
        else if constexpr (sizeof(T) == 4) vector.word[i] = __float_as_uint(values[i]);
        else vector.word[i] = (u32)((u64)__double_as_longlong(values[i / 2]) >> (i % 2 * 32));
    }
    return vector;
}
