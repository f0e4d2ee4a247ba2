// Arithmetic on pairs of elements. A thread takes a chunk at a time; see elementwise.hip.
// FUNCTIONS(ROW) is core's table. The module does not compile if a row has no FUNCTION here.

typedef Dtype<DTYPE>::Type T;
typedef NumberOf<T> Number;
constexpr int N = per_vector<T>;

#define ENUMERATOR(name) name,
enum class Function : u64 { FUNCTIONS(ENUMERATOR) };

struct BinaryArguments {
    Walk<3> walk;
    Function function;
};

template <class Real> DEVICE Real minimum(Real a, Real b) {
    bool has_sign = __float_as_uint((float)a) >> 31;
    return ((a < b) | (a != a) | ((a == b) & has_sign)) ? a : b;
}

// The least value over -1 overflows, so that divisor is taken apart.
DEVICE i64 whole_quotient(i64 a, i64 b) {
    if (b == 0 || b == -1) return (u64)a * (u64)b;
    return sizeof(T) == 8 ? a / b : is_same<T, u32> ? (i64)((u32)a / (u32)b) : (i64)((i32)a / (i32)b);
}

DEVICE i64 whole_power(i64 base, i64 exponent) {
    typedef Bits<sizeof(T) == 8 ? 8 : 4>::Type Word;
    Word factor = exponent < 0 && base != 1 && base != -1 ? 0 : base, result = 1;
    KEEP_ROLLED for (Word bits = exponent < 0 ? -(u64)exponent : exponent; bits; bits >>= 1, factor *= factor) {
        if (bits & 1) result *= factor;
    }
    return result;
}

// A power of floats needs many registers and compiles slowly, so it is in a module of its own.
#define FUNCTION(name, of_floats, of_integers)                                                     \
    constexpr bool has_##name = COSTLY == (Function::name == Function::Pow && !is_integer<T>); \
    template <class Real> DEVICE Real apply_##name(Real a, Real b) { return of_floats; }           \
    DEVICE i64 apply_##name(i64 a, i64 b) { return of_integers; }

FUNCTION(Add, a + b, (u64)a + (u64)b)
FUNCTION(Sub, a - b, (u64)a - (u64)b)
FUNCTION(Mul, a * b, (u64)a * (u64)b)
FUNCTION(Div, a / b, whole_quotient(a, b))
FUNCTION(Minimum, minimum(a, b), least(a, b))
FUNCTION(Maximum, -minimum(-a, -b), greatest(a, b))
FUNCTION(Pow, power(a, b), whole_power(a, b))

#define CASE(name)                                                                        \
    case Function::name:                                                                  \
        if constexpr (has_##name) {                                                       \
            UNROLL for (int i = 0; i < N; i++) left[i] = apply_##name(left[i], right[i]); \
        }                                                                                 \
        break;

extern "C" __global__ void __launch_bounds__(256) binary(BinaryArguments arguments) {
    const Walk<3> &walk = arguments.walk;
    for_each_chunk<T, N>(walk, [&](const Chunk<N, 3> *chunks) {
        Input<T, N> a[IN_FLIGHT], b[IN_FLIGHT];
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            a[k].fetch(walk, chunks[k], 1);
            b[k].fetch(walk, chunks[k], 2);
        }
        UNROLL for (int k = 0; k < IN_FLIGHT; k++) {
            Number left[N], right[N];
            unpack_numbers<T>(a[k].part(0), left);
            unpack_numbers<T>(b[k].part(0), right);
            switch (arguments.function) { FUNCTIONS(CASE) }
            Vector y = pack_numbers<T>(left);
            store<T>(walk, chunks[k], &y);
        }
    });
}
